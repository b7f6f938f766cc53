"""An operation's parameters: how they are declared, and how typed values are read and checked."""

import math
import numbers
import re
import types
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from vivoseg.core.errors import UsageError
from vivoseg.core.image import Image
from vivoseg.core.results import Document, Figure, Table
from vivoseg.core.roi import Roi

Kind = Literal[
    "bool", "int", "float", "text", "choice", "file", "folder",
    "image", "mask", "rois", "points", "table", "figure", "document",
]  # fmt: skip
DATA_KINDS = ("image", "mask", "rois", "points", "table")

Mask = Annotated[Image, "mask"]
"""The caller gives an image, an array or ROIs; the operation gets a boolean image on the input's grid."""
Rois = Annotated[list[Roi], "rois"]
Points = Annotated[list[Roi], "points"]
Folder = Annotated[Path, "folder"]

_KINDS: dict[Any, Kind] = {
    bool: "bool", int: "int", float: "float", str: "text", Path: "file",
    Image: "image", Table: "table", Figure: "figure", Document: "document", list[Roi]: "rois",
}  # fmt: skip
_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


@dataclass(frozen=True)
class Option:
    """Goes into `Annotated[...]` to say what the type alone cannot. Several add up."""

    label: str = ""
    """The dialog's wording. Default: the name."""
    minimum: float | None = None
    maximum: float | None = None
    positive: bool = False
    length: Literal["pixels", "physical"] | None = None
    """A physical length is in the image's unit."""
    default_um: float | None = None
    """Replaces None, converted to the image's unit."""
    default_px: float = 1.0
    """Replaces None on an uncalibrated image, and where `default_um` comes to less."""
    classes: bool = False
    """A mask keeps the values of its classes, unless `label` picks one."""
    as_given: bool = False
    """A mask comes as ROIs or as frames, which the operation fits to its input itself."""
    advanced: bool = False
    """Left out of short dialogs."""


ADVANCED = Option(advanced=True)

# Options that several workflows have, so that each is worded and checked alike.
Seed = Annotated[int, Option(minimum=0), ADVANCED]
LIMIT_TO = Option("Limit to")
TRUE_MASK = Option("True mask")
ANIMAL_COLUMN = Option("Column of animals")


@dataclass(frozen=True)
class Parameter:
    """A parameter or a named result."""

    name: str
    kind: Kind
    many: bool = False
    """A list of values; for data, one for each input of a collection."""
    choices: tuple[str, ...] = ()
    option: Option = field(default_factory=Option)
    default: Any = None
    required: bool = False
    help: str = ""

    @property
    def label(self) -> str:
        return self.option.label or self.name.replace("_", " ").capitalize()

    @property
    def is_data(self) -> bool:
        """Whether front ends read the value from a file or take it from Fiji."""
        return self.kind in DATA_KINDS

    def checked(self, value: Any) -> Any:
        """A Python value or typed text as the declared type. Raises `UsageError`."""
        if value is None or (isinstance(value, str) and not value.strip()):
            if self.required:
                raise UsageError(f"{self.name} is needed. {self.help}")
            return self.default
        if self.is_data:
            return value
        if not self.many:
            return self._one(value)
        if isinstance(value, str) and self.kind == "file":
            value = [value] if Path(value).exists() else re.split(r"\s*[,;]\s*", value)
        elif isinstance(value, str):
            value = re.split(
                r"[,;\s]+" if self.kind in ("int", "float") else r"\s*[,;]\s*", value.strip(" ,;[]()")
            )
        values = tuple(map(self._one, value if isinstance(value, Iterable) else [value]))
        return values or self.checked(None)

    def _one(self, value: Any) -> Any:
        if self.kind in ("int", "float"):
            return self._number(value)
        if self.kind in ("file", "folder"):
            return Path(value).expanduser()
        if self.kind == "text":
            return str(value)
        typed = str(value).strip().casefold()
        if self.kind == "bool":
            if typed not in _TRUE + _FALSE:
                raise UsageError(f"{self.name} must be true or false, not {value!r}.")
            return typed in _TRUE
        for choice in self.choices:
            if choice.casefold() == typed:
                return choice
        raise UsageError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}.")

    def _number(self, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        limit = self.option
        if not math.isfinite(number):
            wanted = "a number"
        elif self.kind == "int" and not number.is_integer():
            wanted = "a whole number"
        elif limit.positive and number <= 0:
            wanted = "greater than 0"
        elif limit.minimum is not None and number < limit.minimum:
            wanted = f"at least {limit.minimum:g}"
        elif limit.maximum is not None and number > limit.maximum:
            wanted = f"at most {limit.maximum:g}"
        elif self.kind == "int":
            return int(value if isinstance(value, numbers.Integral) else number)
        else:
            return number
        raise UsageError(f"{self.name} must be {wanted}, not {value}.")


def declared(name: str, annotation: Any, **rest: Any) -> Parameter:
    """The parameter that a type annotation describes."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        for extra in arguments[1:]:
            if isinstance(extra, Option):
                said = {key: value for key, value in vars(extra).items() if value != getattr(Option, key)}
                rest["option"] = replace(rest.get("option", extra), **said)
            else:
                rest["kind"] = extra
        return Parameter(name, **rest) if "kind" in rest else declared(name, arguments[0], **rest)
    if origin in (Union, types.UnionType):
        (given,) = (argument for argument in arguments if argument is not types.NoneType)
        return declared(name, given, **rest)
    if origin is Sequence:
        return declared(name, arguments[0], many=True, **rest)
    if origin is Literal:
        return Parameter(name, "choice", choices=arguments, **rest)
    return Parameter(name, _KINDS[annotation], **rest)


CHANNEL = Parameter(
    "channel",
    "int",
    option=Option(minimum=1),
    help="The channel to use, counted from 1. Needed if there are several.",
)
LABEL = Parameter(
    "label",
    "int",
    option=Option("Class in the mask", minimum=1, advanced=True),
    help="The class to use where a mask has several.",
)
