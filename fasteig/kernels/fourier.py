"""Two-dimensional transforms by FFTW. A plan is tied to its buffers, so each thread keeps its own few."""

import threading

import numpy as np
import pyfftw

from ..recent import Recent

PITCH = 4  # rows a power of two apart would fight for the same cache lines


class Workspace:
    """`run(n)` transforms the `batch` maps of `source` into the nth batch of `targets`, unnormalised.

    Both are float32 views of complex64, (maps, rows, 2 * pitch), of which the first `shape[1]` numbers of a row count.
    """

    def __init__(self, shape: tuple[int, int], batch: int, batches: int, inverse: bool) -> None:
        height, width = shape
        source = pyfftw.zeros_aligned((batch, height, width + PITCH), np.complex64, n=64)
        targets = pyfftw.zeros_aligned((batches, *source.shape), np.complex64, n=64)
        self.source, self.targets = source.view(np.float32), targets.reshape(-1, *source.shape[1:]).view(np.float32)
        direction = "FFTW_BACKWARD" if inverse else "FFTW_FORWARD"
        self._plans = [
            pyfftw.FFTW(source[..., :width], target[..., :width], (1, 2), direction, ("FFTW_ESTIMATE",))
            for target in targets
        ]

    def run(self, number: int) -> None:
        self._plans[number].execute()


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspaces = Recent(24)


_local = _PerThread()


def workspace(shape: tuple[int, int], batch: int, batches: int, inverse: bool) -> Workspace:
    key = shape, batch, batches, inverse
    return _local.workspaces.get(key, lambda: Workspace(*key))
