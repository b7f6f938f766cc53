"""The summary: a row for each input, rebuilt from the folder's run records."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vivoseg.batch import records
from vivoseg.batch.inputs import Input
from vivoseg.io.tables import write_records

_INTERRUPTED = "The run was interrupted here; repeat it."
_FIXED_COLUMNS = ("name", "input", "notes", "error")


@dataclass
class Row:
    stem: str
    record: records.Record
    sample: dict[str, Any]
    figures: dict[str, Any]
    notes: list[str]
    errors: list[str]
    joined_operations: frozenset[str] = frozenset()
    """Those that ran on this input's results."""

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(each["path"] for entry in self.record.values() for each in entry["inputs"]))

    @property
    def own_input(self) -> str | None:
        return self.inputs[0] if len(self.inputs) == 1 else None

    @property
    def operations(self) -> frozenset[str]:
        return self.joined_operations.union(self.record)

    def is_current(self) -> bool:
        """Whether its inputs are still what the figures were measured on."""
        read = [each for entry in self.record.values() for each in entry["inputs"] if "sha256" in each]
        return all(Input.file(Path(each["path"])).is_as_recorded(each) for each in read)

    def joined_by(self, other: "Row") -> "Row":
        return replace(
            self,
            sample=other.sample | self.sample,
            figures=self.figures | other.figures,
            notes=list(dict.fromkeys(self.notes + other.notes)),
            errors=self.errors + [f"{other.stem}: {error}" for error in other.errors],
            joined_operations=self.joined_operations | other.operations,
        )


class Summary:
    def __init__(self, found: dict[str, records.Record], folder: Path) -> None:
        self.folder = folder
        self._owners: dict[str, str] = {}
        # The operation that came first keeps a column's plain name.
        entries = [item for record in found.values() for item in record.items()]
        columns = []
        for operation, entry in sorted(entries, key=lambda item: item[1].get("first_run", "")):
            for column in entry["summary"]:
                self._owners.setdefault(column, operation)
                columns.append(self._column(operation, column))
        self.all_rows = [self._row(stem, record) for stem, record in found.items()]
        # Statistics on the summary itself are in the report, but are no row of it.
        itself = [os.path.realpath(folder / records.SUMMARY)]
        self.rows = self._joined([row for row in self.all_rows if row.inputs != itself])
        self.sample_columns = list(dict.fromkeys(column for row in self.rows for column in row.sample))
        used = {column for row in self.rows for column in row.figures}
        self.figure_columns = [column for column in dict.fromkeys(columns) if column in used]

    def _column(self, operation: str, column: str) -> str:
        shared = self._owners[column] != operation or column in _FIXED_COLUMNS
        return f"{operation.replace('-', '_')}_{column}" if shared else column

    def _row(self, stem: str, record: records.Record) -> Row:
        row = Row(stem, record, {}, {}, [], [])
        for entry in sorted(record.values(), key=lambda entry: entry["time"]):
            for column, value in entry.get("sample", {}).items():
                clashes = column in self._owners or column.casefold() in _FIXED_COLUMNS
                row.sample[f"sample_{column}" if clashes else column] = value
        done = [entry for entry in record.values() if entry["status"] == "done" and entry["inputs"]]
        if len({entry["inputs"][0].get("sha256") for entry in done}) > 1:
            row.notes.append(
                "The input has changed between the operations in this row; repeat the earlier one."
            )
        for operation, entry in record.items():
            if entry["status"] != "done":
                stale = " Its files are from an earlier run." if entry["results"] and entry["error"] else ""
                prefix = f"{operation}: " if len(record) > 1 else ""
                row.errors.append(f"{prefix}{entry['error'] or _INTERRUPTED}{stale}")
                continue
            row.notes += [note for note in entry["notes"] if note not in row.notes]
            row.figures |= {self._column(operation, name): value for name, value in entry["summary"].items()}
        return row

    def _joined(self, rows: list[Row]) -> list[Row]:
        """What was measured on an input's result, such as its mask, goes into that input's row."""
        made_by = {
            os.path.realpath(self.folder / file): row
            for row in rows
            for entry in row.record.values()
            if len(entry["inputs"]) == 1 and row.stem not in row.record
            for file in entry["results"].values()
        }
        joined = {row.stem: row for row in rows}
        # A result's stem extends that of its input, so this order takes the end of a chain first.
        for stem in sorted(joined, key=len, reverse=True):
            row = joined[stem]
            maker = made_by.get(row.own_input or "") if stem not in row.record else None
            first = maker and joined.get(maker.stem)
            if first and first is not row and not first.operations & row.operations:
                if row.is_current():
                    joined[first.stem] = first.joined_by(joined.pop(stem))
                else:
                    row.notes.append("Its input has changed since; repeat the operation.")
        return list(joined.values())

    def write(self, path: Path) -> None:
        blank = dict.fromkeys(["name", *self.sample_columns, *self.figure_columns])
        rows = [
            blank
            | {"name": row.stem, **row.sample, **row.figures}
            | {"notes": " ".join(row.notes), "error": " ".join(row.errors)}
            | {"input": row.own_input}
            for row in self.rows
        ]
        write_records(rows, path)
