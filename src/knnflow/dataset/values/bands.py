"""Subgroups by a number with many values, such as age."""

from itertools import pairwise

import numpy as np
import pandas as pd

from knnflow.dataset.values.cells import Texts
from knnflow.model.cases import Floats

_BANDS = 4
_FEW_VALUES = 12
"""Up to this many different numbers, such as grades or years, are each a subgroup."""


def subgroup_labels(texts: Texts) -> Texts:
    """The values as they are or, for a number with many values, its band. Missing is ""."""
    codes, found = pd.factorize(texts)
    numbers = pd.to_numeric(pd.Series(found), errors="coerce").to_numpy(float)
    if np.isfinite(numbers).sum() <= _FEW_VALUES or (~np.isfinite(numbers) & (found != "")).any():
        return texts
    return _banded(numbers[codes])


def _banded(values: Floats) -> Texts:
    """Quarters. The outer two are open, since the extreme values are single patients' own."""
    shares = np.arange(1, _BANDS) / _BANDS
    cuts = np.unique(np.nanquantile(values, shares, method="lower"))
    if len(rounded := np.unique([float(f"{cut:.2g}") for cut in cuts])) == len(cuts):
        cuts = rounded
    ends = [np.format_float_positional(cut, 6, fractional=False, trim="-") for cut in cuts]
    inner = (f"over {low} to {high}" for low, high in pairwise(ends))
    labels = np.array([f"up to {ends[0]}", *inner, f"over {ends[-1]}", ""], dtype=object)
    return labels[np.where(np.isnan(values), -1, cuts.searchsorted(values))]
