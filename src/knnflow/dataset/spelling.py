"""When two labels, categories or markers are the same value, however they were typed."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

YES = frozenset({"yes", "y", "true", "t", "1", "ja", "j", "oui"})
NO = frozenset({"no", "n", "false", "f", "0", "nein", "non"})

# Each pair holds the spellings of two opposite values.
_OPPOSITES = (
    (YES, NO),
    (frozenset({"positive", "pos", "+"}), frozenset({"negative", "neg", "-"})),
    (frozenset({"male", "m"}), frozenset({"female", "f"})),
    (frozenset({"malignant", "m"}), frozenset({"benign", "b"})),
)

# 1,000 is left as it is: it may be one or a thousand.
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:e[+-]\d\d?)?", re.ASCII)


def meaning(text: str) -> str:
    """A value without its letter case and extra spaces, and 1.0 as 1."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    number = as_number(plain)
    return plain if number is None else f"{number.normalize() + 0:f}"


def as_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def in_order(values: Iterable[str]) -> tuple[str, ...]:
    """Numbers by size, then words from A to Z."""

    def place(value: str) -> tuple[bool, Decimal, str]:
        number = as_number(meaning(value))
        return number is None, number or Decimal(0), meaning(value)

    return tuple(sorted(values, key=place))


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each spelling in a column, the commonest spelling of the same value."""
    meanings = {text: meaning(text) for text in counts}
    synonyms = _synonyms(set(meanings.values()))
    usual: dict[str, str] = {}
    return {
        text: usual.setdefault(synonyms.get(meanings[text], meanings[text]), text)
        for text in sorted(counts, key=lambda text: (-counts[text], text))
    }


def places_among(texts: Iterable[str], known: Sequence[str]) -> list[int | None]:
    """Where each text stands among the known values, if it is one of them."""
    places = {meaning(value): place for place, value in enumerate(known)}
    synonyms = _synonyms(set(places))
    sides = {synonyms[word]: place for word, place in places.items() if word in synonyms}
    places = {word: sides[side] for word, side in synonyms.items()} | places
    return [places.get(meaning(text)) for text in texts]


def _synonyms(meanings: set[str]) -> dict[str, str]:
    """One word for each side, if the values are two opposites. Alone, F may be false or female."""
    for one, other in _OPPOSITES:
        if meanings <= one | other and meanings & one and meanings & other:
            return {word: min(side) for side in (one, other) for word in side}
    return {}
