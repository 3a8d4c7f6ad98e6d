"""What a reader of some scores must be told: that they have moved, or rest on too little."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist

from knnflow.evaluation.scores.summary import SCORES, Estimate, Performance, Scores, Z, figure

SIGMAS = 2.6
"""A change is clear beyond this many standard errors (99%), since several are looked at."""

# Smaller changes than these matter little, however many cases make them certain.
_SKILL_MARGIN, _RATIO_MARGIN, _SLOPE_MARGIN, _COVERAGE_MARGIN = 0.03, 0.15, 0.25, 0.05
_BIAS_MARGIN = 0.15  # As a share of the held-out RMSE.

ENOUGH_EVENTS = 100
"""The usual minimum of cases with the outcome, and without it, for validating a risk model."""

_ENOUGH_IN_A_CLASS = 20
_SLOPE = "calibration_slope"


def clear_changes(held_out: Scores, found: Scores, sigmas: float = SIGMAS) -> list[str]:
    """Sentences on how discrimination or calibration differs clearly from the held-out figures."""
    return [
        *(f"Discrimination has clearly fallen: {how}" for how in _falls(held_out, found, sigmas)),
        *(f"Calibration has clearly moved: {how}" for how in _strays(held_out, found, sigmas)),
    ]


def clear_differences(whole: Scores, parts: Sequence[Scores]) -> list[list[str]]:
    """For each period, site or subgroup, how it differs clearly from the whole.

    Each is one more chance of a false alert, so the more there are, the clearer it must be.
    """
    normal, alerts = NormalDist(), []
    sigmas = -normal.inv_cdf(normal.cdf(-SIGMAS) / max(len(parts), 1))
    for part in parts:
        # A part in which nothing can be predicted makes the model cautious in all the others.
        slopes = [s for other in parts if other is not part and (s := other.get(_SLOPE))]
        slopes.sort(key=lambda slope: slope.value)
        usual = whole | ({_SLOPE: slopes[len(slopes) // 2]} if len(slopes) > 1 else {})
        falls, strays = (find(usual, part, sigmas, "in all") for find in (_falls, _strays))
        alerts.append(
            [f"Discrimination is clearly lower: {how}" for how in falls]
            + [f"Calibration is clearly off: {how}" for how in strays]
        )
    return alerts


def heterogeneity(scores: Sequence[Estimate], is_ratio: bool) -> float | None:
    """Higgins's I², the share of the scores' spread beyond chance, if Cochran's Q finds any."""
    scale: Callable[[float], float] = math.log if is_ratio else float
    known = [s for s in scores if s.low < s.high and (s.low > 0 or not is_ratio)]
    if (freedom := len(known) - 1) < 1:
        return None
    weighted = [(scale(s.value), (2 * Z / (scale(s.high) - scale(s.low))) ** 2) for s in known]
    mean = sum(value * weight for value, weight in weighted) / sum(w for _, w in weighted)
    q = sum(weight * (value - mean) ** 2 for value, weight in weighted)
    # Wilson and Hilferty: the cube root of a chi-squared is all but normal.
    variance = 2 / (9 * freedom)
    sigmas = ((q / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
    return 1 - freedom / q if sigmas > NormalDist().inv_cdf(0.95) else None


def few_cases(performance: Performance) -> list[str]:
    """A warning, if the scores rest on too few cases to mean much."""
    sizes = [scores.cases for scores in performance.classes.values() if scores.cases]
    if (events := performance.events) is not None:
        others = performance.cases - events
        count, which = min((events, "positive cases"), (others, "cases that are not positive"))
        needed = ENOUGH_EVENTS
    elif sizes:
        count, which = min(sizes), "cases in the smallest class"
        needed = ENOUGH_EVENTS if len(sizes) == 2 else _ENOUGH_IN_A_CLASS
    else:
        count, which, needed = performance.patients, "patients", ENOUGH_EVENTS
    warning = (
        f"Warning: too few {'events' if sizes else 'cases'} for precise figures. The number of "
        f"{which} is {count:,}, and about {needed} are needed. Go by the intervals."
    )
    return [warning] if count < needed else []


def unscored_note(rows: int) -> list[str]:
    note = (
        f"Rows left out of the scores: {rows:,}. They belong to a patient with so many rows "
        "that scoring them all would outweigh every other patient."
    )
    return [note] if rows else []


def _falls(known: Scores, found: Scores, sigmas: float, where: str = "held out") -> Iterator[str]:
    errors = known.get("rmse"), found.get("rmse")
    if errors[0] and errors[1] and errors[1].low <= errors[0].value:
        return  # R² also falls when the outcomes merely vary less.
    for name in ("roc_auc", "r2"):
        before, now = known.get(name), found.get(name)
        if before and now and _movement(before, _unshifted(now, found), _SKILL_MARGIN, sigmas) < 0:
            yield f"{SCORES[name].title} is {now}, against {before.value:.3f} {where}."


def _unshifted(skill: Estimate, scores: Scores) -> Estimate:
    """R² without the error that is the same for every case, which is a matter of calibration."""
    bias, rmse = scores.get("mean_error"), scores.get("rmse")
    if not (bias and rmse and rmse.value):
        return skill
    kept = 1 - (bias.value / rmse.value) ** 2
    return Estimate(*(1 - kept * (1 - r2) for r2 in (skill.value, skill.low, skill.high)))


def _strays(known: Scores, found: Scores, sigmas: float, where: str = "held out") -> Iterator[str]:
    def strayed(name: str, margin: float) -> Estimate | None:
        """The score, if it has left both its known value and its ideal one."""
        now, ideal = found.get(name), SCORES[name].ideal or 0.0
        marks = (Estimate(ideal, ideal, ideal), known.get(name))
        return now if now and all(_movement(m, now, margin, sigmas) for m in marks if m) else None

    if ratio := strayed("observed_expected", _RATIO_MARGIN):
        side = "low" if ratio.value > 1 else "high"
        yield f"observed over expected is {ratio}, so the risks are too {side}."
    rmse = known.get("rmse")
    if rmse and (bias := strayed("mean_error", _BIAS_MARGIN * rmse.value)):
        side = "low" if bias.value > 0 else "high"
        yield f"predictions are too {side} by {figure(abs(bias.value))} on average."
    if slope := strayed(_SLOPE, _SLOPE_MARGIN):
        side = "extreme" if slope.value < 1 else "cautious"
        yield f"the slope is {slope}, so the predictions are too {side}."
    before, now = known.get("coverage"), found.get("coverage")
    if before and now and _movement(before, now, _COVERAGE_MARGIN, sigmas) < 0:
        yield (
            f"the prediction intervals are too narrow, and cover {now.value:.0%} of the outcomes, "
            f"against {before.value:.0%} {where}."
        )


def _movement(before: Estimate, now: Estimate, margin: float, sigmas: float) -> float:
    """The change, or 0 if chance could explain it or it is too small to matter."""
    change = now.minus(before)
    reach = change.value - change.low if change.value > 0 else change.high - change.value
    return change.value if abs(change.value) > max(margin, sigmas * reach / Z) else 0.0
