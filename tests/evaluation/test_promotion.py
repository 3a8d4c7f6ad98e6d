import re
import shutil

import numpy as np
import pandas as pd
import pytest

import knnflow
from benchmarks.exports import (
    BAD_EXPORTS,
    LATER,
    LIVE,
    MONTH,
    STAYS,
    appended,
    fresh,
    swapped,
)
from knnflow.evaluation.promotion.drift import shifts
from tests.tables import clinic, sample_of


@pytest.fixture(scope="module")
def stores(shared_store):
    return {"diagnosis": shared_store(LIVE), "outcome": shared_store(STAYS)}


@pytest.fixture
def retrain(stores, train):
    """Train against a copy of the store in which LIVE, or STAYS, is live."""

    def against_live(table, **options):
        store = stores["outcome" if "outcome" in table else "diagnosis"]
        shutil.copytree(store, "artifacts", dirs_exist_ok=True)
        return train(table, **options)

    return against_live


HONEST_EXPORTS = {
    "a month of one class": appended(
        clinic(100, 3, first_id=300).query("diagnosis == 'M'").assign(year=2026, batch=9)
    ),
    "January": appended(MONTH.assign(year=2027, batch=10)),
    "all fresh": fresh(250, 4),
    "a few corrections": pd.concat([swapped(LIVE[:4]), LIVE[4:]]),
    "other spelling": appended(MONTH)
    .replace({"M": "Malignant", "B": "benign", "yes": 1.0, "no": 0.0})
    .rename(columns=str.upper),
    "more amounts, rounded": pd.concat([STAYS, LATER]).round({"outcome": 0}),
}


@pytest.mark.parametrize("fault", BAD_EXPORTS)
def test_a_bad_export_is_held_and_the_live_model_stays(retrain, fault):
    table, reason = BAD_EXPORTS[fault]
    run = retrain(table)
    assert (run.status, run.live) == ("held", False)
    assert re.search(reason, " ".join(run.reasons)), run.reasons
    assert knnflow.load().run_id < run.run_id


@pytest.mark.parametrize("update", HONEST_EXPORTS)
def test_an_honest_update_goes_live_with_the_same_classes(retrain, update):
    run = retrain(HONEST_EXPORTS[update])
    assert (run.status, run.reasons) == ("promoted", [])
    assert run.classes in (["B", "M"], [])
    assert knnflow.load().run_id == run.run_id


def test_a_few_rows_in_other_units_name_the_column_and_not_the_labels(retrain):
    [reason] = retrain(appended(MONTH[:6].assign(size=MONTH["size"] * 10))).reasons
    assert re.match(r"Column 'size' is about .* as in other units", reason)


def test_some_of_a_months_rows_in_other_units_are_found_but_a_long_tail_is_not():
    def alarms(new):
        old, new = (sample_of(values, np.arange(len(values)) % 2) for values in (before, new))
        return sum(shift.alarm is not None for shift in shifts(old, new, is_part=True))

    random = np.random.default_rng(0)
    before = random.lognormal(size=(300, 200))
    assert [alarms(random.lognormal(size=(rows, 200))) for rows in (4, 10, 40)] == [0, 0, 0]
    month = random.lognormal(size=(60, 200))
    month[:10, 0] *= 1000
    assert alarms(month) == 1


def test_a_leak_holds_a_first_run_until_it_is_vouched_for_or_dropped(train):
    leaking = LIVE.assign(biopsy=np.where(LIVE["diagnosis"] == "M", 9.0, 1.0))
    [reason] = train(leaking).reasons
    assert "gives the label away: 'biopsy'" in reason
    vouched, dropped = train(leaking, settings={"keep": "biopsy"}), train(leaking, drop="biopsy")
    assert dropped.scores["accuracy"].high < vouched.scores["accuracy"].low
    assert (vouched.status, dropped.status) == ("promoted", "promoted")


def test_chance_matches_among_few_distinct_rows_are_no_contradiction(train):
    def answers(seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.integers(2, size=(400, 4)), columns=list("abcd"))
        return table.assign(
            diagnosis=np.where(table.sum(axis=1) + random.normal(size=400) > 2, "M", "B")
        )

    assert [train(answers(seed)).reasons for seed in range(2)] == [[]] * 2
    assert "contradict" in train(swapped(answers(3))).reasons[0]


@pytest.mark.parametrize("table", [LIVE, fresh(300, 2)], ids=["same rows", "fresh rows"])
def test_dropping_a_column_does_not_hide_swapped_labels(retrain, table):
    assert "contradict" in " ".join(retrain(swapped(table), drop="density").reasons)


def test_a_later_export_that_relabels_most_cases_holds_even_a_first_run(train):
    [reason] = train(LIVE, swapped(LIVE)).reasons
    assert "contradicts an earlier one: 300 of 300" in reason


def test_a_stray_label_is_counted_and_not_quoted(retrain):
    reasons = " ".join(retrain(appended(MONTH[:2].assign(diagnosis="see Doe 1961"))).reasons)
    assert "Its classes are B, M, 1 more on very few rows" in reasons
    assert "Doe" not in reasons


def test_a_few_new_patients_with_many_rows_are_no_shift(train):
    def visits(patients, seed, first_id):
        table = clinic(patients, seed, first_id).loc[lambda t: t.index.repeat(12)]
        jitter = np.random.default_rng(seed).normal(0, 0.01, len(table))
        return table.assign(size=table["size"] + jitter)

    live = visits(60, 0, 0)
    assert train(live).patients == 60
    added = pd.concat([live, visits(2, 5, 100).assign(age=[75] * 12 + [78] * 12)])
    assert train(added).reasons == []


def test_a_threshold_that_calls_everyone_positive_is_held(train):
    settings = {"decision.calibrate": False, "search.k": 1, "search.weights": "uniform"}
    run = train(LIVE, min_sensitivity=0.98, settings=settings)
    assert run.decision_threshold == 0
    assert "At its threshold it is no better than guessing" in run.reasons[0]


def test_manual_promotion_holds_an_honest_run_once(retrain, cli):
    first, again = (retrain(appended(MONTH), settings={"promotion": "manual"}) for _ in range(2))
    assert first.reasons == ["It awaits approval, since the setting promotion is manual."]
    assert again.run_id == first.run_id
    assert cli("promote", first.run_id).status == 0
    assert knnflow.load().run_id == first.run_id


def test_a_line_keeps_its_task_and_holds_a_run_of_the_other(retrain):
    graded = STAYS.assign(outcome=(STAYS["outcome"] / 4).round().clip(4, 6) * 4)
    assert retrain(graded).task == "regression"
    run = retrain(graded, settings={"task": "classification"})
    assert "It predicts classes, but the live run predicts an amount" in run.reasons[-1]


def test_settings_that_do_not_shape_the_model_switch_off_no_protection(retrain, train, cli):
    harmless = {"subgroup": "smoker", "seed": 1, "read.sheet": 1}
    worse = retrain(BAD_EXPORTS["many wrong labels"][0], settings=harmless)
    assert "clearly worse" in " ".join(worse.reasons)
    assert train(appended(MONTH)).live
    assert cli("rollback").status == 0
    assert "put out of use by hand" in train(appended(MONTH), settings=harmless).notes[0]
    assert train(LIVE, settings={"subgroup": "smoker"}).status == "promoted"
