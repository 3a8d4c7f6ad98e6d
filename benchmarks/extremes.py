"""The widest, the most varied and the longest tables, and a single case, against peers."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from benchmarks import peers
from benchmarks.commands import knnflow, peer, predicting, race
from benchmarks.harness import median_seconds, peak_gigabytes, print_table
from benchmarks.tables import mixed_cohort, population, write_csv
from knnflow import load

COHORT_ROWS, CALLS = 100_000, 200


def genes():
    noise = np.random.default_rng(0).normal(size=(200, 19_980)).round(3)
    return pd.concat([pd.DataFrame(noise).add_prefix("gene"), population(200, 20)], axis=1)


def many_classes():
    table = population(30_000, 20, classes=300)
    centres = np.random.default_rng(0).normal(size=(300, 20))
    table.iloc[:, :-1] = (table.iloc[:, :-1] + centres[table["diagnosis"].factorize()[0]]).round(4)
    return table


def whole_commands(folder):
    def train(name, table):
        file = write_csv(table, folder / f"{name}.csv")
        return file, partial(knnflow, folder / name, "train", file, "--force")

    for name, table in (("200 x 20,000", genes()), ("300 classes x 30,000", many_classes())):
        file, ours = train(name, table)
        yield race(f"`train`, {name}", ours, "a nested search", partial(peer, "nested", file), 3)
    file, ours = train("cohort", mixed_cohort(COHORT_ROWS))
    yield race("`train`, 100,000 mixed", ours, "a CatBoost fit", partial(peer, "catboost", file), 3)
    cases = write_csv(mixed_cohort(COHORT_ROWS, seed=1), folder / "cases.csv")
    what = "`predict`, 100,000 on 100,000 mixed"
    yield predicting(what, folder, folder / "cohort", file, cases, 3, "fit-encoded", agreement=0.6)


def one_case(folder):
    features, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    tables = {
        "breast cancer": (features.assign(diagnosis=np.where(benign, "B", "M")), peers.scaled_knn),
        "5,000 mixed rows": (mixed_cohort(5_000), peers.encoded_knn),
    }
    for name, (table, pipeline) in tables.items():
        knnflow(folder / name, "train", write_csv(table, folder / "table.csv"))
        labels = table.pop("diagnosis")
        ours, theirs = load(store=folder / name), pipeline().fit(table, labels)
        cases = [table[row : row + 1] for row in range(CALLS)]
        runs = {"ours": ours.predict, "theirs": theirs.predict_proba}
        seconds = median_seconds({n: partial(each, cases, run) for n, run in runs.items()}, 7)
        times = (f"{1000 * taken / CALLS:.2f}" for taken in seconds.values())
        yield name, *times, f"{seconds['theirs'] / seconds['ours']:.1f}x"


def each(cases, predict):
    for case in cases:
        predict(case)


def explaining(folder):
    for rows in (2_000, 20_000):
        cases = write_csv(mixed_cohort(rows, seed=1), folder / "cases.csv")
        options = (
            "--explain",
            "--output",
            folder / "out.csv",
            "--store",
            folder / "5,000 mixed rows",
        )
        yield f"{rows:,}", f"{peak_gigabytes('-m', 'knnflow', 'predict', cases, *options):.2f}"


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["One case", "Ours, ms", "A pipeline, ms", "Ratio"], one_case(folder))
        print_table(["Cases explained", "Peak memory, GB"], explaining(folder))
        print_table(["Command", "Against", "Ours, s", "Theirs, s", "Ratio"], whole_commands(folder))


if __name__ == "__main__":
    main()
