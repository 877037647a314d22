"""How every Numba kernel is compiled: serial, without the GIL, cached where there is somewhere to write."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that they vectorise; NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # a read-only install, and no home folder either
        return numba.njit(**_OPTIONS)(function)
