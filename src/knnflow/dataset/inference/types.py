"""What a training column holds: numbers, categories, dates, free text or nothing."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset import limits
from knnflow.dataset.decode import category_codes
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import Cells, matches
from knnflow.dataset.values.column import RawColumn
from knnflow.dataset.values.dates import DATE, EPOCH_SECONDS, SPREADSHEET_DAYS
from knnflow.dataset.values.numbers import FRACTION, QUANTITY, Numbers, is_padded, unit_of
from knnflow.dataset.values.spelling import (
    NO,
    TICKS,
    YES,
    in_order,
    meaning,
    places_among,
    respellings,
)
from knnflow.model.cases import UNSEEN
from knnflow.model.names import words_in

_TITRE = r"1:\d+"
_DATE_NAMES = frozenset({"date", "datetime", "timestamp", "dob", "birthdate", "datum", "fecha"})
_EVENT_NAMES = frozenset(
    {"admitted", "admission", "born", "collected", "discharged", "day", "seen", "visit", "on", "at"}
)
_REMARK_NAMES = ("comment", "note", "remark", "kommentar", "bemerkung", "commentaire")
_RECENT_DAYS = (36_526, 51_136)
"""The years 2000 to 2039, as a spreadsheet counts days."""


def infer_type(column: RawColumn, spec: ColumnSpec, earlier: ColumnSpec | None) -> ColumnSpec:
    """A few words among numbers leave it a number column, in which they are errors.

    The column is read as it was `earlier` for as long as its cells allow.
    """
    if column.holds_fractions:
        return as_numbers(column, replace(spec, unit=FRACTION))
    if earlier and (same := _as_earlier(column, spec, earlier)):
        return same
    numbers = column.numbers(bounds=spec.bounds)
    if numbers.all_readable:
        if holds_codes(column) and not spec.has_range:
            return as_categories(column, spec)
        if numbers.low == numbers.high == 1 and np.isnan(numbers.values).any():
            return as_categories(column, spec)
        return replace(spec, type="date") if _are_dates(column) else as_numbers(column, spec)
    sample = column.sample
    if len(sample) and (matches(sample, DATE) & ~matches(sample, _TITRE)).mean() > 0.5:
        return replace(spec, type="date")
    if unit := unit_of(sample):
        return as_numbers(column, replace(spec, unit=unit))
    if _holds_numbers(column, numbers):
        return as_numbers(column, spec)
    return replace(spec, type="text") if _is_free_text(column) else as_categories(column, spec)


def as_numbers(column: RawColumn, spec: ColumnSpec) -> ColumnSpec:
    numbers = column.numbers(spec.unit, spec.bounds)
    if numbers.all_readable and np.isnan(numbers.low):
        return replace(spec, type="empty")
    if numbers.low >= 0 and numbers.high <= 1 and numbers.are_whole:
        return replace(spec, zero_one=True)
    return spec


def as_categories(column: RawColumn, spec: ColumnSpec, known: tuple[str, ...] = ()) -> ColumnSpec:
    """Categories that are `known` keep their spelling. Far past the limit, none are listed."""
    if column.distinct > 5 * limits.CATEGORIES.most:
        return replace(spec, type="category", categories=())
    real = (*spec.real, *known)
    words = column.words(real)
    if spec.aliases:
        words = words.respelt([spec.aliases.get(meaning(text), text) for text in words.spellings])
    values = words.merged().spellings
    if not values:
        return replace(spec, type="empty")
    if spec.role != "target" and (words.codes < 0).any() and _are_ticks(values):
        aliases = {meaning(values[0]): "yes"}
        return replace(
            spec, type="category", categories=("no", "yes"), aliases=aliases, tick_box=True
        )
    categories = in_order(spelt := respellings(values, known))
    aliases = spec.aliases
    if tuple(spelt) != values:  # Beside a third category, Y is no longer plainly the known yes.
        texts = words.spellings
        places = zip(
            texts, places_among(texts, values), places_among(texts, categories), strict=True
        )
        aliases = aliases | {
            meaning(t): spelt[own] for t, own, found in places if found is None and own is not None
        }
    return replace(spec, type="category", categories=categories, aliases=aliases)


def holds_codes(column: RawColumn) -> bool:
    """Digits after a leading zero, as in 042. Two digits, as in 07, are still a number."""
    if not column.has_text or not (padded := is_padded(column.text)).any():
        return False
    return bool(matches(column.text.filter(padded), r"\d{3,}(?:\.\d+)?").any())


def _as_earlier(column: RawColumn, spec: ColumnSpec, earlier: ColumnSpec) -> ColumnSpec | None:
    if earlier.categories is not None:
        if column.distinct > 2 * len(earlier.categories) + 20:
            return None
        same = replace(spec, aliases=earlier.aliases | spec.aliases)
        if earlier.tick_box and UNSEEN not in category_codes(column.spelt.spellings, earlier):
            return replace(same, type="category", categories=earlier.categories, tick_box=True)
        return as_categories(column, same, earlier.categories)
    if earlier.zero_one and column.distinct <= len(YES | NO) and _are_answers(column.sample):
        return replace(spec, zero_one=True)
    if column.numbers(earlier.unit, spec.bounds).all_readable and not _are_dates(column):
        return as_numbers(column, replace(spec, unit=earlier.unit))
    return None


def _are_ticks(values: tuple[str, ...]) -> bool:
    """One word beside blanks is a ticked box, as are several ways to tick, such as x and yes."""
    meanings = set(map(meaning, values))
    return meanings <= TICKS or (len(meanings) == 1 and not meanings & NO)


def _are_dates(column: RawColumn) -> bool:
    """Numbers such as 20240131, or a count of days or seconds."""
    numbers = column.numbers()
    low, high = numbers.low, numbers.high
    if not high > SPREADSHEET_DAYS[0]:
        return False
    for time_of_day in (1, 1e4, 1e6):
        if low >= 1900_01_01 * time_of_day and high <= 2100_12_32 * time_of_day:
            months, days = divmod(numbers.known // time_of_day % 10_000, 100)
            return bool(np.isin(months, range(1, 13)).all() and np.isin(days, range(1, 32)).all())
    words = words_in(column.name)
    if _DATE_NAMES.intersection(words) or column.name.casefold().endswith("datum"):
        return True
    if any(
        EPOCH_SECONDS[0] <= low / ticks <= high / ticks <= EPOCH_SECONDS[1] for ticks in (1, 1e3)
    ):
        return True
    if words and words[-1] in _EVENT_NAMES:
        return SPREADSHEET_DAYS[0] < low and high < SPREADSHEET_DAYS[1]
    # No measurement keeps so close to 45,000 in so many rows.
    return (
        _RECENT_DAYS[0] <= low and high <= min(_RECENT_DAYS[1], low + 4000) and column.distinct > 20
    )


def _holds_numbers(column: RawColumn, numbers: Numbers) -> bool:
    sample = column.sample
    if column.distinct <= 20 and (_are_answers(sample) or _are_stages(sample)):
        return False
    is_hashed = (
        matches(sample, "[0-9a-fA-F]+").all() and 3 * numbers.unreadable.sum() > column.filled
    )
    if is_hashed or holds_codes(column):
        return False
    quantities = matches(sample, QUANTITY).mean() if len(sample) else 0
    if np.isnan(numbers.low) and not numbers.doubtful.any():
        # Bands such as <40 and >60 are few; measurements in mixed units are many.
        return bool(quantities >= 0.8 and column.distinct > 12)
    return bool(quantities >= 0.5) or len(numbers.levels) > max(5, column.distinct / 2)


def _are_answers(sample: Cells) -> bool:
    """Yes and no, in words at least once."""
    meanings = set(map(meaning, sample.unique().to_pylist()))
    return meanings <= YES | NO and not meanings <= {"0", "1"}


def _are_stages(sample: Cells) -> bool:
    """Such as 1, 2, 3a, 3b and 4. One lettered cell alone may be a slip of the finger."""
    lettered = matches(sample, r"\d[a-dA-D]\d?|\d\+")
    return bool(lettered.sum() >= 3 and (lettered | matches(sample, r"\d")).all())


def _is_free_text(column: RawColumn) -> bool:
    distinct, filled = column.distinct, column.filled
    # Diagnosis codes are often rare, whereas words that seldom recur are names or remarks.
    is_coded = matches(column.sample, r"\pL\d\d[.\d]{0,4}").sum() > 0.9 * len(column.sample)
    share = 0.8 if is_coded else 0.5
    if distinct == filled >= 5 or distinct > max(10, share * filled):
        return True
    if any(word.removesuffix("s") in _REMARK_NAMES for word in words_in(column.name)):
        return True
    spaces = pc.mean(pc.count_substring(column.sample, " ")).as_py() or 0
    return distinct > 30 and spaces >= 4
