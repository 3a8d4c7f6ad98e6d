"""Reading whole sources, and stacking them by column name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.config.settings import TableSettings
from knnflow.dataset import limits
from knnflow.dataset.cells import Cells, as_text
from knnflow.dataset.field import Field, Part, markers_by_column
from knnflow.dataset.formats import is_unnamed, open_sheet
from knnflow.dataset.names import USUAL_TARGETS, key
from knnflow.dataset.numbers import Notation, notation_of
from knnflow.dataset.problems import Places, misfit_problems
from knnflow.dataset.sheet import Block, Sheet, joined
from knnflow.dataset.sources import Source
from knnflow.errors import InputError, listing
from knnflow.model.cases import Bools, Ints


@dataclass(frozen=True)
class Stack:
    """All sources as one table. `absent` names, for a column, the sources that lack it."""

    fields: dict[str, Field]
    places: Places
    row_numbers: Ints
    has_header: bool
    unnamed: frozenset[str]
    categories: frozenset[str]
    absent: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, kept: Bools) -> "Stack":
        if kept.all():
            return self
        fields = {name: field.where(kept) for name, field in self.fields.items()}
        places, row_numbers = self.places.where(kept), self.row_numbers[kept]
        return replace(self, fields=fields, places=places, row_numbers=row_numbers)


@dataclass(frozen=True)
class _Export:
    """One source. `columns` holds each name and its cells under the name's key."""

    name: str
    sheet: Sheet
    block: Block
    columns: dict[str, tuple[str, Cells]]
    unnamed: frozenset[str]
    notation: Notation

    def part(self, column_key: str) -> Part:
        if column_key in self.columns:
            return Part(self.columns[column_key][1], self.notation)
        return Part(pa.chunked_array([pa.nulls(len(self.block), pa.string())]), self.notation)

    def notes(self) -> tuple[str, ...]:
        return (
            self.sheet.notes + self.sheet.heading.notes + self.block.notes + self.notation.notes()
        )


def read_stack(sources: Sequence[Source], settings: TableSettings) -> Stack:
    """Rows that do not fit their header are reported as problems, and go no further."""
    exports = _read_all(sources, settings)
    names = {k: name for export in exports[::-1] for k, (name, _) in export.columns.items()}
    names = {k: names[k] for export in exports for k in export.columns}
    markers = markers_by_column(settings.read.missing, list(names.values()))
    places = _places(exports)
    stack = Stack(
        fields={
            name: Field(name, tuple(export.part(k) for export in exports), markers.get(name, ()))
            for k, name in names.items()
        },
        places=places,
        row_numbers=np.arange(1, len(places.lines) + 1, dtype=np.int64),
        has_header=exports[0].sheet.heading.has_header,
        unnamed=frozenset(name for export in exports for name in export.unnamed),
        categories=frozenset(
            names[key(name)] for e in exports for name in e.sheet.categories if key(name) in names
        ),
        absent={n: tuple(e.name for e in exports if k not in e.columns) for k, n in names.items()},
        notes=_notes(exports),
        problems=tuple(_misfits(exports)),
    )
    return stack.where(np.concatenate([export.block.misfits for export in exports]) == 0)


def _read_all(sources: Sequence[Source], settings: TableSettings) -> list[_Export]:
    exports: list[_Export] = []
    for source in sources:
        cells = sum(len(export.block) * len(export.columns) for export in exports)
        exports.append(_read(source, settings, cells))
        source.check_unchanged()
    bare = [export.name for export in exports if not export.sheet.heading.has_header]
    if 0 < len(bare) < len(exports):
        raise InputError(f"{listing(bare)} has no header, unlike the other sources. Add one.")
    return exports


def _read(source: Source, settings: TableSettings, cells: int) -> _Export:
    named = [settings.target, settings.id, settings.group, *settings.drop]
    wanted = filter(None, [*named, *([] if settings.target else USUAL_TARGETS)])
    blocks = []
    with open_sheet(source.name, source.content, settings.read, wanted) as sheet:
        for block in sheet.blocks:
            cells += len(block) * sheet.heading.fields
            limits.CELLS.check(cells, "The table")
            blocks.append(block)
    if not sum(map(len, blocks)):
        raise InputError(f"{source.name} has column names but no rows. Check the export.")
    block = joined(blocks)
    columns, unnamed = _named_columns(sheet, block, source.name)
    dropped = set(map(key, settings.drop))
    used = [cells for k, (_, cells) in columns.items() if k not in dropped]
    notation = notation_of(used, sheet.delimiter, settings.read.decimal)
    return _Export(source.name, sheet, block, columns, unnamed, notation)


def _named_columns(
    sheet: Sheet, block: Block, source: str
) -> tuple[dict[str, tuple[str, Cells]], frozenset[str]]:
    """A column with neither a name nor a value is only a stray separator."""
    heading = sheet.heading
    columns, unnamed = [], set()
    for place, (name, cells) in enumerate(zip(heading.names, block.cells.columns, strict=True), 1):
        is_last_bare = not heading.has_header and place == len(heading.names) > 1
        if (is_unnamed(name) or is_last_bare) and pc.all(pc.equal(as_text(cells), "")).as_py():
            continue
        if is_unnamed(name):
            unnamed.add(name := f"column {place}")
        columns.append((name, cells))
    counts = Counter(key(name) for name, _ in columns)
    if repeated := [repr(name) for name, _ in columns if counts[key(name)] > 1]:
        raise InputError(
            f"{source} has a column name more than once: {listing(repeated)}. Rename the columns, "
            "or set read.header to the row that holds their names."
        )
    return {key(name): (name, cells) for name, cells in columns}, frozenset(unnamed)


def _places(exports: Sequence[_Export], only: _Export | None = None) -> Places:
    chosen = [(n, e.block.lines) for n, e in enumerate(exports) if only is None or e is only]
    return Places(
        tuple(export.name for export in exports),
        np.concatenate([np.full(len(lines), origin) for origin, lines in chosen]),
        np.concatenate([lines for _, lines in chosen]),
    )


def _misfits(exports: Sequence[_Export]) -> Iterator[str]:
    for export in exports:
        if export.block.misfits.any():
            places = _places(exports, only=export)
            yield from misfit_problems(export.block.misfits, places, export.sheet.heading.fields)


def _notes(exports: Sequence[_Export]) -> tuple[str, ...]:
    """A note that holds for only some of the sources names them."""
    noted: dict[str, list[str]] = {}
    for export in exports:
        for note in export.notes():
            noted.setdefault(note, []).append(PurePath(export.name).name)
    return tuple(
        note if len(names) == len(exports) else f"{listing(names, 3)}: {note}"
        for note, names in noted.items()
    )
