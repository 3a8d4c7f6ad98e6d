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

_GAPS = " \u00a0\u202f\u2009'\u2019"
_THOUSANDS = {".": ",", ",": "."}
_BOUND = r"[<>≤≥]=?\s*"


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
    """A cell that is `unreadable` is NaN, as a missing one is. Each `doubtful` is unreadable."""

    values: Floats
    unreadable: Bools
    doubtful: Bools


def notation_of(columns: Sequence[Cells], delimiter: str | None, chosen: str | None) -> Notation:
    """Go by the cells that can be read in one way only. A file has one decimal mark."""
    if chosen:
        return Notation(chosen)
    count = max(20, 20_000 // max(len(columns), 1))
    pieces = [piece for c in columns if is_text(c) for piece in spread(c, count).chunks]
    sample = as_text(pa.chunked_array(pieces, pa.string()).combine_chunks())
    sample = pc.replace_substring_regex(sample, _AROUND_A_NUMBER, "")
    by_point, by_comma = (matches(sample, _PATTERNS[mark]) for mark in ".,")
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    if points == commas == 0:
        return Notation(".,", ".," if delimiter == ";" else ",")
    if points >= commas:
        return Notation(".", "," if commas else "")
    points_group = delimiter == ";" or (by_comma & matches(sample, r".*\..*[.,].*")).any()
    return Notation(",", "" if points_group and not points else ".")


def unit_of(sample: Cells) -> str:
    """The unit that goes with nearly every number in a column, if one does."""
    found = (_UNIT.fullmatch(cell) for cell in sample.to_pylist() if not is_number(cell))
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
        text = without(as_text(cells), NO_NUMBER)
        if markers:
            marked = pc.is_in(pc.utf8_lower(text), pa.array([m.lower() for m in markers]))
            text = pc.if_else(marked, None, text)
        numbers = (_cast(text) if plain else None) or _parse(text, notation, unit, bounds)
    codes = [_marker_value(marker) for marker in markers if is_number(marker)]
    if not codes:
        return numbers
    values = np.where(np.isin(numbers.values, codes), np.nan, numbers.values)
    return Numbers(values, numbers.unreadable, numbers.doubtful)


def _cast(cells: Cells) -> Numbers | None:
    """The quick way, for a column of plain numbers. A failed cast is slow, so try a few first."""
    try:
        cells[:100].cast(pa.float64(), safe=False)
        values = cells.cast(pa.float64(), safe=False).to_numpy()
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
    if unit:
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


def _marker_value(marker: str) -> float:
    return float(_parse(pa.chunked_array([[marker]]), Notation(".,"), "", False).values[0])
