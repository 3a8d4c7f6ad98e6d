"""The chart of the grid search."""

import pandas as pd

from knnflow.evaluation.scores.summary import SCORE_TITLES
from knnflow.report.chart import COLOURS, DASHES, Chart, axis, line, numbers
from knnflow.store.training import Training


def whole_grid(training: Training) -> pd.DataFrame:
    """The results of the stage in which every candidate took part."""
    stage = "screening" if training.tuning.screening else "search"
    return training.grid[training.grid["stage"] == stage]


def score_against_k(training: Training) -> Chart:
    best, grid, search = training.tuning.recipe, whole_grid(training), training.plan.search
    fixed = {"space": best.space, "weights": best.weights, "min_correlation": best.min_correlation}
    alike = grid[(grid[list(fixed)] == pd.Series(fixed)).all(axis=1)].sort_values("k")
    traces = []
    for place, distance in enumerate(search.distances):
        curve = alike[alike["distance"] == distance]
        trace = line(curve["k"], curve["score"], distance, COLOURS[place], DASHES[place])
        traces.append(trace | {"mode": "lines+markers", "marker": {"size": 5}})
    winner = alike[(alike["distance"] == best.distance) & (alike["k"] == best.k)]
    ring = {"symbol": "circle-open", "size": 15, "color": "black", "line": {"width": 2}}
    traces.append(
        {
            "x": [best.k],
            "y": numbers(winner["score"]),
            "name": "winner",
            "mode": "markers",
            "marker": ring,
        }
    )
    better = "lower" if search.score == "brier" else "higher"
    layout = {
        "xaxis": axis("k, the number of neighbours", tickformat="d"),
        "yaxis": axis(f"{SCORE_TITLES[search.score]} ({better} is better)"),
        "showlegend": True,
    }
    caption = f"With the winner's space ({best.space}), votes and minimum correlation."
    if training.tuning.screening:
        caption += " These scores are from the screening sample; the winner was chosen on all rows."
    return Chart("Score against k", caption, traces, layout, 340)
