"""Charts that follow a class's held-out probability through every threshold."""

from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.scores.intervals import wilson
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.scores.summary import Performance
from knnflow.model.cases import Bools, Floats, thinned
from knnflow.report.chart import (
    COLOURS,
    DASHES,
    Chart,
    Spec,
    axis,
    guide,
    label,
    line,
    numbers,
    share_axis,
)

_MAX_CURVES, _POINTS, _CALIBRATION_CASES = 4, 250, 10
_THRESHOLDS = np.linspace(0.005, 0.995, 100)


@dataclass(frozen=True)
class Contrast:
    """One class against the rest."""

    name: str
    colour: str
    dash: str
    chances: Floats
    members: Bools

    def called(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """The share of the class, and of the rest, at or above each threshold."""
        own, rest = np.sort(self.chances[self.members]), np.sort(self.chances[~self.members])
        return 1 - own.searchsorted(thresholds) / len(own), 1 - rest.searchsorted(thresholds) / len(
            rest
        )

    def steps(self) -> Floats:
        """Thresholds from high to low, at which the class or the rest gains cases."""
        sides = [np.unique(self.chances[side]) for side in (self.members, ~self.members)]
        return np.unique(np.concatenate([[0, 2], *(thinned(s, _POINTS) for s in sides)]))[::-1]

    def line(self, x: Floats, y: Floats) -> Spec:
        return line(x, y, self.name, self.colour, self.dash)


def curve_charts(outcomes: Outcomes, performance: Performance, threshold: float) -> list[Chart]:
    contrasts = _contrasts(outcomes, performance)
    has_positive = performance.positive is not None
    return [
        _roc(contrasts, has_positive),
        _precision_recall(contrasts),
        _calibration(contrasts, outcomes.repeat_count),
        _trade_off(contrasts[0], threshold) if has_positive else _recalls(contrasts),
        _decision_curve(contrasts),
    ]


def which_classes(performance: Performance) -> str:
    if performance.positive is not None:
        return f"The curves are for {performance.positive} against the rest."
    if len(performance.classes) <= _MAX_CURVES:
        return "Each curve is one class against the rest."
    return (
        f"Each curve is one class against the rest, for the {_MAX_CURVES} with the lowest recall."
    )


def _contrasts(outcomes: Outcomes, performance: Performance) -> list[Contrast]:
    truth = outcomes.truth
    recalls = [
        scores.recall.value if scores.recall else 2 for scores in performance.classes.values()
    ]
    hardest = sorted(np.argsort(recalls, kind="stable")[:_MAX_CURVES].tolist())
    return [
        Contrast(
            label(truth.classes[code]),
            COLOURS[code if len(recalls) <= len(COLOURS) else place],
            DASHES[place],
            outcomes.expected[:, code],
            truth.codes == code,
        )
        for place, code in enumerate(hardest if truth.positive is None else [truth.positive])
    ]


def _roc(contrasts: list[Contrast], has_positive: bool) -> Chart:
    traces = [c.line(*reversed(c.called(c.steps()))) for c in contrasts]
    x, y = (
        ("1 - specificity", "Sensitivity")
        if has_positive
        else ("Rest taken for the class", "Recall")
    )
    traces.append(guide([0, 1], [0, 1], "guessing"))
    return _chart(
        "ROC curve", "Nearer the top left corner is better.", traces, share_axis(x), share_axis(y)
    )


def _precision_recall(contrasts: list[Contrast]) -> Chart:
    traces = []
    for contrast in contrasts:
        (own, rest), prevalence = contrast.called(contrast.steps()[1:]), contrast.members.mean()
        traces.append(contrast.line(own, own / (own + rest * (1 - prevalence) / prevalence)))
    caption = "Precision holds only where the classes are as common as in this table."
    return _chart(
        "Precision and recall", caption, traces, share_axis("Recall"), share_axis("Precision")
    )


def _calibration(contrasts: list[Contrast], repeats: int) -> Chart:
    traces = [_calibration_line(contrast, repeats, len(contrasts) == 1) for contrast in contrasts]
    traces.append(guide([0, 1], [0, 1], "perfect"))
    caption = f"Five bands of probability, less those with under {_CALIBRATION_CASES} cases."
    caption += " Bars are 95% intervals." if len(contrasts) == 1 else ""
    x, y = share_axis("Stated probability"), share_axis("Observed share")
    return _chart("Calibration", caption, traces, x, y)


def _calibration_line(contrast: Contrast, repeats: int, with_bars: bool) -> Spec:
    bands = np.minimum(contrast.chances * 5, 4).astype(int)
    sizes = np.bincount(bands)
    shown = sizes >= min(_CALIBRATION_CASES * repeats, sizes.max())
    said = np.bincount(bands, contrast.chances)[shown] / sizes[shown]
    seen = np.bincount(bands, contrast.members)[shown] / sizes[shown]
    ends = [wilson(share, size / repeats) for share, size in zip(seen, sizes[shown], strict=True)]
    bars = {"visible": with_bars, "thickness": 1, "width": 3}
    return contrast.line(said, seen) | {
        "mode": "lines+markers",
        "text": [f"{round(size / repeats):,} cases" for size in sizes[shown].tolist()],
        "error_y": bars
        | {"array": numbers([end.high - end.value for end in ends])}
        | {"arrayminus": numbers([end.value - end.low for end in ends])},
    }


def _trade_off(contrast: Contrast, threshold: float) -> Chart:
    own, rest = contrast.called(_THRESHOLDS)
    traces = [
        line(_THRESHOLDS, own, "sensitivity", COLOURS[1]),
        line(_THRESHOLDS, 1 - rest, "specificity", COLOURS[0], "dash"),
        guide([threshold] * 2, [0, 1], f"in use: {threshold:.3g}"),
    ]
    caption = "A lower threshold misses fewer cases and raises more false alarms."
    return _chart(
        "Sensitivity and specificity", caption, traces, share_axis("Threshold"), share_axis("Share")
    )


def _recalls(contrasts: list[Contrast]) -> Chart:
    traces = [c.line(_THRESHOLDS, c.called(_THRESHOLDS)[0]) for c in contrasts]
    caption = "The share of each class that is given at least that probability."
    return _chart(
        "Recall against the threshold",
        caption,
        traces,
        share_axis("Threshold"),
        share_axis("Recall"),
    )


def _decision_curve(contrasts: list[Contrast]) -> Chart:
    odds, traces = _THRESHOLDS / (1 - _THRESHOLDS), []
    prevalences = [float(contrast.members.mean()) for contrast in contrasts]
    for contrast, prevalence in zip(contrasts, prevalences, strict=True):
        own, rest = contrast.called(_THRESHOLDS)
        traces.append(contrast.line(_THRESHOLDS, own * prevalence - rest * (1 - prevalence) * odds))
    if len(contrasts) == 1:
        traces.append(
            guide(_THRESHOLDS, prevalences[0] - (1 - prevalences[0]) * odds, "act on all", "dash")
        )
    traces.append(guide([0, 1], [0, 0], "act on none"))
    caption = "The model helps at the thresholds where it lies above the grey lines."
    benefit = axis("Net benefit", range=[-0.15 * max(prevalences), 1.1 * max(prevalences)])
    return _chart(
        "Decision curve", caption, traces, share_axis("Risk at which one would act"), benefit
    )


def _chart(title: str, caption: str, traces: list[Spec], x: Spec, y: Spec) -> Chart:
    return Chart(title, caption, traces, {"xaxis": x, "yaxis": y, "showlegend": True}, 320)
