"""Standard output that cannot fail a run, whatever its encoding and whoever reads it."""

import errno
import io
import sys
import threading
from typing import Any

reader_left = threading.Event()
"""Set once the other end of a pipe has closed, as in `vivoseg ... | head`."""


class _Pipe(io.FileIO):
    """Drops what nobody reads, so that a batch still writes all its results."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as EINVAL.
            if error.errno not in (errno.EPIPE, errno.EINVAL):
                raise
            reader_left.set()
            return len(data)


def prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if not stream.isatty():
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            setattr(sys, name, stream := io.TextIOWrapper(pipe, stream.encoding, line_buffering=True))
        # Escapes, unlike question marks, still tell two file names apart.
        stream.reconfigure(errors="backslashreplace")
