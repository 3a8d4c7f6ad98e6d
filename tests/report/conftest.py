"""Reports of awkward tables, trained once for all the tests of the page."""

import string

import numpy as np
import pandas as pd
import pytest

import knnflow
from tests.tables import blobs, clinic

HOSTILE = "<img src=x onerror=alert(1)> with a long tail of further words"
SCRIPT = "</script><script>alert(2)</script>"
TUMOURS = [
    "Breast adenocarcinoma, moderately differentiated, with lymphovascular invasion",
    "Breast squamous carcinoma, moderately differentiated, with lymphovascular invasion",
    "浸潤性乳管癌（硬性型）リンパ管侵襲あり、術前化学療法の効果判定は不十分",  # noqa: RUF001
    "Pneumonoultramicroscopicsilicovolcanoconiosis_with_no_place_to_break",
]
REMARK = "ring Mrs Okafor on 07700 900123"


def worded(rows, seed, first_id):
    table, random = clinic(rows, seed, first_id), np.random.default_rng(seed)
    words = {"diagnosis": {"M": HOSTILE, "B": "<b>x</b>"}, "smoker": {"yes": TUMOURS[0]}}
    return (
        table.replace(words)
        .rename(columns={"size": SCRIPT, "marker": TUMOURS[3]})
        .assign(ward=random.choice(TUMOURS, rows), year=random.integers(2019, 2022, rows))
    )


def live_report(store):
    return knnflow.load(store=store).run.path / "report.html"


@pytest.fixture(scope="session")
def reports(shared_store, tmp_path_factory):
    """The path of each kind of page."""
    first, later = worded(200, 0, 0), worded(100, 1, 200)
    options = {"positive": HOSTILE, "threshold": 0.3, "settings": {"subgroup": "smoker"}}
    store = shared_store(first, pd.concat([first, later]), time="year", site="ward", **options)
    evaluation = tmp_path_factory.mktemp("evaluation") / "evaluation.html"
    cases = worded(150, 2, 300).assign(theirs=np.linspace(0, 1, 150))
    knnflow.load(store=store).evaluate(cases, subgroup="ward", against="theirs", output=evaluation)

    values, codes = blobs(rows=162, classes=4, gap=2.5)
    tumours = pd.DataFrame(values).add_prefix("x").assign(label=np.array(TUMOURS)[codes])
    tumours.loc[160:, "label"] = REMARK
    values, codes = blobs(rows=312, columns=26, classes=26, gap=4)
    names = np.array([f"{letter} {TUMOURS[0]}" for letter in string.ascii_uppercase])
    letters = pd.DataFrame(values).add_prefix("x").assign(label=names[codes])
    costs = first.drop(columns="diagnosis").assign(
        cost=first[TUMOURS[3]] * 40_000 + first["age"] ** 3
    )
    return {
        "worded": live_report(store),
        "evaluation": evaluation,
        "tumours": live_report(shared_store(tumours, target="label", positive=TUMOURS[1])),
        "letters": live_report(shared_store(letters, target="label")),
        "amount": live_report(shared_store(costs, target="cost", settings={"subgroup": "ward"})),
    }
