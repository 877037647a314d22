"""Sliding projections: the product of a basis with every window of a picture, by FFT, tile by tile."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyfftw

from ..backends import Backend

# FFTW_ESTIMATE plans at once and repeatably, but well only for some column lengths: nanoseconds a pixel.
COLUMN_COSTS = {32: 0.9, 48: 1.8, 64: 0.9, 80: 1.9, 128: 1.1, 192: 1.9, 256: 1.9, 320: 2.0, 384: 2.1, 512: 2.0}
ROW_LENGTHS = (32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512)
PITCH = 4  # rows a power of two apart would fight for the same cache lines


class Tile(NamedTuple):
    """One transform: it reads the picture from (top, left) and yields the outputs in `rows` and `columns`."""

    shape: tuple[int, int]
    top: int
    left: int
    rows: slice
    columns: slice


class Recent:
    """The last few values made, by key."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Any]) -> Any:
        # Each step is atomic, so threads at worst make a value twice; a lock could be left held by a fork.
        value = self.values.pop(key, None)
        self.values[key] = value = make() if value is None else value
        if len(self.values) > self.size:
            self.values.pop(next(iter(list(self.values))), None)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, (self.size,)


class Workspace:
    """One thread's plans and buffers for `pairs` complex maps of one shape."""

    def __init__(self, shape: tuple[int, int], pairs: int, direction: str) -> None:
        height, width = shape
        source = pyfftw.zeros_aligned((height, width + PITCH), np.complex64, n=64)
        # Maps too are set a little apart, for the same reason as rows.
        maps = pyfftw.zeros_aligned((pairs, height + 1, width + PITCH), np.complex64, n=64)[:, :height]
        self.source, self.source_floats = source[:, :width], source.view(np.float32)
        self.map_floats = maps.view(np.float32)
        self.plans = [
            pyfftw.FFTW(self.source, target[:, :width], (0, 1), direction, ("FFTW_ESTIMATE",)) for target in maps
        ]
        self.targets = list(self.map_floats)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspaces = Recent(12)


_local = _PerThread()


def workspace(shape: tuple[int, int], pairs: int, direction: str) -> Workspace:
    return _local.workspaces.get((shape, pairs, direction), lambda: Workspace(shape, pairs, direction))


def _spans(extent: int, window: int, anchor: int, length: int, exact: bool) -> list[tuple[int, slice]]:
    if length >= max(extent + exact * max(anchor, window - 1 - anchor), window):
        return [(0, slice(0, extent))]  # the zeros after the picture serve both ends
    step = length - window + 1
    return [(start - anchor, slice(start, min(start + step, extent))) for start in range(0, extent, step)]


@lru_cache(maxsize=256)
def tiling(
    extent: tuple[int, int], window: tuple[int, int], anchor: tuple[int, int], planes: int, exact: bool
) -> list[Tile]:
    """The cheapest equal tiles that cover `extent` outputs."""

    def choices(axis: int, lengths: Any) -> list[tuple[int, list[tuple[int, slice]]]]:
        size = window[axis]
        usable = {*lengths, -(-(extent[axis] + size) // 128) * 128, -(-size // 64) * 128}
        return [(n, _spans(extent[axis], size, anchor[axis], n, exact)) for n in sorted(usable) if n >= size * 9 // 8]

    def cost(choice: Any) -> float:
        (height, rows), (width, columns) = choice
        spill = 1 + height * width * planes / 400_000  # large tiles leave the cache
        each = height * width * (COLUMN_COSTS.get(height, 2.6) + 0.2 * planes + 0.3) * spill + 2500
        return len(rows) * len(columns) * each

    pairs = ((down, across) for down in choices(0, COLUMN_COSTS) for across in choices(1, ROW_LENGTHS))
    (height, rows), (width, columns) = min(pairs, key=cost)
    return [Tile((height, width), top, left, down, across) for top, down in rows for left, across in columns]


def transformed(planes: Any, tile: Tile, backend: Backend, into: np.ndarray | None = None) -> np.ndarray:
    """The spectra of one tile of (h, w) planes, taken as zero outside, in the layout of the `spectra` kernels.

    With `into`, they replace the last planes of those spectra.
    """
    (height, width), space = tile.shape, workspace(tile.shape, 1, "FFTW_FORWARD")
    result = np.empty((height, width // 16, len(planes), 32), np.float32) if into is None else into
    for number, plane in enumerate(planes, result.shape[2] - len(planes)):
        backend.spectra.load(plane, tile.top, tile.left, space.source_floats)
        space.plans[0].execute()
        backend.spectra.interleave(space.targets[0], number, result)
    return result


class SlidingBasis:
    """A basis (k, planes, h, w), ready to be slid over pictures; output (y, x) has the basis's `anchor` on (y, x).

    `rough` is for proposals that are checked later. It keeps the spectra in 16 bits, and lets a window that hangs
    over one border see the opposite one instead of zeros, which is no worse than clutter and saves the padding.
    """

    def __init__(self, basis: np.ndarray, anchor: tuple[int, int], backend: Backend, *, rough: bool = False) -> None:
        self.size, self.planes = basis.shape[:2]
        self.window, self.anchor, self.backend, self.rough = basis.shape[2:], anchor, backend, rough
        self.basis = np.concatenate([basis, np.zeros_like(basis[: self.size % 2])]).astype(np.float32)
        self.pairs = len(self.basis) // 2
        self._spectra = Recent(4)

    def tiles(self, extent: tuple[int, int]) -> list[Tile]:
        return tiling(extent, self.window, self.anchor, self.planes, not self.rough)

    def spectra(self, shape: tuple[int, int]) -> list[tuple[np.ndarray, float]]:
        """Per pair of eigenimages: the spectrum, and the factor that makes a projection of its product."""
        return self._spectra.get(shape, lambda: [self._spectrum(pair, shape) for pair in range(self.pairs)])

    def _spectrum(self, pair: int, shape: tuple[int, int]) -> tuple[np.ndarray, float]:
        # Mirrored about the anchor, so that the product is a correlation; a pair shares one complex transform.
        rows, columns = ((at - np.arange(size)) % n for at, size, n in zip(self.anchor, self.window, shape))
        space = workspace(shape, 1, "FFTW_FORWARD")
        spectrum = np.empty((shape[0], shape[1] // 16, self.planes, 32), np.float32)
        space.source_floats.fill(0)
        for number, plane in enumerate(self.basis[2 * pair] + 1j * self.basis[2 * pair + 1]):
            space.source[rows[:, None], columns] = plane
            space.plans[0].execute()
            self.backend.spectra.interleave(space.targets[0], number, spectrum)
        spectrum = spectrum.reshape(shape[0], -1)
        unit = 1 / (shape[0] * shape[1])
        if not self.rough:
            return spectrum, unit
        quantum = max(float(np.abs(spectrum).max()), 1e-12) / 32767
        return np.rint(spectrum / quantum).astype(np.int16), unit * quantum

    def project_tile(self, spectrum: np.ndarray, tile: Tile) -> np.ndarray:
        """The tile's projections as (pairs, rows, 2 * columns), in this thread's buffer until its next call."""
        space = workspace(tile.shape, self.pairs, "FFTW_BACKWARD")
        multiply = self.backend.spectra.multiply_compact if self.rough else self.backend.spectra.multiply
        for (basis, factor), plan in zip(self.spectra(tile.shape), space.plans):
            multiply(spectrum, basis, factor, space.source_floats)
            plan.execute()
        return space.map_floats[
            :,
            tile.rows.start - tile.top : tile.rows.stop - tile.top,
            2 * (tile.columns.start - tile.left) : 2 * (tile.columns.stop - tile.left),
        ]

    def project(self, planes: Any, extent: tuple[int, int]) -> np.ndarray:
        """All the projections, (k, *extent)."""
        result = np.empty((2 * self.pairs, *extent), np.float32)
        for tile in self.tiles(planes[0].shape):
            part = result[:, tile.rows, tile.columns]
            if part.size:
                paired = self.project_tile(transformed(planes, tile, self.backend), tile)[:, : part.shape[1]]
                part[0::2], part[1::2] = (paired[:, :, first : 2 * part.shape[2] : 2] for first in (0, 1))
        return result[: self.size]
