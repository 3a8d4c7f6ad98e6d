"""A store written by release 0.1.0. Never remake it: users' stores look like this."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import knnflow

FIXTURE = Path(__file__).parent / "format1"


@pytest.fixture
def store(workplace):
    with tarfile.open(FIXTURE / "store.tar.xz") as archive:
        archive.extractall(workplace / "artifacts", filter="data")


def test_it_gives_the_same_predictions_and_neighbours(store):
    found = knnflow.load().predict(FIXTURE / "cases.csv", explain="all")
    expected = pd.DataFrame(json.loads((FIXTURE / "predictions.json").read_text()))
    found["flags"] = found["flags"].str.replace(r";\w+:[^;]*", "", regex=True)
    plain = ["id", "prediction", "p_B", "p_M", "flags", "run_id"]
    pd.testing.assert_frame_equal(found[plain], expected[plain], check_dtype=False, rtol=1e-9)
    for ours, theirs in zip(found["neighbors"], expected["neighbors"], strict=True):
        assert [(n["id"], n["values"]) for n in ours] == [(n["id"], n["values"]) for n in theirs]


def test_every_command_opens_it(cli, store):
    [run] = cli("runs", "--json").json
    assert (run["status"], run["live"]) == ("promoted", True)
    for command in ("verify", "show", "report", "history"):
        assert cli(command).status == 0
    assert cli("evaluate", FIXTURE / "table.csv", "--json").json["rows"] == 120


def test_a_new_run_is_judged_against_it_and_can_be_rolled_back(cli, store):
    old = knnflow.load().run_id
    table = pd.read_csv(FIXTURE / "table.csv")
    table.replace({"diagnosis": {"M": "B", "B": "M"}}).to_csv("swapped.csv", index=False)
    assert cli("retrain", "swapped.csv").status == 3
    new = cli("retrain", FIXTURE / "table.csv", "--force", "--json").json["run_id"]
    assert cli("compare", old, new).status == 0
    assert cli("rollback", "--json").json["run_id"] == old
