"""The entropy decision tree. scikit-learn grows it; plain arrays keep and apply it."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Tree:
    """Node 0 is the root. An object goes to `below` if its `feature` is at most `threshold`."""

    feature: np.ndarray
    """-1 in a leaf."""
    threshold: np.ndarray
    below: np.ndarray
    above: np.ndarray
    counts: np.ndarray
    """The training objects of each class in each node."""

    @classmethod
    def fit(cls, values: np.ndarray, classes: np.ndarray, class_count: int, max_depth: int | None) -> "Tree":
        from sklearn.tree import DecisionTreeClassifier

        # scikit-learn works in float32 and ignores steps under 1e-7, so it is given ranks.
        ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
        grower = DecisionTreeClassifier(criterion="entropy", max_depth=max_depth, random_state=0)
        grown, paths = grower.fit(ranks, classes).tree_, grower.decision_path(ranks).tocsc()
        tree = cls(
            np.full(grown.node_count, -1),
            np.zeros(grown.node_count),
            grown.children_left.copy(),
            grown.children_right.copy(),
            paths.T @ np.eye(class_count, dtype=int)[classes],
        )
        rows = np.split(paths.indices, paths.indptr[1:-1])
        for node in np.flatnonzero(tree.below >= 0).tolist():
            tree._cut(node, values[rows[tree.below[node]]], values[rows[tree.above[node]]])
        return tree

    def _cut(self, node: int, below: np.ndarray, above: np.ndarray) -> None:
        """Of the features that make this same split, take the one that leaves the widest gap."""
        gaps = np.array([above.min(axis=0) - below.max(axis=0), below.min(axis=0) - above.max(axis=0)])
        spread = np.vstack([below, above]).std(axis=0)
        swapped, feature = np.unravel_index(np.argmax(gaps / np.where(spread > 0, spread, 1)), gaps.shape)
        if swapped:
            self.below[node], self.above[node], below = self.above[node], self.below[node], above
        self.feature[node] = feature
        self.threshold[node] = below[:, feature].max() + gaps[swapped, feature] / 2

    def is_sound(self, feature_count: int, class_count: int) -> bool:
        nodes = len(self.feature)
        links = np.array([self.feature, self.below, self.above])
        children = links[1:, self.feature >= 0]
        return bool(
            links.dtype.kind == "i"
            and links.shape[1:] == self.threshold.shape
            and self.counts.shape == (nodes, class_count)
            and self.counts.min() >= 0
            and self.feature.max() < feature_count
            and ((children > np.flatnonzero(self.feature >= 0)) & (children < nodes)).all()
        )

    def used_features(self) -> np.ndarray:
        return np.unique(self.feature[self.feature >= 0])

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """Each class's share of the leaf, by Laplace's rule, so that a small leaf is never certain."""
        shares = (self.counts + 1) / (self.counts + 1).sum(axis=1, keepdims=True)
        leaves, waiting = np.empty(len(values), int), [(0, np.arange(len(values)))]
        while waiting:
            node, rows = waiting.pop()
            if self.feature[node] < 0:
                leaves[rows] = node
            elif len(rows):
                low = values[:, self.feature[node]][rows] <= self.threshold[node]
                waiting += [(self.below[node], rows[low]), (self.above[node], rows[~low])]
        return shares.T.take(leaves, axis=1).T
