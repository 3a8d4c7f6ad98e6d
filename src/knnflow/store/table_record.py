"""table.json, a run's training table. It lists categories, so `forget` erases it."""

from typing import Any

from pydantic import Field

from knnflow.dataset.spec import TableSpec
from knnflow.store.records import Record


class ColumnRecord(Record):
    """One column. Only a feature has a `correlation` and a share of folds that `selected` it."""

    name: str
    role: str
    type: str
    missing: int
    reason: str
    correlation: float | None
    selected: float | None


class TableRecord(Record):
    """What the table was like, and the `spec` by which new cases are read."""

    class_counts: dict[str, int]
    left_out: dict[str, int]
    leaks: list[str]
    columns: list[ColumnRecord]
    spec: TableSpec
    pandera_schema: dict[str, Any] = Field(default_factory=dict)
