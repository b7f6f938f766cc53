"""A two-view acquisition of 1024 × 200 pixels, beside the paper's steps in scikit-image.

Ours goes from pixels to the call; the peer only to its two features. `--small` checks that the script runs.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

import vivoseg
from larva_paper import paper_steps
from timing import best_seconds, header, row
from vivoseg.validation.larvae import PHENOTYPES, VIEWS, simulate_view


def main() -> None:
    shape, seeds = ((64, 320), range(2)) if "--small" in sys.argv else ((200, 1024), range(6))
    names = [name for name in PHENOTYPES for _ in seeds]
    pairs = [
        [simulate_view(name, view, seed, shape).image for view in VIEWS]
        for name in PHENOTYPES
        for seed in seeds
    ]
    tables = [vivoseg.measure_larvae(side, second_view=top).larvae for side, top in pairs]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "phenotypes.json")
        vivoseg.train_classifier(pd.concat(tables).assign(**{"class": names}), method="svm").classifier.save(
            file
        )
        theirs = best_seconds(lambda: [paper_steps(view) for pair in pairs for view in pair], 1)
        header("Two views", "Milliseconds", "The paper's steps, milliseconds", "Times as fast")
        for operation, options in ((vivoseg.measure_larvae, {}), (vivoseg.sort_larvae, {"classifier": file})):
            ours = best_seconds(lambda: [operation(a, second_view=b, **options) for a, b in pairs])  # noqa: B023
            row(operation.name, 1000 * ours / len(pairs), 1000 * theirs / len(pairs), theirs / ours)


if __name__ == "__main__":
    main()
