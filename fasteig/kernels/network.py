"""The layers of the small U-Net that judges cells. Maps are float32 (rows, columns, CHANNELS)."""

import numpy as np

from .constants import CHANNELS, DEPTH
from .jit import kernel
from .lanes import add, larger, load, multiply_add, store

F = np.float32
BLOCK = 10  # cells whose sums stay in registers together


@kernel
def convolve(cells: np.ndarray, weights: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Correlate with a square window, wherever it fits, and raise the result to `floor`.

    `weights` has a row for each input of the window, in reading order, and then the bias. Blocks run on from row to
    row, so that their cells lie at constant distances; what straddles two rows is dropped.
    """
    rows, columns, _ = out.shape
    width, side = cells.shape[1], cells.shape[1] - columns + 1
    run, floors = side * CHANNELS, np.full(CHANNELS, floor, F)
    bias, least = load(weights, side * run * CHANNELS), load(floors, 0)
    first, total, x, done = 0, rows * width - side + 1, 0, 0
    while first < total:
        count = BLOCK if first + BLOCK <= total else 1
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = bias
        for line in range(side):
            start, own = (first + line * width) * CHANNELS, line * run * CHANNELS
            for k in range(run if count == 1 else 0):
                s0 = multiply_add(cells, start + k, load(weights, own + k * CHANNELS), s0)
            for k in range(0 if count == 1 else run):
                w, at, n = load(weights, own + k * CHANNELS), start + k, CHANNELS
                s0, s1 = multiply_add(cells, at, w, s0), multiply_add(cells, at + n, w, s1)
                s2, s3 = multiply_add(cells, at + 2 * n, w, s2), multiply_add(cells, at + 3 * n, w, s3)
                s4, s5 = multiply_add(cells, at + 4 * n, w, s4), multiply_add(cells, at + 5 * n, w, s5)
                s6, s7 = multiply_add(cells, at + 6 * n, w, s6), multiply_add(cells, at + 7 * n, w, s7)
                s8, s9 = multiply_add(cells, at + 8 * n, w, s8), multiply_add(cells, at + 9 * n, w, s9)
        sums = s0, s1, s2, s3, s4, s5, s6, s7, s8, s9
        for n in range(count):
            if x < columns:
                store(out, done * CHANNELS, larger(sums[n], least))
                done += 1
            x = x + 1 if x + 1 < width else 0
        first += count


@kernel
def pool(cells: np.ndarray) -> np.ndarray:
    """The maximum of each 2x2 block, within a border of zeros."""
    rows, columns, _ = cells.shape
    out = np.zeros(((rows + 1) // 2 + 2, (columns + 1) // 2 + 2, CHANNELS), F)
    for y in range(0, rows, 2):
        upper, lower = y * columns * CHANNELS, min(y + 1, rows - 1) * columns * CHANNELS
        for x in range(0, columns, 2):
            left, right = x * CHANNELS, min(x + 1, columns - 1) * CHANNELS
            above = larger(load(cells, upper + left), load(cells, upper + right))
            below = larger(load(cells, lower + left), load(cells, lower + right))
            store(out, ((y // 2 + 1) * out.shape[1] + x // 2 + 1) * CHANNELS, larger(above, below))
    return out


@kernel
def merge(fine: np.ndarray, coarse: np.ndarray, out: np.ndarray) -> None:
    """`fine` plus `coarse` at twice its size, into the middle of `out`, which may be `fine`."""
    rows, columns, _ = fine.shape
    border = (len(out) - rows) // 2
    for y in range(rows):
        for x in range(columns):
            own, wider = (y * columns + x) * CHANNELS, (y // 2 * coarse.shape[1] + x // 2) * CHANNELS
            store(out, ((y + border) * out.shape[1] + x + border) * CHANNELS, add(load(fine, own), load(coarse, wider)))


@kernel
def _in_context(fine: np.ndarray, coarse: np.ndarray, weights: np.ndarray) -> None:
    padded = np.zeros((fine.shape[0] + 2, fine.shape[1] + 2, CHANNELS), F)
    merge(fine, coarse, padded)
    convolve(padded, weights, 0.0, fine)


@kernel
def _coarser(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    padded = pool(cells)
    out = np.empty((padded.shape[0] - 2, padded.shape[1] - 2, CHANNELS), F)
    convolve(padded, weights, 0.0, out)
    return out


@kernel
def infer(cells: np.ndarray, pointwise: np.ndarray, spatial: np.ndarray) -> None:
    """The whole network, in place: from each cell's features to the coefficients of its pixels' log-odds.

    `pointwise` holds the three 1x1 layers; `spatial` the 3x3 layers, DEPTH on the way down and the rest on the way up.
    """
    convolve(cells, pointwise[0], 0.0, cells)
    half = _coarser(cells, spatial[0])
    quarter = _coarser(half, spatial[1])
    eighth = _coarser(quarter, spatial[2])
    _in_context(eighth, _coarser(eighth, spatial[3]), spatial[DEPTH])
    _in_context(quarter, eighth, spatial[DEPTH + 1])
    _in_context(half, quarter, spatial[DEPTH + 2])
    merge(cells, half, cells)
    convolve(cells, pointwise[1], 0.0, cells)
    convolve(cells, pointwise[2], -np.inf, cells)
