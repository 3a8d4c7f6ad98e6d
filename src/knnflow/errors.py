"""The errors that knnflow raises on purpose, and helpers for wording them."""

import difflib
from collections.abc import Iterable


class KnnflowError(Exception):
    """A failure whose message says all that the user needs: no traceback is printed."""

    exit_status = 1


class InputError(KnnflowError, ValueError):
    """A table, setting or argument that cannot be used. The message may quote table cells."""

    exit_status = 2


class StoreError(KnnflowError):
    """A stored run that is damaged, or a store that cannot be written."""


class NewerStoreError(KnnflowError):
    """A store written by a later release. Unlike damage, it is never worked round."""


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
