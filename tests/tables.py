"""Tables that tests make up."""

import numpy as np

from benchmarks.exports import clinic
from benchmarks.samples import cases_of, held_out, labels_of, sample_of

__all__ = [
    "QUICK",
    "SMALL_GRID",
    "accuracy",
    "blobs",
    "cases_of",
    "clinic",
    "held_out",
    "labels_of",
    "sample_of",
]

SMALL_GRID = {
    "search": {
        "k": [3, 9],
        "distances": ["euclidean"],
        "spaces": ["standard"],
        "min_correlations": [0],
    },
    "folds": {"count": 3, "repeats": 1},
}
QUICK = ["--set=search.k=[3,9]", "--set=search.spaces=standard", "--set=folds.repeats=1"]


def blobs(rows=120, columns=4, classes=2, gap=1.5, seed=0):
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % classes
    centres = gap * np.eye(classes, columns)
    return random.normal(size=(rows, columns)) + centres[codes], codes


def accuracy(sample, *layers):
    return held_out(sample, *layers).outcomes.correct.mean()
