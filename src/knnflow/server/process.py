"""Prefect's server as a child process that cannot outlive its parent."""

import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from knnflow.errors import InputError, KnnflowError
from knnflow.server import home, lifeline
from knnflow.server.environment import LOOPBACK, NO_TELEMETRY

DATABASE = "prefect.db"
STOP_SECONDS = 15

EVERY_SERVER = {
    **NO_TELEMETRY,
    "PYTHONIOENCODING": "utf-8",
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{DATABASE}",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@dataclass(frozen=True)
class Address:
    """How to reach a server of knnflow's own."""

    url: str
    password: str
    has_ui: bool


@dataclass(frozen=True)
class Server:
    """A server that has been started, and may not be answering yet."""

    child: "subprocess.Popen[str]"
    password: str
    has_ui: bool

    @cached_property
    def url(self) -> str:
        """The server's address. Asking for it waits until the server answers."""
        assert self.child.stdout is not None
        answer = self.child.stdout.readline().strip()
        if not answer.isdigit():
            raise KnnflowError(answer or f"Prefect's server did not start. See {_log()}.")
        return f"http://{LOOPBACK}:{answer}"

    @property
    def address(self) -> Address:
        return Address(self.url, self.password, self.has_ui)

    def watch(self, seconds: float) -> None:
        """Wait for that long, and raise as soon as the server is gone."""
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(seconds)
            raise KnnflowError(f"Prefect's server stopped unexpectedly. See {_log()}.")


def for_one_run() -> AbstractContextManager[Server]:
    """A server on a free port, with a password that only this process knows."""
    return _started(home.new_password(), None, {})


def with_ui(port: int) -> AbstractContextManager[Server]:
    """Prefect's whole server, with the home's lasting password."""
    _refuse_busy(port)
    settings = {
        "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{LOOPBACK}:{port}",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.folder("ui")),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Each schedule asks for its own runs. The scheduler service would also make them for
        # every stopped schedule on this home, and at a restart for the timing being replaced.
        "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": "false",
    }
    return _started(home.password(), port, settings)


def _refuse_busy(port: int) -> None:
    if not 0 < port < 2**16:
        raise InputError(f"--port {port} is not a port. Choose one from 1 to 65535.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise InputError(
            f"Port {port} is in use or reserved. If knnflow is serving there, open "
            f"http://{LOOPBACK}:{port}; otherwise choose another with --port."
        ) from None


@contextmanager
def _started(password: str, port: int | None, settings: Mapping[str, str]) -> Iterator[Server]:
    inherited = {key: value for key, value in os.environ.items() if "PREFECT_" not in key.upper()}
    own = {"PREFECT_HOME": str(home.folder()), "PREFECT_SERVER_API_AUTH_STRING": password}
    with _log().open("a") as log:
        child = lifeline.start(
            "knnflow.server.child",
            *([str(port)] if port else []),
            cwd=home.folder(),  # Away from any .env or prefect.toml.
            env={**inherited, **EVERY_SERVER, **own, **settings},
            stdout=subprocess.PIPE,
            stderr=log,
        )
    try:
        yield Server(child, password, has_ui=port is not None)
    finally:
        _stop(child)


def _stop(child: "subprocess.Popen[str]") -> None:
    try:
        with suppress(subprocess.TimeoutExpired):
            # Closing the pipe is not enough, since a forked process may hold it open too.
            child.communicate("\n", timeout=STOP_SECONDS)
    finally:
        child.kill()
        child.wait()


def _log() -> Path:
    return home.folder() / "server.log"
