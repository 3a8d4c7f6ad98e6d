"""Repeated stratified folds that keep each patient's rows together."""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.sample import Sample
from knnflow.model.cases import Ints
from knnflow.model.targets import Target

_RARE_CASES, _MAX_STRETCH = 100, 10
"""The cases wanted of the rarer of two classes. Among many, each class matters less."""

_REPRESENTED = 0.9


@dataclass(frozen=True)
class Fold:
    """The rows that one fit trains on, and those that it is tested on."""

    train: Ints
    test: Ints
    repeat: int = 0

    def within(self, rows: Ints) -> "Fold":
        """This fold of a subset, in terms of the whole."""
        return Fold(rows[self.train], rows[self.test], self.repeat)


def split(
    sample: Sample, count: int, repeats: int, seed: int, limit: int | None = None
) -> list[Fold]:
    """Deal the units to folds, class by class.

    With a `limit`, only about that many rows are held out in a repeat, from as few
    folds as can supply them. Each such fold still trains on all the other folds.
    """
    share = share_of(sample.target, limit)
    folds = []
    for repeat in range(repeats):
        dealt = _deal(sample, count, np.random.default_rng([seed, repeat]))
        used = max(math.ceil(share * (dealt.max() + 1)), _folds_to_see_every_class(dealt, sample))
        for fold in range(used):
            test = np.flatnonzero(dealt == fold)
            kept = stratified_share(sample.target.strata[test], share * (dealt.max() + 1) / used)
            folds.append(Fold(np.flatnonzero(dealt != fold), test[kept], repeat))
    return folds


def share_of(target: Target, limit: int | None) -> float:
    """The share of rows that meets the limit, stretched for the sake of a rare class."""
    if limit is None:
        return 1.0
    counts = np.bincount(target.strata)
    share, wanted = (
        limit / counts.sum(),
        _RARE_CASES / (len(counts) - 1 or 1) / counts[counts > 0].min(),
    )
    return float(min(max(share, min(wanted, _MAX_STRETCH * share)), 1))


def stratified_share(codes: Ints, share: float) -> Ints:
    """Evenly spaced rows of each class, which in the canonical order are as if random.

    The first rows would not do, since equal rows stand together.
    """
    picks = []
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        count = min(math.ceil(share * len(rows)), len(rows))
        picks.append(rows[np.arange(count) * len(rows) // count])
    return np.sort(np.concatenate(picks))


def first_pass(folds: list[Fold]) -> list[Fold]:
    """The leading folds, up to the first that holds out a row again."""
    seen = np.zeros(max(fold.test.max() for fold in folds) + 1, bool)
    for place, fold in enumerate(folds):
        if seen[fold.test].any():
            return folds[:place]
        seen[fold.test] = True
    return folds


def are_representative(folds: list[Fold], sample: Sample) -> bool:
    """Whether a caller's folds hold out, and each train on, all but the rarest outcomes.

    A table that is sorted by its outcome, and cut without shuffling, gives folds that do not.
    """
    strata, once = sample.target.strata, first_pass(folds)
    parts = [np.concatenate([fold.test for fold in once]), *(fold.train for fold in once)]
    return all(np.isin(strata, strata[rows]).mean() >= _REPRESENTED for rows in parts)


def _deal(sample: Sample, count: int, generator: np.random.Generator) -> Ints:
    """Each row's fold. A unit with several classes is dealt with its rarest."""
    _, first, codes, sizes = np.unique(
        sample.target.strata, return_index=True, return_inverse=True, return_counts=True
    )
    rarity = np.argsort(np.lexsort((first, sizes)))
    units = np.unique(sample.units, return_inverse=True)[1]
    strata = np.full(units.max() + 1, len(sizes))
    np.minimum.at(strata, units, rarity[codes])
    shuffled = generator.permutation(len(strata))
    dealt = np.empty(len(strata), np.int64)
    dealt[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
    return dealt[units]


def _folds_to_see_every_class(dealt: Ints, sample: Sample) -> int:
    earliest = np.full(sample.target.strata.max() + 1, dealt.max())
    np.minimum.at(earliest, sample.target.strata, dealt)
    return int(earliest[np.bincount(sample.target.strata) > 0].max()) + 1
