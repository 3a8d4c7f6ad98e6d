"""Scoring a stored model on labelled cases."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knnflow import disk
from knnflow.dataset.new_cases import Batch
from knnflow.dataset.values.bands import subgroup_labels
from knnflow.dataset.values.cells import Texts
from knnflow.errors import InputError, cell, listing
from knnflow.evaluation.fingerprints import Keys, row_keys
from knnflow.evaluation.scores.alerts import clear_changes, few_cases, unscored_note
from knnflow.evaluation.scores.external import Evaluation, compare_columns
from knnflow.evaluation.scores.measuring import measure, measure_subgroups
from knnflow.evaluation.scores.outcomes import AnyOutcomes, Outcomes, representative
from knnflow.evaluation.scores.summary import score_changes
from knnflow.evaluation.twins import recognisable
from knnflow.model.answers import Answers
from knnflow.model.cases import Bools, Cases, Floats, Ints
from knnflow.model.targets import Amounts, Labels, Target

if TYPE_CHECKING:
    from knnflow.prediction.model import Model

_MAX_UNKNOWN_CLASSES = 100


@dataclass(frozen=True)
class _File:
    """What scoring needs of a file, for each of its rows. `keys` fingerprint their values."""

    outcomes: NDArray[Any]
    answers: Answers
    groups: Texts
    ids: Texts
    keys: Keys
    subgroups: dict[str, Texts]
    rivals: dict[str, Floats]

    @staticmethod
    def of(answered: Iterable[tuple[Batch, Answers]]) -> "_File":
        parts = [
            _File(
                np.asarray(batch.outcomes),
                answers,
                _or_blanks(batch.groups, len(batch.cases)),
                _or_blanks(batch.ids, len(batch.cases)),
                row_keys(batch.cases.values),
                batch.subgroups,
                batch.numbers,
            )
            for batch, answers in answered
        ]
        first = parts[0]
        return _File(
            np.concatenate([part.outcomes for part in parts]),
            first.answers.joined([part.answers for part in parts]),  # type: ignore[misc]
            np.concatenate([part.groups for part in parts]),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.keys for part in parts]),
            {name: np.concatenate([p.subgroups[name] for p in parts]) for name in first.subgroups},
            {name: np.concatenate([p.rivals[name] for p in parts]) for name in first.rivals},
        )


def evaluate_cases(
    model: "Model",
    source: str,
    answered: Iterable[tuple[Batch, Answers]],
    output: str | os.PathLike[str] | None,
) -> Evaluation:
    """Score the cases, and write their report if there is an `output`."""
    if output is None:
        return _score(model, source, answered)[0]
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page, so end the name of {output} in .html. "
            "For the figures alone, use --json."
        )
    from knnflow.report.page import evaluation_report

    evaluation, outcomes = _score(model, source, answered)
    disk.replace_file(Path(output).resolve(), [evaluation_report(model.run, evaluation, outcomes)])
    return evaluation


def _score(
    model: "Model", source: str, answered: Iterable[tuple[Batch, Answers]]
) -> tuple[Evaluation, AnyOutcomes]:
    """A class that the model never saw, or a case that it cannot answer, counts as wrong."""
    file, record = _File.of(answered), model.run.scores
    truth, is_labelled = _truth(file.outcomes, model.predictor.target)
    if not is_labelled.any():
        raise InputError(
            "No case has a label, so there is nothing to score. Use `knnflow predict`."
        )
    rows = np.flatnonzero(is_labelled)
    outcomes = Outcomes.of(file.answers, truth, _patients(file.groups), record.threshold).take(rows)
    scored = np.flatnonzero(representative(outcomes.patients, outcomes.truth.strata))
    caveats = [*_omissions(is_labelled, len(scored)), *_overlap_notes(model, file, rows)]
    outcomes, rows = outcomes.take(scored), rows[scored]
    performance, held_out = measure(outcomes), record.assessment.performance
    subgroups = {column: subgroup_labels(texts[rows]) for column, texts in file.subgroups.items()}
    rivals = {column: values[rows] for column, values in file.rivals.items()}
    caveats += [*_errors(outcomes, model.predictor.classes), *_gaps(rivals)]
    evaluation = Evaluation(
        **vars(performance),
        run_id=model.run_id,
        source=source,
        held_out=held_out.scores,
        changes=score_changes(held_out, performance),
        alerts=clear_changes(held_out.scores, performance.scores),
        subgroups=measure_subgroups(outcomes, subgroups, performance),
        against=compare_columns(outcomes, rivals),
        caveats=caveats + few_cases(performance),
    )
    return evaluation, outcomes


def _or_blanks(texts: Texts | None, count: int) -> Texts:
    return np.full(count, "", object) if texts is None else texts


def _truth(outcomes: NDArray[Any], known: Target) -> tuple[Target, Bools]:
    """The file's outcomes, with any new classes after the model's, and which rows have one."""
    if not isinstance(known, Labels):
        return Amounts(outcomes), ~np.isnan(outcomes)
    unknown = sorted(set(outcomes) - {"", *known.classes})
    if unknown and not set(outcomes) & set(known.classes):
        raise InputError(
            f"The file's labels are {listing(map(cell, unknown))}, but the model's are "
            f"{listing(known.classes)}. Code them as in training."
        )
    if len(unknown) > _MAX_UNKNOWN_CLASSES:
        raise InputError(
            f"The file has {len(unknown):,} labels that the model never saw. "
            "Check its target column."
        )
    classes = (*known.classes, *unknown)
    codes = pd.Index(classes).get_indexer(pd.Index(outcomes))
    return replace(known, classes=classes, codes=codes), codes >= 0


def _patients(groups: Texts) -> Ints:
    return np.where(groups == "", -1 - np.arange(len(groups)), pd.factorize(groups)[0])


def _omissions(is_labelled: Bools, scored: int) -> Iterator[str]:
    if unlabelled := int((~is_labelled).sum()):
        yield f"Rows left out for want of a label: {unlabelled:,}."
    yield from unscored_note(int(is_labelled.sum()) - scored)


def _errors(outcomes: AnyOutcomes, classes: Sequence[str]) -> Iterator[str]:
    if classes and (unknown := outcomes.truth.classes[len(classes) :]):
        names = listing(map(cell, unknown))
        yield f"Counted as wrong, since the model never saw the class: {names}."
    if unanswered := int((~outcomes.answers.answered).sum()):
        yield f"Cases counted as wrong, since most of their values are missing: {unanswered:,}."


def _gaps(rivals: dict[str, Floats]) -> Iterator[str]:
    for name, values in rivals.items():
        if blank := int(np.isnan(values).sum()):
            yield f"Cases left out of the comparison with {name!r}, being blank there: {blank:,}."


def _overlap_notes(model: "Model", file: _File, rows: Ints) -> Iterator[str]:
    seen = _seen_in_training(model.predictor.cases, file.keys[rows])
    known_ids = set(model.identifiers.ids or ()) - {""}
    if seen:
        yield (
            f"{seen:,} of these cases are among the model's training rows, so the scores "
            "flatter it. `knnflow show` gives its held-out scores."
        )
    if (shared_ids := sum(id in known_ids for id in file.ids[rows])) > seen:
        yield (
            f"{shared_ids:,} of these cases have an id that is in the training table. If they are "
            "the same patients, the scores flatter the model."
        )


def _seen_in_training(training: Cases, keys: Keys) -> int:
    known = row_keys(training.values)
    return int(np.isin(keys, known[recognisable(training.values, known, keys)]).sum())
