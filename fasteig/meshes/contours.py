"""The probes that stand for a mesh: for each view, points in space on its edges and on its surface."""

from typing import NamedTuple

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.geometry import unit
from fasteig.kernels import contours as rows
from fasteig.kernels.contours import PROBES, SECTORS
from fasteig.kernels.layout import unpacked
from fasteig.kernels.records import Contours, Surface

from . import parameters as p
from .mesh import UNPAINTED, Solid
from .rendering import FLAT_LIGHT, coded_normals, render, seen_from
from .rotations import rotation_about

# Reversed bits: any first power of two is spread evenly, and a probe's sector is its number modulo SECTORS.
ORDER = np.array([int(f"{n:0{PROBES.bit_length() - 1}b}"[::-1], 2) for n in range(PROBES)])
BACK_FACING = 0.2  # a normal that points further from the camera belongs to a triangle that is wound the other way
TOUCHING = 0.4  # pixels inside an edge, where its depth is read
SIDE = 1.5  # pixels from an edge, where the surfaces that meet there are read


class View(NamedTuple):
    """A rendering, whose pixel (0, 0) lies at `corner` from the mesh's centre."""

    alpha: np.ndarray
    normals: np.ndarray  # (3, h, w), in the camera's axes
    albedo: np.ndarray  # (3, h, w)
    nearness: np.ndarray  # of each sample, two by two to a pixel: the centre's depth over its own, or 0
    nearest: np.ndarray  # and the greatest of that around each pixel
    corner: np.ndarray


def _view(solid: Solid, coded: Surface, rotation: np.ndarray, distance: float, backend: Backend) -> View:
    pixels, depths, corner, shape = seen_from(solid, rotation, distance, p.VIEW_SCALE)
    surfaces = [coded, solid.surface] if solid.painted else [coded]
    pictures, nearness = render(pixels, depths / np.float32(distance), surfaces, FLAT_LIGHT, shape, backend)
    planes = unpacked(np.array(pictures)).transpose(0, 3, 1, 2).astype(np.float32, order="C")
    (codes, *colours), alpha = planes[:, :3] * (255 / np.maximum(planes[0, 3], 1)), planes[0, 3] / 255
    normals = np.tensordot(rotation.astype(np.float32) / 127, codes - 128, 1) * (alpha > 0)
    normals *= -1 if normals[2].sum() > 0 else 1
    normals *= np.where(normals[2] > BACK_FACING, np.float32(-1), np.float32(1))
    albedo = colours[0] if solid.painted else np.broadcast_to(np.float32(UNPAINTED), normals.shape)
    nearest = np.maximum(nearness[::2], nearness[1::2])
    return View(alpha, normals, albedo, nearness, _spread(np.maximum(nearest[:, ::2], nearest[:, 1::2])), corner)


def _spread(values: np.ndarray) -> np.ndarray:
    """The maximum of each 3x3 window, but at the border."""
    result = values.copy()
    columns = np.maximum(np.maximum(values[:-2], values[2:]), values[1:-1])
    result[1:-1, 1:-1] = np.maximum(np.maximum(columns[:, :-2], columns[:, 2:]), columns[:, 1:-1])
    return result


def _gradients(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (n, h, w) planes, smoothed. As products of matrices, which beat filters at this size."""

    def filters(size: int) -> tuple[np.ndarray, np.ndarray]:
        offsets = np.arange(1 - size, size, dtype=np.float32)
        smooth = np.exp(-0.5 * np.minimum(offsets**2 / p.SMOOTHING**2, 50)) * (np.abs(offsets) < 3)
        at = np.arange(size) - np.arange(size)[:, None] + size - 1
        return (smooth / smooth.sum())[at], (smooth * offsets / (smooth @ offsets**2))[at]

    (down, slope_down), (across, slope_across) = map(filters, planes.shape[1:])
    return down @ planes @ slope_across.T, slope_down @ planes @ across.T


def _ridges(dx: np.ndarray, dy: np.ndarray, where: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
    """Edges to a fraction of a pixel: positions and normals as x + iy, slopes, and the length that each stands for."""
    xx, yy, width = (dx * dx).sum(axis=0).ravel(), (dy * dy).sum(axis=0).ravel(), where.shape[1]
    slopes = np.sqrt(xx + yy)
    at = np.flatnonzero((slopes > least) & where.ravel())
    step = np.where(xx[at] > yy[at], 1, width)
    before, here, after = (slopes.take(at + n * step, mode="clip") for n in (-1, 0, 1))
    at, step, before, here, after = (
        each[(here > before) & (here >= after)] for each in (at, step, before, here, after)
    )
    gradients = dx.reshape(len(dx), -1)[:, at] + 1j * dy.reshape(len(dy), -1)[:, at]
    normals = np.exp(0.5j * np.angle((gradients**2).sum(axis=0)))
    normals *= np.where((gradients[0] * normals.conj()).real < 0, -1, 1)
    shifts = 0.5 * (after - before) / (2 * here - before - after) * np.where(step == 1, 1, 1j)
    lengths = 1 / np.maximum(np.abs(normals.real), np.abs(normals.imag))
    return at % width + 1j * (at // width) + shifts, normals, here, lengths


def _evenly(positions: np.ndarray, density: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The numbers of PROBES of the `positions`, in proportion to their `density`, in sectors about its centre."""
    order = np.argsort(np.angle(positions - density @ positions / density.sum()))
    sectors = ((density[order].cumsum() - density[order] / 2) * (SECTORS / density.sum())).astype(int)
    order = order[np.lexsort((kinds[order], sectors))]
    return order[np.searchsorted(density[order].cumsum(), (ORDER + 0.5) / PROBES * density.sum())]


def _at(planes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    height, width = planes.shape[-2:]
    y, x = np.clip(positions.imag + 0.5, 0, height - 1), np.clip(positions.real + 0.5, 0, width - 1)
    return planes[..., y.astype(int), x.astype(int)]


def _lifted(view: View, positions: np.ndarray, nearness: np.ndarray, distance: float) -> np.ndarray:
    """(3, n) in the camera's axes, about the mesh's centre."""
    depths = 1 / np.where(nearness > 0, nearness, 1)
    across = (positions + complex(*view.corner)) * depths / p.VIEW_SCALE
    return np.array([across.real, across.imag, (depths - 1) * distance])


def _probes(view: View, painted: bool, distance: float) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Those of the edges and of the surface, in the camera's axes, and the length of the edges in radii."""
    inside = ~_spread(view.alpha < 1)
    planes = [view.alpha[None], view.normals, view.nearest[None] * np.float32(distance / p.DEPTH_STEP)]
    dx, dy = _gradients(np.concatenate(planes + [view.albedo / np.float32(p.ALBEDO_STEP * 3**0.5)] * painted))
    core = ~_spread(~inside)
    outline = _ridges(dx[:1], dy[:1], ~inside, p.FAINT_EDGE)
    inner = _ridges(dx[1:], dy[1:], core, p.FAINT_EDGE)
    if not len(outline[0]):
        return None
    positions, normals, slopes, lengths = map(np.concatenate, zip(outline, inner))
    on_outline = np.arange(len(positions)) < len(outline[0])
    strengths = np.where(on_outline, 1, 1 / (1 + (p.FAIR_EDGE / slopes) ** 4))
    density = lengths * strengths * np.where(on_outline, 1, p.INNER_PREFERENCE)
    allowed = density[on_outline].sum() * p.MOST_INNER / (1 - p.MOST_INNER)
    density[~on_outline] *= allowed / max(density[~on_outline].sum(), allowed)

    y, x = np.nonzero(view.alpha >= view.alpha.max())
    spots = (x + 1j * y)[_evenly(x + 1j * y, 0.01 + 0.1 * inside[y, x] + core[y, x], 0 * x)]
    # Within a sector they are ordered by angle alone, so their distances from the centre are as good as random.
    surface = np.empty((rows.SURFACE_ROWS, PROBES), np.float32)
    surface[rows.POINT] = _lifted(view, spots, _at(view.nearness, 2 * spots), distance)
    surface[rows.DIRECTION], surface[rows.ALBEDO] = _at(view.normals, spots), _at(view.albedo, spots)
    surface[rows.WEIGHT] = np.abs(spots[:, None] - positions[strengths > 0.5]).min(axis=1) > p.CLEARANCE

    chosen = _evenly(positions, density, on_outline)
    positions, normals, on_outline = positions[chosen], normals[chosen], on_outline[chosen]
    # An edge belongs to the nearer of the surfaces that meet there.
    nearness = _at(view.nearness, 2 * (positions + TOUCHING * normals) + 0.5 + 0.5j) * on_outline
    edges = np.empty((rows.EDGE_ROWS, PROBES), np.float32)
    edges[rows.POINT] = _lifted(view, positions, np.where(nearness, nearness, _at(view.nearest, positions)), distance)
    edges[rows.DIRECTION] = -normals.imag, normals.real, 0 * normals.real
    sides = positions + SIDE * normals * [[1], [-1]]
    sides = np.where(_at(view.alpha, sides) > 0, sides, positions)
    albedo, facing = _at(view.albedo, sides), np.concatenate([np.ones((1, 2, PROBES)), _at(view.normals, sides)])
    edges[rows.ALBEDO], edges[rows.WEIGHT], edges[rows.ON_OUTLINE] = albedo[:, 0], 1, on_outline
    edges[rows.SHADING_STEP] = -np.diff(albedo.mean(axis=0) * facing, axis=1)[:, 0]
    return edges, surface, float(density.sum()) / p.VIEW_SCALE


def contours_of(
    name: str, solid: Solid, rotations: np.ndarray, distance: float, backend: Backend
) -> tuple[Contours, np.ndarray]:
    """Seen from `distance` radii; and the length of each view's edges. A sheet has no view that is edge on."""
    coded, found = coded_normals(solid.surface, solid.surface.normals), []
    for rotation in rotation_about(np.array([0, 0, p.VIEW_ROLL])) @ rotations:
        if probes := _probes(_view(solid, coded, rotation, distance, backend), solid.painted, distance):
            edges, surface, _ = probes
            for vectors in (
                *(own[span] for own in (edges, surface) for span in (rows.POINT, rows.DIRECTION)),
                edges[rows.SHADING_STEP][1:],
            ):
                vectors[:] = rotation.T @ vectors
            found.append((rotation[2], *probes))
    if not found:
        raise ValueError(f"the mesh {name!r} shows no outline from the elevations given; is a stray part far away?")
    sights, edges, surface, lengths = map(np.array, zip(*found))
    return Contours(unit(sights).T.astype(np.float32, order="C"), edges, surface, solid.painted), lengths


def greyed(contours: Contours) -> Contours:
    edges, surface = contours.edges.copy(), contours.surface.copy()
    for probes in (edges, surface):
        probes[:, rows.ALBEDO] = probes[:, rows.ALBEDO].mean(axis=1, keepdims=True)
    return contours._replace(edges=edges, surface=surface)
