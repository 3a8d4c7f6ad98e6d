"""Prefect's API as an application, and the loop that serves it, for the server's process."""

import asyncio
import base64
import hmac
import importlib
import os
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI, Request, Response
from prefect.server.api import admin, artifacts, events, flow_runs, flows, logs, task_runs
from prefect.server.services.task_run_recorder import TaskRunRecorder
from prefect.server.utilities.server import PrefectRouter
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import configure_mappers
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A service manager signals all processes at once, but the parent still has to record."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        yield


def whole() -> FastAPI:
    """Prefect's server as `prefect server start` runs it, with the UI."""
    from prefect.server.api.server import create_app

    return create_app()


def for_one_run() -> FastAPI:
    """Prefect's own routes for recording a run. The rest is slow to start and to stop."""
    api = FastAPI(openapi_url=None, exception_handlers={OperationalError: _try_again})
    for module in (flows, flow_runs, task_runs, artifacts, logs, events, admin):
        api.router.routes += module.router.routes  # include_router would build each one again.
    app = FastAPI(openapi_url=None, lifespan=_recording_task_runs)
    app.mount("/api", _with_password(api, os.environ["PREFECT_SERVER_API_AUTH_STRING"]))
    _warm_up()
    return app


def serve(
    app: FastAPI, listener: socket.socket, ready: Callable[[], None], stopping: threading.Event
) -> None:
    """Answer requests until `stopping` is set, then finish the ones in hand."""
    server = _Server(uvicorn.Config(app, lifespan="off", log_level="warning"))

    async def run() -> None:
        async with app.router.lifespan_context(app), asyncio.TaskGroup() as group:
            serving = group.create_task(server.serve([listener]))
            ready()
            await asyncio.to_thread(stopping.wait)
            # uvicorn's own shutdown polls, which costs every run up to a third of a second.
            if unfinished := server.server_state.tasks:
                await asyncio.wait(unfinished, timeout=1)
            serving.cancel()

    asyncio.run(run())


def _warm_up() -> None:
    """Do now, while the parent is still importing, what the first request would wait for."""
    configure_mappers()
    # Setting a state imports the whole API for one helper. Its other routes need not be built.
    PrefectRouter.add_api_route = lambda *_, **__: None  # type: ignore[method-assign]
    importlib.import_module("prefect.server.api.server")


@asynccontextmanager
async def _recording_task_runs(app: FastAPI) -> AsyncIterator[None]:
    recorder = TaskRunRecorder()  # type: ignore[no-untyped-call]
    recording = asyncio.create_task(recorder.start())
    await recorder.started_event.wait()
    yield
    await recorder.stop()
    await recording  # It writes what it still holds as it ends.


def _with_password(app: ASGIApp, password: str) -> ASGIApp:
    expected = b"Basic " + base64.b64encode(password.encode())

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "").encode()
        answer = app if hmac.compare_digest(given, expected) else Response(status_code=401)
        await answer(scope, receive, send)

    return guarded


async def _try_again(request: Request, error: Exception) -> Response:
    """Another run's server may have locked the database. Prefect's client retries a 503."""
    return Response(status_code=503, headers={"Retry-After": "0.2"})
