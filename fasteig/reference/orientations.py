import numpy as np

from fasteig.kernels.contours import COLOUR_BINS, FULL_RESPONSE, ORIENTATIONS, TILE
from fasteig.kernels.tuning import Orientations as K

from .pixels import channels


def colour_bins(colours: np.ndarray) -> np.ndarray:
    """Of (3, ...) levels."""
    return np.ravel_multi_index(tuple(colours.astype(int) * COLOUR_BINS // 256), (COLOUR_BINS,) * 3, "clip")


def _nearest(planes: np.ndarray, at: np.ndarray) -> np.ndarray:
    y, x = np.clip(at.imag + 0.5, 0, planes.shape[1] - 1), np.clip(at.real + 0.5, 0, planes.shape[2] - 1)
    return planes[:, y.astype(int), x.astype(int)]


def find_edgels(packed: np.ndarray) -> np.ndarray:
    if min(packed.shape) < 3:
        return np.zeros((0, 6), np.float32)
    planes = channels(packed)
    across, down = planes[:3, :, 2:] - planes[:3, :, :-2], planes[:3, 2:] - planes[:3, :-2]
    gradients = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    gradients = gradients + 1j * (down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:])
    energy = np.pad((gradients * gradients.conj()).real.sum(axis=0) / 48, 1) * (planes[3] == 255)
    tensor = np.pad((gradients**2).sum(axis=0), 1)
    ridges = [(energy > np.roll(energy, 1, axis)) & (energy >= np.roll(energy, -1, axis)) for axis in (1, 0)]
    y, x = np.nonzero((energy > K.least_step**2) & np.where(tensor.real > 0, *ridges))
    angles = np.where(tensor[y, x], np.angle(tensor[y, x] + 0j) / 2 % np.pi, np.pi / 4)
    normals, half = np.exp(1j * angles), K.half_step + K.relative_step * planes[:3, y, x].mean(axis=0)
    weights = energy[y, x] / (energy[y, x] + half**2) / np.maximum(np.abs(normals.real), normals.imag)
    sides = (colour_bins(_nearest(planes[:3], x + 1j * y + side * normals)) for side in (K.side, -K.side))
    return np.column_stack([x, y, angles * ORIENTATIONS / np.pi, weights, *sides]).astype(np.float32)


def response_planes(
    edgels: np.ndarray, packed: np.ndarray, posterior: np.ndarray, cell: float, margin: int
) -> np.ndarray:
    rows, columns = (int(np.float32(side - 1) / np.float32(cell)) + 1 for side in packed.shape)
    x, y, turns, weights = edgels[:, :4].T.astype(float) / [[cell], [cell], [1], [cell]]

    def pooled(turns: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
        sums, at = np.zeros((count, rows + 2, columns + 2)), np.array([turns, y, np.minimum(x, columns - 0.01)])
        for corner in np.ndindex(2, 2, 2):
            k, row, column = whole = at.astype(int) + np.array(corner)[:, None]
            np.add.at(sums, (k % count, row, column), weights * (1 - np.abs(whole - at)).prod(axis=0))
        return sums[:, :rows, :columns]

    def responses(sums: np.ndarray) -> np.ndarray:
        lengths = sums + K.neighbours * (np.roll(sums, 1, 0) + np.roll(sums, -1, 0))
        return np.minimum(K.gain * lengths / (lengths + K.half_length + K.clutter * total), 1)

    total, planes = pooled(turns, weights, 1)[0], channels(packed)
    centres = (np.arange(columns) + 1j * np.arange(rows)[:, None]) * cell
    if len(posterior):
        sides, corners = posterior[edgels[:, 4:].T.astype(int)], np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) * cell / 4
        area = posterior[colour_bins(_nearest(planes[:3], centres[..., None] + corners))].mean(axis=2)
        signed = weights * (K.unlike_inside + sides) * (1 - K.alike_outside * sides[::-1])
        outline = np.sum([pooled(turns + n * ORIENTATIONS, signed[n], 2 * ORIENTATIONS) for n in (0, 1)], axis=0)
        edges = [pooled(turns, weights * (K.unlike_inside + sides.min(axis=0)), ORIENTATIONS), outline]
    else:
        area, edges = K.flat_length / (K.flat_length + total), [pooled(turns, weights, ORIENTATIONS)]
    result = np.concatenate([area * (_nearest(planes[3:], centres) == 255), *map(responses, edges)])
    margins = (0, 0), (margin, margin + -rows % TILE), (margin, margin + -columns % TILE)
    return np.pad(FULL_RESPONSE * result + 0.5, margins).astype(np.uint8)


def best_templates(
    planes: np.ndarray, tiles: np.ndarray, offsets: np.ndarray, scaling: np.ndarray, margin: int, groups: int
) -> tuple[np.ndarray, np.ndarray]:
    plane, x, y = np.unravel_index(offsets // TILE, (len(planes), 2 * margin + 1, 2 * margin + TILE))
    windows = np.lib.stride_tricks.sliding_window_view(planes, (TILE, TILE), (1, 2))
    result = np.empty((2, len(tiles), groups, TILE * TILE), np.int16)
    for n, (top, left) in enumerate(tiles):
        sums = windows[plane, top + y, left + x].sum(axis=1, dtype=np.int16).reshape(len(offsets), -1)
        scores = ((sums - scaling[:, :1]) * scaling[:, 1:]).reshape(groups, -1, TILE * TILE)
        result[:, n] = scores.max(axis=1), scores.argmax(axis=1) + np.arange(groups)[:, None] * scores.shape[1]
    return result[0], result[1]
