import pandas as pd

import knnflow
from tests.prediction.conftest import ward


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
