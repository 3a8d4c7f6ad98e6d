"""A run as users are told of it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from knnflow.evaluation.monitoring.checkup import ChangedDecisions
from knnflow.evaluation.scores.summary import (
    Estimate,
    Scores,
    Validation,
    notebook_html,
    score_frame,
)
from knnflow.model.recipe import Member, Recipe
from knnflow.store.lineage import Lineage
from knnflow.store.run import Run

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["promoted", "held", "unchanged"]


@dataclass(frozen=True)
class RunSummary:
    """What `train` returns, and what `knnflow train --json` prints.

    `status` is `promoted`, `held` (see `reasons`) or `unchanged`. Each score has
    a `value` and the `low` and `high` ends of its 95% interval. `alerts` tells of clear changes
    in how the run that was live did on the new rows. An `erased` run can no longer predict.
    """

    run_id: str
    name: str
    path: Path
    created: str
    status: Status
    live: bool
    reasons: list[str]
    task: Literal["classification", "regression"]
    rows: int
    patients: int
    classes: list[str]
    positive: str | None
    features: list[str]
    best: Recipe
    members: list[Member]
    decision_threshold: float | None
    scores: Scores
    validation: Validation
    importance: dict[str, Estimate]
    notes: list[str]
    alerts: list[str]
    changed_decisions: ChangedDecisions | None
    erased: bool

    @staticmethod
    def of(run: Run) -> "RunSummary":
        manifest, history = run.manifest, Lineage.of(run).history()
        return RunSummary(
            run_id=run.run_id,
            name=manifest.name,
            path=run.path,
            created=manifest.created.isoformat(timespec="seconds"),
            status=history.status(run.run_id),
            live=history.live == run.run_id,
            reasons=manifest.reasons,
            task=manifest.task,
            rows=manifest.rows,
            patients=manifest.patients or run.scores.assessment.performance.patients,
            classes=manifest.classes,
            positive=manifest.positive,
            features=manifest.features,
            best=manifest.best,
            members=manifest.panel,
            decision_threshold=manifest.decision_threshold if manifest.classes else None,
            scores=manifest.scores,
            validation=run.scores.assessment.validation,
            importance=run.scores.assessment.importance,
            notes=manifest.notes,
            alerts=manifest.checkup.alerts if manifest.checkup else [],
            changed_decisions=manifest.changed_decisions,
            erased=manifest.erased is not None,
        )

    def to_frame(self) -> "pd.DataFrame":
        """A row for each held-out score, with its `value` and the ends `low` and `high`."""
        return score_frame(self.scores)

    def _repr_html_(self) -> str:
        about = f"Run {self.run_id} of {self.name}: {self.status}. It has {self.rows:,} rows."
        remarks = [about, *self.reasons, *self.alerts, "Held-out scores, with 95% intervals:"]
        return notebook_html(remarks, self.to_frame())

    def as_dict(self) -> dict[str, Any]:
        """The same as JSON-safe data."""
        return asdict(self) | {"path": str(self.path)}
