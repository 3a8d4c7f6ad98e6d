import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import knnflow
from knnflow.config.training import Settings
from knnflow.store.identity import _method_hash

FIXTURE = Path(__file__).parent / "format1"


def test_a_release_that_adds_a_setting_or_changes_a_default_keeps_the_method():
    class Later(Settings):
        novelty: int = 1
        min_sensitivity: float | None = 0.8

    assert _method_hash(Later(drop=["a", "B"])) == _method_hash(Settings(drop=["b", "a"]))
    assert _method_hash(Later(novelty=2)) != _method_hash(Settings())


@pytest.fixture
def old(workplace):
    with tarfile.open(FIXTURE / "store.tar.xz") as archive:
        archive.extractall(workplace / "artifacts", filter="data")
    return knnflow.load().run


def test_a_format_1_run_gets_a_spec_and_is_compared_as_having_the_same_method(old):
    table = pd.read_csv(FIXTURE / "table.csv")
    spec = old.table.spec
    assert (spec.names, spec.id_column, spec.classes) == (tuple(table), "id", ("B", "M"))
    run = knnflow.retrain(table.replace({"yes": "Y", "no": "N"}))
    assert run.status == "promoted"
    assert json.loads((run.path / "changes.json").read_text())["has_same_method"]
    assert knnflow.load().run.table.spec["smoker"].categories == spec["smoker"].categories
