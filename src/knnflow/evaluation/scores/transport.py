"""Validation on later periods and on other sites: whether the procedure's models travel."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knnflow.errors import InputError
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.measuring import Names, measure_parts
from knnflow.evaluation.scores.nested import pool_folds, train_and_test
from knnflow.evaluation.scores.outcomes import AnyOutcomes, patients_in, representative
from knnflow.evaluation.scores.periods import Dates, periods
from knnflow.evaluation.scores.summary import Part, Performance
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Bools, Ints

MOST_FITS = 30
"""More sites than this are left out a few at a time, since each turn repeats the whole search."""

_FEWEST_TO_TRAIN = 3  # Patients in each of two classes: inner folds need as many.


@dataclass(frozen=True)
class Split:
    """Folds that hold out whole periods or sites. `names` gives each row's, or "" for none."""

    folds: list[Fold]
    names: Names
    notes: list[str]


def splits_for(sample: Sample, times: Dates | None, sites: Names | None) -> dict[str, Split]:
    """Those of `time` and `site` that are asked for. The columns are in the table's order."""
    splits = {}
    if times is not None:
        splits["time"] = split_by_time(sample, times[sample.rows])
    if sites is not None:
        splits["site"] = split_by_site(sample, sites[sample.rows])
    return splits


def split_by_time(sample: Sample, times: Dates) -> Split:
    """Each period but the first is held out from a model of all earlier rows."""
    names = periods(times)
    order = np.unique(names[names != ""])
    sides = [((names < name) & (names != ""), names == name) for name in order[1:]]
    return _split(sample, names, sides, "--time", "period")


def split_by_site(sample: Sample, sites: Names) -> Split:
    """Each site is held out from a model of all the others."""
    found = np.unique(sites[sites != ""])
    turns = [np.isin(sites, found[turn::MOST_FITS]) for turn in range(min(len(found), MOST_FITS))]
    return _split(sample, sites, [(~out & (sites != ""), out) for out in turns], "--site", "site")


def validate_split(
    sample: Sample, split: Split, whole: Performance, plan: Plan, workers: Workers
) -> list[Part]:
    """The scores of each held-out period or site, judged against the nested folds' `whole`."""
    parts = workers.map(_test, sample, split.folds, plan)
    outcomes, rows = pool_folds(sample, split.folds, parts, plan)
    return measure_parts(outcomes, split.names[rows], whole)


def _test(sample: Sample, fold: Fold, plan: Plan, jobs: int) -> AnyOutcomes:
    return train_and_test(sample, fold, plan, jobs)[1]


def _split(
    sample: Sample, names: Names, sides: list[tuple[Bools, Bools]], option: str, what: str
) -> Split:
    scored = representative(sample.units, sample.target.strata)
    folds = [_apart(sample, train, test & scored) for train, test in sides]
    usable = [fold for fold in folds if len(fold.test) and _can_train(sample, fold.train)]
    if not usable:
        raise InputError(
            f"{option} finds no {what} that can be held out: that takes at least two {what}s, and "
            f"enough patients with each outcome to train on. "
            f"Name another column, or leave out {option}."
        )
    return Split(usable, names, list(_notes(names, len(folds) - len(usable), option, what)))


def _apart(sample: Sample, train: Bools, test: Bools) -> Fold:
    """A patient with rows on both sides leaves the training side, while half of it remains."""
    units = sample.units
    shared = np.intersect1d(units[train], units[test])
    lost = np.bincount(units[train], minlength=units.max() + 1)[shared].cumsum()
    stays = 2 * lost > train.sum()
    return Fold(
        np.flatnonzero(train & ~np.isin(units, shared[~stays])),
        np.flatnonzero(test & ~np.isin(units, shared[stays])),
    )


def _can_train(sample: Sample, rows: Ints) -> bool:
    if not len(rows):
        return False
    patients = patients_in(sample.target.take(rows).strata, sample.units[rows])
    return bool((patients >= _FEWEST_TO_TRAIN).sum() >= 2)


def _notes(names: Names, skipped: int, option: str, what: str) -> Iterator[str]:
    if blank := int((names == "").sum()):
        yield f"Rows that {option} leaves out of its validation, being blank there: {blank:,}."
    if skipped:
        yield (
            f"{what.capitalize()}s that {option} cannot score, since too few other patients "
            f"remain to train on: {skipped:,}."
        )
