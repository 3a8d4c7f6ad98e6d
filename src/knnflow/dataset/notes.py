"""What the reader did to a training table, in plain words. No cell is quoted but a label."""

from collections.abc import Iterable, Iterator

from knnflow.dataset.examination import EXPORTED_AGAIN, NO_LABEL, Examination
from knnflow.dataset.problems import counted
from knnflow.dataset.roles import ASKED, CONSTANT, EMPTY, Assigned
from knnflow.dataset.spelling import usual_spellings
from knnflow.errors import listing


def notes_on(examination: Examination) -> tuple[str, ...]:
    return (
        *examination.stack.notes,
        *_on_rows(examination),
        *_on_labels(examination),
        *_on_dropped(examination),
        *_on_features(examination),
        *_on_leaks(examination),
    )


def _on_rows(examination: Examination) -> Iterator[str]:
    if count := examination.left_out.get(NO_LABEL):
        yield f"Left out {counted(count, 'row')} without a label."
    if count := examination.left_out.get(EXPORTED_AGAIN):
        yield f"Counted {counted(count, 'case')} once: another export has the same id and values."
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
            f"Warning: {names} gives the label away, so the scores will flatter the model. "
            "Unless it is known before the diagnosis, leave it out with --drop."
        )


def _names(columns: Iterable[Assigned]) -> str:
    return listing(repr(column.name) for column in columns)
