from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics

from knnflow.evaluation.scores.classes import Outcomes, measure
from tests.tables import labels_of


def outcomes_of(codes, probabilities, positive=None, patients=None, repeats=None):
    none, zeros = np.zeros(len(codes), bool), np.zeros(len(codes), int)
    patients = np.arange(len(codes)) if patients is None else patients
    repeats = zeros if repeats is None else repeats
    truth, predicted = labels_of(codes, positive), probabilities.argmax(axis=1)
    return Outcomes(truth, probabilities, predicted, none, none, patients, zeros, repeats)


def guesses(seed, classes, rows=150):
    random = np.random.default_rng(seed)
    codes = random.integers(classes, size=rows)
    votes = random.integers(1, 5, (rows, classes)) + 2 * np.eye(classes)[codes]
    return codes, votes / votes.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (2, None), (4, None), (4, 2)])
def test_scores_agree_with_scikit_learns(seed, classes, positive):
    codes, probabilities = guesses(seed, classes)
    found, predicted = measure(outcomes_of(codes, probabilities, positive)), probabilities.argmax(1)
    scored = range(classes) if positive is None else [positive]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        codes, predicted, labels=scored, average="macro"
    )
    expected = {
        "accuracy": metrics.accuracy_score(codes, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(codes, predicted),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "roc_auc": np.mean(
            [metrics.roc_auc_score(codes == c, probabilities[:, c]) for c in scored]
        ),
        "brier": metrics.brier_score_loss(codes, probabilities),
    }
    if positive is not None:
        cleared = metrics.recall_score(codes != positive, predicted != positive)
        expected |= {"sensitivity": recall, "specificity": cleared}
    assert {name: score.value for name, score in found.scores.items()} == pytest.approx(expected)
    assert found.confusion == metrics.confusion_matrix(codes, predicted).tolist()


def test_a_share_has_wilsons_interval():
    found = measure(outcomes_of(*guesses(0, 2)))
    expected = binomtest(*found.counts()["accuracy"]).proportion_ci(method="wilson")
    accuracy = found.scores["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx(tuple(expected))


def test_predictions_from_several_folds_get_wider_intervals():
    alone = outcomes_of(*guesses(0, 2), positive=1)
    folded = measure(replace(alone, folds=np.arange(150) % 5)).scores
    for name, score in measure(alone).scores.items():
        assert folded[name].high - folded[name].low > 1.15 * (score.high - score.low)


@pytest.mark.parametrize("as_repeats", [True, False])
def test_neither_repeats_nor_a_patients_further_rows_narrow_an_interval(as_repeats):
    codes, probabilities = guesses(1, 2)
    once = measure(outcomes_of(codes, probabilities, 1))
    rows, repeats = np.tile(np.arange(150), 6), np.repeat(np.arange(6), 150) * as_repeats
    again = measure(outcomes_of(codes[rows], probabilities[rows], 1, rows, repeats))
    assert again.patients == 150
    for name, score in once.scores.items():
        assert vars(again.scores[name]) == pytest.approx(vars(score))


@pytest.mark.parametrize("seed", range(10))
def test_rounded_counts_add_up_and_agree_with_the_score(seed):
    codes = np.tile(np.arange(60) % 4, 2)
    probabilities = guesses(seed, 4, 120)[1] + 0.15 * np.eye(4)[codes]
    rows, repeats = np.arange(120) % 60, np.arange(120) // 60
    found = measure(outcomes_of(codes, probabilities / 1.15, None, rows, repeats))
    assert np.sum(found.confusion, axis=1).tolist() == [15] * 4
    assert np.trace(found.confusion) == pytest.approx(60 * found.scores["accuracy"].value, abs=0.51)


def test_intervals_cover_a_known_answer():
    random, gap = np.random.default_rng(0), 2
    right = norm.cdf(gap / 2)
    known = {
        "accuracy": right,
        "f1": right,
        "sensitivity": right,
        "roc_auc": norm.cdf(gap / 2**0.5),
    }
    covered = []
    for _ in range(150):
        codes = random.integers(2, size=80)
        chance = 1 / (1 + np.exp(-gap * random.normal(gap * (codes - 0.5))))
        scores = measure(outcomes_of(codes, np.column_stack([1 - chance, chance]), 1)).scores
        covered.append(
            [scores[name].low <= value <= scores[name].high for name, value in known.items()]
        )
    assert np.mean(covered, axis=0).min() >= 0.9
