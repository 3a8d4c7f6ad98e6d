"""Columns that come with types, made into what the same table would be as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset.values.cells import Cells, as_text, cells_of

_TICKS_IN_A_DAY = {"s": 86_400.0, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_SINGLE_PRECISION_BITS = 24
# For each count of binary places, the largest power of ten that they resolve. 1e22 is the last
# that a float holds exactly.
_DECIMAL_SCALES = np.array([10 ** (len(str(2**bits)) - 1) for bits in range(77)], np.float64)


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
        days = as_text(pc.divide(ticks, _TICKS_IN_A_DAY[kind.unit]))
        return pc.if_else(cells.is_valid(), pc.binary_join_element_wise(days, "days", " "), None)
    if pa.types.is_boolean(kind):
        return pc.if_else(cells, "True", "False")
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        return cells_of(cells.to_pylist())


def _as_typed(cells: Cells) -> Cells:
    """Single-precision numbers as they were typed: 99.9, where widening gives 99.90000153.

    Each is rounded to the decimals that its precision resolves, if that leaves it the same number.
    Going by way of text would take ten times as long.
    """
    narrow = cells.to_numpy()
    scale = _DECIMAL_SCALES.take(_SINGLE_PRECISION_BITS - np.frexp(narrow)[1], mode="clip")
    rounded = np.rint(narrow * scale) / scale
    wide = np.where(rounded.astype(np.float32) == narrow, rounded, narrow)
    return pa.chunked_array([pa.array(wide, from_pandas=True)])
