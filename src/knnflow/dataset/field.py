"""One named column, to be read as numbers, as words or as plain text."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset.values.cells import NO_WORD, Cells, Texts, as_text, spell, without
from knnflow.dataset.values.numbers import Notation, Numbers, read_numbers
from knnflow.dataset.values.spelling import in_order, meaning, usual_spellings
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.names import find

EVERY_COLUMN = "*"


@dataclass(frozen=True)
class Words:
    """`codes` has shape (rows,) and indexes `spellings`. Missing is -1."""

    spellings: tuple[str, ...]
    codes: Ints

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.spellings))
        return dict(zip(self.spellings, counts.tolist(), strict=True))

    def merged(self) -> "Words":
        """Each value in its commonest spelling, and in an order that the rows do not affect."""
        usual = usual_spellings(self.counts())
        return self.respelt([usual[text] for text in self.spellings])

    def respelt(self, spellings: Sequence[str | None]) -> "Words":
        """Each spelling replaced by another, or made missing by None."""
        kept = in_order({text for text in spellings if text is not None})
        places: dict[str | None, int] = {text: place for place, text in enumerate(kept)}
        codes = np.array([*(places.get(text, -1) for text in spellings), -1], dtype=np.int64)
        return Words(kept, codes[self.codes])

    def as_floats(self, values: Iterable[float] | None = None) -> Floats:
        """A value for each spelling, by default its code, laid out by row."""
        chosen = range(len(self.spellings)) if values is None else values
        return np.array([*chosen, np.nan], dtype=np.float64)[self.codes]

    def as_texts(self) -> Texts:
        return np.array([*self.spellings, ""], dtype=object)[self.codes]


@dataclass(frozen=True)
class Part:
    """A column's cells in one source."""

    cells: Cells
    notation: Notation


@dataclass(frozen=True)
class Field:
    """`markers` are the values, beside the usual ones, that stand for a missing one."""

    name: str
    parts: tuple[Part, ...]
    markers: tuple[str, ...] = ()

    @cached_property
    def text(self) -> Cells:
        chunks = [chunk for part in self.parts for chunk in as_text(part.cells).chunks]
        return pa.chunked_array(chunks, pa.string())

    @cached_property
    def present(self) -> Cells:
        """The text, with null for a missing cell."""
        return without(self.text, NO_WORD.union(self.markers))

    @cached_property
    def distinct(self) -> int:
        return int(pc.count_distinct(self.present).as_py())

    def numbers(self, unit: str = "", bounds: bool = False) -> Numbers:
        parts = [read_numbers(p.cells, p.notation, self.markers, unit, bounds) for p in self.parts]
        if len(parts) == 1:
            return parts[0]
        return Numbers(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.unreadable for part in parts]),
            np.concatenate([part.doubtful for part in parts]),
        )

    def words(self, real: Collection[str] = ()) -> Words:
        """The cells as they are spelt. One that looks missing is a value if it is in `real`."""
        found = self.text.unique()
        codes = np.asarray(pc.index_in(self.text, found), dtype=np.int64)
        blanks, marked = NO_WORD.difference(real), set(map(meaning, self.markers))
        texts = [unicodedata.normalize("NFC", text) for text in found.to_pylist()]
        kept = [None if text in blanks or meaning(text) in marked else text for text in texts]
        return Words(tuple(texts), codes).respelt(kept)

    def cell(self, row: int) -> str:
        for part in self.parts:
            if row < len(part.cells):
                break
            row -= len(part.cells)
        return spell(part.cells[row].as_py()).strip()

    def where(self, kept: Bools) -> "Field":
        masks = np.split(kept, np.cumsum([len(part.cells) for part in self.parts])[:-1])
        pairs = zip(self.parts, masks, strict=True)
        return replace(self, parts=tuple(Part(p.cells.filter(m), p.notation) for p, m in pairs))


def markers_by_column(
    missing: Mapping[str, Sequence[str]], names: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The setting `read.missing`, under the table's own names."""
    markers: dict[str, tuple[str, ...]] = {}
    for wanted, values in missing.items():
        for name in names if wanted == EVERY_COLUMN else [find(wanted, names, "read.missing")]:
            markers[name] = (*markers.get(name, ()), *(value.strip() for value in values))
    return markers
