"""From ballots to answers: calibration, thresholds, intervals and flags."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from knnflow.model.answers import NO_PREDICTION
from knnflow.model.calibration import fit_calibration
from knnflow.model.conformal import cases_needed
from knnflow.model.decision import Policy
from knnflow.model.panel import fit_panel
from knnflow.model.predictor import Predictor, fit_rule
from knnflow.model.recipe import Member
from knnflow.model.targets import Amounts
from tests.tables import blobs, cases_of, labels_of


def fitted(values, target, train=300, k=5, distance="euclidean", **policy):
    """A model of the first rows, a rule from half of the rest, and the other half."""
    member = Member(k, distance, "uniform", 0, "standard", 1)
    panel = fit_panel(cases_of(values[:train]), target.take(slice(train)), [member], "nearest")
    held, new = slice(train, (len(values) + train) // 2), slice((len(values) + train) // 2, None)
    policy = Policy(**{"calibrate": True, "confidence": 0.9} | policy)
    rule = fit_rule(panel.vote(values[held]), target.take(held), target, policy)
    return Predictor(panel, rule), cases_of(values[new]), target.take(new)


def of_blobs(seed, rows=6300, classes=2, gap=1.5, **options):
    values, codes = blobs(rows=rows, seed=seed, classes=classes, gap=gap)
    return fitted(values, labels_of(codes, 1), **options)


def of_cohort(intercept, slope=1.5, **options):
    random = np.random.default_rng(0)
    values = random.normal(size=(24_000, 2))
    codes = random.random(len(values)) < expit(intercept + slope * values[:, 0])
    return fitted(values, labels_of(codes, 1), train=8000, k=200, **options)


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_match_frequencies_and_a_unanimous_vote_is_not_certainty(classes):
    model, cases, truth = of_blobs(0, classes=classes)
    answers = model.predict(cases)
    said, right = answers.probabilities.max(axis=1), answers.predicted == truth.codes
    unanimous = model.panel.vote(cases.values).shares.max(axis=1) == 1
    assert said[unanimous].max() < 0.999
    for band in (unanimous, said < 0.7, said >= 0.7):
        assert said[band].mean() == pytest.approx(right[band].mean(), abs=0.04)


def test_calibration_is_the_most_likely_one_but_for_its_mild_prior():
    model, cases, truth = of_blobs(0, classes=3, k=25)
    shares = model.panel.vote(cases.values).shares
    ours = fit_calibration(shares, truth)

    def surprise(weights):
        logs = log_softmax(weights[0] * np.log(shares + ours.floors) + weights[1:], axis=1)
        return -logs[np.arange(len(truth)), truth.codes].mean()

    assert ours.slope == pytest.approx(minimize(surprise, np.ones(4)).x[0], abs=0.02)


def test_votes_that_mislead_are_never_turned_upside_down():
    model, cases, truth = of_blobs(0)
    shares = model.panel.vote(cases.values).shares
    assert fit_calibration(shares, labels_of(1 - truth.codes)).slope > 0


def test_the_threshold_reaches_the_sensitivity_on_new_cases():
    model, cases, truth = of_blobs(1, k=45, min_sensitivity=0.98)
    assert model.rule.basis == "sensitivity"
    assert model.predict(cases).predicted[truth.codes == 1].mean() == pytest.approx(0.98, abs=0.012)
    assert (cases_needed(0.98), cases_needed(0.9)) == (49, 9)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_minimum_sensitivity_never_lowers_the_sensitivity(classes):
    found = []
    for wanted in (None, 0.5):
        model, cases, truth = of_blobs(1, classes=classes, k=45, min_sensitivity=wanted)
        found.append(model.predict(cases).predicted[truth.codes == 1].mean())
    assert found[1] >= found[0] > 0.7


def test_a_rare_outcome_is_called_from_its_frequency_unless_a_threshold_is_given():
    model, cases, truth = of_cohort(-3)
    assert model.rule.basis == "frequency"
    assert model.rule.threshold == pytest.approx(truth.codes.mean(), abs=0.01)
    assert model.predict(cases).predicted[truth.codes == 1].mean() > 0.65
    assert of_cohort(0)[0].rule.threshold is None
    model, cases, _ = of_cohort(-3, threshold=0.3)
    answers = model.predict(cases)
    assert np.array_equal(answers.predicted, answers.probabilities[:, 1] >= 0.3)


def test_a_prevalence_gives_the_risks_of_the_population():
    random = np.random.default_rng(0)
    population = random.normal(size=(100_000, 2))
    ill = random.random(len(population)) < expit(-3.5 + 1.5 * population[:, 0])
    study = random.permutation(np.r_[np.flatnonzero(ill), np.flatnonzero(~ill)[: ill.sum()]])
    table = population[study], labels_of(ill[study], 1)
    model = fitted(*table, train=4000, k=100, prevalence=ill.mean())[0]
    risks = model.predict(cases_of(population[-8000:])).probabilities[:, 1]
    assert risks.mean() == pytest.approx(ill.mean(), rel=0.1)


@pytest.mark.parametrize("intercept", [0, -3, -7])
def test_a_few_cases_are_uncertain_at_any_prevalence_and_they_are_those_at_the_threshold(intercept):
    model, cases, _ = of_cohort(intercept, slope=2.5)
    answers = model.predict(cases)
    risks, uncertain = answers.probabilities[:, 1], answers.flags["uncertain"]
    assert 0.02 < uncertain.mean() < 0.12
    assert risks[uncertain].min() < (model.rule.threshold or 0.5) < risks[uncertain].max()
    assert uncertain[(risks >= risks[uncertain].min()) & (risks <= risks[uncertain].max())].all()


def test_with_many_classes_the_close_calls_are_uncertain():
    model, cases, truth = of_blobs(2, classes=4, k=45)
    answers = model.predict(cases)
    wrong, uncertain = answers.predicted != truth.codes, answers.flags["uncertain"]
    assert 0.05 < uncertain.mean() < 0.13
    assert wrong[uncertain].mean() > 1.5 * wrong[~uncertain].mean()


def test_no_case_of_a_clean_table_is_uncertain():
    model, cases, _ = of_blobs(2, gap=12, rows=900)
    assert not model.predict(cases).flags["uncertain"].any()


def test_other_units_are_unusual_and_ordinary_cases_seldom_are():
    model, cases, _ = of_blobs(3)
    assert model.predict(cases).flags["unusual"].mean() < 0.03
    cases.values[:, 2] *= 100
    assert model.predict(cases).flags["unusual"].mean() > 0.9


@pytest.mark.parametrize("factor", [-1, 0.01, 100])
def test_one_value_that_is_negative_or_far_too_small_or_large_is_unusual(factor):
    values, codes = blobs(rows=900)
    values = np.exp(0.6 * values)
    model = fitted(values, labels_of(codes, 1))[0]
    typical = np.median(values, axis=0)
    flags = model.predict(cases_of([typical, typical * [1, 1, factor, 1]])).flags
    assert flags["unusual"].tolist() == [False, True]


@pytest.mark.parametrize("calibrate", [True, False])
def test_cosine_gives_the_training_mean_the_class_frequencies_and_a_flag(calibrate):
    model = of_blobs(4, rows=700, classes=3, distance="cosine", calibrate=calibrate)[0]
    answers = model.predict(cases_of(model.cases.values.mean(axis=0, keepdims=True)))
    assert answers.probabilities[0] == pytest.approx([1 / 3] * 3)
    assert answers.flags["uncertain"].tolist() == [True]


def test_a_case_with_most_values_missing_gets_no_prediction_unless_that_was_usual():
    cases = cases_of([[1, 1, 1, 1], [1, 1, np.nan, np.nan], [1, np.nan, np.nan, np.nan]])
    answers = of_blobs(5, rows=700)[0].predict(cases)
    assert (answers.predicted == NO_PREDICTION).tolist() == [False, False, True]
    assert answers.flags["too_many_missing"].tolist() == [False, False, True]
    values, codes = blobs(rows=700)
    values[::5, 1:] = np.nan
    assert fitted(values, labels_of(codes, 1))[0].predict(cases).answered.all()


def test_intervals_of_a_skewed_amount_cover_widen_with_the_spread_and_stay_in_bounds():
    random = np.random.default_rng(0)
    values = random.normal(size=(7000, 2))
    stays = random.lognormal(1 + 0.7 * values[:, 0], 0.6)
    model, cases, truth = fitted(values, Amounts(stays), train=3000, k=45)
    answers = model.predict(cases)
    covered, widths = (
        (answers.low <= truth.values) & (truth.values <= answers.high),
        answers.high - answers.low,
    )
    long = cases.values[:, 0] > 0
    assert [covered[long].mean(), covered[~long].mean()] == pytest.approx([0.9, 0.9], abs=0.03)
    assert widths[long].mean() > 2 * widths[~long].mean()
    assert (answers.low > 0).all()
    assert (answers.high - answers.predicted).mean() > 1.3 * (
        answers.predicted - answers.low
    ).mean()
    assert answers.predicted.mean() == pytest.approx(truth.values.mean(), rel=0.05)
