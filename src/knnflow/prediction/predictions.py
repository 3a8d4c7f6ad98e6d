"""A batch of predictions, and the table that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from knnflow.model.answers import Answers
from knnflow.prediction.explanation import Explanation
from knnflow.prediction.presenters import TEXT, Presenter, text_array


@dataclass(frozen=True)
class Predictions:
    """The answers for some consecutive cases, with all that is given out beside them.

    `given` holds the id's column, if the cases have one, and then those that are carried.
    """

    run_id: str
    presenter: Presenter
    has_ids: bool
    given: dict[str, NDArray[Any]]
    answers: Answers
    flags: list[str]
    explanations: list[Explanation] | None

    def __len__(self) -> int:
        return len(self.flags)

    @staticmethod
    def joined(parts: "Sequence[Predictions]") -> "Predictions":
        first = parts[0]
        return replace(
            first,
            given={name: np.concatenate([p.given[name] for p in parts]) for name in first.given},
            answers=first.answers.joined([part.answers for part in parts]),  # type: ignore[misc]
            flags=[flags for part in parts for flags in part.flags],
            explanations=first.explanations and [e for p in parts for e in p.explanations or ()],
        )

    def take(self, rows: slice) -> "Predictions":
        return replace(
            self,
            given={name: cells[rows] for name, cells in self.given.items()},
            answers=self.answers.take(rows),
            flags=self.flags[rows],
            explanations=self.explanations and self.explanations[rows],
        )

    def numbered(self) -> "Predictions":
        """With each case's place in the file, if it has no id to be known by."""
        if self.has_ids:
            return self
        return replace(self, given={"row": np.arange(1, len(self) + 1)} | self.given)

    def table(self, index: "pd.Index[Any] | None" = None) -> pd.DataFrame:
        """With the labels in the type of the training table's target."""
        columns = {
            name: pd.array(cells, TEXT) if cells.dtype == object else cells
            for name, cells in self.given.items()
        } | self.presenter.columns(self.answers)
        columns["flags"] = text_array(self.flags)
        columns["run_id"] = text_array([self.run_id] * len(self))
        table = _frame(columns, pd.RangeIndex(len(self)) if index is None else index)
        if self.explanations is None:
            return table
        cells = pd.DataFrame([why.cells() for why in self.explanations], table.index, dtype=object)
        return table.assign(**{str(name): column.array for name, column in cells.items()})

    def text_table(self) -> pd.DataFrame:
        """With the labels spelt as in the training table and in the `p_` columns' names."""
        return self.table().assign(prediction=self.presenter.as_text(self.answers))


def _frame(columns: dict[str, Any], index: "pd.Index[Any]") -> pd.DataFrame:
    """As `pd.DataFrame(columns)`, whose checks take longer than predicting one case."""
    blocks = [
        (values[None] if isinstance(values, np.ndarray) else values, np.array([place]))
        for place, values in enumerate(columns.values())
    ]
    frame: pd.DataFrame = create_dataframe_from_blocks(
        blocks, index, _header(tuple(columns)).view()
    )
    return frame


@lru_cache(maxsize=64)
def _header(names: tuple[str, ...]) -> "pd.Index[str]":
    return pd.Index(names)
