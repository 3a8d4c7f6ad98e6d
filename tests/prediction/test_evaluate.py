import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import knnflow
from tests.prediction.conftest import CAUSES, ward


@pytest.fixture
def evaluate(cli, ward_store):
    def command(cases, *options):
        cases.to_csv("cases.csv", index=False)
        return cli("evaluate", "cases.csv", "--store", ward_store, *options)

    return command


@pytest.fixture(scope="module")
def calibrated(shared_store):
    grid = {"search": {"spaces": ["risk"]}}
    return knnflow.load(store=shared_store(ward(1000), target="died", settings=grid))


def later(rows=600):
    return ward(rows, seed=1, first_id=5000)


def test_an_ordinary_month_is_set_beside_the_held_out_scores_with_no_alert(calibrated):
    found = calibrated.evaluate(later())
    assert found.alerts == []
    assert found.held_out == calibrated.summary.scores
    frame = found.to_frame()
    assert frame.loc["roc_auc", "value"] == found.scores["roc_auc"].value
    assert frame.loc["roc_auc", "held_out"] == found.held_out["roc_auc"].value
    assert "calibration_slope" in found._repr_html_()


def test_twice_the_predicted_deaths_and_a_lost_ranking_are_each_told(calibrated):
    cases = later()
    worse = cases.assign(died=cases["died"] | (np.arange(600) % 2))
    assert "the risks are too low" in " ".join(calibrated.evaluate(worse).alerts)
    shuffled = cases.assign(died=cases["died"].to_numpy()[::-1])
    assert "Discrimination has clearly fallen" in calibrated.evaluate(shuffled).alerts[0]


def test_someone_elses_risks_are_compared_on_the_cases_that_have_them(evaluate, model):
    cases = later()
    cases["theirs"] = (cases["age"] / 120).where(cases.index >= 50)
    result = evaluate(cases, "--against", "theirs", "--json")
    some = cases[50:]
    ours, theirs = (
        roc_auc_score(some["died"], r) for r in (model.predict(some)["p_1"], some["theirs"])
    )
    rival = result.json["against"]["theirs"]
    assert rival["scores"]["roc_auc"]["value"] == pytest.approx(theirs)
    assert rival["differences"]["roc_auc"]["value"] == pytest.approx(ours - theirs)
    assert "being blank there: 50" in result.err


def test_subgroups_and_the_report_come_with_the_summary(evaluate, workplace):
    options = "--set", "subgroup=[unit,age]", "--output", "month.html"
    subgroups = evaluate(later(), *options, "--json").json["subgroups"]
    assert [part["label"] for part in subgroups["unit"]] == ["north", "south"]
    assert [part["label"].split()[0] for part in subgroups["age"]] == ["up", *["over"] * 3]
    assert sum(part["rows"] for part in subgroups["age"]) == 600
    page = (workplace / "month.html").read_text("utf-8")
    assert "By unit" in page
    assert "W05" not in page.partition("</main>")[0]
    printed = evaluate(later(), "--set", "subgroup=unit").out.splitlines()
    assert len(printed) <= 24
    assert max(map(len, printed)) <= 80


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--against", "age"], "from 0 to 1"),
        (["--against", "apache"], "apache"),
        (["--set", "subgroup=wing"], "wing"),
        (["--output", "month.csv"], ".html"),
    ],
)
def test_a_bad_option_is_named_and_writes_nothing(evaluate, workplace, options, said):
    result = evaluate(later(50), *options)
    assert (result.status, result.out) == (2, "")
    assert said in result.err
    assert not list(workplace.glob("month.*"))


@pytest.mark.parametrize("rows", [1, 30])
def test_cases_that_all_survived_still_get_a_report_and_a_warning(model, tmp_path, rows):
    found = model.evaluate(later(rows).assign(died=0), output=tmp_path / "few.html")
    assert found.scores["roc_auc"] is None
    assert "too few events" in (tmp_path / "few.html").read_text("utf-8")


def test_an_amount_is_evaluated_and_a_shift_in_it_is_told(shared_store):
    def stays(cases):
        noise = np.random.default_rng(0).normal(size=len(cases))
        return cases[list(CAUSES)].assign(stay=(2 * cases["lactate"] + noise).round(1))

    model = knnflow.load(store=shared_store(stays(ward(400)), target="stay"))
    cases = stays(later(300))
    found = model.evaluate(cases.assign(guess=10.0), against="guess")
    errors = cases["stay"] - model.predict(cases)["prediction"]
    assert found.scores["mae"].value == pytest.approx(errors.abs().mean())
    assert (found.alerts, found.against["guess"].verdict) == ([], "better")
    assert "too low by" in model.evaluate(cases.assign(stay=cases["stay"] + 1)).alerts[0]
