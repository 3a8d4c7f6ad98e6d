"""Raw cells and their column's spec, to the numbers that a model takes.

Training, predicting, evaluating and the estimators all decode here, so a cell means the same in
each, whatever other rows come with it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from knnflow.dataset.problems import Places
from knnflow.dataset.spec import ColumnSpec, PatientForm
from knnflow.dataset.values.cells import Texts, spell
from knnflow.dataset.values.column import SPREADSHEET_ERROR, RawColumn, Words, present_spellings
from knnflow.dataset.values.numbers import FRACTION, Numbers
from knnflow.dataset.values.spelling import TICKS, meaning, places_among
from knnflow.model.cases import LARGEST_NUMBER, UNSEEN, Bools, Column, Floats

TOO_LARGE = f"infinite, or larger than {LARGEST_NUMBER:g}"


@dataclass(frozen=True)
class Decoded:
    """A column's numbers or category codes. Missing is NaN, as is a cell with a problem."""

    values: Floats
    problems: Sequence[str] = ()


def decode(column: RawColumn, spec: ColumnSpec, places: Places) -> Decoded:
    if spec.categories is None:
        return _decode_numbers(column, spec, places)
    words = column.spelt
    errors = [
        code
        for code, text in enumerate(words.spellings)
        if re.fullmatch(SPREADSHEET_ERROR, text) and text not in spec.markers
    ]
    values = words.as_floats(category_codes(words.spellings, spec))
    if not errors:
        return Decoded(values)
    wrong, remedy = np.isin(words.codes, errors), "Mend the formula, or list it in read.missing."
    return Decoded(values, places.problem(column, wrong, "a spreadsheet error", remedy))


def category_codes(texts: Iterable[str], spec: ColumnSpec) -> list[float]:
    """The code of each text: NaN if it is missing, and UNSEEN if it is no known category."""
    spellings = [
        _category(text, spec) for text in present_spellings(texts, spec.markers, spec.real)
    ]
    places = places_among([text or "" for text in spellings], spec.categories or ())
    return [
        np.nan if text is None else UNSEEN if place is None else place
        for text, place in zip(spellings, places, strict=True)
    ]


def as_texts(column: RawColumn, spec: ColumnSpec, places: Places) -> Texts:
    """A column of any role with each value spelt in one way, and "" for a missing one.

    Known categories are spelt as in training, and other words as this file mostly has them.
    """
    if spec.type == "number" and not (numbers := decode(column, spec, places)).problems:
        levels, codes = np.unique(numbers.values, return_inverse=True)
        return Words(tuple(map(spell, levels.tolist())), codes).as_texts()
    if not (known := spec.categories):
        return column.words(spec.real).merged().as_texts()
    texts = column.spelt.spellings
    pairs = zip(texts, category_codes(texts, spec), strict=True)
    spellings = [
        None if np.isnan(c) else text if c == UNSEEN else known[int(c)] for text, c in pairs
    ]
    return column.spelt.respelt(spellings).as_texts()


def patient_names(column: RawColumn, form: PatientForm) -> RawColumn:
    """The patient of each row, according to one of a spec's `patient_columns`."""
    return {"value": lambda: column, "stem": column.stems, "run": column.filled_down}[form]()


def for_rules(column: RawColumn, spec: ColumnSpec, places: Places) -> tuple[Column, Floats]:
    """A column of any role as a rule sees it, with no value lost for being unknown."""
    if spec.type == "number":
        return Column(spec.name), decode(column, spec, places).values
    words = column.words(spec.real)
    return Column(spec.name, words.spellings), words.as_floats()


def _category(text: str | None, spec: ColumnSpec) -> str | None:
    if text is None:
        return "no" if spec.tick_box else None
    if spec.tick_box and meaning(text) in TICKS:
        return "yes"
    return spec.aliases.get(meaning(text), text) if spec.aliases else text


def _decode_numbers(column: RawColumn, spec: ColumnSpec, places: Places) -> Decoded:
    numbers = column.numbers(spec.unit, spec.bounds)
    if spec.zero_one and not numbers.all_readable:
        numbers = _with_yes_and_no(column, numbers)
    values, problems = numbers.values, []
    if not numbers.all_readable:
        remedy = "The mark may set off decimals or thousands: set read.decimal to '.' or ','."
        problems += places.problem(column, numbers.doubtful, "ambiguous", remedy)
        words = numbers.unreadable & ~numbers.doubtful
        unit = f" with the unit {spec.unit!r}" if spec.unit not in ("", FRACTION) else ""
        fault = f"not a number{unit}"
        problems += places.problem(column, words, fault, _remedy(column, words, spec))
    if max(numbers.high, -numbers.low) > LARGEST_NUMBER:
        huge = np.abs(values) > LARGEST_NUMBER
        problems += places.problem(column, huge, TOO_LARGE, "Correct the cells.")
        values = np.where(huge, np.nan, values)
    if spec.missing_codes:
        values = np.where(np.isin(values, spec.missing_codes), np.nan, values)
    return Decoded(values, problems)


def _with_yes_and_no(column: RawColumn, numbers: Numbers) -> Numbers:
    answers = places_among(column.spelt.spellings, ("no", "yes"))
    coded = column.spelt.as_floats(np.nan if place is None else place for place in answers)
    values = np.where(numbers.unreadable, coded, numbers.values)
    return Numbers(values, numbers.unreadable & np.isnan(coded), numbers.doubtful)


def _remedy(column: RawColumn, words: Bools, spec: ColumnSpec) -> str:
    first = column.cell(int(words.argmax()))
    if re.match("[<>≤≥]", first):
        return "Set read.bounds=true to read <0.5 as 0.5, or list the value in read.missing."
    if spec.unit or re.fullmatch(r"[$€£] ?[-+\d.,]+|[-+\d.,]+ ?([%$€£]|[^\W\d]+(/\w+)?)", first):
        return (
            "Use one unit throughout the column, in every file, or list the value in read.missing."
        )
    if re.fullmatch(r"[-+\d., ]*[.,]\d+", first):
        return "Use one decimal mark throughout the file; read.decimal names it."
    if spec.role == "target":
        otherwise = "If the target holds classes, train with task=classification."
    else:
        otherwise = "If the column holds codes, train with it in read.categories."
    return f"Correct the cells, or list the value in read.missing. {otherwise}"
