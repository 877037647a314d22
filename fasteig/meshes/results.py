"""A mesh at a pose: as a match, and as the detection that users get."""

import math
from typing import NamedTuple

import numpy as np

from fasteig.core.cache import cached_property
from fasteig.core.geometry import rescaled
from fasteig.core.images import Encoding
from fasteig.core.packed import VALIDITY_BITS, is_fully_valid, validity
from fasteig.core.pyramid import Pyramid
from fasteig.kernels.layout import unpacked
from fasteig.objects.appearance import Appearance, Box, Placement
from fasteig.objects.match import Match
from fasteig.objects.results import Detection
from fasteig.subspace.least_squares import geman_mcclure, reweighted_fit

from .camera import Camera
from .model import PREVIEW_SCALE, MeshModel
from .rendering import FLAT_LIGHT, RIM, coded_normals, model_of, render
from .rotations import nearest_rotation, toward, upright

LARGEST_DRAWING = 1024  # pixels across: a larger object is rendered smaller, and enlarged
LIGHT_SAMPLES, LIGHT_ROUNDS = 1500, 4
LIGHT_TOLERANCE, PAINT_TOLERANCE = 18, 0.12  # grey levels; and chroma over brightness, in the first round
STIFFNESS = np.array([1e-4] + [2e-3] * 3 + [3e-2] * 5, np.float32)  # of the nine harmonics, against all the samples


class PosedMesh(NamedTuple):
    """What stands for an `Appearance` in the match of a mesh. It knows its place in the whole frame by itself."""

    model: MeshModel
    camera: Camera
    pose: np.ndarray  # (3, 4): from the mesh, centred and of radius 1, to the camera
    gains: list[float]  # of each channel, against its own colours; for a mesh without paint, they give its colour
    view: int = 0

    def box(self, placement: Placement | None = None) -> Box:
        pixels = self.camera.project(self.model.solid.hull @ self.pose[:, :3].T + self.pose[:, 3]) + 0.5
        (left, top), (right, bottom) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
        return left, top, right, bottom

    def placement(self, origin: tuple[int, int]) -> Placement:
        """The pixel of its centre from `origin`, its size against the preview, and its roll."""
        centre, distance = self.pose[:, 3], math.hypot(*self.pose[:, 3])
        (x, y), focal = self.camera.project(centre).tolist(), self.camera.matrix[0, 0]
        across, down, _ = toward(centre / distance).T @ self.pose[:, :3] @ upright(self.model.up)[2]
        return Placement(x - origin[0], y - origin[1], focal / (distance * PREVIEW_SCALE), math.atan2(-across, -down))

    def after(self, last: "PosedMesh", keep: float) -> "PosedMesh":
        """Of its equal poses the one nearest to `last`, with a fraction of that one's rotation and distance kept."""
        pose = self.model.symmetry.nearest(self.pose, last.pose[:, :3])
        if keep:
            rotation = nearest_rotation(pose[:, :3] + keep * (last.pose[:, :3] - pose[:, :3]))
            centre = pose[:, 3] * (np.linalg.norm(last.pose[:, 3]) / np.linalg.norm(pose[:, 3])) ** keep
            pose = np.column_stack([rotation, centre])
        return self._replace(pose=pose)


def _harmonics(normals: np.ndarray) -> np.ndarray:
    """The nine spherical harmonics (9, ...) that span the shading of a matt surface, without their factors."""
    x, y, z = normals
    return np.array([np.ones_like(x), x, y, z, x * y, y * z, z * x, x * x - y * y, z * z - np.float32(1 / 3)])


class MeshDetection(Detection):
    """The detection of a mesh. What concerns pixels comes from the mesh, rendered at its pose on first use."""

    def __init__(self, match: Match, frame: Pyramid, origin: tuple[int, int], encoding: Encoding, signed: bool) -> None:
        super().__init__(match, frame, origin, encoding, signed)
        assert isinstance(match.appearance, PosedMesh)
        self._posed, solid = match.appearance, match.appearance.model.solid
        self.rotation = self._posed.pose[:, :3].copy()
        self.translation = self._posed.pose[:, 3] * solid.radius - self.rotation @ solid.centre

    @property
    def axes(self) -> np.ndarray:
        return self._posed.camera.project(self._posed.pose[:, 3] + np.eye(4, 3, -1) @ self._posed.pose[:, :3].T)

    @cached_property
    def _shown(self) -> tuple[Appearance, Placement]:
        (model, camera, pose, _, _), (x0, y0, x1, y1) = self._posed, self.box
        zoom = min(LARGEST_DRAWING / max(x1 - x0, y1 - y0, 1), 1)
        left, top = math.floor(x0 * zoom) - RIM, math.floor(y0 * zoom) - RIM
        shape = math.ceil(y1 * zoom) + RIM - top, math.ceil(x1 * zoom) + RIM - left
        points, surface = model.solid.points @ pose[:, :3].T + pose[:, 3], model.solid.surface
        pixels = (camera.project(points) + 0.5) * zoom - 0.5 - (left, top)
        normals = surface.normals @ pose[:, :3].T.astype(np.float32)
        normals *= -np.sign(np.einsum("mkc,mc->m", normals, points[surface.faces[:, 0]]))[:, None, None]
        coded = coded_normals(surface, normals)
        paint, facing = render(pixels, points[:, 2], [surface, coded], FLAT_LIGHT, shape, self._backend)[0]
        rows, columns = self.slices
        matrix = np.array(
            [
                [1 / zoom, 0, rescaled(left, 1 / zoom) - columns.start],
                [0, 1 / zoom, rescaled(top, 1 / zoom) - rows.start],
            ]
        )
        seen = self._backend.pixels.warp(self._packed(), matrix[None], *shape)[0] if self._pixels.size else 0 * paint
        drawn = model_of(self.name, [self._lit(paint, facing, seen)], True, [(left, top)])
        x, y = ((drawn.centres[0] + (left, top) + 0.5) / zoom - 0.5).tolist()
        return Appearance.of_view(drawn, 0, self._pixels.shape[2] > 1, self._backend), Placement(x, y, 1 / zoom, 0)

    def _lit(self, paint: np.ndarray, facing: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The `paint` under the light that makes it most like what is `seen`, by iterative masked least squares."""
        cover = np.maximum(validity(paint), 1).astype(np.float32)[..., None] / 255
        albedo, normals = (unpacked(each)[..., :3] / cover for each in (paint, facing))
        albedo = albedo if self._pixels.shape[2] > 1 else albedo.mean(axis=2, keepdims=True).repeat(3, axis=2)
        harmonics = _harmonics((normals.transpose(2, 0, 1) - 128) / 127)
        start = albedo * np.array(self._posed.gains, np.float32)
        at = np.flatnonzero(is_fully_valid(paint) & is_fully_valid(seen))
        at = at[:: 1 + len(at) // LIGHT_SAMPLES]
        own, target = start.reshape(-1, 3)[at].T + 1, unpacked(seen.ravel()[at])[:, :3].T.astype(np.float32)
        basis = np.zeros((12, 3, len(at)), np.float32)  # the shading, and a gain for each channel
        basis[:9], basis[[9, 10, 11], [0, 1, 2]] = harmonics.reshape(9, 1, -1)[..., at] * own, own / 2
        hues = [(each + 25) / (each.mean(axis=0) + 25) for each in (own, target)]
        doubt = ((hues[0] - hues[1]) ** 2).sum(axis=0) / PAINT_TOLERANCE**2 + np.log(
            (target.mean(axis=0) + 25) / (own.mean(axis=0) + 25)
        ) ** 2 * 4

        def weigh(residuals: np.ndarray) -> np.ndarray:
            return np.tile(geman_mcclure((residuals.reshape(3, -1) ** 2).mean(axis=0) / LIGHT_TOLERANCE**2), 3)

        ridge = np.append(STIFFNESS, STIFFNESS[1:4]) * float((own**2).sum()) / 3 + 1
        first = np.tile(LIGHT_TOLERANCE * np.sqrt(doubt), 3)
        fit = reweighted_fit(
            basis.reshape(12, -1), (target - own).ravel(), weigh, LIGHT_ROUNDS, self._backend, ridge, first
        )
        lit = paint & VALIDITY_BITS
        unpacked(lit)[..., :3] = (start * (1 + np.tensordot(fit[:9], harmonics, 1)[..., None] + fit[9:] / 2)).clip(
            0, 255
        )
        return lit
