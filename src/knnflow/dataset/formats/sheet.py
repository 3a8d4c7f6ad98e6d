"""What every format is read into: a heading, then blocks of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from knnflow.dataset import limits
from knnflow.dataset.formats.heading import Heading, numbered
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import Cells
from knnflow.errors import InputError
from knnflow.model.cases import Bools, Ints

Trained = Callable[[str], ColumnSpec | None]
"""What an earlier training made of the column of this name, if anything."""


@dataclass(frozen=True)
class Block:
    """Some rows of a sheet, in order, as columns of text, integers or floats.

    `lines` holds each row's number in the file, and `misfits` its number of cells if that is too
    few or too many, else 0.
    """

    cells: pa.Table
    lines: Ints
    misfits: Ints
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, kept: Bools, *why: str) -> "Block":
        """Only these rows. If any is left out, `why` joins the notes."""
        if kept.all():
            return self
        notes = (*self.notes, *why)
        return Block(self.cells.filter(kept), self.lines[kept], self.misfits[kept], notes)

    def pieces(self, size: int) -> Iterator["Block"]:
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            yield Block(self.cells[rows], self.lines[rows], self.misfits[rows], self.notes)


@dataclass(frozen=True)
class Sheet:
    """A table as its file holds it, before any cell is given a meaning.

    `categories` names the columns that the format itself declares to be categories, `fractions`
    those that it shows as percentages, and `value_labels` what it says a column's codes stand for.
    `count_rows` is there where the rows can be counted far more quickly than read.
    """

    heading: Heading
    blocks: Iterator[Block]
    delimiter: str | None = None
    categories: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    fractions: tuple[str, ...] = ()
    count_rows: Callable[[], int] | None = None

    def check_size(self, cells_before: int = 0) -> None:
        """Refuse, before it is read, a sheet that would take a table past its limit."""
        if self.count_rows:
            cells = self.count_rows() * len(self.heading.names)
            limits.CELLS.check(cells_before + cells, "The table")


def block_of_columns(columns: Sequence[Cells], first_line: int) -> Block:
    cells = pa.Table.from_arrays(columns, names=numbered(len(columns)))
    lines = np.arange(first_line, first_line + cells.num_rows, dtype=np.int64)
    return Block(cells, lines, np.zeros_like(lines))


def block_of_rows(rows: Iterable[tuple[int, Sequence[str]]], heading: Heading) -> Block:
    """A row of the wrong length is marked, and padded or cut only so that it can be carried."""
    width = len(heading.names)
    lines, misfits, padded = [], [], []
    for line, cells in rows:
        lines.append(line)
        misfits.append(0 if _fits(cells, heading) else len(cells))
        padded.append(cells if len(cells) == width else [*cells, *[""] * width][:width])
    columns = [pa.array(c, pa.string()) for c in list(zip(*padded, strict=True)) or [()] * width]
    table = pa.table(columns, names=numbered(width))
    return Block(table, np.array(lines, dtype=np.int64), np.array(misfits, dtype=np.int64))


def _fits(cells: Sequence[str], heading: Heading) -> bool:
    if len(cells) == heading.fields:
        return not any(cell.strip() for cell in cells[len(heading.names) :])
    # Among rows that end in a separator, one that does not is whole if it reaches the last name.
    names = heading.names
    reaches = 0 < len(cells) <= len(names) and not any(names[len(cells) :])
    return reaches and cells[-1] != ""


def first_rows(blocks: Iterator[Block], source: str) -> Block:
    first = next(filter(len, blocks), None)
    if first is None:
        raise InputError(f"{source} has column names but no rows. Check that the export finished.")
    return first


def joined(blocks: Sequence[Block]) -> Block:
    return Block(
        pa.concat_tables(block.cells for block in blocks),
        np.concatenate([block.lines for block in blocks]),
        np.concatenate([block.misfits for block in blocks]),
        tuple(dict.fromkeys(note for block in blocks for note in block.notes)),
    )
