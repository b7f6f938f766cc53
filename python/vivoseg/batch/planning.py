"""From a request to tasks: every input with its companions and its row of the sample sheet."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vivoseg.batch import origins, views
from vivoseg.batch.companions import Companions
from vivoseg.batch.inputs import Finder, Input, expanded
from vivoseg.batch.loading import Calibration
from vivoseg.batch.samples import NoRowsError, SampleSheet
from vivoseg.batch.settings import Settings
from vivoseg.batch.task import Task
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.operation import Operation
from vivoseg.core.text import MOST_LISTED, listed


class Plan:
    """Making one reads no pixels beyond a sample, and writes nothing."""

    def __init__(
        self,
        operation: Operation[Any],
        named: Sequence[str | os.PathLike[str]],
        output: Path | None,
        settings: Settings,
    ) -> None:
        self.operation, self._output, self._settings = operation, output, settings
        self.messages = [settings.message] if settings.message else []
        """What the user should hear before work starts."""
        self.given = {
            name: value for name, value in settings.batch.items() if name not in ("params", "scheduler")
        }
        """For the record: what was typed for all inputs, where an input's own value may differ."""
        self._companions = Companions(operation, self._find_inputs(named), output, settings)
        self.inputs = self._companions.inputs
        if operation.input and not self.inputs:
            raise InputError(
                f"Found no {operation.input.kind} to work on in {listed(list(map(str, named)))}."
            )
        self.messages += dict.fromkeys(
            each.source.remark for each in self.inputs if each.source and each.source.remark
        )
        self._sheet = self._read_sheet()
        self._companions.pair(self._sheet)
        self.inputs = self._companions.inputs
        self.messages += self._companions.messages
        self.given |= self._companions.given
        collection = operation.input is None or operation.input.many
        groups = [self.inputs] if collection else [[each] for each in self.inputs]
        self.tasks = [self._task(group, collection) for group in groups]

    def _read_sheet(self) -> SampleSheet | None:
        """None also where the sheet is not about the input tables, but about their rows."""
        if not (path := self._settings.batch.get("samples")):
            return None
        try:
            sheet = SampleSheet(path, self.inputs)
        except NoRowsError:
            if self.operation.input and self.operation.input.kind == "table":
                return None
            raise
        if unlisted := [each.name for each in self.inputs if not sheet.lists(each)]:
            self.messages.append(f"{path.name} has no row of its own for {listed(unlisted)}.")
        return sheet

    def _planes(self) -> str:
        """A camera's numbered images are acquisitions, however much they look alike."""
        planes = self._settings.batch.get("planes") or "auto"
        return "separate" if planes == "auto" and views.OPTION in self.operation.options else planes

    def _find_inputs(self, named: Sequence[Any]) -> list[Input]:
        declared, batch = self.operation.input, self._settings.batch
        if declared is None:
            if named:
                raise UsageError(f"{self.operation.name} takes no input.")
            return []
        finder = Finder(
            declared.kind,
            self.operation.name,
            self._output,
            batch.get("series"),
            self._planes(),
        )
        if named:
            found = finder.find(named)
            self.messages += [f"Nothing matches {each}." for each in named if not expanded(each)]
        elif recorded := self._settings.recorded_inputs:
            wanted = {(each["path"], each["name"]) for each in recorded}
            found = finder.find(each["path"] for each in recorded)
            found = [each for each in found if each.key in wanted] or found
        else:
            raise UsageError(
                f"Name the files or folders to work on. See vivoseg {self.operation.name} --help."
            )
        sheet = batch.get("samples")
        return [
            each for each in found if not (each.scanned and sheet and each.key[0] == str(sheet.resolve()))
        ]

    def _task(self, inputs: list[Input], collection: bool) -> Task:
        operation, settings, sheet = self.operation, self._settings, self._sheet
        typed = Calibration(settings.batch.get("voxel_size"), settings.batch.get("unit"))
        task = Task(
            f"{operation.function.__module__}:{operation.function.__name__}",
            inputs,
            [typed] * len(inputs),
            {name: value for name, value in settings.options.items() if not operation.options[name].is_data},
            length_units=settings.length_units,
            sheet_for_rows=None if sheet else settings.batch.get("samples"),
            image_format=settings.batch.get("format"),
            stem=operation.name if collection else inputs[0].name,
        )
        for name, paired in self._companions.paired.items():
            own = [paired.get(each, paired.get(None)) for each in inputs]
            task.companions[name] = (
                own if operation.options[name].many and inputs else [*own, paired.get(None)][:1]
            )
        problems = [self._companions.problems[each] for each in inputs if each in self._companions.problems]
        try:
            if sheet:
                self._add_sheet(task, sheet, typed, collection)
        except InputError as error:
            problems.append(str(error))
        if "class_column" in operation.options:
            rows = zip(inputs, task.rows or [{}] * len(inputs), strict=False)
            task.rows = [{"folder": origins.image_folder(each)} | row for each, row in rows]
        task.problem = " ".join(dict.fromkeys(problems[:MOST_LISTED])) or None
        return task

    def _add_sheet(self, task: Task, sheet: SampleSheet, typed: Calibration, collection: bool) -> None:
        task.rows = [sheet.row(each) for each in task.inputs]
        if not collection:
            task.sample = {name: value for name, value in task.rows[0].items() if name != sheet.name_column}
        task.calibrations = [sheet.calibration(each, typed) for each in task.inputs]
        if not collection:
            for name in {"channel", "fps"} & task.options.keys():
                if value := getattr(task.calibrations[0], name):
                    self.given[name], task.options[name] = task.options[name], value
        elif "channel" in task.options and any(each.channel for each in task.calibrations):
            # Each input's channel is then picked as it is read.
            channel = self.given["channel"] = task.options.pop("channel")
            task.calibrations = [replace(each, channel=each.channel or channel) for each in task.calibrations]
        else:
            task.calibrations = [replace(each, channel=None) for each in task.calibrations]
