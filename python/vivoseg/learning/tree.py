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
        below, above = grown.children_left.copy(), grown.children_right.copy()
        counts = paths.T @ np.eye(class_count, dtype=int)[classes]
        tree = cls(np.full(grown.node_count, -1), np.zeros(grown.node_count), below, above, counts)
        tree._cut(values, paths.indices, paths.indptr)
        return tree

    def _cut(self, values: np.ndarray, rows: np.ndarray, bounds: np.ndarray) -> None:
        """Of the features that make a node's split, take the one that leaves the widest gap.

        The objects of node n are `rows[bounds[n] : bounds[n + 1]]`.
        """
        starts, sizes = bounds[:-1], np.diff(bounds)

        def ranges(column: np.ndarray) -> tuple[np.ndarray, ...]:
            own = column[rows]
            centred = own - np.repeat(np.add.reduceat(own, starts) / sizes, sizes)
            spread = np.sqrt(np.add.reduceat(centred**2, starts) / sizes)
            return np.minimum.reduceat(own, starts), np.maximum.reduceat(own, starts), spread

        lowest, highest, spread = np.array([*map(ranges, values.T)]).transpose(1, 2, 0)
        nodes = np.flatnonzero(self.below >= 0)
        sides = np.column_stack([self.below[nodes], self.above[nodes]])
        gaps = lowest[sides[:, ::-1]] - highest[sides]
        relative = gaps / np.where(spread > 0, spread, 1)[nodes, None]
        swapped, feature = np.divmod(
            relative.reshape(len(nodes), 2 * values.shape[1]).argmax(axis=1), values.shape[1]
        )
        each = np.arange(len(nodes))
        self.below[nodes], self.above[nodes] = sides[each, swapped], sides[each, 1 - swapped]
        self.feature[nodes] = feature
        self.threshold[nodes] = highest[self.below[nodes], feature] + gaps[each, swapped, feature] / 2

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
                low = values[:, self.feature[node]].take(rows) <= self.threshold[node]
                waiting += [(self.below[node], rows.compress(low)), (self.above[node], rows.compress(~low))]
        return shares.T.take(leaves, axis=1).T
