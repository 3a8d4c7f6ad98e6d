"""Settings from defaults, then a file or preset, then options."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from knnflow.config.secrets import redacted
from knnflow.config.settings import Read
from knnflow.config.training import Settings
from knnflow.errors import InputError, suggestion

Layer = Mapping[str, Any]


def load_settings(*layers: Layer) -> Settings:
    """Merge layers, later over earlier. A layer's key `config` names a file or preset under it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        given = dict(layer)
        config = given.pop("config", None)
        merged = _merged(_merged(merged, _read(str(config)) if config else {}), given)
    try:
        return Settings.model_validate(merged)
    except ValidationError as invalid:
        problems = dict.fromkeys(_explained(error) for error in invalid.errors())
        raise InputError("\n".join(problems)) from None


def load_options(config: object, layers: Sequence[Layer], **named: Any) -> Settings:
    """The file or preset, then the layers, then the named options that are not None."""
    given = {key: value for key, value in named.items() if value is not None}
    return load_settings({"config": config}, *layers, given)


def assignment(text: str) -> Layer:
    """The layer that `--set KEY=VALUE` stands for."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text!r} has no value. Write KEY=VALUE, as in search.k=[3,5].")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        parsed = _unquoted(value.strip())
    return nested(key.strip(), parsed)


def assignment_layers(texts: Sequence[str]) -> list[Layer]:
    """A layer for each `--set`. A later one overrules an earlier, but subgroups add up."""
    layers = [assignment(text) for text in texts]
    given = [layer["subgroup"] for layer in layers if "subgroup" in layer]
    names = [name for each in given for name in (each if isinstance(each, list) else [each])]
    return [*layers, {"subgroup": names}] if len(given) > 1 else layers


def nested(key: str, value: Any) -> Layer:
    """The layer that gives a dotted key its value."""
    for part in reversed(_key_parts(key)):
        value = {part: value}
    return dict(value)


def prediction_settings(*layers: Layer) -> tuple[Read, int]:
    """How to read a file of new cases, and on how many threads. The model fixes all else."""
    for key in (key for layer in layers for key in flattened(layer)):
        if not key.startswith(("read.", "compute.jobs")):
            raise InputError(f"{key} was fixed by training. Here, set only read.* or compute.jobs.")
    if not layers:
        return Read(), -1  # Building the whole settings model would slow a quick prediction.
    settings = load_settings(*layers)
    return settings.read, settings.compute.jobs


def presets() -> dict[str, str]:
    """The text of each preset, by name."""
    entries = sorted((files("knnflow.config") / "presets").iterdir(), key=lambda entry: entry.name)
    return {entry.name.removesuffix(".toml"): entry.read_text("utf-8") for entry in entries}


def _unquoted(value: str) -> str | list[str]:
    """Shells strip the quotes that TOML wants, so `manhattan` and `[a,b]` are taken as text."""
    if value.startswith("[") and value.endswith("]"):
        return [item.strip() for item in value[1:-1].split(",")]
    return value


def _key_parts(key: str) -> list[str]:
    """Split at dots, except inside a column's name, as in `rules.MCP.1.max`."""
    key = key.replace('"', "")
    if key.startswith(("read.missing.", "read.rename.")):
        return key.split(".", 2)
    if key.startswith("rules."):
        return ["rules", *key.removeprefix("rules.").rsplit(".", 1)]
    return key.split(".")


def _read(config: str) -> dict[str, Any]:
    known, path = presets(), Path(config).expanduser()
    if config in known:
        return {"name": config} | tomllib.loads(known[config])
    if not path.is_file():
        raise InputError(f"{config!r} is neither a file nor a preset. {suggestion(config, known)}")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{config} cannot be read as TOML in UTF-8: {error}.") from None


def _merged(under: Layer, over: Layer) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merged(merged[key], value) if both_tables else _plain(value)
    return merged


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, and ranges, as what TOML would have given."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _explained(error: Mapping[str, Any]) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        return f"There is no setting {key!r}. {suggestion(key, _keys_near(key))}"
    return f"The setting {key} cannot be {redacted(str(error['input']))!r}. {error['msg']}."


def _keys_near(key: str) -> list[str]:
    if key.startswith("rules."):
        rule = get_args(Settings.model_fields["rules"].annotation)[1]
        return _keys(rule, key.rpartition(".")[0] + ".")
    return _keys(Settings)


def _keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys: list[str] = []
    for name, field in section.model_fields.items():
        inner = type(field.default) if isinstance(field.default, BaseModel) else None
        keys += _keys(inner, f"{prefix}{name}.") if inner else [prefix + name]
    return keys


def changed_from_defaults(settings: Layer, skip: Sequence[str] = ()) -> dict[str, Any]:
    """The portable settings that differ from the defaults, by dotted key."""
    defaults = flattened(Settings().portable())
    return {
        key: value
        for key, value in flattened(settings).items()
        if key not in skip and value != defaults.get(key)
    }


def flattened(settings: Layer, prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_table = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat
