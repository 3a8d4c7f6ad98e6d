"""Format 1 called a line of runs after its folder, so `HER2+` and `HER2-` were both `HER2`."""

from collections.abc import Iterable
from contextlib import suppress

from knnflow.errors import StoreError
from knnflow.store.run import Run


def given_name(runs: Iterable[Run], folder: str) -> str | None:
    """The name that the user gave to these runs, which come newest first, if they still tell it.

    `retrain` recorded the folder's name in its place, so only a first run can vouch for that one.
    """
    for run in runs:
        with suppress(StoreError):
            name: str | None = run.manifest.settings["name"]
            if name and (name != folder or run.manifest.compared_with is None):
                return name
    return None
