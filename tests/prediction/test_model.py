import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import knnflow
from tests.prediction.conftest import ward
from tests.tables import clinic


def test_a_frame_gets_the_commands_table_under_its_own_index(model, predict):
    cases = ward(5, seed=1).drop(columns="died").set_axis(list("vwxyz"))
    printed = pd.read_csv(io.StringIO(predict(cases).out), keep_default_na=False)
    pd.testing.assert_frame_equal(model.predict(cases), printed.set_axis(cases.index))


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
    assert len(case["neighbors"]) <= 7
    assert sum(neighbour.get("rows", 1) for neighbour in case["neighbors"]) == len(alike)
    assert case["vote"]["M"] == pytest.approx((alike["diagnosis"] == "M").mean())
    assert case["vote"]["M"] == pytest.approx(case["p_M"])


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


def test_an_empty_row_of_a_frame_keeps_its_place(model):
    cases = ward(4, seed=1).drop(columns=["id", "died"])
    cases.loc[[1, 3]] = np.nan
    answers = model.predict(cases)
    assert answers["prediction"].isna().tolist() == [False, True, False, True]
    assert answers["flags"][3] == "too_many_missing"


def test_a_file_is_read_as_the_caller_says(model, tmp_path):
    cases = ward(4, seed=1)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        ward(9).to_excel(book, sheet_name="March", index=False)
        cases.to_excel(book, sheet_name="April", index=False)
    pd.testing.assert_frame_equal(
        model.predict(tmp_path / "book.xlsx", read={"sheet": "April"}), model.predict(cases)
    )


def test_labels_come_back_in_the_type_of_the_target(model):
    cases = ward(100, seed=1)
    predicted = model.predict(cases)["prediction"]
    assert predicted.dtype == cases["died"].dtype
    assert (predicted == cases["died"]).mean() > 0.7


def test_a_table_of_predictions_is_the_callers_to_change(model):
    case = ward(1, seed=1)
    first, before = model.predict(case), model.predict(case).copy(deep=True)
    first.iloc[0] = ["x", 7, 0.5, 0.5, "mine", "mine"]
    first.columns.name = "mine"
    pd.testing.assert_frame_equal(model.predict(case), before)


def test_a_loaded_model_outlives_its_folder(ward_store, tmp_path):
    shutil.copytree(ward_store, tmp_path / "store")
    loaded, cases = knnflow.load(store=tmp_path / "store"), ward(40, seed=1)
    shutil.rmtree(loaded.summary.path)
    assert loaded.predict(cases, explain=True)["drivers"].map(len).min() >= 3
    assert loaded.evaluate(cases).scores["roc_auc"].value > 0.7
    assert loaded.run_id in repr(loaded)
