"""What sets a new run's table apart from the live run's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knnflow.dataset.spec import CONSTANT, EMPTY, FREE_TEXT, TableSpec
from knnflow.evaluation.fingerprints import Keys, occurrences, row_keys
from knnflow.evaluation.folds import stratified_share
from knnflow.evaluation.promotion.alignment import aligned, as_read_by, in_classes_of
from knnflow.evaluation.promotion.drift import Shift, shifts, target_shift
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.scores.summary import Performance
from knnflow.evaluation.twins import recognisable
from knnflow.model.cases import Cases, Ints
from knnflow.model.names import key
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels, Target

_COMPARED_ROWS = 2_000
_ROUNDING = 0.25
"""An amount that changes by less than this many standard deviations is not another label."""


@dataclass(frozen=True)
class Contender:
    """A run as the promotion check sees it.

    `sample` has every feature, used or not, but for a stored run only some of the rows.
    `method` is equal for two runs whose settings should give like scores. `relabelled` counts the
    labels that one of its sources changed in another.
    """

    run_id: str
    spec: TableSpec
    predictor: Predictor
    sample: Sample
    performance: Performance
    leaks: tuple[str, ...]
    method: str
    relabelled: int = 0
    needs_approval: bool = False

    @property
    def rows(self) -> int:
        return len(self.predictor.cases)

    @property
    def used(self) -> list[str]:
        return [column.name for column in self.predictor.columns]

    @property
    def set_aside(self) -> list[str]:
        """The columns that are no features by choice, or as ids or dates, and not by a fault."""
        others = (column for column in self.spec.columns if column.role != "feature")
        return [c.name for c in others if c.reason not in (CONSTANT, EMPTY, FREE_TEXT)]


@dataclass(frozen=True)
class Changes:
    """How a new table differs from the live run's.

    `recognised` counts the rows that can only be the live run's own, `relabelled` among them.

    `trials` is how the live model does on the new labels: on the rows that it never saw,
    and on all rows. The second flatters it, so that one counts only when it is poor.

    `table` is the new sample in the live model's classes. `unseen` holds its rows that the live
    run never saw, and is empty if they cannot be told from the others.
    """

    live: Contender
    table: Sample
    unseen: Ints
    new_rows: int
    recognised: int
    relabelled: int
    shifts: list[Shift]
    target_shift: Shift | None
    trials: list[Performance]


def compare_tables(live: Contender, new: Contender, jobs: int = 1) -> Changes:
    table = replace(new.sample, target=in_classes_of(live.sample.target, new.sample.target))
    known = as_read_by(new.spec, _in_shared_columns(live.predictor, table))
    before, after = row_keys(known.values), row_keys(aligned(table.cases, known.columns).values)
    is_new = _occurrence(after) >= occurrences(after, among=before)
    recognised, matched = recognisable(known.values, before, after), int((~is_new).sum())
    # Among few distinct rows, those left unmatched are a biased lot, unless all were appended.
    unseen = np.flatnonzero(is_new & (2 * len(recognised) >= matched or matched == len(before)))
    samples = [
        reference(table),
        *([reference(table.take(unseen))] if 0 < len(unseen) < len(table) else []),
    ]
    earlier = replace(live.sample, cases=as_read_by(new.spec, live.sample.cases))
    # A fault in one month's rows hides in the whole table, so those are compared alone too.
    moves = [shifts(earlier, sample, is_part=bool(place)) for place, sample in enumerate(samples)]
    of_target = [s for sample in samples if (s := target_shift(new.spec.target, earlier, sample))]
    return Changes(
        live=live,
        table=table,
        unseen=unseen,
        new_rows=int(is_new.sum()),
        recognised=len(recognised),
        relabelled=_relabelled(
            before[recognised], live.predictor.target.take(recognised), after, table.target
        ),
        shifts=sorted(
            map(_worst, zip(*moves, strict=True)), key=lambda s: (not s.alarm, -s.distance)
        ),
        target_shift=_worst(of_target) if of_target else None,
        trials=[_trial(live.predictor, sample, jobs) for sample in samples],
    )


def reference(sample: Sample) -> Sample:
    """As much of a table as a comparison needs."""
    return sample.take(stratified_share(sample.target.strata, _COMPARED_ROWS / len(sample)))


def _in_shared_columns(live: Predictor, table: Sample) -> Cases:
    present = {key(column.name) for column in table.cases.columns}
    return live.cases.only(np.flatnonzero([key(c.name) in present for c in live.columns]))


def _occurrence(keys: Keys) -> Ints:
    """How many equal keys stand before each."""
    return np.asarray(pd.Series(keys).groupby(keys).cumcount())


def _relabelled(keys: Keys, target: Target, later_keys: Keys, later: Target) -> int:
    """How many rows have no later row with the same key and outcome."""
    earlier_rows, later_rows = (
        pd.DataFrame({"key": k, "outcome": t.outcomes})
        for k, t in ((keys, target), (later_keys, later))
    )
    pairs = earlier_rows.reset_index().merge(later_rows.drop_duplicates(), on="key")
    gaps = (pairs["outcome_x"] - pairs["outcome_y"]).abs().groupby(pairs["index"]).min()
    return int((gaps > (0 if isinstance(later, Labels) else _ROUNDING * later.values.std())).sum())


def _worst(found: Sequence[Shift]) -> Shift:
    return next((shift for shift in found if shift.alarm), found[0])


def _trial(predictor: Predictor, sample: Sample, jobs: int) -> Performance:
    answers = predictor.predict(aligned(sample.cases, predictor.columns), jobs)
    return measure(Outcomes.of(answers, sample.target, sample.units))
