import numpy as np
import pytest
from scipy.special import expit

from knnflow.config.loading import load_settings
from knnflow.errors import InputError
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores.periods import periods
from knnflow.evaluation.scores.transport import split_by_site, split_by_time, validate_split
from knnflow.evaluation.workers import Workers
from tests.tables import SMALL_GRID, held_out, sample_of

GRID = {"search": SMALL_GRID["search"] | {"k": [25]}, "folds": SMALL_GRID["folds"]}


def cohort(strengths, groups=None):
    """The first column tells the outcome, as strongly as each row's entry says."""
    random = np.random.default_rng(0)
    values = random.normal(size=(len(strengths), 3))
    events = random.random(len(strengths)) < expit(strengths * values[:, 0] - 1)
    return sample_of(values, events, groups, positive=1)


def years(numbers):
    return np.asarray(numbers).astype(str).astype("datetime64[D]")


def validated(sample, split):
    whole, plan = held_out(sample, GRID).performance, plan_training(sample, load_settings(GRID))
    return {part.label: part for part in validate_split(sample, split, whole, plan, Workers())}


def test_a_relation_that_fades_in_the_last_period_shows_there_and_nowhere_else():
    year = np.repeat(np.arange(2016, 2022), 300)
    sample = cohort(np.where(year == 2021, 0, 2))
    parts = validated(sample, split_by_time(sample, years(year)[sample.rows]))
    assert {label: part.rows for label, part in parts.items()} == dict.fromkeys(
        map(str, range(2017, 2022)), 300
    )
    assert [label for label, part in parts.items() if part.alerts] == ["2021"]
    assert [label for label, p in parts.items() if p.scores["roc_auc"].value < 0.78] == ["2021"]


def test_a_relation_that_is_absent_at_one_site_shows_there_and_nowhere_else():
    site = np.repeat(np.array(list("ABCDEF"), object), 300)
    sample = cohort(np.where(site == "C", 0, 2))
    parts = validated(sample, split_by_site(sample, site[sample.rows]))
    assert list(parts) == list("ABCDEF")
    assert [label for label, part in parts.items() if part.alerts] == ["C"]
    assert parts["C"].scores["roc_auc"].low < 0.5


def test_only_earlier_rows_are_trained_on_and_no_patient_is_on_both_sides():
    random = np.random.default_rng(1)
    sample = cohort(np.ones(600), groups=random.integers(400, size=600))
    year, site = random.integers(2018, 2022, 600), random.choice(list("ABC"), 600).astype(object)
    by_time, by_site = split_by_time(sample, years(year)), split_by_site(sample, site)
    assert (len(by_time.folds), len(by_site.folds)) == (3, 3)
    for fold in by_time.folds:
        assert year[fold.train].max() < year[fold.test].min()
    for fold in by_site.folds:
        assert not set(site[fold.train]) & set(site[fold.test])
    for fold in by_time.folds + by_site.folds:
        assert not set(sample.units[fold.train]) & set(sample.units[fold.test])


def test_blank_sites_are_counted_and_a_lone_site_is_refused():
    sample = cohort(np.ones(210))
    split = split_by_site(sample, np.array(["A", "B", ""] * 70, object))
    assert "blank there: 70" in split.notes[0]
    with pytest.raises(InputError, match="at least two sites"):
        split_by_site(sample, np.full(210, "A", object))


@pytest.mark.parametrize(
    ("days", "first", "count"),
    [(1461, "2020", 4), (366, "2020 Q1", 4), (121, "2020-01", 4), (8766, "2020 to 2022", 8)],
)
def test_periods_are_the_longest_calendar_units_that_give_several(days, first, count):
    dates = np.datetime64("2020-01-01") + np.arange(2000) * days // 2000
    names = periods(dates).tolist()
    assert names == sorted(names)
    assert names[0] == first
    assert count <= len(set(names)) <= max(count, 12 * (count > 4))
