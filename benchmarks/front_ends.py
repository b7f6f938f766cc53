"""One call, timed through Python, the command line and a Fiji macro."""

import itertools
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import vivoseg
from cases import Call
from timing import command_cost, seconds_of
from vivoseg.core.catalog import catalog
from vivoseg.core.results import Document

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from as_typed import as_macro, as_text, flag, saved
from fiji_host import Fiji

__all__ = ["Fiji", "Trial"]


class Trial:
    """Each method runs the call once, and gives its seconds."""

    def __init__(self, name: str, call: Call, folder: Path) -> None:
        self.call, self._operation, self._folder = call, catalog()[name].load(), folder
        self._outputs = (folder / f"out{number}" for number in itertools.count())
        self.gigabytes: float | None = None
        """The peak memory of the last command."""

    def python(self) -> float:
        return seconds_of(self._computed)

    def command(self) -> float:
        (paths, typed), output = self._files, next(self._outputs)
        flags = [flag(*item) for item in typed.items()]
        seconds, self.gigabytes = command_cost(self._operation.name, *paths, *flags, f"--output={output}")
        shutil.rmtree(output)
        return seconds

    def macro(self, fiji: Fiji) -> float:
        opening, call = as_macro(self._operation, *self._files, next(self._outputs))
        fiji.clear()
        timed = f'{opening} start = getTime(); {call} return "" + (getTime() - start);'
        return float(fiji.macro(timed)) / 1000

    def _computed(self) -> None:
        """Every image's pixels are asked for, and a main result that is a file is written."""
        operation, call = self._operation, self.call
        inputs = [call.inputs] if operation.input and operation.input.many else call.inputs
        returned = call.in_python() if call.in_python else operation(*inputs, **call.options)
        for at, result in enumerate(operation.named_results(returned).values()):
            if isinstance(result, vivoseg.Image):
                np.asarray(result)
            elif isinstance(result, Document) and at == 0:
                result.save(self._folder / f"result{result.suffix}")

    @cached_property
    def _files(self) -> tuple[list[Path], dict[str, Any]]:
        stems = [f"case{number}x" for number in range(len(self.call.inputs))]
        named = zip(self.call.inputs, stems, strict=True)
        paths = [saved(each, self._folder / "in" / stem) for each, stem in named]
        return paths, as_text(self._operation, self.call.options, stems, self._folder)
