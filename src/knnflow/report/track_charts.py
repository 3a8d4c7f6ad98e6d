"""Charts of a track record: how each live run did on the cases that came after it."""

from collections.abc import Sequence

from knnflow.evaluation.monitoring.checkup import Checkup
from knnflow.evaluation.scores.summary import SCORES, Estimate, figure
from knnflow.report.chart import COLOURS, GREY, Chart, Series, axis

_Point = tuple[Checkup, Estimate | None, float | None]


def track_charts(checkups: Sequence[Checkup], is_amount: bool) -> list[Chart]:
    """Discrimination, calibration and the outcome itself, each against what was expected."""
    charts = []
    for name in ("r2", "coverage") if is_amount else ("roc_auc", "observed_expected"):
        points = [
            (checkup, checkup.scores.get(name), expected.value if expected else None)
            for checkup in checkups
            for expected in [checkup.expected.get(name)]
        ]
        charts.append(_chart(SCORES[name].title, points, "its held-out figure", checkups))
    title = "Mean outcome" if is_amount else "Frequency of the outcome"
    points = [(checkup, checkup.observed, checkup.predicted) for checkup in checkups]
    charts.append(_chart(title, points, "predicted", checkups))
    return [chart for chart in charts if chart]


def _chart(
    title: str, points: list[_Point], expectation: str, checkups: Sequence[Checkup]
) -> Chart | None:
    # Retrainings are evenly spaced, since several may fall on one day and then none for months.
    places = {id(checkup): place for place, checkup in enumerate(checkups)}
    known = [(checkup, found, expected) for checkup, found, expected in points if found]
    if not known:
        return None
    expected = [(places[id(checkup)], value) for checkup, _, value in known if value is not None]
    x, y = [place for place, _ in expected], [value for _, value in expected]
    hover = [f"{expectation.capitalize()}: {figure(value)}" for value in y]
    series = [Series(expectation, x, y, hover, GREY, "dash", "circle-open", 10)]
    kinds = ("on later cases", False, COLOURS[0], "circle"), ("alert", True, COLOURS[1], "diamond")
    for name, has_alerts, colour, symbol in kinds:
        if own := [(c, found) for c, found, _ in known if bool(c.alerts) == has_alerts]:
            x, seen = [places[id(c)] for c, _ in own], [found for _, found in own]
            hover = [f"{c.time:%Y-%m-%d}, {c.rows:,} cases\n{found}" for c, found in own]
            y = [found.value for found in seen]
            series.append(Series(name, x, y, hover, colour, None, symbol, intervals=seen))
    ticks = list(range(0, len(checkups), -(-len(checkups) // 3)))
    dates = {"tickvals": ticks, "ticktext": [f"{checkups[t].time:%Y-%m-%d}" for t in ticks]}
    return Chart(title, "", series, axis("Retraining", -0.7, len(checkups) - 0.3, **dates), {}, 220)
