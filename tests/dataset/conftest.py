import itertools

import numpy as np
import pandas as pd
import pytest

from knnflow.config.settings import Read, TableSettings
from knnflow.dataset.new_cases import Batch, CaseReader
from knnflow.dataset.sources import fetch
from knnflow.dataset.table import Precedent, read_training_table, survey


def labels(table):
    if isinstance(table, Batch):
        return list(table.outcomes)
    return [table.outcomes.classes[code] for code in table.outcomes.codes]


class Desk:
    """Reads tables that are given as text, bytes, paths or DataFrames."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, itertools.count(1)

    def save(self, table):
        if not isinstance(table, bytes) and not (isinstance(table, str) and "\n" in table):
            return table
        path = self.folder / f"export{next(self._numbers)}.csv"
        path.write_bytes(table if isinstance(table, bytes) else table.encode())
        return path

    def train(self, *tables, **settings):
        return read_training_table(*self._arguments(tables, settings))

    def survey(self, *tables, **settings):
        return survey(*self._arguments(tables, settings))

    def batches(self, table, new, labelled=False, **read):
        reader = CaseReader(table.cases.columns, table.spec)
        return list(reader.batches(self.save(new), Read(**read), labelled))

    def new(self, table, new, labelled=False, **read):
        [batch] = self.batches(table, new, labelled, **read)
        return batch

    def retrain(self, earlier, *tables, **settings):
        sources, chosen = self._arguments(tables, settings)
        return read_training_table(sources, chosen, lambda _: Precedent(earlier.spec))

    def _arguments(self, tables, settings):
        chosen = TableSettings(**settings)
        sources = fetch([self.save(table) for table in tables], chosen.download, self.folder)
        return sources, chosen


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def clinic():
    """Forty patients. The diagnosis has nothing to do with the other columns."""
    random, rows = np.random.default_rng(0), 40
    return pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(3, 3 + 7 * rows, 7)],
            "age": random.integers(30, 80, rows),
            "créatinine µmol": random.normal(80, 9, rows).round(2),
            "platelets": random.normal(2650, 400, rows).round(1),
            "smoker": random.choice(["yes", "no"], rows),
            "diagnosis": ["B", "M", "M", "B"] * (rows // 4),
        }
    )


@pytest.fixture
def text(clinic):
    return clinic.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def with_column(desk, clinic):
    """Train on the clinic's table with one more column, whose values repeat to fill it."""

    def train(name, values, **settings):
        cells = list(itertools.islice(itertools.cycle(values), len(clinic)))
        return desk.train(clinic.assign(**{name: cells}).to_csv(index=False), **settings)

    return train
