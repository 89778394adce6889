"""The decorators for compiled code, and the array types that kernels are annotated with.

`@kernel` marks a function that Python calls. Its annotations are its one signature, so a
read-only array never compiles a second copy, and an array of the wrong type is an error.
`@inline` marks a helper that only compiled code calls.
"""

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any, cast, get_args

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from cflib.runtime.files import cache_folder
from cflib.runtime.sources import source_digest


def _array(dtype: Any, dimensions: int = 1, writable: bool = False) -> types.Array:
    return types.Array(dtype, dimensions, "C", readonly=not writable)


# C-contiguous arrays. A kernel may write only to the `Mut` ones; `x2` is a matrix.
Bools = Annotated[NDArray[np.bool_], _array(types.bool_)]
I32 = Annotated[NDArray[np.int32], _array(types.int32)]
I64 = Annotated[NDArray[np.int64], _array(types.int64)]
F32 = Annotated[NDArray[np.float32], _array(types.float32)]
F64 = Annotated[NDArray[np.float64], _array(types.float64)]
I32x2 = Annotated[NDArray[np.int32], _array(types.int32, 2)]
F32x2 = Annotated[NDArray[np.float32], _array(types.float32, 2)]
F64x2 = Annotated[NDArray[np.float64], _array(types.float64, 2)]
MutBools = Annotated[NDArray[np.bool_], _array(types.bool_, writable=True)]
MutI32 = Annotated[NDArray[np.int32], _array(types.int32, writable=True)]
MutI64 = Annotated[NDArray[np.int64], _array(types.int64, writable=True)]
MutF32 = Annotated[NDArray[np.float32], _array(types.float32, writable=True)]
MutF64 = Annotated[NDArray[np.float64], _array(types.float64, writable=True)]
MutI32x2 = Annotated[NDArray[np.int32], _array(types.int32, 2, writable=True)]
MutF32x2 = Annotated[NDArray[np.float32], _array(types.float32, 2, writable=True)]
MutF64x2 = Annotated[NDArray[np.float64], _array(types.float64, 2, writable=True)]
Single = Annotated[float, types.float32]

_SCALARS = {int: types.int64, float: types.float64, bool: types.bool_}
# Sums may be reordered into vectors, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
_compiling = threading.Lock()


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def unrolled[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inline`, but pasted in before any optimisation, so that its loops can be unrolled."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on the first call, run without the GIL, and keep the code under `CFLIB_CACHE`.

    Integers from an enclosing function are constants to the compiler, so a function that defines
    a kernel can fit it to, say, the width of a row.
    """
    constants = [str(cell.cell_contents) for cell in function.__closure__ or ()]
    digest = "-".join([source_digest(function.__module__), *constants])
    compiled = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            with _compiling:
                compiled = compiled or _compile(function, digest)
        return compiled(*arguments)

    return cast(Function, call)


def _compile(function: Callable[..., Any], digest: str) -> Any:
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # numba's own staleness check misses edits to helpers in other files; the digest does not.
    config: Any = numba.config
    usual_folder = config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / "kernels" / digest)
    try:
        with suppress(RuntimeError):  # no folder is writable: compile in every process
            dispatcher.enable_caching()
    finally:
        config.CACHE_DIR = usual_folder
    hints = [each.annotation for each in inspect.signature(function).parameters.values()]
    dispatcher.compile(tuple(_SCALARS.get(hint) or get_args(hint)[1] for hint in hints))
    dispatcher.disable_compile()
    return dispatcher
