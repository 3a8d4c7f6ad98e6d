"""What the training rows are like: each main column by outcome, and how the columns correlate.

No group or category of fewer than MIN_SHOWN_ROWS rows is described.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnflow.evaluation.scores.summary import MIN_SHOWN_ROWS, figure
from knnflow.model.cases import Cases, Column, Floats, Ints, thinned
from knnflow.model.targets import Labels, Target
from knnflow.report.chart import largest
from knnflow.report.graphics import Scale

_MOST_ROWS_DRAWN = 320  # Groups times columns.
_COLUMNS, _GROUPS, _CATEGORIES, _CORRELATED, _ROWS = 30, 30, 6, 12, 5_000
_PERCENTILES = (5, 25, 50, 75, 95)


@dataclass(frozen=True)
class Distribution:
    """One column in each group of outcomes.

    A row holds a number's `_PERCENTILES`, on the `scale`, or the share of each of `categories`.
    """

    column: str
    rows: list[tuple[str, list[float]]]
    scale: Scale
    categories: list[str]


@dataclass(frozen=True)
class Correlations:
    """Pearson's r of each pair. A column of categories stands as its commonest one."""

    names: list[str]
    rows: list[list[float]]


def distributions(
    cases: Cases, target: Target, ranked: Sequence[int], names: Mapping[str, str]
) -> list[Distribution]:
    """For the first of the `ranked` columns."""
    groups = _groups(target, names)
    found = (
        _distribution(cases.columns[c], {name: cases.values[r, c] for name, r in groups.items()})
        for c in ranked[: min(_COLUMNS, _MOST_ROWS_DRAWN // max(len(groups), 1))]
    )
    return [distribution for distribution in found if distribution.rows]


def correlations(cases: Cases, ranked: Sequence[int]) -> Correlations | None:
    values, series = thinned(cases.values, _ROWS), {}
    for place in ranked[:_CORRELATED]:
        column, own = cases.columns[place], values[:, place]
        if column.categories is None:
            series[column.name] = own
        elif codes := _common_codes(own, 1):
            name = f"{column.name} = {column.categories[codes[0]]}"
            series[name] = np.where(np.isnan(own), np.nan, own == codes[0])
    if len(series) < 2:
        return None
    return Correlations(list(series), pd.DataFrame(series).corr().fillna(0).to_numpy().tolist())


def _groups(target: Target, names: Mapping[str, str]) -> dict[str, Ints]:
    """The rows of the largest classes, or of each fifth of the amounts."""
    strata = target.strata
    sizes = np.bincount(strata)
    shown = [code for code in largest(sizes, _GROUPS) if sizes[code] >= MIN_SHOWN_ROWS]
    rows = [thinned(np.flatnonzero(strata == code), _ROWS) for code in shown]
    if isinstance(target, Labels):
        labels = [names[target.classes[code]] for code in shown]
    else:
        middles = [float(np.median(target.values[own])) for own in rows]
        labels = [f"about {figure(middle, max(map(abs, middles)))}" for middle in middles]
    return dict(zip(labels, rows, strict=True))


def _distribution(column: Column, groups: dict[str, Floats]) -> Distribution:
    filled = {name: values[~np.isnan(values)] for name, values in groups.items()}
    known = {name: values for name, values in filled.items() if len(values) >= MIN_SHOWN_ROWS}
    everyone = np.concatenate([[], *known.values()])
    categories = column.categories or (("0", "1") if np.isin(everyone, (0, 1)).all() else None)
    if categories is None:
        rows = [(name, np.percentile(own, _PERCENTILES).tolist()) for name, own in known.items()]
        return Distribution(column.name, rows, Scale.covering(x for _, r in rows for x in r), [])
    codes = _common_codes(everyone, _CATEGORIES)
    rows = [(name, [float(np.mean(own == c)) for c in codes]) for name, own in known.items()]
    return Distribution(
        column.name, rows if codes else [], Scale(0, 1), [categories[c] for c in codes]
    )


def _common_codes(values: Floats, limit: int) -> list[int]:
    counts = np.bincount(values[values >= 0].astype(np.int64))
    return [code for code in largest(counts, limit) if counts[code] >= MIN_SHOWN_ROWS]
