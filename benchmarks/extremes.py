"""The widest, the most varied and the longest tables, against peers."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import knnflow, peer, predicting, race
from benchmarks.harness import print_table
from benchmarks.tables import mixed_cohort, population, write_csv

COHORT_ROWS = 100_000


def genes():
    noise = np.random.default_rng(0).normal(size=(200, 19_980)).round(3)
    return pd.concat([pd.DataFrame(noise).add_prefix("gene"), population(200, 20)], axis=1)


def many_classes():
    table = population(30_000, 20, classes=300)
    centres = np.random.default_rng(0).normal(size=(300, 20))
    table.iloc[:, :-1] = (table.iloc[:, :-1] + centres[table["diagnosis"].factorize()[0]]).round(4)
    return table


def whole_commands(folder):
    def train(name, file):
        shutil.rmtree(folder / name, ignore_errors=True)
        knnflow(folder / name, "train", file)

    for name, table in (("200 x 20,000", genes()), ("300 classes x 30,000", many_classes())):
        file = write_csv(table, folder / f"{name}.csv")
        ours, theirs = partial(train, name, file), partial(peer, "nested", file)
        yield race(f"`train`, {name}", ours, "a nested search", theirs, 3)
    file = write_csv(mixed_cohort(COHORT_ROWS), folder / "cohort.csv")
    trainings = {
        "`train`, 100,000 mixed": partial(train, "cohort", file),
        "`retrain`, 100,000 mixed": partial(knnflow, folder / "cohort", "retrain", "--force"),
    }
    for what, ours in trainings.items():
        yield race(what, ours, "a CatBoost fit", partial(peer, "catboost", file), 3)
    cases = write_csv(mixed_cohort(COHORT_ROWS, seed=1), folder / "cases.csv")
    what = "`predict`, 100,000 on 100,000 mixed"
    yield predicting(what, folder, folder / "cohort", file, cases, 3, "fit-encoded", agreement=0.6)


def main():
    with tempfile.TemporaryDirectory() as name:
        print_table(
            ["Command", "Against", "Ours, s", "Theirs, s", "Ratio"], whole_commands(Path(name))
        )


if __name__ == "__main__":
    main()
