"""The errors of measure-vessels on known shapes at random angles, and on simulated networks.

python benchmarks/measure_vessels_accuracy.py [--angles FIRST_SEED COUNT]
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import vivoseg
from timing import header, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from shapes import KNOWN, drawn, length_of, turned

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--angles", type=int, nargs=2, default=(100, 10))
first, count = parser.parse_args().angles
ANGLES = range(first, first + count)
GRIDS = [
    ((1, 1), 2), ((1, 1), 8), ((1, 1, 1), 1.5), ((1, 1, 1), 3), ((1, 1, 1), 6),
    ((0.7, 0.33, 0.33), 1.5), ((3, 1, 1), 5), ((5, 1, 1), 4),
]  # fmt: skip


def case(
    name: str, seed: int, spacing: tuple[float, ...], radius: float, flat_ends: bool = False
) -> tuple[float, float, bool]:
    lines, counts = KNOWN[name]
    placed = turned([line * max(15 * radius, 40 * spacing[-1]) for line in lines], seed, len(spacing))
    mask = vivoseg.Image(drawn(placed, radius, spacing, flat_ends=flat_ends), spacing=spacing, unit="um")
    found = vivoseg.measure_vessels(mask).summary
    exact = (found["branch_points"], found["end_points"], found["loops"]) == counts
    return found["total_length_um"] / length_of(placed), found["mean_diameter_um"] / 2 / radius, exact


def report(title: str, cases: list[tuple[float, float, bool]]) -> None:
    """Each case has the ratios of length and diameter to the truth, and whether the counts are right."""
    lengths, diameters, exact = np.array(cases).T
    errors = [np.abs(ratios - 1) for ratios in (lengths, diameters)]
    row(
        title,
        *(f"{each.mean():.1%}, {each.max():.1%}" for each in errors),
        f"{exact.sum():.0f} of {len(cases)}",
    )


header("Voxel and diameter (µm)", "Length error: mean, worst", "Diameter error: mean, worst", "Exact counts")
for spacing, radius in GRIDS:
    cases = [case(name, seed, spacing, radius) for name in KNOWN for seed in ANGLES]
    report(f"{' × '.join(map(str, spacing))}, {2 * radius:g}", cases)

for spacing, radius in (GRIDS[0], GRIDS[2], GRIDS[-1]):
    cases = [case("tube", seed, spacing, radius, flat_ends=True) for seed in ANGLES]
    report(f"Flat ends, {' × '.join(map(str, spacing))}, {2 * radius:g}", cases)

for shape, spacing in (((512, 512), (1, 1)), ((48, 256, 256), (2, 1, 1))):
    cases = []
    for seed in ANGLES:
        phantom = vivoseg.make_phantom(shape=shape, spacing=spacing, seed=seed)
        found, true = vivoseg.measure_vessels(phantom.mask).summary, phantom.summary
        cases.append(
            (
                found["total_length_um"] / true["true_length_um"],
                found["mean_diameter_um"] / true["true_mean_diameter_um"],
                found["branch_points"] == true["true_branch_points"],
            )
        )
    report(f"`make-phantom`, {' × '.join(map(str, spacing))}, 5 to 25", cases)
