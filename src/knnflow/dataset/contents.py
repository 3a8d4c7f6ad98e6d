"""What a training column holds: numbers, categories, dates, free text or nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset import limits
from knnflow.dataset.field import Field, Words
from knnflow.dataset.problems import SPREADSHEET_ERROR
from knnflow.dataset.values.cells import NO_NUMBER, Cells, matches, spread, without
from knnflow.dataset.values.numbers import QUANTITY, Numbers, unit_of
from knnflow.dataset.values.spelling import NO, YES, meaning
from knnflow.model.cases import Floats
from knnflow.model.names import words_in

Type = Literal["number", "category", "text", "date", "empty"]

_MONTH = r"(?:jan|feb|mar|mär|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])\pL*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"\d\d?:[0-5]\d(?::\d\d(?:[.,]\d+)?)?(?:[ Z+-].{0,12}|[ap]m)?"
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}",
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d\d?[-/](?:19|20)\d\d",
    rf"(?:{_DAY}[-/ ]?)?{_MONTH}[-/, ]*(?:\d\d){{1,2}}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+(?:\d\d){{1,2}}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?|{_DAY}[-/ ]{_MONTH}",
    r"\d{4}年\d\d?月\d\d?日",
)
_DATE = rf"(?i)(?:\pL{{2,9}},? )?(?:{'|'.join(_DAYS)})(?:[T:, ]+{_TIME})?|{_TIME}"
_TITRE = r"1:\d+"

_DATE_NAMES = frozenset({"date", "datetime", "timestamp", "dob", "birthdate", "datum", "fecha"})
_EVENT_NAMES = frozenset(
    {"admitted", "admission", "born", "collected", "discharged", "day", "seen", "visit", "on", "at"}
)
_REMARK_NAMES = frozenset(
    {
        "comment",
        "comments",
        "note",
        "notes",
        "remark",
        "remarks",
        "kommentar",
        "bemerkung",
        "commentaire",
    }
)


@dataclass(frozen=True)
class Content:
    """A number column has `numbers`, and perhaps a `unit`; a category column has `words`."""

    type: Type
    missing: int
    numbers: Numbers | None = None
    unit: str = ""
    words: Words | None = None
    respelt: bool = False


def read_content(field: Field, real: Collection[str] = (), bounds: bool = False) -> Content:
    """A few words among numbers leave it a number column, in which they are errors."""
    numbers = field.numbers(bounds=bounds)
    if not numbers.unreadable.any():
        return _number_content(field, numbers)
    sample = _sample(field)
    if len(sample) and (matches(sample, _DATE) & ~matches(sample, _TITRE)).mean() > 0.5:
        return Content("date", field.present.null_count)
    if unit := unit_of(sample):
        return _number_content(field, field.numbers(unit, bounds), unit)
    if _holds_numbers(field, numbers, sample):
        return _number_content(field, numbers)
    if _is_free_text(field, sample):
        return Content("text", field.present.null_count)
    return read_categories(field, real)


def read_categories(field: Field, real: Collection[str] = ()) -> Content:
    """A column far past the limit is not worth coding, and is left without words."""
    if field.distinct > 5 * limits.CATEGORIES.most:
        return Content("category", field.present.null_count)
    spelt = field.words(real)
    words = spelt.merged()
    missing, respelt = int((words.codes < 0).sum()), len(words.spellings) < len(spelt.spellings)
    return Content("category" if words.spellings else "empty", missing, None, "", words, respelt)


def _sample(field: Field) -> Cells:
    cells = without(spread(field.present.drop_null(), 500), NO_NUMBER).drop_null()
    return cells.filter(~matches(cells, SPREADSHEET_ERROR))


def _number_content(field: Field, numbers: Numbers, unit: str = "") -> Content:
    missing = int(np.isnan(numbers.values).sum() - numbers.unreadable.sum())
    if missing == len(numbers.values):
        return Content("empty", missing)
    if _are_dates(field.name, numbers.values):
        return Content("date", missing)
    return Content("number", missing, numbers, unit)


def _are_dates(name: str, values: Floats) -> bool:
    """Numbers such as 20240131, or a count of days or seconds under the name of a date."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low >= 1900_01_01 and high <= 2100_12_31:
        known = values[~np.isnan(values)]
        months, days = known // 100 % 100, known % 100
        return bool(np.isin(months, range(1, 13)).all() and np.isin(days, range(1, 32)).all())
    words = words_in(name)
    if _DATE_NAMES.intersection(words) or name.casefold().endswith("datum"):
        return bool(high > 10_000)
    return bool(words and words[-1] in _EVENT_NAMES and low > 10_000 and high < 60_000)


def _holds_numbers(field: Field, numbers: Numbers, sample: Cells) -> bool:
    if field.distinct <= 20 and (_is_yes_or_no(sample) or _are_stages(sample)):
        return False
    quantities = matches(sample, QUANTITY).mean() if len(sample) else 0
    readable = numbers.values[~np.isnan(numbers.values)]
    if not len(readable) and not numbers.doubtful.any():
        # Bands such as <40 and >60 are few; measurements in mixed units are many.
        return bool(quantities >= 0.8 and field.distinct > 12)
    return bool(quantities >= 0.5) or len(np.unique(readable)) > max(5, field.distinct / 2)


def _is_yes_or_no(sample: Cells) -> bool:
    meanings = set(map(meaning, sample.unique().to_pylist()))
    return meanings <= YES | NO and not meanings <= {"0", "1"}


def _are_stages(sample: Cells) -> bool:
    """Such as 1, 2, 3a, 3b and 4. One lettered cell alone may be a slip of the finger."""
    lettered = matches(sample, r"\d[a-dA-D]\d?|\d\+")
    return bool(lettered.sum() >= 3 and (lettered | matches(sample, r"\d")).all())


def _is_free_text(field: Field, sample: Cells) -> bool:
    filled = len(field.present) - field.present.null_count
    if field.distinct == filled >= 5 or field.distinct > max(10, filled / 2):
        return True
    if _REMARK_NAMES.intersection(words_in(field.name)):
        return True
    spaces = pc.mean(pc.count_substring(sample, " ")).as_py() or 0
    return field.distinct > 30 and spaces >= 4
