"""Hints, from a column's name and the form of its cells, that it names cases or patients."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset.raw.table import RawTable
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import matches
from knnflow.dataset.values.column import RawColumn
from knnflow.model.cases import Floats, Ints
from knnflow.model.names import key, words_in

AN_ID, NAMES, RUNNING_NUMBER = "an id", "names", "a running number"

_ID = {"id", "identifier", "uuid", "guid"}
_SERIAL = {"no", "nr", "nummer", "#"}
_NUMBER = {"num", "number", "code", "key", "ref", "name"} | _SERIAL | _ID
_PATIENT = "patient(?:en)?|subject|participant|person|proband|paciente"
_SHORT_PATIENT = "pat|pt|u?subj|nhs|medicalrecord"
_CASE = "case|record|sample|specimen|accession|encounter|fall"
_SUFFIX = f"(?:{'|'.join(sorted(_NUMBER))})"
_PATIENT_NAME = re.compile(
    f"(?:{_PATIENT}){_SUFFIX}*|(?:{_SHORT_PATIENT}){_SUFFIX}+|id(?:{_PATIENT})|mrn|pid|ssn"
)
_CASE_NAME = re.compile(f"(?:{_CASE}){_SUFFIX}*|(?:full)?name|id")
_PART_OF_A_NAME = re.compile(
    r"(?:last|first|middle|given|family|maiden|sur|fore|nach|vor|familien)names?$|^(?:pr[eé])?nom$"
    r"|^apellidos?$|^[fl]name$|initials$"
)
_MEASURE = re.compile(
    r"(?<!ac)(?<!en)count|cell|[cz]yte|cop(y|ies)|load|platelet|thromb|plt|[rw]bc|reads|area"
    r"|volume|intensity|weight|income|salary|cost|(?<!dis)charge|[(/\[]"
)
_COUNTERS = {"#", "1", "idx", "index", "n", "no", "nr", "obs", "row", "rownumber"}
_PERSON = r"\p{Lu}[\pL'.-]*,?(?: \p{Lu}[\pL'.-]*){1,2}"


@dataclass(frozen=True)
class Identifier:
    """A column that is never a feature.

    It can be the table's id if its `rank` is above zero. If it is `of_patients`, rows that share
    a value belong together even where the other columns show no likeness.
    """

    reason: str
    rank: int = 0
    of_patients: bool = False


ID_BY_FORM = Identifier(AN_ID, 1)
"""The weakest hint, which rests on nothing but the look of the cells."""


def identifier(column: RawColumn, spec: ColumnSpec, raw: RawTable) -> Identifier | None:
    """Whatever is not plain from the column alone is left to the evidence of the others."""
    if spec.type in ("date", "empty") or spec.tick_box:
        return None
    is_number = spec.type == "number"
    if raw.has_header and not is_number and _PART_OF_A_NAME.search(key(column.name)):
        return Identifier(NAMES)
    if is_number and not (is_whole(column, spec) or is_surely_id_name(column.name)):
        return None
    if raw.has_header and (found := _by_name(column)):
        return found
    if not is_number:
        return _by_spelling(column, spec)
    return _by_value(column, raw) if is_whole(column, spec) else None


def is_whole(column: RawColumn, spec: ColumnSpec) -> bool:
    """Whether a number column could be numbering something: whole numbers of one sign."""
    if spec.unit or not (numbers := column.numbers()).are_whole:
        return False
    return numbers.low >= 0 or numbers.high < 0


def is_id_name(name: str) -> bool:
    return bool(_CASE_NAME.fullmatch(key(name)) or _PATIENT_NAME.fullmatch(key(name)))


def is_surely_id_name(name: str) -> bool:
    """Whether the name outweighs cells that look like dates or measurements, as 02-2001 does."""
    words = words_in(name)
    ends_in_id = bool(_ID.intersection(words[-1:])) and "date" not in words
    return ends_in_id or _PATIENT_NAME.fullmatch(key(name)) is not None


def has_id_word(name: str) -> bool:
    """As `site_id` has, but not the titre `ID50`."""
    words = words_in(name)
    return bool(_ID.intersection(words[:1] + words[-1:])) and not re.search(r"(?i)id\d\d", name)


def is_code_name(name: str) -> bool:
    """Whether its numbers, if they are not ids, stand for things such as wards."""
    return has_id_word(name) or words_in(name)[-1:] == ["code"]


def is_measure_name(name: str) -> bool:
    return _MEASURE.search(name.casefold()) is not None


def _by_name(column: RawColumn) -> Identifier | None:
    """A yes/no column is no id whatever its name: PID is also a disease, and `case` an outcome."""
    name, surely = column.name, has_id_word(column.name)
    last = "".join(words_in(name)[-1:])
    numbered = last in _NUMBER and not is_measure_name(name)
    if not (surely or numbered or is_id_name(name)) or (distinct := column.distinct) <= 2:
        return None
    share = distinct / column.filled
    if _PATIENT_NAME.fullmatch(key(name)) and (numbered or distinct >= 5 or share == 1):
        return Identifier(AN_ID, 3, of_patients=True)
    # `specimen` may hold urine, blood and other kinds, whereas ids have digits or are names.
    are_many = distinct >= 15 and (last == "name" or matches(column.sample, r".*\d.*").any())
    if is_id_name(name) and (surely or are_many or share >= 0.8):
        return Identifier(AN_ID, 3)
    # Wards and diagnoses have ids too, but far fewer than there are rows.
    needed = 0.5 if surely or (last in _SERIAL and distinct >= 50) else 0.8
    return Identifier(AN_ID, 2) if share >= needed and (surely or distinct >= 10) else None


def _by_spelling(column: RawColumn, spec: ColumnSpec) -> Identifier | None:
    """Codes such as P001, or people's names, most of which occur once or twice."""
    share, sample = column.distinct / column.filled, column.sample
    if share < 0.4 or not len(sample) or (spec.type == "category" and column.distinct < 15):
        return None
    is_coded = matches(sample, r"[\w./#-]*\d[\w./#-]*").mean() > 0.9
    prefixes = pc.replace_substring_regex(sample, r"\d{3,}$", "").unique()
    if is_coded and (spec.type == "text" or share > 0.8 or len(prefixes) == 1):
        return ID_BY_FORM if matches(sample, r"\d+/\d+").mean() < 0.5 else None
    return Identifier(NAMES) if matches(sample, _PERSON).mean() > 0.8 else None


def _by_value(column: RawColumn, raw: RawTable) -> Identifier | None:
    numbers, places = column.numbers(), raw.places
    if numbers.high < 3:
        return None
    # Each export may count from 1 again.
    largest = (
        slice(None)
        if len(places.sources) == 1
        else places.origins == np.bincount(places.origins).argmax()
    )
    if _counts_rows(numbers.values[largest], places.lines[largest], column.name):
        return Identifier(RUNNING_NUMBER)
    if is_measure_name(column.name):
        return None
    leads_bare_file = not raw.has_header and column.name == "1"
    return ID_BY_FORM if _are_record_numbers(column, leads_bare_file) else None


def _counts_rows(values: Floats, lines: Ints, name: str) -> bool:
    """Measurements repeat by chance, sorted or not; a counter, with gaps or shuffled, does not."""
    filled = ~np.isnan(values)
    values, lines = values[filled], lines[filled]
    count, fewest = len(values), 4 if key(name) in _COUNTERS else 15
    if count < max(fewest, 0.9 * len(filled)) or (span := np.ptp(values) + 1) < 0.98 * count:
        return False
    if (distinct := len(np.unique(values))) < 0.98 * count:
        return False
    unbroken = span == count or np.ptp(values - lines) == 0
    if unbroken and not 1 < values.min() <= 1000:
        return True
    if is_measure_name(name):
        return False
    repeats_by_chance, rising = count**2 / (2 * span), (np.diff(values) > 0).mean()
    if repeats_by_chance >= 20 + 5 * (count - distinct):
        return True
    # A file may be sorted by a measurement, but few of those run to five digits unrounded.
    is_in_order = max(rising, 1 - rising) > 0.9 and _are_unrounded(values)
    return bool(
        is_in_order
        and (repeats_by_chance >= 5 + 5 * (count - distinct) or np.median(values) >= 10_000)
    )


def _are_record_numbers(column: RawColumn, leads_bare_file: bool) -> bool:
    """Long, varied numbers that nobody rounded: all of one length, or first in a bare file."""
    numbers = column.numbers()
    shortest, longest = len(f"{numbers.low:.0f}"), len(f"{numbers.high:.0f}")
    if longest < 6 or column.filled < 10 or not _are_unrounded(numbers.known):
        return False
    share = column.distinct / column.filled
    return (leads_bare_file and share > 0.1) or (shortest == longest and share > 0.8)


def _are_unrounded(values: Floats) -> bool:
    return bool((values[:1000] % 10 == 0).mean() < 0.5)
