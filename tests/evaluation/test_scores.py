from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest, bootstrap, chi2, linregress, norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from knnflow.evaluation.scores.alerts import clear_changes, few_cases, heterogeneity
from knnflow.evaluation.scores.calibration import smooth_curve
from knnflow.evaluation.scores.measuring import compare, measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.answers import AmountAnswers, ClassAnswers
from knnflow.model.targets import Amounts, Labels
from knnflow.report.wording import findings
from tests.tables import labels_of


def flags_for(count):
    return dict.fromkeys(("uncertain", "unusual", "too_many_missing"), np.zeros(count, bool))


def outcomes_of(codes, probabilities, positive=None, patients=None, repeats=None):
    answers = ClassAnswers(flags_for(len(codes)), probabilities.argmax(axis=1), probabilities)
    patients = np.arange(len(codes)) if patients is None else patients
    outcomes = Outcomes.of(answers, labels_of(codes, positive), patients)
    return outcomes if repeats is None else replace(outcomes, repeats=repeats)


def risk_outcomes(events, risks, threshold=0.5, patients=None):
    answers = ClassAnswers(flags_for(len(risks)), (risks >= threshold) * 1, both(risks))
    patients = np.arange(len(risks)) if patients is None else patients
    return Outcomes.of(answers, Labels(("no", "yes"), events * 1, 1), patients, threshold)


def amount_outcomes(amounts, predicted, reach=1.645):
    answers = AmountAnswers(
        flags_for(len(amounts)), predicted, predicted - reach, predicted + reach
    )
    return Outcomes.of(answers, Amounts(amounts), np.arange(len(amounts)))


def both(risks):
    return np.column_stack([1 - risks, risks])


def cohort(rows, seed=0, shift=0.0, slope=1.0):
    """Events and their stated risks, which are right unless shifted or sloped."""
    random = np.random.default_rng(seed)
    odds = random.normal(-2, 1.2, rows)
    return random.random(rows) < expit(shift + slope * odds), expit(odds)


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
        others = codes != positive, predicted != positive
        expected |= {"sensitivity": recall, "specificity": metrics.recall_score(*others)}
        expected["npv"] = metrics.precision_score(*others)
    assert {name: found.scores[name].value for name in expected} == pytest.approx(expected)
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


def ends(estimate):
    return estimate.low, estimate.high


def bootstrapped(statistic, *columns):
    interval = bootstrap(
        columns, statistic, paired=True, n_resamples=2000, method="percentile", rng=0
    )
    return tuple(interval.confidence_interval)


def test_observed_over_expected_and_net_benefit_agree_with_counts_and_a_bootstrap():
    events, risks = cohort(3000, shift=0.5)
    scores = measure(risk_outcomes(events, risks, threshold=0.2)).scores

    def ratio(events, risks, axis=-1):
        return events.sum(axis) / risks.sum(axis)

    def benefit(events, risks, axis=-1):
        found, alarms = ((events == truth) & (risks >= 0.2) for truth in (1, 0))
        return (found.sum(axis) - alarms.sum(axis) * 0.2 / 0.8) / 3000

    for name, statistic in {"observed_expected": ratio, "net_benefit": benefit}.items():
        assert scores[name].value == pytest.approx(statistic(events, risks))
        assert ends(scores[name]) == pytest.approx(
            bootstrapped(statistic, events, risks), rel=0.015
        )


def test_the_slope_is_that_of_an_unpenalised_logistic_regression():
    events, risks = cohort(3000, slope=0.6)
    slope = measure(risk_outcomes(events, risks)).scores["calibration_slope"]
    odds = logit(risks)[:, None]
    fit = LogisticRegression(C=np.inf, tol=1e-10).fit(odds, events)
    design, variances = np.c_[np.ones(3000), odds], fit.predict_proba(odds).prod(axis=1)
    error = np.linalg.inv(design.T * variances @ design)[1, 1] ** 0.5
    assert slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    assert ends(slope) == pytest.approx(norm.interval(0.95, slope.value, error), abs=0.005)


def test_the_paired_interval_for_roc_auc_is_delongs():
    events, ours = cohort(400)
    theirs = expit(logit(ours) + np.random.default_rng(1).normal(0, 1, 400)).round(2)
    wins = [(np.sign(r[events, None] - r[~events]) + 1) / 2 for r in (ours, theirs)]
    gaps = wins[0] - wins[1]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    rival = compare(risk_outcomes(events, ours), {"": both(theirs)})[""]
    expected = norm.interval(0.95, gaps.mean(), variance**0.5)
    assert ends(rival.differences["roc_auc"]) == pytest.approx(expected, abs=5e-4)
    assert rival.scores["roc_auc"].value == pytest.approx(metrics.roc_auc_score(events, theirs))


def test_a_rival_that_ranks_better_wins_although_both_call_everyone_well():
    events, risks = cohort(3000)
    blurred = expit(logit(risks) + np.random.default_rng(1).normal(0, 2, 3000)) / 4
    rival = compare(risk_outcomes(events, blurred), {"": both(np.minimum(risks, 0.49))})[""]
    assert rival.verdict == "WORSE"


def test_calibration_is_shown_over_the_risks_that_occur():
    events, risks = cohort(20_000, shift=0.7)
    outcomes = risk_outcomes(events, risks)
    assert [band.cases for band in measure(outcomes).calibration] == [2000] * 10
    at = np.array([0.03, 0.1, 0.4])
    curve = [point.value for point in smooth_curve(outcomes, events, risks, at)]
    assert curve == pytest.approx(expit(logit(at) + 0.7), rel=0.08)


@pytest.mark.parametrize(
    ("events", "risks"),
    [([0, 0, 0], [0.1, 0.2, 0.3]), ([0, 0, 1], [0, 0, 1]), ([0, 1, 1], [0.3] * 3), ([1], [0])],
)
def test_cases_that_cannot_give_a_slope_give_none_and_nothing_is_infinite(events, risks):
    scores = measure(risk_outcomes(np.array(events), np.array(risks, float))).scores
    assert "calibration_slope" not in scores
    assert np.isfinite([ends(score) for score in scores.values() if score]).all()


def test_a_case_control_table_is_scored_as_its_population_would_be():
    events, risks = cohort(40_000)
    drawn = events | (np.arange(40_000) % 6 == 0)
    whole = measure(risk_outcomes(events, risks, 0.2))
    part = measure(risk_outcomes(events[drawn], risks[drawn], 0.2).at_prevalence(events.mean()))
    for name, score in whole.scores.items():
        assert part.scores[name].value == pytest.approx(score.value, rel=0.04)
    assert "precision" not in part.counts()


def test_the_scores_of_an_amount_agree_with_scikit_learns_and_a_bootstrap():
    random = np.random.default_rng(0)
    predicted = random.normal(5, 2, 1500)
    amounts = 0.5 + 0.9 * predicted + random.normal(size=1500)
    outcomes = amount_outcomes(amounts, predicted)
    expected = {
        "r2": metrics.r2_score(amounts, predicted),
        "rmse": metrics.root_mean_squared_error(amounts, predicted),
        "mae": metrics.mean_absolute_error(amounts, predicted),
        "coverage": np.mean(np.abs(amounts - predicted) <= 1.645),
        "mean_error": np.mean(amounts - predicted),
        "calibration_slope": linregress(predicted, amounts).slope,
    }
    scores = measure(outcomes).scores
    assert {name: score.value for name, score in scores.items()} == pytest.approx(expected)

    def r2(amounts, predicted, axis=-1):
        return 1 - ((amounts - predicted) ** 2).mean(axis) / amounts.var(axis)

    def gain(amounts, predicted, axis=-1):
        return r2(amounts, predicted) - r2(amounts, predicted + 0.5)

    assert ends(scores["r2"]) == pytest.approx(bootstrapped(r2, amounts, predicted), abs=0.004)
    found = compare(outcomes, {"": predicted[:, None] + 0.5})[""].differences["r2"]
    assert ends(found) == pytest.approx(bootstrapped(gain, amounts, predicted), abs=0.002)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"shift": 1}, "risks are too low"), ({"shift": -1.7, "slope": 0}, "Discrimination")],
)
def test_a_clear_change_is_told_and_chance_is_not(change, said):
    def scores(*arguments, **changes):
        return measure(risk_outcomes(*cohort(*arguments, **changes))).scores

    held_out = scores(3000)
    assert said in " ".join(clear_changes(held_out, scores(500, 1, **change)))
    assert sum(bool(clear_changes(held_out, scores(500, seed))) for seed in range(1, 41)) <= 2


def test_few_events_are_warned_of():
    few, enough = (measure(risk_outcomes(*cohort(rows))) for rows in (200, 1000))
    assert f"positive cases is {few.events}," in few_cases(few)[0]
    assert few_cases(enough) == []


def test_heterogeneity_is_told_where_cochrans_test_finds_it():
    for seed in range(60):
        values = np.random.default_rng(seed).normal(0, 1.4, 8)
        q = ((values - values.mean()) ** 2).sum()
        found = heterogeneity([Estimate(v, v - 1.959964, v + 1.959964) for v in values], False)
        if abs(chi2.sf(q, 7) - 0.05) > 0.002:
            assert found == (pytest.approx(1 - 7 / q) if chi2.sf(q, 7) < 0.05 else None)


def test_two_foreseen_events_say_little_about_calibration():
    events = np.arange(22) < 2
    ratio = measure(risk_outcomes(events, np.where(events, 0.87, 0))).scores["observed_expected"]
    assert ratio.low < 0.8 < 1.5 < ratio.high


def test_outcomes_that_vary_less_are_no_loss_of_discrimination():
    noise, predicted = np.random.default_rng(0).normal(size=(2, 2000))
    wide, narrow, blind = (
        measure(amount_outcomes(true * predicted + noise, said * predicted)).scores
        for true, said in ((3, 3), (0.5, 0.5), (1, 3))
    )
    assert clear_changes(wide, narrow) == []
    assert "Discrimination" in clear_changes(wide, blind)[0]


def test_a_case_without_an_answer_is_not_told_as_a_false_alarm():
    events, risks = np.arange(10) < 4, np.array([0.9] * 5 + [0.1] * 5)
    outcomes = risk_outcomes(events, risks)
    outcomes = replace(outcomes, answers=outcomes.answers.withheld(np.arange(10) >= 8))
    *_, calls = findings(measure(outcomes))
    assert "false alarm for 1 of the 6 others" in calls
