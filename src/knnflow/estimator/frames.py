"""DataFrames with text columns, as the numbers that scikit-learn's validation expects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from knnflow.errors import InputError
from knnflow.model.cases import UNSEEN, Floats

Categories = Mapping[int, tuple[str, ...]]
"""The categories of each text column, by its place."""


def find_categories(table: object) -> Categories:
    if not isinstance(table, pd.DataFrame):
        return {}
    return {
        place: tuple(sorted(column.dropna().astype(str).unique()))
        for place, (_, column) in enumerate(table.items())
        if _is_text(column)
    }


def with_codes(table: object, categories: Categories) -> object:
    """The table with each category replaced by its code."""
    if not categories:
        return table
    coded = pd.DataFrame(table).copy()  # type: ignore[call-overload]
    for place, known in categories.items():
        if place < coded.shape[1]:  # Validation goes on to refuse too few columns.
            coded.isetitem(place, _codes(coded.iloc[:, place], known))
    return coded


def _codes(column: "pd.Series[str]", known: tuple[str, ...]) -> Floats:
    places = pd.Index(known, dtype=object).get_indexer(pd.Index(column.astype(str)))
    return np.where(column.isna(), np.nan, np.where(places < 0, UNSEEN, places))


def _is_text(column: "pd.Series[str]") -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "mM":
        raise InputError(
            f"Column {column.name!r} holds dates or times. Drop it, or make it a number."
        )
    if column.dtype.kind != "O":
        return False
    distinct = pd.Series(column.dropna().unique())
    words = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if 0 < 5 * len(words) < len(distinct):
        raise InputError(
            f"Column {column.name!r} holds numbers, but also {words.iloc[0]!r}. Make that NaN, "
            'or the column a category with astype("category").'
        )
    return len(words) > 0
