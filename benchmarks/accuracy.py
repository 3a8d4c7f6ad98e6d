"""Errors of the default search and of its peers, on the same outer folds of the public tables."""

import statistics
import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import need_tables, print_table
from benchmarks.peers import grid_search
from benchmarks.samples import held_out, sample_of
from benchmarks.tables import SUITE, public_table
from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training

ROWS = 1_000
PEERS = {
    "Tuned kNN": lambda: grid_search(
        StratifiedKFold(5, shuffle=True, random_state=0), range(1, 46)
    ),
    "Logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "SVC": lambda: make_pipeline(StandardScaler(), SVC()),
    "Forest": lambda: RandomForestClassifier(random_state=0, n_jobs=2),
}


def errors(name):
    """Ours is the nested score that `train` reports; each peer gets the same outer folds."""
    sample = sample_of(*public_table(name, ROWS))
    values, codes = sample.cases.values, sample.target.codes
    found = {"knnflow": 1 - held_out(sample, jobs=2).outcomes.correct.mean()}
    for peer, build in PEERS.items():
        wrong = []
        for fold in plan_training(sample, load_settings()).outer_folds(sample):
            model = make_pipeline(SimpleImputer(strategy="median"), build())
            model.fit(values[fold.train], codes[fold.train])
            wrong += list(model.predict(values[fold.test]) != codes[fold.test])
        found[peer] = np.mean(wrong)
    return found


def shortcut_row():
    sample = sample_of(*public_table("letter"))
    short, full = (
        held_out(sample, {"search": {"full": f}, "folds": {"repeats": 1}}, jobs=2)
        for f in (False, True)
    )
    same_rows = np.isin(full.rows, short.rows)
    accuracies = short.outcomes.correct.mean(), full.outcomes.correct[same_rows].mean()
    return "letter, all rows", *(f"{accuracy:.2%}" for accuracy in accuracies)


def main():
    need_tables()
    warnings.filterwarnings("ignore", "The least populated class")
    found = {}

    def rows():
        for name in SUITE:
            found[name] = errors(name)
            yield name, *(f"{100 * error:.1f}" for error in found[name].values())
        models = found.pop("wine")  # One error more or less there would sway the mean.
        ratios = [[each[model] / each["Tuned kNN"] for each in found.values()] for model in models]
        yield (
            "geometric mean over tuned kNN's, without wine",
            *(f"{statistics.geometric_mean(r):.3f}" for r in ratios),
        )

    print_table(["Errors, %", "knnflow", *PEERS], rows())
    print_table(["Accuracy on the same rows", "With shortcuts", "Full search"], [shortcut_row()])


if __name__ == "__main__":
    main()
