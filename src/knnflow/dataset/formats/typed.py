"""Columns that come with names and types, made into what the same table would be as text."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset import limits
from knnflow.dataset.formats.heading import Heading
from knnflow.dataset.values.cells import Cells, as_text, cells_of
from knnflow.errors import InputError

_TICKS_IN_A_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
# Larger powers of ten are not exact as floats.
_POWERS_OF_TEN = 10.0 ** np.arange(23)


def heading_of(labels: Sequence[object], name: str) -> Heading:
    limits.COLUMNS.check(len(labels), name)
    if not labels:
        raise InputError(f"{name} has no columns. Check that the export finished.")
    return Heading(tuple(" ".join(str(label).split()) for label in labels), len(labels))


def raw_cells(cells: Cells) -> Cells:
    """Whatever is not an integer or a float becomes text."""
    kind = cells.type
    if pa.types.is_float64(kind) or pa.types.is_integer(kind):
        return cells
    if pa.types.is_dictionary(kind):
        decoded = [chunk.dictionary_decode() for chunk in cells.chunks]
        return raw_cells(pa.chunked_array(decoded, kind.value_type))
    if pa.types.is_floating(kind):
        return _as_typed(cells)
    if pa.types.is_decimal(kind):  # Whole ones stay text, since a float would round a long id.
        return cells.cast(pa.string()).cast(pa.float64() if kind.scale else pa.string())
    if pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return with_unit(pc.divide(ticks, float(_TICKS_IN_A_DAY[kind.unit])), " days")
    if pa.types.is_boolean(kind):
        return pc.if_else(cells, "True", "False")
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return cells_of(cells.to_pylist())


def with_unit(numbers: Cells, unit: str) -> Cells:
    return pc.if_else(
        numbers.is_valid(), pc.binary_join_element_wise(as_text(numbers), unit, ""), None
    )


def _as_typed(cells: Cells) -> Cells:
    """Single-precision numbers as they were typed: 99.9, where widening gives 99.90000153.

    A number is rounded to seven digits, or six, if single precision cannot tell it from that.
    """
    narrow = cells.to_numpy()
    wide = narrow.astype(np.float64)
    with np.errstate(all="ignore"):
        magnitude = np.log10(np.abs(wide))
        whole_digits = np.floor(np.nan_to_num(magnitude, posinf=0, neginf=0)).astype(np.intp) + 1
        for digits in (7, 6):
            scale = _POWERS_OF_TEN.take(digits - whole_digits, mode="clip")
            rounded = np.rint(wide * scale) / scale
            np.copyto(wide, rounded, where=rounded.astype(narrow.dtype) == narrow)
    return pa.chunked_array([pa.array(wide, from_pandas=True)])
