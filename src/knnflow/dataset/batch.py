"""Turning a block of rows into cases, by what the training table taught and by nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnflow.dataset.field import Field, Part, Words
from knnflow.dataset.formats.sheet import Block
from knnflow.dataset.layout import Layout
from knnflow.dataset.matching import Match
from knnflow.dataset.patients import patient_keys
from knnflow.dataset.problems import (
    TOO_LARGE,
    Places,
    cell_problem,
    misfit_problems,
    number_problems,
    refuse,
    word_problems,
)
from knnflow.dataset.values.cells import Texts, bools
from knnflow.dataset.values.numbers import Notation, Numbers
from knnflow.dataset.values.spelling import places_among
from knnflow.model.cases import LARGEST_NUMBER, UNSEEN, Bools, Cases, Column, Floats


@dataclass(frozen=True)
class Batch:
    """Cases in file order. Each note is given once, with the first batch that it holds for.

    `diagnoses` and `groups` are read only for scoring. A case without a label has "".
    """

    cases: Cases
    id_column: str | None
    ids: Texts | None
    breaks_rules: Bools
    notes: tuple[str, ...] = ()
    diagnoses: Texts | None = None
    groups: Texts | None = None


@dataclass(frozen=True)
class _Read:
    """One column: `values` for the model, and `own` as this file has it, for the user's rules."""

    values: Floats
    own: tuple[Column, Floats]
    problems: list[str]


@dataclass(frozen=True)
class BatchReader:
    source: str
    match: Match
    notation: Notation
    layout: Layout

    def batch(
        self, block: Block, columns: Sequence[Column], classes: Sequence[str] | None
    ) -> Batch:
        misfits = list(misfit_problems(block.misfits, self._places(block), len(self.match.names)))
        block = block.where(block.misfits == 0)
        read = [self._read(block, column) for column in columns]
        refuse(misfits + [problem for one in read for problem in one.problems], [self.source])
        place = self.match.id_place(self.layout)
        ids = None if place is None else self._field(block, self.match.names[place])
        return Batch(
            cases=Cases(tuple(columns), np.column_stack([one.values for one in read])),
            id_column=self._id_name(ids) if ids else None,
            ids=ids.text.to_numpy() if ids else None,
            breaks_rules=self._breaks_rules(dict(one.own for one in read), len(block)),
            diagnoses=self._diagnoses(block, classes) if classes else None,
            groups=self._groups(block, ids) if classes else None,
        )

    def _places(self, block: Block) -> Places:
        return Places((self.source,), np.zeros_like(block.lines), block.lines)

    def _field(self, block: Block, name: str) -> Field:
        part = Part(block.cells[self.match.place(name)], self.notation)
        return Field(name, (part,), self.layout.missing.get(name, ()))

    def _id_name(self, ids: Field) -> str:
        """As the training file spells it, so that every output has the same header."""
        trained = self.layout.id_column
        return trained if trained and self.match.place(trained) is not None else ids.name

    def _read(self, block: Block, column: Column) -> _Read:
        field, places = self._field(block, column.name), self._places(block)
        if column.categories is not None:
            words = field.words(real=column.categories)
            known = places_among(words.spellings, column.categories)
            values = words.as_floats(UNSEEN if place is None else place for place in known)
            own = Column(column.name, words.spellings), words.as_floats()
            return _Read(values, own, list(word_problems(field, words, places)))
        unit = self.layout.units.get(field.name, "")
        numbers = self._numbers(field, unit)
        problems = list(number_problems(field, numbers, unit, places))
        if (huge := np.abs(numbers.values) > LARGEST_NUMBER).any():
            problems.append(cell_problem(field, places, huge, TOO_LARGE, "Correct the cells."))
        return _Read(numbers.values, (column, numbers.values), problems)

    def _numbers(self, field: Field, unit: str) -> Numbers:
        numbers = field.numbers(unit, self.layout.bounds)
        if not (field.name in self.layout.zero_one and numbers.unreadable.any()):
            return numbers
        words = field.words()
        answers = places_among(words.spellings, ("no", "yes"))
        coded = words.as_floats(np.nan if place is None else place for place in answers)
        values = np.where(numbers.unreadable, coded, numbers.values)
        return Numbers(values, numbers.unreadable & np.isnan(coded), numbers.doubtful)

    def _breaks_rules(self, columns: dict[Column, Floats], rows: int) -> Bools:
        ruled = {c: values for c, values in columns.items() if c.name in self.layout.rules}
        broken = np.zeros(rows, dtype=np.bool_)
        if ruled:
            from knnflow.dataset.schema import failures, schema_of

            for failure in failures(schema_of(ruled, self.layout.rules), ruled):
                broken |= failure.rows
        return broken

    def _diagnoses(self, block: Block, classes: Sequence[str]) -> Texts:
        field = self._field(block, self.layout.target)
        words = field.words(real=classes)
        refuse(list(word_problems(field, words, self._places(block))), [self.source])
        pairs = zip(words.spellings, places_among(words.spellings, classes), strict=True)
        spellings = tuple(text if place is None else classes[place] for text, place in pairs)
        return Words(spellings, words.codes).as_texts()

    def _groups(self, block: Block, ids: Field | None) -> Texts | None:
        name = self.layout.group_column
        field = self._field(block, name) if name and self.match.place(name) is not None else ids
        if field is None:
            return None
        keys = patient_keys(field)
        patients: Texts = keys.to_numpy().copy()
        # A blank is a patient of its own. Keys are in lower case, so none can equal these.
        blank = bools(keys.is_null())
        patients[blank] = [f"Row {line}" for line in block.lines[blank]]
        return patients
