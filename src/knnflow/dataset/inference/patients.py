"""Finding which rows are one patient's, from the evidence of the other columns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from knnflow.dataset.decode import decode, patient_names
from knnflow.dataset.inference.identifiers import is_measure_name, is_whole
from knnflow.dataset.inference.near_copies import copy_links, find_copying
from knnflow.dataset.inference.witnesses import MOST_WITNESSES, Resemblance, Witnesses
from knnflow.dataset.linking import components, linked
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import ColumnSpec, PatientForm, TableSpec
from knnflow.dataset.values.column import RawColumn
from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.names import key

_FEWEST_PATIENTS, _FEWEST_REPEATS = 6, 4
_MOST_WHOLE, _MOST_FRACTIONAL = 30, 3
"""So many of the columns of numbers are examined closely, after a quick look at all."""
_FALSE_ALARMS = 0.005
_FEW_ROWS = 10
"""Up to this many rows for a value are usual for a patient, and more for a site or a diagnosis."""
_NEAR_COPIES, _ALIKE, _SOMEWHAT_ALIKE = 0.35, 0.6, 0.75
"""How far rows with an equal value differ, beside rows with adjacent values."""
_SAME_OUTCOME, _LIKE_OUTCOME = 0.25, 0.6
_LARGEST_SMALL_MEASURE = 500
"""Ages, heights and pressures stay below this, and scattered ids seldom do."""


@dataclass
class Patients:
    """The columns that tie rows together, those of them that are `ids`, and each row's group."""

    groups: Ints
    columns: dict[str, PatientForm] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    near_copies: int = 0

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def join(self, column: RawColumn, form: PatientForm) -> None:
        self.columns[column.name] = form
        codes = patient_names(column, form).ids
        if np.count_nonzero(codes >= 0) > codes.max() + 1:
            is_first = self.count == len(codes)
            self.groups = linked(codes) if is_first else linked(self.groups, codes)


@dataclass(frozen=True)
class _Candidate:
    """A column that may tie rows together. `codes` has an entry for each of the table's rows."""

    spec: ColumnSpec
    column: RawColumn
    form: PatientForm
    codes: Floats

    def resemblance(self, witnesses: Witnesses) -> Resemblance:
        return witnesses.resemblance(self.spec.name, self.codes[witnesses.rows])


def find_patients(raw: RawTable, spec: TableSpec, known: Mapping[str, PatientForm]) -> Patients:
    """Ids first, then near-copies, then measurements, each among the groups found so far.

    So a patient's age, which other patients share, joins no rows that an id already explains.
    """
    patients = Patients(np.arange(len(raw)))
    for name, form in known.items():
        patients.join(raw.columns[name], form)
    if not spec.target or not spec.features or len(raw) < 2 * _FEWEST_REPEATS:
        return patients
    columns, categories = _witness_columns(raw, spec)
    witnesses = Witnesses.of(columns, categories)
    candidates = _candidates(raw, spec, known, witnesses)
    sure = math.sqrt(2 * math.log(len(spec.columns) / _FALSE_ALARMS))
    found = [(c, c.resemblance(witnesses)) for c in candidates]
    found = [(c, r) for c, r in found if _shows_patients(r, sure)]
    found.sort(
        key=lambda pair: (
            -pair[1].explained * (1.1 if _is_numbering(pair[0]) else 1),
            key(pair[0].spec.name),
        )
    )
    for candidate, _ in found:
        if _is_id(candidate, patients, witnesses, sure):
            patients.join(candidate.column, candidate.form)
            patients.ids.add(candidate.spec.name)
    if copying := find_copying(witnesses.one_of_each(patients.groups).without_repeats()):
        everyone = Witnesses.of(columns, categories, everyone=True).one_of_each(patients.groups)
        before, copies = patients.count, components(len(raw), *copy_links(everyone, copying))
        patients.groups = linked(patients.groups, copies)
        patients.near_copies = before - patients.count
    for candidate, _ in found:
        apart = candidate.resemblance(witnesses.one_of_each(patients.groups).without_repeats())
        if (
            _shows_patients(apart, sure)
            and apart.outcome.ratio < _LIKE_OUTCOME
            and apart.features.z > sure
            and apart.rows_per_value <= _FEW_ROWS
        ):
            patients.join(candidate.column, candidate.form)
    return patients


def _shows_patients(found: Resemblance, sure: float) -> bool:
    features, outcome = found.features, found.outcome
    is_small = found.rows_per_value <= _FEW_ROWS
    has_one_outcome = outcome.ratio < _SAME_OUTCOME and outcome.z > sure
    if features.z < sure:
        return is_small and has_one_outcome
    if has_one_outcome:
        return is_small or features.ratio < _SOMEWHAT_ALIKE
    if not is_small:
        return max(features.ratio, found.typical_ratio) < _NEAR_COPIES
    has_like_outcome = outcome.ratio < _LIKE_OUTCOME and outcome.z > sure / 2
    return found.typical_ratio < (_SOMEWHAT_ALIKE if has_like_outcome else _ALIKE)


def _is_id(candidate: _Candidate, patients: Patients, witnesses: Witnesses, sure: float) -> bool:
    """Whether a column that shows patients names them, and does not merely describe them."""
    spec, is_first = candidate.spec, patients.count == len(patients.groups)
    if spec.type == "date" or spec.name in patients.ids:
        return False
    if not _is_numbering(candidate):
        # A wide scatter of whole numbers is an id only for want of a better one.
        is_scattered = (
            is_whole(candidate.column, spec)
            and candidate.column.numbers().high > _LARGEST_SMALL_MEASURE
        )
        if not (is_first and is_scattered) or is_measure_name(spec.name):
            return False
        return _shows_patients(candidate.resemblance(witnesses.without_repeats()), sure)
    apart = candidate.resemblance(witnesses.one_of_each(patients.groups))
    is_second_name = apart.rows_per_value < 1.05 and candidate.form == "value"
    return is_second_name or _shows_patients(apart, sure)


def _is_numbering(candidate: _Candidate) -> bool:
    """Words, or whole numbers that run without gaps, rise down the file or are taken for ids."""
    spec, column = candidate.spec, candidate.column
    if spec.type != "number":
        return spec.type != "date"
    if not is_whole(column, spec) or is_measure_name(spec.name):
        return False
    numbers = column.numbers()
    is_dense = column.distinct > 0.9 * (numbers.high - numbers.low + 1)
    is_dense &= not 1 < numbers.low <= 100  # Many patients' ages have no gaps either.
    return is_dense or bool((np.diff(numbers.known) >= 0).all()) or bool(spec.reason)


def _witness_columns(raw: RawTable, spec: TableSpec) -> tuple[dict[str, Floats], list[bool]]:
    features = sorted(spec.features, key=lambda column: key(column.name))
    places = thinned(np.arange(len(features)), MOST_WITNESSES)
    chosen = [*(features[place] for place in places), spec[spec.target]]
    values = {c.name: decode(raw.columns[c.name], c, raw.places).values for c in chosen}
    return values, [column.categories is not None for column in chosen]


def _candidates(
    raw: RawTable, spec: TableSpec, known: Mapping[str, PatientForm], witnesses: Witnesses
) -> list[_Candidate]:
    usable = [
        c for c in spec.columns if c.role not in ("target", "time", "site") and c.type != "empty"
    ]
    fractions, wholes, others = [], [], list[_Candidate]()
    for column in usable:
        cells = raw.columns[column.name]
        kind = others
        if column.role == "feature" and column.type == "number":
            kind = wholes if is_whole(cells, column) else fractions
        forms = _forms(cells, column, may_number=kind is not fractions)
        kind += [
            _Candidate(column, cells, *found)
            for found in forms
            if known.get(column.name) != found[0]
        ]
    for numbers, most in ((wholes, _MOST_WHOLE), (fractions, _MOST_FRACTIONAL)):
        others += [numbers[p] for p in witnesses.most_promising([c.codes for c in numbers], most)]
    return [candidate for candidate in others if _repeats(candidate.codes[witnesses.rows])]


def _forms(
    column: RawColumn, spec: ColumnSpec, may_number: bool
) -> Iterator[tuple[PatientForm, Floats]]:
    """Each way in which the column could name patients, as codes with NaN for a blank."""
    if spec.zero_one or len(spec.categories or range(_FEWEST_PATIENTS)) < _FEWEST_PATIENTS:
        return
    is_number = spec.type == "number"
    codes = column.numbers(spec.unit, spec.bounds).values if is_number else _as_floats(column.ids)
    yield "value", codes
    if not may_number or spec.type == "date":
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
    return distinct >= _FEWEST_PATIENTS and len(known) - distinct >= _FEWEST_REPEATS
