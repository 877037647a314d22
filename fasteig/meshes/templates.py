"""All that a search derives from a mesh and a camera: its probes, and templates of them for each view and roll."""

import math
from typing import NamedTuple

import numpy as np

from fasteig.core.backends import Backend
from fasteig.detection.request import Target
from fasteig.detection.templates.geometry import Range
from fasteig.kernels import contours as rows
from fasteig.kernels.contours import FULL_RESPONSE, ORIENTATIONS, TILE
from fasteig.kernels.records import Contours

from . import parameters as p
from .camera import Camera
from .contours import contours_of, greyed
from .model import PREVIEW_SCALE, MeshModel
from .paint import density_of, white_of
from .rotations import rotation_about, viewpoints

UNIT_GAIN, MOST_GAIN = 20, 32  # of a template's score, which must fit 16 bits


class Templates(NamedTuple):
    """As `best_templates` takes them. The rolls of a view lie together."""

    offsets: np.ndarray
    scaling: np.ndarray
    margin: int


class Band(NamedTuple):
    """One size of the mesh in the frame."""

    radius: float  # pixels of the frame
    cell: float  # likewise
    templates: Templates


class Prepared(NamedTuple):
    model: MeshModel
    target: Target
    contours: Contours
    lengths: np.ndarray  # of each view's edges, in radii
    rotations: np.ndarray  # (views, rolls, 3, 3), of the templates
    bands: list[Band]
    colour: bool  # False if the frames are grey
    density: np.ndarray | None  # of its paint, by colour bin
    white: float  # the level of its brightest parts; 0 without paint

    def for_grey_frames(self) -> "Prepared":
        contours = greyed(self.contours)
        density, white = _paint(contours)
        return self._replace(contours=contours, colour=False, density=density, white=white)


def _paint(contours: Contours) -> tuple[np.ndarray | None, float]:
    return (density_of(contours), white_of(contours)) if contours.painted else (None, 0.0)


def _frame_size(camera: Camera) -> np.ndarray:
    return np.array(camera.size or 2 * np.abs(camera.matrix[:2, 2]) + 1, float)


def scales_at(model: MeshModel, camera: Camera, distances: Range) -> Range:
    """The sizes against its preview that the mesh can have anywhere in the frame, with its origin that far away."""
    (near, far), radius, size = distances, model.solid.radius, _frame_size(camera)
    focal, offset = math.sqrt(np.linalg.det(camera.matrix)), float(np.linalg.norm(model.solid.centre))
    about = f"distances={distances!r} makes {model.name!r}, which is {2 * radius:.4g} across in its own units,"
    advice = "give distances in the mesh's units, and narrow them"
    if (smallest := 2 * radius * focal / max(far, offset - far)) < p.SMALLEST_DIAMETER:
        raise ValueError(f"{about} a speck of {smallest:.2g} pixels, under {p.SMALLEST_DIAMETER}; {advice}")
    if (largest := 2 * radius * focal / max(near, offset - far)) > p.LARGEST_DIAMETER * max(*size, focal):
        raise ValueError(f"{about} {largest:.0f} pixels across, which more than fills the frame; {advice}")
    # The centre may lie on either side of the origin.
    near = max(
        near - offset, offset - far, p.NEAREST_CENTRE * radius, min(near, 2 * radius * focal / max(*size, focal))
    )
    far = max(min(far + offset, 2 * radius * focal / p.SMALLEST_DIAMETER), near)
    pixels = size * [(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.5, 0.9)]
    stretch = (camera.magnification(camera.rays(pixels)) / focal).clip(1 / p.MOST_STRETCH, p.MOST_STRETCH)
    factor = radius * focal / PREVIEW_SCALE
    return factor * min(float(stretch.min()), 1) / far, factor * float(stretch.max()) / near


def _templates(
    contours: Contours, lengths: np.ndarray, rotations: np.ndarray, distance: float, radius: float
) -> Templates:
    """With `radius` cells to the mesh's radius."""
    views, count = (rotations[:, 0, 2] @ contours.sights).argmax(axis=1), p.EDGE_PROBES + p.AREA_PROBES
    ranks = np.arange(1, rows.PROBES + 1) * np.where(contours.edges[views, rows.ON_OUTLINE], 1, p.INNER_THINNING)
    chosen = np.argsort(ranks, axis=1, kind="stable")[:, None, None, :count]
    edges, surface = (
        np.take_along_axis(contours.edges[views, None], chosen, 3),
        contours.surface[views, None, :, : p.AREA_PROBES],
    )

    def cells(probes: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(rotations @ probes[..., rows.POINT, :], -2, 0)
        return (x + 1j * y) * (radius * distance / (distance + z))

    x, y, _ = np.moveaxis(rotations @ edges[..., rows.DIRECTION, :], -2, 0)
    turns = np.rint(np.arctan2(-x, y) * (ORIENTATIONS / math.pi)).astype(int)
    signed = (edges[..., rows.ON_OUTLINE, :] > 0) & contours.painted
    planes = np.where(signed, rows.OUTLINE_PLANES + turns % (2 * ORIENTATIONS), rows.EDGE_PLANES + turns % ORIENTATIONS)
    positions, areas = cells(edges), cells(surface)
    # The last edge probes give way to those of the area.
    clear = np.abs(areas[:, :1, :, None] - positions[:, :1, None]).min(axis=3) > p.AREA_CLEARANCE * (
        not contours.painted
    )
    np.copyto(positions[..., p.EDGE_PROBES :], areas, where=clear)
    np.copyto(planes[..., p.EDGE_PROBES :], rows.AREA_PLANE, where=clear)
    x, y = np.rint([positions.real, positions.imag]).astype(int)
    side = 2 * (margin := int(np.abs([x, y]).max())) + 1
    offsets = ((planes * side + x + margin) * (side + TILE - 1) + y + margin) * TILE
    gains = (UNIT_GAIN * (lengths[views] / np.median(lengths)) ** p.LENGTH_EXPONENT).clip(1, MOST_GAIN)
    scaling = np.column_stack([np.full(len(views), p.CHANCE[contours.painted] * FULL_RESPONSE * count), gains])
    return Templates(
        np.sort(offsets.reshape(-1, count)).astype(np.int32),
        np.rint(scaling).astype(np.int16).repeat(rotations.shape[1], axis=0),
        margin,
    )


def _middles(low: float, high: float, step: float) -> np.ndarray:
    """Of the fewest equal intervals that are no longer than about `step`."""
    count = max(math.ceil((high - low) / step - 0.2), 1)
    return low + (high - low) * (np.arange(count) + 0.5) / count


def prepare(model: MeshModel, target: Target, focal: float, backend: Backend) -> Prepared:
    low, high = np.log(target.scales)
    radii = np.exp(_middles(low, high, math.log(p.SCALE_STEP))) * PREVIEW_SCALE
    distance = max(focal / math.sqrt(radii[0] * radii[-1]), p.NEAREST_CENTRE)
    views = viewpoints(model.up, model.elevations, p.VIEW_STEP)
    contours, lengths = contours_of(model.name, model.solid, views, distance, backend)
    rolls = rotation_about(_middles(*target.angles, math.radians(p.ROLL_STEP))[:, None] * [0, 0, -1])
    span = math.degrees(target.angles[1] - target.angles[0])
    rotations = rolls @ viewpoints(model.up, model.elevations, p.TEMPLATE_STEP, span)[:, None]
    points = contours.edges[:, rows.POINT]
    squares = (points**2).sum(axis=1) - np.einsum("vcn,cv->vn", points, contours.sights) ** 2
    usual = min(p.EXTENT / math.sqrt(np.average(squares, weights=contours.edges[:, rows.ON_OUTLINE])), p.LONGEST_RADIUS)
    sizes = [min(usual, radius / p.SMALLEST_CELL) for radius in radii.tolist()]
    templates = {size: _templates(contours, lengths, rotations, distance, size) for size in set(sizes)}
    bands = [Band(radius, radius / size, templates[size]) for radius, size in zip(radii.tolist(), sizes)]
    return Prepared(model, target, contours, lengths, rotations, bands, True, *_paint(contours))
