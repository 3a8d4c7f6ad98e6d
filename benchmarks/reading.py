"""Reading and validating a clean CSV, against a bare `pandas.read_csv`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import median_seconds, print_table
from benchmarks.tables import population, write_csv
from knnflow.config.settings import TableSettings
from knnflow.dataset.sources import fetch
from knnflow.dataset.table import read_training_table

COLUMNS = 30
SIZES = (100_000, 1_000_000)
MOST_AGAINST_PANDAS = 1.25


def measure(path, rows):
    """Hashing the file belongs to fetching it, so it is timed apart from reading and validating."""
    write_csv(population(rows, COLUMNS), path)
    settings = TableSettings()
    contenders = {
        "hashing": lambda: fetch([path], settings.download, path.parent),
        "knnflow": lambda: read_training_table(sources, settings),
        "pandas": lambda: pd.read_csv(path),
    }
    sources = contenders["hashing"]()
    expected = contenders["pandas"]().drop(columns="diagnosis")
    np.testing.assert_array_equal(contenders["knnflow"]().cases.values, expected)
    return median_seconds(contenders, repeats=5)


def table_row(rows, seconds):
    times = [f"{taken:.2f} s" for taken in seconds.values()]
    return [f"{rows:,} x {COLUMNS}", *times, f"{seconds['knnflow'] / seconds['pandas']:.2f}"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        seconds = {rows: measure(Path(folder) / "table.csv", rows) for rows in SIZES}
    header = ["Table", "Hashing", "Reading and validating", "pandas.read_csv", "Ratio"]
    print_table(header, [table_row(rows, seconds[rows]) for rows in SIZES])
    small, large = (seconds[rows] for rows in SIZES)
    verdict = "met" if large["knnflow"] <= MOST_AGAINST_PANDAS * large["pandas"] else "missed"
    print(f"\nThe target, a ratio of at most {MOST_AGAINST_PANDAS} on the larger, is {verdict}.")
    print(f"Ten times the rows take {large['knnflow'] / small['knnflow']:.1f} times as long.")


if __name__ == "__main__":
    main()
