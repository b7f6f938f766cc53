"""`vivoseg demo`: a first result without any data of one's own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg import io
from vivoseg.batch.job import run_batch
from vivoseg.cli.arguments import Parser
from vivoseg.cli.progress import progress_bars
from vivoseg.core.errors import VivosegError
from vivoseg.studies.demos import DEMOS, Demo, Sample

_FOLDER = Path("vivoseg-demo")


def main(arguments: Sequence[str]) -> int:
    parser = Parser("demo", "Run a workflow on a simulated image, and compare its result with the truth.")
    parser.add_argument("name", nargs="?", choices=DEMOS, help="The workflow. Default: vessels.")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help=f"Default: {_FOLDER}, or with a name {_FOLDER}/NAME."
    )
    given = parser.parse(arguments)
    demo, folder = DEMOS[given.name or "vessels"], (given.output or _FOLDER / (given.name or "")).expanduser()

    print(f"Simulating {demo.shows}.\n(The first run compiles some loops, which takes a while.)", flush=True)
    with progress_bars():
        sample = demo.sample()
        image, companions = _saved(sample, folder)
        print(f"Running {demo.operation} on {image}", flush=True)
        options: dict[str, Any] = {**demo.typed, **companions}
        done = run_batch(demo.operation, image, folder, **options)
    (outcome,) = done.outcomes
    if outcome.error:
        raise VivosegError(outcome.error)

    print(f"\n  {'':<24}{'measured':>12}{'true':>12}")
    for column, truth in sample.truth.items():
        print(f"  {column:<24}{_rounded(outcome.findings.summary[column]):>12}{_rounded(truth):>12}")
    print("".join(f"\nNote: {note}" for note in outcome.findings.notes))
    print(f"Look at {outcome.files[demo.picture]}, or open {done.report}.")
    print(f"For your own file or folder{demo.own}:\n  {_own_command(demo)}")
    if not given.name:
        print("Other examples:", ", ".join(f"vivoseg demo {name}" for name in DEMOS if name != demo.name))
    return 0


def _saved(sample: Sample, folder: Path) -> tuple[Path, dict[str, Path]]:
    """The image's file, and the files of the options that go with it. Nothing is replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    image = folder / f"{sample.image.name}{io.result_suffix(sample.image)}"
    if not image.exists():
        io.write(sample.image, image)
    elif not np.array_equal(io.read(image), sample.image):
        raise VivosegError(f"{image} holds another image; choose another folder with --output.")
    if sample.outline is None:
        return image, {}
    from vivoseg.io.rois import write_rois

    outline = folder / f"{sample.image.name}.roi"
    if not outline.exists():
        write_rois([sample.outline], outline)
    return image, {"outline": outline}


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _own_command(demo: Demo) -> str:
    options = {**demo.typed, **({"outline": "my_outlines"} if demo.outlined else {}), "output": "results"}
    flags = " ".join(f"--{key} {value}" for key, value in options.items())
    return f"vivoseg {demo.operation} my_images {flags}"
