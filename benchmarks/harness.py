"""Timing and printing, shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

TABLES = Path(os.environ.get("KNNFLOW_TABLES", Path(__file__).parents[2] / "shared" / "data"))


def need_tables():
    if not TABLES.is_dir():
        print("Skipped: this needs the public tables. Set KNNFLOW_TABLES to their folder.")
        sys.exit()


def median_seconds(contenders, repeats):
    """Time the contenders in turns, so that a busy moment falls on all of them alike."""
    seconds = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def print_table(header, rows):
    """Print a Markdown table. `rows` may be a generator, whose rows then appear as they come."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)


def python(*arguments):
    """Run Python to its end, and return what it printed."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, (arguments, done.stderr)
    return done.stdout


def peak_gigabytes(*arguments):
    """The most memory that a Python process and its children hold at once."""
    process, peak = (
        psutil.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ),
        0,
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(0.01)
    assert process.returncode == 0, arguments
    return peak / 1e9
