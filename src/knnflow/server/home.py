"""Prefect's folder in knnflow's home, which only its owner can enter."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path

from knnflow import disk
from knnflow.config import paths
from knnflow.errors import KnnflowError


def folder(name: str = "") -> Path:
    """Prefect's folder, or one inside it, made if need be."""
    root = paths.home() / "prefect"
    try:
        for path in (root.parent, root, root / name):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(root, os.W_OK):
            raise PermissionError
    except OSError:
        raise KnnflowError(
            f"Cannot write in {root}. Set KNNFLOW_HOME to a folder that you can write in."
        ) from None
    return root / name


def new_password() -> str:
    """A random password in Prefect's form, `user:password`."""
    return f"knnflow:{secrets.token_urlsafe(18)}"


def password_file() -> Path:
    """The file that holds the UI's password."""
    return ensure_file("password", new_password)


def password() -> str:
    return password_file().read_text("utf-8").strip()


def ensure_file(name: str, text: Callable[[], str]) -> Path:
    """A private file that is written once, whole, by the first process to need it."""
    path = folder() / name
    if _is_blank(path):
        with disk.locked(folder() / "files.lock"):
            if _is_blank(path):
                disk.replace_file(path, [f"{text()}\n".encode()])
    return path


def _is_blank(path: Path) -> bool:
    return not path.exists() or not path.read_bytes().strip()
