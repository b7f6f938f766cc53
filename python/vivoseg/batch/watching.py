"""Following a folder into which a camera writes."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg import io
from vivoseg.batch import records, views
from vivoseg.batch.inputs import Input
from vivoseg.batch.loading import Calibration
from vivoseg.batch.settings import settings_for
from vivoseg.core.errors import InputError, UsageError, one_line
from vivoseg.core.image import Image
from vivoseg.core.operation import Operation
from vivoseg.core.text import natural_order

FORMAT_VERSION = 1
_POLL_SECONDS = 0.01
_QUIET_SECONDS = 0.04
# A decoder may be content before a file's last bytes are there.
_ENDINGS = {".png": b"IEND", ".jpg": b"\xff\xd9", ".jpeg": b"\xff\xd9"}


@dataclass
class _Arrival:
    stamp: tuple[int, int]
    since: float
    """When it was last seen to change."""
    image: Image | None = None
    failure: str | None = None


@dataclass
class Watcher:
    """Gives one line for each acquisition in a folder and its subfolders, once its files are complete."""

    folder: Path
    run: Callable[[list[Image]], dict[str, Any]]
    two_views: bool
    patience: float
    """Seconds after which a file that stays unreadable, or without its partner, is reported."""
    _waiting: dict[Path, _Arrival] = field(default_factory=dict)
    _done: dict[Path, tuple[int, int]] = field(default_factory=dict)
    _swept: float = -1.0

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def poll(self, now: float) -> Iterator[dict[str, Any]]:
        """Look once. `now` is in seconds, on any steady clock."""
        # Files that are done are looked at again only once a second, in case the camera reuses a name.
        if sweep := now - self._swept >= 1 or len(self._done) < 200:
            self._swept = now
        stamps = dict(self._stamps(self.folder, sweep))
        self._waiting = {path: each for path, each in self._waiting.items() if path in stamps}
        for path, stamp in stamps.items():
            if stamp == self._done.get(path):
                continue
            self._done.pop(path, None)
            arrival = self._waiting.get(path)
            if not arrival or arrival.stamp != stamp:
                self._waiting[path] = _Arrival(stamp, now)
        quiet = [path for path, each in self._waiting.items() if now - each.since >= _QUIET_SECONDS]
        quiet.sort(key=lambda path: (self._waiting[path].stamp[0], natural_order(path)))
        groups, problems = [[path] for path in quiet], {}
        if self.two_views:
            inputs = [Input.file(path) for path in self._waiting]
            pairs, found = views.acquisitions(inputs)
            partners = {first.path: second.path for first, second in pairs.items()}
            groups = [[path, partners[path]] for path in quiet if partners.get(path) in quiet]
            unnamed = "{} is not named as a view, as are fish1_sagittal and fish1_transversal."
            paired = {*pairs, *pairs.values()}
            problems = {e.path: found.get(e, unnamed.format(e.name)) for e in inputs if e not in paired}
        for paths in groups:
            if line := self._tried(paths, now):
                yield line
        for path, problem in problems.items():
            if now - self._waiting[path].since > self.patience:
                yield self._finished([path], {"call": "error", "error": problem})

    def _stamps(self, folder: Path, sweep: bool) -> Iterator[tuple[Path, tuple[int, int]]]:
        for entry in list(os.scandir(folder)):
            path = folder / entry.name
            if entry.name.startswith((".", "~$")) or (path in self._done and not sweep):
                continue
            try:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._stamps(path, sweep)
                elif io.is_image_file(path):
                    yield path, _stamp(path)
            except FileNotFoundError:
                continue  # Renamed or removed since it was listed.

    def _tried(self, paths: list[Path], now: float) -> dict[str, Any] | None:
        arrivals = [self._waiting[path] for path in paths]
        for path, arrival in zip(paths, arrivals, strict=True):
            try:
                arrival.image = arrival.image or _complete_image(path, arrival.stamp)
            except (InputError, OSError) as error:
                arrival.failure = one_line(error)
        if failures := [each.failure for each in arrivals if not each.image]:
            late = now - max(each.since for each in arrivals) > self.patience
            return self._finished(paths, {"call": "error", "error": failures[0]}) if late else None
        try:
            return self._finished(paths, self.run([each.image for each in arrivals if each.image]))
        except InputError as error:
            return self._finished(paths, {"call": "error", "error": one_line(error)})

    def _finished(self, paths: list[Path], figures: dict[str, Any]) -> dict[str, Any]:
        for path in paths:
            self._done[path] = self._waiting.pop(path).stamp
        files = [path.relative_to(self.folder).as_posix() for path in paths]
        line = {"format_version": FORMAT_VERSION, "name": io.stem_of(paths[0]), "files": files}
        return records.plain(line | figures)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _complete_image(path: Path, stamp: tuple[int, int]) -> Image:
    ending = _ENDINGS.get(path.suffix.lower())
    image = io.read(path)
    pixels = np.array(image)
    # Some programs give a file its full size first, and then fill it from the top.
    unfilled = pixels[..., 0, :].all() and not pixels[..., -1, :].any()
    if (ending and ending not in path.read_bytes()[-1024:]) or unfilled or not pixels.any():
        raise InputError(f"{path.name} is all black, or was not written to its end.")
    if _stamp(path) != stamp:
        raise InputError(f"{path.name} is still being written.")
    return image.replace(data=pixels)


def watcher_for(operation: Operation[Any], inputs: list[str], patience: float, **options: Any) -> Watcher:
    """For an operation that has `ready_to_watch(options)`, which says if it takes two views."""
    if len(inputs) != 1 or not (folder := Path(inputs[0]).expanduser().absolute()).is_dir():
        raise UsageError("--watch follows one folder, which must exist.")
    for name in ("samples", "scheduler", "series", "output", "roi", views.OPTION):
        if options.pop(name, None):
            raise UsageError(f"--watch prints lines and pairs views by name; leave out {name}.")
    settings = settings_for(operation, options)
    own = {name: value for name, value in settings.options.items() if not operation.options[name].is_data}
    calibration = Calibration(settings.batch.get("voxel_size"), settings.batch.get("unit"))

    def run(images: list[Image]) -> dict[str, Any]:
        first, *second = map(calibration.applied, images)
        if first.size_of("Z") * first.size_of("T") > 1:
            raise InputError(f"{first.name} holds several pictures; --watch takes one in each file.")
        found = operation.findings(operation(first, **own, **dict(zip([views.OPTION], second, strict=False))))
        return found.summary | {"notes": found.notes}

    return Watcher(folder, run, vars(operation)["ready_to_watch"](own), patience)


def follow(watcher: Watcher, idle_seconds: float | None) -> Iterator[dict[str, Any]]:
    """Lines until Ctrl-C, or until nothing has arrived or been waited for for this long."""
    last = time.monotonic()
    while idle_seconds is None or time.monotonic() - last <= idle_seconds:
        for line in watcher.poll(time.monotonic()):
            yield line
            last = time.monotonic()
        if watcher.is_waiting:
            last = time.monotonic()
        time.sleep(_POLL_SECONDS)
