import numpy as np
import pandas as pd
import pytest

import knnflow
from tests.tables import SMALL_GRID

CAUSES = {"lactate": 1.6, "pressure": -1.3, "age": 1.0}
"""The log odds of death that one standard deviation of each column adds."""

SCALES = {"lactate": (5, 1), "pressure": (120, 15), "age": (60, 10)}


def ward(rows, seed=0, first_id=0):
    """Patients whose risk has known causes, beside noise and a lab that is seldom measured."""
    random = np.random.default_rng(seed)
    z = pd.DataFrame(random.normal(size=(rows, 5)), columns=[*CAUSES, "height", "albumin"])
    odds = z[list(CAUSES)] @ pd.Series(CAUSES) - 1
    return pd.DataFrame(
        {
            "id": [f"W{number:05}" for number in random.permutation(rows) + first_id],
            "lactate": (5 + z["lactate"]).round(2),
            "pressure": (120 + 15 * z["pressure"]).round(),
            "age": (60 + 10 * z["age"]).round(),
            "height": (170 + 9 * z["height"]).round(),
            "albumin": (40 + 4 * z["albumin"]).round().where(random.random(rows) < 0.3),
            "unit": random.choice(["north", "south"], rows),
            "died": (random.random(rows) < 1 / (1 + np.exp(-odds))).astype(int),
        }
    )


def stays(rows, seed=0, first_id=0):
    """The same patients with an amount to predict, which the same causes lengthen."""
    table = ward(rows, seed, first_id).drop(columns="died")
    noise = np.random.default_rng(seed + 100).normal(size=rows)
    return table.assign(days=(12 + true_effects(table).sum(axis=1) + noise).round(1))


def true_effects(cases):
    return pd.DataFrame({c: CAUSES[c] * (cases[c] - m) / sd for c, (m, sd) in SCALES.items()})


@pytest.fixture(scope="session")
def stay_store(shared_store):
    """A store that no test changes, with a model of `days`."""
    settings = {"search": SMALL_GRID["search"] | {"k": [25], "spaces": ["risk"]}}
    return shared_store(stays(500), target="days", id="id", settings=settings)


@pytest.fixture(scope="session")
def ward_store(shared_store):
    """A store that no test changes, with a model of `died` in which 200 rows vote."""
    grid = SMALL_GRID["search"] | {"k": [200], "weights": ["linear"]}
    settings = {"search": grid, "rules.age.max": 120, "decision.calibrate": False}
    return shared_store(ward(1000), target="died", id="id", settings=settings)


@pytest.fixture(scope="session")
def model(ward_store):
    return knnflow.load(store=ward_store)


@pytest.fixture
def predict(cli, ward_store):
    """Run `predict` on these cases, in the ward's store."""

    def command(cases, *options):
        cases.to_csv("cases.csv", index=False)
        return cli("predict", "cases.csv", "--store", ward_store, *options)

    return command
