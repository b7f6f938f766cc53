"""What the Jython runtime can ask of the worker."""

import filecmp
import itertools
import re
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from vivoseg.batch import saving
from vivoseg.batch.loading import Calibration, load
from vivoseg.batch.settings import in_unit_of, settings_for
from vivoseg.core.catalog import catalog
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.image import Image
from vivoseg.core.operation import Operation
from vivoseg.core.parameters import Parameter
from vivoseg.core.results import Document, Figure
from vivoseg.fiji import dialogs, exchange
from vivoseg.fiji.exchange import Description
from vivoseg.studies.demos import DEMOS, Demo

Log = Callable[[str], None]
Data = dict[str, list[Description]]


def answer(request: Description, folder: Path, log: Log) -> Description:
    """Serve one request. `folder` takes the files that go back to Fiji."""
    if request["action"] == "batch":
        return _batch(request["options"], folder, log)
    if request["action"] == "sample":
        return _sample(DEMOS[request["name"]], folder)
    if request["action"] == "describe":
        operation = _batch_operation(request["operation"])
        fields = dialogs.batch_fields(operation)
        return {"label": operation.name, "summary": operation.summary.replace("`", ""), "fields": fields}
    if request["operation"] not in catalog():
        raise UsageError(f"VivoSeg's Python has no operation {request['operation']}. Run Set Up again.")
    return _run(catalog()[request["operation"]].load(), request["options"], request["data"], folder, log)


def _sample(demo: Demo, folder: Path) -> Description:
    sample = demo.sample()
    image = exchange.described(sample.image, folder / "sample") | {"title": sample.image.name}
    truth = ", ".join(f"{column} = {round(value, 1):g}" for column, value in sample.truth.items())
    item = f"{catalog()[demo.operation].group} > {dialogs.label_of(demo.operation)}"
    notes = [
        f"{sample.image.name} is {demo.shows}. The truth: {truth}.",
        f"Next: Plugins > VivoSeg > {item}, and OK.",
    ]
    selection = exchange.described([sample.outline], folder)["rois"] if sample.outline else []
    return {"results": [image], "selection": selection, "notes": notes}


def _run(operation: Operation[Any], typed: dict[str, str], data: Data, folder: Path, log: Log) -> Description:
    show_figures = dialogs.SHOW_FIGURES.checked(typed.pop(dialogs.SHOW_FIGURES.name, None))
    output = dialogs.OUTPUT.checked(typed.pop(dialogs.OUTPUT.name, None))
    main = operation.input
    if main and main.name not in data:
        raise UsageError(f"{main.name} is needed: open one, or name a window or a file.")
    sent = data.pop(main.name) if main else []
    if main and main.many and all("path" in each for each in sent):
        return _collection(operation, sent, typed, data, output, folder, log)
    if output:
        output.mkdir(parents=True, exist_ok=True)
    inputs, options = _arguments(operation, sent, typed | data)
    returned = operation(*([inputs] if main and main.many else inputs), **options)

    findings = operation.findings(returned)
    name = _name_of(inputs[0]) if len(inputs) == 1 else operation.name
    named = operation.named_results(returned) | {"timepoints": saving.Rows(findings.timepoints) or None}
    results: dict[str, Any] = {key: result for key, result in named.items() if result is not None}
    notes = [note for each in inputs if isinstance(each, Image) for note in each.findings.notes]
    notes = [f"{name}: {note}" for note in notes + findings.notes]
    shown, row = [], dict(findings.summary)
    for at, (key, result) in enumerate(results.items()):
        is_document = isinstance(result, Document)
        # A model or a report has no window, and must not be lost. A by-product such as a graph can wait.
        if output or (is_document and (at == 0 or result.suffix in (".html", ".json"))):
            path = _saved(result, f"{name}_{key}", output or _default_output(), folder)
            if is_document:
                row[f"{key}_file"] = str(path)
                notes.append(f"Saved {path}")
        if not is_document and (show_figures or not isinstance(result, Figure)):
            shown.append(exchange.described(result, folder / f"result_{key}") | {"title": f"{name}_{key}"})
    rows = [{"name": name, "operation": operation.name} | row] if row else []
    return {"results": shown, "summary": exchange.columns_of(rows), "notes": notes}


def _arguments(
    operation: Operation[Any], sent: list[Description], given: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and options of the call, with what a `params` file adds."""
    settings = settings_for(operation, given)
    calibration = Calibration(settings.batch.get("voxel_size"), settings.batch.get("unit"))
    inputs = [_received(operation.input, each, None) for each in sent] if operation.input else []
    if calibration.voxel_size or calibration.unit:
        inputs = [calibration.applied(each) for each in inputs]
    options = settings.options
    for key, value in options.items():
        declared = operation.options[key]
        if declared.is_data and value is not None:
            parts = [{"path": value}] if isinstance(value, str) else value
            mains = itertools.chain(inputs, itertools.repeat(None))
            loaded = [_received(declared, part, main) for part, main in zip(parts, mains, strict=False)]
            options[key] = loaded if len(loaded) > 1 else loaded[0]
    return inputs, in_unit_of(options, settings.length_units, inputs)


def _received(parameter: Parameter, sent: Description, main: Any) -> Any:
    if "pixels" in sent:
        return exchange.received_image(sent)
    if "rois" in sent:
        return exchange.received_rois(sent)
    if "columns" in sent:
        return exchange.received_table(sent)
    path = Path(sent["path"]).expanduser()
    if not sent["path"] or not path.exists():
        raise InputError(f"{parameter.name}: '{sent['path']}' is neither an open window nor a file.")
    return load(parameter, path, main if isinstance(main, Image) else None)


def _name_of(given: Any) -> str:
    return given.name if isinstance(given, Image) else getattr(given, "attrs", {}).get("name", "input")


def _default_output() -> Path:
    return Path.home() / "VivoSeg"


def _saved(result: Any, title: str, output: Path, scratch: Path) -> Path:
    """Save under the plain name. A different file of that name is kept, with a number."""
    stem, suffix = re.sub(r'[\\/:*?"<>|]', "-", title), saving.suffix_of(result)
    path, draft = output / f"{stem}{suffix}", scratch / f"{stem}{suffix}"
    output.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        saving.save(result, path)
        return path
    saving.save(result, draft)
    if not filecmp.cmp(draft, path, shallow=False):
        names = (output / f"{stem}-{number}{suffix}" for number in itertools.count(1))
        path.rename(next(name for name in names if not name.exists()))
        shutil.move(draft, path)
    return path


def _collection(
    operation: Operation[Any],
    inputs: list[Description],
    typed: dict[str, str],
    data: Data,
    output: Path | None,
    folder: Path,
    log: Log,
) -> Description:
    """Files go through the batch runner, which pairs them with their companions."""
    from vivoseg.batch.job import run_batch

    options: dict[str, Any] = dict(typed)
    for key, (given, *others) in data.items():
        if others or "path" not in given:
            raise UsageError(f"The inputs are files, so {key} must be one file or folder too.")
        options[key] = given["path"]
    output = output or _default_output() / f"{operation.name} {datetime.now():%Y-%m-%d %H.%M.%S}"
    done = run_batch(operation.name, [each["path"] for each in inputs], output, on_message=log, **options)
    (outcome,) = done.outcomes
    if outcome.error:
        raise InputError(outcome.error)
    shown = []
    row = {"name": outcome.stem, "operation": operation.name} | outcome.findings.summary
    for key, path in outcome.files.items():
        declared, title = operation.results.get(key), {"title": f"{outcome.stem}_{key}"}
        if declared is None or declared.kind == "document":
            row[f"{key}_file"] = str(path)
        elif declared.kind == "figure":
            shown.append({"kind": "figure", "path": str(path)} | title)
        else:
            shown.append(exchange.described(_read_back(declared, path), folder / f"result_{key}") | title)
    notes = [*outcome.findings.notes, f"The results of {operation.name} are in {output}"]
    return {"results": shown, "summary": exchange.columns_of([row]), "notes": notes}


def _read_back(result: Parameter, path: Path) -> Any:
    """A saved result. In a table, yes and no become 1 and 0, as for any other command."""
    value = load(result, path)
    for column in value if result.kind == "table" else ():
        if set(value[column].dropna()) <= {"True", "False"}:
            value[column] = value[column].map({"True": 1, "False": 0})
    return value


def _batch_operation(name: str) -> Operation[Any]:
    return catalog()[dialogs.batch_parameters()[0].checked(name)].load()


def _batch(typed: dict[str, str], folder: Path, log: Log) -> Description:
    from vivoseg.batch.job import run_batch
    from vivoseg.io.sheets import read_table

    for parameter in dialogs.batch_parameters():
        parameter.checked(typed.get(parameter.name))
    options: dict[str, Any] = {key: text for key, text in typed.items() if text}
    name = _batch_operation(options.pop("operation")).name
    done = run_batch(
        name, options.pop("input"), Path(options.pop("output")).expanduser(), on_message=log, **options
    )
    notes = [f"{each.stem}: {note}" for each in done.outcomes for note in each.findings.notes]
    notes += [f"{each.stem} failed: {each.error}" for each in done.failed]
    assert done.summary, "the output folder is required"
    summary = exchange.described(read_table(done.summary), folder) | {"title": "summary"}
    failure = f"{len(done.failed)} of {len(done.outcomes)} inputs failed. The Log and summary.csv say why."
    return {
        "results": [summary],
        "summary": [],
        "notes": [*notes, f"{name}: the report is {done.report}"],
        "failure": failure if done.failed else None,
    }
