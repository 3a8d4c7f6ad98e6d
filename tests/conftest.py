import gc
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

# Before anything can import Prefect.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"
for variable in ("PREFECT_API_URL", "KNNFLOW_STORE"):
    os.environ.pop(variable, None)

gc.set_threshold(100_000)  # Passes over the libraries' objects would take a tenth of the time.

ROOT = Path(__file__).parent.parent

# One home for the whole suite, so that the search is compiled and the database migrated once.
os.environ["KNNFLOW_HOME"] = os.environ.get("KNNFLOW_TEST_HOME", str(ROOT / "build" / "test-home"))


@pytest.fixture(scope="session")
def real_tables():
    """The folder of public UCI tables, which the project does not ship."""
    folder = Path(os.environ.get("KNNFLOW_TABLES", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public tables are absent; set KNNFLOW_TABLES to their folder")
    return folder


@pytest.fixture(scope="session")
def _server():
    from knnflow.server import process

    with process.for_one_run() as server:
        yield server


@pytest.fixture
def workplace(_server, tmp_path, monkeypatch):
    """An empty folder, and a real Prefect server that tests share to save its start."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_API_URL", f"{_server.url}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", _server.password)
    return tmp_path


@pytest.fixture
def train(workplace):
    """`knnflow.train`, on a small grid."""
    import knnflow
    from tests.tables import SMALL_GRID

    def quickly(*sources, settings=None, **options):
        return knnflow.train(*sources, settings=SMALL_GRID | (settings or {}), **options)

    return quickly


@pytest.fixture(scope="session")
def shared_store(_server, tmp_path_factory):
    """Train these tables in turn, on a small grid, into a store that several tests read or copy."""
    import knnflow
    from tests.tables import SMALL_GRID

    def trained(*tables, settings=None, **options):
        store, settings = tmp_path_factory.mktemp("shared") / "artifacts", settings or {}
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PREFECT_API_URL", f"{_server.url}/api")
            patch.setenv("PREFECT_API_AUTH_STRING", _server.password)
            for table in tables:
                knnflow.train(table, store=store, settings=SMALL_GRID | settings, **options)
        return store

    return trained


@pytest.fixture
def page():
    """A page in a real browser."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_context().new_page()
        browser.close()


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(workplace, capfd):
    """Run a command in this process."""
    from knnflow.cli import run

    def command(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Result(status, *capfd.readouterr())

    return command
