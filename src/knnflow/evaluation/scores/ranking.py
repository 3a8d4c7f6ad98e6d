"""ROC AUC, and the paired difference between two models' areas (DeLong's method)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.outcomes import ClassOutcomes
from knnflow.evaluation.scores.summary import Estimate
from knnflow.evaluation.search.criteria import concordance
from knnflow.model.cases import Bools, Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """The mean of some classes' areas. `influences` says how far each entry moves it."""

    area: Estimate
    influences: Floats

    def lead_over(self, other: "Ranking", outcomes: ClassOutcomes) -> Estimate:
        error = outcomes.error(self.influences - other.influences)
        return intervals.normal(self.area.value - other.area.value, error)


def ranking(outcomes: ClassOutcomes, probabilities: Floats, codes: Iterable[int]) -> Ranking | None:
    """Of each of these classes against the rest. None if no class has both sides."""
    areas, influences = [], np.zeros(len(outcomes))
    for code in codes:
        members = outcomes.truth.codes == code
        if (blocks := _blocks(outcomes, members)) is not None:
            value, own = _area(probabilities[:, code], members, blocks)
            areas.append(intervals.area(value, outcomes.size(members), outcomes.size(~members)))
            influences += own
    return Ranking(intervals.average(areas, overlap=2), influences / len(areas)) if areas else None


def _blocks(outcomes: ClassOutcomes, members: Bools) -> Ints | None:
    """Cases are ranked within their fold, since each fold has its own model and scale."""
    for blocks in (outcomes.folds, outcomes.repeats):  # A tiny fold may hold one class only.
        inside = np.bincount(blocks[members])
        if (inside * (np.bincount(blocks)[: len(inside)] - inside)).any():
            return blocks
    return None


def _area(chances: Floats, members: Bools, blocks: Ints) -> tuple[float, Floats]:
    """The share of pairs within a block that are ranked rightly, and each entry's influence."""
    influences = np.empty(len(chances))
    for side, sign in ((~members, -1), (members, 1)):
        beaten, met = concordance(chances, side, blocks)
        share = beaten.sum() / met.sum()
        influences[side] = sign * (beaten - met * share) / met.sum()
    return float(share), influences
