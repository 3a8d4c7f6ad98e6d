"""Cheaper calls of kernels. For one query, Python's part takes longer than the search."""

import functools
from collections.abc import Callable
from threading import get_ident
from typing import Any, TypeVar, cast

import numba

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])
_Scratch = TypeVar("_Scratch")

_KEPT = 64


def trusted(kernel: _Kernel) -> _Kernel:
    """Read the types of the arguments on the first call only: numba is slow at named tuples.

    Nothing checks later calls, so every array must be newly made or come from `as_input`.
    """
    machine_code = None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = cast("Any", kernel).compile(tuple(map(numba.typeof, arguments)))
        return machine_code(*arguments)

    return cast("_Kernel", call)


def reused(make: Callable[..., _Scratch]) -> Callable[..., _Scratch]:
    """Keep the scratch arrays that `make` gives, for the same thread's next call."""

    @functools.lru_cache(_KEPT)
    def kept(_thread: int, *sizes: int) -> _Scratch:
        return make(*sizes)

    return lambda *sizes: kept(get_ident(), *sizes)
