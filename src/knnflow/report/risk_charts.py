"""Charts that follow a class's probability through every threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from knnflow.evaluation.scores.classes import threshold_odds
from knnflow.evaluation.scores.outcomes import ClassOutcomes
from knnflow.evaluation.scores.summary import Performance, percent
from knnflow.model.cases import Bools, Floats, thinned
from knnflow.report.chart import COLOURS, DASHES, Chart, Series, axis, guide, share_axis

_MOST_CURVES, _POINTS, _BINS = 4, 100, 25
_DOT_RADIUS = 0.025
_RARE_RISKS = 0.01  # The share of cases whose risks lie beyond the end of an axis.


@dataclass(frozen=True)
class _Contrast:
    """One class against the rest."""

    name: str
    style: int
    chances: Floats
    members: Bools
    weights: Floats

    @property
    def prevalence(self) -> float:
        return float(np.average(self.members, weights=self.weights))

    def called(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The share of the class, and of the rest, at or above each threshold."""
        own, rest = (np.sort(self.chances[side]) for side in (self.members, ~self.members))
        return (
            1 - own.searchsorted(thresholds) / len(own),
            1 - rest.searchsorted(thresholds) / len(rest),
        )

    def steps(self) -> Floats:
        """Thresholds from high to low, at which the class or the rest gains cases."""
        sides = [np.unique(self.chances[side]) for side in (self.members, ~self.members)]
        return np.unique(np.concatenate([[0], *(thinned(side, _POINTS) for side in sides)]))[::-1]

    def series(
        self, x: Floats, y: Floats, thresholds: Floats, figures: dict[str, Floats]
    ) -> Series:
        """Its hover gives the threshold and these shares."""
        hover = [
            "\n".join(
                [f"Threshold {percent(threshold)}"]
                + [f"{name} {percent(values[place])}" for name, values in figures.items()]
            )
            for place, threshold in enumerate(np.minimum(thresholds, 1))
        ]
        return Series(self.name, x, y, hover, COLOURS[self.style], DASHES[self.style])


def ranking_charts(
    outcomes: ClassOutcomes, performance: Performance, names: Sequence[str], threshold: float | None
) -> list[Chart]:
    """None if the cases have only one class."""
    contrasts = _contrasts(outcomes, performance, names)
    if not contrasts:
        return []
    if performance.positive is None:
        which = "Each curve is one class against the rest"
        some = (
            f", for the {len(contrasts)} with the lowest recall"
            if len(contrasts) < len(names)
            else ""
        )
        return [_roc(contrasts, None, f"{which}{some}."), _precision_recall(contrasts)]
    [contrast] = contrasts
    top = _highest_risk(contrast, threshold)
    return [
        _roc(contrasts, threshold, ""),
        _decision_curve(contrast, top, threshold),
        _trade_off(contrast, top, threshold),
        _risks_given(contrast, top, threshold),
        _precision_recall(contrasts),
    ]


def _contrasts(
    outcomes: ClassOutcomes, performance: Performance, names: Sequence[str]
) -> list[_Contrast]:
    truth = outcomes.truth
    recalls = [
        each.recall.value if each.recall else np.inf for each in performance.classes.values()
    ]
    hardest = sorted(np.argsort(recalls, kind="stable")[:_MOST_CURVES].tolist())
    return [
        _Contrast(names[code], style, outcomes.expected[:, code], members, outcomes.weights)
        for style, code in enumerate(hardest if truth.positive is None else [truth.positive])
        if (members := truth.codes == code).any() and not members.all()
    ]


def _highest_risk(contrast: _Contrast, threshold: float | None) -> float:
    usual = np.quantile(
        contrast.chances, 1 - _RARE_RISKS, weights=contrast.weights, method="inverted_cdf"
    )
    return float(min(max(usual, 1.5 * (threshold or 0), 2 * contrast.prevalence), 1))


def _roc(contrasts: list[_Contrast], threshold: float | None, which: str) -> Chart:
    def curve(contrast: _Contrast, thresholds: Floats) -> Series:
        own, rest = contrast.called(thresholds)
        return contrast.series(rest, own, thresholds, {"Sensitivity": own, "Specificity": 1 - rest})

    series = [curve(contrast, _roc_steps(contrast, threshold)) for contrast in contrasts]
    if not which:
        series = [replace(series[0], name="this model")]
    if threshold is not None:
        point = curve(contrasts[0], np.array([threshold]))
        style = {"colour": COLOURS[1], "dash": None, "symbol": "circle", "size": 10}
        series.append(replace(point, name=_in_use(threshold), **style))  # type: ignore[arg-type]
    return Chart(
        "ROC curve",
        f"Nearer the top left corner is better. {which}",
        [*series, guide("guessing", [0, 1], [0, 1])],
        share_axis("False alarms (1 - specificity)"),
        share_axis("Cases found (sensitivity)"),
    )


def _roc_steps(contrast: _Contrast, threshold: float | None) -> Floats:
    """Points under the threshold's dot give way to it, or they would take its hover."""
    steps = np.append(np.inf, contrast.steps())
    if threshold is None:
        return steps
    gaps = np.abs(np.subtract(contrast.called(steps), contrast.called(np.array([threshold]))))
    return np.sort(np.append(steps[gaps.max(axis=0) > _DOT_RADIUS], threshold))[::-1]


def _precision_recall(contrasts: list[_Contrast]) -> Chart:
    series = []
    for contrast in contrasts:
        steps, prevalence = contrast.steps(), contrast.prevalence
        own, rest = contrast.called(steps)
        precision = own / (own + rest * (1 - prevalence) / prevalence)
        curve = contrast.series(own, precision, steps, {"Recall": own, "Precision": precision})
        series.append(curve if len(contrasts) > 1 else replace(curve, name="this model"))
    if len(contrasts) == 1:
        series.append(guide("guessing", [0, 1], [contrasts[0].prevalence] * 2))
    return Chart(
        "Precision and recall",
        "Precision holds only where the classes are as common as here.",
        series,
        share_axis("Cases found (recall)"),
        share_axis("Calls that are right (precision)"),
    )


def _decision_curve(contrast: _Contrast, top: float, threshold: float | None) -> Chart:
    thresholds, prevalence = np.linspace(0, min(top, 0.99), _POINTS), contrast.prevalence
    (own, rest), cost = contrast.called(thresholds), (1 - prevalence) * threshold_odds(thresholds)
    benefit, of_all = own * prevalence - rest * cost, prevalence - cost
    hover = [
        f"Threshold {percent(at)}\nNet benefit {ours:.3f}\nActing on all {theirs:.3f}"
        for at, ours, theirs in zip(thresholds, benefit, of_all, strict=True)
    ]
    low = -0.15 * prevalence
    return Chart(
        "Decision curve",
        "The model helps at the thresholds where it lies above acting on all and acting on none.",
        [
            Series("this model", thresholds, benefit, hover),
            guide("act on all", thresholds, of_all, "dash"),
            guide("act on none", [0, top], [0, 0], "solid"),
            *_threshold_line(threshold, low, prevalence),
        ],
        share_axis("Risk at which one would act", top),
        axis("Net benefit", low, prevalence),
    )


def _trade_off(contrast: _Contrast, top: float, threshold: float | None) -> Chart:
    thresholds = np.linspace(0, top, _POINTS)
    own, rest = contrast.called(thresholds)
    found = contrast.series(
        thresholds, own, thresholds, {"Sensitivity": own, "Specificity": 1 - rest}
    )
    return Chart(
        "Sensitivity and specificity",
        "A lower threshold misses fewer cases, and raises more false alarms.",
        [
            replace(found, name="sensitivity"),
            replace(found, name="specificity", y=1 - rest, colour=COLOURS[2], dash="dash"),
            *_threshold_line(threshold, 0, 1),
        ],
        share_axis("Threshold", top),
        share_axis("Share"),
    )


def _risks_given(contrast: _Contrast, top: float, threshold: float | None) -> Chart:
    edges = np.linspace(0, top, _BINS + 1)
    spans = [f"{percent(low)} to {percent(low + top / _BINS)}" for low in edges[:-2]]
    spans.append(f"{percent(edges[-2])} or more")
    sides = {"positive cases": contrast.members, "other cases": ~contrast.members}
    series, highest = [], 0.0
    for (name, side), colour, dash in zip(sides.items(), COLOURS[:3:2], DASHES, strict=False):
        shares = np.histogram(contrast.chances[side].clip(0, top), edges)[0] / side.sum()
        hover = [
            f"Risk {span}\n{percent(share)} of the {name}"
            for span, share in zip(spans, shares, strict=True)
        ]
        steps = edges.repeat(2)[1:-1], shares.repeat(2), np.repeat(hover, 2).tolist()
        series.append(Series(name, *steps, colour, dash))
        highest = max(highest, shares.max())
    return Chart(
        "The risks that were given",
        "The less the two overlap, the better. The last step holds all higher risks too.",
        [*series, *_threshold_line(threshold, 0, highest)],
        share_axis("Predicted risk", top),
        share_axis("Share of the group", highest),
    )


def _threshold_line(threshold: float | None, low: float, high: float) -> list[Series]:
    if threshold is None:
        return []
    return [Series(_in_use(threshold), [threshold] * 2, [low, high], (), COLOURS[1], "dot")]


def _in_use(threshold: float) -> str:
    return f"threshold in use, {percent(threshold)}"
