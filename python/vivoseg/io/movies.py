"""AVI, MP4, GIF and their kin, through PyAV. The rate in such a file is its playback rate."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vivoseg.core.errors import InputError
from vivoseg.core.image import Image
from vivoseg.core.lazy import Pixels, rearranged, with_leading_shape
from vivoseg.core.progress import check_cancelled
from vivoseg.core.resources import limits
from vivoseg.core.scratch import allocate
from vivoseg.io.reading import Metadata, compact_image, require_room

# Named outright, or FFmpeg would follow a playlist that only calls itself a movie.
_CONTAINERS = {"format_whitelist": "avi,mov,mp4,matroska,webm,gif,asf", "protocol_whitelist": "file"}
_LOSSLESS = ("rawvideo", "ffv1", "huffyuv", "ffvhuff", "png", "gif", "qtrle", "utvideo")
_NEUTRAL_CHROMA = range(128 - 3, 128 + 4)
"""Lossy coding leaves this much colour in a grey picture."""


def read(path: Path) -> Image:
    with _opened(path) as (container, stream):
        codec = stream.codec_context
        require_room((max(stream.frames, 1), codec.height, codec.width), np.uint8)
        times = sorted(_frame_times(container, stream))
        metadata = Metadata(playback=True, lossy=codec.name not in _LOSSLESS)
        if len(times) > 1:
            steps = np.diff(times) * float(stream.time_base)
            metadata.frame_interval = float(f"{steps.mean():.9g}")
            if steps.max() > 1.75 * np.median(steps):
                metadata.notes.append("The movie's frames are unevenly timed; some may have been dropped.")
    pixels = _decoded(path, len(times), colour=False)
    return compact_image(_decoded(path, len(times), colour=True) if pixels is None else pixels, metadata)


def write_movie(frames: Iterable[np.ndarray], path: Path, rate: int) -> None:
    """An MP4 to look at, from 8-bit RGB frames whose sides are even."""
    with av.open(f"file:{path}", "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "24"})
        codec = stream.codec_context
        codec.thread_count = 1  # The same frames then give the same bytes on any machine.
        for number, frame in enumerate(frames):
            if not number:
                codec.height, codec.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    try:
        with av.open(f"file:{path}", container_options=_CONTAINERS) as container:
            if not container.streams.video:
                raise InputError("it holds no video.")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"it is damaged, truncated or not what its name says ({error.strerror}).") from error


def _frame_times(container: Any, stream: Any) -> list[int]:
    """Without decoding anything. FFmpeg would end a truncated movie early, without a word."""
    packets = [
        (packet.dts if packet.pts is None else packet.pts, packet.is_discard, packet.is_corrupt)
        for packet in container.demux(stream)
        if packet.size
    ]
    if not packets:
        raise InputError("it holds no frames.")
    # An AVI counts its dropped frames too, and times each frame by its number.
    present = max(time for time, _, _ in packets) + 1 if container.format.name == "avi" else len(packets)
    if present < stream.frames or any(corrupt for _, _, corrupt in packets):
        raise InputError(f"the movie is truncated or damaged: it claims {stream.frames} frames.")
    return [time for time, discarded, _ in packets if not discarded]


def _decoded(path: Path, most: int, colour: bool) -> Any:
    """TCZYX pixels, in a scratch file if many. Without `colour`, None at the first coloured frame."""
    channels, count = 3 if colour else 1, 0
    converter = VideoReformatter()
    with _opened(path) as (container, stream):
        codec = stream.codec_context
        # One more than the cores, since each thread waits for the frames that its own refers to.
        codec.thread_type, codec.thread_count = "AUTO", limits().threads + 1
        deep = max(component.bits for component in codec.format.components) > 8
        shape = (most * channels, codec.height, codec.width)
        require_room(shape, np.uint16 if deep else np.uint8)
        planes = allocate(shape, np.uint16 if deep else np.uint8)
        for count, frame in enumerate(container.decode(stream), 1):
            check_cancelled()
            values = _colours(frame, converter, deep) if colour else _grey(frame, converter, deep)
            if values is None:
                return None
            if values.shape[1:] != shape[1:] or count > most:
                raise InputError("the size or number of its frames differs from what it claims.")
            planes[(count - 1) * channels : count * channels] = values
    if not count:
        raise InputError("none of its frames can be decoded.")
    filled: Pixels = rearranged(planes, lambda held, _: held[: count * channels])
    return with_leading_shape(filled, (count, channels, 1))


def _colours(frame: Any, converter: VideoReformatter, deep: bool) -> np.ndarray:
    return np.moveaxis(converter.reformat(frame, format="rgb48le" if deep else "rgb24").to_ndarray(), -1, 0)


def _grey(frame: Any, converter: VideoReformatter, deep: bool) -> np.ndarray | None:
    layout = frame.format.name
    if layout.startswith("yuv") and not deep:
        for plane in frame.planes[1:3]:
            chroma = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            if int(chroma.min()) not in _NEUTRAL_CHROMA or int(chroma.max()) not in _NEUTRAL_CHROMA:
                return None
    elif not layout.startswith("gray"):
        colours = _colours(frame, converter, deep)
        return colours[:1] if (colours[1:] == colours[0]).all() else None
    return converter.reformat(frame, format="gray16le" if deep else "gray").to_ndarray()[None]
