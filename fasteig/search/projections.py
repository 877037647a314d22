"""Sliding projections: the product of a basis with every window of a picture, by FFT, tile by tile."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..backends import Backend
from ..recent import Recent

# FFTW_ESTIMATE plans at once and repeatably, but well only for some column lengths: nanoseconds a pixel.
COLUMN_COSTS = {32: 0.9, 48: 1.8, 64: 0.9, 80: 1.9, 128: 1.1, 192: 1.9, 256: 1.9, 320: 2.0, 384: 2.1, 512: 2.0}
ROW_LENGTHS = (32, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512)

Pair = tuple[int, int]


class Tile(NamedTuple):
    """One transform: it reads the picture from (top, left) and yields the outputs in `rows` and `columns`."""

    shape: Pair
    top: int
    left: int
    rows: slice
    columns: slice


def _spans(extent: int, window: int, anchor: int, length: int, exact: bool) -> list[tuple[int, slice]]:
    if length >= extent + exact * max(anchor, window - 1 - anchor):
        return [(0, slice(0, extent))]  # the zeros after the picture serve both ends
    step = length - window + 1
    return [(start - anchor, slice(start, min(start + step, extent))) for start in range(0, extent, step)]


@lru_cache(maxsize=256)
def tiling(extent: Pair, window: Pair, anchor: Pair, planes: int, exact: bool) -> list[Tile]:
    """The cheapest equal tiles that cover `extent` outputs."""

    def choices(axis: int, lengths: Iterable[int]) -> list[tuple[int, list[tuple[int, slice]]]]:
        size = window[axis]
        usable = {*lengths, -(-(extent[axis] + size - 1) // 128) * 128, -(-size // 64) * 128}
        return [(n, _spans(extent[axis], size, anchor[axis], n, exact)) for n in sorted(usable) if n >= size]

    def cost(choice: Any) -> float:
        (height, rows), (width, columns) = choice
        spill = 1 + min(height * width * planes / 400_000, 1)  # large tiles leave the cache
        each = height * width * (COLUMN_COSTS.get(height, 2.6) + 0.2 * planes + 0.3) * spill + 2500
        return len(rows) * len(columns) * each

    pairs = ((down, across) for down in choices(0, COLUMN_COSTS) for across in choices(1, ROW_LENGTHS))
    (height, rows), (width, columns) = min(pairs, key=cost)
    return [Tile((height, width), top, left, down, across) for top, down in rows for left, across in columns]


def transformed(
    planes: Sequence[np.ndarray], tile: Tile, backend: Backend, into: np.ndarray | None = None
) -> np.ndarray:
    """The spectra of one tile of float32 (h, w) planes, taken as zero outside, as the `spectra` kernels lay them out.

    With `into`, they replace the last planes of those spectra.
    """
    (height, width), space = tile.shape, backend.fourier.workspace(tile.shape, 1, False)
    result = np.empty((height, width // 16, len(planes), 32), np.float32) if into is None else into
    target = space.targets[0]
    for number, plane in enumerate(planes, result.shape[2] - len(planes)):
        backend.spectra.load(plane, tile.top, tile.left, space.source)
        space.run(0)
        backend.spectra.interleave(target, number, result)
    return result


class SlidingBasis:
    """A basis (k, planes, h, w), ready to be slid over pictures; output (y, x) has the basis's `anchor` on (y, x).

    `rough` is for proposals that are checked later. It keeps the spectra in 16 bits, and lets a window that hangs
    over one border see the opposite one instead of zeros, which is no worse than clutter and saves the padding.
    """

    def __init__(self, basis: np.ndarray, anchor: Pair, backend: Backend, *, rough: bool = False) -> None:
        self.size, self.planes = basis.shape[:2]
        self.window, self.anchor, self.backend, self.rough = basis.shape[2:], anchor, backend, rough
        self.basis = np.concatenate([basis, np.zeros_like(basis[: self.size % 2])]).astype(np.float32)
        self.pairs = len(self.basis) // 2
        self._spectra = Recent(6 if rough else 2)

    def tiles(self, extent: Pair) -> list[Tile]:
        return tiling(extent, self.window, self.anchor, self.planes, not self.rough)

    def spectra(self, shape: Pair) -> list[tuple[np.ndarray, float]]:
        """Per pair of eigenimages: the spectrum, and the factor that makes a projection of its product."""
        return self._spectra.get(shape, lambda: list(self._transform(shape)))

    def _transform(self, shape: Pair) -> Iterator[tuple[np.ndarray, float]]:
        # Mirrored about the anchor, so that the product is a correlation; a pair shares one complex transform.
        rows, columns = ((at - np.arange(size)) % n for at, size, n in zip(self.anchor, self.window, shape))
        space, unit = self.backend.fourier.workspace(shape, 1, False), 1 / (shape[0] * shape[1])
        space.source.fill(0)
        for pair in self.basis[0::2] + 1j * self.basis[1::2]:
            spectrum: np.ndarray = np.empty((shape[0], shape[1] // 16, self.planes, 32), np.float32)
            for number, plane in enumerate(pair):
                space.source.view(np.complex64)[rows[:, None], columns] = plane
                space.run(0)
                self.backend.spectra.interleave(space.targets[0], number, spectrum)
            spectrum = spectrum.reshape(shape[0], -1)
            if self.rough:
                quantum = max(float(np.abs(spectrum).max()), 1e-12) / 32767
                yield np.rint(spectrum / quantum).astype(np.int16), unit * quantum
            else:
                yield spectrum, unit

    def project_tile(self, spectrum: np.ndarray, tile: Tile, pairs: slice = slice(None)) -> np.ndarray:
        """The tile's projections as (pairs, rows, 2 * columns), in this thread's buffer until its next call."""
        spectra = self.spectra(tile.shape)[pairs]
        space = self.backend.fourier.workspace(tile.shape, len(spectra), True)
        multiply = self.backend.spectra.multiply_compact if self.rough else self.backend.spectra.multiply
        for number, (basis, factor) in enumerate(spectra):
            multiply(spectrum, basis, factor, space.source)
            space.run(number)
        return space.targets[
            :,
            tile.rows.start - tile.top : tile.rows.stop - tile.top,
            2 * (tile.columns.start - tile.left) : 2 * (tile.columns.stop - tile.left),
        ]

    def project(self, planes: Sequence[np.ndarray], extent: Pair, scales: np.ndarray | None = None) -> np.ndarray:
        """All the projections, (k, *extent), each place's multiplied by its entry in `scales`."""
        result = np.empty((2 * self.pairs, *extent), np.float32)
        scales = np.ones(extent, np.float32) if scales is None else scales
        for tile in self.tiles(extent):
            spectrum = transformed(planes, tile, self.backend)
            for pair in range(self.pairs):  # one at a time, so that it is still in the cache
                self.backend.correlation.mix(
                    self.project_tile(spectrum, tile, slice(pair, pair + 1)),
                    np.eye(2, dtype=np.float32),
                    scales[tile.rows, tile.columns],
                    result[2 * pair : 2 * pair + 2, tile.rows, tile.columns],
                )
        return result[: self.size]
