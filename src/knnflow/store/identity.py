"""When two trainings are the same: by the content of the table, the settings and the version."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray
from pandas.util import hash_array
from pydantic import ValidationError

from knnflow import __version__
from knnflow.config.training import Settings
from knnflow.dataset.table import Table
from knnflow.errors import InputError, StoreError
from knnflow.evaluation.fingerprints import Keys, row_keys
from knnflow.evaluation.sample import Sample
from knnflow.model.names import key
from knnflow.model.targets import Labels
from knnflow.store.lineage import Lineage
from knnflow.store.records import Manifest
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary

_LEAVE_THE_RUN_ALONE = {"sources", "name", "download", "compute", "notify"}
_LEAVE_THE_METHOD_ALONE = {"target", "task", "subgroup", "promotion", "seed", "rules"}
_HOW_A_FILE_IS_SPLIT = {
    "query",
    "sheet",
    "encoding",
    "delimiter",
    "decimal",
    "header",
    "first_row",
    "rename",
}


@dataclass(frozen=True)
class Identity:
    """Hashes of a training's cases, of the `method` that shapes its model, and of other `details`.

    Only settings that differ from their defaults count, so a release that adds a setting or
    changes a default leaves the hashes as they were.
    """

    content: str
    method: str
    details: str

    @staticmethod
    def of(table: Table, sample: Sample, settings: Settings) -> "Identity":
        keys = row_keys(sample.cases.values)
        chosen = settings.model_dump(
            mode="json", exclude=_LEAVE_THE_RUN_ALONE, exclude_defaults=True
        )
        parts = [table.sites, table.times, *table.subgroups.values()]
        details = _sha256(
            _json(chosen), *(_by_row(p, keys, sample) for p in parts if p is not None)
        )
        return Identity(_content_hash(table, sample, keys), _method_hash(settings), details)

    def matches(self, run: Run) -> bool:
        """A damaged run matches nothing, so that training replaces it."""
        with suppress(StoreError):
            found = run.manifest
            hashes = Identity(found.content_sha256, found.method_sha256, found.details_sha256)
            is_current = found.versions["knnflow"] == __version__
            return hashes == self and is_current and bool(run.read_all())
        return False

    def has_method_of(self, run: Manifest) -> bool:
        """By the run's own hash or, as `retrain` would read its settings today, by theirs."""
        if run.method_sha256 == self.method:
            return True
        try:
            return _method_hash(Settings.model_validate(run.todays_settings)) == self.method
        except ValidationError:
            return False

    def was_set_aside(self, lineage: Lineage) -> bool:
        """Whether a person put a run of these cases and this method out of use."""
        fingerprints = lineage.history().set_aside()
        if self.content + self.method in fingerprints:
            return True
        suspects = {found for found in fingerprints if found and found.startswith(self.content)}
        for run in lineage.runs() if suspects else ():
            with suppress(StoreError):
                if run.manifest.fingerprint in suspects and self.has_method_of(run.manifest):
                    return True
        return False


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


def _method_hash(settings: Settings) -> str:
    unused = _LEAVE_THE_RUN_ALONE | _LEAVE_THE_METHOD_ALONE
    chosen = settings.model_dump(mode="json", exclude=unused, exclude_defaults=True)
    read = {
        name: v for name, v in chosen.pop("read", {}).items() if name not in _HOW_A_FILE_IS_SPLIT
    }
    columns = {name: sorted(map(key, chosen[name])) for name in ("drop", "keep") if name in chosen}
    return _sha256(_json(chosen | columns | {"read": read}))


def _content_hash(table: Table, sample: Sample, keys: Keys) -> str:
    columns, target = [vars(column) for column in sample.cases.columns], sample.target
    outcomes = target.codes if isinstance(target, Labels) else target.values
    return _sha256(
        json.dumps([table.target, table.spec.classes, columns]).encode(),
        *(array.tobytes() for array in (keys, outcomes, sample.units)),
        b"" if table.ids is None else _by_row(table.ids, keys, sample),
    )


def _by_row(values: NDArray[Any], keys: Keys, sample: Sample) -> bytes:
    """Summed, because equal rows stand in no particular order."""
    return bytes(
        hash_array(keys + hash_array(values, categorize=False)[sample.rows]).sum().tobytes()
    )


def _json(settings: dict[str, Any]) -> bytes:
    return json.dumps(settings, sort_keys=True).encode()


def _sha256(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()
