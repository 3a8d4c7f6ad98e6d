import os
import signal
import socket
import stat
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import knnflow
from knnflow.errors import KnnflowError
from knnflow.server import process, recording
from tests.server.support import (
    WINDOWS,
    are_gone,
    database,
    descendants,
    finish,
    free_port,
    python,
    query,
    running,
    states,
    until,
)

FLOW = """
import asyncio, atexit, gc, os, sys, time
gc.disable()  # As the command line does, to start and end sooner.
atexit.register(gc.freeze)
import knnflow.flows
from knnflow.server import recording
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact

@task
def step(seconds):
    time.sleep(seconds)

@flow(name="knnflow-train")
def training(tasks=3, seconds=0):
    get_run_logger().info("a line of the log")
    for _ in range(tasks):
        step(seconds)
    create_markdown_artifact("summary")

def train(*arguments):
    with recording() as record, record.connected():
        training(*arguments)
"""


def program(text):
    return "-c", FLOW + text


@pytest.fixture
def bystander():
    """A loopback port that nothing should call."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_importing_the_package_does_not_import_prefect():
    check = "import sys, knnflow.server; print('prefect' in sys.modules)"
    assert finish(python("-c", check)) == "False\n"


def test_three_runs_on_a_fresh_home_record_everything_after_a_killed_migration(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("KNNFLOW_HOME", str(tmp_path / "home"))
    with running(*program("train()")) as first:
        until(database().with_name("migration.draft-wal").exists)
        descendants(first, "knnflow.server.child")[-1].kill()

    for run in [python(*program("train(40)")) for _ in range(3)]:
        assert finish(run) == ""

    assert states("flow_run") == {"Completed": 3}
    assert states("task_run") == {"Completed": 120}
    assert query("SELECT count(*) FROM artifact") == [(3,)]
    assert query("SELECT count(*) FROM log WHERE message = 'a line of the log'") == [(3,)]
    assert not list(database().parent.glob("migration.draft*"))
    for private in (tmp_path / "home", database().parent, database()):
        assert WINDOWS or stat.S_IMODE(private.stat().st_mode) & 0o077 == 0


def test_works_twice_beside_an_event_loop_and_inside_a_flow_and_restores_the_settings(home):
    uses = """
from prefect.settings import get_current_settings

async def notebook():
    train()

@flow
def users_own():
    with recording() as record:
        print(record.server)
    train()

before = dict(os.environ), get_current_settings().model_dump()
train()
asyncio.run(notebook())
with recording() as record, record.connected():
    users_own()
assert before == (dict(os.environ), get_current_settings().model_dump())
"""
    assert finish(python(*program(uses))) == "None\n"
    assert states("flow_run") == {"Completed": 4}
    assert query("SELECT count(*) FROM flow_run WHERE parent_task_run_id IS NOT NULL") == [(1,)]
    assert states("task_run") == {"Completed": 3 * 3 + 1}


def test_the_records_stay_here_whatever_the_files_proxies_and_terminal(home, bystander, tmp_path):
    Path(".env").write_text(f"PREFECT_API_URL={bystander}/api\n")
    Path("prefect.toml").write_text(f'[api]\nurl = "{bystander}/api"\n')
    (user := tmp_path / "user").mkdir()
    environment = {
        **{name: os.environ.get(name, "") for name in ("PATH", "SYSTEMROOT", "KNNFLOW_HOME")},
        **dict.fromkeys(("HOME", "USERPROFILE"), str(user)),
        **dict.fromkeys(("http_proxy", "HTTPS_PROXY", "ALL_PROXY"), bystander),
        "no_proxy": "intranet.example",
        "PREFECT_API_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///other.db",
    }
    # Prefect reports to its makers only from a terminal. The hook stops a call before it is made.
    watched = f"""
import os, sys
def loopback_only(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        os._exit(9)
sys.addaudithook(loopback_only)
sys.stdout.isatty = lambda: True
before = dict(os.environ)
{FLOW}
assert before == dict(os.environ)
train()
from prefect._internal.analytics import _is_interactive_terminal, service
assert _is_interactive_terminal() and service.AnalyticsService._instance is None
"""
    finish(python("-c", watched, env=environment))

    assert states("task_run") == {"Completed": 3}
    assert list(user.iterdir()) == []


def test_the_server_answers_only_with_its_password(home):
    with process.for_one_run() as server, httpx.Client(trust_env=False) as client:
        count = f"{server.url}/api/flow_runs/count"
        with pytest.raises(InvalidStatus, match="401"):
            connect(f"{server.url}/api/events/in".replace("http", "ws"), proxy=None)
        assert client.post(count).status_code == 401
        assert client.post(count, auth=("knnflow", "wrong")).status_code == 401
        assert client.post(count, auth=tuple(server.password.split(":"))).json() == 0


@pytest.mark.skipif(WINDOWS, reason="on Windows these signals are a kill, as in the next test")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_is_crashed_and_leaves_no_process(home, stop):
    with running(*program("train(1, 600)")) as run:
        until(lambda: states("task_run") == {"Running": 1})
        server = descendants(run)
        run.send_signal(stop)
        until(lambda: run.poll() is not None and are_gone(server))

    assert states("flow_run") == {"Crashed": 1}


def test_the_next_run_closes_a_killed_run_but_not_a_living_one(home):
    with running(*program("train(1, 600)")) as killed:
        until(lambda: states("task_run") == {"Running": 1})
        server = descendants(killed)
    until(lambda: are_gone(server))
    assert states("flow_run") == {"Running": 1}

    with running(*program("train(1, 600)")):
        until(lambda: states("task_run") == {"Crashed": 1, "Running": 1})
        # This one dies as soon as it has connected, which makes the next look for dead runs.
        with running(*program("with recording() as r, r.connected(): os._exit(0)")) as brief:
            brief.wait()
        finish(python(*program("train()")))
        assert states("flow_run") == {"Crashed": 1, "Running": 1, "Completed": 1}


def test_a_wrong_password_for_the_users_server_is_explained(workplace, monkeypatch):
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "knnflow:wrong")
    with (
        pytest.raises(KnnflowError, match=r"status 401\. Check PREFECT_API_AUTH_STRING"),
        recording() as record,
        record.connected(),
    ):
        pass
    assert record.server is None


def test_an_unreachable_server_is_a_short_message_without_its_secret(monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", f"http://me:s3cret@127.0.0.1:{free_port()}/api")
    with (
        pytest.raises(KnnflowError, match="PREFECT_API_URL cannot be reached") as caught,
        recording() as record,
        record.connected(),
    ):
        pass
    assert "s3cret" not in str(caught.value)


def test_a_damaged_database_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KNNFLOW_HOME", str(tmp_path))
    database().parent.mkdir()
    database().write_text("not a database, though long enough to have a header\n" * 9)
    with (
        pytest.raises(KnnflowError, match=r"prefect\.db: file is not a database.*move that file"),
        recording() as record,
        record.connected(),
    ):
        pass


def test_a_database_that_is_damaged_inside_is_named_when_it_fails(home):
    ((page, size),) = query(
        "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'flow'"
    )
    with database().open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    with pytest.raises(KnnflowError, match=r"prefect\.db: .*move that file"):
        knnflow.train("iris")


def test_a_home_that_is_a_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KNNFLOW_HOME", str(tmp_path / "file"))
    with pytest.raises(KnnflowError, match="Set KNNFLOW_HOME"), recording():
        pass
