import os
from pathlib import Path

import pytest

# Before anything can import Prefect.
os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"
for variable in ("PREFECT_API_URL", "KNNFLOW_STORE"):
    os.environ.pop(variable, None)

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
