import numpy as np
import pytest

from knnflow.errors import InputError


def read(desk, cells, delimiter="\t", **read):
    rows = [f"{cell}{delimiter}{'BM'[row % 2]}\n" for row, cell in enumerate(cells * 2)]
    table = desk.train(f"level{delimiter}class\n" + "".join(rows), read=read)
    return table.cases.values[: len(cells), 0]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "1.9", ".28", "+5.", "-1e-3", "\u22122"], [1, 1.9, 0.28, 5, -0.001, -2]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1,50,000", "1'234.5", "1 234"], [150000, 1234.5, 1234]),
        (["12 mg", "7.5mg"], [12, 7.5]),
        (["5%", "12,5 %"], [5, 12.5]),
        (["$1,200.50", "$3"], [1200.5, 3]),
        (["1", "", "NA", "n/a", "?", "#N/A", ".", "NaN", "2"], [1, *[np.nan] * 7, 2]),
    ],
)
def test_numbers_are_read_as_they_were_meant(desk, cells, numbers):
    np.testing.assert_array_equal(read(desk, cells), numbers)


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_correctly_rounded(desk, mark):
    random = np.random.default_rng(0)
    numbers = random.normal(size=500) * 10.0 ** random.integers(-20, 20, 500)
    cells = [repr(number).replace(".", mark) for number in numbers.tolist()]
    np.testing.assert_array_equal(read(desk, cells), numbers)


@pytest.mark.parametrize(
    ("cells", "delimiter", "by_point", "by_comma"),
    [(["1,234", "12"], "\t", 1234, 1.234), (["1.234", "12"], ";", 1.234, 1234)],
)
def test_a_mark_that_could_be_either_is_asked_about(desk, cells, delimiter, by_point, by_comma):
    with pytest.raises(InputError, match=r"ambiguous in row 2 \(«1.234»\).*read\.decimal"):
        read(desk, cells, delimiter)
    assert read(desk, cells, delimiter, decimal=".")[0] == by_point
    assert read(desk, cells, delimiter, decimal=",")[0] == by_comma


def test_one_decimal_comma_does_not_turn_decimals_into_thousands(desk):
    with pytest.raises(InputError, match="ambiguous"):
        read(desk, ["1.234", "2.345", "3.456", "2,5"])


@pytest.mark.parametrize("cell", ["high", "#DIV/0!", "<0.5", "12 mg", "1.2.3", "2,5", "none", "3a"])
def test_a_stray_cell_is_an_error_and_never_makes_categories(with_column, cell):
    with pytest.raises(InputError, match=rf"'level' is not a number in row 4 \(«{cell}»\)\."):
        with_column("level", ["1.5", "2.5", cell, *["3.5"] * 37])


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "1e200"])
def test_infinity_is_refused_by_row_and_column(desk, with_column, clinic, cell):
    with pytest.raises(InputError, match=r"'level' is infinite.* row 3 "):
        with_column("level", ["1.5", cell, *["2.5"] * 38])
    with pytest.raises(InputError, match=r"'age' is infinite.* row 2 "):
        desk.new(desk.train(clinic), clinic.assign(age=cell).to_csv(index=False))


def test_results_at_a_detection_limit_are_read_by_a_setting(desk):
    cells = ["<0.5", "<0.5", "<0.5", "1.2", "> 90"]
    with pytest.raises(InputError, match=r"read\.bounds"):
        read(desk, cells)
    np.testing.assert_array_equal(read(desk, cells, bounds=True), [0.5, 0.5, 0.5, 1.2, 90])


def test_mixed_units_are_refused(with_column):
    with pytest.raises(InputError, match="'dose' is not a number"):
        with_column("dose", [f"{n} {'mg' if n % 2 else 'g'}" for n in range(20)])


@pytest.mark.parametrize("column", ["LEVEL", "*"])
def test_markers_of_missing_values_are_a_setting(desk, column):
    values = read(desk, ["0", "0.0", "Not done", "4", "5"], missing={column: [0, "not done"]})
    np.testing.assert_array_equal(values, [np.nan, np.nan, np.nan, 4, 5])
