"""Queries against a real SQLite file and, where it is installed, a real PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
import traceback
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import sqlalchemy

from knnflow.config.settings import Download, Read
from knnflow.dataset.formats import open_sheet
from knnflow.dataset.sources import anchored, database, fetch, kind, locate
from knnflow.errors import InputError, KnnflowError, without_cells

PASSWORD = "s3cret@/#+%41"
QUERY = "SELECT * FROM cases"


def cases(rows=60):
    random = np.random.default_rng(0)
    ill = np.arange(rows) % 2
    return pd.DataFrame(
        {
            "id": [f"P{number:03d}" for number in range(rows)],
            "age": random.integers(30, 80, rows),
            "crp": (random.normal(5, 1, rows) + 2 * ill).round(2),
            "outcome": np.where(ill, "yes", "no"),
        }
    )


def execute(url, statement=None):
    """Write the cases, or run one statement, as the database's owner."""
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        if statement:
            connection.exec_driver_sql(statement)
        else:
            cases().to_sql("cases", connection, index=False, if_exists="replace")


@pytest.fixture(scope="module")
def postgresql_server():
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
    initdb = shutil.which("initdb", path=os.pathsep.join([*debian, *os.get_exec_path()]))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    # The server refuses to run as root, and other users cannot enter pytest's own folders.
    user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        run(
            "initdb",
            "-U",
            "analyst",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        )
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        run("pg_ctl", "-l", "log", "-o", f'-h 127.0.0.1 -p {port} -k "" -F', "start")
        try:
            yield f"postgresql://analyst:${{DB_PASSWORD}}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def literal(url):
    return url.replace("${DB_PASSWORD}", quote(PASSWORD, safe=""))


@pytest.fixture
def postgresql(postgresql_server, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    execute(literal(postgresql_server))
    return postgresql_server


@pytest.fixture
def sqlite(tmp_path):
    execute(url := f"sqlite:///{tmp_path / 'my cases.db'}")
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue(request.param)


def columns(url, query=QUERY):
    with open_sheet(*locate(url, query), Read(), ()) as sheet:
        [block] = sheet.blocks
        return dict(zip(sheet.heading.names, block.cells.to_pydict().values(), strict=True))


def test_training_retraining_and_predicting_from_a_database(url, train, cli, workplace):
    first = train(url, settings={"read": {"query": QUERY}}, name="ward")
    execute(literal(url), "INSERT INTO cases VALUES ('P999', 51, 7.25, 'yes')")
    again = cli("retrain", "--json")
    assert (first.rows, again.json["rows"]) == (60, 61)
    chosen = f"read.query={QUERY} WHERE id LIKE 'P00%' ORDER BY id"
    predicted = cli("predict", url, "--set", chosen)
    ids = [line.partition(",")[0] for line in predicted.out.splitlines()[1:]]
    assert ids == list(cases()["id"][:10])
    assert cli("evaluate", url, "--set", chosen, "--json").json["rows"] == 10
    stored = b"".join(path.read_bytes() for path in workplace.rglob("*") if path.is_file())
    assert "s3cret" not in stored.decode("latin-1") + again.out + again.err + predicted.err


def test_a_query_gives_the_rows_as_they_are(url, monkeypatch):
    monkeypatch.setattr(database, "_CHUNK_ROWS", 7)
    query = """
        -- Don't delete this; it is the monthly export.
        WITH chosen AS (SELECT * FROM cases WHERE outcome <> 'update; :x 5%')
        SELECT *, CASE WHEN id > 'P020' THEN 9007199254740993 END AS "update"
        FROM chosen ORDER BY id;
    """
    assert columns(url, query) == cases().to_dict("list") | {
        "update": [None] * 21 + [2**53 + 1] * 39
    }


def test_postgresqls_own_types_read_as_in_an_export(postgresql):
    query = """SELECT 12345678901234567890::numeric(20) AS mrn, 1.50::numeric AS dose,
        99.9::real AS heat, true AS smoker, date '2026-03-01' AS seen,
        interval '36 hours' AS stay, decode('ff', 'hex') AS scan"""
    row = [cells[0] for cells in columns(postgresql, query).values()]
    assert row == ["12345678901234567890", 1.5, 99.9, "True", "2026-03-01", "1.5 days", "b'\\xff'"]


WRITES = [
    "DELETE FROM cases",
    "DELETE FROM cases RETURNING *",
    "DROP TABLE cases",
    "SELECT 1; COMMIT; DELETE FROM cases; COMMIT",
    "WITH gone AS (DELETE FROM cases RETURNING *) SELECT * FROM gone",
]


def test_a_query_cannot_write(url, monkeypatch):
    for query in WRITES:
        with pytest.raises(InputError, match="one SELECT statement"):
            locate(url, query)
    # The database refuses them too, should one get past that reading of the text.
    monkeypatch.setattr(database, "_checked", lambda query, _: query)
    for query in WRITES:
        with pytest.raises(InputError, match=r"read\.query failed"):
            locate(url, query)
    assert columns(url) == cases().to_dict("list")


def test_a_function_cannot_write_either(postgresql):
    execute(literal(postgresql), "CREATE SEQUENCE numbers")
    with pytest.raises(InputError, match="read-only transaction"):
        locate(postgresql, "SELECT nextval('numbers')")


def test_a_password_is_in_no_name_and_no_error(postgresql, tmp_path):
    typed, server = literal(postgresql), postgresql.partition("@")[2]
    [source] = fetch([typed], Download(), tmp_path, QUERY)
    assert source.name == postgresql.replace("${DB_PASSWORD}", "***")
    for address, query, cause in [
        (typed, "SELECT * FROM nowhere", "does not exist"),
        (typed.replace("s3cret", "s3cret2"), QUERY, "authentication failed"),
        (postgresql.replace("${DB_PASSWORD}", f"s3cret@{server}"), QUERY, "given as a variable"),
        (typed.replace("postgresql", "postgresql+nothing"), QUERY, "install the database's driver"),
        (source.name, QUERY, r"was not stored.*\$\{VAR\}"),
    ]:
        with pytest.raises(KnnflowError, match=cause) as error:
            locate(address, query)
        assert error.value.__context__ is None
        assert "s3cret" not in "".join(traceback.format_exception_only(error.value))


def test_a_cell_in_the_databases_error_is_withheld(postgresql):
    with pytest.raises(InputError, match="P000") as error:
        locate(postgresql, "SELECT id::int FROM cases")
    assert "P000" not in without_cells(str(error.value))


def test_what_is_missing_is_named(sqlite, tmp_path):
    with pytest.raises(InputError, match=r"read\.query"):
        locate(sqlite)
    with pytest.raises(InputError, match="cannot open sqlight:"):
        locate(sqlite.replace("sqlite:", "sqlight:"))
    with pytest.raises(InputError, match="no database file"):
        locate(f"sqlite:///{tmp_path / 'other.db'}", QUERY)
    with pytest.raises(InputError, match=r"SQLite database\. Give it as sqlite:///"):
        columns(tmp_path / "my cases.db")
    assert [path.name for path in tmp_path.iterdir()] == ["my cases.db"]


def test_a_database_file_is_found_again_from_another_folder(sqlite, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert anchored("sqlite:///my cases.db") == anchored(sqlite) == sqlite
    assert kind(sqlite) == "database"
