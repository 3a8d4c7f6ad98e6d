"""How often the promotion check holds an honest update, and whether it holds each bad export."""

import tempfile

import pandas as pd

import knnflow
from benchmarks.exports import BAD_EXPORTS, LIVE, STAYS, clinic
from benchmarks.harness import print_table

MONTHS = 40


def appended():
    table = clinic(150, seed=100)
    for month in range(MONTHS + 1):
        yield table
        table = pd.concat([table, clinic(30, seed=101 + month, first_id=len(table))])


def replaced():
    return (clinic(150, seed=200 + month) for month in range(MONTHS + 1))


def held(tables):
    """How many of the tables after the first are held, when trained in turn."""
    with tempfile.TemporaryDirectory() as store:
        first, *later = [knnflow.train(table, store=store).status for table in tables]
    assert first == "promoted"
    return later.count("held")


def rows():
    yield "honest, 30 rows added each month", f"{held(appended())} of {MONTHS}"
    yield "honest, 150 fresh rows each month", f"{held(replaced())} of {MONTHS}"
    bad = [[STAYS if "outcome" in table else LIVE, table] for table, _ in BAD_EXPORTS.values()]
    yield "bad", f"{sum(map(held, bad))} of {len(bad)}"


def main():
    print_table(["Exports", "Held"], rows())


if __name__ == "__main__":
    main()
