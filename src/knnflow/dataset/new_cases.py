"""New cases, read in batches for a model that exists."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain

from knnflow.config.settings import Read
from knnflow.dataset.batch import Batch, BatchReader
from knnflow.dataset.field import markers_by_column
from knnflow.dataset.formats import open_sheet
from knnflow.dataset.formats.sheet import Block, Sheet, first_rows
from knnflow.dataset.layout import Layout
from knnflow.dataset.matching import Match, match_columns
from knnflow.dataset.sources import Given, locate
from knnflow.dataset.values.cells import is_blank
from knnflow.dataset.values.numbers import notation_of
from knnflow.errors import InputError
from knnflow.model.cases import Column

__all__ = ["Batch", "fits", "read_new_cases"]

BATCH_ROWS = 16_384


def read_new_cases(
    source: Given,
    columns: Sequence[Column],
    layout: Layout,
    read: Read,
    classes: Sequence[str] | None = None,
) -> Iterator[Batch]:
    """Read the model's `columns`, and the labels too when its `classes` are given."""
    needed = [column.name for column in columns] + ([layout.target] if classes else [])
    with _opened(source, read, [*needed, *layout.names]) as file:
        match = file.match(needed, layout)
        numbers = [file.first.cells[match.place(c.name)] for c in columns if c.categories is None]
        notation = notation_of(numbers, file.sheet.delimiter, read.decimal)
        layout = _with_settings(layout, read, match)
        reader = BatchReader(file.name, match, notation, layout)
        notes = file.sheet.notes + (match.notes or file.sheet.heading.notes) + notation.notes()
        said: set[str] = set()
        for block in chain([file.first], file.sheet.blocks):
            for piece in block.pieces(BATCH_ROWS):
                fresh = tuple(note for note in (*notes, *piece.notes) if note not in said)
                said.update(fresh)
                yield replace(reader.batch(piece, columns, classes), notes=fresh)


def fits(
    source: Given, candidates: Mapping[str, tuple[Sequence[Column], Layout]], read: Read
) -> list[str]:
    """The candidates whose columns the file has."""
    wanted = [name for _, layout in candidates.values() for name in layout.names]
    fitting = []
    with _opened(source, read, wanted) as file:
        for name, (columns, layout) in candidates.items():
            with suppress(InputError):
                file.match([column.name for column in columns], layout)
                fitting.append(name)
    return fitting


@dataclass(frozen=True)
class _File:
    name: str
    sheet: Sheet
    first: Block

    def match(self, needed: Sequence[str], layout: Layout) -> Match:
        last_is_empty = is_blank(self.first.cells.columns[-1])
        return match_columns(self.sheet.heading, last_is_empty, needed, layout, self.name)


@contextmanager
def _opened(source: Given, read: Read, wanted: Sequence[str]) -> Iterator[_File]:
    name, content = locate(source)
    with open_sheet(name, content, read, wanted) as sheet:
        yield _File(name, sheet, first_rows(sheet.blocks, name))


def _with_settings(layout: Layout, read: Read, match: Match) -> Layout:
    """The markers that were set for this file count beside those that training had."""
    added = markers_by_column(read.missing, [*match.names, *layout.names])
    missing = {name: layout.missing.get(name, ()) + added.get(name, ()) for name in layout.names}
    return replace(layout, missing=missing, bounds=layout.bounds or read.bounds)
