"""One named column of cells, which can be read as numbers, as words or as ids."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset.values.cells import (
    NO_NUMBER,
    NO_WORD,
    Cells,
    Texts,
    as_text,
    is_text,
    matches,
    spell,
    spread,
    without,
)
from knnflow.dataset.values.numbers import Notation, Numbers, read_numbers
from knnflow.dataset.values.spelling import id_keys_of, in_order, meaning, usual_spellings
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.lazy import lazy

SPREADSHEET_ERROR = r"#(?:DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!|SPILL!|CALC!|WERT!|ZAHL!|NV|#+)"
_LAST_PART = r"(?:[_./ -][^_./ -]+|(\d)\pL)(?:\.\pL{2,4})?$"


@dataclass(frozen=True)
class Words:
    """A column as its different spellings. `codes` has shape (rows,), and missing is -1."""

    spellings: tuple[str, ...]
    codes: Ints

    def counts(self) -> dict[str, int]:
        counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.spellings))
        return dict(zip(self.spellings, counts.tolist(), strict=True))

    def present(self, markers: Collection[str] = (), real: Collection[str] = ()) -> "Words":
        """Without the spellings of a missing value."""
        return self.respelt(present_spellings(self.spellings, markers, real))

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


def present_spellings(
    texts: Iterable[str], markers: Collection[str], real: Collection[str]
) -> list[str | None]:
    """None for each text that means missing. One that only looks so is a value if it is `real`."""
    marked = set(map(meaning, markers))
    return [
        None
        if (text in NO_WORD and text not in real) or (marked and meaning(text) in marked)
        else unicodedata.normalize("NFC", text)
        for text in texts
    ]


@dataclass(frozen=True)
class Part:
    """A column's cells in one source."""

    cells: Cells
    notation: Notation


@dataclass(frozen=True)
class RawColumn:
    """A column as it was exported. `markers` stand for a missing value, beside the usual ones."""

    name: str
    parts: tuple[Part, ...]
    markers: tuple[str, ...] = ()
    holds_fractions: bool = False
    """Whether a workbook shows its numbers as percentages."""
    _numbers: dict[tuple[str, bool], Numbers] = field(default_factory=dict, init=False)

    @lazy
    def text(self) -> Cells:
        chunks = [chunk for part in self.parts for chunk in as_text(part.cells).chunks]
        return pa.chunked_array(chunks, pa.string())

    @lazy
    def present(self) -> Cells:
        """The text, with null for a missing cell."""
        return without(self.text, self._blanks)

    @lazy
    def has_text(self) -> bool:
        """Whether any cell has a spelling of its own, which a number that came as one has not."""
        return any(is_text(part.cells) for part in self.parts)

    @lazy
    def sample(self) -> Cells:
        """Some filled cells from all along the column."""
        blanks = self._blanks | NO_NUMBER
        cells = without(spread(self.text, 500), blanks).drop_null()
        if len(cells) < min(250, len(self.text) - 500):
            cells = spread(without(self.text, blanks).drop_null(), 500)
        return cells.filter(~matches(cells, SPREADSHEET_ERROR))

    @lazy
    def filled(self) -> int:
        if self.has_text:
            return len(self.present) - int(self.present.null_count)
        return len(self.numbers().known)

    @lazy
    def distinct(self) -> int:
        if self.has_text or self.numbers().high >= 2**53:
            return int(pc.count_distinct(without(self._coded.dictionary, self._blanks)).as_py())
        return len(self.numbers().levels)

    @lazy
    def spelt(self) -> Words:
        """Every cell as it is spelt, the missing ones too."""
        codes = self._coded.indices.to_numpy().astype(np.int64)
        return Words(tuple(self._coded.dictionary.to_pylist()), codes)

    @lazy
    def ids(self) -> Ints:
        """A code for each row, equal for the same id and in the ids' order. Missing is -1."""
        if not self.has_text and self.numbers().high < 2**53:
            values = self.numbers().values
            return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
        keys = id_keys_of(without(self._coded.dictionary, self._blanks | NO_NUMBER))
        found = keys.unique().drop_null()
        by_length = pa.table({"length": pc.utf8_length(found), "id": found})  # So 9 precedes 10.
        found = by_length.sort_by([("length", "ascending"), ("id", "ascending")])["id"]
        places = np.asarray(pc.index_in(keys, found.combine_chunks()).fill_null(-1), np.int64)
        return np.asarray(places[self._coded.indices.to_numpy()])

    def words(self, real: Collection[str] = ()) -> Words:
        return self.spelt.present(self.markers, real)

    def numbers(self, unit: str = "", bounds: bool = False) -> Numbers:
        if (unit, bounds) not in self._numbers:
            self._numbers[unit, bounds] = Numbers.joined(
                [read_numbers(p.cells, p.notation, self.markers, unit, bounds) for p in self.parts]
            )
        return self._numbers[unit, bounds]

    def texts(self) -> Texts:
        """The cells as they are written, without outer spaces."""
        texts: Texts = self.text.to_numpy()
        return texts

    def cell(self, row: int) -> str:
        for part in self.parts:
            if row < len(part.cells):
                break
            row -= len(part.cells)
        return spell(part.cells[row].as_py()).strip()

    def where(self, kept: Bools) -> "RawColumn":
        masks = np.split(kept, np.cumsum([len(part.cells) for part in self.parts])[:-1])
        pairs = zip(self.parts, masks, strict=True)
        return replace(self, parts=tuple(Part(p.cells.filter(m), p.notation) for p, m in pairs))

    @property
    def has_stems(self) -> bool:
        return bool(matches(self.sample, f".+{_LAST_PART}").any())

    def stems(self) -> "RawColumn":
        """The ids without a last part that may number one patient's samples: S01_3 as S01."""
        return self._with_text(pc.replace_substring_regex(self.text, _LAST_PART, r"\1"))

    def filled_down(self) -> "RawColumn":
        """Each blank as the nearest cell above it."""
        return self._with_text(pc.fill_null_forward(self.present))

    @lazy
    def _coded(self) -> pa.DictionaryArray:
        return self.text.combine_chunks().dictionary_encode()

    @property
    def _blanks(self) -> frozenset[str]:
        return NO_WORD.union(self.markers)

    def _with_text(self, text: Cells) -> "RawColumn":
        return RawColumn(self.name, (Part(text, Notation(".")),), self.markers)
