"""From a frame to rough poses: the templates that match best, cell by cell."""

import math
from typing import NamedTuple

import numpy as np

from fasteig.core.cache import cached_property
from fasteig.core.geometry import rescaled
from fasteig.core.pyramid import Pyramid
from fasteig.detection.schedule import Schedule
from fasteig.kernels.contours import AREA_PLANE, EDGE_PLANES, FULL_RESPONSE, OUTLINE_PLANES, TILE

from . import parameters as p
from .camera import Camera
from .paint import histogram_of, posterior_of
from .rotations import toward
from .templates import Band, Prepared

LEAST_SIDE = 4  # pixels of a level that is read


def levels_of(frame: Pyramid) -> int:
    return max((min(frame.height, frame.width) // LEAST_SIDE).bit_length(), 1)


class Evidence:
    """What all meshes read of a frame. Each part is made on first use."""

    def __init__(self, frame: Pyramid, origin: tuple[int, int]) -> None:
        self.frame, self.origin, self._edgels = frame, origin, dict[int, np.ndarray]()

    def edgels(self, level: int) -> np.ndarray:
        if level not in self._edgels:
            self._edgels[level] = self.frame.backend.orientations.find_edgels(self.frame.packed(level))
        return self._edgels[level]

    @cached_property
    def histogram(self) -> np.ndarray:
        return histogram_of(self.frame.packed(min(1, levels_of(self.frame) - 1)))


class Responses(NamedTuple):
    band: Band
    planes: np.ndarray
    corner: float  # the frame's x and y at the first cell

    @property
    def shape(self) -> np.ndarray:
        """In tiles."""
        return (np.array(self.planes.shape[1:]) - 2 * self.band.templates.margin) // TILE

    def tiles(self, chosen: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.argwhere(chosen) * TILE, np.int32)

    def about_tiles(self, plane: np.ndarray) -> np.ndarray:
        """The mean response in a window twice as wide as each tile."""
        down, across = (
            np.abs(np.arange(size) - self.band.templates.margin - (np.arange(count)[:, None] + 0.5) * TILE + 0.5) < TILE
            for size, count in zip(plane.shape, self.shape)
        )
        return down @ plane.astype(np.float32) @ across.T / (4 * TILE**2 * FULL_RESPONSE)


class Candidates(NamedTuple):
    scores: np.ndarray
    templates: np.ndarray
    pixels: np.ndarray  # (n, 2), in the whole frame
    radii: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Candidates":
        return Candidates(*(column[chosen] for column in self))


def _best_first(parts: list[Candidates]) -> Candidates:
    joined = Candidates(*map(np.concatenate, zip(*parts)))
    return joined.take(np.argsort(-joined.scores.astype(int), kind="stable"))


class Proposer:
    """For one mesh in one frame."""

    def __init__(self, mesh: Prepared, evidence: Evidence, camera: Camera, schedule: Schedule) -> None:
        self.mesh, self.evidence, self.camera, self.schedule = mesh, evidence, camera, schedule
        self.kernels = evidence.frame.backend.orientations
        self.posterior = posterior_of(mesh.density, evidence.histogram)
        self.responses = schedule.map(self._responses, mesh.bands[::-1], 0.2)

    def _responses(self, band: Band) -> Responses:
        frame = self.evidence.frame
        level = min(max(math.floor(math.log2(band.cell / p.CELL_PIXELS)), 0), levels_of(frame) - 1)
        planes = self.kernels.response_planes(
            self.evidence.edgels(level),
            frame.packed(level),
            self.posterior,
            band.cell / 2**level,
            band.templates.margin,
        )
        return Responses(band, planes, rescaled(0, 2**level))

    def match(self, responses: Responses, tiles: np.ndarray, groups: int = 1) -> tuple[np.ndarray, np.ndarray]:
        return self.kernels.best_templates(responses.planes, tiles, *responses.band.templates, groups)

    def _candidates(
        self, responses: Responses, scores: np.ndarray, templates: np.ndarray, corners: np.ndarray, cells: np.ndarray
    ) -> Candidates:
        """At `cells` of the tiles that have those `corners`."""
        positions = corners[:, ::-1] + np.column_stack([cells % TILE, cells // TILE])
        pixels = positions * responses.band.cell + responses.corner + self.evidence.origin
        return Candidates(scores, templates, pixels, np.full(len(scores), responses.band.radius))

    def everywhere(self) -> Candidates:
        """The best few cells of each tile, each with its best template."""

        def of_band(responses: Responses) -> Candidates:
            planes = responses.planes
            if len(self.posterior):
                tiles = responses.tiles(responses.about_tiles(planes[AREA_PLANE]) > p.LEAST_PAINT)
            else:
                edges = planes[EDGE_PLANES:OUTLINE_PLANES].sum(axis=0, dtype=np.uint8)
                tiles = responses.tiles(responses.about_tiles(edges) > p.LEAST_EDGES)
            scores, templates = (each[:, 0] for each in self.match(responses, tiles))
            cells = np.argpartition(scores, -p.PER_TILE, axis=1)[:, -p.PER_TILE :]
            tile, rank = np.nonzero(np.take_along_axis(scores, cells, 1) > 0)
            at = tile, cells[tile, rank]
            return self._candidates(responses, scores[at], templates[at], tiles[tile], at[1])

        return _best_first(self.schedule.map(of_band, self.responses, 0.6))

    def around(self, pixel: np.ndarray, radius: float) -> Candidates:
        """The best template of each view, near a pixel of the whole frame and at about that size."""
        parts = []
        for responses in sorted(self.responses, key=lambda each: abs(math.log(each.band.radius / radius)))[:3]:
            cell = (pixel - self.evidence.origin - responses.corner)[::-1] / responses.band.cell - (TILE - 1) / 2
            tiles = np.rint(cell).clip(0, (responses.shape - 1) * TILE).astype(np.int32)[None]
            scores, templates = (each[0] for each in self.match(responses, tiles, len(self.mesh.rotations)))
            at = np.arange(len(scores)), scores.argmax(axis=1)
            parts.append(self._candidates(responses, scores[at], templates[at], tiles, at[1]))
        return _best_first(parts)

    def maps(self) -> dict[str, np.ndarray]:
        """What this stage sees, a value per cell, in the band with the best score."""

        def of_band(responses: Responses) -> dict[str, np.ndarray]:
            scores = self.match(responses, responses.tiles(np.ones(responses.shape)))[0]
            scores = np.block([list(row) for row in scores.reshape(*responses.shape, TILE, TILE)])
            margin = responses.band.templates.margin
            planes = responses.planes[:, margin : margin + scores.shape[0], margin : margin + scores.shape[1]]
            edges, area = planes[EDGE_PLANES:].max(axis=0), planes[AREA_PLANE]
            return {"edges": edges, "colour likelihood": area, "coarse score": scores.clip(0)}

        return max(map(of_band, self.responses), key=lambda each: each["coarse score"].max())

    def poses(self, candidates: Candidates) -> np.ndarray:
        """(n, 3, 4), from the mesh, centred and of radius 1, to the camera."""
        rays = self.camera.rays(candidates.pixels)
        rotations = toward(rays) @ self.mesh.rotations.reshape(-1, 3, 3)[candidates.templates]
        centres = rays * (self.camera.magnification(rays) / candidates.radii)[:, None]
        return np.concatenate([rotations, centres[..., None]], axis=2)
