import json
import os
import subprocess
import sys

import pytest

import knnflow
from benchmarks import faults
from knnflow.disk import LEFTOVER
from tests.server.support import copy_kernels, finish, python, states
from tests.tables import QUICK, clinic


def test_a_kill_while_publishing_leaves_a_working_store_and_the_next_run_clears_up(
    train, cli, workplace, monkeypatch
):
    store = train("iris").path.parents[1]
    with monkeypatch.context() as patch:
        patch.delenv("PREFECT_API_URL")  # So that it has a server of its own to leave behind.
        stage, survivors = faults.kill_one(store, 0, while_publishing=True)
    assert (stage != "before writing", survivors) == (True, [])
    assert (cli("verify").status, len(knnflow.load().predict("iris"))) == (0, 150)
    (store / "iris" / f"{LEFTOVER}planted").mkdir()
    train("iris", force=True)
    assert not list(store.glob(f"iris/{LEFTOVER}*"))


def test_at_every_step_of_publishing_a_reader_sees_the_old_model_or_the_new(
    train, cli, monkeypatch
):
    old, seen = train(clinic()), []

    def then_look(step):
        def watched(*arguments):
            step(*arguments)
            statuses = [run["status"] for run in cli("runs", "--json").json]
            seen.append((knnflow.load().run_id, statuses))

        return watched

    for step in ("fsync", "replace"):
        monkeypatch.setattr(os, step, then_look(getattr(os, step)))
    new = train(clinic(seed=1))
    assert list(dict.fromkeys(live for live, _ in seen)) == [old.run_id, new.run_id]
    assert len(seen) > 12
    assert not any("damaged" in statuses for _, statuses in seen)


def test_a_failing_write_harms_nothing(train, cli, workplace):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files")
    live = train(clinic())
    clinic(seed=1).to_csv("table.csv", index=False)
    failed = subprocess.run(
        [sys.executable, "-m", "knnflow", "train", "table.csv", *QUICK],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1
    assert failed.stderr.startswith("Error: Cannot write")
    assert [path.name for path in live.path.parent.glob("*/")] == [live.run_id]
    assert (cli("verify").status, knnflow.load().run_id) == (0, live.run_id)


def test_four_trainings_at_once_on_a_fresh_store_and_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_kernels(tmp_path / "home", "columns.*", "projection.*")  # The quick ones stand for all.
    monkeypatch.setenv("KNNFLOW_HOME", str(tmp_path / "home"))
    clinic(300).drop(columns=["id", "smoker"]).to_csv("table.csv", index=False)
    command = ["-m", "knnflow", "train", "table.csv", "--json", *QUICK]
    trainings = [python(*command, f"--set=seed={seed}") for seed in range(4)]
    runs = [json.loads(finish(training)) for training in trainings]
    assert [run["status"] for run in runs] == ["promoted"] * 4
    assert knnflow.load().run_id == max(run["run_id"] for run in runs)
    assert states("task_run") == {"Completed": 40}
    assert "Damaged: 0" in finish(python("-m", "knnflow", "verify"))
