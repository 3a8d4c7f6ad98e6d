"""Which stored run a file of cases is meant for."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time

from knnflow.config.settings import Read
from knnflow.dataset.new_cases import fits
from knnflow.dataset.sources import Given
from knnflow.errors import InputError, StoreError, listing
from knnflow.store.model_files import ModelHead
from knnflow.store.run import MODEL, Run
from knnflow.store.store import Store


def moment(given: str | date | None) -> datetime | None:
    """A day stands for its end, and a second for all of it. Without a zone it is UTC."""
    if given is None:
        return None
    text = given if isinstance(given, str) else given.isoformat()
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time.max, UTC)
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"--as-of {text} is no date. Write it as 2027-03-31, or as 2027-03-31T14:30 in UTC."
        ) from None
    return found.replace(
        microsecond=found.microsecond or time.max.microsecond, tzinfo=found.tzinfo or UTC
    )


def run_for(
    cases: Given,
    read: Read,
    store: Store,
    name: str | None,
    run_id: str | None,
    as_of: datetime | None,
    tell: Callable[[str], None],
) -> Run:
    """The run asked for or, among several names, the only live one whose columns the file has."""
    lineages = store.lineages(name)
    if run_id or len(lineages) < 2:
        return store.run(run_id, name, as_of)
    live, candidates, troubles = {}, {}, []
    for lineage in lineages:
        try:
            run = live[lineage.name] = store.live(lineage, as_of)
            columns = ModelHead.model_validate_json(run.read(MODEL)).columns
            candidates[lineage.name] = columns, run.table.spec
        except (InputError, StoreError) as trouble:
            troubles.append(str(trouble))
    fitting = fits(cases, candidates, read)
    if len(fitting) != 1:
        problem = "Several live models fit" if fitting else "No live model fits"
        names = listing(fitting or [lineage.name for lineage in lineages], 30)
        advice = f"{problem} this file's columns. Choose one with --name: {names}."
        raise InputError("\n".join([advice, *troubles]))
    for note in (*troubles, f"Using {fitting[0]!r}, the only live model whose columns fit."):
        tell(note)
    return live[fitting[0]]
