"""The spaces, and the panel that votes in them."""

from typing import get_args

import numpy as np
import pytest
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from knnflow.config.training import Space
from knnflow.model import ridge
from knnflow.model.cases import UNSEEN, Cases, Column
from knnflow.model.effects import fit_column_effects
from knnflow.model.linear import MAX_MIXED
from knnflow.model.panel import fit_panel
from knnflow.model.recipe import Member
from knnflow.model.scaling import fit_scaler
from knnflow.model.targets import Amounts
from tests.tables import blobs, cases_of, labels_of

MIXED_PANEL = [
    Member(30, "euclidean", "linear", 0, "risk", 0.4),
    Member(10, "euclidean", "uniform", 0, "forest", 0.3),
    Member(5, "manhattan", "distance", 0.1, "log-local", 0.2),
    Member(90, "euclidean", "uniform", 0, "risk", 0.1),
]


def alone(space, cases, target, k=1):
    return fit_panel(cases, target, [Member(k, "euclidean", "linear", 0, space, 1)], "nearest")


def shortfall(space, cases, log_odds, k=100, train=3000):
    """By how much the space's ROC AUC on new cases is below that of the true risks."""
    codes = np.random.default_rng(1).random(len(cases)) < expit(log_odds)
    panel = alone(space, cases.take(slice(train)), labels_of(codes[:train]), k)
    risks = panel.vote(cases.take(slice(train, None)).within(panel.cases.columns).values).shares
    return roc_auc_score(codes[train:], log_odds[train:]) - roc_auc_score(
        codes[train:], risks[:, 1]
    )


def normal(columns, rows=6000):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.parametrize("space", get_args(Space))
@pytest.mark.parametrize("shape", [(60, 1), (3, 4), (40, MAX_MIXED + 30)])
@pytest.mark.parametrize("target", [labels_of, lambda codes: Amounts(codes * 1e6)], ids=["c", "a"])
def test_every_space_copes_with_copied_and_constant_columns(space, shape, target):
    values, codes = blobs(*shape)
    cases = cases_of(np.column_stack([values, values[:, 0], np.ones(len(values))]))
    panel = alone(space, cases, target(codes))
    points = panel.points(panel.cases.values)
    assert np.isfinite(points).all()
    assert points.var(axis=0).sum() > 0
    assert np.array_equal(panel.points(panel.cases.values[1:2]), points[1:2])
    assert np.isfinite(panel.vote(panel.cases.values).shares).all()


@pytest.mark.parametrize("space", ["relevance", "discriminant", "local", "blended", "risk"])
def test_learned_spaces_give_noise_columns_less_say(space):
    values, codes = blobs(rows=400, columns=10, gap=2)
    panel, steps = alone(space, cases_of(values), labels_of(codes)), np.diag(values.std(axis=0))
    lengths = np.linalg.norm(panel.points(steps) - panel.points(0 * steps), axis=1)
    assert lengths[:2].min() > 1.5 * lengths[2:].mean()
    assert lengths[:2].min() > lengths[2:].max()


def test_pca_keeps_the_distances_that_scikit_learns_does():
    values, codes = blobs(columns=3)
    cases = cases_of(values @ np.random.default_rng(1).normal(size=(3, 8)))
    theirs = PCA(0.95).fit_transform(fit_scaler(cases).apply(cases.values))
    ours = alone("pca", cases, labels_of(codes)).points(cases.values)
    assert np.abs(ours) == pytest.approx(np.abs(theirs))


def test_a_space_that_lapack_cannot_fit_falls_back_on_relevance(monkeypatch):
    def give_up(matrix):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "eigh", give_up)
    values, codes = blobs()
    found = [
        alone(s, cases_of(values), labels_of(codes)).points(values) for s in ("local", "relevance")
    ]
    assert np.array_equal(*found)


def test_the_risk_space_follows_curves_among_irrelevant_columns():
    values = normal(100)
    log_odds = values[:, 0] ** 2 + np.sin(2 * values[:, 1]) + 0.5 * values[:, 2] - 2
    assert shortfall("risk", cases_of(values), log_odds) < 0.025
    assert shortfall("standard", cases_of(values), log_odds) > 0.1


def test_the_risk_space_hears_missing_values_and_many_categories():
    random = np.random.default_rng(0)
    wards, untested = random.integers(80, size=6000), random.random(6000) < 0.3
    values = np.column_stack([wards, np.where(untested, np.nan, normal(1)[:, 0])])
    cases = Cases((Column("ward", tuple(map(str, range(80)))), Column("lab")), values)
    assert shortfall("risk", cases, random.normal(size=80)[wards] - 1.5 * untested) < 0.025


@pytest.mark.parametrize("space", ["risk", "forest", "discriminant", "log-blended", "standard"])
def test_a_few_wild_cells_cost_nothing(space):
    values = normal(4, rows=3000)
    log_odds, wild = values @ [1.5, 1, 0.5, 0], values.copy()
    wild[np.arange(4), np.arange(4)] = [1e4, -1e6, 9999, 1e9]
    clean, spoilt = (shortfall(space, cases_of(v), log_odds, 30, 500) for v in (values, wild))
    assert spoilt - clean < 0.005


def test_the_forest_sees_an_interaction_that_no_sum_does():
    values = normal(6)
    log_odds = 2 * np.sign(values[:, 0] * values[:, 1])
    assert shortfall("forest", cases_of(values), log_odds, k=10) < 0.03
    assert shortfall("standard", cases_of(values[:, :1]), log_odds) > 0.3


def test_the_risk_space_takes_many_classes():
    values, codes = blobs(rows=3000, columns=40, classes=30, gap=5)
    panel = alone("risk", cases_of(values[:2000]), labels_of(codes[:2000]), k=15)
    assert (panel.vote(values[2000:]).winners == codes[2000:]).mean() > 0.95


@pytest.mark.parametrize("classes", [None, 2, 3])
def test_the_vote_is_that_of_the_neighbours_whose_shares_are_listed(classes):
    values, codes = blobs(rows=300, classes=classes or 2)
    values[::9, 1], values[:, 3] = np.nan, values[:, 3].round()
    target = labels_of(codes) if classes else Amounts(values[:, 0] * 3 - 50)
    panel = fit_panel(cases_of(values), target, MIXED_PANEL, "nearest")
    queries = np.vstack([values[:3], blobs(rows=7, seed=1)[0]])
    for ballot, voters in zip(panel.vote(queries).shares, panel.neighbours(queries), strict=True):
        assert voters.shares.sum() == pytest.approx(1)
        assert (np.diff(voters.shares) <= 1e-12).all()
        assert voters.shares @ target.matrix[voters.rows] == pytest.approx(ballot[: target.outputs])


@pytest.mark.parametrize("classes", [2, 4])
def test_the_numbering_of_classes_and_the_threads_decide_nothing(classes):
    values, codes = blobs(rows=400, classes=classes)
    values[:, 3] = (values[:, 0] + values[:, 3]).clip(0, 4).round()
    cases = Cases((*cases_of(values).columns[:3], Column("grade", tuple("abcde"))), values)
    one = fit_panel(cases, labels_of(codes), MIXED_PANEL, "nearest")
    other = fit_panel(cases, labels_of(classes - 1 - codes), MIXED_PANEL, "nearest", jobs=3)
    assert one.vote(values).shares == pytest.approx(other.vote(values).shares[:, ::-1], abs=1e-4)


def test_effects_are_the_true_log_odds_and_nothing_for_what_was_never_seen():
    random = np.random.default_rng(0)
    values = np.column_stack([normal(2, 20_000), random.integers(2, size=20_000)])
    codes = random.random(20_000) < expit(np.abs(values[:, 0]) + values[:, 2] - 2)
    cases = Cases((Column("bent"), Column("idle"), Column("sex", ("f", "m"))), values)
    queries = np.array([[-1.5, 1, 0], [0.8, -1, 1], [np.nan, np.nan, UNSEEN]])
    found = fit_column_effects(cases, labels_of(codes)).of(queries)[..., 1]
    assert found == pytest.approx(np.array([[0.7, 0, -0.5], [0, 0, 0.5], [0, 0, 0]]), abs=0.12)


def test_effects_are_relative_to_the_average_row_of_a_large_table_with_a_rare_outcome():
    values = normal(2, 60_000)
    codes = np.random.default_rng(1).random(60_000) < expit(1.5 * values[:, 0] - 3.5)
    effects = fit_column_effects(cases_of(values), labels_of(codes)).of(values)[..., 1]
    assert effects.mean(axis=0) == pytest.approx([0, 0], abs=0.05)
    assert effects[:, 0].std() == pytest.approx(1.5, abs=0.15)


def test_with_its_penalties_held_still_ridge_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(ridge, "_CONVICTION", 1e12)
    values, codes = blobs(rows=200)
    ours = ridge.fit_ridge(values, labels_of(codes), np.full(4, 0.05))
    theirs = LogisticRegression(C=0.1, tol=1e-9).fit(values, codes)
    assert ours.predict(values) == pytest.approx(theirs.predict_proba(values), abs=1e-3)
    amounts = values @ [3, 2, 0, 0] + normal(1, 200)[:, 0] ** 3 + 100
    ours = ridge.fit_ridge(values, Amounts(amounts), np.full(4, 1e4))
    theirs = Ridge(1e-6).fit(values, amounts)
    assert ours.predict(values)[:, 0] == pytest.approx(theirs.predict(values), abs=1e-2)


def test_ridge_shrinks_noise_hard_and_a_signal_hardly():
    values = normal(50, 300)
    noise = np.random.default_rng(1).normal(size=300)
    unpenalised = Ridge(1e-6).fit(values, noise).predict(values)
    assert ridge.fit_ridge(values, Amounts(noise)).predict(values).var() < unpenalised.var() / 3
    fitted = ridge.fit_ridge(values, Amounts(values.sum(axis=1) + noise))
    assert fitted.coefficients.mean() == pytest.approx(1, abs=0.03)
