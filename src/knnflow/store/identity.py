"""When two trainings are the same: by the content of the table, the settings and the version."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace

from pandas.util import hash_array

from knnflow import __version__
from knnflow.config.training import Settings
from knnflow.dataset.table import Table
from knnflow.errors import InputError, StoreError
from knnflow.evaluation.fingerprints import row_keys
from knnflow.evaluation.sample import Sample
from knnflow.model.targets import Labels
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary

_LEAVE_THE_MODEL_ALONE = {"sources", "name", "download", "compute", "notify"}


@dataclass(frozen=True)
class Identity:
    content: str
    method: str

    @staticmethod
    def of(table: Table, sample: Sample, settings: Settings) -> "Identity":
        method = settings.model_dump_json(exclude=_LEAVE_THE_MODEL_ALONE)
        return Identity(_content_hash(table, sample), hashlib.sha256(method.encode()).hexdigest())

    def matches(self, run: Run) -> bool:
        """A damaged run matches nothing, so that training replaces it."""
        with suppress(StoreError):
            found = run.manifest.content_sha256, run.manifest.method_sha256
            is_current = run.manifest.versions["knnflow"] == __version__
            return found == (self.content, self.method) and is_current and bool(run.read_all())
        return False


def earlier_outcome(lineage: Lineage, identity: Identity, settings: Settings) -> RunSummary | None:
    """What came of this very training before, when doing it again could change nothing."""
    history, live = lineage.history(), lineage.live()
    if live and identity.matches(live):
        return _unchanged(live, _stale_sources(live, settings))
    if live and identity.content + identity.method in history.set_aside():
        note = "A run on this table was put out of use by hand. Use --force to train on it again."
        return _unchanged(live, [note])
    for run in filter(identity.matches, lineage.runs()):
        is_still_held = run.manifest.reasons and history.status(run.run_id) == "held"
        if is_still_held and run.manifest.compared_with == history.live:
            return RunSummary.of(run)
    return None


def refuse_another_table(lineage: Lineage, table: Table) -> None:
    """Two studies with a column of one name must not replace each other's model."""
    with suppress(StoreError):
        if (live := lineage.live()) and not live.table.spec.describes(table.spec.names):
            raise InputError(
                f"This table has mostly other columns than the live run of {lineage.name!r}. "
                "Give it a name of its own with --name."
            )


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


def _content_hash(table: Table, sample: Sample) -> str:
    columns = [vars(column) for column in sample.cases.columns]
    digest = hashlib.sha256(json.dumps([table.target, table.spec.classes, columns]).encode())
    keys, target = row_keys(sample.cases.values), sample.target
    outcomes = target.codes if isinstance(target, Labels) else target.values
    for array in (keys, outcomes, sample.units):
        digest.update(array.tobytes())
    for texts in (table.ids, *table.subgroups.values()):
        if texts is not None:
            # Summed, because equal rows stand in no particular order.
            digest.update(
                hash_array(keys + hash_array(texts, categorize=False)[sample.rows]).sum().tobytes()
            )
    return digest.hexdigest()
