"""The methods paragraph, and the command that repeats a run."""

import json
import shlex
from collections.abc import Iterator

from knnflow.config.loading import changed_from_defaults
from knnflow.errors import listing
from knnflow.evaluation.scores.summary import SCORE_TITLES
from knnflow.store.records import Manifest
from knnflow.store.training import Training

SPACES = {
    "standard": "plain z-scores",
    "relevance": "z-scores weighted by their correlation with the label",
    "pca": "the principal components that hold 95% of the variance",
    "whitened": "z-scores whitened by the shrunk within-class covariance",
    "discriminant": "relevance-weighted z-scores with Fisher's discriminant directions added",
    "local": "a discriminant metric learned from near neighbours of the same and of other classes",
    "blended": "a sum of the relevance, Fisher's discriminant and local discriminant metrics",
}
_FILES_NAMED = 60
_OPTIONS = ("target", "positive", "id", "group", "min_sensitivity")


def _space_in_words(space: str) -> str:
    kind = space.removeprefix("log-")
    return SPACES[kind] + ("" if kind == space else ", after a log transform of skewed features")


def paragraph(training: Training, manifest: Manifest) -> str:
    parts = (_data, _preparation, _search, _decision, _assessment)
    return " ".join(sentence for part in parts for sentence in part(training, manifest))


def command(manifest: Manifest) -> str:
    # A pattern would match later exports too, so name the files, unless they are too many.
    files = [source.name for source in manifest.sources]
    sources = files if len(files) <= _FILES_NAMED else manifest.settings["sources"]
    words = ["knnflow", "train", *sources, "--name", manifest.name]
    for key, value in changed_from_defaults(manifest.settings, skip=("sources", "name")).items():
        if key in _OPTIONS:
            words.append(f"--{key.replace('_', '-')}={value}")
        elif key == "drop":
            words += [f"--drop={column}" for column in value]
        elif not key.startswith(("notify.", "compute.")):
            words += ["--set", f"{key}={json.dumps(value, ensure_ascii=False)}"]
    return shlex.join([*words, "--force"])


def _data(training: Training, manifest: Manifest) -> Iterator[str]:
    counts = listing(f"{name}: {n:,}" for name, n in training.table_record.class_counts.items())
    yield (
        f"A k-nearest-neighbour classifier was developed with knnflow "
        f"{manifest.versions['knnflow']} on {manifest.rows:,} labelled cases ({counts}) and "
        f"{len(training.sample.columns):,} candidate features."
    )


def _preparation(training: Training, manifest: Manifest) -> Iterator[str]:
    features = [column for column in training.table.columns if column.role == "feature"]
    if any(column.missing for column in features):
        yield "Missing values were imputed by the median or, for categories, by their shares."
    if any(column.categories for column in training.sample.cases.columns):
        yield "Categories were one-hot encoded."
    measure = "absolute Pearson correlation" if len(manifest.classes) == 2 else "correlation ratio"
    yield f"Features were selected by their {measure} with the label, and standardised."
    yield "All of this was fitted within each training fold."


def _search(training: Training, manifest: Manifest) -> Iterator[str]:
    search, scores, best = training.plan.search, training.scores, manifest.best
    if scores.candidates > 1:
        axes = {
            "k": search.k,
            "distances": search.distances,
            "votes": search.weights,
            "minimum correlations": [f"{minimum:g}" for minimum in search.min_correlations],
            "feature spaces": search.spaces,
        }
        grid = "; ".join(f"{name}: {listing(values, 20)}" for name, values in axes.items())
        yield (
            f"A grid of {scores.candidates:,} candidates ({grid}) was compared by "
            f"{SCORE_TITLES[search.score]} in {scores.repeats} x {scores.folds}-fold "
            "stratified cross-validation."
        )
    if training.tuning.screening:
        yield "The grid was first screened on a sample, and its best setups compared on all rows."
    yield (
        f"The final model used {best.neighbours} and {len(manifest.features):,} features "
        f"(minimum correlation {best.min_correlation:g}), with distances measured in "
        f"{_space_in_words(best.space)}."
    )


def _decision(training: Training, manifest: Manifest) -> Iterator[str]:
    plan = training.plan
    if plan.calibrate:
        yield "Vote shares were calibrated by multinomial logistic scaling on held-out predictions."
    else:
        yield "Vote shares were not calibrated."
    if plan.min_sensitivity:
        yield (
            f"The threshold ({manifest.decision_threshold:.3g}) was set on held-out predictions "
            f"for a sensitivity of {plan.min_sensitivity:g}."
        )
    yield (
        "Cases were flagged as uncertain by a class-conditional conformal rule at the "
        f"{plan.confidence:.0%} level."
    )


def _assessment(training: Training, manifest: Manifest) -> Iterator[str]:
    scores, performance = training.scores, training.scores.assessment.performance
    yield (
        f"Performance was estimated on {performance.cases:,} held-out cases by nested "
        f"cross-validation ({scores.repeats} x {scores.folds} outer folds, {scores.folds} inner "
        f"folds, seed {training.plan.seed}), repeating the whole procedure in each outer fold."
    )
    if performance.patients < performance.cases:
        yield "Rows of one patient, and duplicated rows, were kept in the same fold."
    widening = training.held_out.outcomes.dependence
    yield (
        "ROC AUC was computed within folds, and other scores from the pooled predictions, with 95% "
        "intervals (Wilson; Newcombe for ROC AUC) whose sample size is the number of patients"
        + (
            f", divided by about {widening:g} for the dependence between folds."
            if widening > 1
            else "."
        )
    )
