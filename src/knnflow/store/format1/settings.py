"""Format 1 stored its default grid as if the user had asked for it."""

from typing import Any

_DEFAULT_GRID = {
    "k": [1, 3, 5, 7, 9, 11, 15, 19, 25, 31, 45],
    "distances": ["euclidean", "sqeuclidean", "manhattan", "cosine"],
    "weights": ["uniform", "distance", "linear"],
    "min_correlations": [0.0, 0.2],
    "spaces": ["standard", "relevance", "discriminant", "log-local", "log-blended"],
    "score": "brier",
}


def upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the axes that were defaults, so that a retraining gets today's."""
    search = {name: v for name, v in settings["search"].items() if v != _DEFAULT_GRID.get(name)}
    return settings | {"search": search}
