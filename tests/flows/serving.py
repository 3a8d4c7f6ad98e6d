"""Driving the commands that keep running, as someone at their terminal does."""

import signal
from pathlib import Path

from tests.server.support import (
    PATIENCE,
    are_gone,
    descendants,
    free_port,
    interrupt,
    running,
    until,
)
from tests.tables import QUICK

YEARLY = ("--cron", "0 0 1 1 *")


def schedule(*arguments):
    return running("-m", "knnflow", "schedule", *arguments, *QUICK, "--port", free_port())


def introduction(process):
    """What a serving command prints before it serves, by label."""
    lines = []
    while not (line := process.stdout.readline()).startswith("Press Ctrl-C"):
        assert line, process.stderr.read()
        lines.append(line)
    return {line[:10].strip(): line[12:].strip() for line in lines}


def next_state(process):
    """The state in the next line of news, which follows a date, a time and a zone."""
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.split()[3].rstrip(".")


def run_process(schedule):
    """Wait until the schedule has started a run's process, and return that."""
    return until(lambda: descendants(schedule, "knnflow.flows.served_run"))[-1]


def stop(process, how=signal.SIGTERM):
    others = descendants(process)
    interrupt(process, how)
    assert process.wait(PATIENCE) == 0
    until(lambda: are_gone(others))


def export(table, name):
    table.to_csv("draft", index=False)
    Path("exports").mkdir(exist_ok=True)
    Path("draft").replace(f"exports/{name}.csv")
