"""Every import is declared, and the uses of libraries' internals stay where they are checked."""

import ast
import pkgutil
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

FOLDERS = ("src/knnflow", "config", "flows", "tasks")

INTERNALS = {
    r"prefect\.(_|server\.|events\.worker|logging\.handlers)": "server/internals.py",
    r"numba\.core\.": "neighbors/(compiling|simd|screening).py",
}


@cache
def imports():
    """Each name that the package imports, in full, with the file that imports it."""
    found = set()
    for file in (file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {(prefix + name.name, file.as_posix()) for name in node.names}
    return sorted(found)


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
    declared, providers = {Requirement(line).name for line in lines}, packages_distributions()
    modules = {name.partition(".")[0] for name, _ in imports()}
    undeclared = [
        module
        for module in modules - {"knnflow", *sys.stdlib_module_names}
        if not declared & set(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert undeclared == []


def test_every_package_is_shipped():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    folders = {file.parent for each in FOLDERS for file in (ROOT / each).rglob("__init__.py")}
    names = {".".join(Path(folder).relative_to(ROOT).parts) for folder in folders}
    packages = {name[4:] if name.startswith("src.") else f"knnflow.{name}" for name in names}
    assert packages == set(project["tool"]["setuptools"]["packages"])


@pytest.mark.parametrize(("internal", "home"), INTERNALS.items(), ids=["prefect", "numba"])
def test_internals_are_used_only_in_their_home_and_have_not_moved(internal, home):
    uses = [(name, file) for name, file in imports() if re.match(internal, name)]
    assert uses
    assert [(name, file) for name, file in uses if not re.search(home, file)] == []
    for name, _ in uses:
        pkgutil.resolve_name(name)
