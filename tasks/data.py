"""The tasks that turn sources into labelled cases."""

from collections.abc import Sequence
from pathlib import Path

from knnflow.config.settings import Download, TableSettings
from knnflow.dataset.sources import Given, Source, fetch
from knnflow.dataset.table import PrecedentLookup, Table, read_training_table, with_positive
from knnflow.evaluation.sample import Sample, arrange
from knnflow.tasks.step import step


@step("Download the dataset")
def download(
    sources: Sequence[Given], settings: Download, cache: Path, query: str | None = None
) -> tuple[Source, ...]:
    """Find, download or query each source, and hash it."""
    return fetch(sources, settings, cache, query)


@step("Validate the table")
def validate(
    sources: tuple[Source, ...], settings: TableSettings, look_up: PrecedentLookup | None = None
) -> Table:
    """Read and stack the sources, give each column its role, and check the pandera schema."""
    return read_training_table(sources, settings, look_up)


@step("Encode the labels")
def encode(table: Table, positive: str | None = None) -> Sample:
    """Label-encode the diagnosis, and put the cases in their canonical order."""
    return arrange(table.cases, with_positive(table.outcomes, positive), table.groups)
