"""The methods of a run in words fit for a paper, and the command that repeats it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import PurePath
from typing import Any

from knnflow.config import shell
from knnflow.config.loading import changed_from_defaults
from knnflow.errors import listing
from knnflow.evaluation.scores.outcomes import FOLD_DEPENDENCE
from knnflow.evaluation.scores.summary import SCORE_TITLES, Performance, percent
from knnflow.model.recipe import Recipe
from knnflow.report import wording
from knnflow.report.view import RunView
from knnflow.store.details import ScoresRecord
from knnflow.store.records import Manifest

SPACES = {
    "standard": "plain z-scores",
    "relevance": "z-scores weighted by their correlation with the outcome",
    "pca": "the principal components that hold 95% of the variance",
    "whitened": "z-scores whitened by the shrunk covariance among like outcomes",
    "discriminant": "relevance-weighted z-scores with Fisher's discriminant directions added",
    "local": "a discriminant metric learned from near neighbours with like and unlike outcomes",
    "blended": "a sum of the relevance, Fisher's discriminant and local discriminant metrics",
    "risk": "each column's effect in a penalised additive model, and the sum of those effects",
    "forest": "the leaves that rows share in a forest of decision trees",
}
_FILES_NAMED = 60
_OPTIONS = ("target", "positive", "id", "group", "time", "site", "threshold", "min_sensitivity")


def space_in_words(space: str) -> str:
    kind = space.removeprefix("log-")
    return SPACES[kind] + ("" if kind == space else ", after a log transform of skewed columns")


def neighbours(recipe: Recipe | Mapping[str, Any]) -> str:
    """Of a member, or of a row of the grid."""
    if not isinstance(recipe, Recipe):
        recipe = Recipe(**{field.name: recipe[field.name] for field in fields(Recipe)})
    return recipe.neighbours


def source_names(run: Manifest) -> list[str]:
    return [without_folder(source.name) for source in run.sources]


def without_folder(source: str) -> str:
    return source if "://" in source else PurePath(source).name


def command(run: Manifest, scores: ScoresRecord) -> str:
    # A pattern would match later exports too, so name the files, unless they are too many.
    files = [source.name for source in run.sources]
    sources = files if len(files) <= _FILES_NAMED else run.settings["sources"]
    words = ["knnflow", "train", *sources, "--name", run.name]
    kept = {"threshold": scores.threshold} if scores.threshold_basis == "kept" else {}
    for key, value in changed_from_defaults(run.settings | kept, skip=("sources", "name")).items():
        if key in _OPTIONS:
            words.append(f"--{key.replace('_', '-')}={value}")
        elif key == "drop":
            words += [f"--drop={column}" for column in value]
        elif value is not None and not key.startswith(("notify.", "compute.")):
            words += ["--set", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    return shell.joined([*words, "--force"])


def paragraphs(view: RunView) -> list[str]:
    parts = (_preparation, _search, _assessment)
    return [" ".join(part(view)) for part in parts]


def scoring(performance: Performance, dependence: float) -> Iterator[str]:
    """How the scores and their intervals were worked out."""
    if performance.positive is not None:
        yield (
            "Calibration is given as observed over expected events, and as the slope of a logistic "
            "regression of the outcome on the predicted log odds. Net benefit counts a false alarm "
            "at the odds of the threshold."
        )
    if performance.classes:
        yield (
            "Intervals are 95%: Wilson's for shares, Newcombe's for ROC AUC, and otherwise from "
            "robust standard errors."
        )
    else:
        yield "Intervals are 95%: all come from robust standard errors."
    widening = f", and variances were multiplied by {dependence:g} since folds share training rows"
    yield f"Patients are the independent units{widening if dependence > 1 else ''}."


def _preparation(view: RunView) -> Iterator[str]:
    run, performance, data = view.manifest, view.scores.assessment.performance, view.patient_data
    yield (
        f"A k-nearest-neighbour model of {wording.predicts(view.scores)} was developed with "
        f"knnflow {run.versions['knnflow']} on {run.rows:,} cases."
    )
    if data:
        features = [column for column in data.table.columns if column.role == "feature"]
        if (events := data.table.class_counts.get(performance.positive or "")) is not None:
            yield f"Of these, {events:,} ({percent(events / run.rows)}) were positive."
        yield f"There were {len(features):,} candidate predictors."
        if any(column.missing for column in features):
            yield "No row was dropped for a missing value: each space imputes or encodes it."
    measure = "correlation ratio" if len(run.classes) > 2 else "absolute Pearson correlation"
    if any(member.min_correlation for member in view.manifest.panel):
        yield f"Predictors were selected by their {measure} with the outcome."
    yield "Encoding, scaling and all else that is learned were fitted within each training fold."


def _search(view: RunView) -> Iterator[str]:
    scores, grid, members = view.scores, view.grid, view.manifest.panel
    if scores.candidates > 1:
        criterion = SCORE_TITLES[view.manifest.criterion]
        axes = {"k": "k", "distance": "distances", "weights": "votes", "space": "spaces"}
        axes["min_correlation"] = "least correlations"
        values = "; ".join(f"{a}: {listing(sorted(set(grid[c])), 20)}" for c, a in axes.items())
        yield (
            f"A grid of {scores.candidates:,} candidates ({values}) was compared in "
            f"{scores.folds}-fold stratified cross-validation (criterion: {criterion})."
        )
    if "screening" in set(grid["stage"]):
        yield "The grid was first screened on a sample, and its best setups compared on all rows."
    if len(members) > 1:
        yield f"The final model blends {len(members)} of them, weighted by held-out predictions."
    yield (
        f"{'Its heaviest member' if len(members) > 1 else 'The final model'} uses "
        f"{members[0].neighbours}, and measures similarity by {space_in_words(members[0].space)}."
    )
    votes = "Vote shares" if view.manifest.classes else "The neighbours' means"
    yield f"{votes} were " + (
        "calibrated on held-out cases." if scores.calibrated else "not calibrated."
    )
    if not view.manifest.classes:
        yield "Prediction intervals are conformal, from held-out errors."
    if scores.threshold is not None or scores.prevalence:
        yield from wording.decisions(scores)


def _assessment(view: RunView) -> Iterator[str]:
    scores, assessment = view.scores, view.scores.assessment
    performance = assessment.performance
    yield (
        f"Performance was estimated by {wording.how_scored(scores)} (seed "
        f"{view.manifest.settings['seed']}), repeating the whole procedure in each outer fold."
    )
    if performance.patients < performance.cases:
        yield "Rows of one patient, and duplicated rows, were kept in the same fold."
    if performance.classes:
        yield "ROC AUC was computed within folds, and other scores from the pooled predictions."
    yield from scoring(performance, FOLD_DEPENDENCE)
    delong = ", by DeLong's method for ROC AUC" if performance.classes else ""
    if view.manifest.format > 1:
        yield f"Differences from the simpler models are paired on the same folds{delong}."
    if assessment.validation.time:
        yield "For temporal validation, the procedure was repeated on the rows before each period."
    if assessment.validation.site:
        yield "For internal-external validation, it was repeated without each site."
    if assessment.validation.time or assessment.validation.site:
        yield "No patient stood on both sides of such a split."
