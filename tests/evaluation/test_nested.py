from dataclasses import replace

import numpy as np
import pytest

from knnflow.config.loading import load_settings
from knnflow.errors import InputError
from knnflow.evaluation import plan
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores import nested
from knnflow.evaluation.scores.baselines import rivals_for
from knnflow.evaluation.search.grid import Grid
from knnflow.evaluation.search.polling import poll
from knnflow.evaluation.search.tuning import tune
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Cases
from knnflow.model.panel import fit_panel
from knnflow.model.recipe import Member
from tests.tables import SMALL_GRID, accuracy, blobs, held_out, sample_of

ONE_NEIGHBOUR = {"search": {"k": [1], "spaces": ["standard"], "distances": ["euclidean"]}}


def planned(sample, *layers):
    return plan_training(sample, load_settings(*layers))


def test_two_thousand_noise_columns_score_at_chance():
    search = {"search": {"min_correlations": [0.3], "spaces": ["relevance", "discriminant"]}}
    sample = sample_of(np.random.default_rng(0).normal(size=(60, 2000)), np.arange(60) % 2)
    assert accuracy(sample, SMALL_GRID, search) < 0.68
    assert (
        tune(sample, planned(sample, SMALL_GRID, search), Workers()).leaderboard.accuracies.max()
        < 0.7
    )


def test_rows_entered_twice_score_at_chance():
    values, codes = blobs(rows=100, gap=0)
    assert accuracy(sample_of([*values, *values], [*codes, *codes]), ONE_NEIGHBOUR) < 0.62


def test_equal_rows_of_different_people_score_as_with_plain_folds():
    answers = np.random.default_rng(0).integers(2, size=(200, 3))
    every_column = {"search": {"min_correlations": [0]}}
    assert accuracy(sample_of(answers, answers.sum(axis=1) % 2), ONE_NEIGHBOUR, every_column) == 1


def test_a_patients_rows_do_not_vouch_for_each_other():
    values, codes = blobs(rows=40, gap=0)
    patients = np.repeat(np.arange(40), 5)
    visits = values[patients] + np.random.default_rng(1).normal(0, 0.01, (200, 4))
    assert accuracy(sample_of(visits, codes[patients]), ONE_NEIGHBOUR) > 0.9
    assert accuracy(sample_of(visits, codes[patients], patients), ONE_NEIGHBOUR) < 0.68


def altered(sample, row):
    values, codes = sample.cases.values.copy(), sample.target.codes.copy()
    values[row], codes[row] = 1e6, 1 - codes[row]
    return replace(
        sample,
        cases=Cases(sample.cases.columns, values),
        target=replace(sample.target, codes=codes),
    )


def test_changing_a_held_out_row_changes_nothing_that_was_fitted_for_its_fold():
    values, codes = blobs()
    values = np.exp(values)
    values[::7, 0] = np.nan
    sample = sample_of(values, codes, positive=1)
    how = planned(sample, {"folds": {"repeats": 1}})
    fold = how.outer_folds(sample)[0]
    how = nested._Trial(how, rivals_for(sample), len(sample))
    before = nested._try_fold(sample, fold, how, 1)
    after = nested._try_fold(altered(sample, fold.test[0]), fold, how, 1)
    assert np.array_equal(before.outcomes.expected[1:], after.outcomes.expected[1:])
    for name, probabilities in before.rivals.items():
        assert np.array_equal(probabilities[1:], after.rivals[name][1:])


def test_in_the_grid_a_wild_held_out_row_changes_no_other_rows_score():
    sample = altered(sample_of(*blobs()), 119)
    candidates = Grid.of(planned(sample).search).within(90)

    def total(rows):
        return len(rows) * poll(sample, Fold(np.arange(90), np.array(rows)), candidates, 1).tally

    assert total(range(90, 120)) == pytest.approx(total(range(90, 119)) + total([119]))


def test_the_grid_scores_each_recipe_as_the_fitted_model_would(monkeypatch):
    monkeypatch.setattr("knnflow.evaluation.search.polling.SEARCH_TREES", None)
    values, codes = blobs(classes=3)
    sample = sample_of(np.exp(values), codes)
    how, fold = planned(sample), Fold(np.arange(90), np.arange(90, 120))
    candidates = Grid.of(how.search).within(90)
    tallies, train = poll(sample, fold, candidates, 1).tally, sample.take(fold.train)
    for place in [*np.random.default_rng(0).choice(len(tallies), 40), *range(-8, 0)]:
        member = Member(**vars(candidates.recipes[place]), weight=1)
        panel = fit_panel(train.cases, train.target, [member], "nearest")
        ballots = panel.vote(sample.cases.take(fold.test).within(panel.cases.columns).values)
        misses = ballots.shares - np.eye(3)[sample.target.codes[fold.test]]
        right = ballots.winners == sample.target.codes[fold.test]
        assert tallies[place] == pytest.approx([right.mean(), -(misses**2).sum(axis=1).mean()])


def test_the_number_of_workers_decides_nothing():
    sample = sample_of(*blobs())
    serial, parallel = (held_out(sample, {"folds": {"repeats": 1}}, jobs=jobs) for jobs in (1, 3))
    assert np.array_equal(serial.outcomes.expected, parallel.outcomes.expected)


def test_among_equals_the_simplest_model_wins():
    sample = sample_of(*blobs(gap=50))
    search = {"search": {"score": "accuracy", "k": [1, 5], "spaces": ["blended", "standard"]}}
    recipe = tune(sample, planned(sample, search), Workers()).recipe
    assert (recipe.space, recipe.k, recipe.weights) == ("standard", 5, "uniform")


def test_two_cases_of_a_class_give_a_fixed_model_and_a_wide_interval():
    values = np.random.default_rng(0).normal(size=(22, 3))
    values[20:] += 10
    sample = sample_of(values, [0] * 20 + [1] * 2, positive=1)
    assert "fixed" in planned(sample).notes[-1]
    assert not planned(sample).policy.calibrate
    performance = held_out(sample).assess().performance
    assert performance.counts()["sensitivity"] == (2, 2)
    assert performance.scores["sensitivity"].low < 0.4
    assert performance.scores["roc_auc"].low > 0.5
    assert all(np.isfinite(score.value) for score in performance.scores.values())


def test_a_class_with_one_patient_is_named():
    with pytest.raises(InputError, match="«c1» has only one patient"):
        planned(sample_of(blobs(rows=12)[0], [0] * 10 + [1] * 2, np.arange(12) // 2))


def test_impossible_k_are_left_out_with_a_note_and_none_left_is_an_error():
    sample = sample_of(*blobs(rows=10))
    some = planned(sample, {"search": {"k": [8, 9, 10]}})
    assert some.search.k == (8,)
    assert "k = 9, 10" in some.notes[0]
    assert len(held_out(sample, {"search": {"k": [8]}}).rows) == 20
    with pytest.raises(InputError, match="No k is left"):
        planned(sample, {"search": {"k": [9, 10]}})


def test_a_sensitivity_needs_a_positive_class_with_enough_cases():
    wanted = {"min_sensitivity": 0.98}
    with pytest.raises(InputError, match="--positive"):
        planned(sample_of(*blobs(rows=200)), wanted)
    with pytest.raises(InputError, match=r"at least 49 .* has 48"):
        planned(sample_of(*blobs(rows=96), positive=1), wanted)
    assessment = held_out(sample_of(*blobs(rows=98), positive=1), SMALL_GRID, wanted).assess()
    scores = assessment.performance.scores
    assert scores["sensitivity"].value > 0.93 > assessment.at_half["sensitivity"].value
    assert scores["specificity"].value < assessment.at_half["specificity"].value


def test_a_large_table_is_screened_unless_the_full_search_is_asked_for():
    sample = sample_of(*blobs(rows=plan.FULL_GRID_ROWS + 1500, gap=2))
    short = planned(sample)
    found = tune(sample, short, Workers(2))
    assert "search.full" in short.notes[0]
    searches = {recipe.search for recipe in found.leaderboard.recipes}
    assert sum(not view.min_correlation for view, _ in searches) <= plan.SHORTLIST + 2
    assert {"risk", "forest"} < {recipe.space for recipe in found.leaderboard.recipes}
    assert found.leaderboard.accuracies[found.leaderboard.best] > 0.9
    full = planned(sample, {"search": {"full": True}})
    assert (short.repeats, full.repeats, full.shortcuts) == (1, 2, False)


def test_a_baseline_that_wins_is_said_to():
    baselines = held_out(sample_of(*blobs(rows=400, columns=30)), ONE_NEIGHBOUR).baselines
    assert baselines["logistic regression"].verdict.startswith("WORSE")
    assert baselines["majority class"].verdict == "better"


def test_every_case_of_a_rare_positive_class_sets_the_threshold_of_a_large_table():
    sample = sample_of(blobs(rows=50_000)[0], np.arange(50_000) < 60, positive=1)
    folds = planned(sample, {"min_sensitivity": 0.98}).search_folds(sample)
    assert sample.target.codes[np.concatenate([fold.test for fold in folds])].sum() == 60


def test_a_typical_set_of_symptoms_is_many_patients():
    codes = np.arange(400) % 2
    symptoms = codes[:, None] ^ (np.random.default_rng(0).random((400, 10)) < 0.02)
    performance = held_out(sample_of(symptoms, codes, positive=1), SMALL_GRID).assess().performance
    assert performance.scores["sensitivity"].low > 0.9


def test_too_few_groups_for_nested_folds_are_refused():
    with pytest.raises(InputError, match="only 2 patients or groups"):
        planned(sample_of(*blobs(rows=40), groups=np.arange(40) // 20))


def test_rows_that_predict_would_not_answer_are_counted():
    values, codes = blobs()
    values[:7, :3] = np.nan
    assert "half as many values as most: 7" in planned(sample_of(values, codes)).notes[0]


def test_two_minimums_that_keep_the_same_columns_may_go_on_with_different_distances():
    sample = sample_of(*blobs(columns=2, gap=3))
    whole = Grid.of(planned(sample, {"search": {"spaces": ["standard"]}}).search)
    some = replace(whole, setups=(whole.setups[0], whole.setups[-1]))
    tallies = [
        poll(sample, Fold(np.arange(90), np.arange(90, 120)), g, 1).tally for g in (some, whole)
    ]
    assert np.array_equal(tallies[0][-1], tallies[1][-1])
