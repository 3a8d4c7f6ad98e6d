"""Arrays as the pipeline's own types, so that its steps can be called without a file or a flow."""

import numpy as np

from knnflow.config.loading import load_settings
from knnflow.evaluation.plan import plan_training
from knnflow.evaluation.sample import arrange
from knnflow.evaluation.scores.nested import cross_validate
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Cases, Column
from knnflow.model.targets import Labels


def cases_of(values):
    values = np.asarray(values, float)
    return Cases(tuple(Column(f"x{place}") for place in range(values.shape[1])), values)


def labels_of(codes, positive=None):
    codes = np.asarray(codes, np.int64)
    return Labels(tuple(f"c{code}" for code in range(codes.max() + 1)), codes, positive)


def sample_of(values, codes, groups=None, positive=None):
    return arrange(cases_of(values), labels_of(codes, positive), groups)


def held_out(sample, *layers, jobs=1):
    return cross_validate(sample, plan_training(sample, load_settings(*layers)), Workers(jobs))
