"""One case through a loaded model, as an application asks, and the memory of explanations."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

import knnflow
from benchmarks.harness import TABLES, median_seconds, peak_gigabytes, print_table
from benchmarks.peers import encoded, scaled_knn
from knnflow.dataset.sources.builtin import BUILT_IN

CASES, REPEATS = 50, 15
WIDE_ROWS, WIDE_COLUMNS = 1_400, 400


def pipeline_for(features):
    """The leanest that can take the table: no imputer or encoder unless it has categories."""
    if features.select_dtypes(exclude="number").empty:
        return scaled_knn()
    return encoded(KNeighborsClassifier())


def one_case(name, table, target, store):
    training, new = table[CASES:], table[:CASES].drop(columns=target)
    knnflow.train(training, target=target, name=name, store=store)
    model, features = knnflow.load(name, store), training.drop(columns=target)
    pipeline = pipeline_for(features).fit(features, training[target])
    cases = [new[row : row + 1].copy() for row in range(CASES)]
    contenders = {
        "ours": lambda: [model.predict(case) for case in cases],
        "theirs": lambda: [pipeline.predict_proba(case) for case in cases],
    }
    seconds = median_seconds(contenders, REPEATS)
    times = [f"{1000 * taken / CASES:.2f}" for taken in seconds.values()]
    return name, *times, f"{seconds['theirs'] / seconds['ours']:.2f}x"


def single_cases(store):
    cancer = pd.read_csv(io.BytesIO(BUILT_IN["wdbc"].as_csv()))
    yield one_case("breast cancer", cancer.drop(columns="id", errors="ignore"), "diagnosis", store)
    for name in ("gbsg", "support2"):
        yield one_case(name, pd.read_csv(TABLES / "cohorts" / f"{name}.csv"), "outcome", store)


def explaining(folder):
    random = np.random.default_rng(0)

    def wide(rows):
        table = pd.DataFrame(random.normal(size=(rows, WIDE_COLUMNS)).round(2)).add_prefix("x")
        return table.assign(outcome=table.sum(axis=1) + random.normal(0, 5, rows) > 0)

    settings = {"search": {"spaces": "standard", "min_correlations": 0, "k": 45}}
    knnflow.train(wide(WIDE_ROWS), target="outcome", store=folder / "wide", settings=settings)
    for rows in (WIDE_ROWS, 10 * WIDE_ROWS, 50 * WIDE_ROWS):
        wide(rows).to_csv(cases := folder / "cases.csv", index=False)
        command = ("-m", "knnflow", "predict", cases, "--store", folder / "wide")
        yield f"{rows:,}", *(f"{peak_gigabytes(*command, *o):.2f}" for o in ([], ["--explain"]))


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = ["One case of", "Ours, ms", "A scikit-learn pipeline, ms", "Ratio"]
        print_table(header, single_cases(Path(folder) / "artifacts"))
        header = [f"Cases of {WIDE_COLUMNS} columns", "`predict`, GB", "With `--explain`, GB"]
        print_table(header, explaining(Path(folder)))


if __name__ == "__main__":
    main()
