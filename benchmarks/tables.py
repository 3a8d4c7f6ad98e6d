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


def write_csv(table, path):
    pyarrow.csv.write_csv(
        pyarrow.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none")
    )
    return path
