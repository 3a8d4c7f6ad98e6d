"""What `server.internals` replaces in Prefect, where a move would otherwise go unnoticed."""

import inspect

import prefect._internal.analytics
import prefect.flow_engine
import prefect.flows
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.utilities.server import PrefectRouter

from knnflow.server import internals


def test_prefect_looks_up_its_milestone_report_where_it_is_muted():
    for module in (prefect.flows, prefect.flow_engine):
        assert "from prefect._internal.analytics import try_mark_milestone" in inspect.getsource(
            module
        )


def test_a_transaction_can_still_be_told_to_lock_at_once():
    parameters = inspect.signature(AioSqliteConfiguration.begin_transaction).parameters
    assert list(parameters) == ["self", "session", "with_for_update"]


def test_routes_are_still_built_by_the_method_that_is_switched_off():
    assert "add_api_route" in vars(PrefectRouter)


def test_the_senders_can_be_drained_and_log_under_the_names_that_are_silenced():
    senders = (EventsWorker, APILogWorker)
    assert tuple(sender.__name__ for sender in senders) == internals.SENDER_LOGGERS
    for sender in senders:
        assert "timeout" in inspect.signature(sender.drain_all).parameters
