"""The sentences that the terminal, the page and Prefect's summary share.

Each follows from the stored figures. No numeric library is imported, since `show` prints them.
"""

from collections.abc import Iterator, Mapping, Sequence

from knnflow.errors import listing
from knnflow.evaluation.scores.alerts import heterogeneity
from knnflow.evaluation.scores.summary import (
    MIN_SHOWN_ROWS,
    SCORES,
    Baseline,
    Part,
    Performance,
    figure,
    percent,
)
from knnflow.model.recipe import Member
from knnflow.store.details import ScoresRecord
from knnflow.store.records import Manifest

NO_CLEAR_CHANGE = "Neither discrimination nor calibration is clearly worse than in training."

_BASES = {
    "given": "as was asked",
    "kept": "as in the run before",
    "frequency": "the outcome's frequency, because 50% would miss most positive cases",
}
_RIVALS = {
    "majority class": "gives every case the classes' frequencies",
    "mean": "predicts the mean for every case",
    "logistic regression": "linear in each column, with a ridge penalty",
    "ridge regression": "linear in each column, with a ridge penalty",
    "classic recipe": "a textbook kNN: five neighbours, on the z-scores of the columns whose "
    "correlation with the outcome is above 0.6",
}


def class_names(*performances: Performance) -> dict[str, str]:
    """What to call each class. A rare one is often a stray remark, which may name a patient."""
    sizes: dict[str, int] = {}
    for performance in performances:
        sizes |= {name: sizes.get(name, 0) + c.cases for name, c in performance.classes.items()}
    needed = {performances[0].positive, *sorted(sizes, key=lambda name: -sizes[name])[:2]}
    rare = [name for name, size in sizes.items() if size < MIN_SHOWN_ROWS and name not in needed]
    return {name: name for name in sizes} | {
        name: f"(rare class {number})" for number, name in enumerate(rare, 1)
    }


def predicts(scores: ScoresRecord) -> str:
    """What the model predicts, to follow the word "predicts"."""
    performance = scores.assessment.performance
    if performance.positive is not None:
        return f"the risk that {scores.target} is {performance.positive}"
    if not performance.classes:
        return f"the value of {scores.target}"
    names = list(class_names(performance).values())
    if len(names) == 2:
        return f"whether {scores.target} is {names[0]} or {names[1]}"
    some = listing((f"'{name}'" for name in names), 3)
    return f"{scores.target} as one of {len(names):,} classes ({some})"


def from_columns(run: Manifest, scores: ScoresRecord) -> str:
    count, ranked = len(run.features), scores.assessment.importance
    chief = [name for name, score in ranked.items() if score.low > 0 and name in run.features][:3]
    if count <= 3:
        return _all_of(run.features)
    return f"{count:,} columns" + (f", chiefly {_all_of(chief)}" if chief else "")


def model(members: Sequence[Member]) -> str:
    if len(members) == 1:
        return f"{members[0].neighbours}, {members[0].space} space"
    spaces = list(dict.fromkeys(member.space for member in members))
    return f"a panel of {len(members)}, in the {_all_of(spaces)} space{'s' * (len(spaces) > 1)}"


def _all_of(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def how_scored(scores: ScoresRecord) -> str:
    performance = scores.assessment.performance
    return f"nested {scores.repeats} x {scores.folds} cross-validation on {cases(performance)}"


def cases(performance: Performance) -> str:
    is_grouped = performance.patients < performance.cases
    return f"{performance.cases:,} cases" + (
        f" of {performance.patients:,} patients" if is_grouped else ""
    )


def findings(performance: Performance) -> Iterator[str]:
    """The main scores in plain words, led by what suits the outcome."""
    scores, counts = performance.scores, performance.counts()
    if not performance.classes:
        yield from _findings_of_amounts(performance)
    elif performance.positive is None:
        right, total = counts["accuracy"]
        yield f"It called {right:,} of {total:,} cases right ({percent(right / total)})."
    else:
        if area := scores.get("roc_auc"):
            yield (
                "Given a positive case and another, it gave the positive one the higher risk "
                f"{percent(area.value)} of the time."
            )
        if performance.observed and performance.expected is not None:
            yield (
                f"It expected {percent(performance.expected)} of the cases to be positive, "
                f"and {percent(performance.observed.value)} were."
            )
        (found, positives), (_, others) = counts["sensitivity"], counts["specificity"]
        place = list(performance.classes).index(performance.positive)
        alarms = sum(row[place] for row in performance.confusion) - found
        yield (
            f"It found {found:,} of the {positives:,} positive cases, and raised a false alarm "
            f"for {alarms:,} of the {others:,} others."
        )


def _findings_of_amounts(performance: Performance) -> Iterator[str]:
    scores = performance.scores
    if (r2 := scores["r2"]) and r2.value > 0:
        yield f"It explained {percent(r2.value)} of the outcome's variance."
    elif r2:
        yield "It did no better than the mean of these cases."
    if (error := scores["mae"]) and (coverage := scores["coverage"]):
        yield (
            f"Its predictions were off by {figure(error.value)} on average, and its prediction "
            f"intervals held {percent(coverage.value)} of the outcomes."
        )


def decisions(scores: ScoresRecord, held_out: bool = True) -> Iterator[str]:
    """How a case is decided, and for which prevalence the figures hold."""
    performance = scores.assessment.performance
    if not performance.classes:
        yield f"Each prediction has a {100 * scores.confidence:g}% prediction interval."
    elif performance.positive is None:
        yield "No class is positive, so scores are averages over the classes. See --positive."
    elif scores.threshold is None:
        yield "The most probable class is predicted, so no threshold is used."
    else:
        basis = _BASES.get(scores.threshold_basis or "")
        aim = f"at least {100 * (scores.min_sensitivity or 0):g}% of the positive cases"
        if scores.threshold_basis == "sensitivity":
            basis = f"to find {aim}"
        yield (
            f"A case is called positive from a risk of {percent(scores.threshold)}"
            + (f", {basis}." if basis else ".")
        )
        if scores.min_sensitivity and scores.threshold_basis != "sensitivity":
            yield f"No lower threshold was needed to find {aim}."
        yield from _shortfall(scores) if held_out else ()
    if scores.prevalence:
        what = "Risks and scores" if held_out else "Risks"
        yield f"{what} are corrected to a prevalence of {100 * scores.prevalence:g}%."


def _shortfall(scores: ScoresRecord) -> Iterator[str]:
    reached, aim = scores.assessment.performance.scores["sensitivity"], scores.min_sensitivity
    if reached and aim and reached.value < aim:
        noise = ", within noise" if reached.high >= aim else ""
        yield f"The held-out sensitivity falls short of that{noise}."
    elif reached and reached.value < 0.5 and scores.threshold_basis in (None, "kept"):
        yield "That misses most positive cases. A lower one can be set with --threshold."


def threshold_effect(scores: ScoresRecord) -> str:
    """What the threshold bought and cost, if it is not that of the most probable class."""
    if not (usual := scores.assessment.at_half):
        return ""
    figures = [
        f"{name} would be {percent(score.value)}"
        for name in ("sensitivity", "specificity")
        if (score := usual.get(name))
    ]
    return f"If the most probable class were called instead, {' and '.join(figures)}."


def flags(performance: Performance) -> str:
    flagged, rest = performance.flagged, performance.flagged.accuracy_of_rest
    if not performance.classes:
        return f"Flagged as unusual: {flagged.unusual:,}."
    text = f"Flagged: {flagged.uncertain:,} uncertain, {flagged.unusual:,} unusual."
    return f"{text} Accuracy when not uncertain: {rest.value:.3f}." if rest else text


def effect_scale(performance: Performance, names: Mapping[str, str]) -> str:
    """What a column's effect is added to."""
    if not names:
        return "the predicted amount"
    if performance.positive is not None:
        return "the log odds of a positive case"
    return "the log odds of " + (
        "a class" if len(names) > 2 else f"the class {[*names.values()][1]}"
    )


def rival(name: str) -> str:
    return _RIVALS.get(name, "")


def comparison(name: str, baseline: Baseline) -> str:
    """A rival in one sentence, with the first clear difference and its 95% margin."""
    score, difference = max(baseline.differences.items(), key=lambda item: item[1].excludes_zero)
    title = "" if SCORES[score].title in baseline.verdict else f"{SCORES[score].title} "
    gap = f"{difference.value:+z.3f} ± {difference.high - difference.value:.3f}"
    return f"Against {name}: {baseline.verdict} ({title}{gap})."


def spread(parts: Sequence[Part], skill: str) -> str:
    """The range of the parts' skill, and which of them differ clearly from the whole."""
    skills = sorted(score.value for part in parts if (score := part.scores.get(skill)))
    ends = " to ".join(dict.fromkeys(f"{value:.2f}" for value in skills[:1] + skills[-1:]))
    odd = [f"'{part.label}'" for part in parts if part.alerts]
    verdict = f"clearly different: {listing(odd, 4)}" if odd else "none is clearly different"
    return f"{SCORES[skill].title} {ends}; {verdict}." if skills else f"{verdict}."


def variation(parts: Sequence[Part], whole: Performance) -> Iterator[str]:
    """As `spread`, at the length that a page has room for."""
    for name in whole.telling()[:2]:
        scores = sorted(
            (s for part in parts if (s := part.scores.get(name))), key=lambda s: s.value
        )
        if len(scores) > 1:
            excess = heterogeneity(scores, is_ratio=name == "observed_expected")
            verdict = (
                f"is more than chance explains (I² = {excess:.0%})"
                if excess
                else "chance could explain"
            )
            low, high = scores[0].texts()[0], scores[-1].texts()[0]
            yield f"{SCORES[name].title} runs from {low} to {high}, a spread that {verdict}."
    odd = [f"'{part.label}'" for part in parts if part.alerts]
    yield (
        f"Clearly different from the whole: {listing(odd, 4)}."
        if odd
        else "No single one is clearly different from the whole."
    )


def divisions(scores: ScoresRecord) -> Mapping[str, list[Part]]:
    """The periods, the sites and each column's subgroups, under their headings."""
    validation = scores.assessment.validation
    travels = {"Later periods": validation.time, "Sites left out": validation.site}
    return {title: parts for title, parts in travels.items() if parts} | by_column(
        scores.assessment.subgroups
    )


def by_column(subgroups: Mapping[str, list[Part]]) -> dict[str, list[Part]]:
    return {f"By {column}": parts for column, parts in subgroups.items()}
