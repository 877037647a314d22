"""The layers of the small U-Net that judges cells. Maps are float32 (rows, columns, CHANNELS)."""

import numpy as np

from .constants import CHANNELS, DEPTH
from .jit import kernel
from .lanes import add, larger, load, multiply_add, store

F = np.float32
BLOCK = 5  # cells whose sums stay in registers together, in each of two rows


@kernel
def convolve(cells: np.ndarray, weights: np.ndarray, floor: float, out: np.ndarray) -> None:
    """Correlate with a square window, wherever it fits, and raise the result to `floor`.

    `weights` has a row for each input of the window, in reading order, and then the bias.
    """
    rows, columns, _ = out.shape
    side, pitch = cells.shape[1] - columns + 1, cells.shape[1] * CHANNELS
    run, floors = side * CHANNELS, np.full(CHANNELS, floor, F)
    bias, least = load(weights, side * run * CHANNELS), load(floors, 0)
    for y in range(0, rows, 2):
        down = min(1, rows - 1 - y)
        for x in range(0, columns, BLOCK):
            last = (columns - 1 - x) * CHANNELS  # a block that overhangs repeats the last cell
            x1, x2, x3, x4 = (
                min(CHANNELS, last),
                min(2 * CHANNELS, last),
                min(3 * CHANNELS, last),
                min(4 * CHANNELS, last),
            )
            a0 = a1 = a2 = a3 = a4 = b0 = b1 = b2 = b3 = b4 = bias
            for line in range(side):
                start = (y + line) * pitch + x * CHANNELS
                for k in range(run):
                    w, a = load(weights, (line * run + k) * CHANNELS), start + k
                    b = a + down * pitch
                    a0, b0 = multiply_add(cells, a, w, a0), multiply_add(cells, b, w, b0)
                    a1, b1 = multiply_add(cells, a + x1, w, a1), multiply_add(cells, b + x1, w, b1)
                    a2, b2 = multiply_add(cells, a + x2, w, a2), multiply_add(cells, b + x2, w, b2)
                    a3, b3 = multiply_add(cells, a + x3, w, a3), multiply_add(cells, b + x3, w, b3)
                    a4, b4 = multiply_add(cells, a + x4, w, a4), multiply_add(cells, b + x4, w, b4)
            a = (y * columns + x) * CHANNELS
            b = a + down * columns * CHANNELS
            store(out, a, larger(a0, least))
            store(out, a + x1, larger(a1, least))
            store(out, a + x2, larger(a2, least))
            store(out, a + x3, larger(a3, least))
            store(out, a + x4, larger(a4, least))
            store(out, b, larger(b0, least))
            store(out, b + x1, larger(b1, least))
            store(out, b + x2, larger(b2, least))
            store(out, b + x3, larger(b3, least))
            store(out, b + x4, larger(b4, least))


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
