"""All that keeps a table from being trained on."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from knnflow.config.settings import ColumnRule
from knnflow.dataset import limits
from knnflow.dataset.checks import schema
from knnflow.dataset.decode import for_rules
from knnflow.dataset.draft import Draft
from knnflow.dataset.inference.target import MOST_GRADES, positive_class
from knnflow.dataset.problems import quoted
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.values.cells import spread
from knnflow.errors import InputError, listing
from knnflow.model.names import USUAL_TARGETS, key


def validate(draft: Draft) -> tuple[dict[str, Any], list[str]]:
    """The table's pandera schema, and every problem."""
    raw, spec = draft.raw, draft.spec
    rules = _declared_rules(draft) | draft.choices.rules
    ruled = dict(for_rules(raw.columns[name], spec[name], raw.places) for name in rules)
    problems = [*raw.problems, *_target_problems(draft), *_column_problems(draft)]
    for failure in schema.failures(ruled, rules) if rules else ():
        is_users = failure.column in draft.choices.rules
        remedy = "Correct the cells, " + ("or the rule." if is_users else "or use read.missing.")
        column = raw.columns[failure.column]
        problems += raw.places.problem(column, failure.rows, failure.fault, remedy)
    columns = {column.name: column for column in (*draft.cases.columns, *ruled)}
    if spec.target:
        rules[spec.target] = rules.get(spec.target, ColumnRule()).model_copy(
            update={"required": True}
        )
        columns.setdefault(spec.target, spec[spec.target].model_column)
    return schema.stored_schema(columns.values(), rules), problems


def _declared_rules(draft: Draft) -> dict[str, ColumnRule]:
    """The ranges and classes that a built-in table is known to have."""
    first, *others = draft.raw.places.sources
    if others or (table := BUILT_IN.get(first)) is None:
        return {}
    ranges = {name: ColumnRule(min=0, max=ceiling) for name, ceiling in table.ceilings.items()}
    rules = {**ranges, table.target: ColumnRule(allowed=table.classes)}
    return {name: rule for name, rule in rules.items() if name in draft.decoded}


def _target_problems(draft: Draft) -> Iterator[str]:
    name, classes = draft.spec.target, draft.spec.classes
    if not name:
        yield _no_target(draft)
        return
    yield from draft.decoded[name].problems
    try:
        positive_class(classes, draft.choices.settings.positive)
    except InputError as error:
        yield str(error)
    column, outcomes = draft.raw.columns[name], draft.outcomes
    if not classes:
        if np.fmin.reduce(outcomes) == np.fmax.reduce(outcomes):
            yield f"The target {name!r} is constant. Add cases with other amounts."
    elif len(classes) == 1:
        only = quoted(classes[0])
        yield f"The target {name!r} is constant: it has one class, {only}. Add cases of another."
    else:
        codes = np.nan_to_num(outcomes).astype(np.int64)
        if (lone := np.bincount(codes)[codes] == 1).any():
            is_numeric = column.numbers().all_readable and len(classes) > 2
            yield (
                f"The target {name!r} has a class with only one row: "
                f"{draft.raw.places.cells(column, lone)}. A class needs two rows to be learnt and "
                "tested. Correct the label, add cases, or remove the row."
                + " If it is an amount, set task=regression."
                * is_numeric
            )


def _no_target(draft: Draft) -> str:
    columns = list(draft.raw.columns.values())
    usual = [repr(column.name) for column in columns if key(column.name) in USUAL_TARGETS]
    if len(usual) > 1:
        return f"Any of {listing(usual)} could hold the diagnosis. Choose one with --target."
    few = [c for c in columns if 2 <= len(spread(c.text, 1000).unique()) <= 2 * MOST_GRADES + 6]
    few.sort(key=lambda column: (column is not columns[-1], column.distinct))
    described = listing(f"{column.name!r} ({column.distinct} values)" for column in few)
    advice = f"Candidates: {described}." if few else "No column has only a few values."
    if len(columns) > len(draft.raw):
        advice += " If the samples are in columns, transpose the table so that each is a row."
    return f"No column has a usual name for the diagnosis, so name it with --target. {advice}"


def _column_problems(draft: Draft) -> Iterator[str]:
    raw, spec = draft.raw, draft.spec
    for column in spec.features:
        yield from draft.decoded[column.name].problems
        # Far past the limit, no categories were listed.
        if column.categories == () or len(column.categories or ()) > limits.CATEGORIES.most:
            yield limits.CATEGORIES.complaint(f"Column {column.name!r}")
    needed = {*draft.decoded, draft.choices.group, spec.time_column, spec.site_column}
    for name, sources in raw.absent.items():
        if name in needed:
            drop = ", or leave the column out with --drop" if spec[name].role == "feature" else ""
            yield (
                f"Column {name!r} is not in {listing(sources, 3)}. If it was renamed, say so in "
                f"read.rename{drop}."
            )
    if spec.time_column and (dates := draft.dates):
        times, remedy = raw.columns[spec.time_column], "Write dates as 2024-01-31, or give years."
        yield from raw.places.problem(times, dates.unreadable, "not a date or a year", remedy)
        remedy = f"Nothing shows whether the day or the month comes first. {remedy}"
        yield from raw.places.problem(times, dates.ambiguous, "ambiguous", remedy)
    for name in draft.choices.subgroups:
        if spec[name].type != "number" and raw.columns[name].distinct > limits.CATEGORIES.most:
            yield f"subgroup {name!r} has {raw.columns[name].distinct:,} values. Name a category."
    if not spec.features:
        dropped = listing(f"{c.name!r} ({c.reason or c.role})" for c in spec.columns)
        yield f"No column is left to learn from: {dropped}. Name one in the setting keep."
