import numpy as np
import pandas as pd
import pytest

from tests.tables import clinic as cohort

RANDOM = np.random.default_rng(0)
COHORT = cohort(300)
ILL = COHORT["diagnosis"] == "M"


@pytest.mark.parametrize(
    "values",
    [["none", "chemo", "surgery", "none"], [0.1, 7.5, 8.5, 0.3], ["", 2.5, 3.5, ""], [2, 1, 3, 2]],
)
def test_a_feature_that_gives_the_label_away_is_named_unless_it_is_kept(with_column, values):
    assert with_column("after", values).leaks == ("after",)
    assert with_column("after", values, keep="after").leaks == ()


@pytest.mark.parametrize(
    ("filled", "leaks"),
    [
        (ILL & (RANDOM.random(300) < 0.4), ("cause",)),
        (~ILL | (RANDOM.random(300) < 0.4), ("cause",)),
        (RANDOM.random(300) < np.where(ILL, 0.7, 0.1), ()),
    ],
)
@pytest.mark.parametrize("cells", [["heart", "lung", "other"], ["x"]])
def test_a_column_that_is_filled_or_blank_for_one_class_only_is_a_leak(desk, filled, leaks, cells):
    causes = np.where(filled, np.resize(cells, 300), "")
    assert desk.train(COHORT.assign(cause=causes)).leaks == leaks


def test_an_amount_in_other_units_is_a_leak_but_a_good_predictor_is_not(desk):
    days = RANDOM.lognormal(size=300)
    table = COHORT.drop(columns="diagnosis").assign(
        outcome=days, hours=(24 * days).round(), guess=days * RANDOM.lognormal(0, 0.3, 300)
    )
    assert desk.train(table).leaks == ("hours",)


@pytest.mark.parametrize(("rows", "ill"), [(6, 3), (12, 6), (300, 2)])
def test_luck_is_not_taken_for_a_leak(desk, rows, ill):
    frame = pd.DataFrame(np.random.default_rng(rows).normal(size=(rows, 200))).add_prefix("x")
    assert desk.train(frame.assign(target=np.arange(rows) < ill)).leaks == ()


@pytest.mark.parametrize("ids", [[], ["id"]])
def test_rows_that_are_repeated_make_no_measurement_a_leak(desk, ids):
    repeated = cohort(40).loc[lambda t: t.index.repeat(8)]
    assert desk.train(repeated[[*ids, *repeated.columns[1:]]]).leaks == ()


def test_wild_cells_are_named_by_row_and_column_and_a_long_tail_is_not(desk):
    table = COHORT.assign(crp=RANDOM.lognormal(0, 1, 300))
    assert not any("very far" in note for note in desk.train(table).notes)
    table.loc[10, "size"], table.loc[20, "age"] = 1234.5, -3000
    [note] = (note for note in desk.train(table.to_csv(index=False)).notes if "very far" in note)
    assert "'age' in row 22; 'size' in row 12." in note
    assert "1234" not in note


def test_a_wild_amount_in_the_target_is_named_too(desk):
    table = COHORT.drop(columns="diagnosis").assign(target=RANDOM.lognormal(1, 0.5, 300).round(1))
    assert not any("very far" in note for note in desk.train(table).notes)
    table.loc[5, "target"] = 4100
    [note] = (note for note in desk.train(table.to_csv(index=False)).notes if "very far" in note)
    assert "'target' in row 7." in note
