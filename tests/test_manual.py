"""The manual's commands and examples run as they are written."""

import re
import shlex
import shutil
import sqlite3
import tomllib
from contextlib import closing

import pytest

from knnflow.cli.app import app
from knnflow.config.loading import flattened, load_settings
from knnflow.config.training import Settings
from tests.conftest import ROOT
from tests.server.support import python
from tests.tables import clinic

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
KEEP_RUNNING = ("schedule", "ui")  # These are only parsed here, and run in test_schedule.py.


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("knnflow ")]


@pytest.fixture
def examples(workplace):
    shutil.copytree(ROOT / "data", workplace / "data", ignore=shutil.ignore_patterns("downloads"))
    table = clinic()
    outcome = table["diagnosis"].map({"M": "relapse", "B": "clear"})
    clinic(3, seed=1).to_csv("new_cases.csv", index=False)
    with closing(sqlite3.connect("cases.db")) as database:
        table.to_sql("cases", database, index=False)
    return {
        "README.md": table,
        "your-data.md": table.drop(columns="diagnosis").assign(outcome=outcome),
    }


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_work(cli, examples, page):
    if page in examples:
        examples[page].to_excel("export.xlsx", index=False)
    if page == "study.md":
        exec(*blocks(page, "python"), {})
    for words in commands(page):
        if words[0] in KEEP_RUNNING:
            assert app.parse_args(words, exit_on_error=False)[0].__name__ == words[0]
            continue
        ids = [run["run_id"] for run in cli("runs", "--json").json]
        runs = dict(zip(["RUN", "OTHER_RUN"], ids, strict=False))
        result = cli(*(runs.get(word, word) for word in words))
        assert result.status == 0, (words, result.err)


def test_the_python_examples_work(examples):
    process = python("-c", "\n".join(blocks("python.md", "python")))
    printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert "flower-3" in printed


def test_the_settings_shown_are_valid_and_none_is_undocumented():
    shown = [tomllib.loads(block) for page in PAGES for block in blocks(page, "toml")]
    assert [load_settings(settings) != Settings() for settings in shown] == [True] * 2
    manual = "".join(path.read_text("utf-8") for path in PAGES.values())
    assert [key for key in flattened(Settings().portable()) if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", PAGES[page].read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = PAGES[page].parent / (file or page)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
