"""A whole table's spec: each column by itself, then the ids and patients among them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from knnflow.dataset.inference.columns import ColumnInference, no_feature
from knnflow.dataset.inference.identifiers import ID_BY_FORM, Identifier
from knnflow.dataset.inference.patients import Patients, find_patients
from knnflow.dataset.spec import PatientForm, Role, TableSpec
from knnflow.model.names import key

_ROWS_FOR_THREADS = 20_000
"""In shorter columns Python's own work is the most of it, and threads only wait for each other."""

Hints = dict[str, Identifier]


def infer_spec(inference: ColumnInference) -> tuple[TableSpec, Patients]:
    raw, choices = inference.raw, inference.choices
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if len(raw) > _ROWS_FOR_THREADS else map
        judged = list(each(inference.column, raw.columns))
    hints = {column.name: hint for column, hint in judged if hint}
    columns, rename = tuple(column for column, _ in judged), choices.settings.read.rename
    spec = TableSpec(columns, raw.has_header, rename=rename)
    patients = find_patients(raw, spec, _vouched_for(inference, hints))
    for name in patients.ids - choices.keep:
        hints[name] = replace(hints.get(name, ID_BY_FORM), of_patients=True)
    free = {name: hint for name, hint in hints.items() if name not in choices.roles}
    roles: dict[str | None, Role] = dict.fromkeys(patients.repeating, "group")
    roles[spec.id_column or _best_id(inference, free)] = "id"
    spec = spec.with_columns(
        replace(no_feature(spec[name], hint.reason), role=roles.get(name, "dropped"))
        for name, hint in free.items()
    )
    return replace(spec, patient_columns=_listed(patients, hints, choices.group)), patients


def _vouched_for(inference: ColumnInference, hints: Hints) -> dict[str, PatientForm]:
    """The columns that tie rows together without evidence: by a setting, a hint or precedent."""
    roles, earlier = inference.choices.roles, inference.earlier
    forms = {key(name): form for name, form in earlier.patient_columns.items()} if earlier else {}
    names = [name for name, hint in hints.items() if hint.rank or key(name) in forms]
    names += [name for name, role in roles.items() if role == "id"]
    vouched: dict[str, PatientForm] = {
        name: forms.get(key(name), "value")
        for name in names
        if roles.get(name) not in ("site", "time")
    }
    return vouched | ({group: "value"} if (group := inference.choices.group) else {})


def _best_id(inference: ColumnInference, hints: Hints) -> str | None:
    def merit(name: str) -> tuple[bool, bool, int, int, str]:
        rank, earlier = hints[name].rank, inference.inherited(name)
        was_id = earlier is not None and earlier.role == "id"
        return was_id, rank > 1, inference.raw.columns[name].distinct, rank, key(name)

    return max((name for name, hint in hints.items() if hint.rank), key=merit, default=None)


def _listed(patients: Patients, hints: Hints, group: str | None) -> dict[str, PatientForm]:
    """The user's own column first, then the one that joins most rows."""
    named = {name for name, hint in hints.items() if hint.of_patients}
    names = [n for n in patients.columns if n == group or n in named or n in patients.repeating]
    names.sort(key=lambda name: (name != group, -patients.repeating.get(name, 0), key(name)))
    return {name: patients.columns[name] for name in names}
