"""Serve the training flow on a schedule."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import cast
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType
from slugify import slugify

from knnflow.config import paths
from knnflow.config.training import Settings
from knnflow.dataset import sources
from knnflow.errors import InputError, KnnflowError
from knnflow.flows import served
from knnflow.flows.parameters import parameters_for, with_anchored_sources
from knnflow.flows.training import training
from knnflow.server import client, dead_runs, home, process, webhook
from knnflow.server.environment import users_api_url, variables


@dataclass(frozen=True)
class News:
    """How a flow run ended, or what keeps the schedule from running."""

    state: str
    message: str


@dataclass(frozen=True)
class Deployment:
    """A registered schedule, on its own server or, with none, on the user's."""

    name: str
    id: UUID
    server: process.Server | None
    api: SyncPrefectClient
    webhook: str | None

    def upcoming(self) -> list[datetime]:
        """The times of the runs that the server has scheduled, missed ones included."""
        runs = self.api.get_scheduled_flow_runs_for_deployments([self.id])
        return [run.next_scheduled_start_time for run in runs if run.next_scheduled_start_time]

    def serve(self) -> Iterator[News]:
        """Run what comes due, for ever. An outage of the user's server is told once and sat out."""
        wait = self.server.watch if self.server else time.sleep
        planned, down = datetime.now(UTC), False
        while True:
            try:
                with client.explained_faults():
                    if abs(datetime.now(UTC) - planned) > served.LOOK_AHEAD / 2:
                        served.plan_ahead(self.api, self.id)
                        planned = datetime.now(UTC)
                    with suppress(ObjectNotFound):  # A run can be deleted in the UI at any time.
                        yield from self._run_if_due()
                down = False
            except ObjectNotFound:
                raise KnnflowError(f"The deployment {self.name} was deleted in Prefect.") from None
            except KnnflowError as error:
                if not down:
                    yield News("Waiting", str(error))
                down = True
            wait(served.POLL_SECONDS)

    def close_dead_runs(self) -> None:
        """Close this deployment's unfinished runs and, on this home's server, any dead ones."""
        dead_runs.close_runs_of(self.id)
        if self.server:
            dead_runs.close_dead_runs()

    def _run_if_due(self) -> Iterator[News]:
        if (run := served.next_due(self.api, self.id)) is None:
            return
        self.close_dead_runs()
        with dead_runs.alive():
            if not served.claim(self.api, run):
                return
            served.execute(self.api, run.id)
        state = self.api.read_flow_run(run.id).state
        assert state is not None
        yield News(state.name or "", state.message or "")
        if state.is_crashed() and self.webhook:  # The flow tells of every other bad end itself.
            event = {"deployment": self.name, "status": "crashed", "flow_run": run.name}
            if warning := webhook.notify(self.webhook, event):
                yield News("Warning", warning)


@contextmanager
def deployed(settings: Settings, store: Path, when: Schedule, port: int) -> Iterator[Deployment]:
    """Check the sources, start a server unless the user has one, and register the schedule."""
    _refuse_secrets(settings)
    settings = with_anchored_sources(settings)
    name = _deployment_name(settings, store)
    with (
        _only_one(name),
        variables(settings.environment()),
        nullcontext() if users_api_url() else process.with_ui(port) as server,
    ):
        sources.fetch(
            settings.sources, settings.download, paths.downloads(store), settings.read.query
        )
        with client.connected(server), get_client(sync_client=True) as api:
            registered = _register(name, settings, store, when)
            served.plan_ahead(api, registered)
            address = f"{training.name}/{name}"
            deployment = Deployment(address, registered, server, api, settings.notify.webhook)
            deployment.close_dead_runs()
            yield deployment


def _refuse_secrets(settings: Settings) -> None:
    if settings.has_secrets:
        raise InputError(
            "A source's address has a login or a query, and Prefect stores a schedule's settings "
            "in clear. Put each such value in an environment variable and write ${VARIABLE} in "
            "its place, with the address in single quotes."
        )


def _deployment_name(settings: Settings, store: Path) -> str:
    """One deployment for each line of runs in each store, whatever its timing."""
    line = settings.name or settings.target or settings.sources[0]
    digest = hashlib.sha256(repr((line, str(store.resolve()))).encode()).hexdigest()
    return f"{slugify(Path(line).stem, max_length=40) or 'model'}-{digest[:6]}"


@contextmanager
def _only_one(name: str) -> Iterator[None]:
    try:
        held = FileLock(home.folder("schedules") / name, blocking=False).acquire()
    except Timeout:
        raise InputError(
            f"The schedule {name} is already being served for this store. Stop that one first, "
            "or give this one another --name."
        ) from None
    with held:
        yield


def _register(name: str, settings: Settings, store: Path, when: Schedule) -> UUID:
    deployment = RunnerDeployment.from_flow(
        training,
        name,
        schedule=when,
        parameters=parameters_for(training, settings, store),
        description="Registered by `knnflow schedule`, and served for as long as that runs.",
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return cast(UUID, deployment.apply())
