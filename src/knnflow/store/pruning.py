"""Deleting what a store no longer needs."""

from contextlib import suppress

from knnflow.config import paths
from knnflow.dataset.sources.cache import prune_downloads
from knnflow.errors import StoreError
from knnflow.store.store import Store


def prune_store(store: Store, name: str | None, keep: int) -> tuple[list[str], int]:
    """Returns the ids of the deleted runs, and how many files of stale downloads went too."""
    deleted = [run.run_id for lineage in store.lineages(name) for run in lineage.prune(keep)]
    in_use: list[str] = []
    for run in (run for lineage in store.lineages() for run in lineage.runs()):
        with suppress(StoreError):
            in_use += run.manifest.settings["sources"]
    return deleted, len(prune_downloads(paths.downloads(store.path), in_use))
