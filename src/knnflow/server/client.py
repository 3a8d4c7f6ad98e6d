"""Point Prefect's client at a server."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import temporary_settings

from knnflow.server.environment import no_proxy, variables
from knnflow.server.process import Server


@contextmanager
def connected(server: Server | None) -> Iterator[None]:
    settings: dict[Any, Any] = {"cloud.enable_orchestration_telemetry": False}
    if server:
        settings |= {
            "api.url": f"{server.wait()}/api",
            "api.auth_string": server.password,
            "client.server_version_check_enabled": False,
            "client.csrf_support_enabled": False,
        }
    else:
        settings["api.url"] = os.environ["PREFECT_API_URL"]
    with variables(no_proxy()), temporary_settings(settings):
        try:
            yield
        finally:
            EventsWorker.drain_all()
            APILogWorker.drain_all()


@contextmanager
def silenced() -> Iterator[None]:
    """Keep Prefect's log off the console. The logs of runs still reach the server."""
    logger = logging.getLogger("prefect")
    sink = logging.NullHandler()
    propagate, logger.propagate = logger.propagate, False
    logger.addHandler(sink)
    try:
        yield
    finally:
        logger.removeHandler(sink)
        logger.propagate = propagate
