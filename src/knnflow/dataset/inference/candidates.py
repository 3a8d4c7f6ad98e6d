"""The columns that could tie a patient's rows together, each in every form that it could take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from knnflow.dataset.inference.identifiers import is_measure_name, is_whole
from knnflow.dataset.inference.resemblance import RankedRows, Resemblance
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import ASKED, ColumnSpec, PatientForm, TableSpec
from knnflow.dataset.values.column import RawColumn
from knnflow.model.cases import Floats, Ints

FEWEST_PATIENTS, FEWEST_REPEATS = 6, 4
_MOST_WHOLE, _MOST_FRACTIONAL = 30, 3
"""So many of the columns of numbers are examined closely, after a quick look at all."""
_LARGEST_SMALL_MEASURE = 500
"""Ages, heights and pressures stay below this, and scattered ids seldom do."""


@dataclass(frozen=True)
class Candidate:
    """A column that may name patients. `codes` has an entry for each row, and NaN for a blank."""

    spec: ColumnSpec
    column: RawColumn
    form: PatientForm
    codes: Floats

    def resemblance(self, ranked: RankedRows) -> Resemblance:
        return ranked.resemblance(self.spec.name, self.codes[ranked.rows])

    @property
    def is_numbering(self) -> bool:
        """Words, or whole numbers that have no gaps, rise down the file or are taken for ids."""
        if self.spec.type != "number":
            return self.spec.type != "date"
        if not is_whole(self.column, self.spec):
            return False
        numbers = self.column.numbers()
        has_gaps = self.column.distinct <= 0.9 * (numbers.high - numbers.low + 1)
        could_be_ages = 1 < numbers.low <= 100  # Those of many patients have no gaps either.
        if not (has_gaps or could_be_ages):
            return True
        rises = bool((np.diff(numbers.known) >= 0).all())
        return self._could_count and (rises or self.spec.reason not in ("", ASKED))

    @property
    def is_scattered(self) -> bool:
        """Large whole numbers, which may be ids or measurements."""
        return self._could_count and self.column.numbers().high > _LARGEST_SMALL_MEASURE

    @property
    def _could_count(self) -> bool:
        is_number = self.spec.type == "number"
        return (
            is_number and is_whole(self.column, self.spec) and not is_measure_name(self.spec.name)
        )


def candidates_in(
    raw: RawTable, spec: TableSpec, known: Mapping[str, PatientForm], ranked: RankedRows
) -> list[Candidate]:
    fractions, wholes, others = list[Candidate](), list[Candidate](), list[Candidate]()
    for column in spec.columns:
        if column.role in ("target", "time", "site") or column.type == "empty":
            continue
        cells, kind = raw.columns[column.name], others
        if column.role == "feature" and column.type == "number":
            kind = wholes if is_whole(cells, column) else fractions
        for form, codes in _forms(cells, column, may_be_id=kind is not fractions):
            if known.get(column.name) != form:
                kind.append(Candidate(column, cells, form, codes))
    for numbers, most in ((wholes, _MOST_WHOLE), (fractions, _MOST_FRACTIONAL)):
        others += [numbers[p] for p in ranked.most_promising([c.codes for c in numbers], most)]
    return [candidate for candidate in others if _repeats(candidate.codes[ranked.rows])]


def _forms(
    column: RawColumn, spec: ColumnSpec, may_be_id: bool
) -> Iterator[tuple[PatientForm, Floats]]:
    if spec.zero_one or (spec.categories and len(spec.categories) < FEWEST_PATIENTS):
        return
    is_number = spec.type == "number"
    codes = column.numbers(spec.unit, spec.bounds).values if is_number else _as_floats(column.ids)
    yield "value", codes
    if not may_be_id or spec.type == "date":
        return
    blank = np.isnan(codes)
    if not blank[0] and blank.mean() > 0.1 and column.distinct > 0.9 * column.filled:
        yield "run", np.cumsum(~blank, dtype=np.float64)
    if not is_number and spec.role != "feature" and column.has_stems:
        yield "stem", _as_floats(column.stems().ids)


def _as_floats(ids: Ints) -> Floats:
    return np.where(ids < 0, np.nan, ids)


def _repeats(codes: Floats) -> bool:
    known = codes[~np.isnan(codes)]
    distinct = len(np.unique(known))
    return distinct >= FEWEST_PATIENTS and len(known) - distinct >= FEWEST_REPEATS
