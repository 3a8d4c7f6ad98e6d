"""What sets a new run's table apart from the live run's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from knnflow.evaluation.fingerprints import Keys, occurrences, row_keys
from knnflow.evaluation.folds import stratified_share
from knnflow.evaluation.promotion.drift import Shift, aligned, shifts
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.scores.summary import Performance
from knnflow.evaluation.twins import recognisable
from knnflow.model.cases import Cases, Ints
from knnflow.model.names import key
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels

_COMPARED_ROWS = 2_000


@dataclass(frozen=True)
class Contender:
    """A run as the promotion check sees it.

    `sample` has every feature, used or not, but for a stored run only some of the rows.
    `method` is equal for two runs with the same settings.
    """

    predictor: Predictor
    sample: Sample
    performance: Performance
    leaks: tuple[str, ...]
    dropped: tuple[str, ...]
    method: str

    @property
    def rows(self) -> int:
        return len(self.predictor.cases)

    @property
    def class_counts(self) -> dict[str, int]:
        """By the class's name in any letter case."""
        labels = self.predictor.target
        return dict(zip(map(str.casefold, labels.classes), labels.counts().tolist(), strict=True))

    @property
    def used(self) -> list[str]:
        return [column.name for column in self.predictor.columns]


@dataclass(frozen=True)
class Changes:
    """`recognised` counts the rows that can only be the live run's own, `relabelled` among them.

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
    trials: list[Performance]


def compare_tables(live: Contender, new: Contender, jobs: int = 1) -> Changes:
    table = replace(new.sample, target=_in_classes_of(live.sample.target, new.sample.target))
    known, known_codes = (
        _in_shared_columns(live.predictor, table),
        live.predictor.target.codes,
    )
    before, after = row_keys(known.values), row_keys(aligned(table.cases, known.columns).values)
    is_new = _occurrence(after) >= occurrences(after, among=before)
    recognised = recognisable(known.values, before, after)
    labelled_before = before[recognised] + known_codes[recognised].astype(np.uint64)
    as_before = occurrences(labelled_before, among=after + table.target.codes.astype(np.uint64))
    matched = int((~is_new).sum())
    # Among few distinct rows, those left unmatched are a biased lot, unless all were appended.
    unseen = np.flatnonzero(is_new & (2 * len(recognised) >= matched or matched == len(before)))
    parts = [np.arange(len(table)), *([unseen] if 0 < len(unseen) < len(table) else [])]
    samples = [table.take(rows[_some(table.target.codes[rows])]) for rows in parts]
    return Changes(
        live=live,
        table=table,
        unseen=unseen,
        new_rows=int(is_new.sum()),
        recognised=len(recognised),
        relabelled=int((as_before == 0).sum()),
        shifts=_worst_shifts(live.sample, samples),
        trials=[_trial(live.predictor, sample, jobs) for sample in samples],
    )


def reference(sample: Sample) -> Sample:
    """As much of a table as the next run's comparison needs."""
    return sample.take(_some(sample.target.codes))


def _some(codes: Ints) -> Ints:
    return stratified_share(codes, _COMPARED_ROWS / len(codes))


def _in_shared_columns(live: Predictor, table: Sample) -> Cases:
    present = {key(column.name) for column in table.cases.columns}
    return live.cases.only(np.flatnonzero([key(c.name) in present for c in live.columns]))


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


def _worst_shifts(before: Sample, samples: list[Sample]) -> list[Shift]:
    """A fault in one month's rows hides in the whole table, so those are compared alone too."""
    found = [shifts(before, sample) for sample in samples]
    worst = [next((s for s in each if s.alarm), each[0]) for each in zip(*found, strict=True)]
    return sorted(worst, key=lambda shift: (not shift.alarm, -shift.distance))


def _trial(predictor: Predictor, sample: Sample, jobs: int) -> Performance:
    answers = predictor.predict(aligned(sample.cases, predictor.columns), jobs)
    return measure(Outcomes.of(answers, sample.target, sample.units))
