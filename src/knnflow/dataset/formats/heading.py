"""Finding the column names, and the first case, among the top rows of a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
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
_COLUMNS_JUDGED, _NAMES_JUDGED = 100, 20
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


def heading_of(labels: Sequence[object], name: str) -> Heading:
    """The heading with these names, among which any that match, as `b` and `B` do, are numbered.

    All of those are changed, so that a file with one more or one fewer is never matched wrongly.
    """
    limits.COLUMNS.check(len(labels), name)
    if not labels:
        raise InputError(f"{name} has no columns. Check that the export finished.")
    names, changed = [" ".join(str(label).split()) for label in labels], []
    places: dict[str, list[int]] = {}
    for place in filter(names.__getitem__, range(len(names))):
        places.setdefault(key(names[place]), []).append(place)
    for alike in (alike for alike in places.values() if len(alike) > 1):
        for number, place in enumerate(sorted(alike, key=names.__getitem__), 1):
            names[place] += f" ({number} of {len(alike)})"
            changed.append(repr(names[place]))
    note = f"Some columns have the same name, so they are called {listing(changed)}."
    return Heading(tuple(names), len(names), notes=(note,) if changed else ())


def without_number(name: str) -> str:
    """A name without the number that `heading_of` gave it."""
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
        raise InputError(
            f"Row {(lower := body[0].line)} of {name} has words where the rows below have numbers, "
            f"like a row of units or a second header. If row {header.line} holds the column names, "
            f"set read.first_row={lower + 1}; if row {lower} does, set read.header={lower}."
        )
    # A separator at the end of the header alone, or of the rows alone, adds no column.
    extent = _extent(header.cells)
    fields = usual_width([row for row in body if len(row.cells) >= extent]) or len(header.cells)
    heading = heading_of(header.cells[:fields], name)
    skipped = f"Skipped the text above the header, which is row {header.line}."
    notes = heading.notes if header is rows[0] else (skipped, *heading.notes)
    return Heading(heading.names, fields, read.first_row or header.line + 1, notes=notes)


class _Shape:
    """What the cases look like, judged by the lower rows, where notes and names are over."""

    def __init__(self, rows: Sequence[Row], expected: AbstractSet[str]) -> None:
        self.rows, self.width = rows, usual_width(rows)
        self._expected, self._expected_by_line = expected, dict[int, int]()
        full = [row for row in rows if len(row.cells) >= self.width - 1]
        lower = full[len(full) // 2 :]
        self.filled = median(len(_values(row.cells)) for row in lower)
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
        """How many of the row's cells are names that the caller hopes for, and no values."""
        if row.line not in self._expected_by_line:
            words = (p for p, cell in enumerate(row.cells) if cell and not is_number(cell))
            names = islice((p for p in words if key(row.cells[p]) in self._expected), _NAMES_JUDGED)
            self._expected_by_line[row.line] = sum(not self._recurs(row, p) for p in names)
        return self._expected_by_line[row.line]

    def _recurs(self, row: Row, place: int) -> bool:
        """A value comes again further down its column; a name does not, but for a whole header."""
        cell = row.cells[place]
        return cell != "" and any(
            cells != row.cells or not self.number_columns
            for line, cells in self.rows
            if line > row.line and place < len(cells) and cells[place] == cell
        )

    def _in_number_columns(self, row: Row) -> tuple[list[str], list[str]]:
        cells = _values(row.cells[p] for p in self.number_columns if p < len(row.cells))
        return [c for c in cells if is_number(c)], [c for c in cells if not is_number(c)]


def _chosen_header(rows: Sequence[Row], read: Read, name: str) -> Row | None:
    header = next((row for row in rows if row.line == read.header), None)
    if read.header and header is None:
        raise InputError(f"read.header is {read.header}, but that row of {name} is empty.")
    return header


def _without_header(rows: Sequence[Row], shape: _Shape, first_row: int | None) -> Heading:
    first = first_row or next((row for row in rows if not shape.is_title(row)), rows[0]).line
    notes = [f"There is no header, so the columns are named 1 to {shape.width}."]
    if first > rows[0].line:
        notes.append(f"Skipped the text above row {first}.")
    return Heading(numbered(shape.width), shape.width, first, False, tuple(notes))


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


def _named(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _extent(cells: Sequence[str]) -> int:
    """The place of the last cell that is filled."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1]), 0)
