"""The sentences that the terminal, the page and Prefect's summary share."""

from collections.abc import Iterator

from knnflow.evaluation.scores.summary import Performance
from knnflow.store.details import ScoresRecord


def how_scored(scores: ScoresRecord) -> str:
    performance = scores.assessment.performance
    is_grouped = performance.patients < performance.cases
    patients = f" counted as {performance.patients:,} patients" if is_grouped else ""
    return (
        f"Held-out scores: nested {scores.repeats} x {scores.folds} cross-validation, "
        f"{performance.cases:,} cases{patients}."
    )


def positive_class(performance: Performance) -> str:
    if performance.positive is None:
        return "No positive class, so scores are macro averages. Name one with --positive."
    return f"Positive class: {performance.positive}."


def flags(performance: Performance) -> str:
    flagged, rest = performance.flagged, performance.flagged.accuracy_of_rest
    text = f"Flagged: {flagged.uncertain:,} uncertain, {flagged.unusual:,} unusual."
    return f"{text} Accuracy when not uncertain: {rest.value:.3f}." if rest else text


def threshold(level: float, scores: ScoresRecord) -> Iterator[str]:
    """What the threshold for sensitivity bought and cost, if one was set."""
    chosen, usual = scores.assessment.performance.scores, scores.assessment.at_half
    if usual and scores.min_sensitivity:
        moves = [
            f"{name} from {before.value:.3f} to {after.value:.3f}"
            for name in ("sensitivity", "specificity")
            if (before := usual[name]) and (after := chosen[name])
        ]
        yield (
            f"Aiming at a sensitivity of {scores.min_sensitivity:g}, the threshold is {level:.3g}. "
            f"On held-out cases that moves {' and '.join(moves)}."
        )
        reached = chosen["sensitivity"]
        if reached and scores.min_sensitivity and reached.value < scores.min_sensitivity:
            noise = ", within noise" if reached.high >= scores.min_sensitivity else ""
            yield f"That falls short of the aim{noise}."
        yield "The baselines are compared without this threshold."
