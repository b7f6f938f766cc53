"""Numbered 2D files: whether they are the planes of one image, and that image."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vivoseg.core.blocks import parallel_map
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.lazy import LazyArray
from vivoseg.core.resources import MEGABYTE, limited, limits
from vivoseg.io.formats import read_file, stem_of
from vivoseg.io.reading import Metadata, compact_image, require_room

_AXIS_OF_WORD = {
    **dict.fromkeys(("z", "slice", "plane", "section", "layer", "zslice", "zplane"), "Z"),
    **dict.fromkeys(("t", "tp", "time", "timepoint", "frame"), "T"),
    **dict.fromkeys(("c", "ch", "channel"), "C"),
}
_SPECIMEN = re.compile(
    "(zebra)?fish|larvae?|embryo|mouse|rat|animal|patient|subject|case|sample|specimen|well|field|fov|"
    "pos(ition)?|tile|control|ctrl|wt|mut(ant)?"
)
_NUMBER = re.compile(r"([a-z]*)[ _.=(-]*(\d+)")
_UNNAMED = "?"
_SAMPLED_PAIRS = 9
_THUMBNAIL_SIDE = 64


@dataclass
class Run:
    """Files whose names differ only in the numbers that would place them in one image."""

    stem: str
    """What their names have in common."""
    word: str
    """The word before a number that names no axis."""
    places: dict[Path, dict[str, int]]

    def numbers(self, axis: str) -> list[int]:
        return sorted({place.get(axis, 0) for place in self.places.values()})

    @property
    def counts_specimens(self) -> bool:
        """Going by the names. Fiji saves a stack called "embryo" as embryo0000, embryo0001 and so on."""
        numbers = self.numbers(_UNNAMED)
        return bool(_SPECIMEN.fullmatch(self.word)) and numbers[0] > 0 and len(numbers) < 20

    @property
    def named(self) -> bool:
        return _UNNAMED not in next(iter(self.places.values()))


def runs_among(files: Sequence[Path]) -> list[Run]:
    """Each run of two or more planes."""
    runs: dict[tuple, Run] = {}
    for path in files:
        stem = stem_of(path)
        found = list(_NUMBER.finditer(stem.lower()))
        axes = {_AXIS_OF_WORD[match[1]]: match for match in found if match[1] in _AXIS_OF_WORD}
        _add(runs, path, stem, axes)
    # Z or T numbers that do not vary, as in "t0_0001", place nothing.
    placed = [run for run in runs.values() if len(run.numbers("Z")) > 1 or len(run.numbers("T")) > 1]
    taken = {path for run in placed for path in run.places}
    runs = {}
    for path in files:
        stem = stem_of(path)
        found = list(_NUMBER.finditer(stem.lower()))
        plain = [match for match in found if match[1] not in _AXIS_OF_WORD]
        if plain and path not in taken:
            channel = [("C", match) for match in found if _AXIS_OF_WORD.get(match[1]) == "C"]
            _add(runs, path, stem, dict(channel) | {_UNNAMED: plain[-1]})
    return placed + [run for run in runs.values() if len(run.numbers(_UNNAMED)) > 1]


def _add(runs: dict[tuple, Run], path: Path, stem: str, axes: dict[str, re.Match]) -> None:
    for axis, match in sorted(axes.items(), key=lambda item: -item[1].start()):
        stem = stem[: match.start(2 if axis == _UNNAMED else 0)] + "\0" + stem[match.end() :]
    common = "_".join(filter(None, (part.strip(" _.-()") for part in stem.split("\0"))))
    word = axes[_UNNAMED][1] if _UNNAMED in axes else ""
    run = runs.setdefault((stem, *sorted(axes), path.suffix.lower()), Run(common, word, {}))
    run.places[path] = {axis: int(match[2]) for axis, match in axes.items()}


def is_one_image(run: Run, asked: bool) -> bool:
    """By the files' sizes, then their names, then their pixels. `asked` says that the user wants a stack."""
    if not asked and run.counts_specimens:
        return False
    channel = run.numbers("C")[0]
    files = [path for path in in_order(run) if run.places[path].get("C", 0) == channel]
    starts = np.unique(
        np.linspace(0, max(len(files) - 2, 0), 2 if run.named or asked else _SAMPLED_PAIRS).astype(int)
    )
    planes, kinds = {}, set()
    for at in sorted({*starts.tolist(), *np.minimum(starts + 1, len(files) - 1).tolist()}):
        try:
            image = read_file(files[at])
        except InputError:
            continue  # It is reported when its turn comes.
        kinds.add((image.shape[-2:], image.dtype))
        if image.size_of("Z") * image.size_of("T") > 1 or (len(kinds) > 1 and not (asked or run.named)):
            return False
        planes[at] = np.empty(0) if asked or run.named else _thumbnail(image)
    if asked or not planes:
        return bool(planes)
    if run.named:
        # A few frames picked from a recording, as for training, are not that recording.
        return all(2 * len(_missing(run.numbers(axis))) <= len(run.numbers(axis)) for axis in "TZ")
    return _continuous(planes, len(files), files[0])


def _thumbnail(image: Image) -> np.ndarray:
    plane = image.volume[image.size_of("C") // 2]
    step = max(2, min(plane.shape) // _THUMBNAIL_SIDE) if min(plane.shape) > 8 else 1
    height, width = (size // step for size in plane.shape)
    blocks = plane[: height * step, : width * step].reshape(height, step, width, step)
    thumbnail = np.nan_to_num(blocks.mean(axis=(1, 3), dtype=np.float32)).ravel()
    return thumbnail - thumbnail.mean()


def _continuous(planes: dict[int, np.ndarray], count: int, first: Path) -> bool:
    """In a stack, a plane is most like its neighbours. Among specimens, order means nothing."""

    def unlike(a: int, b: int) -> float:
        """0 for equal planes, about 1 for unrelated ones."""
        energy = np.square(planes[a]).sum() + np.square(planes[b]).sum()
        return float(np.square(planes[a] - planes[b]).sum() / energy) if energy else 0.0

    comparisons = [
        (unlike(plane, neighbour), unlike(plane, distant))
        for plane in planes
        for neighbour in (plane - 1, plane + 1)
        for distant in planes
        if neighbour in planes and abs(distant - plane) >= max(count // 3, 2) and planes[plane].any()
    ]
    if not comparisons or count < 5:  # Among so few, any order can be chance.
        return False
    near, far = np.transpose(comparisons)
    ratio, agreeing = np.median(near) / max(np.median(far), 1e-9), np.mean(near < far)
    # The real stacks at hand have ratios of 0.02 to 0.45; look-alike specimens seldom fall below 0.5.
    if count >= 8 and ratio < 0.45 and agreeing > 0.9:
        return True
    doubtful = (ratio < 0.5 and agreeing > 0.7) or (count >= 8 and ratio < 0.9 and agreeing > 0.9)
    if not doubtful:
        return False
    raise UsageError(
        f"The {count} files numbered like {first} could be the planes of one stack or separate images. "
        "Say which, with --planes stack or --planes separate."
    )


def in_order(run: Run) -> list[Path]:
    return sorted(run.places, key=lambda path: [run.places[path].get(axis, 0) for axis in "TCZ" + _UNNAMED])


def _missing(numbers: list[int]) -> Sequence[int]:
    """The numbers absent from an even sequence; only the first million."""
    step = math.gcd(*(number - numbers[0] for number in numbers)) or 1
    return sorted(set(range(numbers[0], numbers[-1] + 1, step)[:1_000_000]) - set(numbers))


def _is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


class _Files(LazyArray):
    """TCZYX planes from files that each hold one plane, perhaps in several channels."""

    def __init__(self, files: np.ndarray, first: Image) -> None:
        frames, channels, depth = files.shape
        self._samples = first.size_of("C")
        super().__init__((frames, channels * self._samples, depth, *first.shape[-2:]), first.dtype)
        self._files = files

    def read_planes(self, start: int, stop: int) -> np.ndarray:
        planes = np.empty((stop - start, *self.shape[-2:]), self.dtype)
        wanted = defaultdict(list)
        for at in range(start, stop):
            frame, channel, z = np.unravel_index(at, self.shape[:3])
            wanted[self._files[frame, channel // self._samples, z]].append(
                (at - start, channel % self._samples)
            )

        def load(path: Path) -> None:
            if self._samples == 1 and _is_tiff(path):
                from vivoseg.io.tiff import read_plain_plane

                if read_plain_plane(path, planes[wanted[path][0][0]]):
                    return
            image = read_file(path)
            volume = image.volume
            # One plane of a colour series may happen to be grey.
            grey_among_colours = self._samples == 3 and len(volume) == 1
            same = len(volume) == image.size_of("C") == self._samples or grey_among_colours
            if not same or volume.shape[1:] != planes.shape[1:] or image.dtype != self.dtype:
                raise InputError(f"The plane {path} differs in size or type from the others in its stack.")
            for target, sample in wanted[path]:
                planes[target] = volume[sample % len(volume)]

        # Small uncompressed files are all header parsing, which threads only slow down.
        plain = planes[0].nbytes <= next(iter(wanted)).stat().st_size < 2 * MEGABYTE
        with limited(threads=1 if plain else limits().threads):
            parallel_map(load, wanted)
        return planes


def read(run: Run, allow_gaps: bool) -> Image:
    notes = []
    numbers = {axis: run.numbers(axis) for axis in ("T", "C", "Z" if run.named else _UNNAMED)}
    for axis, present in numbers.items():
        if axis != "C" and (missing := _missing(present)):
            gap = f"number {missing[0]} is missing from its numbered planes"
            if not allow_gaps:
                raise InputError(
                    f"{gap}. Restore it, or say what the files are with --planes stack or separate."
                )
            notes.append(f"{gap.capitalize()}; the others were stacked without a gap.")
    paths, grid = in_order(run), [len(present) for present in numbers.values()]
    if len(paths) != math.prod(grid) or len({tuple(place.items()) for place in run.places.values()}) != len(
        paths
    ):
        raise InputError(
            f"its {len(paths)} numbered planes do not fill {' x '.join(map(str, grid))} (T, C, Z) once each."
        )
    samples = [read_file(path) for path in dict.fromkeys((paths[0], paths[len(paths) // 2]))]
    first = max(samples, key=lambda image: image.size_of("C"))
    planes = _Files(np.array(paths, object).reshape(grid), first)
    require_room(planes.shape, planes.dtype)
    metadata = Metadata(
        {"Y": (first.spacing[-2], first.unit), "X": (first.spacing[-1], first.unit)},
        first.frame_interval,
        list(first.channel_names or ()),
        notes,
        first.playback,
        first.lossy,
        first.bit_depth,
    )
    if _is_tiff(paths[0]):
        from vivoseg.io.tiff import stated_steps

        metadata.steps = stated_steps(paths[0])
    return compact_image(
        np.asarray(planes) if planes.nbytes < limits().read_at_once_bytes else planes, metadata
    )
