"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnflow.dataset.values.cells import NO_NUMBER
from knnflow.dataset.values.column import RawColumn
from knnflow.model.cases import Bools

Days = NDArray[np.datetime64]

SPREADSHEET_DAYS = (10_000, 60_000)
"""A spreadsheet counts days from 1900, so these are the years 1927 to 2064."""
EPOCH_SECONDS = (946_684_800, 2_208_988_800)
"""A computer counts seconds from 1970, so these are the years 2000 to 2040."""

_MONTHS = re.split(" ", "jan feb m[aä]r apr ma[iy] jun jul aug sep o[ck]t nov de[cz]")
_MONTH = rf"(?:{'|'.join(_MONTHS)})\pL*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"\d\d?:[0-5]\d(?::\d\d(?:[.,]\d+)?)?(?:[ Z+-].{0,12}|[ap]m)?"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?(?:\d\d){1,2}",
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d\d?[-/](?:19|20)\d\d",
    rf"(?:{_DAY}[-/ ]?)?{_MONTH}[-/, ]*(?:\d\d){{1,2}}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+(?:\d\d){{1,2}}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?|{_DAY}[-/ ]{_MONTH}",
    r"\d{4}年\d\d?月\d\d?日",
)
DATE = rf"(?i)(?:\pL{{2,9}},? )?(?:{'|'.join(_FORMS)})(?:[T:, ]+{_TIME})?|{_TIME}"
"""A date, a time of day, or both."""

_TIME_OF_DAY = re.compile(rf"[T:, ]+{_TIME}$", re.IGNORECASE)
_NAMED_MONTH = re.compile("|".join(rf"(?<![^\W\d])({month})" for month in _MONTHS), re.IGNORECASE)


class Dates(NamedTuple):
    """A column's days, with NaT for a cell that is missing, `unreadable` or `ambiguous`."""

    days: Days
    unreadable: Bools
    ambiguous: Bools


def read_dates(column: RawColumn, origins: NDArray[np.int64]) -> Dates:
    """Within one source, 13/01/2024 shows that 02/01/2024 also has its day first."""
    texts, codes = column.spelt.spellings, column.spelt.codes
    is_missing = np.array([text in NO_NUMBER or text in column.markers for text in texts])[codes]
    day_first, month_first = (
        np.array([_day(text, order) for text in texts], "datetime64[D]")[codes]
        for order in (True, False)
    )
    only_day_first = np.isnat(month_first) & ~np.isnat(day_first)
    only_month_first = np.isnat(day_first) & ~np.isnat(month_first)
    by_day, by_month = (np.isin(origins, origins[o]) for o in (only_day_first, only_month_first))
    days = np.where((by_month & ~by_day) | only_month_first, month_first, day_first)
    days = np.where(only_day_first, day_first, days)
    is_either = ~np.isnat(day_first) & ~np.isnat(month_first) & (day_first != month_first)
    ambiguous, unreadable = is_either & (by_day == by_month), np.isnat(days) & ~is_missing
    days[ambiguous | is_missing] = np.datetime64("NaT")
    return Dates(days, unreadable, ambiguous)


def _day(text: str, day_first: bool) -> date | None:
    """A year or a month stands for its first day."""
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d+(\.\d+)?", text):
            return _from_number(float(text))
        text = _TIME_OF_DAY.sub("", text)
        parts = re.findall(r"\d+", text)
        if named := _NAMED_MONTH.search(text):
            parts = ["1", *parts] if len(parts) == 1 else parts
            parts.insert(1, str(named.lastindex))
        elif len(parts) == 2 and max(map(len, parts)) == 4 and not re.search("[a-zA-Z]", text):
            parts = [*sorted(parts, key=len, reverse=True), "1"]
        elif len(parts) == 3 and len(parts[0]) < 4 and not day_first and "." not in text:
            parts[:2] = parts[1::-1]  # Nobody who writes points puts the month first.
        year, month, day = map(int, parts if parts and len(parts[0]) == 4 else parts[::-1])
        return date(year if year > 99 else 1950 + (year + 50) % 100, month, day)
    return None


def _from_number(number: float) -> date:
    if SPREADSHEET_DAYS[0] < number < SPREADSHEET_DAYS[1]:
        return date(1899, 12, 30) + timedelta(number)
    for ticks in (1, 1e3):
        if EPOCH_SECONDS[0] <= number / ticks <= EPOCH_SECONDS[1]:
            return date(1970, 1, 1) + timedelta(seconds=number / ticks)
    digits = f"{number:.0f}"
    if not number.is_integer() or not re.fullmatch(r"(?:19|20)\d\d(?:\d\d){0,2}", digits):
        raise ValueError
    return date(int(digits[:4]), int(digits[4:6] or 1), int(digits[6:] or 1))
