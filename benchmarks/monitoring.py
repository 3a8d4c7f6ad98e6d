"""Two years of monthly retraining on a real cohort: false alerts, and faults caught in their month.

Each fault is tried after several of the months, against a copy of the store as it then stood.
"""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import knnflow
from benchmarks.harness import TABLES, print_table

COHORT = TABLES / "cohorts" / "support2_week.csv"
FIRST_ROWS, MONTHS, MONTHLY_ROWS, FAULTY_ROWS = 2_500, 24, 250, 500
FAULTS_AFTER = (0, 6, 12, 18)


def doubled(later, column, random):
    """The same kinds of patient, but twice as many of them die."""
    died = later["outcome"] == 1
    deaths = round(2 * died.mean() * FAULTY_ROWS)
    parts = ((later[died], deaths), (later[~died], FAULTY_ROWS - deaths))
    return pd.concat(rows.sample(count, random_state=random) for rows, count in parts)


def shuffled(later, column, random):
    month = later.sample(FAULTY_ROWS, random_state=random)
    return month.assign(**{column: random.permutation(month[column].to_numpy())})


def stuck(later, column, random):
    return later.sample(FAULTY_ROWS, random_state=random).assign(
        **{column: later[column].mode()[0]}
    )


def blank(later, column, random):
    return later.sample(FAULTY_ROWS, random_state=random).assign(**{column: np.nan})


FAULTS = {
    "the outcome is twice as common": doubled,
    "the main predictor is shuffled": shuffled,
    "the main predictor is stuck at one value": stuck,
    "the main predictor is blank": blank,
}


def alerts_after(store, table):
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(store, copy, dirs_exist_ok=True)
        return knnflow.retrain(table, store=copy).alerts


def simulate(store, cohort, seed=0):
    random, caught, false = np.random.default_rng(seed), Counter(), 0
    run = knnflow.train(cohort[:FIRST_ROWS], target="outcome", store=store)
    for month in range(MONTHS):
        known = FIRST_ROWS + month * MONTHLY_ROWS
        if month in FAULTS_AFTER:
            main = max(run.importance, key=lambda column: run.importance[column].value)
            for name, fault in FAULTS.items():
                table = pd.concat([cohort[:known], fault(cohort[known:], main, random)])
                caught[name] += bool(alerts_after(store, table))
        run = knnflow.retrain(cohort[: known + MONTHLY_ROWS], store=store)
        false += bool(run.alerts)
    yield "nothing changes", f"{false} of {MONTHS}"
    yield from ((name, f"{caught[name]} of {len(FAULTS_AFTER)}") for name in FAULTS)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = simulate(Path(folder) / "artifacts", pd.read_csv(COHORT))
        print_table(["In the month", "Months with an alert"], rows)


if __name__ == "__main__":
    main()
