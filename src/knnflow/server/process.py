"""Prefect's server as a child process that cannot outlive its parent."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from knnflow.config import paths
from knnflow.errors import KnnflowError
from knnflow.server.environment import LOOPBACK, NO_TELEMETRY

STOP_SECONDS = 20


def private_folder(*names: str) -> Path:
    """A folder for Prefect under knnflow's home, which only its owner can enter."""
    folder = paths.home().joinpath("prefect", *names)
    try:
        paths.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        (paths.home() / "prefect").mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise KnnflowError(
            f"Cannot make {folder}: {error.strerror}. Set KNNFLOW_HOME to a folder you can write."
        ) from None
    return folder


@dataclass(frozen=True)
class Server:
    """A server that has been started, and may not be answering yet."""

    child: "subprocess.Popen[str]"
    password: str

    def wait(self) -> str:
        """Block until the server answers, and return its address. Call this once."""
        assert self.child.stdout is not None
        answer = self.child.stdout.readline().strip()
        if not answer.isdigit():
            log = private_folder() / "server.log"
            raise KnnflowError(f"Prefect's server did not start. {answer or f'See {log}.'}")
        return f"http://{LOOPBACK}:{answer}"


@contextmanager
def started(password: str, settings: Mapping[str, str], *arguments: str) -> Iterator[Server]:
    """Start the server without waiting for it, and stop it at the end of the block."""
    folder = private_folder()
    inherited = {
        name: value for name, value in os.environ.items() if "PREFECT_" not in name.upper()
    }
    own = {"PREFECT_HOME": str(folder), "PREFECT_SERVER_API_AUTH_STRING": password}
    with (folder / "server.log").open("a") as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "knnflow.server.child", *arguments],
            cwd=folder,  # Away from any .env or prefect.toml.
            env={**inherited, **NO_TELEMETRY, **own, **settings},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,  # After Ctrl-C the server still has the end of the run to record.
        )
    try:
        yield Server(child, password)
    finally:
        _stop(child)


def _stop(child: "subprocess.Popen[str]") -> None:
    try:
        with suppress(subprocess.TimeoutExpired):
            # A line as well as the end of input, since a forked process may share the pipe.
            child.communicate("\n", timeout=STOP_SECONDS)
    finally:
        child.kill()
        child.wait()
