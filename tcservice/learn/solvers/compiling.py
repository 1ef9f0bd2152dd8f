"""How the solvers' functions are compiled and cached."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

# numba notices a change to a kernel's own file, but not to the files of the helpers compiled into it.
_HELPER_FILES = ("compiling.py", "lanes.py", "lane_math.py", "losses.py", "sparse.py")
_DIGEST = sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _HELPER_FILES)).hexdigest()

# Neither kernels nor helpers allocate, so they do without reference counts. There is no fastmath either:
# sums are taken in the order written, which is what makes a fit repeatable to the last bit.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    function.__qualname__ += f"_{_DIGEST[:8]}"  # The cache's files are named after this.
    return njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it."""
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
