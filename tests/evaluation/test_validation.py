"""What nested folds say beyond the scores, and whether their intervals can be believed."""

import numpy as np
from scipy.special import expit

from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.scores.effects import effect_curves
from knnflow.evaluation.search.tuning import fit_predictor
from knnflow.evaluation.workers import Workers
from tests.tables import SMALL_GRID, blobs, held_out, sample_of

GRID = {"search": SMALL_GRID["search"] | {"k": [25]}, "folds": SMALL_GRID["folds"]}


def cohort(rows=900):
    """Risk rises steeply with x0, falls gently with x1, and ignores the other three columns."""
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 5))
    return values, random.random(rows) < expit(2 * values[:, 0] - values[:, 1] - 1)


def test_importance_ranks_the_causes_and_gives_noise_none():
    importance = held_out(sample_of(*cohort(), positive=1), GRID).importance
    assert list(importance)[:2] == ["x0", "x1"]
    assert len(importance) == 5
    assert [name for name, score in importance.items() if score.low > 0.005] == ["x0", "x1"]


def test_no_column_of_a_wide_table_of_noise_seems_to_matter_much():
    values = np.random.default_rng(0).normal(size=(80, 1500))
    importance = held_out(sample_of(values, np.arange(80) % 2, positive=1), GRID).importance
    assert importance
    assert max(score.low for score in importance.values()) < 0.03


def test_effect_curves_have_the_true_shape_over_the_values_that_occur():
    sample = sample_of(*cohort(), positive=1)
    predictor = fit_predictor(sample, plan_training(sample, load_settings(GRID)), Workers())
    curves = {effect.column: effect for effect in effect_curves(predictor, range(5))}
    slopes = {name: np.polyfit(e.values, e.curves["c1"], 1)[0] for name, e in curves.items()}
    assert 1.5 < slopes["x0"] < 2.5
    assert -1.4 < slopes["x1"] < -0.6
    assert max(abs(slopes[name]) for name in ("x2", "x3", "x4")) < 0.2
    assert -2.5 < curves["x0"].values[0] < -1.5


def test_any_number_of_subgroups_is_scored_and_a_miscalibrated_one_is_told():
    values, events = cohort(1500)
    group = np.array(["a", "b", "c", "d", "e"], object)[np.arange(1500) % 5]
    events = np.where(group == "c", events | (np.arange(1500) % 2 == 0), events)
    side = np.array(["left", "right"], object)[np.arange(1500) // 750]
    side[:4] = "too few to name"
    sample = sample_of(values, events, positive=1)
    columns = {"group": group[sample.rows], "side": side[sample.rows]}
    subgroups = held_out(sample, GRID).assess(columns).subgroups
    assert [part.label for part in subgroups["side"]] == ["left", "right"]
    assert all(part.calibration for part in subgroups["group"])
    too_low = [p.label for p in subgroups["group"] if "too low" in " ".join(p.alerts)]
    assert too_low == ["c"]


def test_one_patient_with_half_of_the_rows_leaves_the_interval_that_the_others_support():
    values, codes = blobs(rows=3000, gap=1.4)
    patients = np.where(np.arange(3000) < 1500, 0, np.arange(3000))
    alone = held_out(sample_of(values[1500:], codes[1500:], positive=1), GRID).performance
    found = held_out(sample_of(values, codes, patients, positive=1), GRID)
    area, supported = found.performance.scores["roc_auc"], alone.scores["roc_auc"]
    assert area.high - area.low < 1.6 * (supported.high - supported.low)
    assert supported.low < area.value < supported.high
    assert "outweigh every other patient" in found.notes[0]
