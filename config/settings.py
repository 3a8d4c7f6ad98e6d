"""Everything that a user can set. Frozen, and unknown keys are refused."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Distance = Literal["euclidean", "sqeuclidean", "manhattan", "cosine"]
Weights = Literal["uniform", "distance", "linear"]
VoteTies = Literal["nearest", "first"]
Task = Literal["classification", "regression"]


def _as_text(value: object) -> object:
    """TOML reads `positive = 1` as a number, but labels and column names are text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_list(value: object) -> object:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]


class Section(BaseModel):
    """A group of settings, which refuses any name that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Download(Section):
    """How to fetch a table from an address."""

    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")
    timeout: float = Field(30, gt=0)
    retries: int = Field(3, ge=0, le=10)


LAYOUT_SETTINGS = ("sheet", "encoding", "delimiter", "decimal", "header", "first_row")
"""Those of `Read` that say how one file is laid out, and not what its cells mean."""


class Read(Section):
    """How to read a file. Each None is worked out from the file itself."""

    query: str | None = None
    sheet: Text | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header: int | None = Field(None, ge=0)
    first_row: int | None = Field(None, ge=1)
    rename: dict[str, Text] = {}
    missing: dict[str, Texts] = {}
    categories: Texts = ()
    bounds: bool = False


class ColumnRule(Section):
    """What one column must hold."""

    min: float | None = None
    max: float | None = None
    allowed: Texts | None = None
    required: bool = False


class TableSettings(Section):
    """What it takes to turn sources into labelled cases."""

    sources: Texts = ("wdbc",)
    target: Text | None = None
    task: Literal["auto", "classification", "regression"] = "auto"
    positive: Text | None = None
    id: Text | None = None
    group: Text | None = None
    time: Text | None = None
    site: Text | None = None
    subgroup: Texts = ()
    drop: Texts = ()
    keep: Texts = ()
    download: Download = Download()
    read: Read = Read()
    rules: dict[str, ColumnRule] = {}
