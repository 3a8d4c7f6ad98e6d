"""The learned effect of the main columns, at the values that occur."""

from collections.abc import Sequence

import numpy as np

from knnflow.evaluation.scores.summary import MIN_SHOWN_ROWS, Effect
from knnflow.model.cases import Cases, Column, Floats, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels, Target

_COLUMNS, _CLASSES, _CATEGORIES, _POINTS = 9, 4, 12, 25
_TAIL = 0.02  # The share of values beyond each end of a curve, where little was learned.
_ROWS = 20_000


def effect_curves(predictor: Predictor, ranked: Sequence[int]) -> list[Effect]:
    """For the first of the `ranked` places among the model's columns."""
    shown = ranked[:_COLUMNS]
    values = thinned(predictor.cases.values, _ROWS)
    grids = [_grid(predictor.columns[place], values[:, place]) for place in shown]
    # A column's effect depends on its own value alone, so one table of cases serves them all.
    cases = np.full((_POINTS + 1, len(predictor.columns)), np.nan)
    for place, grid in zip(shown, grids, strict=True):
        cases[: len(grid), place] = grid
    effects = predictor.effects(Cases(predictor.columns, cases))
    outputs = _outputs(predictor.target)
    curves = []
    for place, grid in zip(shown, grids, strict=True):
        column, own = predictor.columns[place], effects[:, place]
        names = column.categories and [column.categories[int(code)] for code in grid]
        is_often_missing = np.isnan(values[:, place]).sum() >= MIN_SHOWN_ROWS
        if len(grid):
            curves.append(
                Effect(
                    column=column.name,
                    values=names or grid.tolist(),
                    curves={name: own[: len(grid), o].tolist() for name, o in outputs.items()},
                    when_missing={
                        n: float(own[-1, o]) for n, o in outputs.items() if is_often_missing
                    },
                )
            )
    return curves


def _grid(column: Column, values: Floats) -> Floats:
    """The commonest categories' codes, or rounded quantiles, which are no one patient's values."""
    known = values[~np.isnan(values)]
    if column.categories is not None:
        counts = np.bincount(known[known >= 0].astype(np.int64))
        commonest = np.argsort(-counts, kind="stable")[:_CATEGORIES]
        return np.sort(commonest[counts[commonest] >= MIN_SHOWN_ROWS]).astype(float)
    if len(known) < 2 * MIN_SHOWN_ROWS:
        return np.empty(0)
    tail = max(_TAIL, 2 / len(known))
    points = np.quantile(known, np.linspace(tail, 1 - tail, _POINTS), method="nearest")
    if not np.ptp(points):  # Nearly all rows have one value, as for a rare yes.
        points, counts = np.unique(known, return_counts=True)
        return np.asarray(points[counts >= MIN_SHOWN_ROWS][:_POINTS])
    return np.unique(points.round(2 - int(np.floor(np.log10(np.ptp(points))))))


def _outputs(target: Target) -> dict[str, int]:
    """The amount, which has no name, or the positive class, else the largest classes."""
    if not isinstance(target, Labels):
        return {"": 0}
    if target.positive is not None or len(target.classes) == 2:
        codes = [1 if target.positive is None else target.positive]
    else:
        codes = sorted(np.argsort(-target.counts(), kind="stable")[:_CLASSES].tolist())
    return {target.classes[code]: code for code in codes}
