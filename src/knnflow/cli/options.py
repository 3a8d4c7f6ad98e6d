"""Options that several commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from knnflow.config.training import Settings

StoreOption = Annotated[
    str | None, Parameter(help="The folder of runs. Default: KNNFLOW_STORE, else ./artifacts.")
]
NameOption = Annotated[str | None, Parameter(help="The model's name, when the store has several.")]
RunOption = Annotated[
    str | None, Parameter(help="A run id or a unique prefix. Default: the live run.")
]
JsonOption = Annotated[bool, Parameter(help="Print one JSON value and nothing else.")]
SetOption = Annotated[
    Sequence[str], Parameter(name="--set", help="A setting as KEY=VALUE. Repeatable.")
]


@Parameter(name="*")
@dataclass(frozen=True)
class TrainingOptions:
    """The options of the commands that train."""

    target: str | None = None
    "The column that holds the diagnosis."
    positive: str | None = None
    "The class that sensitivity refers to."
    id: str | None = None
    "The column that names a case."
    group: str | None = None
    "The column that names a patient, whose rows stay in one fold."
    drop: Sequence[str] = ()
    "A column to leave out. Repeatable."
    time: str | None = None
    "A column of dates or years. Adds validation on later periods."
    site: str | None = None
    "A column of sites. Adds validation on each site, left out in turn."
    threshold: float | None = None
    "The risk from which a case is called positive."
    min_sensitivity: float | None = None
    "Set the threshold to find at least this share of the positive cases."
    config: str | None = None
    "A TOML file, or a preset: wdbc-classic, wdbc-download, iris-classic."
    assignments: SetOption = ()
    name: Annotated[str | None, Parameter(help="The name to store the model under.")] = None
    store: StoreOption = None

    def settings(self, sources: Sequence[str]) -> "Settings":
        """Defaults, then the file or preset, then `--set`, then the named options."""
        from knnflow.config.loading import assignment_layers, load_options

        named = vars(self) | {"sources": sources or None, "drop": self.drop or None}
        for other in ("config", "assignments", "store"):
            del named[other]
        return load_options(self.config, assignment_layers(self.assignments), **named)
