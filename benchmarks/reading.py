"""Reading and validating a clean table in each format, against only loading it into pandas."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from benchmarks.harness import median_seconds, print_table
from benchmarks.tables import write_csv
from knnflow.config.settings import TableSettings
from knnflow.dataset.sources import fetch
from knnflow.dataset.table import read_training_table

CASES = [
    ("csv", 100_000, 30),
    ("csv", 1_000_000, 30),
    ("csv", 200, 20_000),
    ("parquet", 1_000_000, 30),
    ("xlsx", 20_000, 30),
    ("sav", 100_000, 30),
]
WRITE_AND_LOAD = {
    "csv": (write_csv, pd.read_csv),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False, engine="xlsxwriter"),
        partial(pd.read_excel, engine="calamine"),
    ),
    "sav": (pyreadstat.write_sav, pd.read_spss),
}


def measurements(rows, columns):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
    return table.assign(diagnosis=random.choice(["B", "M"], rows))


def measure(folder, form, rows, columns):
    """Hashing the file belongs to fetching it, so it is timed apart from reading and validating."""
    write, load = WRITE_AND_LOAD[form]
    write(measurements(rows, columns), path := folder / f"table.{form}")
    settings = TableSettings()
    contenders = {
        "hashing": lambda: fetch([path], settings.download, folder),
        "knnflow": lambda: read_training_table(sources, settings),
        "pandas": lambda: load(path),
    }
    sources = contenders["hashing"]()
    expected = contenders["pandas"]().drop(columns="diagnosis")
    np.testing.assert_array_equal(contenders["knnflow"]().cases.values, expected)
    seconds = median_seconds(contenders, repeats=5)
    times = [f"{taken:.2f} s" for taken in seconds.values()]
    return [
        form,
        f"{rows:,} x {columns:,}",
        *times,
        f"{seconds['knnflow'] / seconds['pandas']:.2f}",
    ]


def main():
    header = ["Format", "Table", "Hashing", "Reading and validating", "pandas", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, (measure(Path(folder), *case) for case in CASES))


if __name__ == "__main__":
    main()
