"""A team's own Prefect server, started by Prefect's own command, and its own worker."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml
from prefect.workers.process import ProcessWorker

import knnflow
from tests.conftest import ROOT
from tests.flows.serving import (
    YEARLY,
    export,
    introduction,
    next_state,
    run_process,
    schedule,
    stop,
)
from tests.server.support import PATIENCE, Api, database, free_port, python, running, until
from tests.tables import SMALL_GRID, clinic

PASSWORD = "team:s3cret"


class RetryingApi(Api):
    """Prefect's own server answers 503 whenever one of its services is writing."""

    def post(self, path, **body):
        while (answer := self.http.post(path, json=body)).status_code == 503:
            pass
        return answer.raise_for_status().json()


@pytest.fixture
def team_api(home, monkeypatch):
    address = f"http://127.0.0.1:{(port := free_port())}/api"
    monkeypatch.setenv("PREFECT_HOME", str(database().parent))  # Which is already migrated.
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")  # Nothing can leave.
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings = {
        "PREFECT_SERVER_API_AUTH_STRING": PASSWORD,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
        "PREFECT_CLI_PROMPT": "false",  # On Windows, the null device passes for a terminal.
    }
    options = {
        "env": {**os.environ, **settings},
        "stdout": subprocess.DEVNULL,
        "stderr": None,
    }

    def connected():
        with suppress(httpx.ConnectError):
            return RetryingApi(address, PASSWORD)

    with running("-m", "prefect", "server", "start", "--no-ui", "--port", port, **options):
        monkeypatch.setenv("PREFECT_API_URL", address)
        monkeypatch.setenv("PREFECT_API_AUTH_STRING", PASSWORD)
        yield until(connected)


def prefect(*arguments):
    command = python("-m", "prefect", *arguments, stderr=subprocess.STDOUT)
    printed, _ = command.communicate(timeout=PATIENCE)
    assert command.returncode == 0, printed


def test_a_worker_runs_the_flow_of_prefect_yaml_and_a_schedule_can_be_cancelled_there(team_api):
    export(clinic(), "january")
    project = yaml.safe_load((ROOT / "prefect.yaml").read_text("utf-8"))
    project["deployments"][0]["parameters"] |= {
        "sources": [str(Path("exports/*.csv").absolute())],
        "store": str(Path("team").absolute()),
        "settings": SMALL_GRID,
    }
    Path("prefect.yaml").write_text(yaml.safe_dump(project))
    template = ProcessWorker.get_default_base_job_template()
    team_api.post("/work_pools/", name="knnflow", type="process", base_job_template=template)
    prefect("deploy", "--all")
    run = team_api.start()
    prefect("worker", "start", "--pool", "knnflow", "--run-once")

    ended, log = team_api.run(run), team_api.log(run)
    assert (ended["state_name"], ended["name"]) == ("Promoted", knnflow.load(store="team").run_id)
    assert "january.csv" in log
    assert f"knnflow report {ended['name']}" in log
    where = {"flow_run_id": {"any_": [run]}, "state": {"type": {"any_": ["COMPLETED"]}}}
    until(lambda: team_api.post("/task_runs/count", task_runs=where) >= 8)

    team_api.http.delete(f"/deployments/{ended['deployment_id']}").raise_for_status()
    with schedule("iris", *YEARLY) as serving:
        assert "Password" not in introduction(serving)
        run = team_api.start()
        run_process(serving)
        team_api.force(run, {"type": "CANCELLING"})
        assert next_state(serving) == "Cancelled"
        stop(serving)
    assert not list(Path("artifacts").glob("*/2*"))
