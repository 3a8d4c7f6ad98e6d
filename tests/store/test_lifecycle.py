import io
import json
import pickle
import pickletools
import shutil
import zipfile
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import knnflow
from knnflow.report.redrawing import current_page
from knnflow.store.run import CHECKSUM, MANIFEST, Run, with_manifest
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary
from tests.tables import clinic


def month(number):
    return pd.concat([clinic(), clinic(10 * number, 1, 500)])


@pytest.fixture(scope="module")
def _three(shared_store):
    return shared_store(month(1), month(2), month(3))


@pytest.fixture
def three(_three, workplace):
    """Three monthly runs, each promoted in turn."""
    shutil.copytree(_three, workplace / "artifacts")
    return [RunSummary.of(run) for run in reversed(Store().lineage().runs())]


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
    assert train(month(3)).status == "unchanged"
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


def test_training_replaces_a_damaged_live_run(train, three):
    (three[2].path / "model.npz").write_bytes(b"")
    again = train(month(3))
    assert again.status == "promoted"
    assert "damaged" in again.notes[-1]


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("held_out.csv", b'"M","M",1,1,', b'"M","B",1,0,', "held-out predictions give"),
        ("model.json", b'"slope": ', b'"slope": 1', "no longer gives the predictions"),
    ],
)
def test_verify_recomputes_and_does_not_only_trust_checksums(
    cli, three, name, before, after, message
):
    run = Run(three[2].path)
    files = run.read_all()
    files[name] = files[name].replace(before, after, 1)
    for file, content in with_manifest(run.manifest, files).items():
        (run.path / file).write_bytes(content)
    assert message in cli("verify", "--json").json[0]["problem"]


@pytest.mark.parametrize("content", ["{", "{}", "[]", "", '{"format": 2, "changes": []}'])
def test_a_damaged_history_hides_and_prunes_no_run_and_promote_mends_it(cli, three, content):
    run = three[1]
    (run.path.parent / "live.json").write_text(content)
    assert "knnflow promote" in cli("show").err
    assert (cli("verify").status, cli("prune", "--keep", "0").status) == (1, 1)
    assert len(cli("runs", "--json").json) == 3
    cli("promote", run.run_id)
    assert knnflow.load().run_id == run.run_id


@pytest.mark.parametrize("file", ["store.json", "diagnosis/live.json", f"diagnosis/*/{MANIFEST}"])
def test_a_newer_format_is_refused_and_left_alone(cli, train, three, workplace, file):
    run, path = three[2], max((workplace / "artifacts").glob(file))
    path.write_text(json.dumps({"format": 3, "changes": "of another kind"}))
    for command in (["show"], ["runs"], ["verify"], ["promote", run.run_id]):
        result = cli(*command)
        assert (result.status, "format 3" in result.err) == (1, True)
    with pytest.raises(knnflow.KnnflowError, match="Upgrade knnflow"):
        train(clinic(seed=1))
    assert (run.path / CHECKSUM).exists()


@pytest.mark.parametrize("file", ["report.html", "model.npz"])
def test_damage_to_the_live_run_does_not_let_a_bad_export_through(train, three, file):
    (three[2].path / file).write_bytes(b"")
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
    again = train(month(3))
    assert (again.status, again.run_id) == ("unchanged", three[1].run_id)


def test_labels_that_csv_would_change_are_verified(cli, train):
    train(clinic().replace({"diagnosis": {"M": "=a\rb", "B": "'=a\nb x"}}))
    assert cli("verify").status == 0


def test_prune_deletes_nothing_while_the_live_run_is_damaged(cli, three):
    (three[2].path / "model.npz").write_bytes(b"")
    assert cli("prune", "--keep", "0").status == 1
    assert all(run.path.exists() for run in three)


def test_names_that_differ_only_in_a_sign_are_two_lineages(cli, train):
    runs = {name: train(clinic(seed=len(name)), name=name).run_id for name in ("HER2+", "HER2-")}
    assert {name: knnflow.load(name).run_id for name in runs} == runs
    assert {run["name"] for run in cli("runs", "--json").json if run["live"]} == set(runs)
    assert {finding["name"] for finding in cli("verify", "--json").json} == set(runs)
    assert cli("show", "--name", "HER2").status == 2


def test_a_run_that_was_stored_but_never_went_live_is_reported_as_held(cli, three):
    path = three[0].path.parent / "live.json"
    history = json.loads(path.read_text())
    path.write_text(json.dumps(history | {"changes": history["changes"][:2]}))
    page = current_page(Run(three[2].path)).decode()
    assert "Training stopped before it went live." in page
    assert "This run went live." not in page


def test_as_of_answers_with_the_run_that_was_live_then(cli, three):
    cli("rollback")
    path = three[0].path.parent / "live.json"
    history = json.loads(path.read_text())
    for change, day in zip(history["changes"], ["01-10", "02-10", "03-10", "03-12"], strict=True):
        change["time"] = f"2021-{day}T12:00:00Z"
    path.write_text(json.dumps(history))
    clinic(1).to_csv("case.csv", index=False)
    live = {"01-10": 0, "02-10T11:59": 0, "02-10T13:30+01:00": 1, "03-11": 2, "03-12": 1}
    for when, place in live.items():
        [answer] = cli("predict", "case.csv", "--as-of", f"2021-{when}", "--json").json
        assert answer["run_id"] == three[place].run_id
    assert knnflow.load(as_of=date(2021, 3, 11)).run_id == three[2].run_id
    cli("prune", "--keep", "0")
    for when, words in {
        "2020-12-31": "no live run",
        "2021-03-11": "pruned",
        "May": "no date",
    }.items():
        refused = cli("predict", "case.csv", "--as-of", when)
        assert (refused.status, words in refused.err) == (2, True)


def holds_pickle(content):
    """Whether the bytes, or an archive's members, are a pickle or an array that needs one."""
    stream = io.BytesIO(content)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(stream) as archive:
            return any(holds_pickle(archive.read(name)) for name in archive.namelist())
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return "'|O'" in str(content.partition(b"\n")[0])
    try:
        return bool(list(pickletools.genops(content)))
    except ValueError:
        content.decode()  # Bytes of any other kind could hide one.
        return False


def test_no_stored_file_is_a_pickle_or_holds_one(three):
    np.savez(objects := io.BytesIO(), ids=np.array([None]))
    assert all(map(holds_pickle, [objects.getvalue(), pickle.dumps([1]), pickle.dumps([1], 0)]))
    files = [path for path in three[0].path.parents[1].rglob("*") if path.is_file()]
    assert len(files) > 30
    assert [path for path in files if holds_pickle(path.read_bytes())] == []
