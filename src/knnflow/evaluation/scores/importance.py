"""Permutation importance: the skill that a fold's model loses when one column is shuffled."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.evaluation.folds import Fold, stratified_share
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.cases import Cases, Floats, Ints
from knnflow.model.forest import SEARCH_TREES
from knnflow.model.panel import fit_panel
from knnflow.model.predictor import Predictor
from knnflow.model.selection import correlations

PREDICTED_ROWS = 24_000
"""The most rows that all folds together predict with a shuffled column."""

_PREDICTED_CELLS = 40_000_000  # Fewer rows of a wide table, or of very many classes.
_CELLS_FOR_AN_OUTPUT = 20
_ROWS_FOR_A_COLUMN = 100  # Where the budget would give fewer, only the likeliest columns are tried.
_BATCH_CELLS = 2_000_000
_SAMPLED_ROWS = 5_000


@dataclass(frozen=True)
class Shuffled:
    """One fold's rises in squared error, shape (columns, entries), for some of its held-out rows.

    Each of the `entries` stands for `weights` rows.
    """

    columns: Ints
    entries: Ints
    weights: Floats
    rises: Floats


def shuffle_columns(
    sample: Sample, fold: Fold, predictor: Predictor, share: float, jobs: int
) -> Shuffled:
    """Spend this `share` of the budget on a fold, whose training rows gave the `predictor`."""
    predictor, truth = _lightened(predictor, jobs), sample.target.take(fold.test)
    width = len(predictor.columns) + _CELLS_FOR_AN_OUTPUT * truth.outputs
    budget = min(PREDICTED_ROWS, _PREDICTED_CELLS // width)
    columns = _likeliest(sample, fold, max(budget // _ROWS_FOR_A_COLUMN, 1))
    random = np.random.default_rng(len(fold.train))
    entries, weights = _chosen(truth.strata, share * budget / len(columns), random)
    cases, donors = (
        sample.cases.take(rows).within(predictor.columns).values
        for rows in (fold.test[entries], random.choice(fold.train, len(entries)))
    )
    observed = truth.take(entries).matrix

    def squared_errors(copies: Floats) -> Floats:
        said = predictor.estimate(Cases(predictor.columns, np.vstack(list(copies))), jobs).expected
        return np.asarray(
            ((said.reshape(len(copies), *observed.shape) - observed) ** 2).sum(axis=2)
        )

    places = {column: place for place, column in enumerate(predictor.columns)}
    used = np.flatnonzero([sample.cases.columns[column] in places for column in columns])
    before, rises = squared_errors(cases[None]), np.zeros((len(columns), len(entries)))
    step = max(_BATCH_CELLS // cases.size, 1)
    for batch in (used[start : start + step] for start in range(0, len(used), step)):
        copies = np.tile(cases, (len(batch), 1, 1))
        for copy, column in zip(copies, columns[batch], strict=True):
            place = places[sample.cases.columns[column]]
            copy[:, place] = donors[:, place]
        rises[batch] = squared_errors(copies) - before
    return Shuffled(columns, entries, weights, rises)


def _lightened(predictor: Predictor, jobs: int) -> Predictor:
    """The same members on a sample of the rows, if there are so many that predicting is slow."""
    cases, target = predictor.cases, predictor.target
    if len(cases) <= 2 * _SAMPLED_ROWS:
        return predictor
    rows = stratified_share(target.strata, _SAMPLED_ROWS / len(cases))
    ties = predictor.panel.vote_ties
    some = cases.take(rows), target.take(rows)
    panel = fit_panel(*some, predictor.members, ties, jobs, SEARCH_TREES)
    return replace(predictor, panel=panel)


def importance(sample: Sample, outcomes: AnyOutcomes, folds: list[Shuffled]) -> dict[str, Estimate]:
    """For each column that most folds tried, the share of the outcome's variance that it explains.

    `folds` are the first of those that `outcomes` pools. The most important column is first.
    """
    deviations = outcomes.observed - np.average(outcomes.observed, 0, outcomes.weights)
    variance = outcomes.average((deviations**2).sum(axis=1)) or 1.0
    starts = outcomes.folds.searchsorted(np.arange(len(folds)))
    entries = np.concatenate([start + f.entries for start, f in zip(starts, folds, strict=True)])
    some, weights = outcomes.take(entries), np.concatenate([fold.weights for fold in folds])
    columns, tries = np.unique(np.concatenate([f.columns for f in folds]), return_counts=True)
    found = {}
    for column in columns[2 * tries >= min(len(folds), 2 * tries.max())]:
        rises = np.concatenate([_rises_of(fold, column) for fold in folds]) / variance
        shares = np.where(np.isnan(rises), 0, weights * some.weights)
        shares, rises = shares / shares.sum(), np.nan_to_num(rises)
        value = float(shares @ rises)
        error = some.error(shares * (rises - value))
        found[sample.cases.columns[column].name] = intervals.normal(value, error)
    return dict(sorted(found.items(), key=lambda item: -item[1].value))


def _rises_of(fold: Shuffled, column: int) -> Floats:
    tried = fold.rises[fold.columns == column]
    return tried[0] if len(tried) else np.full(len(fold.entries), np.nan)


def _likeliest(sample: Sample, fold: Fold, most: int) -> Ints:
    """Chosen on the training rows alone, or noise would seem to matter on the held-out ones."""
    if len(sample.columns) <= most:
        return np.arange(len(sample.columns))
    train = sample.take(fold.train)
    strengths = correlations(train.cases, train.target)
    return np.sort(np.argsort(-strengths, kind="stable")[:most])


def _chosen(strata: Ints, count: float, random: np.random.Generator) -> tuple[Ints, Floats]:
    """About `count` entries, and their weights. A rare class errs more, so it gets more."""
    sizes = np.bincount(strata)[strata]
    odds = sizes**-0.5
    chances = np.ones(len(strata)) if count >= len(strata) else odds * max(count, 2) / odds.sum()
    order = np.lexsort((random.random(len(strata)), strata))
    steps = np.floor(np.minimum(chances[order], 1).cumsum() + 0.5)
    entries = np.sort(order[np.diff(steps, prepend=0) > 0])
    return entries, 1 / np.minimum(chances[entries], 1)
