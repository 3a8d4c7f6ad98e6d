"""Excel and OpenDocument workbooks."""

import sys
import zipfile
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from decimal import Decimal
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import python_calamine as calamine
from numpy.typing import NDArray

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.formats.footer import only_cases
from knnflow.dataset.formats.heading import TOP_ROWS, Row, find_heading, rows_above
from knnflow.dataset.formats.markup import Markup, markup_of
from knnflow.dataset.formats.sheet import Sheet, Trained, block_of_columns
from knnflow.dataset.sources.files import Stream
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import Cells, cells_of, spell
from knnflow.errors import InputError, cell, listing, suggestion
from knnflow.model.names import key

Grid = NDArray[np.object_]
"""A sheet's values from A1 on, or one column of them."""

# Enough of a sheet to tell a table from a cover or a chart.
_ROWS_JUDGED = 30


def read_workbook(
    stream: Stream, read: Read, expected: AbstractSet[str], trained: Trained, name: str
) -> Sheet:
    try:
        with calamine.CalamineWorkbook.from_filelike(stream) as book:
            if read.sheet:
                tab = _chosen_tab(book, read.sheet, name)
            else:
                tab = _only_table(book, expected, name)
            notes = [f"Read the sheet {tab.name!r}."] if len(book.sheet_names) > 1 else []
        markup = markup_of(stream, tab)
    except calamine.PasswordError:
        raise InputError(f"{name} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, ParseError, KeyError) as error:
        raise InputError(
            f"{name} is not a workbook that can be read: {cell(error)}. Save the table again."
        ) from None
    # Errors such as #DIV/0! are kept, where they would otherwise pass for empty cells.
    grid = np.array(tab.to_python(skip_empty_area=False, preserve_errors=True), object, ndmin=2)
    top, left = tab.start or (0, 0)
    first_rows = enumerate(grid[top : top + rows_above(read) + TOP_ROWS, left:], top + 1)
    texts = [Row(line, [spell(_value(value)) for value in row]) for line, row in first_rows]
    heading = find_heading(texts, read, expected, name)
    fractions = tuple(
        column
        for place, column in enumerate(heading.names, left)
        if place in markup.percentages
        and _as_fractions(grid[:, place], markup.percentages[place], trained(column))
    )
    _fill_merged(grid, markup, heading.first_row)
    columns = [_column(values.tolist()) for values in grid[heading.first_row - 1 :, left:].T]
    blocks = list(only_cases([block_of_columns(columns, heading.first_row)], heading))
    rows = [line - 1 for block in blocks for line in block.lines.tolist()]
    # A title's or a total's formula does not matter.
    span = range(heading.first_row - 1, max(rows, default=sys.maxsize) + 1)
    if uncalculated := [row for row in markup.uncalculated_rows if row in span]:
        raise InputError(
            f"{name} has formulas that were never calculated, from row {min(uncalculated) + 1} on. "
            "Open it in Excel and save it. In LibreOffice, press Ctrl+Shift+F9 before you save."
        )
    if hidden := len(markup.hidden_rows.intersection(rows)):
        notes.append(
            f"Rows that are hidden or filtered out in the sheet were read too: {hidden:,}. "
            "Delete them to leave them out."
        )
    return Sheet(heading, iter(blocks), notes=tuple(notes), fractions=fractions)


def _as_fractions(values: Grid, shown: set[int], trained: ColumnSpec | None) -> bool:
    """Whether most of a column's numbers are fractions, of which the rows `shown` show 62%.

    For a model that learned from the text 62%, they become that text instead.
    """
    numbers = {row for row, value in enumerate(values) if type(value) in (int, float)}
    if trained and trained.unit == "%":
        for row in numbers & shown:
            values[row] = f"{(Decimal(str(values[row])) * 100).normalize():f}%"
        return False
    return len(numbers & shown) > len(numbers - shown)


def _fill_merged(grid: Grid, markup: Markup, first_row: int) -> None:
    """A merged cell's value holds for each case that it covers."""
    for (top, left), (bottom, right) in markup.merged:
        # One that starts its row, as a remark or the word Total does, is only given room across.
        starts_row = (grid[top : top + 1, :left] == "").all()
        merged = grid[top : bottom + 1, left : (left if starts_row else right) + 1]
        if merged.size and top >= first_row - 1:
            merged.fill(merged[0, 0])


def _tab(book: calamine.CalamineWorkbook, title: str) -> calamine.CalamineSheet:
    try:
        tab = book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        tab = book.get_sheet_by_name(title, load_merged_cells=False)
    bottom, right = tab.end or (0, 0)
    limits.WORKBOOK_CELLS.check((bottom + 1) * (right + 1), f"The sheet {title!r}")
    return tab


def _chosen_tab(book: calamine.CalamineWorkbook, wanted: str, name: str) -> calamine.CalamineSheet:
    titles = book.sheet_names
    by_key = {str(place): title for place, title in enumerate(titles, 1)}
    by_key |= {key(title): title for title in titles}
    if key(wanted) not in by_key:
        raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
    return _tab(book, wanted if wanted in titles else by_key[key(wanted)])


def _only_table(
    book: calamine.CalamineWorkbook, expected: AbstractSet[str], name: str
) -> calamine.CalamineSheet:
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    tabs = [_tab(book, s.name) for s in book.sheets_metadata if (s.typ, s.visible) == shown]
    tabs = [tab for tab in tabs if tab.height]
    if not tabs:
        raise InputError(f"{name} is empty. Check that the export finished.")
    merits = [_merit(tab, expected) for tab in tabs]
    best = [tab for tab, merit in zip(tabs, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        titles = listing(repr(tab.name) for tab in best)
        raise InputError(f"{name} has several tables: {titles}. Choose one with read.sheet.")
    return best[0]


def _merit(tab: calamine.CalamineSheet, expected: AbstractSet[str]) -> tuple[bool, bool]:
    """Whether this is a table with the wanted columns, and whether it is one of numbers."""
    top = tab.to_python(nrows=_ROWS_JUDGED)
    rows = [row for row in top if len(row) - row.count("") > 1]
    values = [_value(value) for row in rows for value in row] if len(rows) > 1 else []
    named = any(key(spell(value)) in expected for value in values)
    return named, any(isinstance(value, float) for value in values)


def _column(values: Sequence[object]) -> Cells:
    kinds = set(map(type, values))
    if kinds == {float}:
        return pa.chunked_array([values], pa.float64())
    plain = kinds.isdisjoint([int, calamine.CellError])
    return cells_of(values if plain else list(map(_value, values)))


def _value(value: object) -> object:
    if isinstance(value, calamine.CellError):
        return value.value
    return float(value) if type(value) is int and abs(value) < 2**53 else value
