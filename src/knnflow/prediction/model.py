"""A stored model, ready to predict for the cases in a file or a DataFrame."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from knnflow.config.loading import prediction_settings
from knnflow.config.settings import Read
from knnflow.config.threads import thread_count
from knnflow.dataset.new_cases import Batch, CaseReader
from knnflow.dataset.sources import Given, locate
from knnflow.dataset.values.cells import Texts
from knnflow.errors import InputError
from knnflow.model.answers import Answers
from knnflow.model.cases import Cases
from knnflow.model.predictor import Predictor
from knnflow.prediction.caveats import shift_notes
from knnflow.prediction.choice import moment
from knnflow.prediction.explanation import EXPLANATION_COLUMNS, Explainer
from knnflow.prediction.flags import Flagger
from knnflow.prediction.predictions import Predictions
from knnflow.prediction.presenters import Presenter, presenter_for
from knnflow.store.identifiers import Identifiers
from knnflow.store.model_files import read_model
from knnflow.store.run import MODEL_ARRAYS, REPORT, Run
from knnflow.store.store import Store
from knnflow.store.summary import RunSummary

if TYPE_CHECKING:
    from knnflow.evaluation.scores.external import Evaluation

Tell = Callable[[str], None]
Explain = bool | Literal["all"]
HowToRead = Read | Mapping[str, Any] | None

_LOG = logging.getLogger("knnflow")
_AS_FOUND = Read()

_READ_ONCE = (MODEL_ARRAYS, REPORT)
"""Large files that a loaded model has no further use for."""


@dataclass(frozen=True, repr=False)
class Model:
    """A run's model, which `load` gives. It is held in memory, so it outlives its run's folder."""

    run: Run
    predictor: Predictor
    jobs: int

    @staticmethod
    def of(run: Run, n_jobs: int = -1) -> "Model":
        run.refuse_erased()
        files = run.read_all()
        kept = {name: content for name, content in files.items() if name not in _READ_ONCE}
        return Model(run.kept_in_memory(kept), read_model(files), thread_count(n_jobs))

    def __repr__(self) -> str:
        manifest = self.run.manifest
        return f"<knnflow model {manifest.name!r}, run {self.run_id}: {manifest.best}>"

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def summary(self) -> RunSummary:
        """The run's classes, features, recipe and held-out scores."""
        return RunSummary.of(self.run)

    def predict(
        self,
        cases: Given,
        *,
        explain: Explain = False,
        carry: str | Sequence[str] = (),
        read: HowToRead = None,
    ) -> pd.DataFrame:
        """Predict for the cases in a DataFrame or a file, matching columns by name.

        The result has a row for each case, in order, and keeps a DataFrame's index. Its columns
        are the id if there is one, those that you `carry`, `prediction`, `p_<label>` for each
        class or `low` and `high` for an amount, `flags` and `run_id`.

        `explain=True` adds `vote`, `neighbors`, `drivers` and `explanation`, and `explain="all"`
        lists every neighbour with every value. `read` takes the settings `read.*` for a file,
        as in `read={"sheet": 2}`.

        >>> load().predict(frame)[["prediction", "flags"]]  # doctest: +SKIP
        """
        parts = list(self.predictions(cases, explain, carry, read, _LOG.warning))
        whole = parts[0] if len(parts) == 1 else Predictions.joined(parts)
        if not isinstance(cases, pd.DataFrame):
            return whole.table()
        table = whole.table(cases.index)
        # A file's cells are carried as text, but a DataFrame's keep their type.
        for name in list(whole.given)[whole.has_ids :]:
            table[name] = cases.get(name, table[name]).array
        return table

    def predict_batches(
        self,
        cases: Given,
        *,
        explain: Explain = False,
        carry: str | Sequence[str] = (),
        read: HowToRead = None,
        tell: Tell = _LOG.warning,
    ) -> Iterator[pd.DataFrame]:
        """As `predict`, a batch at a time, in memory that does not grow with the file."""
        return (part.table() for part in self.predictions(cases, explain, carry, read, tell))

    def evaluate(
        self,
        cases: Given,
        *,
        subgroup: str | Sequence[str] = (),
        against: str | Sequence[str] = (),
        output: str | os.PathLike[str] | None = None,
        read: HowToRead = None,
        tell: Tell = _LOG.warning,
    ) -> "Evaluation":
        """Score the model on labelled cases, beside its own held-out scores.

        `subgroup` names columns to score by, and `against` columns of other predictions to
        compare with. `output` is an HTML file for the report. Notes go to `tell`, by default
        the log.

        >>> load().evaluate("audited.csv").scores["sensitivity"].value  # doctest: +SKIP
        """
        from knnflow.prediction.scoring import evaluate_cases

        located = locate(cases, _as_settings(read).query)
        wanted = {"subgroups": _names(subgroup), "numbers": _names(against)}
        answered = self.answered(located, read, tell, labelled=True, **wanted)
        evaluation = evaluate_cases(self, located.name, answered, output)
        for caveat in evaluation.caveats:
            tell(caveat)
        return evaluation

    def predictions(
        self,
        cases: Given,
        explain: Explain,
        carry: str | Sequence[str],
        read: HowToRead,
        tell: Tell,
    ) -> Iterator[Predictions]:
        """What every form of output is made from."""
        for batch, answers in self.answered(cases, read, tell, carry=_names(carry)):
            given = self._given(batch)
            flags = self._flagger.texts(batch.cases, answers, batch.breaches)
            whole = Predictions(
                self.run_id, self._presenter, batch.ids is not None, given, answers, flags, None
            )
            if explain:
                yield from self._explained(whole, batch.cases, in_full=explain == "all")
            else:
                yield whole

    def answered(
        self, cases: Given, read: HowToRead, tell: Tell, **wanted: Any
    ) -> Iterator[tuple[Batch, Answers]]:
        """Each batch of cases with the model's answers. `wanted` says what else to read."""
        model, batches = self.predictor, self._reader.batches(cases, _as_settings(read), **wanted)
        for number, batch in enumerate(batches):
            answers = model.predict(batch.cases, self.jobs)
            notes = list(batch.notes)
            if number == 0:
                notes += [*self._untold, *shift_notes(model, self._presenter, batch.cases, answers)]
                self._untold.clear()
            for note in notes:
                tell(note)
            yield batch, answers

    @cached_property
    def identifiers(self) -> Identifiers:
        return Identifiers.read(self.run)

    def _given(self, batch: Batch) -> dict[str, Texts]:
        """The id and the carried columns, under names that the output does not use itself."""
        carried = batch.carried
        if taken := [name for name in carried if name in self._own_names]:
            raise InputError(
                f"Column {taken[0]!r} cannot be carried, since predictions have a column of that "
                "name. Rename it in the file."
            )
        if batch.id_column is None or batch.ids is None:
            return carried
        return {
            "id" if batch.id_column in self._own_names else batch.id_column: batch.ids
        } | carried

    def _explained(self, whole: Predictions, cases: Cases, in_full: bool) -> Iterator[Predictions]:
        size = self._explainer.cases_at_once(in_full)
        for rows in (slice(start, start + size) for start in range(0, len(cases), size)):
            part = whole.take(rows)
            explanations = self._explainer.explain(cases.take(rows), part.answers, in_full)
            yield replace(part, explanations=explanations)

    @cached_property
    def _reader(self) -> CaseReader:
        return CaseReader(self.predictor.columns, self.run.table.spec)

    @cached_property
    def _presenter(self) -> Presenter:
        return presenter_for(
            self.predictor, self.run.table.spec.target, list(self.run.table.spec.typed_classes)
        )

    @cached_property
    def _own_names(self) -> set[str]:
        return {*self._presenter.names, "flags", "run_id", *EXPLANATION_COLUMNS}

    @cached_property
    def _untold(self) -> list[str]:
        """What to say with the first prediction only, since it holds for all."""
        return self._presenter.notes()

    @cached_property
    def _flagger(self) -> Flagger:
        return Flagger.of(self.predictor.cases)

    @cached_property
    def _explainer(self) -> Explainer:
        places = {column.name: place for place, column in enumerate(self.predictor.columns)}
        shown = [places[name] for name in self.run.manifest.features]
        return Explainer(self.predictor, self._presenter, self.identifiers, shown, self.jobs)


def load(
    name: str | None = None,
    store: str | os.PathLike[str] | None = None,
    run: str | None = None,
    *,
    as_of: str | date | None = None,
    n_jobs: int = -1,
) -> Model:
    """Open the live model of `name`, the one that was live `as_of` a date, or a given run.

    `run` is an id or a unique prefix. `store` defaults to `KNNFLOW_STORE`, else `./artifacts`.
    The name may be left out when the store has only one. A damaged run raises `KnnflowError`.

    >>> model = load("wdbc")  # doctest: +SKIP
    >>> model.predict("data/wdbc_cases.csv")  # doctest: +SKIP
    """
    return Model.of(Store(store).run(run, name, moment(as_of)), n_jobs)


def _names(columns: str | Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


def _as_settings(read: HowToRead) -> Read:
    if isinstance(read, Read):
        return read
    return prediction_settings({"read": read})[0] if read else _AS_FOUND
