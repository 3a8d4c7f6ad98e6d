"""Where knnflow keeps things."""

import os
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


def shortened(path: Path) -> str:
    """The path from the current folder, if it lies below."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
