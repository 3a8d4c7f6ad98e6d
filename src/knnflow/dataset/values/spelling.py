"""When two labels, categories or ids are the same value, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from knnflow.dataset.values.cells import Cells

YES = frozenset({"yes", "y", "true", "t", "1", "ja", "j", "oui"})
NO = frozenset({"no", "n", "false", "f", "0", "nein", "non"})
TICKS = YES | {"x", "✓", "✔", "checked", "+", "pos", "positive"}
"""What people put in a box that they otherwise leave blank."""

# Each pair holds the spellings of two opposite values.
_OPPOSITES = (
    (YES, NO),
    (frozenset({"positive", "pos", "+"}), frozenset({"negative", "neg", "-"})),
    (frozenset({"male", "m"}), frozenset({"female", "f"})),
    (frozenset({"malignant", "m"}), frozenset({"benign", "b"})),
)
_KNOWN_WORDS = TICKS.union(*(side for pair in _OPPOSITES for side in pair))

# 1,000 is left as it is: it may be one or a thousand.
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:e[+-]\d\d?)?", re.ASCII)
_LEADING_ZEROS = re.compile(r"^0+(?=\d)")
_ALLELE_PAIRS = re.compile(r"(?:([a-z])[/|]?\1|d)+")
_STRAY_SHARE = 0.1
"""A spelling that is rarer than this beside the usual one is a slip of the finger."""


def meaning(text: str) -> str:
    """A value without letter case, extra spaces or a full stop, and 1.0 as 1. Codes keep zeros."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    plain = plain.rstrip(". ") or plain
    number = None if _LEADING_ZEROS.match(plain) else as_number(plain)
    return plain if number is None else f"{number.normalize() + 0:f}"


def id_keys(ids: Iterable[str]) -> list[str]:
    """Ids without what a spreadsheet changes in passing: 007, 7 and 7.0 are one patient."""
    return list(id_keys_of(pa.chunked_array([list(ids)], pa.string())).to_pylist())


def id_keys_of(ids: Cells) -> Cells:
    plain = pc.utf8_lower(pc.utf8_trim_whitespace(ids))
    return pc.replace_substring_regex(plain, r"^0*(\d+)(?:\.0+)?$|(\s)\s+", r"\1\2")


def as_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def in_order(values: Iterable[str]) -> tuple[str, ...]:
    """Numbers by size, then words from A to Z."""

    def place(value: str) -> tuple[bool, Decimal, str, str]:
        number = as_number(plain := meaning(value))
        return number is None, number or Decimal(0), plain, value

    return tuple(sorted(values, key=place))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each spelling in a column, the commonest spelling of the same value."""
    meanings = {text: meaning(text) for text in counts}
    if _case_matters(counts, meanings):
        return {text: text for text in counts}
    synonyms = _synonyms(set(meanings.values()))
    usual: dict[str, str] = {}
    return {
        text: usual.setdefault(synonyms.get(meanings[text], meanings[text]), text)
        for text in sorted(counts, key=lambda text: (-counts[text], text))
    }


def places_among(texts: Iterable[str], known: Sequence[str]) -> list[int | None]:
    """Where each text stands among the known values, if it can only be one of them."""
    return list(map(_finder(tuple(known)), texts))


def respellings(values: Sequence[str], known: Sequence[str]) -> list[str]:
    """Different values, each spelt as the known value that it alone stands for."""
    places = places_among(values, known)
    claims = Counter(places)
    return [
        value if place is None or claims[place] > 1 else known[place]
        for value, place in zip(values, places, strict=True)
    ]


@lru_cache(maxsize=1024)
def _finder(known: tuple[str, ...]) -> Callable[[str], int | None]:
    exact = {value: place for place, value in enumerate(known)}
    meanings = list(map(meaning, known))
    bare = [_without_zeros(word) for word in meanings]
    by_meaning = _unique_places(meanings)
    synonyms = _synonyms(set(meanings))
    sides = {synonyms[word]: place for word, place in by_meaning.items() if word in synonyms}
    # A spreadsheet drops a code's zeros, so 42 may be 042. But 0042 is not.
    places = _unique_places(bare) | {w: sides.get(s) for w, s in synonyms.items()} | by_meaning
    has_codes = bare != meanings

    def find(text: str) -> int | None:
        if text in exact:
            return exact[text]
        return places.get(meaning(text) if has_codes else _without_zeros(meaning(text)))

    return find


def _without_zeros(word: str) -> str:
    return meaning(_LEADING_ZEROS.sub("", word)) if as_number(word) is not None else word


def _unique_places(words: Sequence[str]) -> dict[str, int | None]:
    counts = Counter(words)
    return {word: place if counts[word] == 1 else None for place, word in enumerate(words)}


def _synonyms(meanings: set[str]) -> dict[str, str]:
    """One word for each side, if the values are two opposites. Alone, F may be false or female."""
    for one, other in _OPPOSITES:
        if meanings <= one | other and meanings & one and meanings & other:
            return {word: min(side) for side in (one, other) for word in side}
    return {}


def _case_matters(counts: Mapping[str, int], meanings: Mapping[str, str]) -> bool:
    """As in genotypes, such as AA, Aa and aa, or where nothing else varies, as in K and k."""
    words = set(meanings.values())
    if len(words) == len(meanings):
        return False
    paired = [text for text in counts if _ALLELE_PAIRS.fullmatch(meanings[text])]
    if 2 * sum(counts[text] for text in paired) > sum(counts.values()):
        mixed = [text for text in paired if not (text.isupper() or text.islower())]
        if any(counts[text] > 1 for text in mixed) and "ii" not in words:
            return True
    first, second = sorted(counts.values(), reverse=True)[:2]
    word = words.pop()
    is_symbol = len(word) <= 2 and word.isalpha() and word not in _KNOWN_WORDS
    return not words and is_symbol and second >= max(2, _STRAY_SHARE * first)
