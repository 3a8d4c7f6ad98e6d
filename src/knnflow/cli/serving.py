"""The commands that keep running: `schedule` and `ui`, and `trigger`, which calls on a schedule."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, tzinfo
from types import FrameType
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from knnflow.cli.options import TrainingOptions
from knnflow.cli.output import say, say_unbroken
from knnflow.config import paths, shell

if TYPE_CHECKING:
    from knnflow.flows.schedule import Deployment
    from knnflow.server.process import Server

# SIGBREAK is Ctrl-Break, with which one Windows program asks another to stop.
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGBREAK")]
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
    port: int = paths.UI_PORT,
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
            with _asked_to_stop() as is_stopping:
                _introduce(deployment, zone, port)
                for update in deployment.serve(is_stopping):
                    line = f"{update.state}. {update.message}".strip()
                    _labelled(_stamp(datetime.now(zone)), line)


def trigger(name: str, /, *, port: int = paths.UI_PORT) -> None:
    """Have a running schedule start a run now.

    Parameters
    ----------
    name
        The schedule's name, as `knnflow schedule` prints it after "Run now".
    port
        The schedule's port.
    """
    from knnflow.flows.trigger import start_run

    start_run(name, port)
    say(f"The schedule {name} will start a run. It prints how the run ends.")


def ui(*, port: int = paths.UI_PORT) -> None:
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
        from knnflow.server.recorder import Recorder

        with Recorder(server).connected():  # Which closes the runs that were killed.
            _show_address(server)
        say("Press Ctrl-C to stop.")
        while True:
            server.watch(1)  # On Windows, Ctrl-C does not interrupt a wait.


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM are how these commands are meant to end."""
    with _on_stop_signals(signal.default_int_handler), suppress(KeyboardInterrupt):
        yield


@contextmanager
def _asked_to_stop() -> Iterator[Callable[[], bool]]:
    """Only note the first signal, so that a run's end is still recorded and posted."""
    received: list[int] = []

    def note(number: int, frame: FrameType | None) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    with _on_stop_signals(note):
        yield lambda: bool(received)


@contextmanager
def _on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _introduce(deployment: "Deployment", zone: tzinfo, port: int) -> None:
    if deployment.server:
        _show_address(deployment.server)
    else:
        _labelled("Prefect", "the server at PREFECT_API_URL")
    now, times = datetime.now(UTC), deployment.upcoming()
    ahead = [_stamp(time.astimezone(zone)) for time in times if time > now][:3]
    catch_up = ["now, to catch up"] if times and times[0] <= now else []
    _labelled("Next runs", "; ".join(catch_up + ahead) or "none: the schedule is paused in Prefect")
    where = [] if port == paths.UI_PORT or not deployment.server else ["--port", str(port)]
    _labelled("Run now", shell.command("trigger", deployment.name, *where))
    say("Press Ctrl-C to stop.")


def _show_address(server: "Server") -> None:
    from knnflow.server import home

    _labelled("Prefect UI", server.url)
    # Anything but a terminal may be a service's log, which others can read.
    shown = f"{server.password} (kept in" if sys.stdout.isatty() else "(kept in"
    _labelled("Password", f"{shown} {home.password_file()})")


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S %Z}"


def _labelled(label: str, text: str) -> None:
    say_unbroken(f"{label:<10}  {text}")
