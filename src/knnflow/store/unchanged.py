"""Skipping a training that has been done before."""

from dataclasses import replace

from knnflow.config.training import Settings
from knnflow.store.identity import Identity
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary


def earlier_outcome(lineage: Lineage, identity: Identity, settings: Settings) -> RunSummary | None:
    """What came of this very training before, when doing it again could change nothing."""
    history, live = lineage.history(), lineage.live()
    if live and identity.matches(live):
        return _unchanged(live, _stale_sources(live, settings))
    if live and identity.was_set_aside(lineage):
        note = "A run on this table was put out of use by hand. Use --force to train on it again."
        return _unchanged(live, [note])
    for run in filter(identity.matches, lineage.runs()):
        is_still_held = run.manifest.reasons and history.status(run.run_id) == "held"
        if is_still_held and run.manifest.compared_with == history.live:
            return RunSummary.of(run)
    return None


def _unchanged(run: Run, notes: list[str]) -> RunSummary:
    return replace(
        RunSummary.of(run),
        status="unchanged",
        reasons=[],
        notes=notes,
        alerts=[],
        changed_decisions=None,
    )


def _stale_sources(live: Run, settings: Settings) -> list[str]:
    if live.manifest.settings["sources"] == settings.portable()["sources"]:
        return []
    return ["`retrain` still reads the live run's sources. Use --force to record these instead."]
