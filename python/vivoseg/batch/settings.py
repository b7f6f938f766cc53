"""What a run is asked to do: the typed options, over those of a `--params` file."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vivoseg import io
from vivoseg.batch import records
from vivoseg.batch.loading import UNIT, VOXEL_SIZE
from vivoseg.batch.pairing import Name, matches
from vivoseg.batch.saving import IMAGE_FORMATS
from vivoseg.core.errors import InputError, UsageError, one_line
from vivoseg.core.image import Image
from vivoseg.core.operation import Operation
from vivoseg.core.parameters import Option, Parameter
from vivoseg.core.units import PIXELS, canonical_unit, convert_length

PARAMETERS_FORMAT = "vivoseg-parameters"
# Stored records must keep opening, so these are read under their present names.
_RECORDED_AS = {
    "analyze-niche": {"group": "animal"},
    "lh-seg": {"keep_segments": "segments", "keep_mdn": "mdn"},
    "measure-objects": {"segments": "pieces"},
    "niche-distances": {"group": "animal", "other": "others"},
    "refine-mask": {"prune": "prune_length"},
    "train-classifier": {"model": "method"},
}

_SERIES = Parameter(
    "series", "int", option=Option(minimum=1), help="Of files with several series, take only this one."
)
_PLANES = Parameter(
    "planes",
    "choice",
    choices=("auto", "stack", "separate"),
    default="auto",
    help="Whether numbered files in a folder are the planes of a stack, or separate images.",
)
_FORMAT = Parameter(
    "format",
    "choice",
    choices=tuple(IMAGE_FORMATS),
    help="For image results. Default: nifti for medical inputs, else tiff.",
)
_SAMPLES = Parameter(
    "samples", "file", help="A CSV or XLSX sheet with a row for each input. Its columns join the summary."
)
_PARAMS = Parameter("params", "file", help="Take the options from a run record, or from a file by tune.")
_SCHEDULER = Parameter("scheduler", "text", help="The address of a Dask scheduler to do the work on.")


def batch_options(operation: Operation[Any]) -> dict[str, Parameter]:
    """The options that a batch adds to an operation's own."""
    kind = operation.input.kind if operation.input else None
    offered = [VOXEL_SIZE, UNIT, _SERIES, _PLANES] if kind in ("image", "mask") else []
    offered += [_SAMPLES] if kind else []
    offered += (
        [_FORMAT] if any(result.kind in ("image", "mask") for result in operation.results.values()) else []
    )
    own = operation.options.keys() - {"samples"}
    return {each.name: each for each in (*offered, _PARAMS, _SCHEDULER) if each.name not in own}


@dataclass
class Settings:
    """Checked values. Data is still named as it was typed: a file, a folder, a glob or a column."""

    options: dict[str, Any]
    batch: dict[str, Any]
    length_units: dict[str, str] = field(default_factory=dict)
    recorded_inputs: list[dict[str, Any]] = field(default_factory=list)
    message: str | None = None


def settings_for(operation: Operation[Any], given: Mapping[str, Any]) -> Settings:
    ours = batch_options(operation)
    typed = {name: value for name, value in given.items() if value is not None and str(value).strip()}
    settings = Settings({}, {})
    if path := _PARAMS.checked(typed.get("params")):
        recorded, unit = _read_params(path, operation, settings)
        for name in recorded.keys() - typed.keys():
            if unit and name in operation.options and operation.options[name].option.length == "physical":
                settings.length_units[name] = canonical_unit(unit)
        if "voxel_size" in typed:
            recorded.pop("unit", None)
        typed = recorded | typed
    settings.batch = {name: parameter.checked(typed.get(name)) for name, parameter in ours.items()}
    if settings.batch.get("unit"):
        settings.batch["unit"] = canonical_unit(settings.batch["unit"])
    own = {name: value for name, value in typed.items() if name not in ours or name in operation.options}
    if "samples" in typed:
        # The sheet may have a column for data that is required.
        own = {name: name for name, each in operation.options.items() if each.is_data and each.required} | own
    settings.options = operation.checked_options(own)
    return settings


def _read_params(
    path: Path, operation: Operation[Any], settings: Settings
) -> tuple[dict[str, Any], str | None]:
    try:
        content = records.read_versioned(path, records.FORMAT, PARAMETERS_FORMAT)
    except (InputError, OSError) as error:
        raise UsageError(one_line(error)) from error
    entries = content.get("operations") or {str(content.get("operation")).replace("_", "-"): content}
    # An operation that studies another, as validate does, takes that one's options too.
    used = operation.name if operation.name in entries else getattr(operation.function, "settings_of", None)
    if used not in entries:
        raise UsageError(f"{path} holds the options of {' and '.join(entries)}, and not of {operation.name}.")
    entry = entries[used]
    if not isinstance(entry.get("parameters"), dict):
        raise UsageError(f"{path} holds no parameters.")
    frozen = {name: value for name, value in entry.get("chosen", {}).items() if name in operation.options}
    values = entry["parameters"] | entry.get("given", {}) | frozen
    values = {_RECORDED_AS.get(used or "", {}).get(name, name): value for name, value in values.items()}
    settings.recorded_inputs = entry.get("inputs", [])
    for name, parameter in operation.options.items():
        if parameter.is_data and isinstance(values.get(name), str) and len(settings.recorded_inputs) == 1:
            values[name] = _for_any_input(values[name], name, settings.recorded_inputs[0])
    fixed = f", and what it chose for {', '.join(frozen)}" if frozen else ""
    settings.message = f"Using the options of {used} in {path.name}{fixed}."
    values = {name: value for name, value in values.items() if value is not None}
    if used != operation.name:
        known = operation.options.keys() | batch_options(operation).keys()
        values = {name: value for name, value in values.items() if name in known}
    return values, entry.get("length_unit") or entry.get("unit")


def _for_any_input(given: str, role: str, recorded: dict[str, Any]) -> str:
    """fish1.roi was drawn for fish1, so fish2 needs its own from the same folder."""
    path = Path(given)
    own = Name(recorded["name"], Path(recorded["path"]))
    if not path.is_file() or not matches([own], [Name(io.stem_of(path), path)], role)[0]:
        return given
    return str(Path(glob.escape(str(path.parent)), f"*{path.name.removeprefix(io.stem_of(path))}"))


def unit_of(loaded: list[Any]) -> str | None:
    return next((each.unit for each in loaded if isinstance(each, Image)), None)


def in_unit_of(options: dict[str, Any], length_units: dict[str, str], loaded: list[Any]) -> dict[str, Any]:
    """The options, with recorded lengths converted to this image's unit."""
    options, unit = dict(options), unit_of(loaded)
    for name, recorded in length_units.items():
        if unit is None or unit == recorded:
            continue
        if PIXELS in (unit, recorded):
            raise InputError(
                f"The recorded {name} is in {recorded}, but {loaded[0].name} is measured in {unit}. "
                f"Give its voxel size, or {name} itself."
            )
        options[name] = (np.asarray(options[name]) * convert_length(1, recorded, unit)).tolist()
    return options
