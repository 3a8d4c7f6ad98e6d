"""Prefect's API as an application, and the loop that serves it, for the server's process."""

import asyncio
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI, Request, Response
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import configure_mappers
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from knnflow.server import internals
from knnflow.server.password import has_password


class _Server(uvicorn.Server):
    """A web server that ends only when its parent says so."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """A service manager signals all processes at once, but the parent still has to record."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        yield


def whole() -> FastAPI:
    """Prefect's server with its UI, and the runs' reports."""
    from knnflow.server import reports

    app = internals.whole_server()
    app.router.routes.insert(0, reports.route())  # The UI would answer for any other address.
    return app


def for_one_run() -> FastAPI:
    """Prefect's own routes for recording a run. The rest is slow to start and to stop."""
    api = FastAPI(openapi_url=None, exception_handlers={OperationalError: _try_again})
    api.router.routes += internals.recording_routes()  # include_router would build each one again.
    app = FastAPI(openapi_url=None, lifespan=internals.recording_task_runs)
    app.mount("/api", _with_password(api))
    configure_mappers()  # Now, while the parent is still importing, and not at the first request.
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


def _with_password(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app if has_password(Headers(scope=scope)) else Response(status_code=401)
        await answer(scope, receive, send)

    return guarded


async def _try_again(request: Request, error: Exception) -> Response:
    """Another run's server may have locked the database. Prefect's client retries a 503."""
    return Response(status_code=503, headers={"Retry-After": "0.2"})
