"""Columns of cells. A column is an Arrow array of text or, if its format says so, of numbers."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knnflow.model.cases import Bools

Cells: TypeAlias = pa.ChunkedArray
Texts = NDArray[np.object_]


def _in_usual_cases(*markers: str) -> frozenset[str]:
    return frozenset({*markers, *map(str.lower, markers), *map(str.upper, markers)})


# `None`, `Unknown`, `-` and `Na` can be real categories, and `none` among numbers can mean zero.
NO_WORD = _in_usual_cases("", "?", ".", "NA", "N/a", "n.a.", "#N/A", "<NA>", "NaN", "NaT", "Null")
NO_NUMBER = NO_WORD | _in_usual_cases("Na", "-", "--", "\u2013", "\u2014", "Missing", "Unknown")


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def as_text(cells: Cells) -> Cells:
    """The cells as text without outer spaces. A missing cell is empty."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # Whole numbers go by way of integers, or a long id would gain an exponent.
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        integers = pc.if_else(whole, cells, None).cast(pa.int64(), safe=False)
        cells = pc.if_else(whole, integers.cast(pa.string()), cells.cast(pa.string()))
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def is_blank(cells: Cells) -> bool:
    return bool(pc.all(pc.equal(as_text(cells), "")).as_py())


def without(text: Cells, markers: Iterable[str]) -> Cells:
    return pc.if_else(pc.is_in(text, pa.array(markers, pa.string())), None, text)


def matches(text: Cells, pattern: str) -> Bools:
    """Which cells match the whole of a regular expression."""
    return bools(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def bools(mask: Cells) -> Bools:
    return np.asarray(mask.fill_null(False), dtype=np.bool_)


def spread(cells: Cells, count: int) -> Cells:
    """At most this many cells, from all along the column."""
    if len(cells) <= count:
        return cells
    # Short slices cost nothing, whereas picking cells would first join the column's chunks.
    starts = np.linspace(0, len(cells) - count // 10, 10, dtype=int)
    pieces = [piece for start in starts for piece in cells.slice(start, count // 10).chunks]
    return pa.chunked_array([pa.concat_arrays(pieces)])


def spell(value: object) -> str:
    """A spreadsheet's or a DataFrame's value, as a person would type it."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def cells_of(values: Sequence[object]) -> Cells:
    """Python values as a column."""
    kinds = set(map(type, values))
    if kinds <= {str}:
        return pa.chunked_array([pa.array(values, pa.string())])
    if kinds <= {float, str} and not any(isinstance(value, str) and value for value in values):
        numbers = [None if value == "" else value for value in values]
        return pa.chunked_array([pa.array(numbers, pa.float64())])
    return pa.chunked_array([pa.array(map(_spell_among_text, values), pa.string())])


def _spell_among_text(value: object) -> str:
    """A true 1.234 is spelt 1234e-3, which no decimal comma in the text around it can alter."""
    if isinstance(value, float) and math.isfinite(value) and not value.is_integer():
        sign, digits, exponent = Decimal(str(value)).as_tuple()
        return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
    return spell(value)
