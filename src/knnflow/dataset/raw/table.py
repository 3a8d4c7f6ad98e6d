"""A training table's sources, stacked by column name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from knnflow.config.settings import TableSettings
from knnflow.dataset.problems import Places, misfit_problems
from knnflow.dataset.raw.export import Export, read_export
from knnflow.dataset.raw.naming import markers_by_column
from knnflow.dataset.sources import Source
from knnflow.dataset.spec import TableSpec
from knnflow.dataset.values.column import Part, RawColumn
from knnflow.dataset.values.numbers import Notation
from knnflow.errors import InputError, listing
from knnflow.model.cases import Bools, Ints
from knnflow.model.names import key


@dataclass(frozen=True)
class RawTable:
    """All sources as one table of cells.

    `declared` holds the columns that a file's format calls categories, each with what it says its
    codes stand for. `absent` names, for a column that some sources lack, those sources.
    """

    columns: dict[str, RawColumn]
    places: Places
    row_numbers: Ints
    has_header: bool
    unnamed: frozenset[str]
    declared: dict[str, dict[str, str]]
    absent: dict[str, list[str]]
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, kept: Bools) -> "RawTable":
        if kept.all():
            return self
        columns = {name: column.where(kept) for name, column in self.columns.items()}
        places, row_numbers = self.places.where(kept), self.row_numbers[kept]
        return replace(self, columns=columns, places=places, row_numbers=row_numbers)


def read_raw(
    sources: Sequence[Source], settings: TableSettings, earlier: TableSpec | None
) -> RawTable:
    """Rows that do not fit their header are reported as problems, and go no further."""
    exports = _read_all(sources, settings, earlier)
    names: dict[str, str] = {}
    for export in exports:
        names |= {k: name for k, name in export.names.items() if k not in names}
    markers = markers_by_column(settings.read.missing, list(names.values()))
    places = _places(exports)
    absent = {n: [e.source for e in exports if k not in e.names] for k, n in names.items()}
    fractions = {key(name) for export in exports for name in export.sheet.fractions}
    table = RawTable(
        columns={
            n: RawColumn(n, _parts(exports, k), markers.get(n, ()), k in fractions)
            for k, n in names.items()
        },
        places=places,
        row_numbers=np.arange(1, len(places.lines) + 1, dtype=np.int64),
        has_header=exports[0].sheet.heading.has_header,
        unnamed=frozenset(name for export in exports for name in export.unnamed),
        declared={
            names[key(name)]: dict(export.sheet.value_labels.get(name, {}))
            for export in exports
            for name in export.sheet.categories
            if key(name) in names
        },
        absent={name: lacking for name, lacking in absent.items() if lacking},
        notes=_notes(exports),
        problems=tuple(_misfits(exports, places)),
    )
    return table.where(np.concatenate([export.misfits for export in exports]) == 0)


def _read_all(
    sources: Sequence[Source], settings: TableSettings, earlier: TableSpec | None
) -> list[Export]:
    exports, cells = [], 0
    for source in sources:
        exports.append(export := read_export(source, settings, earlier, cells))
        cells += len(export.lines) * len(export.names)
        pa.default_memory_pool().release_unused()  # Arrow would keep the blocks' memory.
    bare = [export.source for export in exports if not export.sheet.heading.has_header]
    if 0 < len(bare) < len(exports):
        raise InputError(f"{listing(bare)} has no header, unlike the other sources. Add one.")
    return exports


def _parts(exports: Sequence[Export], column_key: str) -> tuple[Part, ...]:
    def blank(export: Export) -> tuple[Part]:
        return (Part(pa.chunked_array([pa.nulls(len(export.lines), pa.string())]), Notation(".")),)

    return tuple(part for e in exports for part in e.parts.get(column_key) or blank(e))


def _places(exports: Sequence[Export]) -> Places:
    origins = np.repeat(np.arange(len(exports)), [len(export.lines) for export in exports])
    lines = np.concatenate([export.lines for export in exports])
    return Places(tuple(export.source for export in exports), origins, lines)


def _misfits(exports: Sequence[Export], places: Places) -> Iterator[str]:
    for origin, export in enumerate(exports):
        if export.misfits.any():
            own = places.where(places.origins == origin)
            yield from misfit_problems(export.misfits, own, len(export.names))


def _notes(exports: Sequence[Export]) -> tuple[str, ...]:
    """A note that holds for only some of the sources names them."""
    noted: dict[str, list[str]] = {}
    for export in exports:
        for note in export.notes:
            noted.setdefault(note, []).append(PurePath(export.source).name)
    return tuple(
        note if len(names) == len(exports) else f"{listing(names, 3)}: {note}"
        for note, names in noted.items()
    )
