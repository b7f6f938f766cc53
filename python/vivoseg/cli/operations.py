"""An operation as a command."""

import itertools
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vivoseg.batch.folder import Outcome
from vivoseg.batch.job import run_batch
from vivoseg.batch.records import plain
from vivoseg.batch.settings import batch_options
from vivoseg.cli.arguments import Parser, as_typed
from vivoseg.cli.console import reader_left
from vivoseg.cli.progress import progress_bars
from vivoseg.core.operation import Operation
from vivoseg.core.parameters import Option, Parameter

# With more inputs than this, each further one gets a single line.
_SHOWN_IN_FULL = 10
_WATCH = Parameter(
    "watch", "bool", help="Follow the folder, and print a line of JSON for each acquisition. Writes no files."
)
_WAIT = Parameter(
    "wait",
    "float",
    option=Option(positive=True),
    default=10.0,
    help="Seconds to wait for an unfinished file or a missing view, before the line says error.",
)
_STOP_AFTER = Parameter(
    "stop_after",
    "float",
    option=Option(positive=True),
    help="End after this many seconds without a new file.",
)


def parser_for(operation: Operation[Any]) -> Parser:
    ours = batch_options(operation)
    options = [option for option in operation.options.values() if option.name not in ours]
    epilog = [f"Results: {', '.join(operation.results)}."] if operation.results else []
    if operation.input and any(option.is_data for option in options):
        epilog.append(
            "Masks, ROIs and other data may be one file for all inputs, a folder or glob to pair by "
            "name, or a column of the sample sheet."
        )
    description = f"{operation.summary} {operation.description}".replace("`", "")
    parser = Parser(operation.name, description, " ".join(epilog))
    parser.usage = f"%(prog)s {'INPUT... ' if operation.input else ''}--output DIR [--option VALUE]"
    if operation.input:
        text = f"The {operation.input.name}: files, folders or globs."
        parser.add_argument("inputs", nargs="*", metavar="INPUT", help=text)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="The folder for the results.")
    parser.add_argument("--json", action="store_true", help="Print each input's figures as a line of JSON.")
    parser.add_parameters("main options", (option for option in options if not option.option.advanced))
    parser.add_parameters("further options", (option for option in options if option.option.advanced))
    parser.add_parameters("files and batches", ours.values())
    if hasattr(operation, "ready_to_watch"):
        parser.add_parameters("following a camera", (_WATCH, _WAIT, _STOP_AFTER))
    return parser


def run_operation(operation: Operation[Any], arguments: Sequence[str]) -> int:
    given = vars(parser_for(operation).parse(arguments))
    as_json, count = given.pop("json"), itertools.count()
    watch, patience, idle = (
        each.checked(given.pop(each.name, None)) for each in (_WATCH, _WAIT, _STOP_AFTER)
    )
    if watch:
        return _watch(operation, patience, idle, given)
    with progress_bars():
        result = run_batch(
            operation,
            on_message=lambda message: print(f"Note: {message}", file=sys.stderr),
            on_outcome=lambda outcome: show(
                outcome, as_json, next(count) >= _SHOWN_IN_FULL and bool(given["output"])
            ),
            **given,
        )
    if result.report and not as_json:
        done = len(result.outcomes) - len(result.failed)
        print(f"{done} of {len(result.outcomes)} done. See {result.summary} and {result.report}.")
    return int(bool(result.failed))


def _watch(operation: Operation[Any], patience: float, idle: float | None, given: dict[str, Any]) -> int:
    from vivoseg.batch.watching import follow, watcher_for

    watcher, failed = watcher_for(operation, patience=patience, **given), False
    print(f"Watching {watcher.folder}. Ctrl-C stops.", file=sys.stderr, flush=True)
    for line in follow(watcher, idle):
        print(json.dumps(line), flush=True)
        failed |= "error" in line
        if reader_left.is_set():
            break
    return int(failed)


def show(outcome: Outcome, as_json: bool, brief: bool = False) -> None:
    findings = outcome.findings
    if outcome.error:
        name = "" if outcome.stem in outcome.error else f"{outcome.stem}: "
        print(f"Error: {name}{outcome.error}", file=sys.stderr)
        return
    if as_json:
        print(json.dumps(plain({"name": outcome.stem} | findings.summary)), flush=True)
    else:
        lines = [f"{outcome.stem} (done before)" if outcome.skipped else outcome.stem]
        if not brief:
            figures = {column: value for column, value in findings.summary.items() if value is not None}
            lines += [f"  {column}: {as_typed(value)}" for column, value in figures.items()]
            lines += [f"  {'kept' if outcome.skipped else 'wrote'} {path}" for path in outcome.files.values()]
        print("\n".join(lines), flush=True)
    for note in findings.notes:
        print(f"Note: {outcome.stem}: {note}", file=sys.stderr)
