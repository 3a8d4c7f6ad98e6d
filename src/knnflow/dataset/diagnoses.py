"""The target column: whether it holds classes, their codes, and which one is positive."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from knnflow.dataset import limits
from knnflow.dataset.field import Field, Words
from knnflow.dataset.problems import Places, quoted, word_problems
from knnflow.dataset.values.cells import matches, spread
from knnflow.dataset.values.numbers import NUMBER
from knnflow.dataset.values.spelling import NO, YES, in_order, meaning, places_among
from knnflow.errors import InputError, listing, suggestion
from knnflow.model.names import USUAL_TARGETS, key
from knnflow.model.targets import Labels

if TYPE_CHECKING:
    from knnflow.dataset.table import Table

_MOST_GRADES = 30
_MOST_FRACTIONAL_GRADES = 10
_ALWAYS_POSITIVE = frozenset({"malignant", "yes", "true", "positive"})
# These mean something else beside another class: M beside F, or 1 beside 2.
_POSITIVE_BESIDE = (
    ({"m"}, {"b", "benign"}),
    (YES, NO),
    ({"pos", "+"}, {"neg", "negative", "-"}),
)


def encode_labels(table: "Table", positive: str | None) -> Labels:
    """The diagnoses as codes. Classes that cannot be used were refused when the table was read."""
    codes, found = pd.factorize(table.diagnoses)
    classes = in_order(found)
    places = np.array([classes.index(label) for label in found], dtype=np.int64)
    return Labels(classes, places[codes], positive_class(classes, positive))


def positive_class(classes: Sequence[str], chosen: str | None) -> int | None:
    """The class that the user named, else one of two that is unmistakable. Never a guess."""
    if chosen is not None:
        [place] = places_among([chosen], classes)
        if place is None:
            raise InputError(f"--positive {chosen!r} is not a class. {suggestion(chosen, classes)}")
        return place
    if len(classes) != 2:
        return None
    first, second = map(meaning, classes)
    verdicts = [_is_positive(first, second), _is_positive(second, first)]
    return verdicts.index(True) if sum(verdicts) == 1 else None


def _is_positive(label: str, other: str) -> bool:
    paired = any(label in ones and other in others for ones, others in _POSITIVE_BESIDE)
    return paired or label in _ALWAYS_POSITIVE


def no_target(fields: Sequence[Field]) -> str:
    usual = [repr(field.name) for field in fields if key(field.name) in USUAL_TARGETS]
    if len(usual) > 1:
        return f"Any of {listing(usual)} could hold the diagnosis. Choose one with --target."
    few = [field for field in fields if 2 <= len(spread(field.text, 1000).unique()) <= _MOST_GRADES]
    few.sort(key=lambda field: (field is not fields[-1], field.distinct))
    described = listing(f"{field.name!r} ({field.distinct} values)" for field in few)
    advice = f"Candidates: {described}." if few else "No column has only a few values."
    return f"No column has a usual name for the diagnosis, so name it with --target. {advice}"


def check_classes(field: Field, declared: bool) -> None:
    """Refuse a target that is a measurement, unless the user declared it a category."""
    sample = spread(field.present.drop_null(), 1000)
    filled = len(field.present) - field.present.null_count
    if not declared and len(sample) and matches(sample, NUMBER).mean() > 0.9:
        fractional = matches(sample, r".*[.,]\d*[1-9].*").any()
        most = _MOST_FRACTIONAL_GRADES if fractional else _MOST_GRADES
        if field.distinct > min(most, max(filled / 2, 4)):
            raise InputError(
                f"The target {field.name!r} has {field.distinct:,} different numbers in {filled:,} "
                "rows, so it looks continuous, and knnflow predicts classes. Choose another "
                "--target, or cut it into classes. If these are codes, list it in read.categories."
            )
    limits.CLASSES.check(field.distinct, f"The target {field.name!r}")


def class_problems(field: Field, labels: Words, places: Places) -> Iterator[str]:
    counts = labels.counts()
    yield from word_problems(field, labels, places)
    if len(counts) == 1:
        only = quoted(labels.spellings[0])
        yield f"The target {field.name!r} has one class, {only}. Add cases of another."
    elif lone := [code for code, count in enumerate(counts.values()) if count == 1]:
        rows = places.listed(np.isin(labels.codes, lone), lambda r: f" ({quoted(field.cell(r))})")
        yield (
            f"The target {field.name!r} has a class with only one row: {rows}. A class needs two "
            "rows to be learnt and tested. Correct the label, add cases, or remove the row."
        )
