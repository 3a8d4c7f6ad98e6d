"""What each of a case's values adds to its risk or amount, for explanations."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.threads import one_blas_thread
from knnflow.model.additive import bin_rows, fit_effects
from knnflow.model.cases import Cases, Floats
from knnflow.model.recipe import View
from knnflow.model.scaling import fit_knots
from knnflow.model.selection import select_features
from knnflow.model.targets import Target
from knnflow.neighbors.interpolation import Curves, Knots

_ROWS = 12_000  # Fewer than the risk space learns from, since every explaining process fits anew.


@dataclass(frozen=True)
class Effects:
    """The curves of the risk space's additive model, with an output for each column's own."""

    knots: Knots
    curves: Curves

    def of(self, values: Floats) -> Floats:
        """Shape (cases, columns) to (cases, columns, outputs)."""
        outputs = self.curves.heights.shape[1]
        effects = np.zeros((*values.shape, outputs))
        found = self.curves.apply(self.knots.apply(values))
        effects[:, self.knots.columns] = found.reshape(
            len(values), len(self.knots.columns), outputs
        )
        return effects


def fit_column_effects(cases: Cases, target: Target) -> Effects:
    read = select_features(cases, target, [View(0, "risk")]).columns
    knots = replace(fit_knots(cases.only(read)), columns=read)
    with one_blas_thread():
        table = bin_rows(knots, cases.columns, knots.apply(cases.values), target, _ROWS)
        heights = fit_effects(table, np.ones(len(read), bool))
    # A class's log odds are taken against the other classes, which have moved the other way.
    heights *= target.outputs / max(target.outputs - 1, 1)
    places = knots.owners[:, None] * target.outputs + np.arange(target.outputs)
    return Effects(knots, Curves(heights, places))
