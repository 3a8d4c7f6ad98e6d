"""What a model remembers of its training file, in order to read new cases the same way."""

from dataclasses import dataclass, field

from knnflow.config.settings import Rule


@dataclass(frozen=True)
class Layout:
    """`names` holds every column of the training file, in order. All names are spelt as there.

    `units` holds the unit that went with a column's numbers, and `zero_one` the columns of 0 and 1,
    which new cases may fill with no and yes.
    """

    names: tuple[str, ...]
    has_header: bool
    target: str
    id_column: str | None = None
    group_column: str | None = None
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    zero_one: tuple[str, ...] = ()
    bounds: bool = False
