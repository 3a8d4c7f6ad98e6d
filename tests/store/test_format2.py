"""A store written by release 0.2.0. Never remake it: users' stores look like this."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import knnflow

FIXTURE = Path(__file__).parent / "format2"
CASES = FIXTURE.with_name("format1") / "cases.csv"
NAMES = ["diagnosis", "outcome"]


@pytest.fixture
def store(workplace):
    with tarfile.open(FIXTURE / "store.tar.xz") as archive:
        archive.extractall(workplace / "artifacts", filter="data")


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_the_same_predictions_and_neighbours(store, name):
    found = knnflow.load(name).predict(CASES, explain=True)
    found["neighbors"] = [[row["id"] for row in rows[:5]] for rows in found["neighbors"]]
    expected = pd.DataFrame(json.loads((FIXTURE / "predictions.json").read_text())[name])
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_every_command_opens_it_and_a_new_run_is_judged_against_it(cli, store, name):
    table, old = FIXTURE / f"{name}.csv", knnflow.load(name).run_id
    for command in (["verify"], ["show"], ["report"], ["history"], ["evaluate", table]):
        assert cli(*command, "--name", name).status == 0
    new = cli("retrain", table, "--force", "--name", name, "--json").json
    assert (new["status"], new["changed_decisions"]["cases"]) == ("promoted", 160)
    assert cli("rollback", "--name", name, "--json").json["run_id"] == old


def test_it_keeps_its_track_record(cli, store):
    assert [entry["rows"] for entry in cli("monitor", "--name", "diagnosis", "--json").json] == [40]
