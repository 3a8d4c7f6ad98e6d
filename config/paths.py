"""Where knnflow keeps things, and how it is started."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import platformdirs

UI_PORT = 4200


def home() -> Path:
    """The folder for Prefect's database and the compiled search."""
    chosen = os.environ.get("KNNFLOW_HOME")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_state_path("knnflow")
    )


def store_root(chosen: str | os.PathLike[str] | None = None) -> Path:
    """The store that the user named, else `KNNFLOW_STORE`, else `./artifacts`."""
    return Path(chosen or os.environ.get("KNNFLOW_STORE") or "artifacts").expanduser().absolute()


def downloads(store: Path) -> Path:
    """The download cache. It lies beside the store, so that every folder finds the same one."""
    return store.parent / "data" / "downloads"


def command(*words: str) -> str:
    """A knnflow command that works when pasted into the user's shell in the current folder."""
    words = (*_program(), *words)
    return windows_command(words) if os.name == "nt" else shlex.join(words)


def windows_command(words: Sequence[str]) -> str:
    """Quoted for both cmd and PowerShell, which takes a wholly quoted program for a string."""
    program, *arguments = words
    folders = "\\".join(part and _in_quotes(part) for part in program.split("\\"))
    return " ".join(
        [f".\\{folders}" if folders[0] == '"' else folders, *map(_in_quotes, arguments)]
    )


def _in_quotes(word: str) -> str:
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    doubled = re.sub(r'(\\+)(?="|$)', r"\1\1", word)  # Only before a quote is a backslash special.
    return '"' + doubled.replace('"', '""') + '"'


def _program() -> list[str]:
    """The words that start this knnflow from the user's shell, whose PATH may not have it."""
    script = shutil.which("knnflow", path=sysconfig.get_path("scripts"))
    if script is None:
        return [sys.executable, "-m", "knnflow"]
    on_path = shutil.which("knnflow")
    return ["knnflow" if on_path and Path(on_path).samefile(script) else shortened(Path(script))]


def shortened(path: Path) -> str:
    """The path from the current folder, if it lies below."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
