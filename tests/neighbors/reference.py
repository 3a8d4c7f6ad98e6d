"""Plain NumPy answers, and the awkward tables that they are compared on."""

import numpy as np

DISTANCES = ["euclidean", "sqeuclidean", "manhattan", "cosine"]
WEIGHTS = ["uniform", "distance", "linear"]


def _with_outliers(rng, shape):
    return rng.normal(size=shape) * np.where(rng.random((shape[0], 1)) < 0.02, 1e14, 1)


def _with_constant_columns(rng, shape):
    return np.where(np.arange(shape[1]) % 2, 0.1, rng.normal(size=shape))


def _sparse_and_skewed(rng, shape):
    return rng.lognormal(0, 2, shape) * (rng.random(shape) < 0.15) - 0.3


TABLES = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "whole numbers": lambda rng, shape: rng.integers(-2, 3, shape).astype(float),
    "tenths": lambda rng, shape: rng.integers(0, 6, shape) / 10,
    "yes/no": lambda rng, shape: (rng.random(shape) < 0.3).astype(float),
    "duplicates": lambda rng, shape: rng.normal(size=(40, shape[1]))[rng.integers(0, 40, shape[0])],
    "all equal": lambda rng, shape: np.full(shape, 0.1),
    "constant columns": _with_constant_columns,
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "large offset": lambda rng, shape: rng.normal(size=shape) + 1e9,
    "far clusters": lambda rng, shape: rng.normal(size=shape) + rng.choice([0, 3e6], (shape[0], 1)),
    "finer than float32": lambda rng, shape: rng.integers(1, 3, shape) + rng.random(shape) * 1e-7,
    "mixed scales": lambda rng, shape: rng.normal(size=shape) * np.logspace(-30, 30, shape[1]),
    "outliers": _with_outliers,
    "sparse and skewed": _sparse_and_skewed,
}


def table(kind, rows, queries, columns, seed=0):
    """Points, and queries of which the first few are points too."""
    values = TABLES[kind](np.random.default_rng(seed), (rows + queries, columns))
    shared = min(rows, queries // 4)
    return values[:rows], np.concatenate([values[:shared], values[rows + shared :]])


def distances(points, query, distance):
    if distance == "cosine":
        return _cosine(points, query)
    gaps = points - query
    if distance == "manhattan":
        return np.abs(gaps).sum(axis=1)
    squares = (gaps**2).sum(axis=1)
    return squares if distance == "sqeuclidean" else np.sqrt(squares)


def _cosine(points, query):
    lengths, length = np.linalg.norm(points, axis=1), np.linalg.norm(query)
    with np.errstate(invalid="ignore"):
        found = ((points / lengths[:, None] - query / length) ** 2).sum(axis=1) / 2
    return np.where(lengths * length == 0, 1, np.where(found < 1e-29, 0, found))


def row_shares(found, k, weights):
    """Each row's share of the vote, from its distance."""
    ordered = np.sort(found)
    tied = np.isclose(found, ordered[k - 1], rtol=1e-12, atol=0)
    nearer = (found < ordered[k - 1]) & ~tied
    votes = nearer + tied * (k - nearer.sum()) / tied.sum()
    if weights == "distance":
        votes = votes / found if ordered[0] else votes * (found == 0)
    if weights == "linear":
        edge = ordered[k] if k < len(found) else ordered[-1] * (k + 1) / k
        slope = np.where(np.isclose(found, edge, rtol=1e-12, atol=0), 0, edge - found)
        votes = votes * slope if (votes * slope).any() else votes
    return votes / votes.sum()
