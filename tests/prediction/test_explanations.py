import json
import re
import sys
import tracemalloc

import numpy as np
import pytest

import knnflow
from tests.prediction.conftest import stays, true_effects, ward


@pytest.mark.parametrize("store", ["ward_store", "stay_store"])
def test_the_first_driver_of_a_clear_case_is_its_true_cause_with_the_right_sign(store, request):
    model, cases = knnflow.load(store=request.getfixturevalue(store)), ward(400, seed=1)
    true = true_effects(cases)
    sizes = np.sort(true.abs().to_numpy())
    clear = (sizes[:, -1] > 1) & (sizes[:, -1] > 1.5 * sizes[:, -2])
    right = []
    for case, drivers in model.predict(cases[clear], explain=True)["drivers"].items():
        cause, first = true.loc[case].abs().idxmax(), drivers[0]
        right.append(first["column"] == cause and first["effect"] * true.at[case, cause] > 0)
        assert 3 <= len(drivers) <= 5
        assert drivers == sorted(drivers, key=lambda driver: -abs(driver["effect"]))
        assert first["value"] == cases.at[case, first["column"]]
    assert len(right) > 100
    assert np.mean(right) >= 0.9


def test_five_real_rows_are_listed_and_the_rest_summed_so_that_the_vote_adds_up(model):
    table = ward(1000).set_index("id")
    for _, case in model.predict(ward(5, seed=1), explain=True).iterrows():
        listed, rest = case["neighbors"][:5], case["neighbors"][5:]
        assert {entry["label"] for entry in rest} <= {"0", "1"}
        assert 5 + sum(entry["rows"] for entry in rest) >= 199
        died = sum(entry["share"] for entry in case["neighbors"] if entry["label"] == "1")
        assert died == pytest.approx(case["vote"]["1"]) == pytest.approx(case["p_1"])
        assert sum(entry["share"] for entry in case["neighbors"]) == pytest.approx(1)
        for entry in listed:
            row = table.loc[entry["id"]]
            assert (table.index[entry["row"] - 1], entry["label"]) == (row.name, str(row["died"]))
            cause = case["drivers"][0]["column"]
            assert entry["values"][cause]["neighbor"] == row[cause]


def test_the_neighbours_of_an_amount_average_to_its_vote(stay_store):
    table = stays(500).set_index("id")
    for _, case in knnflow.load(store=stay_store).predict(ward(5, seed=1), explain=True).iterrows():
        *listed, rest = case["neighbors"]
        assert [entry["label"] for entry in listed] == [table["days"][e["id"]] for e in listed]
        assert sum(e["share"] * e["label"] for e in (*listed, rest)) == pytest.approx(case["vote"])
        assert case["low"] < case["prediction"] < case["high"]
        assert "90% interval" in case["explanation"]


def test_the_count_of_similar_patients_is_true_to_the_weights(model):
    for _, case in model.predict(ward(5, seed=1), explain="all").iterrows():
        had, of = map(int, re.search(r"(\d+) of (\d+) similar", case["explanation"]).groups())
        shares = np.array([entry["share"] for entry in case["neighbors"]])
        assert of == round(1 / (shares**2).sum()) < len(shares)
        assert abs(had - of * case["vote"]["1"]) <= 0.5
        assert list(case["neighbors"][-1]["values"]) == model.summary.features


def test_an_explanation_is_short_in_csv_and_on_a_terminal(predict, monkeypatch):
    case = ward(1, seed=1).assign(lactate=9.5)
    [_, line] = predict(case, "--explain").out.splitlines()
    assert len(line) < 4000
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = predict(case, "--explain").out
    assert len(printed.splitlines()) < 15
    for words in ("Risk of died = 1", "threshold", "similar patients", "raised by lactate 9.5"):
        assert words in printed
    assert len(predict(case, "--explain-all").out.splitlines()) > 200


def test_a_case_without_a_prediction_has_an_empty_explanation(predict):
    cases = ward(2, seed=1)
    cases.loc[0, ["lactate", "pressure", "age", "height", "albumin"]] = np.nan
    empty, answered = json.loads(predict(cases, "--explain", "--json").out)
    assert (empty["prediction"], empty["drivers"], empty["neighbors"]) == (None, [], [])
    assert answered["drivers"]


def test_memory_for_explanations_does_not_grow_with_the_cases(model):
    def peak(rows):
        cases = ward(rows, seed=1)
        tracemalloc.start()
        for _ in model.predict_batches(cases, explain="all"):
            pass
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(16) < 2 * peak(3)
