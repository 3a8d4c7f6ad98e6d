"""Telling the columns that name a case from those that describe it."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from knnflow.dataset.contents import Content
from knnflow.dataset.field import Field
from knnflow.dataset.problems import Places
from knnflow.dataset.values.cells import Cells, matches, spread
from knnflow.model.cases import Floats, Ints
from knnflow.model.names import key, words_in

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
_MEASURE = re.compile(
    r"count|cell|[cz]yte|cop(y|ies)|load|platelet|thromb|plt|[rw]bc|reads|area|volume|intensity"
    r"|income|salary|cost|[(/\[]"
)
_COUNTERS = {"#", "1", "idx", "index", "n", "no", "nr", "obs", "row", "rownumber"}
_PERSON = r"\p{Lu}[\pL'.-]*,?(?: \p{Lu}[\pL'.-]*){1,2}"


@dataclass(frozen=True)
class Identifier:
    """A column that is never a feature.

    It can be the table's id if its `rank` is above zero. If it is `of_patients`, rows that share
    a value belong together even when another column is the id.
    """

    reason: str
    rank: int = 0
    of_patients: bool = False


def identifier(field: Field, content: Content, places: Places, named: bool) -> Identifier | None:
    """`named` is false when the file has no header, so that a column's name says nothing."""
    if content.type in ("date", "empty"):
        return None
    values = content.numbers.values if content.numbers else None
    whole = values is None or _are_whole(values)
    if named and (found := _by_name(field, whole)):
        return found
    if values is None:
        return _by_spelling(field, content)
    if whole and not content.unit and not _MEASURE.search(field.name.casefold()):
        return _by_value(field, values, places, named)
    return None


def is_id_name(name: str) -> bool:
    return bool(_CASE_NAME.fullmatch(key(name)) or _PATIENT_NAME.fullmatch(key(name)))


def has_id_word(name: str) -> bool:
    words = words_in(name)
    return bool(words) and (words[0] in _ID or words[-1] in _ID)


def _by_name(field: Field, whole: bool) -> Identifier | None:
    """A yes/no column is no id whatever its name: PID is also a disease, and `case` an outcome."""
    name, words = key(field.name), words_in(field.name)
    surely = has_id_word(field.name)
    numbered = bool(words) and words[-1] in _NUMBER and not _MEASURE.search(name)
    if not (surely or (whole and (numbered or is_id_name(name)))) or field.distinct <= 2:
        return None
    share = _distinct_share(field)
    if _PATIENT_NAME.fullmatch(name) and (numbered or field.distinct >= 5 or share == 1):
        return Identifier("an id", 3, of_patients=True)
    if is_id_name(name) and (surely or field.distinct >= 15 or share >= 0.8):
        return Identifier("an id", 3)
    if surely:
        return Identifier("an id", 2 if share >= 0.5 or field.distinct >= 50 else 0)
    # Many different values under a name like `Admission no` are ids, even if they repeat.
    is_serial = bool(words) and words[-1] in _SERIAL and share >= 0.15 and field.distinct >= 50
    return Identifier("an id", 2) if is_serial or (share >= 0.8 and field.distinct >= 10) else None


def _by_spelling(field: Field, content: Content) -> Identifier | None:
    """Codes such as P001, or people's names."""
    if content.type == "category" and field.distinct < 15:
        return None
    sample = spread(field.present.drop_null(), 500)
    if content.type == "text":
        if matches(sample, r"[\w./#-]*\d[\w./#-]*").mean() > 0.9 and _distinct_share(field) > 0.5:
            return Identifier("an id", 1) if matches(sample, r"\d+/\d+").mean() < 0.5 else None
    elif _share_a_prefix(sample):
        return Identifier("an id", 1, of_patients=True)
    if matches(sample, _PERSON).mean() > 0.8 and _distinct_share(field) > 0.15:
        return Identifier("names", of_patients=True)
    return None


def _share_a_prefix(codes: Cells) -> bool:
    """Patients' codes differ in their number alone, unlike diseases', such as C50 and I10."""
    prefixes = pc.replace_substring_regex(codes, r"\d+$", "").unique()
    return len(prefixes) == 1 and bool(matches(codes, r".*\D\d+").all())


def _by_value(field: Field, values: Floats, places: Places, named: bool) -> Identifier | None:
    if np.fmax.reduce(values) < 3 or np.fmin.reduce(values) < 0:
        return None
    # Each export may count from 1 again.
    largest = places.origins == np.bincount(places.origins).argmax()
    if _counts_rows(values[largest], places.lines[largest], key(field.name)):
        return Identifier("a row counter")
    padded = matches(spread(field.parts[0].cells, 200).cast("string"), r"\s*0\d+\s*").any()
    if padded and field.distinct >= 15 and _distinct_share(field) > 0.1:
        return Identifier("an id", 1)
    known = values[~np.isnan(values)]
    return Identifier("an id", 1) if _are_record_numbers(known, field.name, named) else None


def _counts_rows(values: Floats, lines: Ints, name: str) -> bool:
    """Measurements repeat by chance, sorted or not; a counter, with gaps or shuffled, does not."""
    count, span = len(values), np.ptp(values) + 1
    fewest = 4 if name in _COUNTERS else 15
    if count < fewest or not count <= span <= count**2 or len(np.unique(values)) < count:
        return False
    unbroken = span == count or np.ptp(values - lines) == 0
    if unbroken and values.min() <= 1:
        return True
    repeats_by_chance = count**2 / (2 * span)
    return bool(repeats_by_chance >= 20 or (unbroken and values.min() > 1000))


def _are_record_numbers(values: Floats, name: str, named: bool) -> bool:
    """Long, varied numbers that nobody rounded: all of one length, or first in a bare file."""
    if len(values) < 10 or np.median(values[:1000]) < 10_000 or (values % 10 == 0).mean() > 0.5:
        return False
    shortest, longest = (len(f"{end:.0f}") for end in (values.min(), values.max()))
    share = len(np.unique(values)) / len(values)
    leads_bare_file = not named and name == "1" and longest >= 6
    return (leads_bare_file and share > 0.1) or (shortest == longest >= 6 and share > 0.8)


def _are_whole(values: Floats) -> bool:
    def whole(some: Floats) -> bool:
        return not (np.floor(some) < some).any() and not np.isinf(some).any()

    return whole(values[:100]) and whole(values) and not np.isnan(values).all()


def _distinct_share(field: Field) -> float:
    return field.distinct / max(len(field.present) - int(field.present.null_count), 1)
