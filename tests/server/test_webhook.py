import socket

import pytest

from knnflow.server import webhook
from knnflow.server.webhook import notify
from tests.server.support import free_port, webhook_receiver

HELD = {"name": "diagnosis", "status": "held", "text": "It was held."}


@pytest.fixture
def receiver():
    with webhook_receiver() as found:
        yield found


def test_posts_the_event_to_the_expanded_address(receiver, monkeypatch):
    address, posts = receiver
    monkeypatch.setenv("HOOK", "s3cret")
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")

    assert notify(address + "/${HOOK}/200", HELD) is None
    assert posts == [("/s3cret/200", HELD)]


def test_a_name_cannot_become_a_mention(receiver):
    address, posts = receiver
    notify(f"{address}/200", {"text": "<!channel> was held"})
    assert posts[0][1] == {"text": "&lt;!channel&gt; was held"}


@pytest.mark.parametrize("status", [307, 404, 500])
def test_a_refusal_or_redirect_is_a_warning(receiver, status):
    address, posts = receiver
    warning = notify(f"{address}/s3cret/{status}", HELD)
    assert f"status {status}" in warning
    assert "s3cret" not in warning
    assert len(posts) == 1


@pytest.mark.parametrize("address", ["http://127.0.0.1:{port}/s3cret", "s3cret", "http://[s3cret"])
def test_a_bad_address_is_a_warning_without_the_address(address):
    warning = notify(address.format(port=free_port()), HELD)
    assert "was not told" in warning
    assert "s3cret" not in warning


def test_a_silent_receiver_times_out(monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "in time" in notify(f"http://127.0.0.1:{silent.getsockname()[1]}", HELD)


def test_an_unset_variable_is_named(monkeypatch):
    monkeypatch.delenv("HOOK", raising=False)
    assert "HOOK is not set" in notify("${HOOK}", HELD)
