import hashlib
import io
import json
import stat
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

import knnflow
from knnflow.dataset.sources.builtin import BUILT_IN
from tests.server.support import PATIENCE, WINDOWS, python, query, recorded, states
from tests.tables import QUICK, SMALL_GRID, clinic

TASKS = [
    "Download the dataset",
    "Validate the table",
    "Encode the labels",
    "Evaluate the grid",
    "Score in nested folds",
    "Select features",
    "Fit the scaler",
    "Fit the model",
    "Check for promotion",
    "Persist the model and metrics",
]


@contextmanager
def serving(bodies):
    """A loopback server that answers with the last of `bodies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(bodies[-1])))
            self.end_headers()
            self.wfile.write(bodies[-1])

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_prefect_records_every_task_and_artifact_but_no_cell_or_secret(home):
    table = clinic().assign(id=lambda t: "PLANTED" + t["id"], ward=["PLANTEDa", "PLANTEDb"] * 100)
    table.loc[0, "size"] = 13.571357
    broken = table.astype({"age": object})
    broken.loc[5, "age"] = "PLANTED"
    bodies = [table.to_csv(index=False).encode()]
    with serving(bodies) as host:
        source = f"http://me:PLANTED@{host}/t.csv?token=PLANTED"
        run = knnflow.train(source, settings=SMALL_GRID)
        assert query("SELECT name, state_name FROM task_run ORDER BY start_time") == [
            (name, "Completed") for name in TASKS
        ]
        bodies.append(broken.to_csv(index=False).encode())
        with pytest.raises(knnflow.InputError, match="PLANTED"):
            knnflow.train(source, settings=SMALL_GRID)
    assert states("flow_run") == {"Promoted": 1, "Failed": 1}
    [(inputs,)] = query("SELECT task_inputs FROM task_run WHERE name = 'Fit the model'")
    linked = {name for name, earlier in json.loads(inputs).items() if earlier}
    assert linked >= {"sample", "selected", "scalers", "tuning"}
    artifacts = dict(query("SELECT key, data FROM artifact"))
    assert run.run_id in artifacts["diagnosis-summary"]
    leaders = json.loads(json.loads(artifacts["diagnosis-leaderboard"]))
    assert [row["k"] for row in leaders] == list(pd.read_csv(run.path / "grid.csv")["k"])
    for text in (recorded(), (run.path / "manifest.json").read_text()):
        assert "PLANTED" not in text
        assert "13.571357" not in text
    assert not list(home.rglob("storage/*"))


def test_the_download_preset_checks_its_pin_and_a_mismatch_leaves_the_live_model(train, workplace):
    table = pd.read_csv(io.BytesIO(BUILT_IN["wdbc"].as_csv()), dtype=str)
    table["diagnosis"] = table.pop("diagnosis")
    bodies = [table.to_csv(index=False, lineterminator="\r\n").encode()]
    with serving(bodies) as host:
        pin = {"download.sha256": hashlib.sha256(bodies[0]).hexdigest()}
        run = train(f"http://{host}/breast_cancer.csv", config="wdbc-download", settings=pin)
        assert (run.name, run.rows, run.positive) == ("wdbc-download", 569, "M")
        assert list((workplace / "data" / "downloads").iterdir())
        bodies.append(bodies[0][:-500])
        with pytest.raises(knnflow.InputError, match="e1797e21cc461e4c"):
            train(f"http://{host}/breast_cancer.csv", config="wdbc-download")
    assert knnflow.load().run_id == run.run_id


def test_a_token_in_a_variable_is_reused_without_being_stored(cli, monkeypatch, workplace):
    monkeypatch.setenv("EXPORT_TOKEN", "PLANTED")
    with serving([clinic().to_csv(index=False).encode()]) as host:
        assert cli("train", f"http://{host}/t.csv?token=${{EXPORT_TOKEN}}", *QUICK).status == 0
        assert cli("retrain", "--json").json["status"] == "unchanged"
    assert not [f for f in workplace.rglob("*.json") if "PLANTED" in f.read_text()]


@pytest.mark.skipif(WINDOWS, reason="Windows has no mode bits")
def test_what_is_stored_is_for_its_owner_alone(train):
    run = train(clinic())
    for path in (run.path.parent, run.path, *run.path.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_identity_is_by_content_and_settings(train, workplace):
    table, path = clinic(), workplace / "export.csv"
    table.to_csv(path, index=False)
    first = train(path)
    table.iloc[::-1, ::-1].to_csv(path, index=False, sep=";", decimal=",")
    again = train(path, settings={"compute.jobs": 1})
    assert (again.status, again.run_id) == ("unchanged", first.run_id)
    forced = train(path, force=True)
    assert (forced.status, forced.best, forced.scores) == ("promoted", first.best, first.scores)
    assert train(path, settings={"seed": 1}).status == "promoted"
    clinic(seed=1).to_csv(path, index=False)
    assert train(path).scores != first.scores


def test_another_table_with_the_same_target_needs_its_own_name(train):
    train(clinic())
    other = clinic().rename(columns=lambda name: name if name == "diagnosis" else f"lab_{name}")
    with pytest.raises(knnflow.InputError, match="--name"):
        train(other)
    assert train(other, name="../Lab study").path.parent.name == "Lab-study"


def test_the_flow_and_its_tasks_work_inside_a_users_flow_without_the_slowest_imports(workplace):
    script = """
import sys
from pathlib import Path
from prefect import flow
import knnflow
from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.workers import Workers
from knnflow.tasks.data import download, encode, validate
from knnflow.tasks.evaluate import evaluate_grid

@flow
def mine():
    settings = load_settings({"config": "iris-classic"})
    sources = download(settings.sources, settings.download, Path("cache"))
    sample = encode(validate(sources, settings))
    tuning = evaluate_grid(sample, plan_training(sample, settings), Workers())
    print(tuning.recipe.k, knnflow.train(config="iris-classic").status)

mine()
print({"sklearn", "scipy.stats", "scipy.linalg", "plotly"} & set(sys.modules))
"""
    assert python("-c", script).communicate(timeout=PATIENCE)[0] == "11 promoted\nset()\n"
