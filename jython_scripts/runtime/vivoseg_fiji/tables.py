"""ImageJ's tables, to and from lists of [heading, cells].

Jython takes microseconds for each cell, so a column of numbers may travel as one text: doubles in Base64.
"""

import jarray
from ij import WindowManager
from ij.measure import ResultsTable
from ij.plugin.filter import Analyzer
from ij.text import TextWindow
from java.lang import Double
from java.nio import ByteBuffer
from java.util import Arrays, Base64

RESULTS = "Results"
_set_aside = {}


def open_tables():
    """The tables that have rows, by title."""
    windows = [window for window in WindowManager.getNonImageWindows() if isinstance(window, TextWindow)]
    found = {window.getTitle(): window.getTextPanel().getResultsTable() for window in windows}
    found[RESULTS] = Analyzer.getResultsTable()
    return {title: table for title, table in found.items() if table is not None and table.size()}


def columns_of(table):
    return [[heading, _cells(table, heading)] for heading in table.getHeadings()]


def _cells(table, heading):
    column, rows = table.getColumnIndex(heading), range(table.size())
    if column == ResultsTable.COLUMN_NOT_FOUND:
        return [table.getLabel(row) for row in rows]
    numbers = table.getColumnAsDoubles(column)
    # A cell with text holds NaN as its number.
    if not Double.isNaN(Arrays.stream(numbers).sum()):
        packed = ByteBuffer.allocate(8 * len(numbers))
        packed.asDoubleBuffer().put(numbers)
        return Base64.getEncoder().encodeToString(packed.array())
    cells = list(numbers)
    for row in rows:
        if Double.isNaN(cells[row]):
            text = table.getStringValue(column, row)
            cells[row] = None if text in ("NaN", "") else text
    return cells


def table_of(columns):
    table = ResultsTable()
    table.setPrecision(6)
    for heading, cells in columns:
        if isinstance(cells, list):
            _set_cells(table, heading, 0, cells)
        else:
            packed = ByteBuffer.wrap(Base64.getDecoder().decode(cells)).asDoubleBuffer()
            numbers = jarray.zeros(packed.remaining(), "d")
            packed.get(numbers)
            table.setValues(heading, numbers)
    return table


def has_stand_in():
    return Analyzer.getResultsTable() is _set_aside.get("selected")


def add_to_results(columns):
    """Append rows to the Results table."""
    restore_results()
    table = Analyzer.getResultsTable()
    _append(table, columns)
    table.show(RESULTS)


def put_in_results(table):
    """Let a table stand in for Results, which is the only one that a headless macro can read."""
    if not has_stand_in():
        _set_aside["results"] = Analyzer.getResultsTable()
    _set_aside["selected"] = table.clone()
    _use(_set_aside["selected"])


def restore_results():
    if has_stand_in():
        _use(_set_aside["results"])
    _set_aside.clear()


def _use(table):
    Analyzer.setResultsTable(table)
    table.show(RESULTS)


def _append(table, columns):
    """Cells that have no value hold NaN, where ImageJ would put a 0 that passes for a measurement."""
    first = table.size()
    count = len(columns[0][1]) if columns else 0
    for _ in range(count):
        table.incrementCounter()
    given = {heading for heading, _ in columns}
    earlier = [name for name in table.getHeadings() if table.getColumnIndex(name) >= 0]
    for heading, cells in columns + [[name, [None] * count] for name in earlier if name not in given]:
        if heading in earlier:
            _set_cells(table, heading, first, cells)
        else:
            _set_cells(table, heading, 0, [None] * first + cells)


def _set_cells(table, heading, start, cells):
    table.getFreeColumn(heading)
    column, set_value = table.getColumnIndex(heading), table.setValue
    for row, cell in enumerate(cells, start):
        set_value(column, row, Double.NaN if cell is None else cell)
