"""What a store knows about a table before it is read, and which lineage the table belongs to."""

from contextlib import suppress

from knnflow.config.training import Settings
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.table import Precedent, Recall
from knnflow.errors import InputError, StoreError
from knnflow.store.forgotten import Forgotten
from knnflow.store.store import Store


def lineage_name(settings: Settings, target: str | None) -> str | None:
    is_built_in = set(settings.sources) <= set(BUILT_IN)
    return settings.name or (settings.sources[0] if is_built_in else target)


def recall_from(store: Store, settings: Settings) -> Recall:
    """The live run's description of the table, and the patients to leave out of it."""

    def recall(target: str | None) -> Precedent:
        if (name := lineage_name(settings, target)) is None:
            return Precedent()
        spec, forgotten = None, Forgotten.read(store.path).in_lineage(name)
        with suppress(InputError, StoreError):  # There is no such lineage, or no run to follow.
            spec = live.table.spec if (live := store.lineage(name).live()) else None
        return Precedent(spec, forgotten.rows_in if forgotten.people else None)

    return recall
