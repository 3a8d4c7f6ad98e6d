"""What a reader of some scores must be told: that they have moved, or rest on too little."""

from collections.abc import Iterator

from knnflow.evaluation.scores.summary import SCORES, Estimate, Performance, Scores, Z, figure

SIGMAS = 2.6
"""A change is clear beyond this many standard errors (99%), since several are looked at."""

# Smaller changes than these matter little, however many cases make them certain.
_SKILL_MARGIN, _RATIO_MARGIN, _SLOPE_MARGIN, _COVERAGE_MARGIN = 0.03, 0.15, 0.25, 0.05
_BIAS_MARGIN = 0.15  # As a share of the held-out RMSE.

ENOUGH_EVENTS = 100
"""The usual minimum of cases with the outcome, and without it, for validating a risk model."""

_ENOUGH_IN_A_CLASS = 20


def clear_changes(held_out: Scores, found: Scores, sigmas: float = SIGMAS) -> list[str]:
    """Sentences on how discrimination or calibration differs clearly from the held-out figures."""
    return [*_discrimination(held_out, found, sigmas), *_calibration(held_out, found, sigmas)]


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


def _discrimination(held_out: Scores, found: Scores, sigmas: float) -> Iterator[str]:
    for name in ("roc_auc", "r2"):
        before, now = held_out.get(name), found.get(name)
        if before and now and _movement(before, now, _SKILL_MARGIN, sigmas) < 0:
            yield (
                f"Discrimination has clearly fallen: {SCORES[name].title} is {now}, "
                f"against {before.value:.3f} held out."
            )


def _calibration(held_out: Scores, found: Scores, sigmas: float) -> Iterator[str]:
    def strayed(name: str, margin: float) -> Estimate | None:
        """The score, if it has left both its held-out value and its ideal one."""
        now, ideal = found.get(name), SCORES[name].ideal or 0.0
        marks = (Estimate(ideal, ideal, ideal), held_out.get(name))
        return now if now and all(_movement(m, now, margin, sigmas) for m in marks if m) else None

    if ratio := strayed("observed_expected", _RATIO_MARGIN):
        yield (
            f"Calibration has clearly moved: observed over expected is {ratio}, so the risks "
            f"are too {'low' if ratio.value > 1 else 'high'}."
        )
    rmse = held_out.get("rmse")
    if rmse and (bias := strayed("mean_error", _BIAS_MARGIN * rmse.value)):
        yield (
            f"Calibration has clearly moved: predictions are too "
            f"{'low' if bias.value > 0 else 'high'} by {figure(abs(bias.value))} on average."
        )
    if slope := strayed("calibration_slope", _SLOPE_MARGIN):
        yield (
            f"Calibration has clearly moved: the slope is {slope}, so the predictions are too "
            f"{'extreme' if slope.value < 1 else 'cautious'}."
        )
    before, now = held_out.get("coverage"), found.get("coverage")
    if before and now and _movement(before, now, _COVERAGE_MARGIN, sigmas) < 0:
        yield (
            f"The prediction intervals are clearly too narrow: they cover {now.value:.0%} of "
            f"the outcomes, against {before.value:.0%} held out."
        )


def _movement(before: Estimate, now: Estimate, margin: float, sigmas: float) -> float:
    """The change, or 0 if chance could explain it or it is too small to matter."""
    change = now.minus(before)
    reach = change.value - change.low if change.value > 0 else change.high - change.value
    return change.value if abs(change.value) > max(margin, sigmas * reach / Z) else 0.0
