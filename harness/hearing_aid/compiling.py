"""Compiling with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `njit` with these options. The result is kept on disk where a folder can be written."""

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # Both the install and the home folder are read-only.
            return njit(**options)(function)

    return compile_function


vectorised = compiled(fastmath=True, nogil=True, error_model="numpy")
"""The decorator for loops over arrays that numpy would need several passes for."""
