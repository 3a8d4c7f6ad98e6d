"""What will be done with a table, given its size and its smallest class."""

import math
from dataclasses import dataclass, replace

from knnflow.config.training import Search, Settings
from knnflow.errors import InputError, listing
from knnflow.evaluation.folds import Fold, split
from knnflow.evaluation.sample import Sample
from knnflow.model.decision import cases_needed
from knnflow.model.predictor import mostly_missing

ALL_REPEATS_ROWS = 1_000
FULL_GRID_ROWS = 3_000
SCREENING_ROWS = 1_500
SHORTLIST = 3
SEARCH_CASES = 4_000
HELD_OUT_CASES = 10_000

_FIXED_K, _SEARCHABLE_PATIENTS = 3, 3


@dataclass(frozen=True)
class Plan:
    """With `shortcuts`, the grid is screened on a sample and held-out rows are capped."""

    search: Search
    count: int
    repeats: int
    seed: int
    calibrate: bool
    confidence: float
    min_sensitivity: float | None
    shortcuts: bool
    notes: tuple[str, ...] = ()

    def search_folds(self, sample: Sample) -> list[Fold]:
        limit = SEARCH_CASES if self.shortcuts else None
        return split(sample, self.count, self.repeats, self.seed + 1, limit)

    def outer_folds(self, sample: Sample) -> list[Fold]:
        limit = HELD_OUT_CASES if self.shortcuts else None
        return split(sample, self.count, self.repeats, self.seed, limit)

    def noting(self, note: str) -> "Plan":
        return replace(self, notes=(*self.notes, note))


def plan_search(sample: Sample, settings: Settings, folds: list[Fold] | None = None) -> Plan:
    """The plan for choosing a model. Folds that the caller brings are used without shortcuts."""
    rows, asked = len(sample), settings.folds
    is_full = settings.search.full or folds is not None
    plan = Plan(
        search=settings.search,
        count=min(asked.count, int(sample.units.max()) + 1),
        repeats=asked.repeats if is_full else _affordable(asked.repeats, rows),
        seed=settings.seed,
        calibrate=settings.decision.calibrate,
        confidence=settings.decision.confidence,
        min_sensitivity=settings.min_sensitivity,
        shortcuts=not is_full and rows > FULL_GRID_ROWS,
    )
    if plan.count < 2:
        raise InputError("Folds need at least two patients, but there is only one sample.")
    if plan.shortcuts or plan.repeats < asked.repeats:
        plan = plan.noting(_shortcuts_note(plan, rows))
    return _with_possible_k(
        plan, min(len(fold.train) for fold in folds or plan.search_folds(sample))
    )


def plan_training(sample: Sample, settings: Settings) -> Plan:
    """The plan for choosing a model and for scoring that choice in nested folds."""
    patients = dict(zip(sample.target.classes, sample.patients().tolist(), strict=True))
    rarest = min(patients, key=patients.__getitem__)
    if patients[rarest] < 2:
        raise InputError(
            f"Class {rarest!r} has only one patient or distinct case, so it cannot be both "
            "learned and tested. Add cases of it, or leave its rows out."
        )
    _check_sensitivity(sample, settings.min_sensitivity)
    plan = plan_search(sample, settings)
    units = int(sample.units.max()) + 1
    if units - math.ceil(units / plan.count) < 2:
        raise InputError(
            f"There are only {units} patients or groups, too few for nested folds. "
            "Add patients, raise folds.count, or name another column with --group."
        )
    if sparse := int(mostly_missing(sample.cases.values).sum()):
        plan = plan.noting(
            f"Rows that lack most of their values: {sparse:,}. They are imputed here, and count in "
            "the scores, but `predict` does not answer for such a case."
        )
    if patients[rarest] < _SEARCHABLE_PATIENTS:
        return _fixed(plan).noting(
            f"Class {rarest!r} has only {patients[rarest]} patients, too few for inner folds, "
            "so the model is fixed and its probabilities are not calibrated."
        )
    needed = cases_needed(plan.confidence)
    if few := [name for name, count in patients.items() if count < needed]:
        return plan.noting(
            f"The flag `uncertain` needs {needed} patients in a class to reach its "
            f"{plan.confidence:.0%} level, and there are fewer in: {listing(few)}."
        )
    return plan


def _affordable(repeats: int, rows: int) -> int:
    return min(repeats, math.ceil(repeats * ALL_REPEATS_ROWS / rows))


def _shortcuts_note(plan: Plan, rows: int) -> str:
    done = f"the folds were dealt {'once' if plan.repeats == 1 else f'{plan.repeats} times'}"
    if plan.shortcuts:
        done += (
            f", the grid was screened on a sample so that only its best {SHORTLIST} setups met the "
            "whole table, and the number of held-out rows was capped"
        )
    return (
        f"With {rows:,} rows, {done}. The model keeps every row. "
        "Set search.full=true for the whole search."
    )


def _with_possible_k(plan: Plan, rows: int) -> Plan:
    possible = tuple(k for k in plan.search.k if k <= rows)
    if len(possible) == len(plan.search.k):
        return plan
    impossible = listing(k for k in plan.search.k if k > rows)
    why = f"k = {impossible} is more than the {rows:,} training rows of a fold"
    if not possible:
        raise InputError(f"No k is left to try: {why}. Set search.k lower, or add rows.")
    search = plan.search.model_copy(update={"k": possible})
    return replace(plan, search=search).noting(f"Left out of the grid: {why}.")


def _fixed(plan: Plan) -> Plan:
    """One recipe from the grid, chosen so that a lone close neighbour can still win the vote."""
    search = plan.search
    recipe = {
        "k": (min(search.k, key=lambda k: abs(k - _FIXED_K)),),
        "weights": (min(search.weights, key=("linear", "distance", "uniform").index),),
        "distances": search.distances[:1],
        "min_correlations": (min(search.min_correlations),),
        "spaces": search.spaces[:1],
        "score": "brier",
    }
    return replace(plan, search=search.model_copy(update=recipe), calibrate=False)


def _check_sensitivity(sample: Sample, target: float | None) -> None:
    positive = sample.target.positive
    if target is None:
        return
    if positive is None:
        raise InputError(
            "--min-sensitivity needs a positive class. Name it with --positive, "
            f"from: {listing(sample.target.classes)}."
        )
    if (have := sample.patients()[positive]) < cases_needed(target):
        raise InputError(
            f"--min-sensitivity {target:g} needs at least {cases_needed(target)} positive cases to "
            f"support it, and class {sample.target.classes[positive]!r} has {have}. "
            f"Ask for at most {math.floor(100 * have / (have + 1)) / 100:g}, or add cases."
        )
