"""Whole commands against whole scripts, from the start of the process to its end."""

import io
import itertools
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import peers
from benchmarks.harness import median_seconds, peak_gigabytes, print_table, python
from benchmarks.tables import population, write_csv
from knnflow.dataset.sources.builtin import BUILT_IN
from knnflow.store.run import REPORT, Run, with_manifest

LARGE, HUGE, STORED_RUNS = 100_000, 1_000_000, 1_000

peer = partial(python, peers.__file__)


def knnflow(store, *arguments):
    return python("-m", "knnflow", *arguments, "--store", store)


def race(what, ours, against, theirs, repeats):
    seconds = median_seconds({"ours": ours, "theirs": theirs}, repeats)
    times = [f"{taken:.2f}" for taken in seconds.values()]
    return what, against, *times, f"{seconds['theirs'] / seconds['ours']:.2f}x"


def predicting(what, folder, store, table, cases, repeats, job="fit", agreement=0.75):
    peer(job, table, folder / "model.pickle")
    ours, theirs = (
        partial(knnflow, store, "predict", cases),
        partial(peer, "predict", folder / "model.pickle", cases),
    )
    one, other = (pd.read_csv(io.StringIO(run()))["prediction"] for run in (ours, theirs))
    assert (one == other).mean() > agreement, "two models of one table should mostly agree"
    return race(what, ours, "a pickled pipeline", theirs, repeats)


def small(folder):
    store, table = folder / "small", folder / "wdbc.csv"
    train = partial(knnflow, store, "train", "--force")
    train()
    yield race("`train`", train, "GridSearchCV", partial(peer, "grid"), 5)
    table.write_bytes(BUILT_IN["wdbc"].as_csv())
    cases = Path(__file__).parents[1] / "data" / "wdbc_cases.csv"
    yield predicting("`predict`, 5 cases", folder, store, table, cases, 15)
    fill(store)
    for command in ("runs", "show"):
        what, importing = f"`{command}`, 1,000 runs", partial(python, "-c", "import pandas")
        yield race(what, partial(knnflow, store, command), "`import pandas`", importing, 15)


def fill(store):
    """Copies of a real run under new ids. Only the live one is asked for its large report."""
    run = Run(max(store.glob("wdbc/2*")))
    files = run.read_all() | {REPORT: b""}
    for number in range(STORED_RUNS - len(list(store.glob("wdbc/2*")))):
        copy = run.path.with_name(f"20200101-000000-{number:06x}")
        copy.mkdir()
        for name, content in with_manifest(
            run.manifest.model_copy(update={"run_id": copy.name}), files
        ).items():
            (copy / name).write_bytes(content)
    assert len(json.loads(knnflow(store, "runs", "--json"))) == STORED_RUNS


def large(folder, memory):
    tables = {rows: write_csv(population(rows), folder / f"{rows}.csv") for rows in (LARGE, HUGE)}

    def train(rows):
        shutil.rmtree(folder / str(rows), ignore_errors=True)
        printed = knnflow(folder / str(rows), "train", tables[rows], "--json")
        return json.loads(printed)["scores"]["accuracy"]["value"]

    assert train(LARGE) >= float(peer("cv", tables[LARGE])) - 0.01
    ours = partial(train, LARGE)
    yield race(
        "`train`, 100,000 x 30", ours, "`cross_val_score`", partial(peer, "cv", tables[LARGE]), 3
    )
    yield race("`train`, 100,000 x 30", ours, "the same on 1,000,000", partial(train, HUGE), 3)
    store, cases = folder / str(LARGE), write_csv(population(LARGE, seed=1), folder / "cases.csv")
    yield predicting("`predict`, 100,000 on 100,000", folder, store, tables[LARGE], cases, 3)
    for rows, table in tables.items():
        commands = {
            "train": ["--force", "--store", folder / str(rows)],
            "predict": ["--store", store],
        }
        for command, options in commands.items():
            memory[f"`{command}`, {rows:,} rows"] = peak_gigabytes(
                "-m", "knnflow", command, table, *options
            )


def main():
    header, memory = ["Command", "Against", "Ours, s", "Theirs, s", "Ratio"], {}
    with tempfile.TemporaryDirectory() as folder:
        print_table(header, itertools.chain(small(Path(folder)), large(Path(folder), memory)))
    print_table(
        ["Command", "Peak memory, GB"], ((what, f"{peak:.2f}") for what, peak in memory.items())
    )


if __name__ == "__main__":
    main()
