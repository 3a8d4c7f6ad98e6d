"""Prefect tasks, each a thin wrapper round a plain function."""

from knnflow.server.environment import import_prefect

import_prefect()
