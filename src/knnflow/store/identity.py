"""When two trainings are the same: by the content of the table, the settings and the version."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pandas.util import hash_array
from pydantic import ValidationError

from knnflow import __version__
from knnflow.config.settings import LAYOUT_SETTINGS
from knnflow.config.training import Settings
from knnflow.dataset.table import Table
from knnflow.errors import StoreError
from knnflow.evaluation.fingerprints import Keys, row_keys
from knnflow.evaluation.sample import Sample
from knnflow.model.names import key
from knnflow.store.lineage import Lineage
from knnflow.store.records import Manifest
from knnflow.store.run import Run

_NOT_IN_ANY_HASH = {"sources", "name", "download", "compute", "notify"}
_NOT_IN_METHOD_HASH = {"target", "task", "subgroup", "promotion", "seed", "rules"}
_PARSING = {"query", "rename", *LAYOUT_SETTINGS}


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
        chosen = settings.model_dump(mode="json", exclude=_NOT_IN_ANY_HASH, exclude_defaults=True)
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
            return _method_hash(Settings.model_validate(run.migrated_settings)) == self.method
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


def _method_hash(settings: Settings) -> str:
    unused = _NOT_IN_ANY_HASH | _NOT_IN_METHOD_HASH
    chosen = settings.model_dump(mode="json", exclude=unused, exclude_defaults=True)
    read = {name: v for name, v in chosen.pop("read", {}).items() if name not in _PARSING}
    columns = {name: sorted(map(key, chosen[name])) for name in ("drop", "keep") if name in chosen}
    return _sha256(_json(chosen | columns | {"read": read}))


def _content_hash(table: Table, sample: Sample, keys: Keys) -> str:
    columns, target = [vars(column) for column in sample.cases.columns], sample.target
    return _sha256(
        json.dumps([table.target, table.spec.classes, columns]).encode(),
        *(array.tobytes() for array in (keys, target.outcomes, sample.units)),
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
