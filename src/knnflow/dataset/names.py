"""The forms in which column names, labels and categories are compared."""

import re
import unicodedata


def key(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", plain) or plain.strip()
