"""The rows of a SQL query, read through SQLAlchemy in a transaction that is never committed."""

import re
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from knnflow.config.secrets import HIDDEN, expanded, redacted
from knnflow.dataset import limits
from knnflow.errors import InputError, KnnflowError, cell

_CHUNK_ROWS = 20_000

_QUOTES_AND_COMMENTS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_STARTS_A_QUERY = re.compile(r"[\s(]*(select|with|table|values)\b", re.IGNORECASE)
# SQL Server needs no semicolon between statements, and has no read-only transactions.
_DOES_MORE_THAN_READ = re.compile(
    r";\s*\S|(?<![\w.\[])(commit|exec|execute|insert|update|delete|merge|into)\b", re.IGNORECASE
)


def rows_of(source: str, query: str | None) -> pd.DataFrame:
    """The result of one SELECT. No error raised here holds the password."""
    name = redacted(source)
    url, connected = _parsed(source, name), False
    try:
        engine, query = _engine(url), _checked(query, name)
        with engine.connect() as connection:  # Leaving this block rolls back.
            connected = True
            return _result(connection, query, name)
    except (ImportError, ArgumentError) as error:
        failure: KnnflowError = InputError(
            f"SQLAlchemy cannot open {name}: {_without_secrets(error, url)}. Check the address, "
            "and install the database's driver with pip."
        )
    except SQLAlchemyError as error:
        said = cell(_without_secrets(error, url))
        failure = (
            InputError(f"read.query failed on {name}: {said}. Correct the query.")
            if connected
            else KnnflowError(f"Cannot connect to {name}: {said}. Check the address and login.")
        )
    # Raised out here, so that the driver's error is not its context.
    raise failure


def _checked(query: str | None, name: str) -> str:
    if not query:
        raise InputError(
            f"{name} is a database, so say which rows to read, as in "
            '--set read.query="SELECT * FROM cases".'
        )
    code = _QUOTES_AND_COMMENTS.sub(" ", query)
    if not _STARTS_A_QUERY.match(code) or _DOES_MORE_THAN_READ.search(code):
        raise InputError(
            "read.query must be one SELECT statement, since knnflow never writes to a database. "
            "If a column is named like a command, such as UPDATE, put its name in quotes."
        )
    return query


def _parsed(source: str, name: str) -> sqlalchemy.URL:
    address = expanded(source)
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres://", "postgresql://", address))
    except (ArgumentError, ValueError):
        url = None
    # After an unescaped @ in the password, the rest of it would be looked up as a host.
    if url is None or re.match(r"[^/]*//[^:/]*:[^@]*@.*@", address):
        raise InputError(
            f"{name} is not a database address, such as postgresql://user:${{PASSWORD}}@host/name."
            " A password may hold any character if it is given as a variable."
        )
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(
            f"There is no database file {url.database}. Check the name and the folder."
        )
    return url


def _engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    """SQLite and PostgreSQL are also told to refuse any write that a function would make."""
    if url.get_backend_name() == "sqlite":
        url = url.set(database=f"file:{quote(url.database or '')}")
        url = url.update_query_dict({"mode": "ro", "uri": "true"})
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    # Without parameters, the driver leaves a % in the query alone.
    return engine.execution_options(
        no_parameters=True, stream_results=True, postgresql_readonly=True
    )


def _result(connection: sqlalchemy.Connection, query: str, name: str) -> pd.DataFrame:
    chunks, cells = [], 0
    with connection.exec_driver_sql(query) as result:
        names = list(result.keys())
        for rows in result.partitions(_CHUNK_ROWS):
            cells += len(rows) * len(names)
            limits.CELLS.check(cells, f"The result of read.query on {name}")
            # Whole numbers with gaps must not become floats, which would round long ids.
            chunks.append(pd.DataFrame(rows, columns=names, dtype=object).convert_dtypes())
    return pd.concat(chunks, ignore_index=True) if chunks else pd.DataFrame(columns=names)


def _without_secrets(error: Exception, url: sqlalchemy.URL) -> str:
    """The first line of the driver's own words."""
    text = str(error.orig if isinstance(error, DBAPIError) else error)
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        text = text.replace(secret, HIDDEN)
    return text.strip().partition("\n")[0].rstrip(".")
