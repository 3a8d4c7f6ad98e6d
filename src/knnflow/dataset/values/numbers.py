"""Numbers as people write them: decimal commas, thousands separators, exponents and units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset.values.cells import (
    NO_NUMBER,
    Cells,
    as_text,
    bools,
    is_text,
    matches,
    spread,
    without,
)
from knnflow.model.cases import Bools, Floats
from knnflow.model.lazy import lazy

FRACTION = "100%"
"""The unit of a workbook's column that shows 0.62 as 62%. Either may be written, for 0.62."""

_GAPS = " \u00a0\u202f\u2009'\u2019"
_THOUSANDS = {".": ",", ",": "."}
_BOUND = r"[<>≤≥]=?\s*"
_FEWEST_TELLING_ROWS = 2
"""The rows that must show a file's decimal mark, so that no lone row decides another's value."""
_CELLS_AT_ONCE = 1 << 15
"""Short columns are read together, since each call to Arrow costs as much as 500 cells."""


def _pattern(mark: str) -> str:
    groups = rf"[1-9]\d{{0,2}}(?:[{_THOUSANDS[mark]}{_GAPS}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{_THOUSANDS[mark]}]\d\d)+[{_THOUSANDS[mark]}]\d{{3}}"
    digits = rf"(?:\d+|{groups}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[+\-−]?(?:(?:{digits})(?:[eE][+\-]?\d+)?|(?i:inf|infinity))"  # noqa: RUF001


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
NUMBER = "(?:{}|{})".format(*_PATTERNS.values())
QUANTITY = rf"(?:{_BOUND}|[~$€£]\s*)?{NUMBER}(?:\s*[%$€£]|\s+\S+|\pL{{2}}\S*|°\S*)?"
"""A number, perhaps with a bound before it or a unit after it."""

_AROUND_A_NUMBER = r"^[$€£<>≤≥=]+\s*|\s*[%°$€£]\S*$|\s+/?\pL\S*$|\pL\pL\S*$"
_ONE_NUMBER = re.compile(NUMBER)
_UNIT = re.compile(
    rf"(?:{_BOUND})?{NUMBER}(?:\s*([%$€£]|°\S*|[^\W\d]{{2}}\S*)|\s+(/?[^\W\d]\S*))"
    rf"|([$€£])\s*{NUMBER}"
)


def is_number(text: str) -> bool:
    return _ONE_NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Notation:
    """A file's possible decimal marks, and the marks that leave a cell like 1,234 in doubt."""

    marks: str
    doubtful: str = ""

    def notes(self) -> tuple[str, ...]:
        return ("Read numbers with decimal commas.",) if self.marks == "," else ()


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers. An `unreadable` cell is NaN, and each `doubtful` is unreadable."""

    values: Floats
    unreadable: Bools
    doubtful: Bools

    @staticmethod
    def joined(parts: "Sequence[Numbers]") -> "Numbers":
        if len(parts) == 1:
            return parts[0]
        arrays = zip(*((p.values, p.unreadable, p.doubtful) for p in parts), strict=True)
        return Numbers(*map(np.concatenate, arrays))

    @lazy
    def all_readable(self) -> bool:
        return not self.unreadable.any()

    @lazy
    def low(self) -> float:
        return float(np.fmin.reduce(self.values, initial=np.nan))

    @lazy
    def high(self) -> float:
        return float(np.fmax.reduce(self.values, initial=np.nan))

    @property
    def known(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @lazy
    def levels(self) -> Floats:
        """The different values, in order."""
        return np.unique(self.known)

    @lazy
    def are_whole(self) -> bool:
        if not (self.low.is_integer() and self.high.is_integer()):
            return False
        return not any((np.floor(some) < some).any() for some in (self.values[:100], self.values))


def notation_of(columns: Sequence[Cells], delimiter: str | None, chosen: str | None) -> Notation:
    """Go by the cells that can be read in one way only. A file has one decimal mark."""
    if chosen:
        return Notation(chosen)
    count = max(20, 20_000 // max(len(columns), 1))
    texts = [spread(column, count) for column in columns[:2000] if is_text(column)]
    sample = as_text(_end_to_end(texts))
    sample = pc.replace_substring_regex(sample, _AROUND_A_NUMBER, "")
    by_point, by_comma = (matches(sample, _PATTERNS[mark]) for mark in ".,")
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    telling_rows = (by_point != by_comma).reshape(len(texts), -1).any(axis=0) if texts else []
    if sum(telling_rows) < min(_FEWEST_TELLING_ROWS, max(len(telling_rows), 1)):
        return Notation(".,", ".," if delimiter == ";" else ",")
    if points >= commas:
        return Notation(".", "," if commas else "")
    points_group = delimiter == ";" or (by_comma & matches(sample, r".*\..*[.,].*")).any()
    return Notation(",", "" if points_group and not points else ".")


def unit_of(sample: Cells) -> str:
    """The unit that goes with nearly every number in a column, if one does."""
    others = sample.filter(matches(sample, r".*\d.*") & ~matches(sample, NUMBER))
    found = map(_UNIT.fullmatch, others.to_pylist())
    units = Counter(match[1] or match[2] or match[3] for match in found if match)
    return next((unit for unit, count in units.items() if count >= 0.8 * len(sample)), "")


def read_numbers(
    cells: Cells,
    notation: Notation,
    markers: Sequence[str] = (),
    unit: str = "",
    bounds: bool = False,
) -> Numbers:
    """Correctly rounded numbers. With `bounds`, `<0.5` is read as 0.5."""
    plain = not unit and "." in notation.marks and "." not in notation.doubtful
    numbers = _cast(cells) if plain or (unit != "%" and not is_text(cells)) else None
    if numbers is None:
        spelt = cells.combine_chunks().dictionary_encode(null_encoding="encode")
        text = without(as_text(pa.chunked_array([spelt.dictionary])), NO_NUMBER)
        if markers:
            marked = pc.is_in(pc.utf8_lower(text), pa.array([m.lower() for m in markers]))
            text = pc.if_else(marked, None, text)
        each = (_cast(text) if plain else None) or _parse(text, notation, unit, bounds)
        rows = spelt.indices.to_numpy()
        numbers = Numbers(each.values[rows], each.unreadable[rows], each.doubtful[rows])
    if not (codes := marker_values(markers)):
        return numbers
    values = np.where(np.isin(numbers.values, codes), np.nan, numbers.values)
    return Numbers(values, numbers.unreadable, numbers.doubtful)


def marker_values(markers: Sequence[str]) -> list[float]:
    """The numbers among the markers of a missing value."""
    if not (numbers := list(filter(is_number, markers))):
        return []
    return list(_parse(pa.chunked_array([numbers]), Notation(".,"), "", False).values.tolist())


def plain_numbers(columns: Sequence[Cells], notation: Notation) -> list[Floats | None]:
    """The values of equally long text columns, or None for one whose spelling may matter."""
    found: list[Floats | None] = []
    step = max(1, _CELLS_AT_ONCE // max(len(columns[0]), 1)) if columns else 1
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        cells = _end_to_end(some)
        numbers = read_numbers(cells, notation)
        special = numbers.unreadable | (np.abs(numbers.values) >= 2**53) | is_padded(cells)
        is_special = np.logical_or.reduce(special.reshape(len(some), -1), axis=1)
        pairs = zip(numbers.values.reshape(len(some), -1), is_special.tolist(), strict=True)
        found += [None if spelt else values for values, spelt in pairs]
    return found


def is_padded(text: Cells) -> Bools:
    """Which cells start with a zero and another digit, as codes do."""
    found = [np.zeros(0, np.bool_)]
    # Every cell of a file passes here, and Arrow's own tests of text take five times as long.
    for chunk in text.chunks:
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int32)[chunk.offset :][: len(chunk) + 1]
        letters = np.frombuffer(data or b" ", np.uint8)
        first, second = (
            letters[skipped:].take(ends[:-1], mode="clip") if len(letters) > 1 else 0
            for skipped in (0, 1)
        )
        found.append(
            (np.diff(ends) > 1) & (first == ord("0")) & (second >= ord("0")) & (second <= ord("9"))
        )
    return np.concatenate(found)


def _end_to_end(columns: Sequence[Cells]) -> Cells:
    chunks = [chunk for column in columns for chunk in column.chunks]
    return pa.chunked_array([pa.concat_arrays(chunks)] if len(chunks) > 1 else chunks, pa.string())


def _cast(cells: Cells) -> Numbers | None:
    """The quick way, for a column of plain numbers. A failed cast is slow, so try a few first."""
    try:
        if is_text(cells):
            if pc.min(lengths := pc.binary_length(cells)).as_py() == 0:
                cells = pc.if_else(pc.equal(lengths, 0), None, cells)
            cells[:100].cast(pa.float64(), safe=False)
        is_float = pa.types.is_float64(cells.type)
        values = (cells if is_float else cells.cast(pa.float64(), safe=False)).to_numpy()
    except pa.ArrowInvalid:
        return None
    none = np.zeros(len(values), dtype=np.bool_)
    return Numbers(values, none, none)


def _parse(text: Cells, notation: Notation, unit: str, bounds: bool) -> Numbers:
    present = bools(text.is_valid())
    if bounds:
        text = pc.replace_substring_regex(text, f"^{_BOUND}", "")
    if unit == "%":
        # Beside 5%, a bare 0.05 may mean the same or a hundredth of it.
        text = pc.if_else(pc.ends_with(text, unit), text, None)
    if unit == FRACTION:
        text = pc.replace_substring_regex(text, r"\s*%$", "e-2")
    elif unit:
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, _either_end(unit), ""))
    doubtful = np.zeros(len(text), dtype=np.bool_)
    if notation.doubtful:
        doubtful = matches(text, rf"[+\-]?[1-9]\d{{0,2}}[{notation.doubtful}]\d{{3}}")
    values = np.full(len(text), np.nan)
    for mark in notation.marks:
        fits = matches(text, _PATTERNS[mark]) & ~doubtful & np.isnan(values)
        values[fits] = _to_floats(text.filter(fits), mark)
    return Numbers(values, present & np.isnan(values), doubtful)


def _either_end(unit: str) -> str:
    literal = "".join(rf"\x{{{ord(character):x}}}" for character in unit)
    return f"^{literal}|{literal}$"


def _to_floats(text: Cells, mark: str) -> Floats:
    digits = pc.replace_substring_regex(text, f"[{_THOUSANDS[mark]}{_GAPS}]", "")
    plain = pc.replace_substring(pc.replace_substring(digits, mark, "."), "\u2212", "-")
    return np.asarray(plain.cast(pa.float64()))
