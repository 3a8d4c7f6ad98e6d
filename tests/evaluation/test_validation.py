"""What nested folds say beyond the scores, and whether their intervals can be believed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knnflow.config.loading import load_settings
from knnflow.evaluation.folds import split
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores import importance
from knnflow.evaluation.scores.baselines import ridge_regression
from knnflow.evaluation.scores.effects import effect_curves
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes, pooled
from knnflow.evaluation.search.tuning import fit_predictor
from knnflow.evaluation.workers import Workers
from knnflow.model.decision import ClassRule
from knnflow.model.panel import fit_panel
from knnflow.model.predictor import Predictor
from knnflow.model.recipe import Member
from tests.tables import SMALL_GRID, blobs, held_out, sample_of

GRID = {"search": SMALL_GRID["search"] | {"k": [25]}, "folds": SMALL_GRID["folds"]}


def cohort(rows=900):
    """Risk rises steeply with x0, falls gently with x1, and ignores the other three columns."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 5))
    return values, random.random(rows) < expit(2 * values[:, 0] - values[:, 1] - 1)


@pytest.mark.parametrize("voting_rows", [5000, 250])
def test_importance_ranks_the_causes_and_gives_noise_none(monkeypatch, voting_rows):
    monkeypatch.setattr(importance, "_SAMPLED_ROWS", voting_rows)
    found = held_out(sample_of(*cohort(), positive=1), GRID).importance
    assert list(found)[:2] == ["x0", "x1"]
    assert len(found) == 5
    assert [name for name, score in found.items() if score.low > 0.005] == ["x0", "x1"]


def test_no_column_of_a_wide_table_of_noise_seems_to_matter_much():
    values = np.random.default_rng(0).normal(size=(80, 1500))
    found = held_out(sample_of(values, np.arange(80) % 2, positive=1), GRID).importance
    assert max(score.low for score in found.values()) < 0.03


def test_effect_curves_have_the_true_shape_over_the_values_that_occur():
    sample = sample_of(*cohort(), positive=1)
    predictor = fit_predictor(sample, plan_training(sample, load_settings(GRID)), Workers())
    curves = {effect.column: effect for effect in effect_curves(predictor, range(5))}
    slopes = {name: np.polyfit(e.values, e.curves["c1"], 1)[0] for name, e in curves.items()}
    assert 1.5 < slopes["x0"] < 2.5
    assert -1.4 < slopes["x1"] < -0.6
    assert max(abs(slopes[name]) for name in ("x2", "x3", "x4")) < 0.2
    assert -2.5 < curves["x0"].values[0] < -1.5


def test_any_number_of_subgroups_is_scored_and_a_miscalibrated_one_is_told():
    values, events = cohort(1500)
    group = np.array(["a", "b", "c", "d", "e"], object)[np.arange(1500) % 5]
    events = np.where(group == "c", events | (np.arange(1500) % 2 == 0), events)
    side = np.array(["left", "right"], object)[np.arange(1500) // 750]
    side[:4] = "too few to name"
    sample = sample_of(values, events, positive=1)
    columns = {"group": group[sample.rows], "side": side[sample.rows]}
    subgroups = held_out(sample, GRID).assess(columns).subgroups
    assert [part.label for part in subgroups["side"]] == ["left", "right"]
    assert all(part.calibration for part in subgroups["group"])
    too_low = [p.label for p in subgroups["group"] if "too low" in " ".join(p.alerts)]
    assert too_low == ["c"]


def test_one_patient_with_half_of_the_rows_leaves_the_interval_that_the_others_support():
    values, codes = blobs(rows=3000, gap=1.4)
    patients = np.where(np.arange(3000) < 1500, 0, np.arange(3000))
    alone = held_out(sample_of(values[1500:], codes[1500:], positive=1), GRID).performance
    found = held_out(sample_of(values, codes, patients, positive=1), GRID)
    area, supported = found.performance.scores["roc_auc"], alone.scores["roc_auc"]
    assert area.high - area.low < 1.6 * (supported.high - supported.low)
    assert supported.low < area.value < supported.high
    assert "outweigh every other patient" in found.notes[0]


def cross_validated(sample, member):
    folds, parts = split(sample, 5, 1, 0), []
    for train, test in ((sample.take(fold.train), sample.take(fold.test)) for fold in folds):
        panel = fit_panel(train.cases, train.target, [member], "nearest")
        answers = Predictor(panel, ClassRule(None, 1)).predict(test.cases)
        parts.append(Outcomes.of(answers, test.target, test.units))
    rows = np.concatenate([fold.test for fold in folds])
    return pooled(parts, sample.target.take(rows), [0] * len(folds))


def test_intervals_cover_although_folds_train_on_each_others_rows():
    """On noise the true accuracy is one half, and two neighbours are right or wrong together."""
    member, covered = Member(1, "euclidean", "uniform", 0, "standard", weight=1), []
    for seed in range(300):
        outcomes = cross_validated(sample_of(*blobs(100, 1, gap=0, seed=seed), positive=1), member)
        as_if_independent = replace(outcomes, folds=np.zeros(100, int))
        scores = [measure(each).scores["accuracy"] for each in (outcomes, as_if_independent)]
        covered.append([score.low <= 0.5 <= score.high for score in scores])
    allowed_for, ignored = np.mean(covered, axis=0)
    assert allowed_for >= 0.93 > ignored + 0.02


def load_many_classes(return_X_y):
    return make_blobs(12_000, 20, centers=200, center_box=(-2.2, 2.2), random_state=0)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_many_classes])
def test_the_logistic_baseline_is_about_as_good_as_scikit_learns(load):
    sample = sample_of(*load(return_X_y=True))
    [fold, *_], values = split(sample, 3, 1, 0), sample.cases.values
    peer = make_pipeline(StandardScaler(), LogisticRegression())
    peer.fit(values[fold.train], sample.target.codes[fold.train])
    ours, theirs = (
        brier_score_loss(sample.target.codes[fold.test], probabilities)
        for probabilities in (
            ridge_regression(sample, fold, 1),
            peer.predict_proba(values[fold.test]),
        )
    )
    assert ours < 1.15 * theirs
