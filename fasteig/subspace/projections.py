"""Sliding projections: the product of a basis with every window of a picture, by FFT, tile by tile."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.cache import Recent
from fasteig.kernels.layout import DIRECT_HEIGHTS, SPECTRUM_RUN

LENGTHS = sorted([32, 48, *(base << shift for base in (64, 80, 96) for shift in range(11))])  # that FFTW does well
BATCH_PIXELS = 32_000  # transformed in one call, if they stay in the cache
ROUGH_SHAPES, EXACT_SHAPES = 16, 2  # shapes of tile for which a basis keeps its spectra
LONGEST_TILE = 1.5  # times the picture and window together, beyond the shortest length

# What a tile costs for a pair of eigenimages, in nanoseconds a pixel.
DIRECT_COST = 0.9  # a transform whose height FFTW plans in one go
PASS_COST, OCTAVE_COST = 0.3, 0.06  # any other; and more for each doubling of its area
PRODUCT_COST, COPY_COST = 0.2, 0.3  # the product, for each plane; and moving the result
BASIS_COST = 2  # tiles, for transforming the basis and storing it
CALL_COST = 2500  # nanoseconds a tile
SPILL_VALUES, MOST_SPILL = 800_000, 0.5  # large tiles leave the cache: the cost grows by their size over this, to this

Pair = tuple[int, int]
Cover = tuple[int, list[tuple[int, slice]]]  # of one axis: a length, and each tile's start and outputs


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
def tiling(extent: Pair, window: Pair, anchor: Pair, planes: int, exact: bool, once: bool) -> list[Tile]:
    """The cheapest equal tiles that cover `extent` outputs. If used only `once`, the basis's own spectra count too."""

    def choices(axis: int) -> list[Cover]:
        size = window[axis]
        usable = (length for length in LENGTHS if size <= length < LONGEST_TILE * (extent[axis] + size) + LENGTHS[0])
        return [(length, _spans(extent[axis], size, anchor[axis], length, exact)) for length in usable]

    def cost(choice: tuple[Cover, Cover]) -> float:
        """In nanoseconds a pair of eigenimages."""
        (height, rows), (width, columns) = choice
        area = height * width
        transform = DIRECT_COST if height in DIRECT_HEIGHTS else PASS_COST + OCTAVE_COST * math.log2(area)
        spill = 1 + min(area * planes / SPILL_VALUES, MOST_SPILL)
        count = len(rows) * len(columns) + once * BASIS_COST
        return count * (area * (transform + PRODUCT_COST * planes + COPY_COST) * spill + CALL_COST)

    pairs = itertools.product(choices(0), choices(1))
    (height, rows), (width, columns) = min(pairs, key=cost)
    return [Tile((height, width), top, left, down, across) for top, down in rows for left, across in columns]


def transformed(
    stacks: Sequence[np.ndarray], tile: Tile, backend: Backend, into: np.ndarray | None = None
) -> np.ndarray:
    """The spectra of one tile of all the planes in float32 `stacks` (n, h, w), which are taken as zero outside.

    Two planes share a transform, so only the last stack may hold an odd number. With `into`, they replace the last
    planes of those spectra.
    """
    (height, width), count, first = backend.fourier.spectral(tile.shape), sum(map(len, stacks)), 0
    space = backend.fourier.workspace(tile.shape, (count + 1) // 2, 1, False)
    for stack in stacks:
        maps = space.source[first : first + (len(stack) + 1) // 2]
        backend.spectra.load(stack, tile.top, tile.left, maps)
        first += len(maps)
    space.run(0)
    result = np.empty((height, width // SPECTRUM_RUN, count, 2 * SPECTRUM_RUN), np.float32) if into is None else into
    backend.spectra.interleave(space.targets, count // 2, result)
    return result


def _quantise(rows: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Each of `rows` in 8 bits, with the four parts of a run interleaved; returns the size of their steps."""
    quanta = np.maximum(np.abs(rows).max(axis=1), 1e-12) / np.iinfo(np.int8).max
    parts = np.rint(rows / quanta[:, None]).astype(np.int8).reshape(-1, 4, SPECTRUM_RUN)
    np.stack(list(parts.swapaxes(0, 1)), axis=2, out=out.reshape(-1, SPECTRUM_RUN, 4))
    return quanta


class SlidingBasis:
    """A basis (k, planes, h, w), ready to be slid over pictures; output (y, x) has the basis's `anchor` on (y, x).

    `rough` is for proposals that are checked later. It keeps the spectra in 8 bits, and lets a window that hangs
    over one border see the opposite one instead of zeros, which is no worse than clutter and saves the padding.
    `once` says that it will meet only one picture.
    """

    def __init__(
        self, basis: np.ndarray, anchor: Pair, backend: Backend, *, rough: bool = False, once: bool = False
    ) -> None:
        (self.size, self.planes), self.once = basis.shape[:2], once
        self.window, self.anchor, self.backend, self.rough = basis.shape[2:], anchor, backend, rough
        self.basis = np.concatenate([basis, np.zeros_like(basis[: self.size % 2])]).astype(np.float32)
        self.pairs = len(self.basis) // 2
        backend.fourier.spectral(self.window)  # FFTW loads now, and not with the first frame
        self._spectra: Recent[tuple[np.ndarray, np.ndarray]] = Recent(ROUGH_SHAPES if rough else EXACT_SHAPES)

    def tiles(self, extent: Pair) -> list[Tile]:
        return tiling(extent, self.window, self.anchor, self.planes, not self.rough, self.once)

    def spectra(self, shape: Pair) -> tuple[np.ndarray, np.ndarray]:
        """Per pair of eigenimages: the spectrum, and the factors that make a projection of its product."""
        return self._spectra.get(shape, lambda: self._transform(shape))

    def _transform(self, shape: Pair) -> tuple[np.ndarray, np.ndarray]:
        # Mirrored about the anchor, so that the product is a correlation; a pair shares one complex transform.
        rows, columns = ((at - np.arange(size)) % n for at, size, n in zip(self.anchor, self.window, shape))
        space = self.backend.fourier.workspace(shape, self.planes, 1, False)
        space.source.fill(0)
        height, width = self.backend.fourier.spectral(shape)
        spectrum = np.empty((height, width // SPECTRUM_RUN, self.planes, 2 * SPECTRUM_RUN), np.float32)
        paired = spectrum.reshape(height // 2, 2, -1, 2 * SPECTRUM_RUN).swapaxes(1, 2)
        bases = np.empty((self.pairs, height // 2, 2 * spectrum[0].size), np.int8 if self.rough else np.float32)
        factors = np.full(bases.shape[:2], 1 / (shape[0] * shape[1]), np.float32)
        for pair, basis, factor in zip(self.basis[0::2] + 1j * self.basis[1::2], bases, factors):
            space.source.view(np.complex64)[:, rows[:, None], columns] = pair
            space.run(0)
            self.backend.spectra.interleave(space.targets, 0, spectrum)
            if self.rough:
                factor *= _quantise(paired.reshape(basis.shape), basis)
            else:
                basis.reshape(paired.shape)[:] = paired
        return bases, factors

    def project_tile(self, spectrum: np.ndarray, tile: Tile, first: int = 0, count: int | None = None) -> np.ndarray:
        """The tile's projections on `count` pairs, as (pairs, rows, 2 * columns), in this thread's buffer."""
        (bases, factors), count = self.spectra(tile.shape), count or self.pairs
        batches = -(-count // max(BATCH_PIXELS // (tile.shape[0] * tile.shape[1]), 1))
        batch = -(-count // batches)
        space = self.backend.fourier.workspace(tile.shape, batch, batches, True)
        for number in range(batches):
            part = slice(first + number * batch, first + min((number + 1) * batch, count))
            self.backend.spectra.multiply(spectrum, bases[part], factors[part], space.source)
            space.run(number)
        return space.targets[
            :count,
            tile.rows.start - tile.top : tile.rows.stop - tile.top,
            2 * (tile.columns.start - tile.left) : 2 * (tile.columns.stop - tile.left),
        ]

    def pair_by_pair(self, planes: np.ndarray, extent: Pair) -> Iterator[tuple[int, Tile, np.ndarray]]:
        """Each pair's projections of each tile of (n, h, w) `planes`, to be used while they are still in the cache."""
        for tile in self.tiles(extent):
            spectrum = transformed([planes], tile, self.backend)
            for pair in range(self.pairs):
                yield pair, tile, self.project_tile(spectrum, tile, pair, 1)

    def project(self, planes: np.ndarray, extent: Pair, scales: np.ndarray | None = None) -> np.ndarray:
        """All the projections, (k, *extent), each position's multiplied by its entry in `scales`."""
        result, apart = np.empty((2 * self.pairs, *extent), np.float32), np.eye(2, dtype=np.float32)
        scales = np.ones(extent, np.float32) if scales is None else scales
        for pair, tile, projections in self.pair_by_pair(planes, extent):
            out = result[2 * pair : 2 * pair + 2, tile.rows, tile.columns]
            self.backend.correlation.mix(projections, apart, scales[tile.rows, tile.columns], out)
        return result[: self.size]
