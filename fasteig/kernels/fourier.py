"""Two-dimensional transforms by FFTW. A plan is tied to its buffers, so each thread keeps its own few."""

import threading

import numpy as np
import pyfftw

from ..recent import Recent

PITCH = 4  # rows a power of two apart would fight for the same cache lines


class Workspace:
    """`run(n)` transforms `source` into `targets[n]`, unnormalised.

    Both are float32 views of complex64, (rows, 2 * pitch), of which the first `shape[1]` numbers of a row count.
    """

    def __init__(self, shape: tuple[int, int], count: int, inverse: bool) -> None:
        height, width = shape
        source = pyfftw.zeros_aligned((height, width + PITCH), np.complex64, n=64)
        targets = pyfftw.zeros_aligned((count, height + 1, width + PITCH), np.complex64, n=64)[:, :height]
        self.source, self.targets = source.view(np.float32), targets.view(np.float32)
        direction = "FFTW_BACKWARD" if inverse else "FFTW_FORWARD"
        self._plans = [
            pyfftw.FFTW(source[:, :width], target[:, :width], (0, 1), direction, ("FFTW_ESTIMATE",))
            for target in targets
        ]

    def run(self, number: int) -> None:
        self._plans[number].execute()


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspaces = Recent(16)


_local = _PerThread()


def workspace(shape: tuple[int, int], count: int, inverse: bool) -> Workspace:
    return _local.workspaces.get((shape, count, inverse), lambda: Workspace(shape, count, inverse))
