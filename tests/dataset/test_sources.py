import hashlib
from pathlib import Path

import pytest

from knnflow.config.secrets import redacted
from knnflow.config.settings import Download, TableSettings
from knnflow.dataset.sources import anchored, fetch, kind
from knnflow.dataset.table import read_training_table
from knnflow.errors import InputError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "exports [2024]"
    folder.mkdir()
    for name in ("b.csv", "a.csv", "~$a.csv", "c[1].txt"):
        (folder / name).write_text(name)
    monkeypatch.chdir(folder)
    return folder


def names(*sources):
    return [Path(source.name).name for source in fetch(sources, Download(), Path("cache"))]


@pytest.mark.usefixtures("folder")
def test_a_pattern_gives_its_tables_in_order_and_once():
    assert names("*.csv", "a.csv", "c[1].txt") == ["a.csv", "b.csv", "c[1].txt"]
    kinds = [kind(source) for source in ("iris", "*.csv", "c[1].txt", "https://x.test/a?b")]
    assert kinds == ["built-in", "pattern", "file", "url"]


def test_an_anchored_source_works_from_any_folder(folder, monkeypatch):
    monkeypatch.setenv("MONTH", "b")
    monkeypatch.setenv("EXPORTS", str(folder))
    sources = [anchored(s) for s in ("[a].csv", "${MONTH}.csv", "${EXPORTS}/c[1].txt", "iris")]
    monkeypatch.chdir(folder.parent)
    assert names(*sources) == ["a.csv", "b.csv", "c[1].txt", "iris"]
    assert sources[1].endswith("${MONTH}.csv")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("a.cvs", "no file .*Did you mean 'a.csv'"),
        ("*.xlsx", "No file matches"),
        (".", "is a folder"),
        ("${KNNFLOW_UNSET}/a.csv", "environment variable KNNFLOW_UNSET"),
    ],
)
def test_a_source_that_is_not_there_is_explained(source, cause):
    with pytest.raises(InputError, match=cause):
        names(source)


def test_identity_is_by_content(desk, clinic, text):
    def hashed(source):
        return fetch([source], Download(), desk.folder)[0].sha256

    assert hashed(desk.save(text)) == hashlib.sha256(text.encode()).hexdigest()
    assert hashed(clinic) == hashed(clinic.copy()) != hashed(clinic.assign(age=clinic["age"] + 1))


def test_a_file_that_is_still_being_written_is_refused(desk, text):
    path = desk.save(text)
    sources = fetch([path], Download(), desk.folder)
    path.write_text(text + "9,50,80,2650,no,B\n", encoding="utf-8")
    with pytest.raises(InputError, match="changed while it was read"):
        read_training_table(sources, TableSettings())


@pytest.mark.parametrize(
    ("source", "stored"),
    [
        ("https://me:pw@x.test/a.csv", "https://***:***@x.test/a.csv"),
        ("https://token@x.test/a.csv", "https://***@x.test/a.csv"),
        ("https://me:p/w#@x.test/a.csv", "https://***:***@x.test/a.csv"),
        ("https://x.test/a?sig=s&format=csv&s#s", "https://x.test/a?sig=***&format=csv&***#***"),
        ("https://x.test/a?key=s${REST}", "https://x.test/a?key=***"),
        ("https://me:${PW}@x.test:8443/a@b.csv?key=${KEY}", None),
        ("https://x.test:8443/a@b.csv", None),
        ("exports/a?.csv", None),
    ],
)
def test_only_literal_secrets_are_hidden(source, stored):
    assert redacted(source) == redacted(redacted(source)) == (stored or source)
