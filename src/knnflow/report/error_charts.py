"""Charts of where the held-out predictions went wrong."""

import numpy as np

from knnflow.evaluation.scores.summary import Performance
from knnflow.model.cases import Floats, thinned
from knnflow.report.chart import (
    COLOURS,
    GREY,
    MAX_CLASSES,
    Chart,
    Spec,
    axis,
    label,
    largest,
    named_axis,
    numbers,
)
from knnflow.store.training import Training

_MAP_CASES, _CLASSES_WITH_COUNTS = 1_500, 10
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "star", "hexagon")


def confusion_matrix(performance: Performance) -> Chart:
    shown = largest([scores.cases for scores in performance.classes.values()])
    table = np.array(performance.confusion)
    counts = table[np.ix_(shown, shown)]
    shares = counts / np.maximum(table[shown].sum(axis=1, keepdims=True), 1)
    heat: Spec = {
        "type": "heatmap",
        "z": numbers(np.sqrt(shares).round(2)),
        "text": counts.tolist(),
    }
    heat |= {
        "colorscale": [[0, "#F7F9FB"], [1, COLOURS[0]]],
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
    }
    heat |= {"showscale": False, "hoverinfo": "text"}
    caption = "Cases in one repeat, on average. Darker is a larger share of the true class."
    if len(shown) <= _CLASSES_WITH_COUNTS:
        heat |= {"texttemplate": "%{text}", "textfont": {"size": 14 if len(shown) <= 5 else 10}}
    elif len(table) > MAX_CLASSES:
        caption += f" The {MAX_CLASSES} largest classes."
    names = [list(performance.classes)[code] for code in shown]
    layout = {
        "xaxis": named_axis(names, 14) | axis("Predicted"),
        "yaxis": named_axis(names, 14, autorange="reversed") | axis("True"),
    }
    return Chart("Confusion matrix", caption, [heat], layout, max(320, 70 + 13 * len(shown)))


def case_map(training: Training) -> Chart:
    outcomes, sample = training.held_out.outcomes, training.sample
    entries = thinned(np.flatnonzero(outcomes.repeats == 0), _MAP_CASES)
    cases = sample.cases.take(training.held_out.rows[entries]).only(training.selection.columns)
    x, y = _flattened(training.predictor.points(cases))
    codes, wrong, classes = (
        outcomes.truth.codes[entries],
        ~outcomes.correct[entries],
        sample.target.classes,
    )
    if len(classes) <= len(COLOURS):
        traces = [
            _dots(
                x[codes == code],
                y[codes == code],
                label(name),
                color=COLOURS[code],
                symbol=_SYMBOLS[code],
            )
            for code, name in enumerate(classes)
        ]
    else:
        traces = [_dots(x, y, "all classes", color=GREY)]
    ring = {
        "symbol": "circle-open",
        "size": 11,
        "color": "black",
        "opacity": 1,
        "line": {"width": 1.3},
    }
    traces.append(_dots(x[wrong], y[wrong], "wrong when held out", **ring))
    bare = {"showticklabels": False, "showgrid": False, "zeroline": False}
    layout = {
        "xaxis": axis("First axis", **bare),
        "yaxis": axis("Second axis", **bare),
        "showlegend": True,
    }
    caption = (
        f"{len(entries):,} cases on the two main axes of the final model's space. That space was "
        "learned from these cases, so it sets the classes further apart than it will new ones."
    )
    return Chart("Map of the cases", caption, traces, layout, 420)


def _flattened(points: Floats) -> tuple[Floats, Floats]:
    centred = points[:, largest(points.var(axis=0), 200)]
    centred = centred - centred.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if len(axes) == 1:  # Spread a single feature out, so that its cases can be seen.
        return centred[:, 0], np.random.default_rng(0).random(len(points))
    return centred @ axes[:, 0], centred @ axes[:, 1]


def _dots(x: Floats, y: Floats, name: str, **marker: object) -> Spec:
    style = {"size": 6, "opacity": 0.6} | marker
    return {
        "x": numbers(x),
        "y": numbers(y),
        "name": name,
        "mode": "markers",
        "marker": style,
        "hoverinfo": "name",
    }
