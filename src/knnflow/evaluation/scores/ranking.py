"""ROC AUC, and the paired difference between two models' areas (DeLong's method)."""

import numpy as np

from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.cases import Bools, Floats, Ints


def roc_auc(outcomes: AnyOutcomes, members: Bools, chances: Floats) -> Estimate | None:
    if (blocks := _blocks(outcomes, members)) is None:
        return None
    beaten, rivals = _placements(chances, members, blocks)
    sizes = outcomes.size(members), outcomes.size(~members)
    return intervals.area(float(beaten.sum() / rivals.sum()), *sizes)


def area_influences(outcomes: AnyOutcomes, members: Bools, chances: Floats) -> Floats | None:
    """How far each entry moves the area. Two models' differences give the paired error."""
    if (blocks := _blocks(outcomes, members)) is None:
        return None
    influences = np.zeros(len(members))
    for side, ranked in ((members, chances), (~members, -chances)):
        beaten, rivals = _placements(ranked, side, blocks)
        influences[side] = (beaten - rivals * beaten.sum() / rivals.sum()) / rivals.sum()
    return influences


def _blocks(outcomes: AnyOutcomes, members: Bools) -> Ints | None:
    """Cases are ranked within their fold, since each fold has its own model and scale."""
    for blocks in (outcomes.folds, outcomes.repeats):  # A tiny fold may hold one class only.
        inside = np.bincount(blocks, members)
        if (inside * (np.bincount(blocks) - inside)).any():
            return blocks
    return None


def _placements(chances: Floats, members: Bools, blocks: Ints) -> tuple[Floats, Ints]:
    """For each member, the others of its block that it outranks, and all of them. A tie is half."""
    # Chances span at most 1, so one sort can serve every block.
    keys = np.round(chances, 12) + 2 * blocks
    others, own = np.sort(keys[~members]), keys[members]
    sizes = np.bincount(blocks[~members], minlength=blocks.max() + 1)
    below = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / 2
    return below - (sizes.cumsum() - sizes)[blocks[members]], sizes[blocks[members]]
