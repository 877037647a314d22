"""Probes: the edge points that stand for a view, sorted into the leaves of a quadtree."""

from functools import lru_cache

import numpy as np
from scipy import ndimage as ndi

from fasteig.core.backends import Backend
from fasteig.core.packed import COLOUR_BITS, as_validity, is_fully_valid
from fasteig.core.runs import in_runs
from fasteig.detection import parameters as p
from fasteig.kernels import layout as rows
from fasteig.kernels.layout import ANCHORS, LEAVES, PROBES, unpacked
from fasteig.kernels.records import Nodes

from .views import ViewStack, eroded, silhouette


def probes_of(stack: ViewStack, backend: Backend) -> tuple[np.ndarray, Nodes, Nodes]:
    """Edge probes (n, EDGE_ROWS, PROBES) about each view's centre, then the quadrants and the leaves of its quadtree.

    The first are calibrated, for the refinement; those of the nodes lie on their own pixels.
    """
    edges, *nodes = in_runs(lambda run: _probes_and_anchors(stack.part(run), backend), stack.packed.shape)
    return edges, Nodes(*(each[..., 1 :: LEAVES // rows.QUADRANTS].copy() for each in nodes)), Nodes(*nodes)


def _probes_and_anchors(stack: ViewStack, backend: Backend) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    on_pixels = _edge_probes(stack)
    edges = calibrated(on_pixels, stack.packed, backend)
    positions = edges[:, rows.X] + 1j * edges[:, rows.Y] + np.complex64(complex(*stack.middle))
    normals = edges[:, rows.NORMAL_X] + 1j * edges[:, rows.NORMAL_Y]
    on_core = stack.packed & COLOUR_BITS | as_validity(stack.core)

    def sampled(points: np.ndarray) -> np.ndarray:
        return backend.pixels.remap(on_core, points.real.copy(), points.imag.copy()).transpose(1, 0, 2)

    for side, colour, sign in ((rows.INNER_SIDE, rows.INNER_COLOUR, -2), (rows.OUTER_SIDE, rows.OUTER_COLOUR, 2)):
        values = sampled(positions + sign * normals)
        edges[:, colour], edges[:, side] = values[:, :3], values[:, 3] > p.ON_OBJECT
    # Nothing is known outside an outline, so those rows hold the object's colour just inside it.
    on_outline = edges[:, rows.ON_OUTLINE, None] > 0
    edges[:, rows.INNER_SIDE] *= ~on_outline[:, 0]
    np.copyto(edges[:, rows.INNER_COLOUR], sampled(positions + normals)[:, :3], where=on_outline)
    edges[:, rows.SIGNED] *= edges[:, rows.INNER_SIDE] * edges[:, rows.OUTER_SIDE]

    # A leaf's anchors are the inner points nearest to its edges, which keeps them clear of the outline.
    inside = eroded(stack.core)
    inside = _sample_evenly(
        np.where(inside.any(axis=(1, 2), keepdims=True), inside, stack.core) + np.float32(1e-9), 128
    )
    distances = np.abs(positions[:, 1 :: PROBES // ANCHORS, None] - inside[:, None])
    points = np.take_along_axis(inside, distances.argmin(axis=2), 1)
    anchors = np.empty((len(edges), rows.ANCHOR_ROWS, ANCHORS), np.float32)
    anchors[:, rows.X], anchors[:, rows.Y] = points.real - stack.middle[0], points.imag - stack.middle[1]
    # The frame's colours are read at half size, where a thin part is mixed with its backdrop.
    blurred = np.mean(
        [sampled(points + offset) for offset in (0.7 + 0.7j, 0.7 - 0.7j, -0.7 + 0.7j, -0.7 - 0.7j)], axis=0
    )
    anchors[:, rows.COLOUR], anchors[:, rows.KNOWN] = blurred[:, :3], blurred[:, 3] > p.ON_OBJECT
    on_pixels[:, rows.WEIGHT :] = edges[:, rows.WEIGHT :]
    return edges, on_pixels[:, : rows.MATCH_ROWS], anchors


def calibrated(edges: np.ndarray, pictures: np.ndarray, backend: Backend, least_valid: float = -1) -> np.ndarray:
    """Probes moved to where the refinement finds their edges in their own views, so that its bias cancels.

    Inner ones whose two sides are not valid by more than `least_valid` are dropped.
    """
    colours = edges[:, rows.INNER_COLOUR].copy()
    edges, state = edges.copy(), ((pictures.shape[2] - 1) / 2, (pictures.shape[1] - 1) / 2, 1.0, 0.0)
    on_outline = edges[:, rows.ON_OUTLINE] > 0

    def move(pictures: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
        found = np.array(
            [backend.refine.refine(*view, state, (1, 1), (0, 0), 0, 1)[1] for view in zip(pictures, edges)]
        )
        offsets = found[:, rows.OFFSET] * (np.abs(found[:, rows.OFFSET]) < limit)
        edges[:, rows.X : rows.Y + 1] += offsets[:, None] * edges[:, rows.NORMAL_X : rows.NORMAL_Y + 1]
        return found[:, [rows.STEP, rows.VALID]].swapaxes(0, 1)

    if on_outline.any():
        edges[:, rows.INNER_COLOUR] = 255
        move(silhouette(pictures), p.OUTLINE_REACH * on_outline)
        edges[:, rows.INNER_COLOUR] = colours
    move(pictures, np.where(on_outline, p.OUTLINE_EDGE_REACH, p.EDGE_REACH))
    steps, valid = move(pictures, p.LAST_REACH)
    edges[:, rows.CONTRAST] = steps * ~on_outline
    edges[:, rows.WEIGHT] *= on_outline | ((steps > 0) & (valid > least_valid))
    return edges


def _edge_probes(stack: ViewStack) -> np.ndarray:
    inner = eroded(is_fully_valid(stack.packed))
    slopes = np.where(inner, stack.slopes, stack.outline * np.float32(p.OUTLINE_CONTRAST))
    strength = np.abs(slopes)
    # Inner edges must peak in the picture itself, not merely where the mask cuts a slope off.
    ridges = _ridges(stack.slopes, inner, p.LEAST_RIDGE) | _ridges(stack.outline, ~inner, p.LEAST_OUTLINE_RIDGE)
    density = np.full(ridges.shape, 1e-12, np.float32)
    density[ridges] = (
        np.where(inner[ridges], 1, p.OUTLINE_PREFERENCE) / (1 + (p.FAINT_SLOPE / strength[ridges]) ** 2) ** 2
    )
    density[ridges] *= _rarities(slopes[ridges], density[ridges], np.nonzero(ridges)[0], len(ridges))
    positions = _in_leaves(_sample_evenly(density, PROBES))
    at = np.arange(len(positions))[:, None], positions.imag.astype(int), positions.real.astype(int)
    angle = np.angle(slopes[at])
    edges = np.zeros((len(positions), rows.EDGE_ROWS, PROBES), np.float32)
    edges[:, rows.X], edges[:, rows.Y] = positions.real - stack.middle[0], positions.imag - stack.middle[1]
    edges[:, rows.NORMAL_X], edges[:, rows.NORMAL_Y] = np.cos(angle), np.sin(angle)
    edges[:, rows.DIRECTION] = angle * (128 / np.pi)
    edges[:, rows.WEIGHT] = np.clip(strength[at] / p.FULL_WEIGHT_SLOPE, p.LEAST_WEIGHT, 1) * ridges[at]
    inward = at[0], at[1] + np.rint(np.sin(angle)).astype(int), at[2] + np.rint(np.cos(angle)).astype(int)
    edges[:, rows.INNER_COLOUR] = unpacked(stack.packed.take(np.ravel_multi_index(inward, inner.shape, "clip")))[
        ..., :3
    ].swapaxes(1, 2)
    edges[:, rows.SIGNED], edges[:, rows.ON_OUTLINE] = stack.signed[at] & inner[at], ~inner[at]
    return edges


def _rarities(slopes: np.ndarray, weights: np.ndarray, views: np.ndarray, count: int) -> np.ndarray:
    """A factor for each edge that evens out its view's orientations: one long line does not fix a position."""
    bins = np.rint(np.angle(slopes) / np.pi * p.ORIENTATION_BINS).astype(int) % p.ORIENTATION_BINS
    totals = np.bincount(views * p.ORIENTATION_BINS + bins, weights, count * p.ORIENTATION_BINS).reshape(count, -1)
    totals = ndi.convolve1d(totals.astype(float), [0.25, 0.5, 0.25], mode="wrap")
    totals /= totals.mean(axis=1, keepdims=True) + 1e-9
    return (totals[views, bins] + p.RAREST_ORIENTATION) ** -p.ORIENTATION_EVENING


def _ridges(slopes: np.ndarray, where: np.ndarray, least: float) -> np.ndarray:
    """Where the gradient is larger than at both neighbours along it."""
    strength = np.abs(slopes).ravel()
    at = np.flatnonzero((strength > least) & where.ravel())
    unit = slopes.ravel()[at] / strength[at] * 1.3
    step = np.rint(unit.imag).astype(int) * slopes.shape[2] + np.rint(unit.real).astype(int)
    result = np.zeros(slopes.size, bool)
    result[at] = (strength[at] >= strength[at - np.abs(step)]) & (strength[at] > strength[at + np.abs(step)])
    return result.reshape(slopes.shape)


@lru_cache(maxsize=1)
def _z_curve(height: int, width: int) -> np.ndarray:
    bits = np.arange(12)
    spaced = ((np.arange(max(height, width))[:, None] >> bits & 1) << 2 * bits).sum(axis=1)
    return np.argsort(spaced[:width] | spaced[:height, None] << 1, axis=None)


def _sample_evenly(density: np.ndarray, count: int) -> np.ndarray:
    """(n, count) pixels, as x + iy, spread evenly in proportion to (n, h, w) `density`."""
    width, order = density.shape[2], _z_curve(*density.shape[1:])
    totals = density.reshape(len(density), -1).take(order, axis=1).cumsum(axis=1, dtype=np.float64)
    chosen = order[[np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]) for total in totals]]
    return (chosen % width + 1j * (chosen // width)).astype(np.complex64)


def _in_leaves(positions: np.ndarray) -> np.ndarray:
    """Order (n, m) positions so that each run of m / LEAVES is a leaf: nodes split at their longer side's median."""
    for depth in range(LEAVES.bit_length() - 1):
        nodes = positions.reshape(len(positions), 2**depth, -1)
        wide = nodes.real.var(axis=2, keepdims=True) > nodes.imag.var(axis=2, keepdims=True)
        order = np.where(wide, nodes.real, nodes.imag).argsort(axis=2, kind="stable")
        positions = np.take_along_axis(nodes, order, 2).reshape(positions.shape)
    return positions
