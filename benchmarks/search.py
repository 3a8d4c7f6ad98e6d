"""Exact search against the fastest peer for each table and distance.

Run `python -m benchmarks.search`. Every contender builds its index and answers the same queries
on the same threads, starting from the same float64 arrays.
"""

import statistics
import time
from collections import defaultdict
from functools import partial

import faiss
import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from sklearn.preprocessing import normalize, scale
from threadpoolctl import threadpool_limits

from benchmarks.harness import TABLES, median_seconds, print_table
from benchmarks.tables import cohort
from knnflow import KNNClassifier, KNNRegressor

try:
    from sklearnex.neighbors import NearestNeighbors as IntelNeighbors
except ImportError:  # It is built for x86 only.
    IntelNeighbors = None

K = 31
THREADS = 2
QUERIES = 5000
DISTANCES = ("euclidean", "manhattan", "cosine")
GAUSSIAN_SHAPES = ((3000, 10), (20_000, 30), (50_000, 64), (100_000, 10), (200_000, 4))
# Rows, columns, and the share of the cells that are not zero.
SPARSE_SHAPES = ((4000, 57, 0.2), (10_000, 30, 0.1))
LARGE_COHORTS = ("covid", "dialysis", "flchain", "support2_week")
TRIAL_QUERIES = 100
QUICK_SECONDS = 0.3

missed_neighbours = set()


def ours(points, queries, distance):
    model = KNNClassifier(n_neighbors=K, metric=distance, n_jobs=THREADS)
    return model.fit(points, np.arange(len(points)) % 2).kneighbors(queries)[0]


def estimator(kind, algorithm, points, queries, distance):
    model = kind(n_neighbors=K, algorithm=algorithm, metric=distance, n_jobs=THREADS)
    return model.fit(points).kneighbors(queries)[0]


def ckdtree(points, queries, distance):
    tree = cKDTree(points, balanced_tree=False)  # Quicker to build, and no slower to search.
    return tree.query(queries, K, p=1 if distance == "manhattan" else 2, workers=THREADS)[0]


def faiss_flat(points, queries, distance):
    metric = faiss.METRIC_L1 if distance == "manhattan" else faiss.METRIC_L2
    index = faiss.IndexFlat(points.shape[1], metric)
    index.add(points.astype(np.float32))
    found = index.search(queries.astype(np.float32), K)[0]
    return found if distance == "manhattan" else np.sqrt(found)


PEERS = {
    "scikit-learn brute": partial(estimator, NearestNeighbors, "brute"),
    "scikit-learn k-d tree": partial(estimator, NearestNeighbors, "kd_tree"),
    "cKDTree": ckdtree,
    "faiss flat": faiss_flat,
}
if IntelNeighbors:
    PEERS["intelex brute"] = partial(estimator, IntelNeighbors, "brute")
    PEERS["intelex k-d tree"] = partial(estimator, IntelNeighbors, "kd_tree")


def ask(peer, points, queries, distance):
    """Cosine goes through unit vectors, which opens each peer's fastest Euclidean path to it."""
    if distance == "cosine":
        return peer(normalize(points), normalize(queries), "euclidean") ** 2 / 2
    return peer(points, queries, distance)


def real_tables():
    if not TABLES.is_dir():
        return
    read = partial(np.loadtxt, delimiter=",")
    yield "letter", read(TABLES / "letter.arff", comments=("%", "@"), usecols=range(16))
    yield "satellite", np.loadtxt(TABLES / "sat.trn", usecols=range(36))
    digits = [read(TABLES / f"optdigits.{part}", usecols=range(64)) for part in ("tra", "tes")]
    yield "optical digits", np.concatenate(digits)
    for name in LARGE_COHORTS:
        features = pd.get_dummies(cohort(name)[0]).astype(float)
        yield name, features.fillna(features.median()).to_numpy()


def sparse_tables(rng):
    """Mostly zeros, with a long tail, like counts of words or of prescriptions."""
    for rows, columns, share in SPARSE_SHAPES:
        chances = rng.beta(1, 1 / share - 1, columns)
        present = rng.random((rows, columns)) < chances
        yield "sparse and skewed", present * rng.lognormal(size=(rows, columns))


def tables():
    """Each table's group and name, its z-scored points and its held-out queries."""
    rng = np.random.default_rng(0)
    for group, named in (("Real", real_tables()), ("Sparse", sparse_tables(rng))):
        for name, values in named:
            values, held_out = rng.permutation(scale(values)), len(values) // 5
            yield group, name, values[held_out:], values[:held_out]
    for rows, columns in GAUSSIAN_SHAPES:
        independent = rng.normal(size=(rows + min(rows, QUERIES), columns))
        # Each latent direction is weaker than the last, and every column mixes them all.
        mixing = rng.normal(size=(columns, columns)) / np.arange(1, columns + 1)[:, None]
        yield "Gaussian", "independent", independent[:rows], independent[rows:]
        correlated = scale(independent @ mixing)
        yield "Gaussian", "correlated", correlated[:rows], correlated[rows:]


def hopeful_peers(points, queries, distance):
    """Leave out the peers that a few queries show to be far behind: some would take minutes."""

    def seconds(count):
        some = queries[:count]
        runs = {name: partial(ask, peer, points, some, distance) for name, peer in PEERS.items()}
        return median_seconds(runs, repeats=1)

    build, trial = seconds(1), seconds(TRIAL_QUERIES)
    rest = len(queries) / TRIAL_QUERIES - 1
    expected = {name: trial[name] + max(trial[name] - build[name], 0) * rest for name in PEERS}
    limit = max(3 * min(expected.values()), 3 * QUICK_SECONDS)
    # A trial is noisy, and faiss is never far behind.
    return [name for name in PEERS if expected[name] <= limit or name == "faiss flat"]


def check_directly(found, points, queries, distance):
    direct = cdist(queries[:TRIAL_QUERIES], points, distance.replace("manhattan", "cityblock"))
    np.testing.assert_allclose(found[:TRIAL_QUERIES], np.sort(direct)[:, :K], atol=1e-12)


def checked_seconds(name, run, own):
    """Time one run, in which the peer must find no row nearer than ours."""
    start = time.perf_counter()
    found = run()
    seconds = time.perf_counter() - start
    # Wide enough for faiss, which expands the squares in float32.
    differs = ~np.isclose(found, own, rtol=1e-3, atol=1e-2)
    if (differs & (found < own)).any():
        raise SystemExit(f"{name} found nearer rows than knnflow did.")
    if differs.any():
        missed_neighbours.add(name)
    return seconds


def compare(*case):
    """Our time, the fastest peer's name, and its time."""
    own = ours(*case)
    check_directly(own, *case)
    runs = {name: partial(ask, PEERS[name], *case) for name in hopeful_peers(*case)}
    once = {name: checked_seconds(name, run, own) for name, run in runs.items()}
    best = min(once.values())
    finalists = {name: run for name, run in runs.items() if once[name] < 1.5 * best}
    repeats = 5 if best < QUICK_SECONDS else 3
    seconds = median_seconds({"ours": partial(ours, *case), **finalists}, repeats)
    fastest = min(finalists, key=seconds.get)
    return seconds["ours"], fastest, seconds[fastest]


def compare_regressors():
    """`fit` and `predict` on 20,000 rows of 30 independent columns."""
    points, queries = np.split(
        np.random.default_rng(0).normal(size=(20_000 + QUERIES, 30)), [20_000]
    )
    amounts = points.sum(axis=1)

    def predict(kind, k, weights):
        model = kind(n_neighbors=k, weights=weights, n_jobs=THREADS)
        return model.fit(points, amounts).predict(queries)

    for k, weights in ((5, "uniform"), (K, "distance")):
        runs = {
            kind: partial(predict, kind, k, weights) for kind in (KNNRegressor, KNeighborsRegressor)
        }
        np.testing.assert_allclose(*(run() for run in runs.values()), atol=1e-9)
        own, theirs = median_seconds(runs, repeats=5).values()
        yield k, weights, f"{own * 1000:.0f}", f"{theirs * 1000:.0f}", f"{theirs / own:.1f}x"


def main():
    ratios = defaultdict(list)

    def rows():
        for group, name, points, queries in tables():
            for distance in DISTANCES:
                own, peer, theirs = compare(points, queries, distance)
                ratios[group].append(theirs / own)
                size = f"{len(points):,} x {points.shape[1]}", f"{len(queries):,}"
                times = f"{own * 1000:.1f}", peer, f"{theirs * 1000:.1f}"
                yield name, *size, distance, *times, f"{theirs / own:.1f}x"

    header = ["Table", "Size", "Queries", "Distance", "Ours, ms", "Fastest peer", "ms", "Ratio"]
    with threadpool_limits(THREADS):
        print_table(header, rows())
        header = ["KNNRegressor, k", "Weights", "Ours, ms", "scikit-learn, ms", "Ratio"]
        print_table(header, compare_regressors())
    print()
    for group, own in ratios.items():
        mean = statistics.geometric_mean(own)
        print(f"{group} tables: geometric mean {mean:.1f}x, lowest {min(own):.1f}x.")
    for name in sorted(missed_neighbours):
        print(f"{name} missed some true neighbours; its times count all the same.")


if __name__ == "__main__":
    main()
