import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.conftest import ROOT
from tests.tables import QUICK, clinic


def rows_of(result):
    assert result.status == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


@pytest.fixture
def trained(cli):
    clinic().to_csv("table.csv", index=False)
    clinic(6, seed=1, first_id=900).to_csv("new.csv", index=False)
    return cli("train", "table.csv", *QUICK, "--json").json


def test_the_classic_recipe_gives_its_known_answers(cli):
    run = cli("train", "--config", "wdbc-classic", "--json").json
    measures = ("radius", "perimeter", "area", "concavity", "concave points")
    assert run["features"] == [f"{name}_{kind}" for kind in ("mean", "worst") for name in measures]
    assert run["best"] == {
        "k": 5,
        "distance": "euclidean",
        "weights": "distance",
        "min_correlation": 0.6,
        "space": "standard",
    }
    assert [round(run["scores"][name]["value"], 2) for name in ("f1", "accuracy")] == [0.92, 0.94]
    answers = rows_of(cli("predict", ROOT / "data" / "wdbc_classic_cases.csv"))
    assert [row["prediction"] for row in answers] == list("MBMBB")
    assert [round(float(row["p_M"]), 3) for row in answers] == [1, 0.178, 1, 0, 0]


def test_the_iris_preset_uses_the_petals_and_names_no_positive_class(cli):
    printed = cli("train", "--config", "iris-classic").out
    run = cli("show", "--json").json
    assert (run["features"], run["positive"]) == (["petal_length", "petal_width"], None)
    assert "sensitivity" not in printed.lower() + str(run["scores"])
    assert "--positive" in printed
    answers = rows_of(cli("predict", ROOT / "data" / "iris_cases.csv"))
    assert [row["prediction"] for row in answers] == ["setosa", "versicolor", "virginica"]


def test_the_default_run_beats_the_classic_recipe_and_its_last_line_works_when_pasted(cli):
    printed = cli("train", "--store", "my store")
    assert (printed.status, printed.err) == (0, "")
    assessment = cli("show", "--store", "my store", "--json").json["assessment"]
    assert assessment["baselines"]["classic recipe"]["differences"]["brier"]["high"] < 0
    last_line = printed.out.splitlines()[-1]
    pasted = subprocess.run(last_line, shell=True, capture_output=True, text=True)
    assert pasted.stdout.splitlines()[0] == "prediction,p_B,p_M,flags,run_id"
    assert (
        len(rows_of(cli("predict", ROOT / "data" / "wdbc_cases.csv", "--store", "my store"))) == 5
    )


def test_sensitivity_is_that_of_the_class_given(cli):
    table = clinic().replace({"diagnosis": {"M": "0", "B": "1"}})
    table.to_csv("table.csv", index=False)
    assert (
        "the risk that diagnosis is 0"
        in cli("train", "--positive", "0", "--drop", "age", "table.csv", *QUICK).out
    )
    performance = cli("show", "--json").json["assessment"]["performance"]
    assert performance["scores"]["sensitivity"] == performance["classes"]["0"]["recall"]
    assert performance["classes"]["0"]["cases"] == (table["diagnosis"] == "0").sum()


def test_every_case_gets_a_row_in_order_whatever_comes_with_it(cli, trained):
    cases = pd.read_csv("new.csv").assign(id=["007", "=cmd()", "-3", "d", "e", "f"], extra=1)
    cases.loc[1, "size"], cases.loc[2, "smoker"] = np.nan, "pipe"
    cases.loc[3, ["age", "size", "marker", "density"]] = np.nan
    cases.loc[4, "size"] *= 100
    cases.iloc[:, ::-1].to_csv("new.csv", index=False)
    rows = rows_of(cli("predict", "new.csv"))
    assert list(rows[0]) == ["id", "prediction", "p_B", "p_M", "flags", "run_id"]
    assert [row["id"] for row in rows] == ["007", "'=cmd()", "-3", "d", "e", "f"]
    for row, flag in zip(
        rows[1:], ["imputed", "unseen_category", "too_many_missing", "unusual"], strict=False
    ):
        assert flag in row["flags"].split(";")
    listed = cli("predict", "new.csv", "--json").json
    assert (listed[1]["id"], listed[3]["prediction"], listed[3]["p_M"]) == ("=cmd()", None, None)
    cases[5:].to_csv("one.csv", index=False)
    assert rows_of(cli("predict", "one.csv")) == rows[5:]


def test_a_bad_file_leaves_the_earlier_output_alone(cli, trained, workplace):
    assert cli("predict", "new.csv", "--output", "out.csv").out == ""
    before = (workplace / "out.csv").read_text()
    long = clinic(20_000).astype({"age": object})
    long.loc[19_999, "age"] = "old"
    long.to_csv("long.csv", index=False)
    for destination in (["--output", "out.csv"], [], ["--json"]):
        result = cli("predict", "long.csv", *destination)
        assert (result.status, result.out) == (2, "")
    assert (workplace / "out.csv").read_text() == before
    assert cli("predict", "new.csv", "--output", "new.csv").status == 2


def test_evaluate_counts_an_unknown_class_as_wrong_and_tells_of_training_rows(cli, trained):
    cases = clinic(50, seed=2)
    cases.loc[:9, "diagnosis"], cases.loc[10, "diagnosis"] = "other", None
    cases.to_csv("labelled.csv", index=False)
    result = cli("evaluate", "labelled.csv", "--json")
    assert (result.json["rows"], result.json["classes"]) == (49, ["B", "M", "other"])
    assert (
        result.json["scores"]["accuracy"]["value"]
        == np.trace(result.json["confusion"]) / 49
        <= 39 / 49
    )
    assert "never saw the class: «other»" in result.err
    assert "training rows" not in result.err
    assert (
        "200 of these cases are among the model's training rows" in cli("evaluate", "table.csv").err
    )


def test_with_several_names_the_columns_choose_the_model(cli, trained):
    iris = cli("train", "iris", *QUICK, "--json").json
    chosen = cli("predict", "new.csv")
    assert rows_of(chosen)[0]["run_id"] == trained["run_id"]
    assert "Using 'diagnosis'" in chosen.err
    assert [run["name"] for run in cli("runs", "--json").json] == ["iris", "diagnosis"]
    assert cli("show", iris["run_id"][:-1], "--json").json["name"] == "iris"
    refused = cli("show")
    assert (refused.status, "diagnosis, iris" in refused.err) == (2, True)


def test_retrain_works_from_any_folder_and_compare_weighs_the_change(
    cli, trained, workplace, monkeypatch
):
    monkeypatch.setenv("KNNFLOW_STORE", str(workplace / "artifacts"))
    monkeypatch.chdir(workplace / "artifacts")
    assert cli("retrain", "--json").json["status"] == "unchanged"
    clinic(260).to_csv(workplace / "table.csv", index=False)
    run = cli("retrain", "--set", "seed=4", "--json").json
    assert (run["status"], run["rows"], run["best"]["space"]) == ("promoted", 260, "standard")
    compared = cli("compare", trained["run_id"], run["run_id"], "--json").json
    assert (compared["settings"], compared["data"]["rows"]) == ({"seed": [0, 4]}, [200, 260])
    assert compared["scores"]["accuracy"]["within_noise"]
    for place, member in enumerate(run["members"], 1):
        assert compared["model"][f"member {place}"][1].startswith(
            f"{member['weight']:.0%} standard"
        )
    for command in (["runs"], ["show"], ["verify"], ["history"], ["compare", *compared["runs"]]):
        lines = cli(*command).out.splitlines()
        assert max(len(line) for line in lines if "report.html" not in line) <= 80


def test_a_held_first_run_is_named_with_the_way_to_use_it(cli):
    clinic().assign(diagnosis=["M", "B"] * 100).to_csv("table.csv", index=False)
    held = cli("train", "table.csv", *QUICK, "--json")
    assert (held.status, held.json["status"]) == (3, "held")
    refused = cli("predict", "table.csv")
    assert refused.status == 2
    assert "no better than guessing" in refused.err
    assert refused.err.rstrip().endswith(f"promote {held.json['run_id']}")
    cli("promote", held.json["run_id"])
    assert len(rows_of(cli("predict", "table.csv"))) == 200


def test_validate_lists_roles_and_problems_and_keeps_control_characters_off_the_terminal(cli):
    table = clinic().rename(columns={"age": "[red]age\x1b[2J"}).astype({"size": object})
    table.loc[3, "size"] = "#DIV/0!"
    table.to_csv("table.csv", index=False)
    result = cli("validate", "table.csv")
    assert result.status == 2
    assert "[red]age\\x1b[2J" in result.out
    assert "#DIV/0!" in result.err
    assert cli("validate", "iris", "--json").json["classes"] == dict.fromkeys(
        ["setosa", "versicolor", "virginica"], 50
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv", "no file"),
        ("train --tagret x", "--target"),
        ("train --set search.k=[9999]", "search.k"),
        ("train iris --min-sensitivity 0.9", "--positive"),
        ("train iris --target petal_length --threshold 0.2", "is an amount"),
        ("predict iris", "has no runs"),
        ("monitor", "has no runs"),
        ("forget P1", "has no runs"),
        ("retrain", "has no runs"),
        ("show abc", "no run 'abc'"),
        ("prune --keep=-1", ">= 0"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_bad_input_is_a_short_message_and_stores_nothing(cli, workplace, arguments, message):
    result = cli(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert "Traceback" not in result.err
    assert not list(workplace.glob("artifacts/*/*/manifest.json"))


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("predict -", {"prefect", "sklearn", "pandera"}),
        ("runs", {"numpy", "pandas", "prefect"}),
        ("show", {"numpy", "pandas", "prefect"}),
        ("--help", {"numpy", "pandas", "prefect"}),
    ],
)
def test_a_command_loads_only_what_it_needs(trained, workplace, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "knnflow", *arguments.split()]
    done = subprocess.run(
        command,
        input=(workplace / "new.csv").read_text(),
        capture_output=True,
        errors="replace",
        check=True,
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "cyclopts" in loaded
    assert not loaded & unwanted


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_completion_knows_the_commands_and_options(cli):
    script = cli("completion", "bash").out
    assert "rollback" in script
    assert "--min-sensitivity" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_a_file_in_smaller_units_gets_a_note_and_an_honest_one_none(cli, trained):
    cases = clinic(60, seed=3, first_id=500)
    cases.query("diagnosis == 'M'").to_csv("ill.csv", index=False)
    cases.assign(marker=cases["marker"] / 10).to_csv("units.csv", index=False)
    assert cli("predict", "ill.csv").err == ""
    assert "'marker' is about 0.1" in cli("predict", "units.csv").err


def test_evaluate_tells_of_known_patients_and_refuses_other_codes(cli, trained):
    table = clinic()
    table.assign(size=table["size"] + 0.01).to_csv("again.csv", index=False)
    assert (
        "200 of these cases have an id that is in the training" in cli("evaluate", "again.csv").err
    )
    table.replace({"diagnosis": {"M": "2", "B": "1"}}).to_csv("coded.csv", index=False)
    assert "Code them as in training" in cli("evaluate", "coded.csv").err


def test_a_threshold_is_told_and_does_not_handicap_the_model_against_the_baselines(cli):
    clinic().to_csv("table.csv", index=False)
    cli("train", "table.csv", *QUICK, "--set=search.k=45")  # A sensitivity adds to fewer.
    usual = cli("show", "--json").json["assessment"]["baselines"]
    printed = cli("retrain", "--set=min_sensitivity=0.98", "--set=subgroup=smoker").out
    assert "at least 98% of the positive" in " ".join(printed.split())
    assert "By smoker" in printed
    assert cli("show", "--json").json["assessment"]["baselines"] == usual
    assert "'M' is predicted from a probability of 0.0" in cli("predict", "table.csv").err
