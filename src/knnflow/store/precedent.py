"""What a store knows about a table before it is read, and which lineage the table belongs to."""

from contextlib import suppress
from functools import partial

from knnflow.config import paths
from knnflow.config.training import Settings
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.sources.cache import forget_downloads
from knnflow.dataset.table import Precedent, PrecedentLookup, Table
from knnflow.errors import InputError, KnnflowError, StoreError
from knnflow.model.cases import Bools
from knnflow.store.forgotten import Forgotten, IdColumns
from knnflow.store.lineage import Lineage
from knnflow.store.store import Store


def lineage_name(settings: Settings, target: str | None) -> str | None:
    is_built_in = set(settings.sources) <= set(BUILT_IN)
    return settings.name or (settings.sources[0] if is_built_in else target)


def precedent_lookup(store: Store, settings: Settings) -> PrecedentLookup:
    """The live run's description of the table, and the patients to leave out of it."""

    def look_up(target: str | None) -> Precedent:
        if (name := lineage_name(settings, target)) is None:
            return Precedent()
        spec, forgotten = None, Forgotten.read(store.path).in_lineage(name)
        with suppress(InputError, StoreError):  # There is no such lineage, or no run to follow.
            spec = live.table.spec if (live := store.lineage(name).live()) else None
        columns = frozenset(column for person in forgotten.people for column in person.ids)
        return Precedent(spec, partial(to_leave_out, forgotten) if columns else None, columns)

    def to_leave_out(forgotten: Forgotten, identifiers: IdColumns) -> Bools:
        rows = forgotten.rows_in(identifiers)
        if rows.any():  # The table has been read by now, and the cache must not keep them.
            forget_downloads(paths.downloads(store.path), settings.sources)
        return rows

    return look_up


def refuse_another_table(lineage: Lineage, table: Table) -> None:
    """Two studies with a column of one name must not replace each other's model."""
    with suppress(StoreError):
        if (live := lineage.live()) and not live.table.spec.describes(table.spec.names):
            raise InputError(
                f"This table has mostly other columns than the live run of {lineage.name!r}. "
                "Give it a name of its own with --name."
            )


def refuse_forgotten(store: Store, name: str, table: Table) -> None:
    """Stop a table that was read before `forget` ran. Call once `forget` can no longer begin."""
    forgotten = Forgotten.read(store.path).in_lineage(name)
    if forgotten.people and table.identifiers and forgotten.rows_in(table.identifiers).any():
        raise KnnflowError("A patient was forgotten while this table was read. Train again.")
