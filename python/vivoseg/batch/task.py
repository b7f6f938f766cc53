"""One call of an operation: reading, computing, and writing the results aside. Any process can do it."""

import gc
import json
import os
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import vivoseg
from vivoseg.batch import checksums, naming, previews, records, saving
from vivoseg.batch.inputs import Input
from vivoseg.batch.loading import Calibration, load
from vivoseg.batch.samples import with_sheet_columns
from vivoseg.batch.settings import in_unit_of, unit_of
from vivoseg.core.arguments import fitted
from vivoseg.core.errors import InputError, UsageError, one_line
from vivoseg.core.findings import Findings
from vivoseg.core.image import Image
from vivoseg.core.operation import Operation
from vivoseg.core.parameters import Parameter
from vivoseg.core.resources import limited, limits
from vivoseg.core.results import Figure


@dataclass
class Task:
    """One input, or for a collection all of them, with everything that goes with it."""

    function: str
    """The operation, as `module:name`."""
    inputs: list[Input]
    calibrations: list[Calibration]
    options: dict[str, Any]
    """Those that are not data."""
    companions: dict[str, list[Input | None]] = field(default_factory=dict)
    """For each data option one file, or in a collection one for each input."""
    length_units: dict[str, str] = field(default_factory=dict)
    """The unit of each length that comes from a run on another image."""
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Each input's row in the sample sheet."""
    sheet_for_rows: Path | None = None
    """A sample sheet that is about the rows of the input tables."""
    sample: dict[str, Any] | None = None
    """The columns for the summary."""
    image_format: str | None = None
    problem: str | None = None
    """Why it cannot run."""
    stem: str = ""

    @property
    def operation(self) -> Operation[Any]:
        return resolve_name(self.function)

    @property
    def is_single(self) -> bool:
        return self.operation.input is not None and not self.operation.input.many

    def files(self) -> dict[str, list[Input]]:
        """Everything that it reads beside its inputs, such as ROIs and models, by option."""
        named = {
            name: [
                Input.file(path) for path in (value if isinstance(value, tuple) else [value]) if path.exists()
            ]
            for name, value in self.options.items()
            if value and self.operation.options[name].kind in ("file", "folder")
        }
        paired = {name: [each for each in files if each] for name, files in self.companions.items()}
        paired["samples"] = [Input.file(self.sheet_for_rows)] if self.sheet_for_rows else []
        return {name: files for name, files in (named | paired).items() if files}

    def digest(self) -> str:
        """Of everything but file contents that the results depend on."""
        files = self.files()
        settings = [
            vivoseg.__version__,
            {name: value for name, value in self.options.items() if name not in files},
            {name: [bool(each) for each in files] for name, files in self.companions.items()},
            [vars(calibration) for calibration in self.calibrations],
            self.length_units,
            self.rows if "samples" in self.operation.options else None,
            self.image_format,
        ]
        return checksums.digest(json.dumps(records.plain(settings), sort_keys=True))


@dataclass
class Staged:
    """What a task gave. Its files wait in a hidden folder."""

    findings: Findings = field(default_factory=Findings)
    entry: records.Entry = field(default_factory=dict)
    """Its part of the run record."""
    files: dict[str, Path] = field(default_factory=dict)
    fingerprints: dict[str, dict[str, Any]] = field(default_factory=dict)
    previews: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None
    wrong_usage: bool = False


def run_task(task: Task, staging: Path | None) -> Staged:
    """Without a staging folder nothing is written."""
    try:
        return _run(task, staging)
    except Exception as error:
        if os.environ.get("VIVOSEG_TRACEBACK") and not isinstance(error, InputError | UsageError):
            raise
        return Staged(error=one_line(error), wrong_usage=isinstance(error, UsageError))
    finally:
        # A few objects in a cycle can hold a whole image, and the command line collects seldom.
        gc.collect(0)


def _run(task: Task, staging: Path | None) -> Staged:
    operation, files = task.operation, task.files()
    read = [*task.inputs, *(each for group in files.values() for each in group)] if staging else []
    stamps = {each: each.stamp() for each in read}
    loaded = _read_inputs(task)
    options = in_unit_of(task.options, task.length_units, loaded)
    sums = _checksums_meanwhile(list(stamps))
    inputs = loaded if task.is_single or not operation.input else [loaded]
    returned = operation(*inputs, **options, **_read_companions(task, loaded))
    found = operation.findings(returned)
    notes = [
        note if task.is_single else f"{each.name}: {note}"
        for each in loaded
        if isinstance(each, Image)
        for note in each.findings.notes
    ]
    notes = list(dict.fromkeys(notes + found.notes))
    staged = Staged(
        Findings(summary=found.summary, chosen=found.chosen, notes=notes, timepoints=found.timepoints)
    )
    if not staging:
        return staged
    results = operation.named_results(returned) | {"timepoints": saving.Rows(found.timepoints) or None}
    _write({name: value for name, value in results.items() if value is not None}, task, staging, staged)
    main = next((value for value in results.values() if isinstance(value, Image)), None)
    if main is not None and not staged.previews:
        given = loaded[0] if task.is_single else None
        staged.previews["middle plane"] = previews.middle_planes(given, main, options.get("channel"))

    def described(group: list[Input]) -> list[dict[str, Any]]:
        return [each.identity() | {"sha256": sums.result()[each], "stamp": stamps[each]} for each in group]

    staged.entry = {
        "inputs": described(task.inputs),
        "companions": {name: described(group) for name, group in files.items()},
        "parameters": options,
        "length_unit": unit_of(loaded),
        "versions": records.versions(),
    }
    return staged


def _checksums_meanwhile(files: list[Input]) -> Future[dict[Input, str]]:
    """In a thread that nobody waits for if the task fails."""
    future: Future[dict[Input, str]] = Future()

    def compute() -> None:
        try:
            future.set_result({each: each.checksum() for each in files})
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=compute, daemon=True).start()
    return future


def _read(parameter: Parameter, given: Input, image: Any = None) -> Any:
    if given.source:
        return given.source.read()
    return load(parameter, given.path, image if isinstance(image, Image) else None)


def _read_inputs(task: Task) -> list[Any]:
    declared, loaded = task.operation.input, []
    at_once = 0 if task.operation.only_describes else limits().read_at_once_bytes
    # Operations tell the inputs of a collection apart by name.
    names = naming.stems_for(task.inputs, {})
    for given, name, calibration in zip(task.inputs, names, task.calibrations, strict=True):
        assert declared
        with limited(read_at_once_bytes=at_once):
            value = _read(declared, given)
        if isinstance(value, Image):
            value.name = name
            value = calibration.applied(value)
            if calibration.channel and declared.many:
                value = fitted(value, "TZYX", calibration.channel)
        elif declared.kind in ("image", "mask"):
            raise InputError(f"{given.path.name} holds ROIs, and an image is needed.")
        elif declared.kind == "table":
            value.attrs["name"] = name
            value = with_sheet_columns(value, task.sheet_for_rows) if task.sheet_for_rows else value
        loaded.append(value)
    return loaded


def _read_companions(task: Task, loaded: list[Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, files in task.companions.items():
        parameter, read = task.operation.options[name], []
        for at, file in enumerate(files):
            main = loaded[min(at, len(loaded) - 1)] if loaded else None
            value = file and _read(parameter, file, main)
            if isinstance(value, Image) and isinstance(main, Image) and value.spacing != main.spacing:
                fits = len(value.spacing) <= len(main.spacing) and parameter.kind == "image"
                own = task.calibrations[min(at, len(loaded) - 1)]
                value = own.applied(value) if fits and (own.voxel_size or own.pixel_size) else value
            read.append(value)
        values[name] = read if parameter.many else read[0]
    if task.rows and "samples" in task.operation.options:
        import pandas as pd

        values["samples"] = pd.DataFrame(task.rows)
    return values


def _write(results: dict[str, Any], task: Task, staging: Path, staged: Staged) -> None:
    # Not mkdtemp: on Windows its files stay private to this user wherever they are moved.
    (folder := staging / os.urandom(4).hex()).mkdir()
    for name, value in results.items():
        path = staged.files[name] = folder / f"{name}{saving.suffix_of(value, task.image_format)}"
        if isinstance(value, Figure):
            staged.previews[name] = previews.save_with_preview(value, path)
        else:
            saving.save(value, path)
        staged.fingerprints[name] = checksums.fingerprint(path)
