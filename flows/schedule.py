"""Serve the training flow on a schedule."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import cast
from uuid import UUID

from filelock import FileLock, Timeout
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType
from slugify import slugify

from knnflow.config import paths
from knnflow.config.training import Settings
from knnflow.dataset import sources
from knnflow.errors import InputError, KnnflowError
from knnflow.flows import notices, served
from knnflow.flows.parameters import parameters_for, with_anchored_sources
from knnflow.flows.training import training
from knnflow.server import client, dead_runs, home, process
from knnflow.server.environment import OWN_SERVER, users_api_url, variables


@dataclass(frozen=True)
class Update:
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
    settings: Settings
    store: Path

    def upcoming(self) -> list[datetime]:
        """The times of the runs that the server has scheduled, missed ones included."""
        runs = self.api.get_scheduled_flow_runs_for_deployments([self.id])
        return [run.next_scheduled_start_time for run in runs if run.next_scheduled_start_time]

    def serve(self, is_stopping: Callable[[], bool]) -> Iterator[Update]:
        """Run what comes due. An outage of the user's server is told once and sat out."""
        wait = self.server.watch if self.server else time.sleep
        yield from self._post_last_crash()
        planned, down = datetime.now(UTC), False
        while not is_stopping():
            try:
                with client.explained_faults():
                    if abs(datetime.now(UTC) - planned) > served.LOOK_AHEAD / 2:
                        served.plan_ahead(self.api, self.id)
                        planned = datetime.now(UTC)
                    with suppress(ObjectNotFound):  # A run can be deleted in the UI at any time.
                        yield from self._run_if_due(is_stopping)
                down = False
            except ObjectNotFound:
                raise KnnflowError(f"The deployment {self.name} was deleted in Prefect.") from None
            except KnnflowError as error:
                if not down:
                    yield Update("Waiting", str(error))
                down = True
            if not is_stopping():
                wait(served.POLL_SECONDS)

    def _run_if_due(self, is_stopping: Callable[[], bool]) -> Iterator[Update]:
        for closed in dead_runs.close_runs_of(self.api, self.id):
            yield from self._ended(closed)
        if (run := served.next_due(self.api, self.id)) is None:
            return
        own_server = {OWN_SERVER: "1"} if self.server else {}
        if self.server:
            dead_runs.close_dead_runs()
        with dead_runs.alive():
            if not served.claim(self.api, run):
                return
            # A form whose store is left empty then means this one.
            environment = {"KNNFLOW_STORE": str(self.store), **own_server}
            served.execute(self.api, run.id, environment, is_stopping)
        yield from self._ended(run.id)

    def _ended(self, run: UUID) -> Iterator[Update]:
        warnings = self._post_crash(run)  # The flow posts every other bad end itself.
        state = self.api.read_flow_run(run).state
        assert state is not None
        yield from (Update(state.name or "", state.message or ""), *warnings)

    def _post_last_crash(self) -> Iterator[Update]:
        """The schedule may have been killed along with that run, and so have told nobody."""
        where = {"deployment_id": {"any_": [self.id]}, "state": {"type": {"any_": ["CRASHED"]}}}
        for run in self.api.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(where),
            sort=FlowRunSort.START_TIME_DESC,
            limit=1,
        ):
            yield from self._post_crash(run.id)

    def _post_crash(self, run: UUID) -> list[Update]:
        warning = notices.post_crash(self.api, run, self.settings)
        return [Update("Warning", warning)] if warning else []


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
        address = server.address if server else None
        with client.connected(address), get_client(sync_client=True) as api:
            registered = _register(name, settings, store, when)
            served.plan_ahead(api, registered)
            dead_runs.close_runs_of(api, registered)
            if server:
                dead_runs.close_dead_runs()
            yield Deployment(name, registered, server, api, settings, store)


def _refuse_secrets(settings: Settings) -> None:
    if settings.has_secrets:
        raise InputError(
            "A source's address has a login or a query, and Prefect stores a schedule's settings "
            "in clear. Put each such value in an environment variable and write ${VARIABLE} in "
            "its place, with the address in single quotes."
        )


def _deployment_name(settings: Settings, store: Path) -> str:
    """One deployment for each lineage in each store, whatever its timing."""
    name = settings.name or settings.target or settings.sources[0]
    digest = hashlib.sha256(repr((name, str(store.resolve()))).encode()).hexdigest()
    return f"{slugify(Path(name).stem, max_length=40) or 'model'}-{digest[:6]}"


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
