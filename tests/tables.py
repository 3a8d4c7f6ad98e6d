"""Tables that tests make up."""

import numpy as np
import pandas as pd

from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.sample import arrange
from knnflow.evaluation.scores.nested import cross_validate
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Cases, Column
from knnflow.model.targets import Labels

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


def cases_of(values):
    values = np.asarray(values, float)
    return Cases(tuple(Column(f"x{place}") for place in range(values.shape[1])), values)


def labels_of(codes, positive=None):
    codes = np.asarray(codes, np.int64)
    return Labels(tuple(f"c{code}" for code in range(codes.max() + 1)), codes, positive)


def sample_of(values, codes, groups=None, positive=None):
    return arrange(cases_of(values), labels_of(codes, positive), groups)


def blobs(rows=120, columns=4, classes=2, gap=1.5, seed=0):
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % classes
    centres = gap * np.eye(classes, columns)
    return random.normal(size=(rows, columns)) + centres[codes], codes


def held_out(sample, *layers, jobs=1):
    return cross_validate(sample, plan_training(sample, load_settings(*layers)), Workers(jobs))


def accuracy(sample, *layers):
    return held_out(sample, *layers).outcomes.correct.mean()
