import numpy as np
import pandas as pd
import pytest

from knnflow.errors import InputError
from knnflow.model.names import key

RANDOM = np.random.default_rng(1)
PEOPLE = [f"{a} {b}" for a in ("Ann", "Bo", "Cy", "Di", "Ed") for b in ("Li", "Roy", "Ng", "Oz")]


def whole(low, high):
    return RANDOM.integers(low, high, 40)


def report(table, name):
    return next(column for column in table.columns if column.name == name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Patient No.", whole(1, 30)),
        ("sampleID", whole(1, 9999)),
        ("KH-Nr", whole(1000, 99999)),
        ("ur", whole(1_000_000, 9_999_999)),
        ("lfd", range(1, 41)),
        ("shuffled", RANDOM.permutation(40)),
        ("who", PEOPLE),
        ("last_name", ["aaa", "bbb"]),
        ("barcode", np.sort(RANDOM.choice(range(20_000, 99_999), 40, replace=False))),
        ("x", 1_700_000_000 + whole(0, 10**7)),
        ("x", 45_000 + RANDOM.uniform(0, 400, 40)),
        ("tag", [f"P{number // 2:03d}" for number in range(40)]),
        ("story", [f"seen for the {number}th time" for number in range(40)]),
        ("comments", ["", "call back", "moved"]),
        ("seen", ["2024-01-31", "2024-02-01T10:30:00Z"]),
        ("seen", ["31/01/2024", "1.2.24"]),
        ("seen", ["31 Jan 2024", "March 3, 2021", "01JAN2020"]),
        ("seen", ["10:30", "11:45"]),
        ("x", [20240131, 20231205]),
        ("VisitDate", whole(45000, 45400)),
    ],
)
def test_ids_counters_dates_and_free_text_are_never_features(with_column, name, values):
    table = with_column(name, values)
    assert name not in [column.name for column in table.cases.columns]
    assert any(repr(name) in note for note in table.notes)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("weight", np.sort(RANDOM.choice(range(2000, 4500), 40, replace=False)), "number"),
        ("pulse", np.sort(whole(50, 100)), "number"),
        ("thrombocytes", whole(150_000, 450_000), "number"),
        ("viraemia", (10 ** RANDOM.uniform(2, 7, 40)).astype(int), "number"),
        ("lipid", whole(1, 300), "number"),
        ("patient_age", whole(20, 90), "number"),
        ("time", whole(4, 280), "number"),
        ("PID", [0, 1, 1], "number"),
        ("tiny", [1, 1 + 1e-12, 1], "number"),
        ("site_id", [1, 2, 3], "category"),
        ("ID50", 10 * 2 ** whole(0, 9), "number"),
        ("icd", [f"C{n}" for n in range(10, 35)], "category"),
        ("month", ["01", "02", "11"], "number"),
        ("pT", ["T1", "T2", "T3"], "category"),
        ("stage", ["1", "2", "3a", "3b", "4"], "category"),
        ("band", ["<40", "40-60", ">60"], "category"),
        ("titre", ["1:20", "1:40", "1:160"], "category"),
    ],
)
def test_measurements_stay_features(with_column, name, values, kind):
    column = report(with_column(name, values), name)
    assert (column.role, column.type) == ("feature", kind)


@pytest.mark.parametrize(
    ("values", "categories", "missing"),
    [
        (["None", "mild", "NA", "Unknown"], ("mild", "None", "Unknown"), 10),
        (["AA", "Aa", "aa", "Aa"], ("AA", "Aa", "aa"), 0),
        (["M", "M", "M", "m", "F"], ("F", "M"), 0),
        (["042", "0042", "117"], ("0042", "042", "117"), 0),
        (["x", ""], ("no", "yes"), 0),
        (["1", "", ""], ("no", "yes"), 0),
        (["-", "+", "++"], ("+", "++", "-"), 0),
        (["yes", "Y", "yes", "TRUE", "1", "no", "no", ""], ("no", "yes"), 5),
        (["Male", "male", "Male", "M", "F"], ("F", "Male"), 0),
    ],
)
def test_categories_are_sorted_and_spelt_one_way(with_column, values, categories, missing):
    for order in (values, values[::-1]):
        cases = with_column("sign", order).cases
        assert cases.columns[-1].categories == categories
        assert np.isnan(cases.values[:, -1]).sum() == missing


def test_a_frames_times_and_blobs_are_never_features(desk, clinic):
    frame = clinic.assign(
        month=pd.period_range("2024-01", periods=40, freq="M"),
        taken=pd.date_range("2024-01-01", periods=40, tz="UTC"),
        scan=[bytes([255, 32, number]) for number in range(40)],
    )
    assert desk.train(frame).cases.columns == desk.train(clinic).cases.columns


def test_an_allowed_value_is_never_missing(with_column):
    table = with_column("region", ["EU", "NA", "NA"], rules={"region": {"allowed": ["EU", "NA"]}})
    assert table.cases.columns[-1].categories == ("EU", "NA")


def test_coded_numbers_become_categories_by_a_setting(with_column):
    table = with_column("Chest Pain", ["10", "2", "2.0", "2"], read={"categories": "chest_pain"})
    assert table.cases.columns[-1].categories == ("2", "10")


@pytest.mark.parametrize(("cell", "reason"), [(0.1, "constant"), ("x", "constant"), ("", "empty")])
def test_constant_and_empty_columns_are_dropped_with_a_note(desk, clinic, cell, reason):
    table = desk.train(clinic.sample(300, replace=True, random_state=0).assign(flat=cell))
    assert f"Dropped ({reason}): 'flat'." in table.notes
    assert len(table.cases.columns) == 4


def test_settings_overrule_the_guesses(with_column):
    table = with_column(
        "dose", range(40), keep="Dose", drop="AGE", id="platelets", subgroup="smoker"
    )
    assert [column.name for column in table.cases.columns] == ["créatinine µmol", "smoker", "dose"]
    assert (table.spec.id_column, set(table.subgroups["smoker"])) == ("platelets", {"yes", "no"})


def test_a_setting_that_names_no_column_suggests_one(desk, text):
    with pytest.raises(InputError, match=r"--drop .*'platelet'.*Did you mean 'platelets'"):
        desk.train(text, drop="platelet")


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Concave Points Mean", "concave points_mean", True),
        ("MCP.1", "mcp-1", True),
        ("Neut%", "Neut#", False),
        ("CD4+", "CD4-", False),
        ("CD4", "CD4-", False),
        ("x_1_11", "x_11_1", False),
    ],
)
def test_names_match_loosely_but_signs_count(one, other, same):
    assert (key(one) == key(other)) == same


def test_an_id_that_repeats_ties_rows_to_a_patient(desk, clinic):
    table = desk.train(clinic.assign(id=["007", "7", "", "", *clinic["id"][4:]]))
    assert list(table.spec.patient_columns) == ["id"]
    assert table.groups[0] == table.groups[1]
    assert len(set(table.groups)) == 39
    assert list(table.ids[:2]) == ["007", "7"]
    assert desk.train(clinic).groups is None


def test_a_patient_column_groups_beside_a_sample_id(with_column):
    table = with_column("patient", [f"s{number}" for number in range(10)])
    assert (table.spec.id_column, *table.spec.patient_columns, len(set(table.groups))) == (
        "id",
        "patient",
        10,
    )


def test_a_patient_seen_at_two_sites_joins_them(desk, clinic):
    frame = clinic.assign(site=np.arange(40) // 10, id=[*clinic["id"][:39], clinic["id"][0]])
    groups = desk.train(frame, group="site").groups
    assert list(groups) == [0] * 10 + [1] * 10 + [2] * 10 + [0] * 10
    assert list(desk.train(frame[::-1], group="site").groups) == list(groups)


def test_a_repeating_admission_number_groups_its_rows(desk, clinic):
    random = np.random.default_rng(0)
    visits = pd.DataFrame({name: random.choice(clinic[name], 160) for name in clinic.columns[1:]})
    table = desk.train(visits.assign(**{"Aufn.-Nr.": [100 + row // 2 for row in range(160)]}))
    assert (table.spec.id_column, len(set(table.groups))) == ("Aufn.-Nr.", 80)


def test_a_tick_box_reads_the_same_in_new_cases(desk, clinic, with_column):
    table = with_column("pain", ["x", "", ""])
    cases = clinic[:5].assign(pain=["X", "", "yes", "no", "1"]).to_csv(index=False)
    assert desk.new(table, cases).cases.values[:, -1].tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([3.1, 9.2, 7777, 8.1, 9999], (7777, 9999)),
        ([41, -99, 63, -88, 58], (-99, -88)),
        ([18, 95, 40, -9, *range(50, 86)], (-9,)),
        ([30, 88, 70, 999], (999,)),
        ([-4.5, 3, 0, -999], (-999,)),
        ([20, 999, 600], ()),
        ([-9, -4, 3, 8], ()),
        ([-1, 0, 1], ()),
    ],
)
def test_far_out_codes_are_missing_with_a_note(desk, clinic, with_column, values, codes):
    table = with_column("urea", values)
    assert table.spec["urea"].missing_codes == codes
    assert np.isnan(table.cases.values[: len(values), -1]).tolist() == [v in codes for v in values]
    assert any("usual codes" in note for note in table.notes) == bool(codes)
    new = desk.new(table, clinic[:1].assign(urea=(*codes, 5)[0]).to_csv(index=False))
    assert np.isnan(new.cases.values[0, -1]) == bool(codes)


@pytest.mark.parametrize(
    "settings", [{"read": {"missing": {"urea": []}}}, {"rules": {"urea": {"max": 1000}}}]
)
def test_a_setting_says_that_a_code_is_real(with_column, settings):
    assert with_column("urea", [1.2, 0.8, 999], **settings).cases.values[2, -1] == 999


def test_a_column_keeps_its_role_and_meaning_in_a_later_export(desk, clinic):
    earlier = desk.train(
        clinic.assign(
            stage=["1", "2", "3a", "3b"] * 10,
            pain=["x", ""] * 20,
            flag=[0, 1, 1, 1] * 10,
            dose=[999, *np.arange(39) % 7],
            diagnosis=["no", "yes", "yes", "no"] * 10,
        )
    )
    later = clinic.assign(
        stage=[1, 2] * 20,
        pain="",
        flag=["N", "Y"] * 20,
        dose=[999, 800, *np.arange(38) % 7],
        diagnosis=[0.0, 1.0, 1.0, 0.0] * 10,
    )
    spec = desk.retrain(earlier, later).spec
    assert (spec.classes, spec["stage"].categories) == (("no", "yes"), ("1", "2"))
    assert spec["pain"].tick_box
    assert (spec["flag"].type, spec["dose"].missing_codes) == ("number", (999,))


def test_another_spelling_is_recognised_beside_a_new_category(desk, clinic):
    later = desk.retrain(desk.train(clinic), clinic.assign(smoker=["Y", "N", "former", "N"] * 10))
    assert later.spec["smoker"].categories == ("former", "no", "yes")
    assert later.cases.values[:4, -1].tolist() == [2, 1, 0, 1]


def test_what_a_setting_decided_is_not_inherited(desk, clinic):
    frame = clinic.assign(grade=[1, 2, 3, 4] * 10)
    earlier = desk.train(frame, drop="age", read={"categories": "grade"})
    assert desk.retrain(earlier, frame).cases.columns == desk.train(frame).cases.columns


def test_a_full_stop_makes_no_other_category(with_column):
    table = with_column("region", ["North", "North", "North.", "South"])
    assert table.spec["region"].categories == ("North", "South")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (np.arange(1, 41), 500 + 37 * RANDOM.permutation(40)),
        (44_000 + 9 * np.arange(40) % 200, RANDOM.integers(44_000, 49_500, 40)),
        (PEOPLE + PEOPLE[1:] + PEOPLE[:1], PEOPLE[:5] * 8),
        ([f"seen in room {n}" for n in range(40)], ["seen in room 1", "seen in room 2"] * 20),
    ],
)
def test_what_was_no_feature_becomes_one_only_by_keep(desk, clinic, before, after):
    earlier, later = desk.train(clinic.assign(zq=before)), clinic.assign(zq=after)
    assert (earlier.spec["zq"].role, desk.train(later).spec["zq"].role) == ("dropped", "feature")
    assert desk.retrain(earlier, later).spec["zq"].reason == earlier.spec["zq"].reason
    assert desk.retrain(earlier, later, keep="zq").spec["zq"].role == "feature"
