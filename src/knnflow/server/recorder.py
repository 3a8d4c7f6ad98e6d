"""Give one run of a flow somewhere to be recorded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from knnflow.server import process
from knnflow.server.environment import import_prefect, users_api_url


@dataclass(frozen=True)
class Recorder:
    """Where a run will be recorded: on a private server or, with none, on the user's."""

    server: process.Server | None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Wait for the server, and record there the flows that this block runs."""
        if _inside_run():
            yield
            return
        import_prefect()
        from knnflow.server import client, dead_runs

        with client.connected(self.server.address if self.server else None):
            if self.server:
                dead_runs.close_dead_runs()
            with dead_runs.alive():
                yield


@contextmanager
def recording() -> Iterator[Recorder]:
    """Start a private server, unless the user has one, and return without waiting for it.

    Import the flow inside the block and before connecting, so that both start at once:

        with recording() as record:
            from knnflow.flows.training import training

            with record.connected():
                training({"sources": ["iris"]})
    """
    if users_api_url() or _inside_run():
        yield Recorder(None)
    else:
        with process.for_one_run() as server:
            yield Recorder(server)


def _inside_run() -> bool:
    context = sys.modules.get("prefect.context")
    return bool(context and (context.FlowRunContext.get() or context.TaskRunContext.get()))
