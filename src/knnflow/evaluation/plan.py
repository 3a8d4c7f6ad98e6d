"""What will be done with a table, given its size and its smallest class."""

import math
from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.training import Search, Settings
from knnflow.errors import InputError, cell, listing
from knnflow.evaluation.folds import Fold, are_representative, share_of, split
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.criteria import OF_CALLS, scores_for
from knnflow.evaluation.search.grid import PLAIN_AXES, SPACES, Grid, default_spaces
from knnflow.model.cases import fewest_values, mostly_missing
from knnflow.model.conformal import cases_needed
from knnflow.model.decision import Policy
from knnflow.model.predictor import Rule
from knnflow.model.targets import Labels

ALL_REPEATS_ROWS = 1_000
FULL_GRID_ROWS = 3_000
SCREENING_ROWS = 1_500
SHORTLIST = 2
MEMBERS = 6
COSTLY_ROWS = 20_000
SEARCH_CASES = (4_000, 10_000)
HELD_OUT_CASES = 10_000

_SEARCH_PAIRS = 300_000_000  # Of a held-out row and a training row.
_SEARCH_SHARES = 1_000_000  # Of one candidate: its held-out cases times the classes.
_POSITIVE_CASES, _FINE_K = 1_000, 45
_FIXED_K, _SEARCHABLE_PATIENTS = 3, 3


@dataclass(frozen=True)
class Plan:
    """The search, the folds and the policy of one training.

    With `shortcuts`, the linear spaces are screened on a sample and held-out rows are capped.
    """

    search: Search
    count: int
    repeats: int
    seed: int
    policy: Policy
    shortcuts: bool
    notes: tuple[str, ...] = ()

    @property
    def screens(self) -> bool:
        """Whether the linear spaces are first tried on a sample."""
        searches = {setup.search for setup in Grid.of(self.search).linear.setups}
        return self.shortcuts and len(searches) > SHORTLIST

    def search_folds(self, sample: Sample) -> list[Fold]:
        affordable = min(
            int(np.clip(_SEARCH_PAIRS // len(sample), *SEARCH_CASES)),
            _SEARCH_SHARES // sample.target.outputs,
        )
        limit = max(affordable, self._rows_for_sensitivity(sample)) if self.shortcuts else None
        return split(sample, self.count, self.repeats, self.seed + 1, limit)

    def outer_folds(self, sample: Sample) -> list[Fold]:
        limit = HELD_OUT_CASES if self.shortcuts else None
        return split(sample, self.count, self.repeats, self.seed, limit)

    def noting(self, *notes: str) -> "Plan":
        return replace(self, notes=(*self.notes, *notes))

    def deciding_like(self, rule: Rule) -> "Plan":
        """For nested folds, whose scores must be those of the kind of threshold that is in use."""
        if rule.basis == "sensitivity":
            return self
        return replace(self, policy=replace(self.policy, by_frequency=rule.basis == "frequency"))

    def _rows_for_sensitivity(self, sample: Sample) -> int:
        """How many rows hold enough positive cases to place the threshold."""
        labels, wanted = sample.target.as_classes, self.policy.min_sensitivity
        if wanted is None or labels.positive not in labels.codes:
            return 0
        enough = max(_POSITIVE_CASES, 10 * cases_needed(wanted))
        return math.ceil(enough / float(np.mean(labels.codes == labels.positive)))


def plan_search(sample: Sample, settings: Settings, folds: list[Fold] | None = None) -> Plan:
    """The plan for choosing a model. Folds that the caller brings are used without shortcuts."""
    if not all(len(fold.train) and len(fold.test) for fold in folds or ()):
        raise InputError("One of the splits has no training rows or no test rows. Check `cv`.")
    rows, asked, decision = len(sample), settings.folds, settings.decision
    is_full = settings.search.full or folds is not None
    plan = Plan(
        search=_suited(settings.search, sample),
        count=min(asked.count, sample.unit_count),
        repeats=asked.repeats if is_full else _affordable(asked.repeats, rows),
        seed=settings.seed,
        policy=Policy(
            calibrate=decision.calibrate and (folds is None or are_representative(folds, sample)),
            confidence=decision.confidence,
            threshold=settings.threshold,
            min_sensitivity=settings.min_sensitivity,
            prevalence=decision.prevalence,
        ),
        shortcuts=not is_full and rows > FULL_GRID_ROWS,
    )
    if plan.count < 2:
        raise InputError("Folds need at least two patients, but there is only one sample.")
    if plan.shortcuts or plan.repeats < asked.repeats:
        plan = plan.noting(_shortcuts_note(plan, sample))
    return _with_possible_k(
        plan, min(len(fold.train) for fold in folds or plan.search_folds(sample))
    )


def plan_training(sample: Sample, settings: Settings) -> Plan:
    """The plan for choosing a model and for scoring that choice in nested folds."""
    patients, labels = (
        sample.patients(),
        sample.target if isinstance(sample.target, Labels) else None,
    )
    rarest = labels and cell(labels.classes[patients.argmin()])
    if labels and patients.min() < 2:
        raise InputError(
            f"Class {rarest} has only one patient or distinct case, so it cannot be both "
            "learned and tested. Add cases of it, or leave its rows out."
        )
    _check_policy(sample, settings)
    plan = _with_fine_risks(plan_search(sample, settings), len(sample))
    units = sample.unit_count
    if units - math.ceil(units / plan.count) < 2:
        raise InputError(
            f"There are only {units} patients or groups, too few for nested folds. "
            "Add patients, raise folds.count, or name another column with --group."
        )
    values = sample.cases.values
    if sparse := int(mostly_missing(values, fewest_values(values)).sum()):
        plan = plan.noting(
            f"Rows that have under half as many values as most: {sparse:,}. The model gives no "
            "answer for such a case, in the scores as in `predict`."
        )
    if labels and patients.min() < _SEARCHABLE_PATIENTS:
        return _without_search(plan).noting(
            f"Class {rarest} has only {patients.min()} patients, too few for inner folds, "
            "so the model is fixed and its probabilities are not calibrated."
        )
    confidence = plan.policy.confidence
    if not labels and units < (needed := cases_needed((1 + confidence) / 2)):
        return plan.noting(
            f"Intervals need {needed} patients to reach their {confidence:.0%} level, "
            f"and there are {units}."
        )
    return plan


def _suited(search: Search, sample: Sample) -> Search:
    """With the defaults that depend on the table."""
    scores = scores_for(sample.target)
    if search.score and search.score not in scores:
        raise InputError(
            f"search.score is {search.score!r}, which does not suit this target. "
            f"Choose from: {listing(scores)}."
        )
    spaces = default_spaces(len(sample.columns), sample.target.outputs)
    score = search.score or scores[0]
    # Blending serves the probabilities, so it would overrule a user who ranks by the calls.
    members = search.members or (1 if score in OF_CALLS else MEMBERS)
    update = {"score": score, "spaces": search.spaces or spaces, "members": members}
    return search.model_copy(update=update)


def _affordable(repeats: int, rows: int) -> int:
    return max(min(repeats, repeats * ALL_REPEATS_ROWS // rows), 1)


def _shortcuts_note(plan: Plan, sample: Sample) -> str:
    done = [f"the folds were dealt {'once' if plan.repeats == 1 else f'{plan.repeats} times'}"]
    if plan.screens:
        done.append("the linear spaces were shortlisted on a sample")
    if plan.shortcuts and share_of(sample.target, HELD_OUT_CASES) < 1:
        done.append("the number of held-out rows was capped")
    return (
        f"To save time on {len(sample):,} rows, {'; '.join(done)}. The model keeps every row. "
        "Set search.full=true for the whole search."
    )


def _with_fine_risks(plan: Plan, rows: int) -> Plan:
    """A few neighbours give many positive cases no vote at all, which no threshold can find."""
    asked, wide = plan.search.k, min(_FINE_K, rows // 3)
    if not (
        plan.policy.min_sensitivity and plan.policy.calibrate and asked and 3 * max(asked) < wide
    ):
        return plan
    search = plan.search.model_copy(update={"k": (*asked, wide)})
    return replace(plan, search=search).noting(
        f"k = {wide} was added to the grid: a threshold for a sensitivity needs finer risks than "
        f"{max(asked)} neighbours give."
    )


def _with_possible_k(plan: Plan, rows: int) -> Plan:
    asked = plan.search.k or ()
    possible = tuple(k for k in asked if k <= rows)
    if possible == asked:
        return plan
    impossible = listing(k for k in asked if k > rows)
    why = f"k = {impossible} is more than the {rows:,} training rows of a fold"
    if not possible:
        raise InputError(f"No k is left to try: {why}. Set search.k lower, or add rows.")
    search = plan.search.model_copy(update={"k": possible})
    return replace(plan, search=search).noting(f"Left out of the grid: {why}.")


def _without_search(plan: Plan) -> Plan:
    """One recipe from the grid, chosen so that a lone close neighbour can still win the vote."""
    search, own = plan.search, PLAIN_AXES
    preferred = ("linear", "distance", "uniform")
    recipe = {
        "k": (min(search.k or own.k, key=lambda k: abs(k - _FIXED_K)),),
        "weights": (min(search.weights or own.weights, key=preferred.index),),
        "distances": (search.distances or own.distances)[:1],
        "min_correlations": (min(search.min_correlations or own.min_correlations),),
        "spaces": (search.spaces or SPACES)[:1],
        "score": "brier",
    }
    policy = replace(plan.policy, calibrate=False, by_frequency=False)
    return replace(plan, search=search.model_copy(update=recipe), policy=policy)


def _check_policy(sample: Sample, settings: Settings) -> None:
    target, wanted = sample.target, settings.min_sensitivity
    of_risks = {
        "--min-sensitivity": wanted,
        "--threshold": settings.threshold,
        "decision.prevalence": settings.decision.prevalence,
    }
    if not (given := [name for name, value in of_risks.items() if value is not None]):
        return
    if not isinstance(target, Labels):
        raise InputError(f"{given[0]} is for the risk of a class, but the target is an amount.")
    if target.positive is None:
        raise InputError(
            f"{given[0]} needs a positive class. Name it with --positive, "
            f"from: {listing(map(cell, target.classes))}."
        )
    if wanted and settings.threshold:
        raise InputError("--threshold and --min-sensitivity each set the threshold. Give only one.")
    if wanted and (have := sample.patients()[target.positive]) < cases_needed(wanted):
        raise InputError(
            f"--min-sensitivity {wanted:g} needs at least {cases_needed(wanted)} positive cases to "
            f"support it, and class {cell(target.classes[target.positive])} has {have}. "
            f"Ask for at most {math.floor(100 * have / (have + 1)) / 100:g}, or add cases."
        )
