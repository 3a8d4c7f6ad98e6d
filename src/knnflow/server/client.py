"""Point Prefect's client at a server for the length of a block."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import certifi
import httpx
from prefect.client.orchestration import get_client
from prefect.context import SettingsContext, get_settings_context
from pydantic import BaseModel, SecretStr

from knnflow.config import paths
from knnflow.errors import KnnflowError
from knnflow.server import database, home, internals
from knnflow.server.environment import LOOPBACK, no_proxy, users_api_url, variables
from knnflow.server.process import Address

Model = TypeVar("Model", bound=BaseModel)

LOGGERS = ("prefect", *internals.SENDER_LOGGERS)

# A process has one EventsWorker, which sends to the server that was current when it started.
_one_server_at_a_time = threading.RLock()


@contextmanager
def connected(server: Address | None) -> Iterator[None]:
    """Use that server, or else the one at `PREFECT_API_URL`, and send all before leaving."""
    context = get_settings_context()
    where = _settings_for(server) if server else {"api": _users_api()}
    private = {"cloud": {"enable_orchestration_telemetry": False}}
    settings = _updated(context.settings, {**where, **private})
    with _one_server_at_a_time, variables(no_proxy()), ExitStack() as stack:
        for name in LOGGERS:
            stack.enter_context(_silenced(name))
        _drain()
        with SettingsContext(profile=context.profile, settings=settings), explained_faults():
            if server is None:
                _check_connection()
            try:
                yield
            finally:
                _drain()


def ui_address(path: str) -> str:
    """An address in the current server's UI, without any login that its API's address holds."""
    ui = httpx.URL(get_settings_context().settings.ui_url or "").copy_with(userinfo=b"")
    return str(ui).rstrip("/") + path


@contextmanager
def explained_faults() -> Iterator[None]:
    """Turn a failed call to Prefect's API into a short message."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        advice = "PREFECT_API_AUTH_STRING or PREFECT_API_KEY" if status in (401, 403) else None
        raise _fault(f"answered with status {status}", advice) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _fault(f"cannot be reached ({type(error).__name__})") from None


def _fault(what: str, advice: str | None = None) -> KnnflowError:
    # The address is not quoted, since it may hold a password.
    if users_api_url():
        advice = advice or "that it is running and that the address ends in /api"
        return KnnflowError(
            f"The Prefect server at PREFECT_API_URL {what}. Check {advice}, or unset "
            "PREFECT_API_URL to keep the record on this machine."
        )
    return database.damage() or KnnflowError(
        f"Prefect's server {what}. Its log, server.log in {home.folder()}, may say why."
    )


def _users_api() -> dict[str, Any]:
    """Prefect reads the environment once, at import, but a notebook may set these later."""
    given = {name: os.environ.get(f"PREFECT_API_{name.upper()}") for name in ("auth_string", "key")}
    return {"url": users_api_url()} | {name: SecretStr(s) for name, s in given.items() if s}


def _settings_for(server: Address) -> dict[str, Any]:
    """Override whatever a profile, .env or prefect.toml says about where records go."""
    return {
        "api": {
            "url": f"{server.url}/api",
            "auth_string": SecretStr(server.password),
            "key": None,
            "tls_insecure_skip_verify": False,
            # A run makes five clients and each parses every certificate, though none speaks TLS.
            "ssl_cert_file": str(home.ensure_file("one-certificate.pem", _one_certificate)),
        },
        "client": {
            "server_version_check_enabled": False,
            "csrf_support_enabled": server.has_ui,
            "custom_headers": {},
        },
        "results": {"persist_by_default": False, "default_storage_block": None},
        # A run by hand is looked at later, with `knnflow ui`.
        "ui_url": server.url if server.has_ui else f"http://{LOOPBACK}:{paths.UI_PORT}",
    }


def _one_certificate() -> str:
    end = "-----END CERTIFICATE-----"
    return certifi.contents().partition(end)[0] + end


def _updated(model: Model, changes: Mapping[str, Any]) -> Model:
    """As `temporary_settings` does, but without reading and validating every setting again."""
    sections = {
        name: _updated(section, change)
        for name, change in changes.items()
        if isinstance(section := getattr(model, name), BaseModel)
    }
    return model.model_copy(update={**changes, **sections})


def _check_connection() -> None:
    """Fail now, rather than after Prefect's minute of retries."""
    with get_client({"timeout": 10}, sync_client=True) as client:
        client.read_flows(limit=1)


def _drain() -> None:
    # On a thread, because beside a notebook's event loop these return coroutines and do not wait.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(internals.send_pending_records).result()


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    """Keep a logger off the console. The logs of runs still reach the server."""
    logger = logging.getLogger(name)
    sink = logging.NullHandler()
    propagate, logger.propagate = logger.propagate, False
    logger.addHandler(sink)
    try:
        yield
    finally:
        logger.removeHandler(sink)
        logger.propagate = propagate
