"""Who the given ids name, and which stored rows are theirs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from knnflow.errors import InputError, StoreError, cell, listing
from knnflow.model.cases import Bools
from knnflow.store.forgotten import Forgotten, IdColumns, Person, among
from knnflow.store.identifiers import Identifiers
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run


@dataclass(frozen=True)
class Roster:
    """The patients of one run. `hashes` holds its columns of ids as `Forgotten` hashes them."""

    run: Run
    identifiers: Identifiers
    hashes: IdColumns

    def rows_of(self, forgotten: Forgotten) -> Bools:
        return self.identifiers.whole_patients(forgotten.rows_among(self.hashes))


def rosters(lineage: Lineage, forgotten: Forgotten) -> list[Roster]:
    """One for each run that still holds patients, newest first."""
    found = []
    for run in lineage.runs():
        try:
            if not run.manifest.erased:
                identifiers = Identifiers.read(run)
                found.append(Roster(run, identifiers, forgotten.hashed(identifiers.columns)))
        except StoreError as damage:
            raise StoreError(
                f"{damage} It cannot be searched for the patient, so nothing was changed. "
                f"Restore or delete {run.path}, and run this again."
            ) from None
    return found


def people_named(
    ids: Sequence[str], searched: Sequence[Roster], forgotten: Forgotten, name: str | None
) -> list[Person]:
    """Those who are still in a run. An id that is in none, and was never forgotten, is refused."""
    before = forgotten.in_lineage(name) if name else forgotten
    earlier = {id for person in before.people for own in person.ids.values() for id in own}
    people, unknown = [], []
    for id, wanted in zip(ids, forgotten.hashes(ids), strict=True):
        if known_as := wanted and _all_ids(wanted, searched):
            people.append(Person(time=datetime.now(UTC), name=name, ids=known_as))
        elif wanted not in earlier:
            unknown.append(id)
    if unknown:
        refusal = f"No run holds the id {listing(map(cell, unknown))}, so nothing was changed."
        raise InputError(" ".join([refusal, *_where_it_looked(searched)]))
    return people


def _all_ids(wanted: str, searched: Sequence[Roster]) -> dict[str, list[str]]:
    """The hashes, by column, of every id that the patient with this one has had."""
    columns = dict.fromkeys(column for roster in searched for column in roster.hashes)
    for column in columns:  # One column decides, since patient 7 need not own row 7.
        found: dict[str, set[str]] = {}
        for roster in (each for each in searched if column in each.hashes):
            rows = roster.identifiers.whole_patients(among(roster.hashes[column], {wanted}))
            for name, hashes in roster.hashes.items():
                found.setdefault(name, set()).update(filter(None, hashes[rows]))
        if any(found.values()):
            return {name: sorted(found[name]) for name in columns if found.get(name)}
    return {}


def _where_it_looked(searched: Iterable[Roster]) -> Iterator[str]:
    columns = [repr(name) for name in dict.fromkeys(c for each in searched for c in each.hashes)]
    if columns:
        yield f"The stored ids are those of {listing(columns)}."
    yield (
        "To forget by another column, train once with it as --id or --group. "
        "A row that training left out is not in the store."
    )


def holders(searched: Sequence[Roster], forgotten: Forgotten) -> dict[Run, Bools | None]:
    """The runs of one lineage that hold these people, and their rows.

    A run that stored no ids may hold anyone whom its fellows hold. It is listed with None, and
    first, since a second try after a kill could not tell it once the others were erased.
    """
    rows = {each.run: each.rows_of(forgotten) for each in searched if each.hashes}
    held: dict[Run, Bools | None] = {run: own for run, own in rows.items() if np.any(own)}
    if not held:
        return {}
    return {each.run: None for each in searched if not each.hashes} | held
