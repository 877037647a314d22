"""Meshes of machine parts, in millimetres, and pictures of them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fasteig.core.backends import COMPILED
from fasteig.core.geometry import unit
from fasteig.core.packed import is_valid, validity
from fasteig.io.meshes import Part
from fasteig.kernels.layout import unpacked
from fasteig.meshes.camera import Camera
from fasteig.meshes.mesh import mesh_of, solid_of
from fasteig.meshes.rendering import render
from fasteig.meshes.rotations import upright

Triangles = tuple[np.ndarray, np.ndarray]

PARTS = "bracket", "gear", "bolt", "mug", "crank", "bearing"
ANGLES = np.arange(96) * math.tau / 96
AMBIENT, LAMP = 0.45, np.array([0.3, -0.35, -0.45])  # in the camera's axes, and as long as it is strong


def _ring(outer: np.ndarray | float, inner: np.ndarray | float, low: float, high: float) -> Triangles:
    """The solid between two outlines, given by their radii at ANGLES, from one height to another."""
    loops = [(outer, low), (outer, high), (inner, high), (inner, low)]
    points = [np.column_stack([r * np.cos(ANGLES), r * np.sin(ANGLES), np.full(len(ANGLES), z)]) for r, z in loops]
    here = np.arange(4 * len(ANGLES)).reshape(4, -1)
    a, b, c, d = (np.roll(here, shift, (0, 1)).ravel() for shift in ((0, 0), (0, -1), (-1, -1), (-1, 0)))
    return np.concatenate(points), np.concatenate([np.column_stack([a, b, c]), np.column_stack([a, c, d])])


def _polygon(sides: int, across: float) -> np.ndarray:
    """The radii of a regular polygon that measures `across` between its flats."""
    return across / 2 / np.cos((ANGLES + math.pi / sides) % (math.tau / sides) - math.pi / sides)


def _placed(
    part: Triangles, at: tuple[float, ...], axis: str = "z", stretch: tuple[float, float] = (1, 1)
) -> Triangles:
    return part[0] * (*stretch, 1) @ upright(axis) + at, part[1]


def _pieces(name: str) -> list[Triangles]:
    if name == "bracket":
        return [
            *(_placed(_ring(_polygon(4, 40), hole, 0, 8), (x, 0, 0)) for x, hole in ((0, 9), (40, 6))),
            _placed(_ring(_polygon(4, 40), 11, 0, 8), (-28, 0, 28), "x", (1, 1.4)),
            _placed(_ring(_polygon(4, 16), 0, 0, 6), (-12, 14, 16), "y"),
        ]
    if name == "gear":
        return [_ring(42 + (9 * np.cos(12 * ANGLES)).clip(-5, 5), 16, 0, 12), _ring(18, _polygon(4, 16), 0, 26)]
    if name == "bolt":
        return [_ring(_polygon(6, 36), 0, 0, 14), _ring(22, 0, 14, 18), _ring(11, 0, 18, 86)]
    if name == "mug":
        return [_ring(36, 32, 0, 84), _ring(32, 0, 0, 5), _placed(_ring(26, 18, -6, 6), (52, 0, 44), "y", (1.1, 0.8))]
    if name == "crank":
        ends = _ring(22, 12, 0, 22), _placed(_ring(13, 0, 0, 12), (70, 0, 0)), _placed(_ring(7, 0, 12, 48), (70, 0, 0))
        return [*ends, _placed(_ring(_polygon(4, 20), 0, 0, 10), (38, 0, 0), "z", (2.2, 1))]
    feet = (_placed(_ring(_polygon(4, 30), 6, 0, 10), (x, 0, 0)) for x in (-40, 40))
    block = _placed(_ring(_polygon(4, 30), 0, 0, 14), (0, 0, 0), "z", (5 / 3, 1))
    return [*feet, block, _placed(_ring(28, 17, -12, 12), (0, 0, 32), "y")]


def part_mesh(name: str = "bracket") -> Triangles:
    """The mesh of a machine part, about 100 mm across, standing on z = 0.

    Parameters
    ----------
    name : {"bracket", "gear", "bolt", "mug", "crank", "bearing"}
        The gear, the bolt and the bearing are symmetric.

    Returns
    -------
    vertices : (n, 3) ndarray
    faces : (m, 3) ndarray

    Examples
    --------
    >>> vertices, faces = part_mesh("bolt")
    >>> float(vertices[:, 2].max())
    86.0
    """
    if name not in PARTS:
        raise ValueError(f"name={name!r} is unknown; use one of {', '.join(map(repr, PARTS))}")
    pieces = _pieces(name)
    starts = np.cumsum([0, *(len(points) for points, _ in pieces)])
    return np.concatenate([points for points, _ in pieces]), np.concatenate(
        [f + n for (_, f), n in zip(pieces, starts)]
    )


def draw_part(
    frame: ArrayLike,
    mesh: Triangles,
    camera: Camera,
    rotation: ArrayLike,
    translation: ArrayLike,
    colour: tuple[int, int, int] = (200, 120, 40),
) -> tuple[np.ndarray, np.ndarray]:
    """A copy of a frame with a mesh drawn on it, in one paint.

    Parameters
    ----------
    frame : (h, w, 3) array_like
        RGB, from 0 to 255.
    mesh : (vertices, faces)
    camera : Camera
    rotation, translation : (3, 3) and (3,) array_like
        From the mesh to the camera.
    colour : (int, int, int)

    Returns
    -------
    frame : (h, w, 3) ndarray of uint8
    mask : (h, w) ndarray of bool

    Examples
    --------
    >>> camera = Camera([[300, 0, 80], [0, 300, 60], [0, 0, 1]])
    >>> frame, mask = draw_part(np.zeros((120, 160, 3)), part_mesh("gear"), camera, np.eye(3), (0, 0, 400))
    >>> bool(mask[60, 100]), bool(mask[60, 80])
    (True, False)
    """
    backdrop, turn = np.asarray(frame, np.float32), np.asarray(rotation, np.float64)
    solid = solid_of(mesh_of([Part(*mesh)], "the mesh"), "the mesh")
    points = (solid.points * solid.radius + solid.centre) @ turn.T + np.asarray(translation)
    surface = solid.surface._replace(colours=np.full_like(solid.surface.colours, colour))
    light = np.array([AMBIENT, *LAMP @ turn, *-unit(points.mean(axis=0)) @ turn])
    [drawn], _ = render(camera.project(points), points[:, 2], [surface], light, backdrop.shape[:2], COMPILED)
    blended = backdrop * (1 - validity(drawn) / np.float32(255))[..., None] + unpacked(drawn)[..., :3]
    return np.rint(blended).clip(0, 255).astype(np.uint8), is_valid(drawn)
