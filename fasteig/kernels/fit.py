"""The sums behind masked least squares."""

import numpy as np

from .jit import kernel

RUN = 1024  # samples summed at a time: they stay in the cache, and single precision holds


@kernel
def normal_equations(basis: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(k, k + 1): the weighted products of the rows of `basis` (k, n) with each other, and with `target` (n,)."""
    size, count = basis.shape
    system = np.zeros((size, size + 1))
    weighted = np.empty(RUN, basis.dtype)
    for start in range(0, count, RUN):
        run = weights[start : start + RUN]
        for j in range(size):
            row = basis[j, start : start + RUN]
            for i in range(len(run)):
                weighted[i] = run[i] * row[i]
            for k in range(j, size + 1):
                other = basis[k, start : start + RUN] if k < size else target[start : start + RUN]
                total = weighted[0] * np.float32(0)
                for i in range(len(run)):
                    total += weighted[i] * other[i]
                system[j, k] += total
    for j in range(size):
        for k in range(j):
            system[j, k] = system[k, j]
    return system
