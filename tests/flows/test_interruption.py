"""Whenever a run is cancelled or paused, Prefect's state and the store agree."""

import pkgutil
import threading

import pytest

import knnflow
from knnflow.store.store import Store
from tests.tables import clinic

# Nothing could resume a run that has no deployment, so suspending one cancels it.
SUSPENDED = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}
any_stop = pytest.mark.parametrize(
    "state", [{"type": "CANCELLING"}, {"type": "CANCELLED"}, SUSPENDED], ids=lambda s: s["type"]
)

CHECKING = "knnflow.tasks.persist.verdict_on"
PUBLISHING = "knnflow.disk.publish_folder"
ENDING = "knnflow.flows.notices.post"


@pytest.fixture
def interrupt(api, monkeypatch):
    """Force a state on the run, as the UI does, when it first calls a function."""

    def at(moment, state, then=lambda run: None):
        function = pkgutil.resolve_name(moment)

        def interrupted(*arguments):
            monkeypatch.setattr(moment, function)
            api.force(run := api.latest_run()["id"], state)
            then(run)
            return function(*arguments)

        monkeypatch.setattr(moment, interrupted)

    return at


@any_stop
def test_a_run_that_is_stopped_in_the_promotion_check_stores_nothing(
    train, api, interrupt, webhook, state
):
    notify, posts = webhook
    interrupt(CHECKING, state)
    with pytest.raises(knnflow.KnnflowError, match="cancelled before it stored"):
        train(clinic(60), settings=notify)
    assert api.latest_run()["state_name"] == "Cancelled"
    assert Store().lineage_for_training("diagnosis").run_ids() == []
    assert posts == []


@pytest.mark.parametrize("moment", [PUBLISHING, ENDING])
@any_stop
def test_a_run_that_is_stopped_too_late_is_shown_as_promoted(train, api, interrupt, moment, state):
    interrupt(moment, state)
    run = train(clinic(60))
    assert knnflow.load().run_id == run.run_id
    assert api.latest_run()["state_name"] == "Promoted"


def test_a_paused_run_stores_nothing_until_it_is_resumed(train, api, interrupt):
    stored_while_paused = []

    def resume(run):
        stored_while_paused.append(Store().lineage_for_training("diagnosis").run_ids())
        api.post(f"/flow_runs/{run}/resume")

    interrupt(CHECKING, {"type": "PAUSED"}, lambda run: threading.Timer(0.7, resume, [run]).start())
    assert train(clinic(60)).live
    assert stored_while_paused == [[]]
    assert api.latest_run()["state_name"] == "Promoted"
