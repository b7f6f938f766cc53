"""What lets a user judge a number: the volume curve, and frames with the outline and axes drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageDraw

from vivoseg.core.image import Image
from vivoseg.core.progress import tracked
from vivoseg.echo.beats import Rhythm
from vivoseg.echo.frames import resampled, some_frames
from vivoseg.echo.geometry import Geometry

_SIDE = 320
_OUTLINE, _REPAIRED, _LONG, _SHORT = "#ffdd33", "#ff5544", "#33ccff", "#ff88ee"


@dataclass
class Pictures:
    video: Image
    outlines: np.ndarray
    found: Geometry
    problems: list[str]
    rhythm: Rhythm
    fps: float | None
    on_video: bool
    """Whether the outlines belong to known frames of the video."""

    def frames(self, numbers: list[int]) -> Iterator[np.ndarray]:
        """RGB close-ups of the heart, with square pixels."""
        pixel, whole = np.array(self.video.spacing[::-1]), np.array([(0, 0), self.video.shape[:0:-1]], float)
        box, centres = whole, self.outlines[np.isfinite(self.found.area)]
        if len(centres):
            low, high = (
                np.percentile(centres.min(axis=1), 5, axis=0),
                np.percentile(centres.max(axis=1), 95, axis=0),
            )
            reach = 0.85 * ((high - low) * pixel).max() / pixel
            box = np.clip([(low + high) / 2 - reach, (low + high) / 2 + reach], *whole)
        extent = (box[1] - box[0]) * pixel
        size = 2 * np.ceil(extent / extent.max() * _SIDE / 2).astype(int)
        sample = [
            resampled(self.video.volume[t], box, size // 2) for t in some_frames(len(self.video.volume), 4)
        ]
        black, white = np.percentile(sample, (0.5, 99.8)).tolist()
        marks = {beat.diastole: "ED" for beat in self.rhythm.beats} | {
            beat.systole: "ES" for beat in self.rhythm.beats
        }
        for t in numbers:
            grey = (resampled(self.video.volume[t], box, size) - black) * (
                255 * self.on_video / (white - black or 1)
            )
            picture = PIL.Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB")
            pen = ImageDraw.Draw(picture)
            if np.isfinite(self.found.area[t]):
                for points, colour in (
                    (self.found.long_axis[t] / pixel, _LONG),
                    (self.found.short_axis[t] / pixel, _SHORT),
                    (
                        self.outlines[t, [*range(len(self.outlines[t])), 0]],
                        _REPAIRED if self.problems[t] else _OUTLINE,
                    ),
                ):
                    pen.line(((points - box[0]) * size / (box[1] - box[0])).ravel().tolist(), colour, 2)
            pen.text((4, 2), f"{t + 1} {marks.get(t, '')} {self.problems[t]}", _OUTLINE)
            yield np.asarray(picture)

    def movie(self) -> Iterator[np.ndarray]:
        count = len(self.outlines)
        yield from tracked(self.frames(list(range(count))), "Drawing the video", count)

    def curve(self) -> Any:
        from matplotlib.figure import Figure

        beats, volume = self.rhythm.beats, self.found.volume
        figure = Figure(figsize=(11, 3.2), layout="constrained")
        plot, *views = figure.subplots(1, 3, width_ratios=(2.6, 1, 1))
        times = np.arange(len(volume)) / self.fps if self.fps else np.arange(len(volume)) + 1
        plot.plot(times, volume, ".-", color="0.3", markersize=2, linewidth=1)
        full, empty = [beat.diastole for beat in beats], [beat.systole for beat in beats]
        mended = [t for t, problem in enumerate(self.problems) if problem and np.isfinite(volume[t])]
        for chosen, style, name in (
            (full, "C0v", "end-diastole"),
            (empty, "C1^", "end-systole"),
            (mended, "C3x", "repaired"),
        ):
            if chosen:
                plot.plot(times[chosen], volume[chosen], style, label=name)
        if beats:
            plot.legend(loc="lower left", ncols=3, frameon=False)
        ejected = np.array([100 * (1 - beat.volumes[1] / beat.volumes[0]) for beat in beats])
        title = (
            f"EF {ejected.mean():.1f}%, from {len(beats)} beat{'s' * (len(beats) > 1)}"
            if beats
            else self.rhythm.reason
        )
        plot.set_title(title, fontsize=10, wrap=True)
        plot.set(
            xlabel="Time (s)" if self.fps else "Frame", ylabel=f"Volume ({self.video.unit}³)", ylim=(0, None)
        )
        shown = {"First frame": 0, "Middle frame": len(volume) // 2}
        if beats:
            typical = np.argsort(ejected)[len(beats) // 2]
            shown = {"End-diastole": full[typical], "End-systole": empty[typical]}
        for view, name, picture in zip(views, shown, self.frames([*shown.values()]), strict=True):
            view.imshow(picture)
            view.set_title(name, fontsize=10)
            view.set_axis_off()
        return figure
