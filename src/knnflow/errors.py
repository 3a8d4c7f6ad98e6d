"""The errors that knnflow raises on purpose, and helpers for wording them."""

import difflib
import re
from collections.abc import Iterable

_QUOTED_CELL = re.compile("«[^»]*»?")


class KnnflowError(Exception):
    """A failure whose message says all that the user needs: no traceback is printed."""

    exit_status = 1


class InputError(KnnflowError, ValueError):
    """A table, setting or argument that cannot be used. Its message quotes cells with `cell`."""

    exit_status = 2


class StoreError(KnnflowError):
    """A stored run that is damaged, or a store that cannot be written."""


class NewerStoreError(KnnflowError):
    """A store written by a later release. Unlike damage, it is never worked round."""


def cell(value: object) -> str:
    """A value from a patient's row, quoted for an error or a note so that it can be withheld.

    A library's error text goes through here too, since it may quote a cell.
    """
    return f"«{str(value).replace('»', '>>')}»"


def without_cells(message: str) -> str:
    """An error or a note as it may be sent to Prefect or a webhook."""
    return _QUOTED_CELL.sub("«withheld»", message)


def explanation(error: BaseException) -> str | None:
    """What to tell the user of an expected failure. A fault in knnflow itself has none."""
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a larger machine."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) if isinstance(error, KnnflowError) else None


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, counting those past the limit."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggestion(wrong: str, valid: Iterable[str]) -> str:
    """Name the nearest valid choice, or list the choices when none is near."""
    choices = list(valid)
    nearest = difflib.get_close_matches(wrong, choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {listing(choices, 16)}."
