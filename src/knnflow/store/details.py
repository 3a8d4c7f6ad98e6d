"""The JSON documents of a run that listings do not need: its scores and its changes."""

from typing import TYPE_CHECKING

from knnflow.evaluation.scores.summary import Assessment, Performance, ScoreChange, score_changes
from knnflow.model.recipe import Member
from knnflow.store.records import Manifest, Record

if TYPE_CHECKING:
    from knnflow.evaluation.promotion.changes import Changes

CHANGES = "changes.json"

_SHIFTS_KEPT, _SMALLEST_SHIFT = 8, 0.005


class ScoresRecord(Record):
    """The held-out figures, and what was done to get them. It holds no patient's values.

    `threshold` is None where none is used, and `threshold_basis` says where it came from.
    """

    target: str
    assessment: Assessment
    folds: int
    repeats: int
    candidates: int
    calibrated: bool
    confidence: float
    min_sensitivity: float | None
    threshold: float | None
    threshold_basis: str | None
    prevalence: float | None = None


class ShiftRecord(Record):
    """How far a column's distribution moved, from 0 to 1, and in what way if that is alarming."""

    column: str
    distance: float
    alarm: str | None


class ChangesRecord(Record):
    """What set a run apart from the one that was live. `recognised` rows were found in both."""

    rows_before: int
    new_rows: int
    recognised: int
    relabelled: int
    has_same_method: bool
    members_before: list[Member]
    added: list[str]
    removed: list[str]
    shifts: list[ShiftRecord]
    scores: dict[str, ScoreChange]

    @staticmethod
    def of(changes: "Changes", run: Manifest, performance: Performance) -> "ChangesRecord":
        live, dropped = changes.live, run.settings["drop"]
        before, now = set(live.used), set(run.features)
        moved = [
            s for s in changes.shifts if s.distance >= _SMALLEST_SHIFT and s.column not in dropped
        ]
        return ChangesRecord(
            rows_before=live.rows,
            new_rows=changes.new_rows,
            recognised=changes.recognised,
            relabelled=changes.relabelled,
            has_same_method=live.method == run.method_sha256,
            members_before=list(live.predictor.members),
            added=sorted(now - before),
            removed=sorted(before - now),
            shifts=[
                ShiftRecord(column=s.column, distance=s.distance, alarm=s.alarm)
                for s in moved[:_SHIFTS_KEPT]
            ],
            scores=score_changes(live.performance, performance),
        )
