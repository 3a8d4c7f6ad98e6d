"""Charts of the model: its columns' effects, its space, and the search that chose it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from knnflow.evaluation.scores.outcomes import ClassOutcomes
from knnflow.evaluation.scores.summary import Effect, figure
from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.predictor import Predictor
from knnflow.model.recipe import Recipe
from knnflow.report.chart import COLOURS, DASHES, GREY, Chart, Series, axis, guide, largest
from knnflow.report.graphics import Bars, Scale

_MAP_CASES, _MAP_DIMENSIONS, _FEWEST_FOR_A_CURVE = 1_000, 200, 4
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon")


def effect_figures(effects: Sequence[Effect], names: Mapping[str, str]) -> list[Chart | Bars]:
    """A curve for each number, and bars for categories or a few values, all on one scale."""
    scale = Scale.covering(
        [0.0]
        + [y for effect in effects for curve in effect.curves.values() for y in curve]
        + [y for effect in effects for y in effect.when_missing.values()]
    )
    return [
        _effect_curve(effect, names, scale)
        if len(effect.values) >= _FEWEST_FOR_A_CURVE and not isinstance(effect.values[0], str)
        else _effect_bars(effect, names, scale)
        for effect in effects
    ]


def _effect_curve(effect: Effect, names: Mapping[str, str], scale: Scale) -> Chart:
    x = np.array(effect.values, float)
    series = [guide("", x[[0, -1]], [0, 0], "solid")]
    for style, (output, curve) in enumerate(effect.curves.items()):
        hover = [f"Value {a:g}\nEffect {figure(b)}" for a, b in zip(x, curve, strict=True)]
        name = names[output] if len(effect.curves) > 1 else ""
        series.append(Series(name, x, curve, hover, COLOURS[style], DASHES[style]))
    gaps = [figure(y, scale.high - scale.low) for y in effect.when_missing.values()]
    caption = f"When it is missing: {', '.join(gaps)}." if gaps else ""
    y = axis("Effect", scale.low, scale.high, nticks=5)
    return Chart(effect.column, caption, series, axis("", nticks=5), y, height=170)


def _effect_bars(effect: Effect, names: Mapping[str, str], scale: Scale) -> Bars:
    labels = [value if isinstance(value, str) else f"{value:g}" for value in effect.values]
    rows = list(zip(labels, zip(*effect.curves.values(), strict=True), strict=True))
    if effect.when_missing:
        rows.append(("(missing)", tuple(effect.when_missing.values())))
    legend = [names[output] for output in effect.curves] if len(effect.curves) > 1 else []
    return Bars(effect.column, rows, scale, legend)


def case_map(
    predictor: Predictor, outcomes: ClassOutcomes, rows: Ints, names: Sequence[str]
) -> Chart:
    """`rows` gives the model's training row for each of the held-out outcomes."""
    entries = thinned(np.flatnonzero(outcomes.repeats == 0), _MAP_CASES)
    x, y = _principal_axes(predictor.points(predictor.cases.take(rows[entries])))
    codes, called = outcomes.truth.codes[entries], outcomes.answers.predicted[entries]
    said = [*names, "nothing"]
    hover = np.array(
        [f"True class: {names[a]}\nCalled: {said[b]}" for a, b in zip(codes, called, strict=True)]
    )
    groups = [("all classes", codes >= 0, GREY, "circle")]
    if len(names) <= len(COLOURS):
        groups = [(name, codes == c, COLOURS[c], _SYMBOLS[c]) for c, name in enumerate(names)]
    series = [
        Series(name, x[own], y[own], hover[own].tolist(), colour, None, symbol, 5, 0.6)
        for name, own, colour, symbol in groups
    ]
    wrong = codes != called
    ring = "#1C2430", None, "circle-open", 9, 0.6
    series.append(Series("called wrongly", x[wrong], y[wrong], hover[wrong].tolist(), *ring))
    bare = {"showticklabels": False, "showgrid": False}
    return Chart(
        "Map of the cases",
        f"{len(entries):,} cases on the two main axes of the model's space. That space was learned "
        "from these cases, so it sets the classes further apart than it will new ones. The file "
        "held_out.csv in the run's folder gives the row number of each wrong call.",
        series,
        axis("First axis", **bare),
        axis("Second axis", **bare),
    )


def _principal_axes(points: Floats) -> tuple[Floats, Floats]:
    centred = points[:, largest(points.var(axis=0), _MAP_DIMENSIONS)]
    centred = centred - centred.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if len(axes) == 1:  # Spread a single feature out, so that its cases can be seen.
        return centred[:, 0], np.random.default_rng(0).random(len(points))
    return centred @ axes[:, 0], centred @ axes[:, 1]


def score_against_k(grid: pd.DataFrame, best: Recipe, criterion: str) -> Chart | None:
    """None if only one k was tried. The grid lists a recipe's latest stage first."""
    fixed = {"space": best.space, "weights": best.weights, "min_correlation": best.min_correlation}
    alike = grid[(grid[list(fixed)] == pd.Series(fixed)).all(axis=1)]
    if alike["k"].nunique() < 2:
        return None
    stage = alike["stage"].value_counts().idxmax()
    alike, series = alike[alike["stage"] == stage].sort_values("k"), []
    for style, (distance, curve) in enumerate(alike.groupby("distance")):
        k, score = curve["k"].tolist(), curve["score"].tolist()
        name = "forest" if best.space == "forest" else f"{distance} distance"
        hover = [f"{name}, k = {a}\n{criterion} {b:.4g}" for a, b in zip(k, score, strict=True)]
        line = COLOURS[style], DASHES[style], "circle", 5
        series.append(Series(name, k, score, hover, *line))
    chosen = alike[(alike["distance"] == best.distance) & (alike["k"] == best.k)]
    ring = "#1C2430", None, "circle-open", 15
    series.append(Series("the heaviest member", chosen["k"], chosen["score"], (), *ring))
    caption = "With the space, votes and columns of the heaviest member."
    if stage == "screening":
        caption += " These scores are from a sample of the rows."
    ticks = thinned(alike["k"].unique(), 8).tolist()
    x = axis("k, the number of neighbours", type="log", tickvals=ticks)
    return Chart("Score against k", caption, series, x, axis(criterion))
