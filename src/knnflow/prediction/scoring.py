"""Scoring a stored model on labelled cases."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from knnflow.dataset.new_cases import Batch
from knnflow.dataset.values.cells import Texts
from knnflow.errors import InputError, listing
from knnflow.evaluation.fingerprints import Keys, row_keys
from knnflow.evaluation.scores.measuring import measure
from knnflow.evaluation.scores.outcomes import Outcomes
from knnflow.evaluation.scores.summary import Performance
from knnflow.evaluation.twins import recognisable
from knnflow.model.answers import NO_PREDICTION, Answers
from knnflow.model.cases import Cases, Ints
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Labels

_MAX_UNKNOWN_CLASSES = 100


def score_batches(
    predictor: Predictor,
    training_ids: Iterable[str],
    answered: Iterable[tuple[Batch, Answers]],
    tell: Callable[[str], None],
) -> Performance:
    """A class that the model never saw, or a case that it cannot answer, counts as wrong."""
    diagnoses, groups, keys, answers = [], [], [], []
    known_ids, shared_ids = set(training_ids) - {""}, 0
    for batch, answer in answered:
        assert batch.diagnoses is not None
        diagnoses.append(batch.diagnoses)
        groups.append(
            np.full(len(batch.cases), "", object) if batch.groups is None else batch.groups
        )
        keys.append(row_keys(batch.cases.values))
        answers.append(answer)
        shared_ids += 0 if batch.ids is None else sum(id in known_ids for id in batch.ids)
    truth = _labels(np.concatenate(diagnoses), predictor.target)
    labelled = np.flatnonzero(truth.codes >= 0)
    if not len(labelled):
        raise InputError(
            "No case has a label, so there is nothing to score. Use `knnflow predict`."
        )
    outcomes = Outcomes.of(answers[0].joined(answers), truth, _patients(np.concatenate(groups)))
    outcomes = outcomes.take(labelled)
    seen = _seen_in_training(predictor.cases, np.concatenate(keys)[labelled])
    for caveat in _caveats(outcomes, len(truth.codes), len(predictor.classes), seen, shared_ids):
        tell(caveat)
    return measure(outcomes)


def _labels(diagnoses: Texts, known: Labels) -> Labels:
    unknown = sorted(set(diagnoses) - {"", *known.classes})
    if unknown and not set(diagnoses) & set(known.classes):
        raise InputError(
            f"The file's labels are {listing(unknown)}, but the model's are "
            f"{listing(known.classes)}. Code them as in training."
        )
    if len(unknown) > _MAX_UNKNOWN_CLASSES:
        raise InputError(
            f"The file has {len(unknown):,} labels that the model never saw. "
            "Check its target column."
        )
    classes = (*known.classes, *unknown)
    return Labels(classes, pd.Index(classes).get_indexer(pd.Index(diagnoses)), known.positive)


def _patients(groups: Texts) -> Ints:
    return np.where(groups == "", -1 - np.arange(len(groups)), pd.factorize(groups)[0])


def _seen_in_training(training: Cases, keys: Keys) -> int:
    known = row_keys(training.values)
    return int(np.isin(keys, known[recognisable(training.values, known, keys)]).sum())


def _caveats(
    outcomes: Outcomes, rows: int, known: int, seen: int, shared_ids: int
) -> Iterator[str]:
    if unlabelled := rows - len(outcomes):
        yield f"Rows left out for want of a label: {unlabelled:,}."
    if unknown := outcomes.truth.classes[known:]:
        yield f"Counted as wrong, since the model never saw the class: {listing(unknown)}."
    if unanswered := int((outcomes.answers.predicted == NO_PREDICTION).sum()):
        yield f"Cases counted as wrong, since most of their values are missing: {unanswered:,}."
    if seen:
        yield (
            f"{seen:,} of these cases are among the model's training rows, so the scores "
            "flatter it. `knnflow show` gives its held-out scores."
        )
    if shared_ids > seen:
        yield (
            f"{shared_ids:,} of these cases have an id that is in the training table. If they are "
            "the same patients, the scores flatter the model."
        )
