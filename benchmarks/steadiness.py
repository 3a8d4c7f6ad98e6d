"""How little the model moves with a few more rows, another seed or a few wild cells."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import need_tables, print_table
from benchmarks.rivals import ridge
from benchmarks.tables import COHORTS, cohort
from knnflow import KNNClassifierCV

STEPS, GROWTH, SEEDS, WILD_CELLS, WEEK_ROWS = 5, 1.04, 5, 5, 6_500


def risks(model, features, outcomes, new):
    return model.fit(features, outcomes).predict_proba(new)[:, 1]


def flipped(build, features, outcomes):
    """The share of the other patients' alerts that one step of growth changes.

    An alert is a risk above the outcome's frequency.
    """
    order = np.random.default_rng(0).permutation(len(outcomes))
    sizes = (0.7 * len(order) / GROWTH ** np.arange(STEPS + 1)).astype(int)
    new = features.iloc[order[sizes[0] :]]
    alerts = [
        risks(build(), features.iloc[order[:size]], outcomes[order[:size]], new) >= outcomes.mean()
        for size in sizes
    ]
    return np.diff(alerts, axis=0).mean()


def growth_rows():
    found = []
    for name in (*COHORTS, "support2_week"):
        if len((table := cohort(name))[1]) >= 2_000:
            found.append([flipped(build, *table) for build in (KNNClassifierCV, ridge)])
            yield name, *(f"{share:.1%}" for share in found[-1]), f"{np.divide(*found[-1]):.2f}"
    means = np.mean(found, axis=0)
    yield "Mean", *(f"{share:.1%}" for share in means), f"{np.divide(*means):.2f}"


def with_wild_cells(features, outcomes, seed):
    """In the columns that matter most, as a slip of the unit or the decimal point makes them."""
    numbers, random = features.select_dtypes("number").astype(float), np.random.default_rng(seed)
    strengths = numbers.apply(lambda column: abs(column.fillna(column.median()).cov(outcomes)))
    for name in (strengths / numbers.std()).nlargest(WILD_CELLS).index:
        numbers.loc[random.integers(len(numbers)), name] = 1000 * numbers[name].max()
    return features.assign(**numbers)


def week_rows():
    features, outcomes = cohort("support2_week")
    train, known = features[:WEEK_ROWS], outcomes[:WEEK_ROWS]

    def area(table, seed):
        said = risks(KNNClassifierCV(random_state=seed), table, known, features[WEEK_ROWS:])
        return roc_auc_score(outcomes[WEEK_ROWS:], said)

    clean = np.array([area(train, seed) for seed in range(SEEDS)])
    labels = train.assign(outcome=known)["outcome"]
    wild = np.array([area(with_wild_cells(train, labels, seed), seed) for seed in range(SEEDS)])
    yield f"Over {SEEDS} seeds", f"{clean.min():.4f} to {clean.max():.4f}"
    yield f"Largest loss to {WILD_CELLS} wild cells", f"{(clean - wild).max():.4f}"


def main():
    need_tables()
    print_table(["Alerts flipped by 4% more rows", "knnflow", "Ridge", "Ratio"], growth_rows())
    print_table(["support2_week", "Test ROC AUC"], week_rows())


if __name__ == "__main__":
    main()
