"""Commands that knnflow prints for the user to paste into a shell."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from knnflow.config.paths import shortened


def command(*words: str) -> str:
    """A knnflow command that works when pasted into the user's shell in the current folder."""
    return joined([*_program(), *words])


def joined(words: Sequence[str]) -> str:
    """Quoted for this system's shell."""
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
