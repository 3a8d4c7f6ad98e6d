import numpy as np
import pytest

from knnflow.errors import InputError


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["2024-03-01", "2024-12-31T23:30:00Z", ""], ["2024-03-01", "2024-12-31", "NaT"]),
        (["01/03/2024", "13/03/2024 08:15"], ["2024-03-01", "2024-03-13"]),
        (["01/03/24", "01/13/24"], ["2024-01-03", "2024-01-13"]),
        (["1.3.2024", "2.3.2024"], ["2024-03-01", "2024-03-02"]),
        (["1 Mar 2024", "March 2, 2024", "03MAR2024"], ["2024-03-01", "2024-03-02", "2024-03-03"]),
        (["2024-03", "Apr 2024", "5/2024"], ["2024-03-01", "2024-04-01", "2024-05-01"]),
        (["1997", "2003.0"], ["1997-01-01", "2003-01-01"]),
        (["20240301", "45353"], ["2024-03-01", "2024-03-02"]),
    ],
)
def test_time_is_read_as_people_write_it_and_is_no_feature(with_column, cells, days):
    table = with_column("when", cells, time="When")
    np.testing.assert_array_equal(table.times[: len(days)], np.array(days, "datetime64[D]"))
    assert table.spec["when"].role == "time"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/03/2024", "02/04/2024"], "ambiguous in row 2 .*day or the month"),
        (["13/01/2024", "01/13/2024", "02/03/2024"], "ambiguous in row 4 "),
        (["2024-03-01", "soon"], r"not a date or a year in row 3 \(«soon»\)"),
    ],
)
def test_a_time_that_is_in_doubt_is_a_stop(with_column, cells, cause):
    with pytest.raises(InputError, match=cause):
        with_column("when", cells, time="when")


def test_a_site_is_neither_a_feature_nor_a_patient(desk, clinic):
    """Even under an id's name, and with rows as alike as one patient's."""
    alike = clinic[:10].loc[lambda t: t.index.repeat(4)].assign(age=clinic["age"].to_numpy())
    table = desk.train(alike, site="id")
    assert (table.spec["id"].role, table.spec.id_column) == ("site", None)
    assert "id" not in table.spec.patient_columns
    assert len(set(table.sites)) == 10


def test_subgroups_are_spelt_one_way_and_numbers_are_cut_into_quarters(with_column):
    table = with_column("sex", ["M", "m", "M", "F", ""], subgroup=["sex,age", "smoker"], drop="sex")
    assert list(table.subgroups["sex"][:5]) == ["M", "M", "M", "F", ""]
    bands, sizes = np.unique(table.subgroups["age"], return_counts=True)
    assert (len(bands), len(table.subgroups)) == (4, 3)
    assert sizes.min() >= 7


def test_bands_of_large_numbers_are_written_out(with_column):
    table = with_column("count", np.linspace(100_000, 4_000_000, 40), subgroup="count")
    assert table.subgroups["count"][0] == "up to 1000000"
