"""Cases that a later export repeats or corrects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnflow.dataset.draft import Draft
from knnflow.model.cases import Bools, Floats, Ints

_CORRECTED_SHARE = 0.25
"""A correction changes one value, or at most this share of them. More is another visit."""


@dataclass(frozen=True)
class Repeats:
    """The rows that a later export replaces: unchanged, `relabelled`, or with a value `amended`."""

    unchanged: Bools
    relabelled: Bools
    amended: Bools

    @property
    def corrected(self) -> Bools:
        return self.relabelled | self.amended


def find_repeats(draft: Draft) -> Repeats:
    """Within one source, twins are all kept."""
    name, origins = draft.spec.id_column, draft.raw.places.origins
    none = np.zeros(len(origins), np.bool_)
    if name is None or not draft.spec.target or origins[0] == origins[-1]:
        return Repeats(none, none, none)
    ids = draft.raw.columns[name].ids
    frame = pd.DataFrame(draft.cases.values, copy=False)
    values = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    unchanged = _successors(ids >= 0, origins, ids, values, draft.outcomes) >= 0
    relabelled = _successors((ids >= 0) & ~unchanged, origins, ids, values) >= 0
    # Where an export has several rows for an id, nothing says which of them a later row amends.
    alone = (ids >= 0) & ~pd.DataFrame({"id": ids, "in": origins}).duplicated(keep=False).to_numpy()
    later = _successors(alone & ~unchanged & ~relabelled, origins, ids)
    rows = np.flatnonzero(later >= 0)
    amended = none.copy()
    # Exports that overlap repeat most shared ids exactly. Otherwise those are new visits.
    if len(rows) <= unchanged.sum() + relabelled.sum():
        amended[rows] = _differ_little(draft.cases.values[rows], draft.cases.values[later[rows]])
    return Repeats(unchanged, relabelled, amended)


def _successors(among: Bools, origins: Ints, *columns: np.ndarray) -> Ints:
    """For each row, the next one in a later source that is equal in the columns, or -1."""
    frame = pd.DataFrame(dict(enumerate(columns)))[among]
    case = pd.util.hash_pandas_object(frame, index=False)
    twin = case.groupby([case, origins[among]]).cumcount()
    found = np.full(len(among), -1)
    found[among] = case.index.to_series().groupby([case, twin]).shift(-1, fill_value=-1)
    return found


def _differ_little(before: Floats, after: Floats) -> Bools:
    """A result that has come in since is no difference."""
    changed = ((before != after) & ~np.isnan(before)).sum(axis=1)
    return np.asarray(changed <= max(1, _CORRECTED_SHARE * before.shape[1]))
