"""Reading and validating a clean CSV, against a bare `pandas.read_csv`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from knnflow.config.settings import TableSettings

from benchmarks.harness import median_seconds, print_table
from knnflow.dataset.sources import fetch
from knnflow.dataset.table import read_training_table

COLUMNS = 30
SIZES = (100_000, 1_000_000)
MOST_AGAINST_PANDAS = 1.25


def write_table(path, rows):
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(10, 3, rows).round(4) for n in range(COLUMNS)}
    table = pa.table({**columns, "diagnosis": random.choice(["B", "M"], rows)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def read(path):
    """All that `train` does before it selects features: hash, read, assign roles, validate."""
    settings = TableSettings()
    return read_training_table(fetch([str(path)], settings.download, path.parent), settings)


def measure(path, rows):
    write_table(path, rows)
    expected = pd.read_csv(path).drop(columns="diagnosis")
    np.testing.assert_array_equal(read(path).cases.values, expected)
    contenders = {"knnflow": lambda: read(path), "pandas": lambda: pd.read_csv(path)}
    return median_seconds(contenders, repeats=3)


def main():
    with tempfile.TemporaryDirectory() as folder:
        seconds = {rows: measure(Path(folder) / "table.csv", rows) for rows in SIZES}
    print_table(
        ["Table", "knnflow", "pandas.read_csv", "Ratio"],
        (
            [f"{rows:,} x {COLUMNS}", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"]
            for rows, (ours, theirs) in ((rows, s.values()) for rows, s in seconds.items())
        ),
    )
    small, large = (seconds[rows] for rows in SIZES)
    verdict = "met" if large["knnflow"] <= MOST_AGAINST_PANDAS * large["pandas"] else "missed"
    print(f"\nThe target, a ratio of at most {MOST_AGAINST_PANDAS} on the larger, is {verdict}.")
    print(f"Ten times the rows take {large['knnflow'] / small['knnflow']:.1f} times as long.")


if __name__ == "__main__":
    main()
