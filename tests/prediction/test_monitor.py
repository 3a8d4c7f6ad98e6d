import shutil

import pandas as pd
import pytest

import knnflow
from tests.prediction.conftest import stays, ward
from tests.server.support import webhook_receiver
from tests.tables import SMALL_GRID


def test_each_retraining_scores_the_live_run_on_the_rows_that_it_never_saw(cli, train):
    table = ward(400)
    first = train(table, target="died", id="id")
    assert "empty so far" in cli("monitor").out
    old = knnflow.load()

    month = ward(150, seed=1, first_id=1000)
    table = pd.concat([table, month])
    second = knnflow.retrain(table)
    [entry] = cli("monitor", "--json").json
    assert (entry["run_id"], entry["rows"], entry["alerts"]) == (first.run_id, 150, [])
    by_hand = old.evaluate(month).scores["roc_auc"].value
    assert abs(entry["scores"]["roc_auc"]["value"] - by_hand) < 1e-9
    assert entry["expected"]["roc_auc"]["value"] == first.scores["roc_auc"].value
    assert abs(entry["observed"]["value"] - month["died"].mean()) < 1e-9
    differ = old.predict(table)["prediction"] != knnflow.load().predict(table)["prediction"]
    assert (second.changed_decisions.changed, second.changed_decisions.cases) == (differ.sum(), 550)

    flipped = ward(300, seed=2, first_id=2000)
    held = knnflow.retrain(pd.concat([table, flipped.assign(died=1 - flipped["died"])]))
    assert (held.status, "Discrimination has clearly fallen" in held.alerts[0]) == ("held", True)
    record = cli("monitor", "--json").json
    assert [each["run_id"] for each in record] == [first.run_id, second.run_id]
    assert record[1]["alerts"] == held.alerts
    printed = cli("monitor").out
    assert "Discrimination has clearly fallen" in printed
    assert max(map(len, printed.splitlines())) <= 80

    assert cli("prune", "--keep", "0", "--json").json["deleted"] == [held.run_id]
    assert cli("monitor", "--json").json == record


@pytest.fixture(scope="module")
def _calibrated(shared_store):
    settings = {"search": SMALL_GRID["search"] | {"k": [45]}}
    return shared_store(ward(600), target="died", id="id", settings=settings)


@pytest.fixture
def month_of(cli, _calibrated):
    """Retrain a copy of that model with one more month of patients."""

    def retrained(month, **options):
        shutil.copytree(_calibrated, "artifacts")
        return knnflow.retrain(pd.concat([ward(600), month]), **options)

    return retrained


def test_a_doubled_rate_of_events_is_an_alert_that_reaches_the_webhook(month_of):
    later = ward(2000, seed=1, first_id=1000)
    month = pd.concat([later.query("died == 1")[:340], later.query("died == 0")[:160]])
    with webhook_receiver() as (address, posts):
        run = month_of(month, settings={"notify.webhook": f"{address}/200"})
    assert "the risks are too low" in run.alerts[0]
    [(_, event)] = posts
    assert event["alerts"] == run.alerts


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda cells: cells.to_numpy()[::-1], "lost most of its link"),
        (lambda _: 5, "hardly varies"),
    ],
)
def test_a_dead_predictor_is_named(month_of, fault, words):
    month = ward(500, seed=1, first_id=1000)
    alerts = month_of(month.assign(lactate=fault(month["lactate"]))).alerts
    [alert] = [alert for alert in alerts if alert.startswith("Column")]
    assert ("'lactate'" in alert, words in alert) == (True, True)


def test_amounts_have_a_track_record_too(cli, stay_store):
    shutil.copytree(stay_store, "artifacts")
    month = stays(300, seed=1, first_id=1000)
    run = knnflow.retrain(pd.concat([stays(500), month.assign(days=month["days"] + 2)]))
    assert any("predictions are too low" in alert for alert in run.alerts)
    assert "moves the prediction for" in str(run.changed_decisions)
    [entry] = cli("monitor", "--json").json
    assert (entry["rows"], round(entry["scores"]["mean_error"]["value"])) == (300, 2)
    assert "R²" in cli("monitor").out
