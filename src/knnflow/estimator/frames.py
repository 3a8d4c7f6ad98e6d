"""DataFrames with text columns, as the numbers that scikit-learn's validation expects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from knnflow.dataset.decode import category_codes
from knnflow.dataset.spec import ColumnSpec
from knnflow.dataset.values.cells import NO_NUMBER, spell
from knnflow.dataset.values.column import Words
from knnflow.errors import InputError, cell
from knnflow.model.cases import Floats

Categories = Mapping[int, tuple[str, ...]]
"""The categories of each text column, by its place."""


def find_categories(table: object) -> Categories:
    """Spellings mean what they do in a file: `M` and `m` are one category, and `n/a` is none."""
    if not isinstance(table, pd.DataFrame):
        return {}
    return {
        place: _words(column).present().merged().spellings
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
            coded.isetitem(
                place, column.mask(column.isin(NO_NUMBER)).to_numpy(float, na_value=np.nan)
            )
    return coded


def _codes(column: "pd.Series[str]", known: tuple[str, ...]) -> Floats:
    words, spec = _words(column), ColumnSpec(str(column.name), categories=known)
    return words.as_floats(category_codes(words.spellings, spec))


def _words(column: "pd.Series[str]") -> Words:
    codes, distinct = pd.factorize(column)
    spellings = [spell(value).strip() for value in distinct.tolist()]
    return Words(tuple(spellings), codes).respelt(spellings)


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
    distinct = distinct[~distinct.isin(NO_NUMBER)]
    words = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
    if 0 < 5 * len(words) < len(distinct):
        raise InputError(
            f"Column {column.name!r} holds numbers, but also {cell(words.iloc[0])}. Make that "
            'NaN, or the column a category with astype("category").'
        )
    return len(words) > 0
