"""Scoring outcomes of either kind, whole or in parts."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnflow.evaluation.scores import amounts, classes
from knnflow.evaluation.scores.alerts import clear_differences
from knnflow.evaluation.scores.outcomes import AnyOutcomes, patients_in
from knnflow.evaluation.scores.summary import MIN_SHOWN_ROWS, Baseline, Part, Performance
from knnflow.model.cases import Floats
from knnflow.model.targets import Amounts, Labels

MOST_PARTS = 100
"""Of a column's subgroups or sites, only this many of the largest are scored."""

Names = NDArray[np.object_]


class _Scorer(NamedTuple):
    """How one kind of target is scored."""

    performance: Callable[[AnyOutcomes], Performance]
    comparisons: Callable[[AnyOutcomes, Mapping[str, Floats]], dict[str, Baseline]]


_SCORERS = {
    Labels: _Scorer(classes.performance, classes.comparisons),
    Amounts: _Scorer(amounts.performance, amounts.comparisons),
}


def measure(outcomes: AnyOutcomes) -> Performance:
    """The scores of all the predictions, pooled."""
    return _SCORERS[type(outcomes.truth)].performance(outcomes)


def compare(ours: AnyOutcomes, rivals: Mapping[str, Floats]) -> dict[str, Baseline]:
    """Set each rival's estimates for the same entries, shape (entries, outputs), against ours."""
    return _SCORERS[type(ours.truth)].comparisons(ours, rivals)


def measure_parts(outcomes: AnyOutcomes, names: Names, whole: Performance) -> list[Part]:
    """The scores of the entries that share a name, each judged against `whole`."""
    found, codes, sizes = np.unique(names.astype(str), return_inverse=True, return_counts=True)
    large = np.flatnonzero(patients_in(codes, outcomes.patients) >= MIN_SHOWN_ROWS)
    largest = large[np.argsort(-sizes[large], kind="stable")[:MOST_PARTS]]
    scored = {
        str(found[code]): measure(outcomes.take(np.flatnonzero(codes == code)))
        for code in sorted(largest, key=lambda code: _reading_order(found[code]))
    }
    alerts = clear_differences(whole.scores, [own.scores for own in scored.values()])
    return [
        Part(
            label=label or "(missing)",
            rows=own.cases,
            events=own.events,
            scores=own.scores,
            observed=own.observed,
            expected=own.expected,
            calibration=own.calibration,
            alerts=own_alerts,
        )
        for (label, own), own_alerts in zip(scored.items(), alerts, strict=True)
    ]


def _reading_order(label: str) -> tuple[bool, list[float], str]:
    """By the numbers in it, so that site 2 precedes site 10 and bands rise. A blank is last."""
    numbers = re.findall(r"(?:(?<!\S)-)?\d+(?:\.\d+)?", label)
    return not label, [float(number) for number in numbers], label


def measure_subgroups(
    outcomes: AnyOutcomes, subgroups: Mapping[str, Names], whole: Performance
) -> dict[str, list[Part]]:
    """`subgroups` gives, for each column, the subgroup of each entry."""
    return {column: measure_parts(outcomes, names, whole) for column, names in subgroups.items()}
