"""New cases, read for a model that exists."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knnflow.config.settings import Read
from knnflow.dataset.layout import Layout
from knnflow.model.cases import UNSEEN, Bools, Cases, Column

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Batch:
    cases: Cases
    id_column: str | None
    ids: Texts | None
    breaks_rules: Bools
    notes: tuple[str, ...]
    diagnoses: Texts | None = None
    groups: Texts | None = None


def read_new_cases(
    source: str | os.PathLike[str] | pd.DataFrame,
    columns: Sequence[Column],
    layout: Layout,
    read: Read,
    classes: Sequence[str] | None = None,
) -> Iterator[Batch]:
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, na_values="?")
    values = [
        frame[c.name].to_numpy(float)
        if c.categories is None
        else frame[c.name].map(lambda v: c.categories.index(v) if v in c.categories else UNSEEN)
        for c in columns
    ]
    id_ = next((c for c in frame if c.lower() == "id"), None)
    yield Batch(
        Cases(tuple(columns), np.column_stack(values)),
        id_,
        frame[id_].astype(str).to_numpy(object) if id_ else None,
        np.zeros(len(frame), bool),
        (),
        frame[layout.target].astype(str).to_numpy(object) if classes else None,
    )


def fits(
    source: str | os.PathLike[str] | pd.DataFrame,
    candidates: Mapping[str, tuple[Sequence[Column], Layout]],
    read: Read,
) -> list[str]:
    names = set(source if isinstance(source, pd.DataFrame) else pd.read_csv(source, nrows=1))
    return [name for name, (columns, _) in candidates.items() if names >= {c.name for c in columns}]
