"""What the reader did to a training table, in plain words."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from knnflow.dataset.draft import CORRECTED, EXPORTED_AGAIN, FORGOTTEN, NO_LABEL, Draft
from knnflow.dataset.inference.identifiers import is_id_name
from knnflow.dataset.inference.types import holds_codes
from knnflow.dataset.problems import counted, quoted
from knnflow.dataset.spec import ASKED, CONSTANT, EMPTY, ColumnSpec
from knnflow.dataset.values.numbers import FRACTION
from knnflow.dataset.values.spelling import places_among
from knnflow.errors import listing
from knnflow.model.cases import Bools, Floats, thinned

_PATIENTS = {
    "value": "Rows with the same {!r} are one patient's, and stay in one fold.",
    "stem": "Rows whose {!r} differs only at its end are one patient's, and stay in one fold.",
    "run": "Rows with a blank {!r} belong to the patient above them, and stay in that one's fold.",
}
_WILD = 10
"""A wild cell lies beyond the middle 96% of its column by this many times that middle's width."""
_WILD_COLUMNS_NAMED = 8


def notes_on(draft: Draft, leaks: Sequence[str]) -> tuple[str, ...]:
    return (
        *draft.raw.notes,
        *_on_rows(draft),
        *_on_patients(draft),
        *_on_target(draft),
        *_on_dropped(draft),
        *_on_features(draft),
        *_on_codes(draft),
        *_on_wild_cells(draft),
        *_on_leaks(leaks),
    )


def _on_rows(draft: Draft) -> Iterator[str]:
    if count := draft.left_out.get(NO_LABEL):
        yield f"Left out {counted(count, 'row')} without a label."
    if count := draft.left_out.get(FORGOTTEN):
        yield f"Left out {counted(count, 'row')} of patients who were forgotten."
    if count := draft.left_out.get(EXPORTED_AGAIN):
        yield f"Counted {counted(count, 'case')} once: another export has the same id and values."
    if count := draft.left_out.get(CORRECTED):
        labels = (
            f", and gives {draft.relabelled:,} of them another label" if draft.relabelled else ""
        )
        yield f"A later export corrects {counted(count, 'case')}{labels}. The later row is used."


def _on_patients(draft: Draft) -> Iterator[str]:
    spec, patients = draft.spec, draft.patients
    if name := spec.id_column:
        yield f"Column {name!r} is the id, not a feature."
    for name, form in spec.patient_columns.items():
        blank = int((draft.raw.columns[name].ids < 0).sum())
        if name in patients.repeating:
            yield _PATIENTS[form].format(name)
        if blank and form != "run" and (is_id_name(name) or name == draft.choices.group):
            yield f"Each of {counted(blank, 'row')} with a blank {name!r} is another patient's."
    if patients.copies:
        yield f"Rows that repeat another's values, and so stay in its fold: {patients.copies:,}."
    if patients.near_copies:
        yield (
            f"Warning: {counted(patients.near_copies, 'row')} nearly copy another row, as one "
            "patient's repeated measurements would, and stay in its fold. If a column names the "
            "patients, add it to the table and give it as --group."
        )


def _on_target(draft: Draft) -> Iterator[str]:
    name, classes = draft.spec.target, draft.spec.classes
    if not name:
        return
    column, is_guessed = draft.raw.columns[name], draft.choices.settings.task == "auto"
    if is_guessed and not classes:
        yield (
            f"The target {name!r} is predicted as an amount, since it holds numbers with many "
            "values. If they are codes for classes, set task=classification."
        )
    elif (
        is_guessed
        and len(classes) > 2
        and column.numbers().all_readable
        and not holds_codes(column)
    ):
        yield (
            f"The {len(classes)} numbers in the target {name!r} are predicted as classes, in no "
            "order. To predict them as an amount, set task=regression."
        )
    if classes:
        texts = column.words(classes).spellings
        places = zip(texts, places_among(texts, classes), strict=True)
        pairs = [(text, classes[place]) for text, place in places if place is not None]
        if respelt := [f"{quoted(a)} as {quoted(b)}" for a, b in pairs if a != b]:
            yield f"Read the label {listing(respelt)}."


def _on_dropped(draft: Draft) -> Iterator[str]:
    unused = [column for column in draft.spec.columns if column.role in ("dropped", "group")]
    dropped = [c for c in unused if c.reason not in ("", ASKED) and c.name not in draft.stranded]
    for reason in dict.fromkeys(column.reason for column in dropped):
        names = _names(column for column in dropped if column.reason == reason)
        verb = "Dropped" if reason in (CONSTANT, EMPTY) else "Not a feature"
        yield f"{verb} ({reason}): {names}."
    if draft.stranded:
        yield (
            f"Warning: the values of {listing(map(repr, draft.stranded))} lie on other rows than "
            "the label, so they are not used. Export one row for each case, with its label and all "
            "its values."
        )


def _on_features(draft: Draft) -> Iterator[str]:
    features, columns = draft.spec.features, draft.raw.columns
    categories = [column for column in features if column.categories and not column.tick_box]
    if names := _names(categories):
        yield f"Read as categories: {names}."
    if names := _names(column for column in features if column.tick_box):
        yield f"Read as yes or no, with a blank for no: {names}."
    spelt = ((c, columns[c.name].words(c.real).spellings) for c in categories)
    if names := _names(c for c, spellings in spelt if len(spellings) > len(c.categories or ())):
        yield f"Merged different spellings of one category in {names}."
    if names := _names(column for column in features if column.unit not in ("", FRACTION)):
        yield f"Read the numbers without their unit in {names}."
    if names := _names(column for column in features if column.unit == FRACTION):
        yield f"Read percentages as fractions, 62% as 0.62, in {names}."
    if names := _names(column for column in features if draft.missing[column.name]):
        count = sum(draft.missing[column.name] for column in features)
        yield f"{counted(count, 'missing value')} in {names} will be imputed."


def _on_codes(draft: Draft) -> Iterator[str]:
    if coded := [column for column in draft.spec.columns if column.missing_codes]:
        found = (
            f"{' and '.join(f'{n:.10g}' for n in c.missing_codes)} in {c.name!r}" for c in coded
        )
        yield (
            f"Read as missing, being usual codes that lie far from the other values: "
            f"{listing(found)}. If a column's are real, give it an empty list in read.missing."
        )


def _on_wild_cells(draft: Draft) -> Iterator[str]:
    spec = draft.spec
    wild = _wild_cells([column.name for column in spec.features], draft.cases.values)
    if spec.target and not spec.classes:
        wild = _wild_cells([spec.target], draft.outcomes[:, None]) | wild
    named = list(wild)[:_WILD_COLUMNS_NAMED]
    found = [f"{name!r} in {draft.raw.places.listed(wild[name])}" for name in named]
    if len(wild) > len(named):
        found.append(f"and in {len(wild) - len(named):,} more columns")
    if found:
        yield (
            f"Warning: some cells lie very far from the rest of their column: {'; '.join(found)}. "
            "Check them for a slip, another unit or a code for a missing value."
        )


def _wild_cells(names: Sequence[str], values: Floats) -> dict[str, Bools]:
    """The rows with a wild cell, for each column that has any."""
    ordered = np.sort(thinned(values, 5000), axis=0)
    known = (~np.isnan(ordered)).sum(axis=0)
    outer = np.ceil(0.02 * known).astype(np.int64)
    ends = np.clip([outer, known - 1 - outer], 0, len(ordered) - 1)
    low, high = np.take_along_axis(ordered, ends, axis=0)
    reach = np.where((known >= 20) & (high > low), _WILD * (high - low), np.inf)
    is_wild = (values < low - reach) | (values > high + reach)
    places = np.flatnonzero(is_wild.any(axis=0)).tolist()
    return {names[place]: is_wild[:, place] for place in places}


def _on_leaks(leaks: Sequence[str]) -> Iterator[str]:
    if leaks:
        yield (
            f"Warning: the label is given away by {listing(map(repr, leaks))}, so the scores "
            "flatter the model, and a run will be held. Leave it out with --drop or, if it is "
            "known before the outcome, vouch for it in the setting keep."
        )


def _names(columns: Iterable[ColumnSpec]) -> str:
    return listing(repr(column.name) for column in columns)
