"""Whether the reported figures, the threshold and the flags can be believed."""

import numpy as np
from sklearn.datasets import load_breast_cancer

from benchmarks.harness import print_table
from benchmarks.samples import cases_of, held_out, labels_of, sample_of
from benchmarks.tables import population
from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.search.tuning import fit_predictor
from knnflow.evaluation.workers import Workers

SEEDS, RANDOM_TABLES, SIMULATIONS = 10, 30, 96
COVERED = ("accuracy", "sensitivity", "specificity", "precision", "f1", "roc_auc", "brier")


def final_model(sample):
    """The model that `train` would store, and the table's columns that it reads."""
    model = fit_predictor(sample, plan_training(sample, load_settings()), Workers(2))
    return model, sample.columns[[sample.cases.columns.index(c) for c in model.columns]]


def breast_cancer(values, codes):
    """Each figure is the mean over several deals of 2 x 5 outer folds."""
    sample, figures = sample_of(values, codes, positive=1), []
    for seed in range(SEEDS):
        usual = held_out(sample, {"seed": seed}, jobs=2)
        careful = (
            held_out(sample, {"seed": seed, "min_sensitivity": 0.98}, jobs=2).assess().performance
        )
        scores, outcomes = usual.assess().performance.scores, usual.outcomes
        figures.append(
            {
                "errors": 1 - scores["accuracy"].value,
                "F1": scores["f1"].value,
                "ROC AUC": scores["roc_auc"].value,
                "sensitivity when 0.98 is asked for": careful.scores["sensitivity"].value,
                "specificity at that threshold": careful.scores["specificity"].value,
                "flagged uncertain": outcomes.answers.flags["uncertain"].mean(),
                "errors among the rest": 1
                - outcomes.correct[~outcomes.answers.flags["uncertain"]].mean(),
                "flagged unusual": outcomes.answers.flags["unusual"].mean(),
            }
        )
    for name in figures[0]:
        yield f"Breast cancer: {name}", spread([each[name] for each in figures])


def other_units(values, codes):
    flagged = {}
    for fold in range(5):
        is_test = np.random.default_rng(0).permutation(len(codes)) % 5 == fold
        model, columns = final_model(sample_of(values[~is_test], codes[~is_test], positive=1))
        for place, column in enumerate(columns):
            cases = values[is_test][:, columns]
            cases[:, place] *= 100
            flagged.setdefault(column, []).append(
                model.predict(cases_of(cases)).flags["unusual"].mean()
            )
    yield (
        "Breast cancer: unusual with one column x 100",
        spread([np.mean(f) for f in flagged.values()]),
    )


def random_labels():
    areas = []
    for seed in range(RANDOM_TABLES):
        random = np.random.default_rng(seed)
        sample = sample_of(random.normal(size=(200, 10)), random.integers(2, size=200), positive=1)
        areas.append(held_out(sample, jobs=2).assess().performance.scores["roc_auc"].value)
    yield "Random labels: ROC AUC", spread(areas)


def coverage():
    """The known answer is the stored model's score on 20,000 new cases of its population."""
    covered = []
    for seed in range(SIMULATIONS):
        rows, columns = (100, 200, 400)[seed % 3], (3, 6, 12, 20)[seed % 4]
        table = population(rows + 20_000, columns, seed=seed)
        values, codes = table.iloc[:, :-1].to_numpy(), (table["diagnosis"] == "M").to_numpy(int)
        sample = sample_of(values[:rows], codes[:rows], positive=1)
        reported, (model, used) = (
            held_out(sample, jobs=2).assess().performance.scores,
            final_model(sample),
        )
        answers = model.predict(cases_of(values[rows:, used]), jobs=2)
        known = measure(Outcomes.of(answers, labels_of(codes[rows:], 1), np.arange(20_000))).scores
        covered.append([reported[n].low <= known[n].value <= reported[n].high for n in COVERED])
    for name, share in zip(COVERED, np.mean(covered, axis=0), strict=True):
        yield f"Simulations: 95% interval covers {name}", f"{share:.3f}"


def spread(figures):
    return f"{np.mean(figures):.4f} ({min(figures):.4f} to {max(figures):.4f})"


def rows():
    values, benign = load_breast_cancer(return_X_y=True)
    yield from breast_cancer(values, 1 - benign)
    yield from other_units(values, 1 - benign)
    yield from random_labels()
    yield from coverage()


def main():
    print_table(["Figure", "Mean (lowest to highest)"], rows())


if __name__ == "__main__":
    main()
