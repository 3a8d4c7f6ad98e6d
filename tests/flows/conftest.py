import pytest

from tests.server.support import Api, use_empty_home, webhook_receiver


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home of this test's own, and an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return use_empty_home(tmp_path / "a home", monkeypatch)


@pytest.fixture
def api(workplace, _server):
    """The server on which `train` and `cli` record their runs."""
    return Api(f"{_server.url}/api", _server.password)


@pytest.fixture
def webhook():
    """The setting that names a webhook, and the events that it has been sent."""
    with webhook_receiver() as (address, posts):
        yield {"notify.webhook": f"{address}/s3cret/200"}, posts
