"""Pictures of a mesh: its preview, and the mesh as a camera sees it."""

import math

import numpy as np

from fasteig.core.backends import COMPILED, Backend
from fasteig.core.images import bounds
from fasteig.core.packed import is_valid, validity
from fasteig.kernels.layout import unpacked
from fasteig.kernels.records import Surface
from fasteig.objects.model import ObjectModel

from .mesh import Solid

RIM = 4  # pixels around a view
AMBIENT, STRENGTH = 0.55, 0.5
CAMERA_LIGHT = np.array([-0.35, -0.6, -0.72])  # in the camera's axes: from above and a little to the left
FLAT_LIGHT = np.array([1.0, 0, 0, 0, 0, 0, 0])
DARK = 90  # levels: a darker mesh is drawn on white


def render(
    pixels: np.ndarray,
    depths: np.ndarray,
    surfaces: list[Surface],
    light: np.ndarray,
    shape: tuple[int, int],
    backend: Backend,
) -> tuple[list[np.ndarray], np.ndarray]:
    """A picture for each of the `surfaces`, which share their faces; and the inverse depths of their samples.

    The vertices lie at `pixels` (n, 2). The pictures are packed pixels on black, of four samples each.
    """
    points = np.empty((len(pixels), 3), np.float32)
    points[:, :2], points[:, 2] = 2 * pixels + 0.5, np.divide(1, depths, out=np.zeros_like(depths), where=depths > 0)
    owners, nearness = backend.render.rasterise(points, surfaces[0].faces, 2 * shape[0], 2 * shape[1])
    shaded = (backend.render.shade(points, owners, surface, light.astype(np.float32)) for surface in surfaces)
    return [backend.pixels.halve(packed) for packed in shaded], nearness


def model_of(name: str, pictures: list[np.ndarray], colour: bool, corners: list[tuple[int, int]]) -> ObjectModel:
    """Of packed `pictures`, which were cut from larger ones at those corners."""
    views = tuple(unpacked(picture)[..., : 3 if colour else 1].copy() for picture in pictures)
    masks = tuple(validity(picture) >= min(validity(picture).max(), 128) for picture in pictures)
    crops = np.array([[[1.0, 0, -left], [0, 1, -top]] for left, top in corners])
    return ObjectModel(name, views, masks, crops, None, np.array([np.inf]), None)


def coded_normals(surface: Surface, normals: np.ndarray) -> Surface:
    """With its corners' `normals` as colours, 127 levels to the unit about 128."""
    return surface._replace(colours=(normals * 127 + 128.5).astype(np.uint8), uv=surface.uv[:0])


def seen_from(
    solid: Solid, rotation: np.ndarray, distance: float, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, int]]:
    """From `distance` radii, with `scale` pixels to the radius.

    The vertices' pixels and depths, the picture's corner from the mesh's centre, and its shape.
    """
    x, y, z = rotation.astype(np.float32) @ solid.points.T
    z += np.float32(distance)
    pixels = np.array([x, y]) * (np.float32(scale * distance) / z)
    corner = np.floor(pixels.min(axis=1)) - RIM
    width, height = (np.ceil(pixels.max(axis=1)) + RIM + 1 - corner).astype(int).tolist()
    return (pixels - corner[:, None]).T, z, corner, (height, width)


def preview_of(name: str, solid: Solid, rotations: np.ndarray, distance: float, scale: float) -> ObjectModel:
    """Shaded views, whose crops lead from pixels about the mesh's centre."""
    pictures, corners = [], []
    on_white = solid.surface.colours.max(axis=2).mean() * unpacked(solid.surface.texture)[..., :3].mean() < 255 * DARK
    for rotation in rotations:
        pixels, depths, (left, top), shape = seen_from(solid, rotation, distance, scale)
        light = np.array([AMBIENT, *STRENGTH * CAMERA_LIGHT @ rotation, *-rotation[2]])
        [picture], _ = render(pixels, depths, [solid.surface], light, shape, COMPILED)
        if not is_valid(picture).any() or math.prod(np.subtract(*np.reshape(bounds(is_valid(picture)), (2, 2)))) < 9:
            continue  # a sheet, edge on
        pictures.append(picture + (255 - validity(picture)) * np.uint32(0x010101) if on_white else picture)
        corners.append((int(left), int(top)))
    if not pictures:
        raise ValueError(
            f"the mesh {name!r} shows next to nothing from the elevations given; is a stray part far away?"
        )
    return model_of(name, pictures, solid.painted, corners)
