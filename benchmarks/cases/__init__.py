"""What `everything.py` times: for each operation, a call of any size and its peers.

A case is a function of an `Order`, decorated with `@case`, in any module here.
"""

import importlib
import math
import pkgutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from peers import Peer

WORKFLOW, EVEN, WRAPPER = 2.0, 1.0, 1 / 1.1
"""How many times as fast as its best peer an operation must be."""


@dataclass(frozen=True)
class Order:
    """Which input a case is to make."""

    size: float
    """1 is the small input, and 10 the large one."""
    seed: int
    folder: Path
    """An empty one, for files."""
    cache: Path

    def count(self, usual: float, least: int = 1) -> int:
        return max(least, round(self._varied(usual) * self.size))

    def shape(self, usual: tuple[int, ...], least: tuple[int, ...] | int = 8) -> tuple[int, ...]:
        """Every side grows alike, and the last makes up for the others' rounding."""
        exact = np.array([self._varied(side, axis) for axis, side in enumerate(usual)])
        exact *= self.size ** (1 / len(usual))
        sides = exact.round()
        sides[-1] = round(exact.prod() / max(sides[:-1].prod(), 1))
        return tuple(np.maximum(sides, least).astype(int).tolist())

    def _varied(self, value: float, axis: int = 0) -> float:
        return value * np.random.default_rng([self.seed, axis, zlib.crc32(b"%r" % value)]).uniform(0.95, 1.05)

    def cached(self, simulate: Callable[..., Any], *arguments: Any) -> Any:
        """`simulate(*arguments, seed)`, made once. It must give arrays or bytes, since our classes change."""
        return joblib.Memory(self.cache, verbose=0).cache(simulate)(*arguments, self.seed)

    def file(self, name: str, content: bytes) -> Path:
        (path := self.folder / name).write_bytes(content)
        return path


@dataclass
class Call:
    """Inputs and options are as in tests/examples."""

    extent: tuple[int, ...]
    """Its product is the size that growth is measured against."""
    inputs: list[Any]
    options: dict[str, Any]
    peers: list[Peer]
    unit: str = ""
    in_python: Callable[[], Any] | None = None
    """Is timed in place of the plain call."""

    @property
    def size(self) -> int:
        return math.prod(self.extent)

    @property
    def description(self) -> str:
        return f"{' × '.join(map(str, self.extent))} {self.unit}".strip()


@dataclass(frozen=True)
class Case:
    operation: str
    variant: str
    """A further use of the operation, which is timed in Python alone. Empty for the main one."""
    target: float
    make: Callable[[Order], Call] = field(repr=False)

    @property
    def title(self) -> str:
        return f"`{self.operation}`" + (f", {self.variant}" if self.variant else "")


_CASES: list[Case] = []


def case(operation: str, target: float, variant: str = "") -> Callable[[Any], Any]:
    """The function's docstring says what the peers do."""

    def register(make: Callable[[Order], Call]) -> Callable[[Order], Call]:
        _CASES.append(Case(operation, variant, target, make))
        return make

    return register


def all_cases() -> list[Case]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _CASES
