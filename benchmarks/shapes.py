"""Every command and Python entry point on awkward tables, at a usual size and at ten times it."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import knnflow
from benchmarks.harness import print_table, python
from benchmarks.tables import mixed_cohort, population, write_csv


def wide(scale):
    noise = np.random.default_rng(0).normal(size=(300, 200 * scale - 10)).round(3)
    return pd.concat([pd.DataFrame(noise).add_prefix("gene"), population(300, 10)], axis=1)


def many_classes(scale):
    table = population(3_000 * scale, 12, classes=100)
    return table.assign(x0=table["x0"] + table["diagnosis"].factorize()[0] / 4)


def heavy_ties(scale):
    table = population(20_000 * scale, 4)
    return (table.iloc[:, :-1] > 0).astype(int).assign(diagnosis=table["diagnosis"])


def categories(scale):
    table = population(5_000 * scale, 20)
    words = table.iloc[:, :18].round().astype(int).map(lambda code: f"level {code}")
    return words.join(table.iloc[:, 18:])


def many_groups(scale):
    table = population(10_000 * scale, 10)
    return table.assign(patient_id=[f"P{row // 3}" for row in range(len(table))])


def amounts(scale):
    table = mixed_cohort(5_000 * scale)
    days = table["lab0"] * table["lab4"] + np.random.default_rng(0).exponential(size=len(table))
    return table.assign(diagnosis=days.round(1))


SHAPES = {
    "300 rows, 200 columns": wide,
    "100 classes, 3,000 rows": many_classes,
    "4 yes/no columns, 20,000 rows": heavy_ties,
    "18 of 20 columns categories, 5,000 rows": categories,
    "3 rows a patient, 10,000 rows": many_groups,
    "An amount, 50 mixed columns, 5,000 rows": amounts,
}


def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def seconds(table, folder):
    file, some = write_csv(table, folder / "table.csv"), write_csv(table[:200], folder / "some.csv")
    features, labels = (
        table.drop(columns=["diagnosis", "patient_id"], errors="ignore"),
        table["diagnosis"],
    )
    numbers = pd.get_dummies(features).fillna(0).to_numpy(float)
    kind = "KNNRegressor" if labels.dtype == float else "KNNClassifier"
    plain, tuned = getattr(knnflow, kind), getattr(knnflow, f"{kind}CV")

    def command(*arguments):
        return lambda: python("-m", "knnflow", *arguments, "--store", folder / "store")

    def both_runs():
        return [run["run_id"] for run in json.loads(command("runs", "--json")())]

    found = {
        "validate": timed(command("validate", file)),
        "train": timed(command("train", file)),
        "retrain": timed(command("retrain", "--force")),
        "unchanged": timed(command("retrain")),
        "predict": timed(command("predict", file)),
        "explain 200": timed(command("predict", some, "--explain", "--json")),
        "evaluate": timed(command("evaluate", file)),
        "verify": timed(command("verify")),
        "load, predict": timed(lambda: knnflow.load(store=folder / "store").predict(table)),
        "CV": timed(lambda: tuned().fit(features, labels, table.get("patient_id"))),
        "plain": timed(lambda: plain().fit(numbers, labels).predict(numbers)),
    }
    runs = both_runs()
    others = [
        ["show"],
        ["report"],
        ["compare", *runs],
        ["rollback"],
        ["promote", runs[0]],
        ["prune", "--keep=1"],
    ]
    return found | {"slowest other": max(timed(command(*arguments)) for arguments in others)}


def main():
    knnflow.KNNClassifierCV().fit(np.eye(8), [0, 1] * 4)  # Imports are not what is timed here.
    found = {}
    for name, shape in SHAPES.items():
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                found.setdefault(name, []).append(seconds(shape(scale), Path(folder)))
            print(f"{name}, x {scale}: {sum(found[name][-1].values()):.0f} s", file=sys.stderr)
    entries = list(found[next(iter(SHAPES))][0])
    rows = (
        [entry, *(f"{one[entry]:.2f} / {ten[entry]:.2f}" for one, ten in found.values())]
        for entry in entries
    )
    print_table(["Seconds, usual / ten times", *SHAPES], rows)


if __name__ == "__main__":
    main()
