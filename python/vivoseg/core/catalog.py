"""Finds the declared operations in the source, so that listing them imports nothing."""

import functools
import importlib
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from vivoseg.core.operation import Operation

# The groups in their order, each with its main commands in the order of use. Others follow by name.
GROUPS = {
    "Vessels": ("segment-vessels", "measure-vessels", "vessel-diameter"),
    "Niche": ("analyze-niche", "lh-seg", "preview-lh-seg"),
    "Echo": ("ejection-fraction",),
    "Lung": ("segment-lung-vessels",),
    "Larva": ("measure-larvae", "sort-larvae"),
    "Filters": ("tubeness", "threshold"),
    "Masks": ("clean-mask",),
    "Learning": ("train", "predict", "measure-objects", "train-classifier", "classify"),
    "Validation": ("validate", "compare-groups", "agreement", "compare-masks", "make-phantom"),
    "Tools": (),
}
_DECLARATION = re.compile(r'^@operation\(\s*"(\w+)".*?^def (\w+)\(.*?"""([^\n"]*)', re.MULTILINE | re.DOTALL)


class Entry(NamedTuple):
    group: str
    name: str
    module: str
    summary: str

    def load(self) -> "Operation[Any]":
        return getattr(importlib.import_module(self.module), self.name.replace("-", "_"))


@functools.cache
def catalog() -> dict[str, Entry]:
    """Every operation by its command name, in the order of the help and the menus."""
    package = Path(__file__).parents[1]
    entries = [
        Entry(group, name.replace("_", "-"), f"{package.name}.{path.parent.name}.{path.stem}", summary)
        for path in package.glob("*/*.py")
        for group, name, summary in _DECLARATION.findall(path.read_text(encoding="utf-8"))
    ]
    return {entry.name: entry for entry in sorted(entries, key=_place)}


def _place(entry: Entry) -> tuple[int, int, str]:
    main = GROUPS[entry.group]
    return list(GROUPS).index(entry.group), (*main, entry.name).index(entry.name), entry.name
