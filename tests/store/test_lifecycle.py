import json
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import knnflow
from knnflow.store.run import MANIFEST, SEAL, Run, sealed
from tests.tables import clinic


@pytest.fixture
def three(train):
    """Three monthly runs, each promoted in turn."""
    return [train(pd.concat([clinic(), clinic(10 * month, 1, 500)])) for month in (1, 2, 3)]


def test_rollback_walks_back_and_the_history_says_when_and_why(cli, three):
    ids = [run.run_id for run in three]
    assert cli("rollback", "--reason", "bad export", "--json").json["run_id"] == ids[1]
    assert cli("rollback", "--json").json["run_id"] == ids[0]
    assert cli("rollback").status == 2
    cli("promote", ids[2])
    history = cli("history", "--json").json
    assert [change["run_id"] for change in history] == [*ids, ids[1], ids[0], ids[2]]
    assert history[3]["reason"] == "bad export"
    assert abs(datetime.now(UTC) - datetime.fromisoformat(history[-1]["time"])) < timedelta(
        minutes=5
    )
    assert [run["live"] for run in cli("runs", "--json").json] == [True, False, False]


def test_training_on_the_same_export_does_not_undo_a_rollback(cli, train, three):
    cli("rollback")
    assert train(pd.concat([clinic(), clinic(30, 1, 500)])).status == "unchanged"
    assert knnflow.load().run_id == three[1].run_id


def test_prune_keeps_the_live_run_and_the_one_that_rollback_needs(cli, three, workplace):
    stale = workplace / "data" / "downloads" / f"{'0' * 16}-x.table"
    stale.parent.mkdir(parents=True)
    stale.write_text("old")
    cli("rollback")
    pruned = cli("prune", "--keep", "0", "--json").json
    assert pruned == {"deleted": [three[2].run_id], "downloads_deleted": 1}
    assert cli("rollback", "--json").json["run_id"] == three[0].run_id
    assert cli("verify").status == 0


def test_damage_to_any_file_is_named_and_never_used(cli, three):
    live = three[-1]
    for path in live.path.iterdir():
        content = path.read_bytes()
        path.write_bytes(content[:-2] + b"  ")
        with pytest.raises(knnflow.KnnflowError, match=f"{live.run_id} is damaged"):
            knnflow.load()
        path.write_bytes(content)
    (live.path / MANIFEST).unlink()
    verified = cli("verify", "--json")
    assert (verified.status, [run["ok"] for run in verified.json]) == (1, [False, True, True])
    assert [run["status"] for run in cli("runs", "--json").json] == [
        "damaged",
        "promoted",
        "promoted",
    ]
    assert cli("rollback").status == 0


def test_training_replaces_a_damaged_live_run(train):
    (train(clinic()).path / "model.npz").write_bytes(b"")
    again = train(clinic())
    assert again.status == "promoted"
    assert "damaged" in again.notes[-1]


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("held_out.csv", b",M,M,1,1,", b",M,B,1,0,", "held-out predictions give"),
        ("model.json", b'"slope": ', b'"slope": 1', "no longer gives the predictions"),
    ],
)
def test_verify_recomputes_and_does_not_only_trust_checksums(
    cli, train, name, before, after, message
):
    run = Run(train(clinic()).path)
    files = run.read_all()
    files[name] = files[name].replace(before, after, 1)
    for file, content in sealed(run.manifest, files).items():
        (run.path / file).write_bytes(content)
    assert message in cli("verify", "--json").json[0]["problem"]


def test_a_damaged_history_hides_no_run_and_promote_mends_it(cli, train):
    run = train(clinic())
    (run.path.parent / "live.json").write_text("{")
    assert "knnflow promote" in cli("show").err
    assert len(cli("runs", "--json").json) == 1
    assert cli("verify").status == 1
    cli("promote", run.run_id)
    assert knnflow.load().run_id == run.run_id


@pytest.mark.parametrize("file", ["store.json", "diagnosis/live.json", f"diagnosis/*/{MANIFEST}"])
def test_a_newer_format_is_refused_and_left_alone(cli, train, workplace, file):
    run = train(clinic())
    [path] = (workplace / "artifacts").glob(file)
    path.write_text(json.dumps({"format": 3, "changes": "of another kind"}))
    for command in (["show"], ["runs"], ["verify"], ["promote", run.run_id]):
        result = cli(*command)
        assert (result.status, "format 3" in result.err) == (1, True)
    with pytest.raises(knnflow.KnnflowError, match="Upgrade knnflow"):
        train(clinic(seed=1))
    assert (run.path / SEAL).exists()


@pytest.mark.parametrize("file", ["report.html", "model.npz"])
def test_damage_to_the_live_run_does_not_let_a_bad_export_through(train, file):
    (train(clinic()).path / file).write_bytes(b"")
    assert train(clinic().replace({"diagnosis": {"M": "B", "B": "M"}})).status == "held"


def test_a_lost_history_is_damage_and_is_recovered_from_the_manifests(cli, train, three):
    (three[0].path.parent / "live.json").unlink()
    assert cli("verify").status == 1
    with pytest.raises(knnflow.KnnflowError, match="damaged or missing"):
        train(clinic(seed=5))
    cli("promote", three[2].run_id)
    assert cli("rollback", "--json").json["run_id"] == three[1].run_id


def test_a_run_put_out_by_hand_stays_out_after_held_runs_and_pruning(cli, train, three):
    cli("promote", three[0].run_id)
    assert train(clinic(40)).status == "held"
    cli("promote", three[1].run_id)
    assert three[2].run_id in cli("prune", "--keep", "0", "--json").json["deleted"]
    again = train(pd.concat([clinic(), clinic(30, 1, 500)]))
    assert (again.status, again.run_id) == ("unchanged", three[1].run_id)


def test_labels_that_csv_would_change_are_verified(cli, train):
    train(clinic().replace({"diagnosis": {"M": "=a\rb", "B": "'=a\nb x"}}))
    assert cli("verify").status == 0
