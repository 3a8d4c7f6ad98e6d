"""Timing and printing, shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLES = Path(os.environ.get("KNNFLOW_TABLES", Path(__file__).parents[2] / "shared" / "data"))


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


def python(*arguments, cwd=None):
    """Run Python to its end. Returns what it printed and its peak memory in GB."""
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as complaints:
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=cwd, stdout=printed, stderr=complaints)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        complaints.seek(0)
        assert process.returncode == 0, (command, complaints.read().decode())
        return printed.read().decode(), usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
