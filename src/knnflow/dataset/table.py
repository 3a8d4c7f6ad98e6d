"""Reading sources as a training table, or surveying them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from knnflow.config.settings import TableSettings, Task
from knnflow.dataset.checks.leaks import leaking_columns
from knnflow.dataset.checks.notes import notes_on
from knnflow.dataset.checks.repeats import find_repeats
from knnflow.dataset.checks.validation import validate
from knnflow.dataset.decode import as_texts, decode
from knnflow.dataset.draft import CORRECTED, EXPORTED_AGAIN, FORGOTTEN, NO_LABEL, Draft
from knnflow.dataset.inference.choices import Choices, choices_of
from knnflow.dataset.inference.columns import ColumnInference
from knnflow.dataset.inference.roles import infer_spec
from knnflow.dataset.inference.target import positive_class
from knnflow.dataset.problems import capped, refuse
from knnflow.dataset.raw.table import RawTable, read_raw
from knnflow.dataset.sources import Source
from knnflow.dataset.spec import EMPTY, Role, TableSpec, Type
from knnflow.dataset.values.bands import subgroup_labels
from knnflow.dataset.values.cells import Texts
from knnflow.dataset.values.dates import Days
from knnflow.dataset.values.spelling import places_among
from knnflow.errors import InputError
from knnflow.model.cases import LARGEST_NUMBER, Bools, Cases, Ints
from knnflow.model.names import key
from knnflow.model.targets import Amounts, Labels, Target


@dataclass(frozen=True)
class Precedent:
    """What a store knows before a table is read: the live run's spec, and who was forgotten.

    `forgotten` takes a table's `identifiers`, and marks the rows to leave out. The columns in
    `forgotten_by` are passed too, even if they have since been dropped or given another role.
    """

    spec: TableSpec | None = None
    forgotten: Callable[[Mapping[str, Texts]], Bools] | None = None
    forgotten_by: frozenset[str] = frozenset()


PrecedentLookup = Callable[[str | None], Precedent]
"""Gives the precedent for a target's name, which is None until the table has been seen."""


@dataclass(frozen=True)
class ColumnReport:
    """One line of a table's description. `reason` says why a column is not a feature."""

    name: str
    role: Role
    type: Type
    missing: int
    reason: str = ""


@dataclass(frozen=True)
class Table:
    """Labelled cases in file order. Every array has a value for each case; missing text is "".

    Rows that share an entry in `groups` are one patient's. `identifiers` holds the columns that
    name a person, the patient's first. `relabelled` counts the labels that a later export changed.
    """

    spec: TableSpec
    cases: Cases
    outcomes: Target
    ids: Texts | None
    identifiers: dict[str, Texts]
    row_numbers: Ints
    groups: Ints | None
    times: Days | None
    sites: Texts | None
    subgroups: dict[str, Texts]
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    relabelled: int
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    schema: dict[str, Any]

    @property
    def target(self) -> str:
        return self.spec.target


@dataclass(frozen=True)
class Survey:
    """How a table is read. It can be trained on if there are no `problems`."""

    rows: int
    patients: int
    target: str | None
    task: Task | None
    classes: dict[str, int]
    positive: str | None
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def read_training_table(
    sources: Sequence[Source], settings: TableSettings, look_up: PrecedentLookup | None = None
) -> Table:
    """Read, stack and validate the sources. The error lists all their problems at once."""
    table = _table(_examine(sources, settings, look_up))
    pa.default_memory_pool().release_unused()  # Arrow would keep the columns' memory.
    return table


def survey(
    sources: Sequence[Source], settings: TableSettings, look_up: PrecedentLookup | None = None
) -> Survey:
    draft = _examine(sources, settings, look_up)
    spec, (_, problems) = draft.spec, validate(draft)
    target = _outcomes(draft) if spec.target and not np.isnan(draft.outcomes).any() else None
    labels = target if isinstance(target, Labels) else None
    leaks = _leaks(draft, target) if target and spec.features else ()
    return Survey(
        rows=len(draft.raw),
        patients=draft.patients.count,
        target=spec.target or None,
        task=spec.task if spec.target else None,
        classes=dict(zip(labels.classes, labels.counts().tolist(), strict=True)) if labels else {},
        positive=None if not labels or labels.positive is None else labels.classes[labels.positive],
        columns=_reports(draft),
        left_out=draft.left_out,
        leaks=leaks,
        notes=notes_on(draft, leaks),
        problems=capped(problems),
    )


def with_positive(target: Target, chosen: str | None) -> Target:
    if isinstance(target, Amounts):
        return target
    return replace(target, positive=positive_class(target.classes, chosen))


def _examine(
    sources: Sequence[Source], settings: TableSettings, look_up: PrecedentLookup | None
) -> Draft:
    """Roles are decided afresh once rows are left out, as if the sources had never held them."""
    precedent = look_up(settings.target) if look_up else Precedent()
    whole = read_raw(sources, settings, precedent.spec)
    if not len(whole):
        refuse(whole.problems, whole.places.sources)
    choices = choices_of(settings, whole)
    if look_up and choices.target != settings.target:
        precedent = look_up(choices.target)
    earlier = precedent.spec if precedent.spec and precedent.spec.describes(whole.columns) else None

    def drafted(raw: RawTable) -> Draft:
        if not len(raw):
            raise InputError("Every labelled row is a forgotten patient's. Add other cases.")
        return Draft(raw, choices, *infer_spec(ColumnInference(raw, choices, earlier)))

    labelled = _labelled(whole, choices, earlier)
    draft, left_out = drafted(whole.where(labelled)), {NO_LABEL: ~labelled}
    if precedent.forgotten and (ids := _all_ids(draft, precedent.forgotten_by)):
        left_out[FORGOTTEN] = precedent.forgotten(ids)
        if left_out[FORGOTTEN].any():
            draft = drafted(draft.raw.where(~left_out[FORGOTTEN]))
    repeats = find_repeats(draft)
    left_out |= {EXPORTED_AGAIN: repeats.unchanged, CORRECTED: repeats.corrected}
    if (replaced := repeats.unchanged | repeats.corrected).any():
        draft = drafted(draft.raw.where(~replaced))
    empty = [column.name for column in draft.spec.columns if column.reason == EMPTY]
    return replace(
        draft,
        left_out={reason: int(rows.sum()) for reason, rows in left_out.items() if rows.any()},
        relabelled=int(repeats.relabelled.sum()),
        stranded=tuple(n for n in empty if whole.columns[n].filled > draft.raw.columns[n].filled),
    )


def _all_ids(draft: Draft, former: frozenset[str]) -> dict[str, Texts]:
    wanted = set(map(key, former)) - set(map(key, draft.identifiers))
    others = {
        name: cells.texts() for name, cells in draft.raw.columns.items() if key(name) in wanted
    }
    return draft.identifiers | others


def _labelled(raw: RawTable, choices: Choices, earlier: TableSpec | None) -> Bools:
    """A word among amounts counts as a label, so that it is reported and not passed over."""
    if choices.target is None:
        return np.ones(len(raw), dtype=np.bool_)
    column = raw.columns[choices.target]
    spec = ColumnInference(raw, choices, earlier).target(choices.target)
    labelled = np.zeros(len(raw), dtype=np.bool_)
    if spec.type != "empty":
        labelled = ~np.isnan(decode(column, spec, raw.places).values)
    if spec.type == "number":
        numbers = column.numbers(spec.unit, spec.bounds)
        labelled |= numbers.unreadable | (np.abs(numbers.values) > LARGEST_NUMBER)
    if not labelled.any():
        problem = f"The target {column.name!r} is empty in every row. Training needs diagnoses."
        refuse([*raw.problems, problem], raw.places.sources)
    return labelled


def _table(draft: Draft) -> Table:
    raw, spec, patients = draft.raw, draft.spec, draft.patients
    schema, problems = validate(draft)
    refuse(problems, raw.places.sources)
    outcomes = _outcomes(draft)
    leaks = _leaks(draft, outcomes)
    return Table(
        spec=spec,
        cases=draft.cases,
        outcomes=outcomes,
        ids=draft.identifiers[spec.id_column] if spec.id_column else None,
        identifiers=draft.identifiers,
        row_numbers=raw.row_numbers,
        groups=patients.groups if patients.count < len(raw) else None,
        times=draft.dates.days if draft.dates else None,
        sites=_values_of(draft, spec.site_column) if spec.site_column else None,
        subgroups={n: subgroup_labels(_values_of(draft, n)) for n in draft.choices.subgroups},
        columns=_reports(draft),
        left_out=draft.left_out,
        relabelled=draft.relabelled,
        leaks=leaks,
        notes=notes_on(draft, leaks),
        schema=schema,
    )


def _outcomes(draft: Draft) -> Target:
    classes, chosen = draft.spec.classes, draft.choices.settings.positive
    if not classes:
        return Amounts(draft.outcomes)
    is_class = chosen is None or places_among([chosen], classes) != [None]
    positive = positive_class(classes, chosen) if is_class else None
    return Labels(classes, draft.outcomes.astype(np.int64), positive)


def _leaks(draft: Draft, outcomes: Target) -> tuple[str, ...]:
    """Those that the setting `keep` does not vouch for."""
    is_tick_box = np.array([column.tick_box for column in draft.spec.features])
    leaks = leaking_columns(draft.cases, outcomes, draft.patients.groups, is_tick_box)
    return tuple(name for name in leaks if name not in draft.choices.keep)


def _values_of(draft: Draft, name: str) -> Texts:
    return as_texts(draft.raw.columns[name], draft.spec[name], draft.raw.places)


def _reports(draft: Draft) -> tuple[ColumnReport, ...]:
    return tuple(
        ColumnReport(
            c.name, c.role, c.type, draft.missing[c.name], "" if c.role == "id" else c.reason
        )
        for c in draft.spec.columns
    )
