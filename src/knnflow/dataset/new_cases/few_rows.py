"""A few cases in a DataFrame, decoded cell by cell, as an application sends them.

Arrow's work on each column would cost more than the prediction. Only cells whose meaning needs no
parsing are taken here: on meeting any other, the whole frame is left to the general reader.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from knnflow.dataset.decode import category_codes
from knnflow.dataset.formats.heading import heading_of
from knnflow.dataset.formats.sheet import Sheet
from knnflow.dataset.new_cases.batch import Batch
from knnflow.dataset.new_cases.matching import match_columns
from knnflow.dataset.raw.naming import renamed
from knnflow.dataset.spec import ColumnSpec, TableSpec
from knnflow.dataset.values.numbers import marker_values
from knnflow.model.cases import LARGEST_NUMBER, Cases, Column
from knnflow.model.lazy import lazy
from knnflow.model.names import key

_MOST_ROWS, _MOST_LAYOUTS, _MOST_SPELLINGS = 32, 16, 1024
_EXACT_NUMBERS = frozenset({float, int, np.float64, np.int64, np.int32})
"""Single precision is not among them, since the general reader rounds it as it was typed."""

Decoder = Callable[[object], float]


class _NotPlainError(Exception):
    """A cell that only the general reader can decode, or word an error for."""


@dataclass(frozen=True)
class _Layout:
    """Where a frame has the model's columns and the id."""

    places: list[int]
    id_column: str | None
    id_place: int | None


class FewRows:
    """Remembers the layouts and spellings that it has met, since the next call has the same."""

    def __init__(self, columns: tuple[Column, ...], spec: TableSpec) -> None:
        self._columns, self._spec = columns, spec
        self._layout = lru_cache(_MOST_LAYOUTS)(self._find_layout)

    @lazy
    def _decoders(self) -> list[Decoder]:
        return [_decoder(self._spec[column.name]) for column in self._columns]

    def __reduce__(self) -> tuple[object, ...]:
        return FewRows, (self._columns, self._spec)

    def batch(self, frame: object) -> Batch | None:
        if not isinstance(frame, pd.DataFrame) or not 0 < len(index := frame.index) <= _MOST_ROWS:
            return None
        # Every public way to a row's cells takes several times as long as all the rest. Should
        # pandas drop this private one, the general reader takes over.
        column_arrays = getattr(frame, "_iter_column_arrays", None)
        if column_arrays is None or index.nlevels > 1 or index.name is not None:
            return None
        if (layout := self._layout(tuple(frame.columns.tolist()))) is None:
            return None
        arrays, id_place = list(column_arrays()), layout.id_place
        rows, pairs = range(len(index)), list(zip(self._decoders, layout.places, strict=True))
        try:
            values = [[decode(arrays[place][row]) for decode, place in pairs] for row in rows]
            ids = None if id_place is None else [_text(arrays[id_place][row]) for row in rows]
        except _NotPlainError:
            return None
        cases = Cases(self._columns, np.array(values))
        return Batch(cases, layout.id_column, None if ids is None else np.array(ids, object))

    def _find_layout(self, labels: tuple[object, ...]) -> _Layout | None:
        specs = [self._spec[column.name] for column in self._columns]
        is_named = all(isinstance(label, str) and not label.isdigit() for label in labels)
        if not is_named or any(spec.rule or spec.unit == "%" for spec in specs):
            return None
        heading = renamed(
            Sheet(heading_of(labels, "DataFrame"), iter(())), self._spec.rename
        ).heading
        match = match_columns(
            heading, False, [spec.name for spec in specs], self._spec, "DataFrame"
        )
        id_column = match.id_column(self._spec)
        places = [match.places[key(spec.name)] for spec in specs]
        return _Layout(places, id_column, match.place(id_column))


def _decoder(spec: ColumnSpec) -> Decoder:
    if spec.categories is not None:
        code = lru_cache(_MOST_SPELLINGS)(lambda text: float(category_codes([text], spec)[0]))
        return lambda cell: code(_text(cell))
    missing = {*spec.missing_codes, *marker_values(spec.markers)}

    def number(cell: Any) -> float:
        if type(cell) in _EXACT_NUMBERS and not abs(value := float(cell)) > LARGEST_NUMBER:
            return math.nan if value in missing else value
        if cell is None or cell is pd.NA:
            return math.nan
        raise _NotPlainError

    return number


def _text(cell: object) -> str:
    if isinstance(cell, str) and not cell.startswith("#"):  # That may be a spreadsheet's error.
        return cell.strip()
    if isinstance(cell, int | np.integer | np.bool_):
        return str(cell)
    if cell is None or cell is pd.NA or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    raise _NotPlainError
