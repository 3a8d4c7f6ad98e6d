import json
import os
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
import yaml
from prefect.client.orchestration import SyncPrefectClient
from prefect.flows import load_flow_from_entrypoint
from prefect.states import Cancelling
from sklearn.datasets import load_breast_cancer

from knnflow.config.loading import load_settings
from knnflow.errors import InputError
from knnflow.flows.schedule import deployed
from knnflow.flows.timing import timing
from knnflow.server import process as servers
from tests.server.support import (
    are_gone,
    descendants,
    finish,
    free_port,
    python,
    query,
    running,
    states,
    until,
    use_empty_home,
    webhook_receiver,
)

KNNFLOW = ("-c", "from knnflow.cli import main; raise SystemExit(main())")
QUICK = ("--set", "search.k=[5]", "--set", "search.spaces=['standard']")
YEARLY = ("--cron", "0 0 1 1 *")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return use_empty_home(tmp_path / "a home", monkeypatch)


def schedule(*arguments):
    return running(*KNNFLOW, "schedule", *arguments, *QUICK, "--port", free_port())


def introduction(process):
    """What a serving command prints before it serves, by label."""
    lines = []
    while not (line := process.stdout.readline()).startswith("Press Ctrl-C"):
        assert line, process.stderr.read()
        lines.append(line)
    return {line[:10].strip(): line[12:].strip() for line in lines}


def next_state(process):
    """The state in the next line of news, which follows a date, a time and a zone."""
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.split()[3].rstrip(".")


def stop(process, how):
    others = descendants(process)
    process.send_signal(how)
    assert process.wait() == 0
    assert are_gone(others)


def export(table, name):
    table.to_csv("draft", index=False)
    Path("exports").mkdir(exist_ok=True)
    Path("draft").replace(f"exports/{name}.csv")


def test_scheduled_runs_promote_skip_promote_and_hold(home):
    table = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
    table["diagnosis"] = table.pop("target").map({0: "M", 1: "B"})
    export(table[:450], "january")

    def after_any_unchanged():
        return until(lambda: (state := next_state(serving)) != "Unchanged" and state)

    def runs():
        return json.loads(finish(python(*KNNFLOW, "runs", "--json")))

    with schedule("exports/*.csv", "--target", "diagnosis", "--every", "1s") as serving:
        assert "a pattern" in introduction(serving)["Source"]
        assert [next_state(serving), next_state(serving)] == ["Promoted", "Unchanged"]
        export(table[450:], "february")
        assert after_any_unchanged() == "Promoted"
        export(table[:450].replace({"diagnosis": {"M": "B", "B": "M"}}), "january")
        assert after_any_unchanged() == "Held"
        stop(serving, signal.SIGTERM)

    newest_first = [(run["status"], run["live"]) for run in runs()]
    assert newest_first == [("held", False), ("promoted", True), ("promoted", False)]
    spans = query("SELECT start_time, end_time FROM flow_run WHERE start_time ORDER BY 1")
    moments = [moment for span in spans for moment in span]
    assert moments == sorted(moments), "runs overlapped"


def test_a_killed_schedule_leaves_nothing_and_its_restart_catches_up_once(home):
    with schedule("iris", "--every", "1s", "--set", "seed=1") as killed:
        introduction(killed)
        until(lambda: "Pending" in states("flow_run"))
        others = until(lambda: len(found := descendants(killed)) == 2 and found)
    until(lambda: are_gone(others))

    with schedule("iris", *YEARLY, "--set", "seed=2") as serving:
        told = introduction(serving)
        assert told["Next runs"].startswith("now, to catch up; ")
        assert next_state(serving) == "Promoted"
        ended = states("flow_run")
        assert ended.pop("Skipped") > 0
        assert ended == {"Crashed": 1, "Promoted": 1, "Scheduled": 3}
        ((parameters,),) = query("SELECT parameters FROM flow_run WHERE state_name = 'Promoted'")
        assert json.loads(parameters)["settings"]["seed"] == 2

        with pytest.raises(InputError, match="already being served"), deploy("iris"):
            pass

        own_folder = {**os.environ, "PREFECT_HOME": str(home)}
        subprocess.run(told["Run now"], shell=True, check=True, env=own_folder)
        assert next_state(serving) == "Unchanged"
        stop(serving, signal.SIGINT)


def test_on_the_users_server_a_run_can_be_cancelled_and_a_crash_is_posted(home, monkeypatch):
    with servers.with_ui(free_port()) as server, webhook_receiver() as (address, posts):
        monkeypatch.setenv("PREFECT_API_URL", f"{server.url}/api")
        monkeypatch.setenv("PREFECT_API_AUTH_STRING", server.password)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        hook = f"notify.webhook={address}/s3cret/200"
        with (
            schedule("iris", *YEARLY, "--set", hook) as serving,
            SyncPrefectClient(f"{server.url}/api", auth_string=server.password) as api,
        ):
            assert "Password" not in introduction(serving)
            (deployment,) = api.read_deployments()
            assert "s3cret" not in deployment.model_dump_json()

            run = api.create_flow_run_from_deployment(deployment.id)
            until(lambda: descendants(serving))[0].suspend()
            api.set_flow_run_state(run.id, Cancelling())
            assert next_state(serving) == "Cancelled"

            api.create_flow_run_from_deployment(deployment.id)
            until(lambda: descendants(serving))[0].kill()
            assert next_state(serving) == "Crashed"
            ((path, event),) = until(lambda: posts)
            assert (path, event["status"]) == ("/s3cret/200", "crashed")
            stop(serving, signal.SIGTERM)


def test_the_ui_needs_its_lasting_password_and_a_csrf_token(home):
    (home / "prefect" / "password").write_text("knnflow:from-before\n")
    login = ("knnflow", "from-before")
    with running(*KNNFLOW, "ui", "--port", free_port()) as ui:
        told = introduction(ui)
        assert "from-before" not in str(told)
        assert str(home / "prefect" / "password") in told["Password"]
        with httpx.Client(base_url=told["Prefect UI"], trust_env=False) as browser:
            assert "<html" in browser.get("/v2/").text
            assert browser.get("/api/hello").status_code == 401
            assert browser.get("/api/hello", auth=login).status_code == 200
            assert browser.post("/api/flows/count", auth=login).status_code == 403
            elsewhere = browser.get("/api/health", headers={"Origin": "http://other.example"})
            assert "access-control-allow-origin" not in elsewhere.headers

        port = httpx.URL(told["Prefect UI"]).port
        with pytest.raises(InputError, match=f"Port {port} is in use"), deploy("iris", port):
            pass
        stop(ui, signal.SIGTERM)
    assert list((home / "prefect" / "ui").rglob("index.html"))


def deploy(source, port=None):
    settings = load_settings({"sources": [source]})
    return deployed(settings, Path("artifacts"), timing(None, "1d", "UTC"), port or free_port())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", r"absent\.csv"),
        ("absent/*.csv", r"absent/\*\.csv"),
        ("http://127.0.0.1/cases.csv?token=s3cret", r"\$\{VARIABLE\}"),
    ],
)
def test_a_source_that_cannot_be_scheduled_is_refused(home, source, message):
    with pytest.raises(InputError, match=message) as caught, deploy(source):
        pass
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("cron", "every", "zone", "message"),
    [
        (None, None, "UTC", "either --cron or --every"),
        ("0 2 * * *", "1d", "UTC", "either --cron or --every"),
        ("0 25 * * *", None, "UTC", "not a cron expression"),
        ("0 0 30 2 *", None, "UTC", "ever comes due"),
        ("", None, "UTC", "not a cron expression"),
        (None, "12", "UTC", "not a duration"),
        (None, "0s", "UTC", "not a duration"),
        (None, "99999999w", "UTC", "not a duration"),
        (None, "1d", "Europe/Berln", "Did you mean 'Europe/Berlin'"),
    ],
)
def test_a_bad_timing_is_refused(cron, every, zone, message):
    with pytest.raises(InputError, match=message):
        timing(cron, every, zone)


def test_an_interval_keeps_its_times_over_a_restart():
    first, again = timing(None, "1.5h", "Asia/Tokyo"), timing(None, "90m", "Asia/Tokyo")
    assert first.interval == timedelta(minutes=90)
    assert first == again


def test_the_work_pool_file_names_the_flow_and_valid_settings():
    project = yaml.safe_load((Path(__file__).parents[2] / "prefect.yaml").read_text())
    (deployment,) = project["deployments"]
    flow = load_flow_from_entrypoint(deployment["entrypoint"], use_placeholder_flow=False)
    parameters = flow.validate_parameters(deployment["parameters"])
    assert load_settings(parameters["settings"]).target == "diagnosis"
