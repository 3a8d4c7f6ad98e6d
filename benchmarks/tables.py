"""The public tables, read without knnflow, and made-up ones of any size."""

import io

import numpy as np
import pandas as pd
import pyarrow.csv

from benchmarks.harness import TABLES

NO_HEADER = {"header": None, "na_values": "?"}

# The file, how to read it, its label, and the columns that are no features.
SUITE = {
    "breast cancer": ("wdbc_label_last.csv", {}, "diagnosis", []),
    "Wisconsin original": ("breast-cancer-wisconsin.data", NO_HEADER, 10, [0]),
    "iris": ("iris.data", NO_HEADER, 4, []),
    "wine": ("wine.data", NO_HEADER, 0, []),
    "Cleveland heart": ("processed.cleveland.data", NO_HEADER, 13, []),
    "Coimbra": ("coimbra.csv", {}, "Classification", []),
    "liver": ("liver patients (ILPD).csv", {}, "Diagnosis", []),
    "heart failure": ("heart_failure.csv", {}, "DEATH_EVENT", ["time"]),
    "wine quality": ("winequality-red.csv", {"sep": ";"}, "quality", []),
    "optical digits": ("optdigits.tra", NO_HEADER, 64, []),
    "letter": ("letter.arff", {"names": range(17), "comment": "%"}, 16, []),
    "satellite": ("sat.trn", NO_HEADER | {"sep": " "}, 36, []),
}


COHORTS = (
    *("alzheimer", "covid", "dialysis", "flchain", "framingham", "gbsg", "nhefs"),
    *("ovarian", "pbc", "smart", "support2", "whas", "wilms"),
)
AMOUNTS = ("birth_weight", "charges", "concrete", "progression", "stay")


def cohort(name):
    """Features, with words as categories, and outcomes. Of two classes the rarer is 1."""
    table = pd.read_csv(TABLES / "cohorts" / f"{name}.csv")
    outcomes = table.pop("outcome")
    if name not in AMOUNTS:
        outcomes = (outcomes == outcomes.value_counts().idxmin()).astype(int)
    words = table.select_dtypes(exclude="number").astype("category")
    return table.assign(**words), outcomes.to_numpy()


def public_table(name, rows=None):
    """Features as floats, with NaN where missing, and class codes. `rows` caps them at random."""
    file, options, label, unused = SUITE[name]
    with (TABLES / file).open() as lines:
        table = pd.read_csv(
            io.StringIO("".join(line for line in lines if line[0] != "@")), **options
        )
    if rows and len(table) > rows:
        table = table.sample(rows, random_state=0)
    labels = table[label] > 0 if name == "Cleveland heart" else table[label]
    features = pd.get_dummies(table.drop(columns=[label, *unused]), drop_first=True)
    return features.to_numpy(float), pd.factorize(labels, sort=True)[0]


def population(rows, columns=30, classes=2, seed=0):
    """Correlated measurements with overlapping classes. Every seed draws from the same people."""
    fixed, random = np.random.default_rng(columns), np.random.default_rng(seed)
    centres = fixed.normal(size=(classes, columns)) * 2 / np.sqrt(columns)
    mixing = np.eye(columns) + fixed.normal(size=(columns, columns)) / np.sqrt(columns)
    codes = random.integers(classes, size=rows)
    values = (random.normal(size=(rows, columns)) + centres[codes]) @ mixing
    table = pd.DataFrame(values.round(4)).add_prefix("x")
    return table.assign(
        diagnosis=np.array(["B", "M", *(f"C{n}" for n in range(2, classes))])[codes]
    )


def mixed_cohort(rows, seed=0):
    """Fifty columns of labs, scores and categories, with gaps, and an outcome for one in eight."""
    fixed, random = np.random.default_rng(50), np.random.default_rng(seed)
    latent = random.normal(size=(rows, 8)) @ fixed.normal(size=(8, 50)) / 4
    latent += random.normal(size=(rows, 50))
    log_odds = latent[:, ::4] @ fixed.normal(0, 0.3, 13) + 0.3 * latent[:, 1] ** 2 - 3
    log_odds += 0.5 * latent[:, 2] * (latent[:, 40] > 0)
    columns = {f"lab{i}": np.exp(latent[:, i] / 2).round(3) for i in range(20)}
    columns |= {f"score{i}": (50 + 10 * latent[:, i]).round() for i in range(20, 38)}
    for i in range(38, 50):
        levels = np.array([f"level {n}" for n in range(2 + (i - 38) ** 2 // 6)])
        columns[f"kind{i}"] = levels[
            np.digitize(latent[:, i], np.linspace(-2, 2, len(levels) + 1)[1:-1])
        ]
    table = pd.DataFrame(columns)
    table = table.mask(random.random(table.shape) < fixed.choice([0, 0.02, 0.3], 50))
    is_ill = random.logistic(size=rows) < log_odds
    return table.assign(diagnosis=np.where(is_ill, "M", "B"))


def write_csv(table, path):
    pyarrow.csv.write_csv(
        pyarrow.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none")
    )
    return path
