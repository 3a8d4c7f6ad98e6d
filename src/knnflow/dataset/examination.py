"""Working out what a stack of sources holds, and all that is wrong with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from knnflow.config.settings import Rule, TableSettings
from knnflow.dataset import limits, schema
from knnflow.dataset.diagnoses import check_classes, class_problems, no_target
from knnflow.dataset.field import Field, Words
from knnflow.dataset.leaks import leaking_columns
from knnflow.dataset.patients import exported_again, repeats
from knnflow.dataset.problems import cell_problem, number_problems, refuse, word_problems
from knnflow.dataset.roles import Assigned, Role, Wishes, assign_roles, declared_rules, wishes_of
from knnflow.dataset.sources import Source
from knnflow.dataset.stack import Stack, read_stack
from knnflow.errors import listing
from knnflow.model.cases import Bools, Cases, Column, Floats

NO_LABEL = "no label"
EXPORTED_AGAIN = "repeated across exports"


@dataclass(frozen=True)
class Examination:
    """The rows that count, and a role for every column. There may be no target."""

    stack: Stack
    wishes: Wishes
    columns: Sequence[Assigned]
    left_out: dict[str, int]

    def having(self, role: Role) -> Assigned | None:
        return next((column for column in self.columns if column.role == role), None)

    @cached_property
    def features(self) -> list[Assigned]:
        return [column for column in self.columns if column.role == "feature"]

    @cached_property
    def labels(self) -> Words | None:
        target = self.having("target")
        return target.content.words if target else None

    @cached_property
    def coded(self) -> dict[Column, Floats]:
        return dict(column.coded() for column in self.features if not _has_too_many(column))

    @cached_property
    def cases(self) -> Cases:
        values = np.empty((len(self.stack), len(self.coded)))
        # A few rows at a time, so that what is being filled stays in the processor's cache.
        for start in range(0, len(values), 4096):
            rows = slice(start, start + 4096)
            np.stack([cells[rows] for cells in self.coded.values()], axis=1, out=values[rows])
        return Cases(tuple(self.coded), values)

    @cached_property
    def patients(self) -> list[Field]:
        """The columns that tie rows to one patient, the one that the user named first."""
        given = [c.field for c in self.columns if c.name == self.wishes.group]
        ids = [c for c in self.columns if c.name != self.wishes.group and _names_patients(c)]
        return given + sorted((c.field for c in ids if repeats(c.field)), key=lambda f: f.distinct)

    @cached_property
    def leaks(self) -> tuple[str, ...]:
        if self.labels is None or not self.coded:
            return ()
        return leaking_columns(self.cases, self.labels.codes)

    @cached_property
    def relabelled(self) -> int:
        """Cases that an earlier export has with another label, once exact repeats are gone."""
        return int(_exported_again(self, with_labels=False).sum())

    def validate(self) -> tuple[dict[str, Any], list[str]]:
        """The schema, and every problem."""
        rules = declared_rules(self.stack) | self.wishes.rules
        if target := self.wishes.target:
            rules[target] = rules.get(target, Rule()).model_copy(update={"required": True})
        others = (c for c in self.columns if c.name in rules and c.role != "feature")
        checked = self.coded | dict(column.coded() for column in others)
        table_schema = schema.schema_of(checked, rules)
        failures = map(self._worded, schema.failures(table_schema, checked))
        return schema.as_data(table_schema), [*self._reading_problems(), *failures]

    def _worded(self, failure: schema.Failure) -> str:
        ruled = failure.column in self.wishes.rules
        remedy = "Correct the cells, " + ("or the rule." if ruled else "or use read.missing.")
        field = self.stack.fields[failure.column]
        return cell_problem(field, self.stack.places, failure.rows, failure.fault, remedy)

    def _reading_problems(self) -> Iterator[str]:
        yield from self.stack.problems
        if (target := self.having("target")) and self.labels:
            yield from class_problems(target.field, self.labels, self.stack.places)
        else:
            yield no_target([column.field for column in self.columns])
        for column in self.columns:
            if column.role in ("feature", "target", "group") and self.stack.absent[column.name]:
                yield _absence(column, self.stack.absent[column.name])
            if column.role == "feature":
                yield from self._feature_problems(column)
        if not self.features:
            dropped = listing(f"{c.name!r} ({c.reason or c.role})" for c in self.columns)
            yield f"No column is left to learn from: {dropped}. Name one in the setting keep."

    def _feature_problems(self, column: Assigned) -> Iterator[str]:
        content, places = column.content, self.stack.places
        if content.numbers:
            yield from number_problems(column.field, content.numbers, content.unit, places)
        if content.words:
            yield from word_problems(column.field, content.words, places)
        if _has_too_many(column):
            yield limits.CATEGORIES.complaint(f"Column {column.name!r}")


def examine(sources: Sequence[Source], settings: TableSettings) -> Examination:
    stack = read_stack(sources, settings)
    if not len(stack):
        refuse(stack.problems, stack.places.sources)
    wishes = wishes_of(settings, stack)
    labelled = _labelled(stack, wishes)
    stack = stack.where(labelled)
    left_out = {} if labelled.all() else {NO_LABEL: int((~labelled).sum())}
    first = Examination(stack, wishes, assign_roles(stack, wishes), left_out)
    again = _exported_again(first)
    if not again.any():
        return first
    # Roles are decided afresh, so that overlapping exports read as one clean export would.
    stack = stack.where(~again)
    left_out = {**left_out, EXPORTED_AGAIN: int(again.sum())}
    return Examination(stack, wishes, assign_roles(stack, wishes), left_out)


def _labelled(stack: Stack, wishes: Wishes) -> Bools:
    if wishes.target is None:
        return np.ones(len(stack), dtype=np.bool_)
    field = stack.fields[wishes.target]
    check_classes(field, declared=wishes.target in wishes.categories | stack.categories)
    labelled: Bools = field.words(wishes.allowed(field.name)).codes >= 0
    if not labelled.any():
        problem = f"The target {field.name!r} is empty in every row. Training needs diagnoses."
        refuse([*stack.problems, problem], stack.places.sources)
    return labelled


def _exported_again(examination: Examination, with_labels: bool = True) -> Bools:
    ids, places = examination.having("id"), examination.stack.places
    if ids is None or examination.labels is None or len(places.sources) == 1:
        return np.zeros(len(places.lines), dtype=np.bool_)
    values = [examination.labels.as_floats()] * with_labels + [*examination.coded.values()]
    return exported_again(ids.field, values, places.origins)


def _names_patients(column: Assigned) -> bool:
    return column.role == "id" or bool(column.identifier and column.identifier.of_patients)


def _has_too_many(column: Assigned) -> bool:
    words = column.content.words
    uncoded = column.content.type == "category" and words is None
    return uncoded or (words is not None and len(words.spellings) > limits.CATEGORIES.most)


def _absence(column: Assigned, sources: Sequence[str]) -> str:
    remedy = ", or leave the column out with --drop" if column.role == "feature" else ""
    return f"Column {column.name!r} is not in {listing(sources, 3)}. Make the names agree{remedy}."
