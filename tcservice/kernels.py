"""Compiles the hot paths with numba, once, into a cache on disk."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """A function for Python to call. It releases the GIL, or a job's heartbeat would starve."""
    # numba notices a change to a kernel's own file, but not to the helpers and constants compiled into it.
    # The cache's files are named after the function, so its name takes a digest of the whole folder.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    return njit(cache=True, nogil=True, **options)(function)


@cache
def _digest(folder: Path) -> str:
    return sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]
