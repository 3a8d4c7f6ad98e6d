"""Timing and printing, shared by the benchmarks."""

import os
import statistics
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
