"""What sets a new run's table apart from the live run's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from knnflow.evaluation.drift import Shift, aligned, shifts
from knnflow.evaluation.fingerprints import Keys, row_keys
from knnflow.evaluation.folds import stratified_share
from knnflow.evaluation.scores import Outcomes, measure
from knnflow.evaluation.summary import Performance
from knnflow.evaluation.twins import is_distinctive
from knnflow.model.cases import Cases, Ints
from knnflow.model.classifier import Classifier
from knnflow.model.labels import Labels

_COMPARED_ROWS = 2_000


@dataclass(frozen=True)
class Contender:
    """A run as the promotion check sees it.

    `cases` and `labels` hold every feature, used or not: for a stored run, in a sample of rows.
    `method` is equal for two runs with the same settings.
    """

    classifier: Classifier
    cases: Cases
    labels: Labels
    performance: Performance
    leaks: tuple[str, ...]
    dropped: tuple[str, ...]
    method: str

    @property
    def rows(self) -> int:
        return len(self.classifier.voter.cases)

    @property
    def used(self) -> list[str]:
        return [column.name for column in self.classifier.columns]


@dataclass(frozen=True)
class Changes:
    """`recognised` counts the rows that can only be the live run's own, `relabelled` among them.

    `trials` is how the live model does on the new labels: on the rows that it never saw,
    and on all rows. The second flatters it, so that one counts only when it is poor.
    """

    live: Contender
    new_rows: int
    recognised: int
    relabelled: int
    shifts: list[Shift]
    trials: list[Performance]


def compare_tables(live: Contender, new: Contender, jobs: int = 1) -> Changes:
    labels, voter = _in_classes_of(live.labels, new.labels), live.classifier.voter
    cases = aligned(new.cases, voter.cases.columns)
    before, after = row_keys(voter.cases.values), row_keys(cases.values)
    is_new = _occurrence(after) >= _counts(before, after)
    recognised, relabelled = _relabelled(live, before, after, labels)
    subsets = [np.arange(len(cases))]
    # Among few distinct rows, those left unmatched are a biased lot, unless all were appended.
    is_matching_sure = recognised >= 0.5 * (~is_new).sum() or (~is_new).sum() == len(before)
    if is_matching_sure and 0 < is_new.sum() < len(cases):
        subsets.append(np.flatnonzero(is_new))
    subsets = [
        rows[stratified_share(labels.codes[rows], _COMPARED_ROWS / len(rows))] for rows in subsets
    ]
    return Changes(
        live=live,
        new_rows=int(is_new.sum()),
        recognised=recognised,
        relabelled=relabelled,
        shifts=_worst_shifts(live, new.cases, labels, subsets),
        trials=[
            _trial(live.classifier, cases.take(rows), labels.take(rows), jobs) for rows in subsets
        ],
    )


def _in_classes_of(known: Labels, labels: Labels) -> Labels:
    """Recode to the known classes, with any others after them."""
    codes = {name.casefold(): code for code, name in enumerate(known.classes)}
    others = [name for name in labels.classes if name.casefold() not in codes]
    codes |= {name.casefold(): code for code, name in enumerate(others, len(codes))}
    lookup = np.array([codes[name.casefold()] for name in labels.classes])
    return Labels((*known.classes, *others), lookup[labels.codes], known.positive)


def _occurrence(keys: Keys) -> Ints:
    """How many equal keys stand before each."""
    return np.asarray(pd.Series(keys).groupby(keys).cumcount())


def _counts(among: Keys, keys: Keys) -> Ints:
    return np.asarray(pd.Series(among).value_counts().reindex(keys, fill_value=0))


def _relabelled(live: Contender, before: Keys, after: Keys, labels: Labels) -> tuple[int, int]:
    voter = live.classifier.voter
    shared = np.flatnonzero(_counts(after, before) > 0)
    rows = shared[is_distinctive(voter.cases.values, shared)]
    as_before = before[rows] + voter.labels.codes[rows].astype(np.uint64)
    kept = _counts(after + labels.codes.astype(np.uint64), as_before)
    return len(rows), int((kept == 0).sum())


def _worst_shifts(
    live: Contender, cases: Cases, labels: Labels, subsets: list[Ints]
) -> list[Shift]:
    """A fault in one month's rows hides in the whole table, so those are compared alone too."""
    found = [
        shifts(
            live.cases,
            live.labels.codes,
            aligned(cases.take(rows), live.cases.columns),
            labels.codes[rows],
        )
        for rows in subsets
    ]
    worst = [next((s for s in each if s.alarm), each[0]) for each in zip(*found, strict=True)]
    return sorted(worst, key=lambda shift: (not shift.alarm, -shift.distance))


def _trial(classifier: Classifier, cases: Cases, truth: Labels, jobs: int) -> Performance:
    return measure(Outcomes.of(classifier.classify(cases, jobs), truth, np.arange(len(cases))))
