"""A training table."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knnflow.config.settings import TableSettings
from knnflow.dataset.layout import Layout
from knnflow.dataset.sources import Source
from knnflow.model.cases import Cases, Column, Ints

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class ColumnReport:
    name: str
    role: str
    type: str
    missing: int
    reason: str = ""


@dataclass(frozen=True)
class Table:
    cases: Cases
    target: str
    diagnoses: Texts
    id_column: str | None
    ids: Texts | None
    row_numbers: Ints
    group_column: str | None
    groups: Ints | None
    subgroups: Texts | None
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    schema: dict[str, Any]
    layout: Layout


@dataclass(frozen=True)
class Survey:
    rows: int
    target: str | None
    classes: dict[str, int]
    positive: str | None
    columns: tuple[ColumnReport, ...]
    left_out: dict[str, int]
    leaks: tuple[str, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def read_training_table(sources: Sequence[Source], settings: TableSettings) -> Table:
    frame = pd.concat([pd.read_csv(io.BytesIO(s.content), na_values="?") for s in sources])
    usual = [c for c in frame if c.lower() in ("diagnosis", "species", "class", "label")]
    target = settings.target or usual[0]
    id_ = settings.id or next((c for c in frame if c.lower() == "id"), None)
    names = [c for c in frame if c not in (target, id_, *settings.drop) and frame[c].nunique() > 1]
    columns, values = [], []
    for name in names:
        if frame[name].dtype.kind in "if":
            columns.append(Column(name))
            values.append(frame[name].to_numpy(float))
        else:
            codes, categories = pd.factorize(frame[name], sort=True)
            columns.append(Column(name, tuple(categories)))
            values.append(np.where(codes < 0, np.nan, codes))
    return Table(
        Cases(tuple(columns), np.column_stack(values)),
        target,
        frame[target].astype(str).to_numpy(object),
        id_,
        frame[id_].astype(str).to_numpy(object) if id_ else None,
        np.arange(1, len(frame) + 1),
        None,
        None,
        None,
        tuple(ColumnReport(n, "feature", "number", 0) for n in names),
        {},
        (),
        (),
        {},
        Layout(tuple(frame), True, target, id_),
    )


def survey(sources: Sequence[Source], settings: TableSettings) -> Survey:
    t = read_training_table(sources, settings)
    return Survey(
        len(t.cases), t.target, dict(Counter(t.diagnoses)), None, t.columns, {}, (), (), ()
    )
