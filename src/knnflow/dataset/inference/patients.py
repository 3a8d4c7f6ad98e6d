"""Finding which rows are one patient's, from the evidence of the other columns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from knnflow.dataset.decode import decode, patient_names
from knnflow.dataset.inference.candidates import (
    FEWEST_PATIENTS,
    FEWEST_REPEATS,
    Candidate,
    candidates_in,
)
from knnflow.dataset.inference.near_copies import are_pasted, copy_links, find_copying
from knnflow.dataset.inference.resemblance import MOST_COMPARED_COLUMNS, RankedRows, Resemblance
from knnflow.dataset.linking import components, linked
from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import PatientForm, TableSpec
from knnflow.dataset.values.column import RawColumn
from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.names import key

_FALSE_ALARMS = 0.005
_FEW_ROWS = 10
"""Up to this many rows for a value are usual for a patient, and more for a site or a diagnosis."""
_NEAR_COPIES, _ALIKE, _SOMEWHAT_ALIKE = 0.35, 0.6, 0.75
"""How far the features differ between rows with an equal value, beside rows with adjacent ones."""
_SAME_OUTCOME, _LIKE_OUTCOME = 0.25, 0.6
"""The same for the outcome."""
_FORM_BONUS = 1.1
"""Of two columns that explain about as much, the one that looks like an id goes first."""


@dataclass
class Patients:
    """Each row's group, and the `columns` that tie rows together.

    `ids` are those that the evidence shows to name patients, and not merely to describe them.
    `repeating` counts the rows that each column joins to an earlier one, as `copies` and
    `near_copies` count those that no column explains.
    """

    groups: Ints
    columns: dict[str, PatientForm] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    repeating: dict[str, int] = field(default_factory=dict)
    copies: int = 0
    near_copies: int = 0

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def are_all_apart(self) -> bool:
        return self.count == len(self.groups)

    def join(self, column: RawColumn, form: PatientForm) -> None:
        self.columns[column.name] = form
        codes = patient_names(column, form).ids
        if repeats := int(np.count_nonzero(codes >= 0) - codes.max() - 1):
            self.repeating[column.name] = repeats
            self.groups = linked(codes) if self.are_all_apart else linked(self.groups, codes)

    def join_copies(self, codes: Ints) -> int:
        before, self.groups = self.count, linked(self.groups, codes)
        return before - self.count


def find_patients(raw: RawTable, spec: TableSpec, known: Mapping[str, PatientForm]) -> Patients:
    """Ids first, then near-copies, then measurements, each among the groups found so far.

    So a patient's age, which other patients share, joins no rows that an id already explains.
    """
    patients = Patients(np.arange(len(raw)))
    for name, form in known.items():
        patients.join(raw.columns[name], form)
    if not spec.target or not spec.features or len(raw) < FEWEST_PATIENTS + FEWEST_REPEATS:
        return patients
    columns, categories = _compared_columns(raw, spec)
    ranked = RankedRows.of(columns, categories)
    sure = math.sqrt(2 * math.log(len(spec.columns) / _FALSE_ALARMS))  # A z that no noise reaches.
    suspects = _suspects(candidates_in(raw, spec, known, ranked), ranked, sure)
    for suspect in suspects:
        if _is_id(suspect, patients, ranked, sure):
            patients.join(suspect.column, suspect.form)
            patients.ids.add(suspect.spec.name)
    if are_pasted(ranked.one_of_each(patients.groups)):
        everyone = RankedRows.of(columns, categories, everyone=True)
        equal = np.empty(len(raw), np.int64)
        equal[everyone.rows] = np.unique(everyone.keys, return_inverse=True)[1]
        patients.copies = patients.join_copies(equal)
    if copying := find_copying(ranked.one_of_each(patients.groups).without_repeats()):
        everyone = RankedRows.of(columns, categories, everyone=True).one_of_each(patients.groups)
        near = components(len(raw), *copy_links(everyone, copying))
        patients.near_copies = patients.join_copies(near)
    for suspect in suspects:
        found = suspect.resemblance(ranked.one_of_each(patients.groups).without_repeats())
        # A date that shows patients is a birthday, or an id that only looks like a date.
        belongs_to_patient = _shows_patients if suspect.spec.type == "date" else _is_own_measurement
        if belongs_to_patient(found, sure):
            patients.join(suspect.column, suspect.form)
    return patients


def _compared_columns(raw: RawTable, spec: TableSpec) -> tuple[dict[str, Floats], list[bool]]:
    features = sorted(spec.features, key=lambda column: key(column.name))
    places = thinned(np.arange(len(features)), MOST_COMPARED_COLUMNS)
    chosen = [*(features[place] for place in places), spec[spec.target]]
    values = {c.name: decode(raw.columns[c.name], c, raw.places).values for c in chosen}
    return values, [column.categories is not None for column in chosen]


def _suspects(candidates: list[Candidate], ranked: RankedRows, sure: float) -> list[Candidate]:
    """Those whose equal values show patients, the one that explains the most first."""
    entries = [
        (-found.explained * (_FORM_BONUS if c.is_numbering else 1), key(c.spec.name), c.form, c)
        for c in candidates
        if _shows_patients(found := c.resemblance(ranked), sure)
    ]
    return [entry[-1] for entry in sorted(entries, key=lambda entry: entry[:-1])]


def _shows_patients(found: Resemblance, sure: float) -> bool:
    """The more rows share a value, the more alike they must be, or it may be a site's."""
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


def _is_id(suspect: Candidate, patients: Patients, ranked: RankedRows, sure: float) -> bool:
    if suspect.spec.name in patients.ids:
        return False
    if suspect.is_numbering:
        apart = suspect.resemblance(ranked.one_of_each(patients.groups))
        is_second_name = apart.rows_per_value < 1.05 and suspect.form == "value"
        return is_second_name or _shows_patients(apart, sure)
    # Only for want of a better one, and not because whole rows were pasted twice.
    if patients.are_all_apart and suspect.is_scattered:
        return _shows_patients(suspect.resemblance(ranked.without_repeats()), sure)
    return False


def _is_own_measurement(found: Resemblance, sure: float) -> bool:
    """Such as an exact age. A body mass index fixes height and weight, but not the outcome."""
    is_shared = found.outcome.ratio < _LIKE_OUTCOME and found.features.z > sure
    return is_shared and found.rows_per_value <= _FEW_ROWS and _shows_patients(found, sure)
