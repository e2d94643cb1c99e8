"""The decorator for loops that numpy would need several passes for. They are compiled once and cached."""

from numba import njit

compiled = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
