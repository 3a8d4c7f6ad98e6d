import numpy as np
import pandas as pd
import pytest

import knnflow
from tests.tables import clinic

LIVE, MONTH = clinic(300), clinic(40, seed=1, first_id=300)


def swapped(table):
    return table.assign(diagnosis=table["diagnosis"].map({"M": "B", "B": "M"}))


def appended(month):
    return pd.concat([LIVE, month])


def shuffled(table, share):
    labels, rows = table["diagnosis"].to_numpy(copy=True), int(share * len(table))
    labels[:rows] = np.random.default_rng(0).permutation(labels[:rows])
    return table.assign(diagnosis=labels)


BAD_EXPORTS = {
    "random labels": (shuffled(clinic(300, seed=2), 1), "no better than guessing"),
    "many wrong labels": (shuffled(clinic(300, seed=2), 0.5), "clearly worse"),
    "leak": (LIVE.assign(biopsy=LIVE["diagnosis"] == "M"), "newly gives the label away: 'biopsy'"),
    "swapped": (swapped(LIVE), "300 of 300 shared rows"),
    "swapped fresh rows": (swapped(clinic(300, seed=2)), "contradict"),
    "swapped month": (appended(swapped(MONTH)), "contradict"),
    "other units": (LIVE.assign(size=LIVE["size"] * 10), "'size' is about 10 times"),
    "other units for a month": (
        appended(MONTH.assign(marker=MONTH["marker"] / 88)),
        "'marker' is about",
    ),
    "shifted": (LIVE.assign(age=LIVE["age"] + 25), "'age' has shifted sharply"),
    "emptied column": (LIVE.assign(size=np.nan), "'size' is missing in 100%"),
    "recoded category": (LIVE.replace({"smoker": {"yes": "current", "no": "never"}}), "'smoker'"),
    "other classes": (LIVE.replace({"diagnosis": {"M": "cancer"}}), "Its classes are B, cancer"),
    "lost class": (LIVE.query("diagnosis == 'B' or index < 50"), "most of the rows of 'M'"),
    "lost rows": (LIVE[:120], "lost most of the rows: 120, down from 300"),
}

HONEST_EXPORTS = {
    "a month added": appended(MONTH),
    "a month of one class": appended(clinic(100, seed=3, first_id=300).query("diagnosis == 'M'")),
    "all fresh": clinic(250, seed=4),
    "a few corrections": pd.concat([swapped(LIVE[:4]), LIVE[4:]]),
    "other spelling": appended(MONTH).rename(columns=str.upper).replace({"M": "m", "B": "b"}),
}


@pytest.mark.parametrize("fault", BAD_EXPORTS)
def test_a_bad_export_is_held_and_the_live_model_stays(train, fault):
    table, reason = BAD_EXPORTS[fault]
    live, run = train(LIVE), train(table)
    assert (run.status, run.live) == ("held", False)
    assert reason in " ".join(run.reasons)
    assert knnflow.load().run_id == live.run_id


@pytest.mark.parametrize("update", HONEST_EXPORTS)
def test_an_honest_update_goes_live(train, update):
    train(LIVE)
    run = train(HONEST_EXPORTS[update])
    assert (run.status, run.reasons) == ("promoted", [])
    assert knnflow.load().run_id == run.run_id


@pytest.mark.parametrize("dropped", [True, False])
def test_losing_a_leaking_column_may_lower_the_score(train, dropped):
    leaking = LIVE.assign(biopsy=np.where(LIVE["diagnosis"] == "M", 9.0, 1.0))
    live = train(leaking)
    run = train(leaking, drop="biopsy") if dropped else train(LIVE)
    assert run.scores["accuracy"].high < live.scores["accuracy"].low
    assert (live.status, run.status) == ("promoted", "promoted")


def test_chance_matches_among_few_distinct_rows_are_no_contradiction(train):
    def answers(seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.integers(2, size=(400, 4)), columns=list("abcd"))
        return table.assign(
            diagnosis=np.where(table.sum(axis=1) + random.normal(size=400) > 2, "M", "B")
        )

    assert [train(answers(seed)).reasons for seed in range(3)] == [[]] * 3
    assert "contradict" in train(swapped(answers(3))).reasons[0]


@pytest.mark.parametrize("table", [LIVE, clinic(300, seed=2)], ids=["same rows", "fresh rows"])
def test_dropping_a_column_does_not_hide_swapped_labels(train, table):
    train(LIVE)
    assert "contradict" in " ".join(train(swapped(table), drop="density").reasons)


def test_a_stray_label_is_counted_and_not_quoted(train):
    train(LIVE)
    reasons = " ".join(train(appended(MONTH[:2].assign(diagnosis="see Doe 1961"))).reasons)
    assert "Its classes are B, M, 1 more on very few rows" in reasons
    assert "Doe" not in reasons


def test_a_few_new_patients_with_many_rows_are_no_shift(train):
    def visits(patients, seed, first_id):
        table = clinic(patients, seed, first_id).loc[lambda t: t.index.repeat(12)]
        jitter = np.random.default_rng(seed).normal(0, 0.01, len(table))
        return table.assign(size=table["size"] + jitter)

    live = visits(60, 0, 0)
    train(live)
    added = pd.concat([live, visits(2, 5, 100).assign(age=[75] * 12 + [78] * 12)])
    assert train(added).reasons == []


def test_a_threshold_that_calls_everyone_positive_is_held(train):
    settings = {"decision.calibrate": False, "search.k": 1, "search.weights": "uniform"}
    run = train(LIVE, min_sensitivity=0.98, settings=settings)
    assert run.decision_threshold == 0
    assert "At its threshold it is no better than guessing" in run.reasons[0]
