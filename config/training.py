"""The settings of a training run, on top of those that read the table."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from knnflow.config.secrets import WEBHOOK_VARIABLE, redacted, redacted_webhook
from knnflow.config.settings import Distance, Section, TableSettings, Text, VoteTies, Weights

Space = Literal[
    "standard",
    "relevance",
    "pca",
    "whitened",
    "discriminant",
    "local",
    "blended",
    "log-standard",
    "log-relevance",
    "log-pca",
    "log-whitened",
    "log-discriminant",
    "log-local",
    "log-blended",
    "risk",
    "forest",
]
"""The feature spaces, simplest first."""

Score = Literal["brier", "accuracy", "balanced_accuracy", "f1", "roc_auc", "rmse", "mae", "r2"]

FRAME = "<DataFrame>"
"""Stands among the sources for a table that was passed in memory."""

Item = TypeVar("Item")
Axis = Annotated[
    tuple[Item, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: (value,) if isinstance(value, str | int | float) else value),
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]


class Search(Section):
    """The grid, and how a panel is chosen from it. Each space has its own for an axis left out."""

    k: Axis[Annotated[PositiveInt, Field(le=1000)]] | None = None
    distances: Axis[Distance] | None = None
    weights: Axis[Weights] | None = None
    min_correlations: Axis[Annotated[float, Field(ge=0, le=1)]] | None = None
    spaces: Axis[Space] | None = None
    score: Score | None = None
    members: int | None = Field(default=None, ge=1, le=32)
    vote_ties: VoteTies = "nearest"
    full: bool = False


class Folds(Section):
    """How the rows are dealt for cross-validation."""

    count: int = Field(default=5, ge=2, le=100)
    repeats: int = Field(default=2, ge=1, le=100)


class Decision(Section):
    """How votes become probabilities and flags."""

    calibrate: bool = True
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    confidence: float = Field(default=0.9, ge=0.5, lt=1)


class Compute(Section):
    """Where the folds run: on this many threads, or on a Dask cluster."""

    jobs: Annotated[int, Field(ge=1)] | Literal[-1] = -1
    dask: str | None = None


class Notify(Section):
    """Whom to tell how a run ended."""

    webhook: str | None = Field(default=None, pattern=r"^(https?://|\$\{)")


class Settings(TableSettings):
    """Every setting of a training."""

    name: Text | None = None
    min_sensitivity: float | None = Field(default=None, gt=0, lt=1)
    threshold: float | None = Field(default=None, gt=0, lt=1)
    promotion: Literal["auto", "manual"] = "auto"
    seed: int = Field(default=0, ge=0)
    search: Search = Search()
    folds: Folds = Folds()
    decision: Decision = Decision()
    compute: Compute = Compute()
    notify: Notify = Notify()

    def portable(self) -> dict[str, Any]:
        """These settings as JSON-safe data that may be stored: no secret is left in a URL."""
        data = self.model_dump(mode="json")
        data["sources"] = [redacted(source) for source in self.sources]
        data["notify"]["webhook"] = self.notify.webhook and redacted_webhook(self.notify.webhook)
        return data

    @property
    def has_secrets(self) -> bool:
        """Whether a source cannot be fetched again from the portable settings."""
        return any(redacted(source) != source for source in self.sources)

    def environment(self) -> dict[str, str]:
        """The variables that a process needs in order to run from the portable settings."""
        webhook = self.notify.webhook
        return (
            {WEBHOOK_VARIABLE: webhook} if webhook and redacted_webhook(webhook) != webhook else {}
        )
