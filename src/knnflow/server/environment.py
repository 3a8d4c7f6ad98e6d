"""Keep Prefect on this machine: no telemetry, no proxy, no folder in the user's home."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from knnflow.server import internals

LOOPBACK = "127.0.0.1"
OWN_SERVER = "KNNFLOW_OWN_SERVER"
"""Tells a scheduled run's process that its PREFECT_API_URL was not set by the user."""

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}


def users_api_url() -> str | None:
    """The user's own Prefect server. Only the real environment can name one, not a file."""
    return os.environ.get("PREFECT_API_URL") or None


def is_own_server() -> bool:
    """Whether runs are recorded in this home's database, which knnflow's own server shows."""
    return not users_api_url() or OWN_SERVER in os.environ


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def no_proxy() -> dict[str, str]:
    """The variables that add loopback to the hosts that bypass a proxy."""
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts == "*":
        return {}
    bypassed = ",".join(filter(None, (hosts, LOOPBACK, "localhost")))
    return {"no_proxy": bypassed, "NO_PROXY": bypassed}


def import_prefect() -> None:
    """Import Prefect with the user's own settings, but without its reports to its makers."""
    if "prefect.context" not in sys.modules:
        with variables({"DO_NOT_TRACK": "1"}), _no_default_home():
            importlib.import_module("prefect.context")
    internals.mute_milestones()


@contextmanager
def _no_default_home() -> Iterator[None]:
    """Take back the empty ~/.prefect that importing Prefect makes."""
    folder = Path("~/.prefect").expanduser()
    existed = folder.exists()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to create the Prefect home directory")
        yield
    if not existed:
        with suppress(OSError):
            folder.rmdir()
