"""The filters beside Fiji and SimpleITK, on a simulated 64 x 512 x 512 uint16 stack. Needs VIVOSEG_FIJI."""

from functools import partial

import vivoseg
from peers import fiji_tubeness, imagej, simpleitk_objectness
from timing import LIGHT_SHEET_SPACING, best_seconds, header, row, vessel_stack


def main() -> None:
    stack = vessel_stack((64, 512, 512))

    def compare(name: str, ours: float, peer: str, theirs: float) -> None:
        row(name, stack.size / ours / 1e6, peer, stack.size / theirs / 1e6, theirs / ours)

    header("Filter", "Mvoxel/s", "Peer", "Peer's Mvoxel/s", "Times as fast")
    for name, sigma, spacing in (
        ("σ = 2 px", 2.0, (1.0, 1.0, 1.0)),
        ("σ = 5.34 µm", 5.34, LIGHT_SHEET_SPACING),
    ):
        image = vivoseg.Image(stack, spacing=spacing, unit="um")
        ours = best_seconds(partial(vivoseg.tubeness, image, sigma=sigma), 5)
        for peer in (fiji_tubeness(stack, sigma, spacing), simpleitk_objectness(stack, sigma, spacing)):
            compare(f"Tubeness, {name}", ours, peer.name, peer.best_seconds())
    ours = best_seconds(lambda: vivoseg.remove_background(stack, median_radius=6, ball_radius=0))
    compare("Median, radius 6", ours, "ImageJ", imagej(stack, ("Median...", "radius=6 stack")).best_seconds())
    ours = best_seconds(lambda: vivoseg.remove_background(stack, median_radius=0, ball_radius=200))
    compare(
        "Rolling ball, 200",
        ours,
        "ImageJ",
        imagej(stack, ("Subtract Background...", "rolling=200 stack")).best_seconds(),
    )

    mask = stack > 700
    for name, step in (
        ("Size opening", {"min_size": 50}),
        ("Fill holes", {"fill_holes": True}),
        ("Close, 2", {"close": 2}),
    ):
        ours, theirs = (
            best_seconds(partial(vivoseg.clean_mask, mask, engine=e, **step), 1) for e in ("native", "fiji")
        )
        compare(name, ours, "MorphoLibJ (fiji engine)", theirs)


if __name__ == "__main__":
    main()
