import numpy as np
import pytest

from knnflow.model.answers import NO_PREDICTION
from knnflow.model.calibration import fit_calibration
from knnflow.model.decision import cases_needed, fit_decision_rule
from knnflow.model.predictor import Predictor
from knnflow.model.recipe import Recipe
from knnflow.model.voter import follow_recipe
from tests.tables import blobs, cases_of, labels_of


def polled(seed, distance="euclidean", k=5, rows=3000, **shape):
    """A voter, with ballots and labels for two sets of cases that it never saw."""
    values, codes = blobs(rows=300 + 2 * rows, seed=seed, **shape)
    recipe = Recipe(k, distance, "uniform", 0, "standard")
    voter = follow_recipe(cases_of(values[:300]), labels_of(codes[:300], 1), recipe, "nearest")[1]
    parts = (slice(300, 300 + rows), slice(300 + rows, None))
    return voter, *((voter.consult(values[part]), labels_of(codes[part], 1)) for part in parts)


def rule_from(held_out, calibrate=True):
    return fit_decision_rule(*held_out, calibrate=calibrate, confidence=0.9)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_match_frequencies_and_a_unanimous_vote_is_not_certainty(classes):
    _, held_out, (ballots, truth) = polled(0, classes=classes)
    verdicts = rule_from(held_out).apply(ballots)
    said, right = verdicts.probabilities.max(axis=1), verdicts.predicted == truth.codes
    unanimous = ballots.shares.max(axis=1) == 1
    assert said[unanimous].max() < 0.999
    for band in (unanimous, said < 0.7, said >= 0.7):
        assert said[band].mean() == pytest.approx(right[band].mean(), abs=0.04)


def test_votes_that_mislead_are_never_turned_upside_down():
    _, (ballots, truth), _ = polled(0)
    assert fit_calibration(ballots, 1 - truth.codes).slope > 0


def test_the_threshold_reaches_the_sensitivity_on_new_cases():
    voter, held_out, (ballots, truth) = polled(1)
    positives = voter.consult(blobs(rows=3000, seed=8)[0][1::2])
    predicted = rule_from(held_out).reaching(0.98, positives).apply(ballots).predicted
    assert predicted[truth.codes == 1].mean() == pytest.approx(0.98, abs=0.012)
    assert (cases_needed(0.98), cases_needed(0.9)) == (49, 9)


def test_each_class_is_wrong_and_unflagged_no_more_often_than_the_level_allows():
    _, held_out, (ballots, truth) = polled(2, gap=1)
    verdicts = rule_from(held_out).apply(ballots)
    wrong = verdicts.predicted != truth.codes
    assert wrong.mean() > 0.2
    for code in (0, 1):
        assert 0.05 < (wrong & ~verdicts.uncertain)[truth.codes == code].mean() < 0.125


def test_other_units_are_unusual_and_ordinary_cases_seldom_are():
    voter, held_out, _ = polled(3)
    predictor, values = Predictor(voter, rule_from(held_out)), blobs(rows=1000, seed=9)[0]
    assert predictor.predict(cases_of(values)).flags["unusual"].mean() < 0.03
    values[:, 2] *= 100
    assert predictor.predict(cases_of(values)).flags["unusual"].mean() > 0.9


@pytest.mark.parametrize("calibrate", [True, False])
def test_cosine_gives_the_training_mean_the_class_frequencies_and_a_flag(calibrate):
    voter, held_out, _ = polled(4, "cosine", rows=200, classes=3)
    predictor = Predictor(voter, rule_from(held_out, calibrate))
    answers = predictor.predict(cases_of(voter.cases.values.mean(axis=0, keepdims=True)))
    assert answers.probabilities[0] == pytest.approx([1 / 3] * 3)
    assert answers.flags["uncertain"].tolist() == [True]


def test_a_case_with_most_values_missing_gets_no_prediction():
    voter, held_out, _ = polled(5, rows=200)
    cases = cases_of([[1, 1, 1, 1], [1, 1, np.nan, np.nan], [1, np.nan, np.nan, np.nan]])
    answers = Predictor(voter, rule_from(held_out)).predict(cases)
    assert (answers.predicted == NO_PREDICTION).tolist() == [False, False, True]
    assert answers.flags["imputed"].tolist() == [False, True, False]
    assert answers.flags["too_many_missing"].tolist() == [False, False, True]
