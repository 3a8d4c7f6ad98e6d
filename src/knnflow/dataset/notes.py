"""What the reader did to a training table, in plain words. No cell is quoted but a label."""

from collections.abc import Iterable, Iterator

import numpy as np

from knnflow.dataset.examination import EXPORTED_AGAIN, NO_LABEL, Examination
from knnflow.dataset.problems import counted
from knnflow.dataset.roles import ASKED, CONSTANT, EMPTY, Assigned
from knnflow.dataset.values.spelling import usual_spellings
from knnflow.errors import listing
from knnflow.model.cases import Floats

_USUAL_CODES = (99, 999, 9999, 99999, 999999)


def notes_on(examination: Examination) -> tuple[str, ...]:
    return (
        *examination.stack.notes,
        *_on_rows(examination),
        *_on_labels(examination),
        *_on_dropped(examination),
        *_on_features(examination),
        *_on_leaks(examination),
        *_on_codes(examination),
    )


def _on_rows(examination: Examination) -> Iterator[str]:
    if count := examination.left_out.get(NO_LABEL):
        yield f"Left out {counted(count, 'row')} without a label."
    if count := examination.left_out.get(EXPORTED_AGAIN):
        yield f"Counted {counted(count, 'case')} once: another export has the same id and values."
    if count := examination.relabelled:
        yield (
            f"Warning: a later export gives {counted(count, 'case')} another label, with the "
            "same id and values. Both rows are kept: remove the wrong one."
        )
    if ids := examination.having("id"):
        yield f"Column {ids.name!r} is the id, not a feature."
    if names := [repr(field.name) for field in examination.patients]:
        yield f"Rows with the same {' or '.join(names)} are one patient's, and stay in one fold."


def _on_labels(examination: Examination) -> Iterator[str]:
    target = examination.having("target")
    if target and target.content.respelt:
        usual = usual_spellings(target.field.words().counts())
        pairs = (f"{text!r} as {label!r}" for text, label in sorted(usual.items()) if text != label)
        yield f"Read the label {listing(pairs)}."


def _on_dropped(examination: Examination) -> Iterator[str]:
    dropped = [c for c in examination.columns if c.role == "dropped" and c.reason != ASKED]
    for reason in dict.fromkeys(column.reason for column in dropped):
        names = _names(column for column in dropped if column.reason == reason)
        verb = "Dropped" if reason in (CONSTANT, EMPTY) else "Not a feature"
        yield f"{verb} ({reason}): {names}."


def _on_features(examination: Examination) -> Iterator[str]:
    features = examination.features
    if names := _names(column for column in features if column.content.words):
        yield f"Read as categories: {names}."
    if names := _names(column for column in features if column.content.respelt):
        yield f"Merged different spellings of one category in {names}."
    if names := _names(column for column in features if column.content.unit):
        yield f"Read the numbers without their unit in {names}."
    if names := _names(column for column in features if column.content.missing):
        count = sum(column.content.missing for column in features)
        yield f"{counted(count, 'missing value')} in {names} will be imputed."


def _on_leaks(examination: Examination) -> Iterator[str]:
    if names := listing(map(repr, examination.leaks)):
        yield (
            f"Warning: the label is given away by {names}, so the scores flatter the model. "
            "Unless it is known before the diagnosis, leave it out with --drop."
        )


def _on_codes(examination: Examination) -> Iterator[str]:
    numbers = ((c.name, c.content.numbers) for c in examination.features)
    for name, code in ((name, _far_code(found.values)) for name, found in numbers if found):
        if code is not None:
            yield (
                f"Warning: {name!r} holds {code:g}, far from its other values. If that stands for "
                "a missing value, list it in read.missing."
            )


def _far_code(values: Floats) -> float | None:
    """A number such as 999 or -99 that lies beyond the rest by more than their whole range."""
    for end in (np.fmax.reduce(values), np.fmin.reduce(values)):
        if abs(end) in _USUAL_CODES:
            rest = values[(values != end) & ~np.isnan(values)]
            if len(rest) and np.abs(rest - end).min() > np.ptp(rest) > 0:
                return float(end)
    return None


def _names(columns: Iterable[Assigned]) -> str:
    return listing(repr(column.name) for column in columns)
