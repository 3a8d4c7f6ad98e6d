import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from knnflow.config.loading import load_settings
from knnflow.errors import InputError
from knnflow.flows.schedule import deployed
from knnflow.flows.timing import timing
from tests.flows.serving import YEARLY, introduction, next_state, run_process, schedule, stop
from tests.server.support import (
    Api,
    are_gone,
    descendants,
    free_port,
    query,
    recorded,
    running,
    states,
    until,
)
from tests.test_manual import blocks


def test_a_killed_schedule_leaves_nothing_and_its_restart_catches_up_once(home, webhook):
    notify, posts = webhook
    hook = "--set=notify.webhook=" + notify["notify.webhook"]
    with schedule("iris", "--every", "1s", "--set", "seed=1") as killed:
        introduction(killed)
        run_process(killed)
        others = descendants(killed)
    until(lambda: are_gone(others))

    with schedule("iris", *YEARLY, "--set", "seed=2", hook) as serving:
        told = introduction(serving)
        assert told["Next runs"].startswith("now, to catch up; ")
        assert next_state(serving) == "Promoted"
        ended = states("flow_run")
        assert ended.pop("Skipped") > 0
        assert ended == {"Crashed": 1, "Promoted": 1, "Scheduled": 3}
        assert [event["status"] for _, event in posts] == ["crashed"]
        ((parameters,),) = query("SELECT parameters FROM flow_run WHERE state_name = 'Promoted'")
        assert json.loads(parameters)["settings"]["seed"] == 2

        with pytest.raises(InputError, match="already being served"), deploy("iris"):
            pass

        subprocess.run(told["Run now"], shell=True, check=True)
        assert next_state(serving) == "Unchanged"

        # As systemd does when memory runs out: the run is killed, then the service is stopped.
        api = Api(f"{told['Prefect UI']}/api", (home / "prefect" / "password").read_text().strip())
        name = api.run(api.start())["name"]
        run_process(serving).kill()
        stop(serving)
    assert [event["status"] for _, event in posts] == ["crashed", "crashed"]
    assert posts[-1][1]["flow_run"] == name
    assert "s3cret" not in recorded()


def test_the_ui_needs_its_password_and_a_csrf_token_and_refuses_none_of_many_writers(home):
    (home / "prefect" / "password").write_text("knnflow:from-before\n")
    login = ("knnflow", "from-before")
    with running("-m", "knnflow", "ui", "--port", free_port()) as ui:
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

        api = Api(f"{told['Prefect UI']}/api", ":".join(login))
        api.post("/deployments/", name="any", flow_id=api.post("/flows/", name="any")["id"])
        with ThreadPoolExecutor(8) as pool:
            assert len(set(pool.map(lambda _: api.start(), range(24)))) == 24

        port = httpx.URL(told["Prefect UI"]).port
        with pytest.raises(InputError, match=f"Port {port} is in use"), deploy("iris", port):
            pass
        stop(ui, signal.SIGINT)
    assert list((home / "prefect" / "ui").rglob("index.html"))


def deploy(source, port=None):
    settings = load_settings({"sources": [source]})
    return deployed(settings, Path("artifacts"), timing(None, "1d", "UTC"), port or free_port())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", r"absent\.csv"),
        ("absent/*.csv", r"absent.\*\.csv"),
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


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_documented_unit(tmp_path):
    (unit,) = blocks("scheduling.md", "ini")
    file = tmp_path / "knnflow.service"
    file.write_text(unit.replace("/srv/knnflow/.venv/bin/knnflow", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
