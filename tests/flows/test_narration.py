"""Someone who has only Prefect's UI or the webhook can tell what happened, and learns no cell."""

from pathlib import Path

import pytest

import knnflow
from tests.tables import clinic


def planted(table):
    return table.assign(id="PLANTED" + table["id"])


def test_a_run_has_one_id_and_its_log_says_what_was_read_chosen_scored_and_noted(train, api):
    table = planted(clinic())
    table.loc[:2, "diagnosis"] = None
    table.to_csv("export.csv", index=False)
    run = train("export.csv")
    flow_run = api.latest_run()
    log, artifacts = api.log(flow_run["id"]), api.artifacts(flow_run["id"])

    assert (flow_run["name"], flow_run["state_name"]) == (run.run_id, "Promoted")
    assert run.notes
    for told in ("export.csv", "197 rows", "'diagnosis'", str(run.best), run.notes[0][:20]):
        assert told in log
    assert f"ROC AUC: {run.scores['roc_auc']}" in log
    assert f"report {run.run_id}" in log
    assert "Completed" not in log
    assert "Search scores" in artifacts["diagnosis-leaderboard"]["description"]
    assert "PLANTED" not in log + str(artifacts)

    train("export.csv")
    state = api.latest_run()["state"]
    assert state["name"] == "Unchanged"
    assert "the same as before" in state["message"]
    assert run.run_id in state["message"]


def test_a_held_run_gives_its_reason_and_remedy_and_does_not_pile_up(train, api, webhook):
    notify, posts = webhook
    table = planted(clinic())
    train(table, settings=notify)
    swapped = table.replace({"diagnosis": {"M": "B", "B": "M"}})
    held = train(swapped, settings=notify)
    flow_run = api.latest_run()
    log, ((_, event),) = api.log(flow_run["id"]), posts

    assert flow_run["state_name"] == "Held"
    assert (event["status"], event["name"], event["run_id"]) == ("held", "diagnosis", held.run_id)
    assert event["flow_run"] == flow_run["name"] == held.run_id
    assert event["url"].endswith(flow_run["id"])
    assert (event["rows"], event["members"][0]["k"]) == (200, held.best.k)
    assert event["scores"]["roc_auc"]["value"] == held.scores["roc_auc"].value
    assert len(event["notes"]) == len(held.notes) > 0
    assert "PLANTED" not in str(event)
    for told in (flow_run["state"]["message"], log, event["text"]):
        assert held.reasons[0][:30] in told
        assert f"knnflow promote {held.run_id}" in told
        assert "PLANTED" not in told
    assert "Traceback" not in log
    assert "s3cret" not in str(flow_run) + (held.path / "manifest.json").read_text("utf-8")

    again = train(swapped)
    assert (again.status, again.run_id, again.reasons) == ("held", held.run_id, held.reasons)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("word.csv", "diagnosis", ["word.csv", "row 7", "'age'", "read.missing"]),
        ("absent/*.csv", "diagnosis", ["*.csv", "No file"]),
        ("word.csv", "diagnsis", ["'diagnsis'", "Did you mean 'diagnosis'"]),
    ],
)
def test_a_failed_run_gives_its_file_row_column_and_remedy_but_no_cell(
    train, api, webhook, source, target, expected
):
    notify, posts = webhook
    table = planted(clinic()).astype({"age": object})
    table.loc[5, "age"] = "PLANTED"
    table.to_csv("word.csv", index=False)
    with pytest.raises(knnflow.InputError):
        train(source, target=target, settings=notify)
    flow_run = api.latest_run()
    log, ((_, event),) = api.log(flow_run["id"]), posts

    assert (event["status"], event["flow_run"]) == ("failed", flow_run["name"])
    assert event["sources"] == [str(Path(source).absolute())]
    for told in (flow_run["state"]["message"], log, event["text"]):
        assert [each for each in expected if each not in told] == [], told
        assert "PLANTED" not in told
    assert "Traceback" not in log


def test_an_unexpected_error_gives_only_its_kind_and_place(train, api, webhook, monkeypatch):
    def faulty(*arguments):
        raise KeyError("PLANTED")

    notify, posts = webhook
    monkeypatch.setattr("knnflow.tasks.evaluate.tune", faulty)
    with pytest.raises(KeyError, match="PLANTED"):
        train(clinic(), settings=notify)
    flow_run = api.latest_run()
    assert "KeyError at test_narration.py" in flow_run["state"]["message"]
    assert "PLANTED" not in str([flow_run, api.log(flow_run["id"]), posts])
