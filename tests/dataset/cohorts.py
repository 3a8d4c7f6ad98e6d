"""Random cohorts for the property tests: with repeated patients, and without."""

import string
import uuid
from dataclasses import dataclass

import numpy as np
import pandas as pd


def word(random):
    return "".join(random.choice(list(string.ascii_lowercase), 7))


def scattered(random, count, low, high):
    return low + random.choice(high - low, count, replace=False)


SPELLINGS = {
    "counted": lambda random, count: np.arange(count) + random.choice([0, 1, 101, 5001]),
    "scattered": lambda random, count: scattered(random, count, 1000, 9999),
    "long": lambda random, count: scattered(random, count, 10**6, 10**9),
    "padded": lambda random, count: [f"{n:05}" for n in scattered(random, count, 1, 5000)],
    "prefixed": lambda random, count: [f"Q-{n}" for n in range(count)],
    "file": lambda random, count: [f"rec{n:03}.txt" for n in range(count)],
    "letters": lambda random, count: [word(random) for _ in range(count)],
    "hashed": lambda random, count: [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(count)],
}


@dataclass
class Visits:
    table: pd.DataFrame
    patients: np.ndarray
    features: list
    drop: list
    has_id: bool
    story: str


def repeated_visits(seed):
    """Each patient's rows are alike, and the outcome has nothing to do with any column."""
    random = np.random.default_rng(seed)
    count, width = random.choice([30, 40, 80, 150]), random.choice([4, 6, 12, 25])
    visits = random.integers(*[(2, 3), (3, 4), (1, 6), (6, 12)][random.integers(4)], count)
    patients, fate = (
        np.repeat(np.arange(count), visits),
        random.choice(["kept", "dropped", "absent"]),
    )
    jitter = random.choice([0.02, 0.1] if fate == "absent" else [0.02, 0.1, 0.3, 0.6])
    values = random.normal(size=(count, width))[patients]
    values += random.normal(0, jitter, values.shape)
    columns = {f"x{place}": (50 + 10 * cells).round(1) for place, cells in enumerate(values.T)}
    if random.random() < 0.5:
        columns["age"] = random.integers(25, 90, count)[patients]
        columns["sex"] = random.choice(["F", "M"], count)[patients]
    features, name, spelling = list(columns), word(random), random.choice(list(SPELLINGS))
    if fate != "absent":
        columns[name] = np.array(SPELLINGS[spelling](random, count))[patients]
    if random.random() < 0.5:
        columns["sample_id"] = 7000 + np.arange(len(patients))
    columns["outcome"] = (random.permutation(count) % 2)[patients]
    rows = random.permutation(len(patients)) if random.random() < 0.5 else np.arange(len(patients))
    table = pd.DataFrame(columns).iloc[rows][random.permutation(list(columns))]
    story = f"{spelling} id, {fate}; {width} columns with jitter {jitter}; {len(table)} rows"
    return Visits(
        table, patients[rows], features, [name] * int(fate == "dropped"), fate != "absent", story
    )


def single_visits(seed):
    """Different patients, at sites that differ in their measurements and their outcomes."""
    random = np.random.default_rng(seed)
    rows, sites = random.choice([80, 150, 300, 1000]), random.choice([3, 8, 17, 30])
    site, codes = random.integers(min(sites, rows // 5), size=rows), random.integers(8, rows // 4)
    code, frailty = random.integers(codes, size=rows), random.normal(size=rows)
    site_name = random.choice(["hospital", "site_id", "centre_code", "ward_no", word(random)])
    site_form = random.choice(["H{:02}", "center {}", "{}", "10{:02}"])
    height, weight = random.normal(170, 9, rows).round(), random.normal(78, 14, rows).round()
    columns = {
        site_name: [site_form.format(n + 1) for n in site],
        random.choice(["icd10", "diagnosis_code", word(random)]): [f"C{n:02}" for n in code],
        "age": (60 + 8 * frailty + random.normal(0, 8, rows)).round(),
        "crp": np.exp(1 + frailty / 2 + random.normal(size=sites)[site] / 2).round(1),
    }
    optional = {
        "region": np.array(["north", "south", "west"])[site % 3],
        "beds": random.integers(100, 1200, sites)[site],
        "sex": random.choice(["F", "M"], rows),
        "height": height,
        "weight": weight,
        "bmi": (weight / (height / 100) ** 2).round(2),
        "sbp": random.normal(130 + 10 * random.normal(size=sites)[site], 15).round(-1),
        word(random): random.normal(250, 60, rows).round() * 1000,
        word(random): random.normal(3300, 500, rows).round(),
        "ID50": 10 * 2 ** random.integers(9, size=rows),
    }
    columns |= {name: cells for name, cells in optional.items() if random.random() < 0.6}
    risk = frailty + random.normal(size=sites)[site] + random.normal(size=codes)[code] / 2
    table = pd.DataFrame(columns).assign(outcome=(risk + random.logistic(size=rows) > 0.5) * 1)
    order = random.choice(["", site_name, "outcome", "age"])
    return table.sort_values(order, kind="stable") if order else table
