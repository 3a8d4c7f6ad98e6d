"""The JSON documents of a run that listings do not need: its table and its scores."""

from typing import Any

from pydantic import Field

from knnflow.dataset.layout import Layout
from knnflow.evaluation.scores.summary import Assessment
from knnflow.store.records import Record


class ColumnRecord(Record):
    """`correlation` and `selected`, the share of folds that kept it, are None for a non-feature."""

    name: str
    role: str
    type: str
    missing: int
    reason: str
    correlation: float | None
    selected: float | None


class TableRecord(Record):
    class_counts: dict[str, int]
    left_out: dict[str, int]
    leaks: list[str]
    columns: list[ColumnRecord]
    layout: Layout
    pandera_schema: dict[str, Any] = Field(default_factory=dict)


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
