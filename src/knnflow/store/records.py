"""The JSON documents of a store."""

import itertools
import json
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from knnflow import __version__
from knnflow.errors import NewerStoreError, StoreError
from knnflow.evaluation.monitoring.checkup import ChangedDecisions, Checkup
from knnflow.evaluation.scores.summary import Scores
from knnflow.model.recipe import Member, Recipe
from knnflow.store.format1.settings import upgraded_settings

FORMAT = 2

Action = Literal["train", "promote", "rollback", "forget"]


class Record(BaseModel):
    """A JSON document, or a part of one."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def encoded(self) -> bytes:
        return self.model_dump_json(indent=1, by_alias=True).encode() + b"\n"


class Versioned(Record):
    """A document that says which format it is in."""

    format: int = FORMAT

    @classmethod
    def decoded(cls, content: bytes, path: Path) -> Self:
        """A newer format is told apart from damage, whatever else it changed."""
        try:
            record = cls.model_validate_json(content)
        except ValidationError:
            _refuse_newer(_claimed_format(content), path)
            raise StoreError(f"{path.name} cannot be read") from None
        _refuse_newer(record.format, path)
        return record


class SourceRecord(Record):
    """An export that a run was trained on."""

    name: str
    sha256: str


class Manifest(Versioned):
    """A run's description, and the checksums of its files.

    `status` and `reasons` are those of the day of training; the history says what came after.
    `erased` is when `forget` took the patients' rows, and so the model, out of the run.
    `content_sha256` identifies the cases, `method_sha256` the settings that shape a model,
    and `details_sha256` all else that a run depends on.
    `files` holds the SHA-256 of every other file of the run.
    """

    run_id: str
    name: str
    created: datetime
    status: Literal["promoted", "held"]
    reasons: list[str]
    compared_with: str | None
    rows: int
    classes: list[str]
    positive: str | None
    features: list[str]
    best: Recipe
    decision_threshold: float
    scores: Scores
    notes: list[str]
    settings: dict[str, Any]
    sources: list[SourceRecord]
    content_sha256: str
    method_sha256: str
    versions: dict[str, str]
    details_sha256: str = ""
    task: Literal["classification", "regression"] = "classification"
    patients: int | None = None
    members: list[Member] = []
    checkup: Checkup | None = None
    changed_decisions: ChangedDecisions | None = None
    erased: datetime | None = None
    files: dict[str, str] = {}

    @property
    def panel(self) -> list[Member]:
        """The members, heaviest first. Format 1 had a single winner."""
        return self.members or [Member(**vars(self.best), weight=1.0)]

    @property
    def criterion(self) -> str:
        """The score by which the search compared its candidates."""
        return str(self.settings["search"]["score"] or ("brier" if self.classes else "rmse"))

    @property
    def migrated_settings(self) -> dict[str, Any]:
        """The settings that ask the same of this release as the run's own did of theirs."""
        return upgraded_settings(self.settings) if self.format == 1 else self.settings

    @property
    def fingerprint(self) -> str:
        return self.content_sha256 + self.method_sha256


class Change(Record):
    """From `time` on, `run_id` was live. `displaced` fingerprints the run that a person put out."""

    time: datetime
    run_id: str
    action: Action
    reason: str
    displaced: str | None = None


class History(Versioned):
    """Every change of a lineage's live run, oldest first."""

    changes: list[Change]

    @property
    def live(self) -> str | None:
        return self.changes[-1].run_id if self.changes else None

    def live_at(self, time: datetime) -> str | None:
        return next((c.run_id for c in reversed(self.changes) if c.time <= time), None)

    @property
    def previous(self) -> str | None:
        """The run that a rollback returns to. Each rollback goes one step further back."""
        trail: list[str] = []
        for change in self.changes:
            trail = trail[:-1] if change.action == "rollback" else [*trail, change.run_id]
        return trail[-2] if len(trail) > 1 else None

    def status(self, run_id: str) -> Literal["promoted", "held"]:
        return "promoted" if run_id in self._ever_live else "held"

    def set_aside(self) -> set[str | None]:
        """The fingerprints that people put out of use since training last chose the live run."""
        by_hand = itertools.takewhile(
            lambda change: change.action != "train", reversed(self.changes)
        )
        return {change.displaced for change in by_hand}

    @cached_property
    def _ever_live(self) -> set[str]:
        return {change.run_id for change in self.changes}


class Names(Versioned):
    """What a lineage is called, since its folder's name cannot hold every character.

    A lineage from format 1 keeps its folder's name as `name`, and the user's spelling as `alias`.
    """

    name: str
    alias: str | None = None


class TrackRecord(Versioned):
    """The checkups that were recorded by runs that have since been pruned."""

    checkups: list[Checkup]


def installed_versions() -> dict[str, str]:
    """Those that a manifest records."""
    import platform
    from importlib.metadata import version

    libraries = ("numba", "numpy", "pandas", "pandera", "prefect", "scikit-learn")
    own = {"knnflow": __version__, "python": platform.python_version()}
    return own | {library: version(library) for library in libraries}


def _claimed_format(content: bytes) -> int:
    try:
        return int(json.loads(content)["format"])
    except (ValueError, LookupError, TypeError):
        return FORMAT


def _refuse_newer(found: int, path: Path) -> None:
    if found > FORMAT:
        raise NewerStoreError(
            f"{path} is in store format {found}, which is newer than the format {FORMAT} that "
            "this knnflow reads. Upgrade knnflow."
        )
