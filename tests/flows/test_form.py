"""The flow's parameters, which are the fields of the form in Prefect's UI."""

import json

import pytest

from knnflow.config.loading import load_settings
from knnflow.flows.parameters import parameters_for, settings_from
from knnflow.flows.training import training
from knnflow.server import recording
from knnflow.store.store import Store
from tests.tables import SMALL_GRID, clinic


def run_flow(*arguments, **parameters):
    with recording() as record, record.connected():
        return training(*arguments, **parameters, return_state=True)


def test_every_field_is_typed_and_explained():
    fields = training.parameters.properties
    assert {"sources", "target", "settings", "store", "force"} <= set(fields)
    for name, field in fields.items():
        assert field["description"].endswith("."), name
        assert "type" in field or "anyOf" in field, name


def test_the_form_is_prefilled_only_with_what_was_chosen(tmp_path):
    chosen = load_settings({"sources": ["iris"], "target": "species", "search": {"k": [5]}})
    form = parameters_for(training, chosen, tmp_path)
    assert json.loads(json.dumps(form)) == {
        "sources": ["iris"],
        "target": "species",
        "settings": {"search": {"k": [5]}},
        "store": str(tmp_path),
    }
    assert settings_from(form) == chosen


def test_a_preset_is_not_overridden_by_fields_that_were_left_alone(tmp_path):
    untouched = {name: field["default"] for name, field in training.parameters.properties.items()}
    form = untouched | parameters_for(training, load_settings({}), tmp_path)
    preset = load_settings({"config": "iris-classic"})
    assert settings_from(form | {"config": "iris-classic"}) == preset


def test_named_fields_win_over_settings_which_still_work_alone(workplace):
    clinic(60).to_csv("export.csv", index=False)
    settings = {"sources": ["export.csv"], "target": "diagnosis", "name": "old", **SMALL_GRID}
    assert run_flow(settings, "kept").name == "Promoted"
    assert run_flow(settings, "kept", name="new", drop=["size"]).name == "Promoted"
    assert "size" in Store("kept").run(name="old").manifest.features
    assert "size" not in Store("kept").run(name="new").manifest.features


@pytest.mark.parametrize("bad", [{"threshold": 7}, {"config": "absent.toml"}])
def test_a_bad_field_fails_the_run_with_its_reason_and_is_posted(workplace, webhook, bad):
    notify, posts = webhook
    state = run_flow({"notify": {"webhook": notify["notify.webhook"]}}, **bad)
    ((_, event),) = posts
    assert state.name == "Failed"
    assert str(*bad.values()) in state.message
    assert state.message in event["reasons"]
