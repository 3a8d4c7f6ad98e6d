"""Charts of what was observed against what was predicted."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from knnflow.evaluation.scores import calibration
from knnflow.evaluation.scores.classes import claims
from knnflow.evaluation.scores.outcomes import AmountOutcomes, ClassOutcomes
from knnflow.evaluation.scores.summary import Band, Part, figure, percent
from knnflow.model.cases import thinned
from knnflow.report.chart import COLOURS, GREY, Chart, Series, Spec, axis, guide, share_axis

_CURVE_POINTS, _DOTS, _MOST_PARTS = 60, 1_200, 24
_BANDS = "Each dot is a group of cases with like predictions, and its bar a 95% interval."


def risk_calibration(outcomes: ClassOutcomes) -> Chart:
    """Of the positive class's risk or, without one, of the most probable class."""
    events, risks = claims(outcomes)
    bands = calibration.bands(outcomes, events, risks)
    ends = np.quantile(risks, [0.01, 0.99], weights=outcomes.weights, method="inverted_cdf")
    series, at = [_bands(bands, percent)], np.linspace(ends[0], ends[1], _CURVE_POINTS)
    if curve := calibration.smooth_curve(outcomes, events, risks, at):
        seen = [point.value for point in curve]
        hover = [
            f"Predicted {percent(x)}\nObserved about {percent(y)}"
            for x, y in zip(at, seen, strict=True)
        ]
        series.insert(0, Series("smoothed, with its 95% band", at, seen, hover, intervals=curve))
    top = min(max(1.15 * ends[1], *(band.observed.high for band in bands)), 1)
    x, y = "Predicted risk", "Observed frequency"
    if outcomes.truth.positive is None:
        x, y = "Probability of the likeliest class", "Share for which it was right"
    return Chart(
        "Calibration",
        f"{_BANDS} Above the diagonal, the model's figures are too low.",
        [*series, guide("perfect", [0, 1], [0, 1])],
        share_axis(x, top),
        share_axis(y, top),
    )


def amount_charts(outcomes: AmountOutcomes) -> list[Chart]:
    every = outcomes.truth.values, outcomes.expected[:, 0]
    bands = calibration.bands(outcomes, *every)
    some = outcomes.take(thinned(np.flatnonzero(outcomes.repeats == 0), _DOTS))
    observed, predicted = some.truth.values, some.expected[:, 0]
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    span = [predicted.min(), predicted.max()]
    dots = _cases(some)
    errors = [replace(each, y=np.subtract(each.y, each.x)) for each in dots]
    shown = f"{len(some):,} cases are drawn, without their ids."
    return [
        Chart(
            "Observed against predicted",
            f"Nearer the diagonal is better. {shown}",
            [*dots, guide("perfect", ends, ends)],
            axis("Predicted", *span),
            axis("Observed", *ends),
        ),
        Chart(
            "Residuals",
            "They should lie evenly about zero. Where they spread, the intervals should be wider.",
            [*errors, guide("no error", span, [0, 0])],
            axis("Predicted", *span),
            axis("Observed less predicted"),
        ),
        Chart(
            "Calibration",
            f"{_BANDS} Above the diagonal, the predictions are too low.",
            [_bands(bands, figure), guide("perfect", ends, ends)],
            axis("Mean prediction", *_reach(bands)),
            axis("Mean observed", *_reach(bands)),
        ),
        _interval_chart(some),
    ]


def part_calibrations(parts: Sequence[Part], is_amount: bool) -> list[Chart]:
    """A small chart for each of the largest parts, all on the same axes."""
    largest = sorted(parts, key=lambda part: -part.rows)[:_MOST_PARTS]
    shown = [part for part in parts if part.calibration and any(part is one for one in largest)]
    if not shown:
        return []
    ends = _reach([band for part in shown for band in part.calibration])

    def scale(title: str) -> Spec:
        return (axis(title, *ends) if is_amount else share_axis(title, ends[1])) | {"nticks": 5}

    diagonal = guide("", ends, ends) if is_amount else guide("", [0, 1], [0, 1])
    return [
        Chart(
            part.label,
            "",
            [
                diagonal,
                replace(_bands(part.calibration, figure if is_amount else percent), name=""),
            ],
            scale("Predicted"),
            scale("Observed"),
            height=180,
        )
        for part in shown
    ]


def _bands(bands: Sequence[Band], written: Callable[[float], str]) -> Series:
    seen = [band.observed for band in bands]
    hover = [
        f"{band.cases:,} cases\nPredicted {written(band.expected)}\n"
        f"Observed {written(one.value)} ({written(one.low)} to {written(one.high)})"
        for band, one in zip(bands, seen, strict=True)
    ]
    x, y = [band.expected for band in bands], [one.value for one in seen]
    return Series("groups of cases", x, y, hover, "#1C2430", None, "circle", 6, intervals=seen)


def _reach(bands: Sequence[Band]) -> tuple[float, float]:
    figures = [x for band in bands for x in (band.expected, band.observed.low, band.observed.high)]
    return min(figures), max(figures)


def _cases(outcomes: AmountOutcomes) -> list[Series]:
    observed, predicted, inside = outcomes.truth.values, outcomes.expected[:, 0], outcomes.correct
    kinds = [
        ("within its prediction interval", inside, COLOURS[0], "circle"),
        ("outside it", ~inside, COLOURS[1], "diamond"),
    ]
    series = []
    for name, chosen, colour, symbol in kinds:
        x, y = predicted[chosen], observed[chosen]
        hover = [f"Predicted {figure(a)}\nObserved {figure(b)}" for a, b in zip(x, y, strict=True)]
        series.append(Series(name, x, y, hover, colour, None, symbol, size=5, opacity=0.5))
    return series


def _interval_chart(outcomes: AmountOutcomes) -> Chart:
    some = outcomes.take(np.flatnonzero(outcomes.answers.answered))
    answers, observed = some.answers, some.truth.values
    order = thinned(np.argsort(answers.predicted, kind="stable"), _DOTS // 10)
    low, high, places = answers.low[order], answers.high[order], np.arange(1, len(order) + 1)
    bars = np.column_stack([low, high, np.full(len(order), np.nan)]).ravel()
    hover = [
        f"Observed {figure(y)}\nInterval {figure(a)} to {figure(b)}"
        for y, a, b in zip(observed[order], low, high, strict=True)
    ]
    return Chart(
        "Prediction intervals",
        f"For {len(order):,} of the cases. Most outcomes should lie on their bar.",
        [
            Series("prediction interval", places.repeat(3), bars, colour=GREY, opacity=0.7),
            Series("observed", places, observed[order], hover, COLOURS[0], None, "circle", 4),
        ],
        axis("Cases, by their prediction", showticklabels=False),
        axis("Amount"),
    )
