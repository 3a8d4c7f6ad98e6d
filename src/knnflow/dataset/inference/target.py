"""The target column: whether it holds classes or amounts, and which class is positive."""

from collections.abc import Sequence
from dataclasses import replace

from knnflow.config.settings import Task
from knnflow.dataset import limits
from knnflow.dataset.inference.choices import Choices
from knnflow.dataset.inference.types import as_categories, holds_codes
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import matches
from knnflow.dataset.values.column import RawColumn
from knnflow.dataset.values.numbers import NUMBER, unit_of
from knnflow.dataset.values.spelling import NO, YES, meaning, places_among
from knnflow.errors import InputError, cell, suggestion

MOST_GRADES = 12
"""More different numbers than this are an amount."""

_ALWAYS_POSITIVE = frozenset({"malignant", "yes", "true", "positive"})
# These mean something else beside another class: M beside F, or 1 beside 2.
_POSITIVE_BESIDE = (
    ({"m"}, {"b", "benign"}),
    (YES, NO),
    ({"pos", "+"}, {"neg", "negative", "-"}),
)


def infer_target(
    column: RawColumn,
    spec: ColumnSpec,
    choices: Choices,
    is_declared: bool,
    earlier: ColumnSpec | None,
) -> ColumnSpec:
    """`is_declared` says that the file's format calls the column a category."""
    spec = replace(spec, role="target")
    amount = replace(spec, unit=unit_of(column.sample))
    if _task(column, amount, choices, is_declared, earlier) == "regression":
        return amount
    limits.CLASSES.check(column.distinct, f"The target {column.name!r}")
    if earlier is None:
        return as_categories(column, spec)
    spec = replace(spec, aliases=earlier.aliases | spec.aliases)
    return as_categories(column, spec, earlier.categories or ())


def positive_class(classes: Sequence[str], chosen: str | None) -> int | None:
    """The class that the user named, else one of two that is unmistakable. Never a guess."""
    if chosen is not None:
        [place] = places_among([chosen], classes)
        if place is None:
            advice = cell(suggestion(chosen, classes)) if classes else "The target is an amount."
            raise InputError(f"--positive {chosen!r} is not a class. {advice}")
        return place
    if len(classes) != 2:
        return None
    first, second = map(meaning, classes)
    verdicts = [_is_positive(first, second), _is_positive(second, first)]
    return verdicts.index(True) if sum(verdicts) == 1 else None


def _task(
    column: RawColumn,
    amount: ColumnSpec,
    choices: Choices,
    is_declared: bool,
    earlier: ColumnSpec | None,
) -> Task:
    settings = choices.settings
    if settings.task != "auto":
        return settings.task
    if column.name in choices.categories or settings.positive is not None:
        return "classification"
    if earlier:
        return "regression" if earlier.type == "number" else "classification"
    if (
        is_declared
        or not len(column.sample)
        or not (amount.unit or matches(column.sample, NUMBER).mean() > 0.8)
    ):
        return "classification"
    numbers = column.numbers(amount.unit, amount.bounds)
    values = len(numbers.levels) if numbers.all_readable else column.distinct
    is_amount = values > min(MOST_GRADES, max(column.filled / 2, 4)) and not holds_codes(column)
    return "regression" if is_amount else "classification"


def _is_positive(label: str, other: str) -> bool:
    paired = any(label in ones and other in others for ones, others in _POSITIVE_BESIDE)
    return paired or label in _ALWAYS_POSITIVE
