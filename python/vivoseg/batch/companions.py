"""Each input's own mask, ROI or other data, found by name or by a column of the sample sheet."""

import os
from pathlib import Path
from typing import Any

from vivoseg.batch import origins, views
from vivoseg.batch.inputs import Finder, Input, is_glob
from vivoseg.batch.pairing import Name, is_named_as_mask, matches
from vivoseg.batch.samples import SampleSheet
from vivoseg.batch.settings import Settings
from vivoseg.core.errors import InputError, UsageError
from vivoseg.core.operation import Operation
from vivoseg.core.text import listed


class Companions:
    """Data that lies among `inputs` is no input, so `self.inputs` is what remains of them."""

    def __init__(
        self, operation: Operation[Any], inputs: list[Input], output: Path | None, settings: Settings
    ) -> None:
        self.operation, self.inputs, self._output, self._settings = operation, inputs, output, settings
        self.paired: dict[str, dict[Input | None, Input | None]] = {}
        self.problems: dict[Input, str] = {}
        self.messages: list[str] = []
        self.given: dict[str, Any] = {}
        """For each data option, the paths or the column that it names."""
        self._sheet: SampleSheet | None = None
        self._data = {
            name: each for name, each in operation.options.items() if each.is_data and name != "samples"
        }
        self._pools = {name: self._pool(name) for name in self._data}
        self._leave_out_companions()

    def pair(self, sheet: SampleSheet | None) -> None:
        """Fill `paired`, or else `problems`, for every input."""
        self._sheet = sheet
        for name, pool in self._pools.items():
            if (paired := self._pair(name, pool)) is not None:
                self.paired[name] = paired
        if views.OPTION in self._data:
            self._join_views()
        if "portraits" in self._data and "portraits" not in self.paired:
            self._find_portraits()

    def _join_views(self) -> None:
        """A second view is a companion, and no input. Where no image has one, each stands alone."""
        if views.OPTION not in self.paired:
            pairs, problems = views.acquisitions(self.inputs, views.places_in(self._sheet))
            if pairs:
                self.paired[views.OPTION] = dict(pairs.items())
                self.problems |= problems
        seconds = {each.key for each in self.paired.get(views.OPTION, {}).values() if each}
        self.inputs = [each for each in self.inputs if each.key not in seconds]

    def _find_portraits(self) -> None:
        paths = {each: origins.result_beside(each, "portraits") for each in self.inputs}
        if any(paths.values()):
            self.paired["portraits"] = {e: Input.file(path) for e, path in paths.items() if path}

    def _matches(self, name: str, pool: list[Input]) -> list[list[int]]:
        if name == views.OPTION:
            pairs = views.acquisitions(dict.fromkeys(self.inputs + pool))[0]
            if any(each in pairs for each in self.inputs):
                return [[at for at, file in enumerate(pool) if file == pairs.get(e)] for e in self.inputs]
        inputs, files = ([Name(each.name, each.path) for each in side] for side in (self.inputs, pool))
        masks = True if self._data[name].kind == "mask" else False if name == "image" else None
        return matches(inputs, files, name, masks)

    def _finder(self, name: str, planes: str | None = None) -> Finder:
        planes = planes or self._settings.batch.get("planes") or "auto"
        return Finder(self._data[name].kind, self.operation.name, self._output, None, planes, companion=True)

    def _pool(self, name: str) -> list[Input] | None:
        """The files that a data option names; None if it names no file, folder or glob."""
        given = self._settings.options[name]
        if given is None:
            return None
        paths = [Path(each).expanduser() for each in (given if isinstance(given, list | tuple) else [given])]
        if not all(path.exists() or is_glob(path) for path in paths):
            return None
        # Numbered masks are separate ones if inputs have their names, and else may be planes.
        found = self._finder(name, "separate").find(paths)
        if not any(self._matches(name, found)) and any(each.scanned for each in found):
            found = self._finder(name).find(paths)
        if not found:
            raise UsageError(f"Found nothing for {name} in {listed(list(map(str, paths)))}.")
        self.given[name] = paths if len(paths) > 1 else paths[0]
        return found

    def _leave_out_companions(self) -> None:
        for name, pool in self._pools.items():
            if pool and not self._is_one_file(name, pool):
                self.inputs = self._apart(self.inputs, pool, self._data[name].kind)
            elif pool:
                self.inputs = [each for each in self.inputs if not (each.scanned and each.key == pool[0].key)]

    @staticmethod
    def _apart(inputs: list[Input], pool: list[Input], kind: str) -> list[Input]:
        """Where images and masks share a folder, each file is one or the other. Changes `pool` too."""
        own = {each.key: each for each in inputs}
        narrower = not own.keys() <= {each.key for each in pool}
        for each in [each for each in pool if each.key in own]:
            if each.scanned == own[each.key].scanned and narrower:
                is_companion = True
            elif each.scanned == own[each.key].scanned:
                is_companion = each.scanned and is_named_as_mask(each.name) == (kind == "mask")
            else:
                is_companion = not each.scanned
            if is_companion:
                del own[each.key]
            else:
                pool.remove(each)
        return list(own.values())

    def _is_one_file(self, name: str, pool: list[Input]) -> bool:
        given = self.given[name]
        return len(pool) == 1 and isinstance(given, Path) and pool[0].key[0] == str(given.resolve())

    def _pair(self, name: str, pool: list[Input] | None) -> dict[Input | None, Input | None] | None:
        """Each input's file for a data option, or under the key None the one file for all."""
        given, sheet = self._settings.options[name], self._sheet
        if pool is None:
            column = sheet and sheet.column(str(given or name))
            if sheet and column and (given or sheet.names_files(column)):
                self.given[name] = column
                return {each: self._from_sheet(name, sheet, column, each) for each in self.inputs}
            if given is None:
                return None
            if given == name:
                raise UsageError(f"{name} is needed: a file, a folder, or a column of the sample sheet.")
            raise UsageError(
                f"{name}: there is no file or folder {given}{', nor such a column' if sheet else ''}."
            )
        paired = self.operation.input and (self._data[name].many or not self.operation.input.many)
        if self._is_one_file(name, pool) or (not paired and len(pool) == 1):
            if len(self.inputs) > 1 and any(self._matches(name, pool)):
                self.messages.append(
                    f"{pool[0].path.name} is the {name} of all {len(self.inputs)} inputs; "
                    "name its folder to pair by name."
                )
            return {None: pool[0]}
        if not paired:
            raise UsageError(f"{name} takes one file, and {given} gives {len(pool)}.")
        return self._by_name(name, pool)

    def _from_sheet(self, name: str, sheet: SampleSheet, column: str, given: Input) -> Input | None:
        try:
            path = sheet.file_in(column, given)
            found = self._finder(name).find([path]) if path and path.exists() else []
            if path and len(found) != 1:
                raise InputError(f"The {name} of {given.name}, {path}, is missing or is not one item.")
            if not path and (self._data[name].required or not sheet.lists(given)):
                raise InputError(f"{sheet.path.name} gives no {name} for {given.name}.")
        except InputError as error:
            self.problems[given] = str(error)
            self.messages.append(str(error))
            return None
        return found[0] if found else None

    def _by_name(self, name: str, pool: list[Input]) -> dict[Input | None, Input | None]:
        found = self._matches(name, pool)
        paired: dict[Input | None, Input | None] = {}
        for each, fitting in zip(self.inputs, found, strict=True):
            paired[each] = pool[fitting[0]] if len(fitting) == 1 else None
            if len(fitting) > 1:
                several = listed([os.path.join(*pool[at].path.parts[-2:]) for at in fitting])  # noqa: PTH118
                self.problems[each] = f"Several files could be the {name} of {each.name}: {several}."
            elif not fitting:
                self.problems[each] = (
                    f"Found no {name} of its own for {each.name}; name it alike, or use a sheet column."
                )
        if unpaired := [each.name for each in self.inputs if paired[each] is None]:
            self.messages.append(f"No {name} could be paired with {listed(unpaired)}.")
        used = set(paired.values())
        if unused := [each.path.name for each in pool if each not in used]:
            self.messages.append(f"No input takes {listed(unused)} as its {name}.")
        return paired
