"""Forgetting patients, in an order that leaves a live model wherever a kill falls."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from knnflow.config import paths
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.dataset.sources.cache import prune_downloads
from knnflow.erasure.finding import Roster, holders, people_named, rosters
from knnflow.erasure.refitting import successor
from knnflow.store.forgotten import Forgotten
from knnflow.store.lineage import Lineage, mark_format
from knnflow.store.run import Run
from knnflow.store.store import Store


@dataclass(frozen=True)
class Erasure:
    """What `forget` did, and what it could not reach.

    `erased` holds the ids of the runs that lost their models, and `live` each name's new live
    run where one was needed. `sources` are the exports that the erased runs were trained on,
    and `unsearched` the names that have runs without ids.
    """

    erased: list[str]
    live: dict[str, str]
    downloads_deleted: int
    sources: list[str]
    unsearched: list[str]


def forget(store: Store, ids: Sequence[str], name: str | None = None) -> Erasure:
    """Erase these patients from the runs of one name or, by default, from all."""
    _search(store, ids, name)  # A mistyped id is refused before any lock is waited for.
    with store.exclusive_lock():
        forgotten, searched = _search(store, ids, name)
        held = {
            lineage: holders(own, forgotten.in_lineage(lineage.name))
            for lineage, own in searched.items()
        }
        refitted = {
            lineage: successor(live, runs[live])
            for lineage, runs in held.items()
            if (live := lineage.live()) and live in runs
        }
        # Nothing is refused from here on. The list comes first, for a second try to go by.
        mark_format(store.path)
        forgotten.write(store.path)
        for lineage, (manifest, files) in refitted.items():
            lineage.make_live(lineage.add(manifest, files), "forget", "refitted without a patient")
        for lineage, runs in held.items():
            lineage.erase(runs)
        # A download may be of any table and in any format, so all of them go.
        downloads = prune_downloads(paths.downloads(store.path), keep=[])

    erased = [run for runs in held.values() for run in runs]
    return Erasure(
        erased=sorted(run.run_id for run in erased),
        live={lineage.name: manifest.run_id for lineage, (manifest, _) in refitted.items()},
        downloads_deleted=len(downloads),
        sources=_sources(erased),
        unsearched=[
            lineage.name
            for lineage, own in searched.items()
            if not held[lineage] and not all(roster.hashes for roster in own)
        ],
    )


def _search(
    store: Store, ids: Sequence[str], name: str | None
) -> tuple[Forgotten, dict[Lineage, list[Roster]]]:
    """The list of the forgotten with these patients on it, and the runs to look for them in."""
    forgotten, lineages = Forgotten.read(store.path), store.require_lineages(name)
    searched = {lineage: rosters(lineage, forgotten) for lineage in lineages}
    everywhere = [roster for own in searched.values() for roster in own]
    named = people_named(ids, everywhere, forgotten, name and lineages[0].name)
    return forgotten.with_people([*forgotten.people, *named]), searched


def _sources(runs: Iterable[Run]) -> list[str]:
    return sorted({source.name for run in runs for source in run.manifest.sources} - {*BUILT_IN})
