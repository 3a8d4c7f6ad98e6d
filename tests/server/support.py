"""Real processes, servers and databases for the tests of Prefect's server."""

import json
import os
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

import psutil

from knnflow.server import recording

PATIENCE = 90


def python(*arguments, **options):
    """Start Python with text pipes, heeding Ctrl-C even if the suite runs in the background."""
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *map(str, arguments)], text=True, **pipes | options)


@contextmanager
def running(*arguments, **options):
    """A Python process that is killed at the end of the block, if it has not ended."""
    with python(*arguments, **options) as process:
        try:
            yield process
        finally:
            process.kill()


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


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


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


@cache
def _suite_home():
    with recording() as record:
        assert record.server.url
    return Path(os.environ["KNNFLOW_HOME"])


def use_empty_home(folder, monkeypatch):
    """Point knnflow at a new home, with a migrated database and the suite's compiled search."""
    suite = _suite_home()
    database(folder).parent.mkdir(parents=True)
    with (
        closing(sqlite3.connect(database(suite), timeout=PATIENCE)) as migrated,
        closing(sqlite3.connect(database(folder))) as copy,
    ):
        migrated.backup(copy)
        for table in ("flow", "flow_run", "task_run", "artifact", "log", "deployment"):
            copy.execute(f"DELETE FROM {table}")
        copy.commit()
    for entry in suite.iterdir():
        if entry.name != "prefect":
            (folder / entry.name).symlink_to(entry)
    monkeypatch.setenv("KNNFLOW_HOME", str(folder))
    return folder
