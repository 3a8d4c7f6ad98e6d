"""Named arrays as one .npz file. Nothing is pickled, so loading runs no code."""

import io
from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Holder = TypeVar("Holder")


def packed(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpacked(content: bytes) -> Arrays:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def named_arrays(name: str, holder: object) -> dict[str, NDArray[Any]]:
    """The arrays in a dataclass or named tuple, at any depth, under dotted names."""
    if isinstance(holder, np.ndarray):
        return {name: holder}
    parts = (
        named_arrays(f"{name}.{field}", getattr(holder, field))
        for field in get_type_hints(type(holder))
    )
    return {key: array for part in parts for key, array in part.items()}


def rebuilt(kind: type[Holder], name: str, arrays: Arrays) -> Holder:
    """The inverse of `named_arrays`."""
    if name in arrays:
        return arrays[name]  # type: ignore[return-value]
    return kind(
        *(rebuilt(own, f"{name}.{field}", arrays) for field, own in get_type_hints(kind).items())
    )
