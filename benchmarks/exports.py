"""A made-up clinic's monthly exports, and the ways in which they go wrong. Tests use them too."""

import numpy as np
import pandas as pd


def clinic(rows=200, seed=0, first_id=0):
    """Patients from one population, of whom about 40% are M."""
    random = np.random.default_rng(seed)
    ill = random.random(rows) < 0.4
    return pd.DataFrame(
        {
            "id": [f"P{number:05}" for number in range(first_id, first_id + rows)],
            "age": random.normal(52 + 8 * ill, 10).round(),
            "marker": random.lognormal(1 + 1.2 * ill, 0.6).round(3),
            "size": random.normal(12 + 4 * ill, 2).round(2),
            "density": random.normal(1.1 - 0.1 * ill, 0.1).round(4),
            "smoker": np.where(random.random(rows) < 0.2 + 0.3 * ill, "yes", "no"),
            "diagnosis": np.where(ill, "M", "B"),
        }
    )


LIVE = clinic(300).assign(year=np.arange(300) % 3 + 2024, batch=np.arange(300) // 30)
MONTH = clinic(40, seed=1, first_id=300).assign(year=2026, batch=9)


def swapped(table):
    return table.assign(diagnosis=table["diagnosis"].map({"M": "B", "B": "M"}))


def appended(month):
    return pd.concat([LIVE, month])


def fresh(rows, seed):
    return clinic(rows, seed).assign(year=LIVE["year"], batch=LIVE["batch"])


def shuffled(table, share, target="diagnosis"):
    labels, rows = table[target].to_numpy(copy=True), int(share * len(table))
    labels[:rows] = np.random.default_rng(0).permutation(labels[:rows])
    return table.assign(**{target: labels})


def stays(rows, seed=0):
    table = clinic(rows, seed, first_id=1000 * seed).drop(columns="diagnosis")
    noise = np.random.default_rng(seed + 100).normal(0, 1.5, rows)
    return table.assign(outcome=(table["size"] + table["age"] / 10 + noise).round(1))


STAYS, LATER = stays(300), stays(40, seed=1)


BAD_EXPORTS = {
    "random labels": (shuffled(fresh(300, 2), 1), "no better than guessing"),
    "many wrong labels": (shuffled(fresh(300, 2), 0.5), "clearly worse"),
    "leak": (LIVE.assign(biopsy=LIVE["diagnosis"] == "M"), "gives the label away: 'biopsy'"),
    "swapped": (swapped(LIVE), "300 of 300 shared rows"),
    "swapped month": (appended(swapped(MONTH)), "contradict"),
    "other units": (LIVE.assign(size=LIVE["size"] * 10), "'size' is about 10 times"),
    "shifted": (LIVE.assign(age=LIVE["age"] + 25), "'age' has shifted sharply"),
    "emptied column": (LIVE.assign(size=np.nan), "'size' is missing in 100%"),
    "recoded category": (LIVE.replace({"smoker": {"yes": "current", "no": "never"}}), "'smoker'"),
    "other classes": (LIVE.replace({"diagnosis": {"M": "cancer"}}), "Its classes are B, cancer"),
    "lost class": (LIVE.query("diagnosis == 'B' or index < 50"), "most of the rows of 'M'"),
    "lost rows": (LIVE[:120], "lost most of the rows: 120, down from 300"),
    "random amounts": (shuffled(stays(300, 2), 1, "outcome"), "no better than guessing the mean"),
    "many wrong amounts": (shuffled(stays(300, 2), 0.4, "outcome"), "clearly worse.*R²"),
    "hours for days": (
        STAYS.assign(outcome=STAYS["outcome"] * 24),
        "^The target.* 24 times[^.]*.$",
    ),
    "hours for a month": (
        pd.concat([STAYS, LATER[:10].assign(outcome=LATER["outcome"] * 24)]),
        "The target 'outcome' .* as in other units",
    ),
}
