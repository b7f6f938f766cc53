"""What an operation returns."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from vivoseg.core.findings import Findings


@dataclass(kw_only=True)
class Results(Findings):
    """Base of an operation's return type.

    Each field of a subclass is a named result: an `Image`, a `Table`, a `Figure`, a `Document` or a
    list of `Roi`. The first is the main one. A result that was not asked for is None.
    """


class Figure:
    """A picture that is drawn on demand. `draw()` gives a Matplotlib figure or a Pillow image."""

    def __init__(self, draw: Callable[[], Any]) -> None:
        self.draw = draw

    def save(self, target: str | Path | BinaryIO) -> None:
        """Write a PNG, or what the suffix asks for."""
        drawn = self.draw()
        kind = None if isinstance(target, str | Path) else "png"
        if hasattr(drawn, "savefig"):
            # Cropping draws it twice, and a figure that lays itself out fills its canvas anyway.
            drawn.savefig(
                target, format=kind, dpi=130, bbox_inches=None if drawn.get_layout_engine() else "tight"
            )
        else:
            drawn.save(target, format=kind, compress_level=1)

    def _repr_png_(self) -> bytes:
        self.save(buffer := BytesIO())
        return buffer.getvalue()


@dataclass(frozen=True)
class Document:
    """A result that is a file of its own kind, such as a model or a graph."""

    suffix: str
    save: Callable[[Path], object]


if TYPE_CHECKING:
    from pandas import DataFrame as Table
else:

    class Table:
        """Stands for `pandas.DataFrame` in declarations, which must load without pandas."""


__all__ = ["Document", "Figure", "Results", "Table"]
