import pytest

from tests.server.support import use_empty_home


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home of this test's own, and an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return use_empty_home(tmp_path / "a home%41#", monkeypatch)
