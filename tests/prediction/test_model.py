import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import knnflow
from knnflow.dataset.writing import as_csv
from tests.tables import clinic


def test_a_frame_gets_the_commands_table_under_its_own_index(train, cli):
    train(clinic())
    cases = clinic(5, seed=1).drop(columns="diagnosis").set_axis(list("vwxyz"))
    cases.to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", "new.csv").out), keep_default_na=False)
    pd.testing.assert_frame_equal(
        knnflow.load().predict(cases), printed.set_axis(cases.index), check_dtype=False
    )


def test_the_stored_model_answers_as_the_estimator_does(train):
    table, cases = clinic().drop(columns="id"), clinic(20, seed=1)
    grid = {"k": [3, 9], "spaces": ["log-blended"]}
    train(table, settings={"search": grid, "folds": {}})
    features = table.drop(columns="diagnosis")
    estimator = knnflow.KNNClassifierCV(**grid).fit(features, table["diagnosis"])
    stored = knnflow.load().predict(cases)[["p_B", "p_M"]].to_numpy()
    assert stored == pytest.approx(estimator.predict_proba(cases[features.columns]))


def test_hundreds_of_tied_neighbours_are_summed_up_and_still_make_the_raw_vote(train):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(900, 2)), columns=["fever", "cough"])
    table["diagnosis"] = np.where(table["fever"] + random.normal(0, 0.5, 900) > 0.5, "M", "B")
    train(table, settings={"decision.calibrate": False})
    case = knnflow.load().predict(table[:1], explain=True).iloc[0]
    alike = table[(table["fever"] == table["fever"][0]) & (table["cough"] == table["cough"][0])]
    assert len(case["neighbors"]) < 70
    assert sum(neighbour.get("rows", 1) for neighbour in case["neighbors"]) == len(alike)
    assert case["vote"]["M"] == pytest.approx((alike["diagnosis"] == "M").mean())
    assert case["vote"]["M"] == pytest.approx(case["p_M"])


def test_a_case_that_breaks_a_rule_is_flagged_and_still_answered(train):
    train(clinic(), settings={"rules.age.max": 120})
    answers = knnflow.load().predict(clinic(2, seed=1).assign(age=[50, 130]))
    assert ["breaks_rule" in flags for flags in answers["flags"]] == [False, True]
    assert answers["prediction"].notna().all()


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\t1"])
def test_a_formula_is_written_as_text(text):
    written = as_csv(pd.DataFrame({text: [text]}))
    assert written == f"'{text}\n'{text}\n"


def test_a_return_inside_an_id_cannot_start_a_row():
    assert as_csv(pd.DataFrame({"id": ["a\r=1+1"]})) == 'id\n"a\n=1+1"\n'


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "++", "-", "a=b"])
def test_numbers_and_test_grades_are_left_alone(text):
    assert as_csv(pd.DataFrame({"label": [text], "p": [-0.5]})) == f"label,p\n{text},-0.5\n"


def test_importing_and_fitting_change_no_global_state():
    script = """
import gc, logging, os, warnings
import numba, numpy, pandas, pyarrow, sklearn.model_selection, threadpoolctl

def state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    settings = numpy.geterr(), numba.config.CACHE_DIR, pyarrow.cpu_count(), gc.get_threshold()
    return dict(os.environ), list(warnings.filters), list(logging.root.handlers), pools, settings

before = state()
from knnflow import KNNClassifier, KNNClassifierCV, load, train
KNNClassifierCV(k=[1]).fit(numpy.eye(8), [0, 1] * 4)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_empty_row_of_a_frame_keeps_its_place(train):
    train(clinic())
    cases = clinic(4, seed=1).drop(columns=["id", "diagnosis"])
    cases.loc[[1, 3]] = np.nan
    answers = knnflow.load().predict(cases)
    assert answers["prediction"].isna().tolist() == [False, True, False, True]
    assert answers["flags"][3] == "too_many_missing"


def test_a_file_is_read_as_the_caller_says(train):
    train(clinic())
    cases = clinic(4, seed=1)
    with pd.ExcelWriter("book.xlsx") as book:
        clinic(9).to_excel(book, sheet_name="March", index=False)
        cases.to_excel(book, sheet_name="April", index=False)
    model = knnflow.load()
    pd.testing.assert_frame_equal(
        model.predict("book.xlsx", read={"sheet": "April"}), model.predict(cases)
    )
