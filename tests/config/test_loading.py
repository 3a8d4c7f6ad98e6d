import pytest

from knnflow.config.loading import (
    assignment,
    assignment_layers,
    load_settings,
    prediction_settings,
    presets,
)
from knnflow.errors import InputError


def test_options_beat_the_file_which_beats_the_defaults(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text('\ufeffseed = 3\ntarget = "a"\n[folds]\ncount = 4\nrepeats = 7\n', "utf-8")
    settings = load_settings({"config": file}, assignment("folds.count=6"), {"target": "b"})
    assert (settings.seed, settings.target) == (3, "b")
    assert (settings.folds.count, settings.folds.repeats) == (6, 7)
    assert settings.search == load_settings().search


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("search.distance=['cosine']", "Did you mean 'search.distances'"),
        ("serch.k=[3]", "no setting 'serch'"),
        ("rules.age.maximum=3", "Did you mean 'rules.age.max'"),
        ("search.distances=[minkowski]", "'manhattan'"),
        ("search.k=[0]", "greater than 0"),
        ("search.k=[]", "at least 1 item"),
        ("folds.count=1", "greater than or equal to 2"),
        ("min_sensitivity=98", "less than 1"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_with_the_remedy(text, message):
    with pytest.raises(InputError, match=message):
        load_settings(assignment(text))


def test_values_are_understood_after_the_shell_has_taken_their_quotes():
    texts = [
        "search.distances=[cosine, manhattan]",
        "search.k=5",
        "positive=1",
        "rules.MCP.1.max=9",
    ]
    settings = load_settings(*map(assignment, texts))
    assert settings.search.distances == ("cosine", "manhattan")
    assert (settings.search.k, settings.positive, settings.rules["MCP.1"].max) == ((5,), "1", 9)


@pytest.mark.parametrize("name", presets())
def test_a_preset_names_its_runs_and_survives_being_stored(name):
    settings = load_settings({"config": name})
    assert settings.name == name
    assert load_settings(settings.portable()) == settings


def test_an_unknown_preset_or_a_broken_file_is_named(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'wdbc-classic'"):
        load_settings({"config": "wdbc-clasic"})
    (tmp_path / "bad.toml").write_text("seed = = 1")
    with pytest.raises(InputError, match="line 1"):
        load_settings({"config": tmp_path / "bad.toml"})


def test_portable_settings_hold_no_secret_but_keep_variables():
    sources = ["https://me:SECRET@example.org/a.csv?token=SECRET", "https://example.org/b?t=${T}"]
    settings = load_settings(
        {"sources": sources, "notify": {"webhook": "https://example.org/SECRET"}}
    )
    assert "SECRET" not in str(settings.portable())
    assert settings.portable()["sources"][1] == sources[1]


def test_prediction_cannot_change_what_training_fixed():
    assert prediction_settings(assignment("read.decimal=,"))[0].decimal == ","
    with pytest.raises(InputError, match="fixed by training"):
        prediction_settings(assignment("search.k=3"))


def test_subgroups_that_are_set_one_by_one_add_up_and_other_settings_do_not():
    texts = ["subgroup=sex", "search.k=[3]", "subgroup=[age,ward]", "search.k=[5]"]
    settings = load_settings({"subgroup": "stored"}, *assignment_layers(texts))
    assert (settings.subgroup, settings.search.k) == (("sex", "age", "ward"), (5,))
