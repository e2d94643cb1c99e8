"""A logarithm for compiled loops."""

import numpy as np

from hearing_aid.compiling import vectorised

LIMIT = 14.0  # about 60 dB
_LOWEST, _HIGHEST = np.exp([-LIMIT, LIMIT], dtype=np.float32)
_LOG_2 = np.float32(np.log(2))
_MANTISSAS = np.linspace(1, 2)
_LOG_SERIES = tuple(np.polyfit(_MANTISSAS, np.log(_MANTISSAS), 5).astype(np.float32))


@vectorised
def limited_log(ratio: np.float32) -> np.float32:
    """Return the logarithm to within 0.0001. The compiler can vectorise this, and not the library's."""
    bits = np.float32(min(max(ratio, _LOWEST), _HIGHEST)).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
    series = np.float32(0)
    for coefficient in _LOG_SERIES:
        series = series * mantissa + coefficient
    return series + np.float32(np.int32((bits >> 23) - 127)) * _LOG_2
