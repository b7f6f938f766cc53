"""The output folder. Only this module puts results there or takes them away, always under a lock."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vivoseg.batch import checksums, naming, records
from vivoseg.batch.inputs import Input
from vivoseg.batch.task import Staged, Task
from vivoseg.core.atomic import move, remove
from vivoseg.core.errors import InputError, VivosegError
from vivoseg.core.findings import Findings

HIDDEN = ".vivoseg"
_ELSEWHERE = "choose another output folder"


@dataclass
class Outcome:
    """What became of one input."""

    stem: str
    findings: Findings = field(default_factory=Findings)
    files: dict[str, Path] = field(default_factory=dict)
    error: str | None = None
    skipped: bool = False
    """An earlier run had done it already."""


def preview_path(folder: Path, stem: str, operation: str, name: str) -> Path:
    return folder / HIDDEN / "previews" / f"{checksums.digest(f'{stem}/{operation}/{name}')[:20]}.jpg"


class OutputFolder:
    """`given` is what was typed for the whole run."""

    def __init__(self, path: Path, tasks: Sequence[Task], given: dict[str, Any]) -> None:
        self.path, self._tasks, self._given = path, tasks, given
        self._operation = tasks[0].operation.name
        self._lock = FileLock(path / HIDDEN / "lock")
        read = (each for task in tasks for group in (task.inputs, *task.files().values()) for each in group)
        self._read = {each.key[0] for each in read}
        self.staging = path.absolute() / HIDDEN / f"partial-{os.urandom(6).hex()}"

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Make the folder, name the tasks, and clear away what killed runs have left."""
        ours = (self.path / HIDDEN).exists() or any(self.path.glob(f"*{records.SUFFIX}"))
        if (self.path / records.SUMMARY).exists() and not ours:
            raise VivosegError(f"{self.path / records.SUMMARY} is not VivoSeg's; {_ELSEWHERE}.")
        in_use = FileLock(self.staging / "lock")
        try:
            (self.path / HIDDEN / "previews").mkdir(parents=True, exist_ok=True)
            with self._lock:
                for left in self.staging.parent.glob("partial-*"):
                    with suppress(Timeout, OSError):
                        FileLock(left / "lock").acquire(timeout=0).lock.release()
                        shutil.rmtree(left)
                self.staging.mkdir()
                in_use.acquire()
        except OSError as error:
            raise VivosegError(f"Cannot write to the folder {self.path}: {error.strerror}.") from error
        try:
            if self._tasks[0].is_single:
                stems = naming.stems_for(
                    [task.inputs[0] for task in self._tasks], records.records_in(self.path)
                )
                for task, stem in zip(self._tasks, stems, strict=True):
                    task.stem = stem
            yield
        finally:
            in_use.release()
            shutil.rmtree(self.staging, ignore_errors=True)

    def _record_path(self, task: Task) -> Path:
        return self.path / f"{task.stem}{records.SUFFIX}"

    def _record(self, task: Task) -> records.Record:
        """The task's record. If another command has taken its stem meanwhile, it gets another."""
        others = naming.possible_stems(task.inputs[0]) if task.is_single else iter(())
        while True:
            try:
                record = records.record_at(self._record_path(task))
                if not record or not task.is_single or naming.is_record_of(record, task.inputs[0]):
                    return record
            except InputError:
                if not task.is_single:
                    raise
            task.stem = next(others)

    def _write(self, task: Task, record: records.Record, entry: records.Entry) -> None:
        first_run = record.get(self._operation, {}).get("first_run", entry["time"])
        record = record | {self._operation: entry | {"first_run": first_run}}
        if task.is_single:
            # If the input has moved, it has for every operation.
            for other in record.values():
                other["inputs"] = [each | task.inputs[0].identity() for each in other["inputs"]]
        records.write_record(record, self._record_path(task))

    def settled(self, task: Task) -> Outcome | None:
        """The outcome of a task that need not or cannot run."""
        if task.problem:
            return self.keep(task, Staged(error=task.problem))
        with self._lock:
            record = self._record(task)
            entry = record.get(self._operation)
            if entry and self._is_current(task, entry):
                now: records.Entry = {"status": "done", "error": None, "sample": self._sample(task, entry)}
                now["inputs"] = [
                    recorded | each.identity() | {"stamp": each.stamp()}
                    for each, recorded in zip(task.inputs, entry["inputs"], strict=True)
                ]
                if entry | now != entry:
                    self._write(task, record, entry | now)
                files = {name: self.path / file for name, file in entry["results"].items()}
                findings = Findings(summary=entry["summary"], chosen=entry["chosen"], notes=entry["notes"])
                return Outcome(task.stem, findings, files, skipped=True)
            try:
                main = next(iter(task.operation.results), None)
                taken = [other["results"][main] for other in record.values() if main in other["results"]]
                self._check_free(record, taken)
            except InputError as error:
                return self.keep(task, Staged(error=str(error)))
        return None

    def _is_current(self, task: Task, entry: records.Entry) -> bool:
        def unchanged(files: list[Input], recorded: list[dict[str, Any]]) -> bool:
            return len(files) == len(recorded) and all(map(Input.is_as_recorded, files, recorded))

        files = task.files()
        return (
            entry.get("digest") == task.digest()
            and all((self.path / file).exists() for file in entry["results"].values())
            and unchanged(task.inputs, entry["inputs"])
            and files.keys() == entry["companions"].keys()
            and all(unchanged(group, entry["companions"][name]) for name, group in files.items())
        )

    def _check_free(self, record: records.Record, new: Sequence[str]) -> None:
        """Refuse to replace or remove anything but this operation's own, unedited results."""
        own = record.get(self._operation, {}).get("written", {})
        for name in dict.fromkeys([*own, *new]):
            path = self.path / name
            if Path(name).name != name or name == "..":
                raise InputError(f"The run record lists {name}, which is outside {self.path}.")
            if not os.path.lexists(path):
                continue
            if os.path.realpath(path) in self._read:
                raise InputError(f"{path} is an input, and would be overwritten; {_ELSEWHERE}.")
            owners = [other for other, entry in record.items() if name in entry["written"]]
            if name not in own:
                origin = f"a result of {owners[0]}" if owners else "already there"
                raise InputError(f"{path} is {origin}, and would be replaced; {_ELSEWHERE}.")
            if not checksums.is_unedited(path, own[name]):
                raise InputError(f"{path} has been edited, and would be replaced; move it, or {_ELSEWHERE}.")

    def keep(self, task: Task, staged: Staged) -> Outcome:
        """Put a task's results in their place, or note its failure."""
        try:
            with self._lock:
                record = self._record(task)
                files = {name: f"{task.stem}_{path.name}" for name, path in staged.files.items()}
                try:
                    if not staged.error:
                        self._check_free(record, list(files.values()))
                        self._replace(task, record, staged, files)
                        paths = {name: self.path / file for name, file in files.items()}
                        return Outcome(task.stem, staged.findings, paths)
                except InputError as error:
                    staged.error, record = str(error), self._record(task)
                # Earlier results stay, with the entry that describes them, but are no longer current.
                entry = record.get(self._operation) or self._entry(task, Staged())
                entry |= {"status": "failed", "error": staged.error, "sample": self._sample(task, entry)}
                self._write(task, record, entry)
                return Outcome(task.stem, error=staged.error)
        finally:
            for folder in {path.parent for path in staged.files.values()}:
                shutil.rmtree(folder, ignore_errors=True)

    @staticmethod
    def _sample(task: Task, earlier: records.Entry) -> dict[str, Any]:
        return earlier.get("sample", {}) if task.sample is None else records.plain(task.sample)

    def _entry(self, task: Task, staged: Staged) -> records.Entry:
        said = vars(task.calibrations[0]) if task.is_single else {}
        return {
            "status": "done",
            "error": None,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "inputs": [each.identity() for each in task.inputs],
            "parameters": task.options,
            **staged.entry,
            "given": self._given,
            "calibration": {name: value for name, value in said.items() if value is not None},
            "chosen": staged.findings.chosen,
            "summary": staged.findings.summary,
            "notes": staged.findings.notes,
            "previews": list(staged.previews),
            "results": {},
            "written": {},
        }

    def _replace(self, task: Task, record: records.Record, staged: Staged, files: dict[str, str]) -> None:
        earlier = record.get(self._operation, {})
        old = earlier.get("written", {})
        new = {files[name]: [known] for name, known in staged.fingerprints.items()}
        entry = self._entry(task, staged) | {"results": files, "sample": self._sample(task, earlier)}
        for name, other in record.items():
            # A name that another operation's result had, before the user removed it, is now ours.
            if name != self._operation and new.keys() & other["written"].keys():
                other["written"] = {
                    file: known for file, known in other["written"].items() if file not in new
                }
                other["results"] = {key: file for key, file in other["results"].items() if file not in new}
                other["digest"] = None
        if old or new:
            # Claim the old and the new files first, so that a run which is killed here can be repeated.
            both = {file: old.get(file, []) + new.get(file, []) for file in old | new}
            claim = entry | {"status": "writing", "written": both}
            self._write(task, record, claim)
        for file in old:
            if (path := self.path / file).is_dir() or (file not in new and os.path.lexists(path)):
                move(path, self.staging / f"old-{os.urandom(6).hex()}", path)
        for name, path in staged.files.items():
            move(path, self.path / files[name])
        for name, picture in staged.previews.items():
            preview_path(self.path, task.stem, self._operation, name).write_bytes(picture)
        entry |= {"written": new, "digest": task.digest()}
        self._write(task, record, entry)
        for replaced in self.staging.glob("old-*") if old else ():
            remove(replaced)

    def summarize(self, say: Callable[[str], object]) -> None:
        """Rebuild the summary and the report from all records, whichever command wrote them."""
        from vivoseg.batch.report import write_report
        from vivoseg.batch.summary import Summary

        with self._lock:
            found = records.records_in(self.path)
            for stem in found.keys() - {task.stem for task in self._tasks}:
                if all(map(_is_obsolete, found[stem].values())):
                    (self.path / f"{stem}{records.SUFFIX}").unlink()
                    del found[stem]
            if not found:
                return
            summary = Summary(found, self.path)
            self._rewrite(records.SUMMARY, summary.write, say)
            self._rewrite(records.REPORT, lambda path: write_report(summary, path), say)

    def _rewrite(self, name: str, write: Callable[[Path], object], say: Callable[[str], object]) -> None:
        """Replace a file that every run rebuilds. A version that the user has changed is set aside."""
        path, new, ours = self.path / name, self.staging / name, self.path / HIDDEN / f"{name}.sha256"
        write(new)
        current = checksums.sha256(path) if path.exists() else ""
        if current and not (ours.exists() and current in ours.read_text("ascii").split()):
            spare = (
                path.with_stem(f"{path.stem}_edited{number if number > 1 else ''}") for number in count(1)
            )
            kept = move(path, next(each for each in spare if not each.exists()), path)
            say(f"{name} had been changed, so that version is kept as {kept.name}.")
        ours.write_text(f"{current} {checksums.sha256(new)}", "ascii")
        move(new, path)


def _is_obsolete(entry: records.Entry) -> bool:
    """A failure on a file that is gone, such as a mistyped name."""
    gone = entry["inputs"] and not any(os.path.lexists(each["path"]) for each in entry["inputs"])
    return bool(gone) and entry["status"] == "failed" and not entry["written"] and not entry["summary"]
