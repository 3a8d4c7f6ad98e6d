"""Real processes, servers and databases for the tests of Prefect's server."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil

from knnflow.neighbors import compile_kernels
from knnflow.server import recording

PATIENCE = 90 * int(os.environ.get("KNNFLOW_TEST_PATIENCE", "1"))
WINDOWS = os.name == "nt"

# On Windows, Ctrl-C goes to a whole console, and can be sent only from within it.
_PRESS_CTRL_C = """
import ctypes, sys
windows = ctypes.windll.kernel32
windows.FreeConsole()
assert windows.AttachConsole(int(sys.argv[1]))
windows.SetConsoleCtrlHandler(None, True)
assert windows.GenerateConsoleCtrlEvent(0, 0)
"""


def python(*arguments, **options):
    """Start Python with text pipes, heeding Ctrl-C even if the suite runs in the background."""
    if WINDOWS:
        options["creationflags"] = subprocess.CREATE_NO_WINDOW  # A console of its own.
    else:
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, encoding="utf-8", errors="replace", **pipes | options)


@contextmanager
def running(*arguments, **options):
    """A Python process that is killed at the end of the block, if it has not ended."""
    with python(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupt(process, how):
    """Send the signal or, on Windows, where there is no other gentle way, press Ctrl-C."""
    if WINDOWS:
        finish(python("-c", _PRESS_CTRL_C, process.pid))
    else:
        process.send_signal(how)


def finish(process):
    """The output of a process that must succeed and write nothing to standard error."""
    output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, ""), f"status {process.returncode}: {errors}"
    return output


def until(condition):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def descendants(process, module="knnflow."):
    """The processes below this one that run a module of knnflow's."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error, OSError):  # It is just starting or ending.
            if module in " ".join(child.cmdline()):
                found.append(child)
    return found


def are_gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def webhook_receiver():
    """A webhook that answers with the status that ends its path."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            posts.append((self.path, json.loads(body)))
            self.send_response(int(self.path[-3:]))
            self.send_header("Location", "/elsewhere/200")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()


def database(home=None):
    return Path(home or os.environ["KNNFLOW_HOME"]) / "prefect" / "prefect.db"


def query(sql):
    with closing(sqlite3.connect(database(), timeout=PATIENCE)) as connection:
        return connection.execute(sql).fetchall()


def states(table):
    """How many flow runs or task runs are in each state."""
    return dict(query(f"SELECT state_name, count(*) FROM {table} GROUP BY 1"))


def recorded():
    """All that Prefect's database holds, as text."""
    with closing(sqlite3.connect(database(), timeout=PATIENCE)) as connection:
        return "\n".join(connection.iterdump())


class Api:
    """A server's API, called as its UI calls it."""

    def __init__(self, url, password):
        login = tuple(password.split(":", 1))
        self.http = httpx.Client(base_url=url, auth=login, timeout=PATIENCE, trust_env=False)
        token = self.http.get("/csrf-token", params={"client": "tests"})
        if token.is_success:
            self.http.headers["Prefect-Csrf-Token"] = token.json()["token"]
            self.http.headers["Prefect-Csrf-Client"] = "tests"

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def run(self, run):
        return self.http.get(f"/flow_runs/{run}").raise_for_status().json()

    def latest_run(self):
        """The last run whose store is in this folder. Other test processes share the database."""
        runs = self.post("/flow_runs/filter", sort="START_TIME_DESC", limit=50)
        return next(run for run in runs if Path(run["parameters"]["store"]).parent == Path.cwd())

    def log(self, run):
        lines = self.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(line["message"] for line in lines)

    def artifacts(self, run):
        found = self.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}})
        return {artifact["key"]: artifact for artifact in found}

    def force(self, run, state):
        self.post(f"/flow_runs/{run}/set_state", state=state, force=True)

    def start(self, **parameters):
        (deployment,) = self.post("/deployments/filter")
        path = f"/deployments/{deployment['id']}/create_flow_run"
        return self.post(path, parameters=parameters)["id"]


@cache
def _suite_home():
    with recording() as record:
        compile_kernels()
        assert record.server.url
    return Path(os.environ["KNNFLOW_HOME"])


def copy_kernels(folder, *left_out):
    """Give a home the suite's compiled search, but for the kernels that match these patterns."""
    ignored = shutil.ignore_patterns(".*", *left_out)
    shutil.copytree(_suite_home() / "kernels", folder / "kernels", ignore=ignored)


def use_empty_home(folder, monkeypatch):
    """Point knnflow at a new home, with a migrated database and the suite's compiled search."""
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    suite = _suite_home()
    database(folder).parent.mkdir(parents=True)
    with (
        closing(sqlite3.connect(database(suite), timeout=PATIENCE)) as migrated,
        closing(sqlite3.connect(database(folder))) as copy,
    ):
        migrated.backup(copy)
        records = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'alembic%'"
        for (table,) in copy.execute(records).fetchall():
            copy.execute(f"DELETE FROM {table}")
        copy.commit()
    copy_kernels(folder)
    monkeypatch.setenv("KNNFLOW_HOME", str(folder))
    return folder
