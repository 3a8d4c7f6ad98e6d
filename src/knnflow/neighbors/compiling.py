"""How functions are compiled, and where the machine code is kept.

Compiled code allocates nothing: Python hands it every array. That spares the loops
numba's reference counting, and lets a cached kernel load without numba's compiler.
"""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numpy.typing import NDArray

from knnflow import disk
from knnflow.config import paths
from knnflow.errors import StoreError

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile on first use, for calls from Python. The call releases the GIL."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    dispatcher._cache = _HomeCache(f"{function.__module__.rpartition('.')[2]}.{function.__name__}")
    return cast("_Function", dispatcher)


def inlined(function: _Function) -> _Function:
    """Compile into the kernels that call it. Python cannot call it."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast("_Function", numba.njit(function, **options))


def shared(function: _Function) -> _Function:
    """Like `inlined`, for a long function that a kernel calls from several places."""
    return cast("_Function", numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def as_input(values: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """A contiguous, read-only view: numba would compile anew for any other kind of array."""
    array = np.asarray(values, dtype, order="C")
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


@contextmanager
def one_compiler_at_a_time() -> Iterator[None]:
    """Processes that start together would otherwise all compile the same code."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            paths.home().mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(paths.home() / "kernels.lock"))
        yield


class _HomeCache:
    """Each kernel's machine code as one file in knnflow's home, behind its checksum.

    numba's own cache can be moved only by a global setting, misses changes to inlined
    functions in other files, imports the whole compiler and SciPy in order to load, and runs
    damaged code. This class holds every use of numba's internals but for the intrinsics.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            content = self._file(context.codegen(), signature).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():  # A damaged file is compiled again.
                saved_signature, saved = pickle.loads(code)
                if saved_signature == signature:
                    return CompileResult._rebuild(context, *saved)
        context.refresh()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        file, code = self._file(result.codegen, signature), dumps((signature, result._reduce()))
        # A home that cannot be written costs only the time to compile again.
        with suppress(OSError, StoreError):
            paths.home().mkdir(mode=0o700, parents=True, exist_ok=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            disk.replace_file(file, [hashlib.sha256(code).digest(), code])

    def _file(self, codegen: Any, signature: Any) -> Path:
        """Named by the arguments' types too, or an unusual call would evict the usual one."""
        types = hashlib.sha256(str(signature).encode()).hexdigest()[:8]
        return _folder(codegen) / f"{self._name}.{types}"


def _folder(codegen: Any) -> Path:
    return paths.home() / "kernels" / _build_id(codegen.magic_tuple())


@functools.cache
def _build_id(processor: tuple[str, ...]) -> str:
    """Name all that the code depends on, so that processes which share a file agree on it."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    build = (processor, sys.implementation.cache_tag, numba.__version__, sources)
    return hashlib.sha256(repr(build).encode()).hexdigest()[:16]
