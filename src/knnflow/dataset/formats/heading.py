"""Finding the column names, and the first case, among the top rows of a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, takewhile
from statistics import median
from typing import NamedTuple

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.values.cells import NO_NUMBER
from knnflow.dataset.values.numbers import is_number
from knnflow.errors import InputError, listing
from knnflow.model.names import key

# A wide table's first columns tell a name from a case as well as all of them would.
_COLUMNS_JUDGED = 100
TOP_ROWS = 100


class Row(NamedTuple):
    """One row's cells. `line` counts from 1, as an editor or a spreadsheet does."""

    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Heading:
    """A sheet's column names, and where its cases start.

    A column without a name has "". A row has `fields` cells, of which any past the names are empty.
    """

    names: tuple[str, ...]
    fields: int
    first_row: int = 1
    has_header: bool = True
    notes: tuple[str, ...] = ()


def rows_above(read: Read) -> int:
    """The last row that the settings name. The heading is judged by `TOP_ROWS` more."""
    return max(read.header or 0, read.first_row or 0)


def usual_width(rows: Sequence[Row]) -> int:
    """The width that holds most cells, so that many short notes do not outvote a few cases."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (width * counts[width], width), default=0)


@lru_cache(maxsize=4)
def numbered(width: int) -> tuple[str, ...]:
    return tuple(str(place) for place in range(1, width + 1))


def with_distinct_names(heading: Heading) -> Heading:
    """Number the names that match one another, as `b` and `B` do: `B (1 of 2)`, `b (2 of 2)`.

    All of them are changed, so that a file with one more or one fewer is never matched wrongly.
    """
    places: dict[str, list[int]] = {}
    for place, name in enumerate(heading.names):
        if name:
            places.setdefault(key(name), []).append(place)
    names, changed = list(heading.names), []
    for alike in (alike for alike in places.values() if len(alike) > 1):
        for number, place in enumerate(sorted(alike, key=heading.names.__getitem__), 1):
            names[place] += f" ({number} of {len(alike)})"
            changed.append(repr(names[place]))
    if not changed:
        return heading
    note = f"Some columns have the same name, so they are called {listing(changed)}."
    return replace(heading, names=tuple(names), notes=(*heading.notes, note))


def as_written(name: str) -> str:
    """A name without the number that `with_distinct_names` gave it."""
    return re.sub(r" \(\d+ of \d+\)$", "", name)


def find_heading(top: Sequence[Row], read: Read, expected: AbstractSet[str], name: str) -> Heading:
    """`expected` holds the keys of the names that the caller hopes to find."""
    rows = [Row(row.line, list(map(str.strip, row.cells))) for row in top]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise InputError(f"{name} is empty. Check that the export finished.")
    limits.COLUMNS.check(usual_width(rows), name)
    shape = _Shape(rows, expected)
    header = _chosen_header(rows, read, name) if read.header is not None else shape.header(name)
    if header is None:
        return _without_header(rows, shape, read.first_row)
    if read.first_row is not None and read.first_row <= header.line:
        raise InputError(f"read.first_row must be below the header, which is row {header.line}.")
    body = [row for row in rows if row.line >= (read.first_row or header.line + 1)]
    if read.first_row is None and body and shape.continues_header(body[0]):
        raise _two_headers(name, header, body[0])
    return _with_header(header, body, read.first_row, skipped=header is not rows[0])


class _Shape:
    """What the cases look like, judged by the lower rows, where notes and names are over."""

    def __init__(self, rows: Sequence[Row], expected: AbstractSet[str]) -> None:
        self.rows, self.expected, self.width = rows, expected, usual_width(rows)
        full = [row for row in rows if len(row.cells) >= self.width - 1]
        lower = full[len(full) // 2 :]
        self.filled = median(_filled(row) for row in lower)
        self.extent = median(_extent(row.cells) for row in lower)
        judged = range(min(self.width, _COLUMNS_JUDGED))
        self.number_columns = [place for place in judged if _mostly_numbers(lower, place)]

    def header(self, name: str) -> Row | None:
        """The fullest row above the first case; of two alike, the upper."""
        above = takewhile(lambda row: not self._is_case(row), self.rows)
        wide = [row for row in above if self._is_wide(row)]
        if not wide and len(self.rows) > 1 and _counts_up(self.rows[0].cells):
            raise InputError(
                f"Row {self.rows[0].line} of {name} counts up, so it may be names or a case. "
                f"Set read.header={self.rows[0].line} for names, or read.header=0 for a case. "
                "If the samples are in columns, transpose the table so that each is a row."
            )
        return max(wide, key=lambda row: (self._expected_in(row), _named(row)), default=None)

    def continues_header(self, row: Row) -> bool:
        numbers, words = self._in_number_columns(row)
        units = [word for word in words if not word[0].isdigit() and word[0] not in "<>≤≥#"]
        return not numbers and bool(units)

    def is_title(self, row: Row) -> bool:
        if self._is_wide(row) or is_number(row.cells[0]):
            return False
        return len(row.cells) != self.width or " " in row.cells[0] or self.continues_header(row)

    def _is_wide(self, row: Row) -> bool:
        reaches_far = _named(row) > 2 or _extent(row.cells) >= self.extent
        return _named(row) > self.filled / 2 and (reaches_far or self._expected_in(row) > 0)

    def _is_case(self, row: Row) -> bool:
        if not self._is_wide(row) or self._expected_in(row):
            return False
        numbers, words = self._in_number_columns(row)
        if numbers or words:
            return len(numbers) >= len(words)
        if len(self.rows) == 1 or {"?", "NA"}.intersection(row.cells):
            return True
        return any(self._recurs(row, p) for p in range(len(row.cells)))

    def _expected_in(self, row: Row) -> int:
        # Counting on would cost a wide table much, and decide nothing.
        words = (
            place
            for place, cell in enumerate(row.cells)
            if cell and not is_number(cell) and key(cell) in self.expected
        )
        return sum(not self._recurs(row, place) for place in islice(words, _COLUMNS_JUDGED))

    def _recurs(self, row: Row, place: int) -> bool:
        """A value comes again further down its column; a name does not, but for a whole header."""
        cell = row.cells[place : place + 1]
        others = (other for other in self.rows if other.line > row.line)
        same = (other for other in others if other.cells[place : place + 1] == cell)
        return any(cell) and any(o.cells != row.cells or not self.number_columns for o in same)

    def _in_number_columns(self, row: Row) -> tuple[list[str], list[str]]:
        cells = _values(row.cells[p] for p in self.number_columns if p < len(row.cells))
        return [c for c in cells if is_number(c)], [c for c in cells if not is_number(c)]


def _chosen_header(rows: Sequence[Row], read: Read, name: str) -> Row | None:
    header = next((row for row in rows if row.line == read.header), None)
    if read.header and header is None:
        raise InputError(f"read.header is {read.header}, but that row of {name} is empty.")
    return header


def _with_header(header: Row, body: Sequence[Row], first_row: int | None, skipped: bool) -> Heading:
    # A separator at the end of the header alone, or of the rows alone, adds no column.
    as_wide = [row for row in body if len(row.cells) >= _extent(header.cells)]
    fields = usual_width(as_wide) or len(header.cells)
    names = tuple(" ".join(cell.split()) for cell in header.cells[:fields])
    notes = (f"Skipped the text above the header, which is row {header.line}.",) if skipped else ()
    return Heading(names, fields, first_row or header.line + 1, notes=notes)


def _without_header(rows: Sequence[Row], shape: _Shape, first_row: int | None) -> Heading:
    first = first_row or next((row for row in rows if not shape.is_title(row)), rows[0]).line
    notes = [f"There is no header, so the columns are named 1 to {shape.width}."]
    if first > rows[0].line:
        notes.append(f"Skipped the text above row {first}.")
    return Heading(numbered(shape.width), shape.width, first, False, tuple(notes))


def _two_headers(name: str, upper: Row, lower: Row) -> InputError:
    return InputError(
        f"Row {lower.line} of {name} has words where the rows below have numbers, like a row of "
        f"units or a second header. If row {upper.line} holds the column names, set "
        f"read.first_row={lower.line + 1}; if row {lower.line} does, set read.header={lower.line}."
    )


def _mostly_numbers(rows: Sequence[Row], place: int) -> bool:
    cells = _values(row.cells[place] for row in rows[:20] if place < len(row.cells))
    return 2 * sum(map(is_number, cells)) > len(cells)


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells are 1, 2, 3 or 0, 1, 2 and so on, perhaps after a word in the corner."""
    names = [cell for cell in cells[not is_number(cells[0]) :] if cell]
    counts = ([str(start + step) for step in range(len(names))] for start in (0, 1))
    return len(names) > 3 and names in counts


def _values(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell not in NO_NUMBER]


def _filled(row: Row) -> int:
    return len(_values(row.cells))


def _named(row: Row) -> int:
    return sum(map(bool, row.cells))


def _extent(cells: Sequence[str]) -> int:
    """The place of the last cell that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)
