"""Delimited text, read a block at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.formats.footer import only_cases
from knnflow.dataset.formats.heading import Heading, Row, find_heading, numbered, usual_width
from knnflow.dataset.formats.sheet import Block, Sheet, block_of_columns, block_of_rows
from knnflow.dataset.values.numbers import is_number
from knnflow.errors import InputError

BLOCK_CHARACTERS = 1 << 22
# Each column of each block has a fixed cost, so a wide table gets blocks up to this much larger.
_WIDE_COLUMNS, _LARGEST_BLOCK = 250, 12

_DELIMITERS = "\t;|, "
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """How a line divides into cells. `rewrite` first brings a looser syntax into that form."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None
    rewrite: Callable[[str], str] | None = None

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[tuple[Row, int]]:
        """Each row, and the number of the line after it: a quoted cell may span lines."""
        reader = csv.reader(
            map(self.rewrite, lines) if self.rewrite else lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )
        line = first_line
        for cells in reader:
            yield Row(line, cells), (line := first_line + reader.line_num)


def lines_of(text: TextIO, name: str) -> Iterator[str]:
    while line := text.readline(limits.LINE.most + 1):
        limits.LINE.check(len(line), name)
        yield line


def read_delimited(
    text: TextIO, top: Sequence[str], read: Read, expected: AbstractSet[str], name: str
) -> Sheet:
    """`top` holds the text's first lines."""
    hint = _EXCEL_HINT.fullmatch(top[0]) if top else None
    if hint:
        top = ["\n", *top[1:]]
    chosen = _chosen_delimiter(read) or (hint[1] if hint else None)
    table = top[max((read.header or read.first_row or 1) - 1, 0) :]
    dialect = _dialect(chosen) if chosen else _likeliest_dialect(table)
    rows = _top_rows(top, dialect)
    heading = find_heading(rows, read, expected, name)
    if _has_row_names(rows, top, heading, dialect):
        note = "The header is one name short, as R writes it, so the first column holds row names."
        heading = replace(heading, names=("", *heading.names), notes=(*heading.notes, note))
    blocks = only_cases(read_blocks(text, dialect, heading, name), heading)
    return Sheet(heading, blocks, dialect.delimiter)


def _dialect(delimiter: str) -> Dialect:
    """A space stands for any run of spaces and tabs."""
    if delimiter == " ":
        return Dialect(delimiter, rewrite=lambda line: " ".join(line.split()) + "\n")
    return Dialect(delimiter)


def _has_row_names(
    rows: Sequence[Row], top: Sequence[str], heading: Heading, dialect: Dialect
) -> bool:
    """Whether every row starts with a name that has no column, as from R's `write.table`."""
    body = [row for row in rows if row.line >= heading.first_row and row.cells]
    if not body or not all(len(r.cells) == len(heading.names) + 1 and r.cells[-1] for r in body):
        return False
    if not (heading.has_header and all(heading.names)):
        return False
    names = [row.cells[0] for row in body]
    if all(top[row.line - 1].startswith(dialect.quote) for row in body):
        return len(set(names)) == len(names)
    # Rows that a decimal comma, or a space in a name, has split once too often look much the same.
    counted = all(map(str.isdecimal, names)) and sorted(set(names), key=int) == names
    return counted and dialect.delimiter != ","


def _chosen_delimiter(read: Read) -> str | None:
    delimiter = _DELIMITER_NAMES.get(read.delimiter or "", read.delimiter)
    if delimiter is not None and not re.fullmatch(r"[\x01-\x09\x1c-\x21\x23-\x7e]", delimiter):
        raise InputError(f"read.delimiter is {delimiter!r}. Give one character, tab or space.")
    return delimiter


def _top_rows(lines: Sequence[str], dialect: Dialect) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # Reported, with its row, when the cases are read.
        rows.extend(row for row, _ in dialect.rows(lines))
    return rows


def _likeliest_dialect(lines: Sequence[str]) -> Dialect:
    """The delimiter that gives most rows one width. Whole numbers tell `1,5;2,5` from `1,5,2,5`."""

    def merit(dialect: Dialect) -> float:
        rows = _top_rows(lines, dialect)
        width = usual_width(rows)
        even = [row for row in rows if len(row.cells) == width > 1]
        # Empty cells say nothing, and would count against tabs, of which spaces make one gap.
        cells = [cell for row in even[-10:] for cell in map(str.strip, row.cells[:50]) if cell]
        return len(even) * (0.5 + sum(map(is_number, cells)) / max(len(cells), 1))

    return max(map(_dialect, _DELIMITERS), key=merit)


def read_blocks(text: TextIO, dialect: Dialect, heading: Heading, name: str) -> Iterator[Block]:
    """Arrow splits a block whose every line is one whole row; any other is read row by row."""
    text.seek(0)
    rest = lines_of(text, name)
    line = 1 + sum(1 for _ in islice(rest, heading.first_row - 1))
    size = BLOCK_CHARACTERS * min(heading.fields // _WIDE_COLUMNS + 1, _LARGEST_BLOCK)
    while piece := text.read(size) + next(rest, ""):
        end = line + piece.count("\n") + (not piece.endswith("\n"))
        columns = _split_regular(piece, end - line, dialect, heading)
        if columns is None:
            rows, end = _split_any(chain(io.StringIO(piece), rest), range(line, end), dialect, name)
            _check_quotes(rows, dialect, heading, name)
            yield block_of_rows(rows, heading)
        else:
            yield block_of_columns(columns, line)
        line = end


def _split_regular(
    piece: str, count: int, dialect: Dialect, heading: Heading
) -> list[pa.ChunkedArray] | None:
    if dialect.rewrite:
        piece = "".join(map(dialect.rewrite, io.StringIO(piece)))
    quoted = dialect.quote in piece
    if quoted and (piece.count(dialect.quote) % 2 or _has_space_before_quote(piece, dialect)):
        return None
    try:
        table = _arrow_table(piece, dialect, heading.fields)
    except pa.ArrowInvalid:
        return None
    width = len(heading.names)
    spills = any(column.unique().to_pylist() != [""] for column in table.columns[width:])
    return None if spills or table.num_rows != count else list(table.columns[:width])


def _has_space_before_quote(piece: str, dialect: Dialect) -> bool:
    return f"{dialect.delimiter} " in piece and f" {dialect.quote}" in piece


def _arrow_table(piece: str, dialect: Dialect, fields: int) -> pa.Table:
    names = numbered(fields)
    return pyarrow.csv.read_csv(
        pa.BufferReader(piece.encode()),
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 28, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _split_any(
    lines: Iterable[str], span: range, dialect: Dialect, name: str
) -> tuple[list[Row], int]:
    """The rows that start in a span of lines, and the line after them."""
    rows, after = [], span.start
    try:
        for row, after in dialect.rows(lines, span.start):
            if any(cell.strip() for cell in row.cells):
                rows.append(row)
            if after >= span.stop:
                break
    except csv.Error:
        raise _open_quote(after, name) from None
    return rows, after


def _check_quotes(rows: Iterable[Row], dialect: Dialect, heading: Heading, name: str) -> None:
    """A stray quote would hide the rows after it inside one cell."""
    for row in rows:
        lines = dialect.delimiter.join(row.cells).rstrip("\n").split("\n")
        whole = sum(line.count(dialect.delimiter) >= heading.fields - 1 for line in lines)
        if whole > max(1, len(lines) / 2):
            raise _open_quote(row.line, name)


def _open_quote(line: int, name: str) -> InputError:
    return InputError(
        f"Row {line} of {name} opens a quote that runs on over the rows below. Close or remove it."
    )
