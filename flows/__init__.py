"""Prefect flows: the order of the work, and its schedule."""

from knnflow.server.environment import import_prefect

import_prefect()
