"""Finding a model's columns in a file of new cases."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from knnflow.dataset.formats.heading import Heading, numbered, without_number
from knnflow.dataset.inference.identifiers import has_id_word, is_id_name
from knnflow.dataset.spec import TableSpec
from knnflow.errors import InputError, listing
from knnflow.model.names import key


@dataclass(frozen=True)
class Match:
    """The file's column names, which are the training file's when they go by position."""

    names: tuple[str, ...]
    places: dict[str, int]
    notes: tuple[str, ...] = ()

    def place(self, name: str | None) -> int | None:
        return None if name is None else self.places.get(key(name))

    def id_column(self, spec: TableSpec) -> str | None:
        """The column that was the id in training, else the first new one that is named like one."""
        if self.place(spec.id_column) is not None:
            return spec.id_column
        new = [name for name in self.names if spec.get(name) is None]
        tests = (lambda name: key(name) == "id", is_id_name, has_id_word)
        return next((name for test in tests for name in new if test(name)), None)


def match_columns(
    heading: Heading, last_is_empty: bool, needed: Sequence[str], spec: TableSpec, source: str
) -> Match:
    names, notes = heading.names, tuple[str, ...]()
    # pandas numbers the columns of a bare file from 0, where knnflow numbers them from 1.
    from_zero = names == ("0", *numbered(len(names) - 1)) and "0" not in spec.names
    if from_zero or not heading.has_header:
        names = _by_position(len(names), last_is_empty, spec, source)
        notes = ("There is no header, so the columns are taken in the training file's order.",)
    keys, wanted = [key(name) for name in names], set(map(key, needed))
    counts = Counter(
        key(without_number(name)) if key(name) not in wanted else key(name) for name in names
    )
    places = {name: place for place, name in reversed(list(enumerate(keys)))}
    if repeated := [repr(name) for name in needed if counts[key(name)] > 1]:
        raise InputError(
            f"{source} has more than one column {listing(repeated)}. Keep one of each."
        )
    if absent := [name for name in needed if key(name) not in places]:
        raise InputError(_absence(absent, names, spec, source))
    return Match(names, places, notes)


def _by_position(width: int, last_is_empty: bool, spec: TableSpec, source: str) -> tuple[str, ...]:
    """An empty last column may be a separator at the end of each row, or a column not filled in."""
    unlabelled = tuple(name for name in spec.names if name != spec.target)
    widths = (width, width - 1) if last_is_empty else (width,)
    orders = [names for names in (spec.names, unlabelled) if len(names) in widths]
    if len(orders) == 1 or (orders and spec.names[-1] == spec.target):
        return orders[0]
    if orders:
        raise InputError(
            f"{source} has no header and an empty last column, so it may or may not include "
            f"{spec.target!r}. Add a header, or remove the separator that ends each row."
        )
    raise InputError(
        f"{source} has no header and {width} columns, but the training file had "
        f"{len(spec.names)}, or {len(unlabelled)} without the target. Add a header that names "
        f"the columns ({listing(unlabelled, 4)}), and set read.header=1 if those are numbers."
    )


def _absence(absent: Sequence[str], names: Sequence[str], spec: TableSpec, source: str) -> str:
    trained = set(map(key, spec.names))
    spare = [name for name in names if name and key(name) not in trained]
    advice = "Add what is missing, or correct the header."
    if not spec.has_header:
        advice = (
            "The training file had no header. To match by position, set read.header=0, and "
            "read.first_row to the row of the first case."
        )
    elif near := difflib.get_close_matches(absent[0], spare, n=1):
        advice = f"If {near[0]!r} is {absent[0]!r}, in the same unit, say so in read.rename."
    return f"{source} lacks columns that are needed: {listing(map(repr, absent))}. {advice}"
