import io
import os
import shutil
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import knnflow
from knnflow.store.store import Store
from tests.conftest import ROOT
from tests.flows.test_training import serving
from tests.tables import SMALL_GRID, clinic

PATIENT, VISITS, WARD, SIZE = "ZQ7731", ["VISITQ1", "VISITQ2"], "Xylophone", 23.817294
TRACES = [
    *(text.encode(code) for text in (PATIENT, *VISITS, WARD) for code in ("utf-8", "utf-32-le")),
    WARD.lower().encode(),
    str(SIZE)[:7].encode(),
    np.float64(SIZE).tobytes(),
    np.float32(SIZE).tobytes(),
]


def export(month):
    """Two visits for each patient. The marked one comes in the second month."""
    table = pd.concat([clinic(40, seed, 40 * seed) for seed in range(month + 3)], ignore_index=True)
    table["patient"] = [f"N{row // 2:04}" for row in table.index]
    table["ward"] = np.where(table["age"] % 2, "east", "west")
    if month:
        table.loc[[130, 131], ["patient", "size", "ward"]] = PATIENT, SIZE, WARD
        table.loc[[130, 131], "id"] = VISITS
    return table


def traces(*folders, wanted=TRACES):
    def contents(path):
        with suppress(FileNotFoundError):  # The home is shared, and other tests' locks come and go.
            yield (content := path.read_bytes())
            if zipfile.is_zipfile(io.BytesIO(content)):
                with zipfile.ZipFile(io.BytesIO(content)) as archive:
                    yield from map(archive.read, archive.namelist())

    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    return {
        path
        for path in files
        if any(trace in content for content in contents(path) for trace in wanted)
    }


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def _months(shared_store):
    tables = map(export, range(4))
    return shared_store(*tables, id="id", group="patient", threshold=0.3)


@pytest.fixture
def months(_months, workplace):
    """The ids of four monthly runs, oldest first, of which the last three hold the patient."""
    shutil.copytree(_months, "artifacts")
    return Store().lineage().run_ids()[::-1]


def test_no_file_holds_the_patient_afterwards_and_the_audit_trail_stays(cli, months):
    before = {run: cli("show", run, "--json").json for run in months}
    record = cli("monitor", "--json").json
    cli("rollback"), cli("report", months[3]), cli("promote", months[3])
    assert {path.name for path in traces("artifacts")} >= {"ids.json", "model.npz", "table.json"}

    done = cli("forget", PATIENT.lower(), "--json").json
    assert traces("artifacts", os.environ["KNNFLOW_HOME"]) == set()
    assert done["erased"] == months[1:]
    live = knnflow.load()
    assert done["live"] == {"diagnosis": live.run_id}
    assert (live.summary.rows, live.summary.decision_threshold) == (238, 0.3)
    assert live.predict(export(0), explain=True)["p_M"].notna().all()
    assert cli("verify").status == 0
    assert cli("monitor", "--json").json == record
    assert [run["erased"] for run in cli("runs", "--json").json] == [False, *[True] * 3, False]
    assert cli("history", "--json").json[-1]["action"] == "forget"
    for run, shown in before.items():
        now = cli("show", run, "--json").json
        assert (now["scores"], now["settings"]) == (shown["scores"], shown["settings"])
    for command in (["show", months[1]], ["report", months[1]], ["compare", *months[:2]], ["runs"]):
        assert cli(*command).status == 0, command
    assert traces("artifacts") == set()

    export(0).to_csv("cases.csv", index=False)
    for command in (
        ["predict", "cases.csv", "--run", months[2]],
        ["promote", months[2]],
        ["rollback"],
    ):
        refused = cli(*command)
        assert (refused.status, "forgotten" in refused.err) == (2, True), command
    assert cli("predict", "cases.csv", "--run", months[0]).status == 0


def test_later_training_leaves_the_patient_out_and_keeps_no_download_of_them(cli, months):
    assert cli("forget", VISITS[0]).status == 0
    later = export(4)
    later.loc[len(later)] = later.loc[130].replace(VISITS[0], "a later visit")
    with serving([later.to_csv(index=False).encode()]) as host:
        run = cli("retrain", f"http://{host}/export.csv", "--json").json
    assert (run["status"], run["rows"]) == ("promoted", 278)
    assert any("forgotten" in note for note in run["notes"])
    assert set(run["features"]) == {"age", "marker", "size", "density", "smoker", "ward"}
    assert traces(".") == set()
    assert cli("forget", PATIENT, "--json").json["erased"] == []


def test_dropping_the_ids_does_not_bring_the_patient_back(cli, train):
    table = clinic(80)
    train(table)
    cli("forget", "P00007")
    assert train(table, drop=["id"]).rows == 79


def test_under_new_column_names_a_patients_number_is_not_taken_for_a_rows(cli, train):
    table = clinic(80).assign(id=np.arange(80), patient=np.arange(80) // 2)
    train(table, id="id", group="patient")
    assert cli("forget", "7").status == 0
    renamed = table.rename(columns={"id": "visit", "patient": "mrn"})
    run = train(renamed, id="visit", group="mrn")
    assert set(range(40)) - set(map(int, knnflow.load().identifiers.columns["mrn"])) == {7}
    assert run.rows == 78


def test_a_run_without_ids_goes_with_its_fellows_and_a_class_may_dwindle(cli, train):
    table = clinic(80)
    table.loc[[7, 8], "diagnosis"] = "rare"
    nameless, named = train(table.drop(columns="id")), train(table)
    cli("promote", nameless.run_id)
    assert "stored no ids" in cli("forget", "P00007").err
    cli("promote", named.run_id)
    assert "No case of one" in cli("forget", "P00007", "P00008").err
    assert cli("forget", "P00007", "--json").json["erased"] == [nameless.run_id, named.run_id]
    assert (cli("verify").status, knnflow.load().summary.rows) == (0, 79)


def test_an_unknown_id_changes_nothing_even_beside_a_known_one(cli, months):
    before = snapshot("artifacts")
    for ids in (["nobody"], [PATIENT, "nobody"], [""], []):
        assert cli("forget", *ids).status == 2
    assert snapshot("artifacts") == before


def test_a_kill_at_any_write_leaves_a_live_model_and_a_second_try_finishes(
    cli, months, monkeypatch
):
    copies, sync = [], os.fsync

    def copy_first(descriptor):
        copies.append(shutil.copytree("artifacts", f"copy-{len(copies)}"))
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_first)
        cli("forget", PATIENT)
    assert len(copies) > (20 if os.name == "nt" else 30)  # Windows syncs files, but no folders.
    for copy in copies:
        assert knnflow.load(store=copy).summary.rows in (238, 240)
        assert not [run for run in cli("runs", "--store", copy, "--json").json if not run["rows"]]
    for copy in copies[::8]:
        assert cli("forget", PATIENT, "--store", copy).status == 0
        assert (traces(copy), knnflow.load(store=copy).summary.rows) == (set(), 238)


def test_a_table_that_was_read_before_the_forgetting_is_not_trained_on(cli, months, monkeypatch):
    claim = Store.lineage_for_training

    def forget_first(store, name):
        cli("forget", PATIENT)
        return claim(store, name)

    monkeypatch.setattr(Store, "lineage_for_training", forget_first)
    with pytest.raises(knnflow.KnnflowError, match="forgotten while"):
        knnflow.retrain(export(4))
    assert traces("artifacts") == set()


def test_every_name_forgets_unless_one_is_given(cli, train, months):
    train(export(1), target="size", id="id", group="patient")
    assert list(cli("forget", "N0001", "--name", "size", "--json").json["live"]) == ["size"]
    assert knnflow.load("diagnosis").run_id == months[3]
    assert list(cli("forget", PATIENT, "--json").json["live"]) == ["diagnosis", "size"]
    assert (traces("artifacts"), knnflow.load("size").summary.rows) == (set(), 156)
    assert cli("verify").status == 0


def test_a_store_in_format_1_forgets_too(cli, workplace):
    fixture = ROOT / "tests" / "store" / "format1"
    with tarfile.open(fixture / "store.tar.xz") as archive:
        archive.extractall("artifacts", filter="data")
    cached = workplace / "data" / "downloads" / f"{'0' * 16}-x.table"
    cached.parent.mkdir(parents=True)
    shutil.copy(fixture / "table.csv", cached)
    table = pd.read_csv(fixture / "table.csv")
    patient = table.drop_duplicates("density", keep=False).iloc[7]
    wanted = [patient["id"].encode(), np.float64(patient["density"]).tobytes()]
    assert len(traces(".", wanted=wanted)) >= 4

    threshold = knnflow.load().summary.decision_threshold
    assert cli("forget", patient["id"]).status == 0
    assert knnflow.load().summary.decision_threshold == threshold
    assert traces(".", wanted=wanted) == set()
    assert (cli("verify").status, knnflow.load().summary.rows) == (0, 119)
    old = cli("runs", "--json").json[-1]
    assert (old["erased"], cli("show", old["run_id"]).status) == (True, 0)
    assert knnflow.retrain(table, settings=SMALL_GRID).rows == 119
