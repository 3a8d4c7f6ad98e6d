"""The store's list of forgotten patients, by which later training leaves them out.

It holds salted hashes and no ids. They are quick to compute, since every id of every export
must be tested. A slow hash would not help: whoever guesses ids would wait as long as training.
"""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

import numpy as np

from knnflow import disk
from knnflow.dataset.values.cells import Texts
from knnflow.dataset.values.spelling import id_keys
from knnflow.errors import StoreError
from knnflow.model.cases import Bools
from knnflow.model.names import key
from knnflow.store.records import Record, Versioned

FORGOTTEN = "forgotten.json"

IdColumns = Mapping[str, Texts]
"""A table's columns of ids by name: those that name the patient first, then the row's own."""


class Person(Record):
    """One forgotten patient. `name` is the only lineage that they are left out of, if any is.

    `ids` holds the hashes of their ids in each of a table's `IdColumns`, in that order.
    """

    time: datetime
    name: str | None
    ids: dict[str, list[str]]


class Forgotten(Versioned):
    """A store's forgotten `people`, and the `salt` with which their ids are hashed."""

    salt: str
    people: list[Person]

    @staticmethod
    def read(store: Path) -> "Forgotten":
        path = store / FORGOTTEN
        if not path.exists():
            return Forgotten(salt=secrets.token_hex(16), people=[])
        try:
            return Forgotten.decoded(path.read_bytes(), path)
        except StoreError:
            raise StoreError(
                f"{path} is damaged, so training could bring forgotten patients back. Restore it "
                "from a backup, or delete it once no export holds them."
            ) from None

    def write(self, store: Path) -> None:
        disk.replace_file(store / FORGOTTEN, [self.encoded()])

    def with_people(self, people: Iterable[Person]) -> "Forgotten":
        return self.model_copy(update={"people": list(people)})

    def in_lineage(self, name: str) -> "Forgotten":
        """Those who are left out of the lineage with this name."""
        wanted = name.casefold()
        return self.with_people(p for p in self.people if (p.name or name).casefold() == wanted)

    def hashes(self, ids: Iterable[str]) -> Texts:
        """A hash for each id, whatever its case, spacing and leading zeros, and "" for a blank."""
        salt, keys = bytes.fromhex(self.salt), id_keys(ids)
        known = {
            id: id and hashlib.blake2b(id.encode(), key=salt, digest_size=16).hexdigest()
            for id in set(keys)
        }
        return np.array([known[id] for id in keys], object)

    def hashed(self, table: Mapping[str, Iterable[str]]) -> IdColumns:
        return {name: self.hashes(ids) for name, ids in table.items()}

    def rows_in(self, table: IdColumns) -> Bools:
        """Which rows are a forgotten patient's. There must be at least one column."""
        return self.rows_among(self.hashed(table))

    def rows_among(self, hashes: IdColumns) -> Bools:
        hashed = {key(name): column for name, column in hashes.items()}
        wanted: dict[str, set[str]] = {name: set() for name in hashed}
        for person in self.people:
            # One column decides, since a row's id may be a running number that exports reuse.
            name = next((name for name in person.ids if key(name) in hashed), None)
            # If they all have new names, the columns that name the patient still come first.
            column, own = (
                (key(name), name) if name else (next(iter(hashed)), next(iter(person.ids)))
            )
            wanted[column].update(person.ids[own])
        found: Bools = np.any([among(hashed[name], wanted[name]) for name in hashed], axis=0)
        patients = next(iter(hashed.values()))
        return found | among(patients, set(patients[found]) - {""})


def among(texts: Texts, wanted: set[str]) -> Bools:
    """As `np.isin`, which compares every pair of texts."""
    return np.fromiter((text in wanted for text in texts), bool, len(texts))
