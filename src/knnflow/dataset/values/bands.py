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
    inner = (f"over {low:g} to {high:g}" for low, high in pairwise(cuts))
    labels = np.array([f"up to {cuts[0]:g}", *inner, f"over {cuts[-1]:g}", ""], dtype=object)
    return labels[np.where(np.isnan(values), -1, cuts.searchsorted(values))]
