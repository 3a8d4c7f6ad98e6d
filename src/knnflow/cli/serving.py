"""The commands that keep running: `schedule` and `ui`."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from knnflow.cli.options import TrainingOptions
from knnflow.cli.output import say, say_unbroken
from knnflow.config import paths

if TYPE_CHECKING:
    from knnflow.flows.schedule import Deployment
    from knnflow.server.process import Server

PORT = 4200
KINDS = {
    "pattern": "a pattern, expanded afresh for each run",
    "file": "a fixed file; to take in new files, give a pattern in quotes",
    "url": "an address, checked for changes at each run",
    "database": "a database, queried afresh for each run",
    "built-in": "a built-in table",
}


def schedule(
    *sources: str,
    options: TrainingOptions | None = None,
    cron: str | None = None,
    every: str | None = None,
    timezone: str | None = None,
    port: int = PORT,
) -> None:
    """Retrain on a schedule, with Prefect's UI, until stopped.

    Parameters
    ----------
    sources
        Files, patterns in quotes, addresses or built-in tables, read afresh for each run.
    cron
        When to run, such as "0 2 * * *" for 02:00 daily.
    every
        How often to run, such as 30s, 12h or 7d.
    timezone
        The zone of the run times, such as Europe/Berlin. By default, this machine's.
    port
        The loopback port of Prefect's server and UI.
    """
    with _until_stopped():
        from knnflow.dataset.sources import anchored, kind
        from knnflow.flows.timing import timing

        options = options or TrainingOptions()
        settings, when = options.settings(sources), timing(cron, every, timezone)
        zone = ZoneInfo(str(when.timezone))

        from knnflow.flows.schedule import deployed

        with deployed(settings, paths.store_root(options.store), when, port) as deployment:
            for source in settings.sources:
                _labelled("Source", f"{anchored(source)} ({KINDS[kind(source)]})")
            _introduce(deployment, zone)
            for news in deployment.serve():
                _labelled(_stamp(datetime.now(zone)), f"{news.state}. {news.message}".strip())


def ui(*, port: int = PORT) -> None:
    """Show past flow runs, their tasks and artifacts in Prefect's UI, until stopped.

    Parameters
    ----------
    port
        The loopback port of Prefect's server and UI.
    """
    from knnflow.server import process
    from knnflow.server.environment import users_api_url

    if users_api_url():
        say("Runs are recorded on the server at PREFECT_API_URL, so open that server's UI.")
        say("Unset PREFECT_API_URL to see the runs that were recorded on this machine.")
        return
    with _until_stopped(), process.with_ui(port) as server:
        _show_address(server)
        say("Press Ctrl-C to stop.")
        server.watch()


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM are how these commands are meant to end."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _introduce(deployment: "Deployment", zone: tzinfo) -> None:
    if deployment.server:
        _show_address(deployment.server)
    else:
        _labelled("Prefect", "the server at PREFECT_API_URL")
    now, times = datetime.now(UTC), deployment.upcoming()
    ahead = [_stamp(time.astimezone(zone)) for time in times if time > now][:3]
    catch_up = ["now, to catch up"] if times and times[0] <= now else []
    _labelled("Next runs", "; ".join(catch_up + ahead) or "none: the schedule is paused in Prefect")
    _labelled("Run now", _run_now(deployment))
    say("Press Ctrl-C to stop.")


def _show_address(server: "Server") -> None:
    from knnflow.server import home

    _labelled("Prefect UI", server.url)
    # Anything but a terminal may be a service's log, which others can read.
    shown = f"{server.password} (kept in" if sys.stdout.isatty() else "(kept in"
    _labelled("Password", f"{shown} {home.password_file()})")


def _run_now(deployment: "Deployment") -> str:
    """A shell command that starts a run. It names Python, since `prefect` may not be on PATH."""
    from knnflow.server import home
    from knnflow.server.environment import LOOPBACK

    words = ["DO_NOT_TRACK=1"]
    if deployment.server:
        words += [
            f"no_proxy={LOOPBACK}",
            f"PREFECT_API_URL={deployment.server.url}/api",
            f'PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(home.password_file()))})"',
        ]
    command = [sys.executable, "-m", "prefect", "deployment", "run", deployment.name]
    return " ".join([*words, shlex.join(command)])


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S %Z}"


def _labelled(label: str, text: str) -> None:
    say_unbroken(f"{label:<10}  {text}")
