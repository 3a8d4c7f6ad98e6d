"""Turning a block of rows into cases, by what the training table taught and by nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from knnflow.dataset.decode import as_texts, decode, for_rules, patient_names
from knnflow.dataset.formats.sheet import Block
from knnflow.dataset.new_cases.matching import Match
from knnflow.dataset.problems import Places, misfit_problems, refuse
from knnflow.dataset.spec import ColumnSpec, TableSpec
from knnflow.dataset.values.cells import Texts
from knnflow.dataset.values.column import Part, RawColumn
from knnflow.dataset.values.numbers import Notation
from knnflow.dataset.values.spelling import id_keys
from knnflow.model.cases import Bools, Cases, Column, Floats


@dataclass(frozen=True)
class Batch:
    """Cases in file order. Each note is given once, with the first batch that it holds for.

    `breaches` marks, for a column with a rule, the cases that break it. The rest is read only on
    request: `outcomes` are labels, with "" for none, or amounts, and `groups` name the patients.
    """

    cases: Cases
    id_column: str | None
    ids: Texts | None
    breaches: dict[str, Bools] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    outcomes: Texts | Floats | None = None
    groups: Texts | None = None
    carried: dict[str, Texts] = field(default_factory=dict)
    subgroups: dict[str, Texts] = field(default_factory=dict)
    numbers: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Extras:
    """What to read beside a model's columns, named as the file has it."""

    labelled: bool
    carry: Sequence[str]
    subgroups: Sequence[str]
    numbers: Sequence[str]


@dataclass(frozen=True)
class BlockDecoder:
    """Decodes the blocks of one file."""

    source: str
    match: Match
    notation: Notation
    spec: TableSpec

    def batch(self, block: Block, columns: tuple[Column, ...], extras: Extras) -> Batch:
        misfits = list(misfit_problems(block.misfits, self._places(block), len(self.match.names)))
        block = block.where(block.misfits == 0)
        places, target = self._places(block), self.spec[self.spec.target]
        specs = [self.spec[column.name] for column in columns]
        wanted = [*specs, *map(ColumnSpec, extras.numbers), *[target] * extras.labelled]
        decoded = [decode(self._column(block, spec.name), spec, places) for spec in wanted]
        refuse(misfits + [problem for one in decoded for problem in one.problems], [self.source])
        values, id_column = [one.values for one in decoded], self.match.id_column(self.spec)
        is_amount = target.categories is None
        return Batch(
            cases=Cases(columns, np.column_stack(values[: len(specs)])),
            id_column=id_column,
            ids=self._column(block, id_column).texts() if id_column else None,
            breaches=self._breaches(block, specs),
            outcomes=(values[-1] if is_amount else self._texts(block, target.name))
            if extras.labelled
            else None,
            groups=self._groups(block, id_column) if extras.labelled else None,
            carried={name: self._column(block, name).texts() for name in extras.carry},
            subgroups={name: self._texts(block, name) for name in extras.subgroups},
            numbers=dict(zip(extras.numbers, values[len(specs) :], strict=False)),
        )

    def _places(self, block: Block) -> Places:
        return Places((self.source,), np.zeros_like(block.lines), block.lines)

    def _column(self, block: Block, name: str) -> RawColumn:
        part, spec = Part(block.cells[self.match.place(name)], self.notation), self.spec.get(name)
        return RawColumn(name, (part,), spec.markers if spec else ())

    def _texts(self, block: Block, name: str) -> Texts:
        spec = self.spec.get(name) or ColumnSpec(name)
        return as_texts(self._column(block, name), spec, self._places(block))

    def _breaches(self, block: Block, specs: Sequence[ColumnSpec]) -> dict[str, Bools]:
        rules = {spec.name: spec.rule for spec in specs if spec.rule}
        broken: dict[str, Bools] = {}
        if rules:
            from knnflow.dataset.checks.schema import failures  # pandera is slow to import.

            places = self._places(block)
            ruled = dict(for_rules(self._column(block, n), self.spec[n], places) for n in rules)
            for failure in failures(ruled, rules):
                broken[failure.column] = broken.get(failure.column, False) | failure.rows
        return broken

    def _groups(self, block: Block, id_column: str | None) -> Texts | None:
        forms = self.spec.patient_columns
        name = next((name for name in forms if self.match.place(name) is not None), id_column)
        if name is None:
            return None
        column = patient_names(self._column(block, name), forms.get(name, "value"))
        patients = np.array(id_keys(column.texts()), dtype=object)
        # A blank is a patient of its own. Keys are in lower case, so none can equal these.
        blank = column.ids < 0
        patients[blank] = [f"Row {line}" for line in block.lines[blank]]
        return patients
