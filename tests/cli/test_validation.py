"""`--threshold`, `--time` and `--site`, from the command to the summary and its JSON."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.tables import QUICK, clinic


def rare(rows=900, seed=0):
    """About one in nine dies, and few patients' risk reaches one half."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["a", "b", "c"])
    return table.assign(died=(random.random(rows) < expit(1.2 * table["a"] - 2.5)).astype(int))


def test_a_rare_outcome_gets_its_frequency_as_threshold_and_retraining_keeps_it(cli, train):
    first = train(rare(), target="died", settings={"search": {"spaces": ["risk"]}})
    assert first.decision_threshold == pytest.approx(rare()["died"].mean())
    assert first.scores["sensitivity"].value > 0.5
    assert "the outcome's frequency" in " ".join(cli("show").out.split())

    pd.concat([rare(), rare(200, seed=1)]).to_csv("more.csv", index=False)
    printed = " ".join(cli("retrain", "more.csv").out.split())
    assert "as in the run before" in printed
    assert cli("show", "--json").json["decision_threshold"] == first.decision_threshold
    assert cli("retrain", "--threshold", "0.2", "--json").json["decision_threshold"] == 0.2


def test_a_case_control_table_is_scored_at_the_stated_prevalence(cli, train):
    run = train(clinic(400), settings={"decision.prevalence": 0.05})
    observed = cli("show", "--json").json["assessment"]["performance"]["observed"]
    assert observed["value"] == pytest.approx(0.05)
    assert run.scores["observed_expected"].low < 1 < run.scores["observed_expected"].high
    assert cli("verify").status == 0


def test_time_and_site_are_validated_and_the_summary_fits_one_screen(cli):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(300) * 1095 // 300, "D")
    table = clinic(300).assign(seen=days.strftime("%d/%m/%Y"), hospital=np.arange(300) % 3 + 9)
    table.to_csv("table.csv", index=False)
    options = "--time=seen", "--site=hospital", "--set=subgroup=smoker", "--threshold=0.3"
    printed = cli("train", "table.csv", *options, *QUICK).out.splitlines()
    assert len(printed) <= 24
    run = cli("show", "--json").json
    parts = {
        kind: [(p["label"], p["rows"]) for p in own] for kind, own in run["validation"].items()
    }
    assert parts == {
        "time": [("2021", 100), ("2022", 99)],
        "site": [("9", 100), ("10", 100), ("11", 100)],
    }
    assert run["validation"]["site"][0]["scores"]["observed_expected"].keys() == {
        "value",
        "low",
        "high",
    }
    assert run["patients"] == 300
    assert set(run["importance"]) == {"age", "marker", "size", "density", "smoker"}


def test_two_ways_to_set_the_threshold_are_refused(cli):
    result = cli("train", "--threshold=0.2", "--min-sensitivity=0.9")
    assert result.status == 2
    assert "only one" in result.err
