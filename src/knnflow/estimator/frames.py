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
        place: tuple(sorted({_spelt(value) for value in column.dropna().unique()}))
        for place, (_, column) in enumerate(table.items())
        if _is_text(column)
    }


def with_codes(table: object, categories: Categories) -> object:
    """The table with each category replaced by its code, and every kind of gap by NaN."""
    if not categories and not isinstance(table, pd.DataFrame):
        return table
    coded = pd.DataFrame(table).copy()  # type: ignore[call-overload]
    for place, (_, column) in enumerate(list(coded.items())):
        if place in categories:
            coded.isetitem(place, _codes(column, categories[place]))
        elif column.dtype.kind == "O":
            coded.isetitem(place, column.to_numpy(float, na_value=np.nan))
    return coded


def _codes(column: "pd.Series[str]", known: tuple[str, ...]) -> Floats:
    places, distinct = pd.factorize(column)
    codes = {text: code for code, text in enumerate(known)}
    return np.array([*(codes.get(_spelt(value), UNSEEN) for value in distinct), np.nan])[places]


def _spelt(value: object) -> str:
    """One missing value turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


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
