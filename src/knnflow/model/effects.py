"""What each of a case's values adds to its risk or amount, for explanations."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.config.threads import one_blas_thread
from knnflow.model.additive import BinnedRows, bin_rows, fit_effects
from knnflow.model.cases import Cases, Floats, Ints, thinned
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
    informative = target.informative_rows(_ROWS)
    read = select_features(cases.take(informative), target.take(informative), [View(0, "risk")])
    knots = replace(fit_knots(cases.only(read.columns)), columns=read.columns)

    def binned(rows: Ints) -> BinnedRows:
        return bin_rows(knots, cases.columns, knots.apply(cases.values[rows]), target.take(rows))

    with one_blas_thread():
        heights = fit_effects(binned(informative), np.ones(len(knots.columns), bool))
    # The informative rows hold more than their share of a rare class, so they are not average.
    heights = binned(thinned(np.arange(len(cases)), _ROWS)).centred(heights)
    # A class's log odds are taken against the other classes, which have moved the other way.
    heights *= target.outputs / max(target.outputs - 1, 1)
    places = knots.owners[:, None] * target.outputs + np.arange(target.outputs)
    return Effects(knots, Curves(heights, places))
