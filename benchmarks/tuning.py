"""`KNNClassifierCV` against GridSearchCV and an expert's script, on the same grid and folds."""

import itertools

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import TABLES, median_seconds, print_table
from benchmarks.peers import DISTANCES, KS, WEIGHTS, folds, grid_search
from benchmarks.tables import public_table
from knnflow import KNNClassifierCV


def ours(values, codes, cv):
    model = KNNClassifierCV(KS, DISTANCES, WEIGHTS, [0], ["standard"], "accuracy", cv, n_jobs=2)
    return scores_of(model.fit(values, codes).cv_results_, ("distance", "weights", "k"))


def with_grid_search(values, codes, cv):
    results = grid_search(cv).fit(values, codes).cv_results_
    return scores_of(results, ("knn__metric", "knn__weights", "knn__n_neighbors"))


def expert(values, codes, cv):
    """One search for each fold and distance, and cumulative votes for every k."""
    members, places, scores = np.eye(codes.max() + 1), np.array(KS) - 1, []
    for train, test in cv.split(values, codes):
        scaler = StandardScaler().fit(values[train])
        points, queries = scaler.transform(values[train]), scaler.transform(values[test])
        for distance in DISTANCES:
            index = NearestNeighbors(n_neighbors=KS[-1], metric=distance, algorithm="brute")
            lengths, rows = index.fit(points).kneighbors(queries)
            votes = members[codes[train][rows]]
            for weighted in (votes, votes / np.maximum(lengths, 1e-12)[..., None]):
                winners = weighted.cumsum(axis=1)[:, places].argmax(axis=2)
                scores.append((winners == codes[test, None]).mean(axis=0))
    means = np.reshape(scores, (cv.get_n_splits(), -1)).mean(axis=0)
    return dict(zip(itertools.product(DISTANCES, WEIGHTS, KS), means, strict=True))


def scores_of(results, keys):
    recipes = [tuple(params[key] for key in keys) for params in results["params"]]
    return dict(zip(recipes, results["mean_test_score"], strict=True))


def row(table, problem, name, peer, repeats, tolerance):
    mine, theirs = ours(*problem), peer(*problem)
    gap = max(abs(mine[recipe] - theirs[recipe]) for recipe in theirs)
    assert gap <= tolerance, f"{name} disagrees by {gap}"
    seconds = median_seconds(
        {"ours": lambda: ours(*problem), name: lambda: peer(*problem)}, repeats
    )
    times = [f"{taken:.3f}" for taken in seconds.values()]
    return table, name, *times, f"{seconds[name] / seconds['ours']:.1f}x", f"{gap:.1g}"


def rows():
    cancer = (*load_breast_cancer(return_X_y=True), folds(10))
    yield row("breast cancer, 10 x 5", cancer, "GridSearchCV", with_grid_search, 3, 1e-12)
    yield row("breast cancer, 10 x 5", cancer, "expert's script", expert, 9, 1e-12)
    if TABLES.is_dir():
        # Among 26 classes votes often tie, and the script gives those to the first class.
        yield row(
            "letter, 5", (*public_table("letter"), folds(1)), "expert's script", expert, 3, 0.01
        )


def main():
    print_table(
        ["Table, folds", "Peer", "Ours, s", "Peer, s", "Ratio", "Largest gap in accuracy"], rows()
    )


if __name__ == "__main__":
    main()
