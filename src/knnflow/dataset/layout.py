"""What a model remembers of its training file, in order to read new cases the same way."""

from dataclasses import dataclass, field

from knnflow.config.settings import Rule


@dataclass(frozen=True)
class Layout:
    """`names` holds every column of the training file, in order. All names are spelt as there."""

    names: tuple[str, ...]
    has_header: bool
    target: str
    id_column: str | None = None
    group_column: str | None = None
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
