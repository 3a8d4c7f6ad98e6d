"""Which stored run a file of cases is meant for."""

from collections.abc import Callable

from knnflow.config.settings import Read
from knnflow.dataset.new_cases import fits
from knnflow.errors import InputError, StoreError, listing
from knnflow.store.model_files import ModelRecord
from knnflow.store.root import Store
from knnflow.store.run import Run


def run_for(
    cases: str,
    read: Read,
    store: Store,
    name: str | None,
    run_id: str | None,
    tell: Callable[[str], None],
) -> Run:
    """The run asked for or, among several names, the only live one whose columns the file has."""
    lines = store.lines(name)
    if run_id or len(lines) < 2:
        return store.run(run_id, name)
    live, candidates, troubles = {}, {}, []
    for line in lines:
        try:
            run = live[line.name] = store.live(line)
            columns = ModelRecord.model_validate_json(run.read("model.json")).columns
            candidates[line.name] = columns, run.table.layout
        except (InputError, StoreError) as trouble:
            troubles.append(str(trouble))
    fitting = fits(cases, candidates, read)
    if len(fitting) != 1:
        problem = "Several live models fit" if fitting else "No live model fits"
        names = listing(fitting or [line.name for line in lines], 30)
        advice = f"{problem} this file's columns. Choose one with --name: {names}."
        raise InputError("\n".join([advice, *troubles]))
    for note in (*troubles, f"Using {fitting[0]!r}, the only live model whose columns fit."):
        tell(note)
    return live[fitting[0]]
