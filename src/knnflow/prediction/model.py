"""A stored model, ready to classify the cases in a file or a DataFrame."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from knnflow.config.loading import prediction_settings
from knnflow.config.settings import Read
from knnflow.config.threads import thread_count
from knnflow.dataset.new_cases import Batch, read_new_cases
from knnflow.dataset.sources import Given
from knnflow.evaluation.scores.summary import Performance
from knnflow.model.answers import Answers
from knnflow.model.predictor import Predictor
from knnflow.prediction.caveats import caveats
from knnflow.prediction.explanation import Explainer
from knnflow.prediction.scoring import score_batches
from knnflow.store.model_files import read_model
from knnflow.store.root import Store
from knnflow.store.run import Run
from knnflow.store.summary import RunSummary

Tell = Callable[[str], None]
HowToRead = Read | Mapping[str, Any] | None

_LOG = logging.getLogger("knnflow")


@dataclass(frozen=True, repr=False)
class Model:
    """A run's model. Get one from `load`."""

    run: Run
    predictor: Predictor
    jobs: int

    @staticmethod
    def of(run: Run, n_jobs: int = -1) -> "Model":
        return Model(run, read_model(run.read_all()), thread_count(n_jobs))

    def __repr__(self) -> str:
        return f"<knnflow model {self.run.manifest.name!r}, run {self.run_id}: {self.summary.best}>"

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def summary(self) -> RunSummary:
        """The run's classes, features, recipe and held-out scores."""
        return RunSummary.of(self.run)

    def predict(
        self, cases: Given, *, explain: bool = False, read: HowToRead = None
    ) -> pd.DataFrame:
        """Classify the cases in a DataFrame or a file, matching columns by name.

        The result has a row for each case, in order: the id if there is one, `prediction`,
        `p_<label>` for each class, `flags` and `run_id`. It keeps a DataFrame's index.
        `explain` adds `vote` and `neighbors`, the training rows that voted. `read` takes the
        settings `read.*` for a file, as in `read={"sheet": 2}`.

        >>> load().predict(frame)[["prediction", "flags"]]  # doctest: +SKIP
        """
        table = pd.concat(
            self.predict_batches(cases, explain=explain, read=read), ignore_index=True
        )
        return table.set_axis(cases.index) if isinstance(cases, pd.DataFrame) else table

    def predict_batches(
        self,
        cases: Given,
        *,
        explain: bool = False,
        read: HowToRead = None,
        tell: Tell = _LOG.warning,
    ) -> Iterator[pd.DataFrame]:
        """As `predict`, a batch at a time, in memory that does not grow with the file."""
        for batch, answers in self._answered(cases, read, tell):
            table = self._table(batch, answers)
            yield (
                table.assign(**self._explainer.columns(batch.cases, answers)) if explain else table
            )

    def evaluate(
        self, cases: Given, *, read: HowToRead = None, tell: Tell = _LOG.warning
    ) -> Performance:
        """Score the model on labelled cases. Notes go to `tell`, by default the log.

        >>> load().evaluate("audited.csv").scores["sensitivity"].value  # doctest: +SKIP
        """
        answered = self._answered(cases, read, tell, labelled=True)
        return score_batches(self.predictor, self._explainer.ids or [], answered, tell)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer.of(self.run, self.predictor.voter)

    def _answered(
        self, cases: Given, read: HowToRead, tell: Tell, labelled: bool = False
    ) -> Iterator[tuple[Batch, Answers]]:
        model, layout = self.predictor, self.run.table.layout
        classes = model.classes if labelled else None
        batches = read_new_cases(cases, model.columns, layout, _as_settings(read), classes)
        for number, batch in enumerate(batches):
            answers = model.predict(batch.cases, self.jobs)
            notes = list(batch.notes)
            if number == 0:
                notes += caveats(model, batch.cases, answers)
            for note in notes:
                tell(note)
            yield batch, answers

    def _table(self, batch: Batch, answers: Answers) -> pd.DataFrame:
        classes = self.predictor.classes
        table: dict[str, object] = {
            "prediction": np.array([*classes, None], object)[answers.predicted],
            **{f"p_{name}": p for name, p in zip(classes, answers.probabilities.T, strict=True)},
            "flags": _joined_flags(answers, batch),
            "run_id": self.run_id,
        }
        if batch.id_column is not None:
            is_taken = batch.id_column in (*table, "vote", "neighbors")
            table = {"id" if is_taken else batch.id_column: batch.ids} | table
        return pd.DataFrame(table)


def load(
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
    run: str | None = None,
    *,
    n_jobs: int = -1,
) -> Model:
    """Open the live model of `name`, or the run with this id or unique prefix.

    `store` defaults to `KNNFLOW_STORE`, else `./artifacts`. The name may be left out when
    the store has only one. A damaged run raises `KnnflowError`.

    >>> model = load("wdbc")  # doctest: +SKIP
    >>> model.predict("data/wdbc_cases.csv")  # doctest: +SKIP
    """
    return Model.of(Store(store).run(run, name), n_jobs)


def _as_settings(read: HowToRead) -> Read:
    if isinstance(read, Read):
        return read
    return prediction_settings({"read": read})[0] if read else Read()


def _joined_flags(answers: Answers, batch: Batch) -> list[str]:
    flags = answers.flags | {"breaks_rule": batch.breaks_rules}
    patterns = np.column_stack(list(flags.values())) @ (1 << np.arange(len(flags)))
    texts = {
        pattern: ";".join(name for bit, name in enumerate(flags) if pattern >> bit & 1)
        for pattern in np.unique(patterns).tolist()
    }
    return [texts[pattern] for pattern in patterns.tolist()]
