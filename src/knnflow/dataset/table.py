"""Reading sources as a training table, or surveying them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from knnflow.config.settings import TableSettings
from knnflow.dataset import limits
from knnflow.dataset.contents import Type
from knnflow.dataset.diagnoses import positive_class
from knnflow.dataset.examination import Examination, examine
from knnflow.dataset.layout import Layout
from knnflow.dataset.notes import notes_on
from knnflow.dataset.patients import patient_groups
from knnflow.dataset.problems import capped, refuse
from knnflow.dataset.roles import Role
from knnflow.dataset.sources import Source
from knnflow.dataset.values.cells import Texts
from knnflow.errors import InputError
from knnflow.model.cases import Cases, Floats, Ints


@dataclass(frozen=True)
class ColumnReport:
    """`reason` says why a dropped column is not a feature."""

    name: str
    role: Role
    type: Type
    missing: int
    reason: str = ""


@dataclass(frozen=True)
class Table:
    """Labelled cases in file order. Every array has a value for each case; missing text is ""."""

    cases: Cases
    target: str
    diagnoses: Texts
    id_column: str | None
    ids: Texts | None
    row_numbers: Ints
    group_column: str | None
    groups: Ints | None
    subgroups: Texts | None
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    schema: dict[str, Any]
    layout: Layout


@dataclass(frozen=True)
class Survey:
    """How a table is read. It can be trained on if there are no `problems`."""

    rows: int
    target: str | None
    classes: dict[str, int]
    positive: str | None
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def read_training_table(sources: Sequence[Source], settings: TableSettings) -> Table:
    """Read, stack and validate the sources. The error lists all their problems at once."""
    table = _table(examine(sources, settings))
    pa.default_memory_pool().release_unused()  # Arrow would keep the columns' memory.
    return table


def survey(sources: Sequence[Source], settings: TableSettings) -> Survey:
    found = examine(sources, settings)
    _, problems = found.validate()
    classes = found.labels.counts() if found.labels else {}
    try:
        place = positive_class(list(classes), settings.positive) if classes else None
    except InputError as error:
        place, problems = None, [str(error), *problems]
    return Survey(
        rows=len(found.stack),
        target=found.wishes.target,
        classes=classes,
        positive=None if place is None else list(classes)[place],
        columns=_reports(found),
        left_out=found.left_out,
        leaks=found.leaks,
        notes=notes_on(found),
        problems=capped(problems),
    )


def _table(found: Examination) -> Table:
    schema, problems = found.validate()
    refuse(problems, found.stack.places.sources)
    assert found.labels is not None, "a table without a target has a problem"
    layout = _layout(found, str(found.wishes.target))
    ids = found.having("id")
    return Table(
        cases=found.cases,
        target=layout.target,
        diagnoses=found.labels.as_texts(),
        id_column=layout.id_column,
        ids=ids.field.text.to_numpy() if ids else None,
        row_numbers=found.stack.row_numbers,
        group_column=layout.group_column,
        groups=patient_groups(found.patients) if found.patients else None,
        subgroups=_subgroups(found),
        columns=_reports(found),
        left_out=found.left_out,
        leaks=found.leaks,
        notes=notes_on(found),
        schema=schema,
        layout=layout,
    )


def _reports(found: Examination) -> tuple[ColumnReport, ...]:
    patients = {field.name for field in found.patients}
    return tuple(
        ColumnReport(
            column.name,
            "group" if column.role == "dropped" and column.name in patients else column.role,
            column.content.type,
            column.content.missing,
            column.reason,
        )
        for column in found.columns
    )


def _layout(found: Examination, target: str) -> Layout:
    ids = found.having("id")
    numbers = {c.name: c.content.numbers.values for c in found.features if c.content.numbers}
    return Layout(
        names=tuple(found.stack.fields),
        has_header=found.stack.has_header,
        target=target,
        id_column=ids.name if ids else None,
        group_column=found.patients[0].name if found.patients else None,
        missing={c.name: c.field.markers for c in found.columns if c.field.markers},
        rules=found.wishes.rules,
        units={c.name: c.content.unit for c in found.features if c.content.unit},
        zero_one=tuple(name for name, values in numbers.items() if _is_zero_one(values)),
        bounds=found.wishes.bounds,
    )


def _is_zero_one(values: Floats) -> bool:
    return all(np.isin(np.nan_to_num(some), (0, 1)).all() for some in (values[:100], values))


def _subgroups(found: Examination) -> Texts | None:
    if found.wishes.subgroup is None:
        return None
    field = found.stack.fields[found.wishes.subgroup]
    if field.distinct > limits.CATEGORIES.most:
        raise InputError(f"subgroup {field.name!r} has {field.distinct:,} values. Name a category.")
    return field.words(found.wishes.allowed(field.name)).merged().as_texts()
