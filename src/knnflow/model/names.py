"""How column names are matched: in files, in settings, and from one run to the next."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from knnflow.errors import InputError, suggestion

USUAL_TARGETS = ("diagnosis", "class", "label", "target", "outcome", "species")

# Signs that tell columns apart stay: Neut% is not Neut#, nor CD4+ CD4-.
_PUNCTUATION = re.compile(r"(?:[\s_.,:;/\\()\[\]{}'\"`?\ufeff\u200b]|-(?=\s*\w))+")
_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*|#")


@functools.lru_cache(maxsize=1 << 16)
def key(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    spaced = _PUNCTUATION.sub(" ", plain)
    # A gap between digits stays, or x_1_11 would be x_11_1.
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) or plain.strip()


def words_in(name: str) -> list[str]:
    """The words of a name such as `PatientID` or `visit_date`, in lower case."""
    return [word.casefold() for word in _WORD.findall(name)]


def find(wanted: str, names: Iterable[str], setting: str) -> str:
    """The table's spelling of the column that a setting names."""
    by_key = {key(name): name for name in names}
    if key(wanted) not in by_key:
        advice = suggestion(wanted, by_key.values())
        raise InputError(f"{setting} names the column {wanted!r}, which the table lacks. {advice}")
    return by_key[key(wanted)]
