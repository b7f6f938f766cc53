"""`report.html`: one page that needs no other file and no network."""

import base64
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import jinja2

import vivoseg
from vivoseg.batch import previews
from vivoseg.batch.folder import preview_path
from vivoseg.batch.methods import methods_of
from vivoseg.batch.plots import plots_by_group, shown
from vivoseg.batch.summary import Row, Summary

# Up to this many figures are embedded at full size.
_FEW_FIGURES = 16


def write_report(summary: Summary, path: Path) -> None:
    """The page is written as it is made, so that memory does not grow with its pictures."""
    rows = _troubled_first(summary.all_rows)
    few = sum(len(entry["previews"]) for row in rows for entry in row.record.values()) <= _FEW_FIGURES
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("vivoseg.batch", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"shown": shown, "link": lambda name: quote(name, safe="", errors="replace")}
    page = pages.get_template("report.html").generate(
        title=summary.folder.resolve().name,
        version=vivoseg.__version__,
        summary=summary,
        rows=rows,
        number_of={row.stem: number for number, row in enumerate(rows)},
        table_rows=_troubled_first(summary.rows),
        in_table={row.stem for row in summary.rows},
        plots=plots_by_group(summary),
        methods=methods_of(summary),
        few=few,
        pictures=lambda row: _pictures(summary.folder, row, few),
    )
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)


def _troubled_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (not row.errors, not row.notes))


def _pictures(folder: Path, row: Row, large: bool) -> Iterator[tuple[str, str | None, str]]:
    """The caption, the file and the embedded JPEG of each of an input's current figures."""
    for operation, entry in row.record.items():
        for name in entry["previews"] if entry["status"] == "done" else ():
            file, small = entry["results"].get(name), preview_path(folder, row.stem, operation, name)
            try:
                if file and (large or not small.exists()) and (folder / file).exists():
                    jpeg = previews.as_jpeg(
                        folder / file, previews.LARGE_SIDE if large else previews.SMALL_SIDE
                    )
                else:
                    jpeg = small.read_bytes()
            except OSError:
                continue
            yield f"{operation}: {name.replace('_', ' ')}", file, base64.b64encode(jpeg).decode()
