"""Slide the eigenimages over the frame, and take the peaks of the best score on the manifold."""

from typing import NamedTuple

import numpy as np

from fasteig.detection import parameters as p
from fasteig.detection.schedule import Schedule
from fasteig.detection.templates.eigenspace import CoarseSpace
from fasteig.detection.templates.geometry import Geometry
from fasteig.subspace.projections import Tile

from .s1_features import Features


class Peaks(NamedTuple):
    """Best first."""

    scores: np.ndarray
    positions: np.ndarray  # int32 (n, 2): x and y at the band's level
    points: np.ndarray  # (n, k), in the eigenspace


class CoarseSearch:
    def __init__(self, space: CoarseSpace, geometry: Geometry, colour: bool, features: Features) -> None:
        self.space, self.geometry, self.features, self.backend = space, geometry, features, features.backend
        self.harmonics = features.edges(geometry.level, geometry.pool)[1]
        _, rows, columns = self.harmonics.shape
        bins, common = features.colour_bins(geometry.level, geometry.pool, colour)
        self.likelihood = self.backend.features.colour_likelihood(bins, space.colours, common, rows, columns)
        self.tiles = [tile for tile in space.basis.tiles((rows, columns)) if self._is_visible(tile)]

    def _is_visible(self, tile: Tile) -> bool:
        """Whether anything that the tile reads is not ignored."""
        if (ignore := self.features.frame.ignore) is None:
            return True
        stride = self.geometry.pool << self.geometry.level
        rows, columns = (
            slice(max(span.start - side // 2, 0) * stride, (span.stop + side // 2) * stride, stride // 2)
            for span, side in zip((tile.rows, tile.columns), self.space.basis.window)
        )
        return not ignore[rows, columns].all()

    def _scores(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        geometry, measure = self.geometry, self.backend.measure
        spectrum = self.features.spectrum(geometry.level, geometry.pool, tile, self.likelihood)
        projections = self.space.basis.project_tile(spectrum, tile)
        lengths = np.zeros((projections.shape[1], projections.shape[2] // 2), np.float32)
        mean = measure.add_squares(projections, lengths)
        # Where the object fills the frame there is no clutter to stand out from.
        filled = lengths.size * geometry.pool**2 < 4 * geometry.size**2
        least = max(p.NOTHING**2, 0 if filled else self.space.least_length * mean)
        return measure.manifold_scores(projections, lengths, least, self.space.centres), projections

    def _tile_peaks(self, tile: Tile) -> tuple[np.ndarray, ...]:
        scores, projections = self._scores(tile)
        room = scores.size * (self.geometry.pool / self.geometry.size) ** 2
        count = p.SPARE_PEAKS + int(p.MOST_PEAKS_PER_OBJECT * room)
        return self.backend.measure.best_peaks(scores, projections, count, tile.columns.start, tile.rows.start)

    def peaks(self, schedule: Schedule) -> Peaks:
        basis, pool = self.space.basis, self.geometry.pool
        if not self.tiles:
            return Peaks(np.zeros(0, np.float32), np.zeros((0, 2), np.int32), np.zeros((0, basis.size), np.float32))
        if len(self.tiles) == 1:
            scores, cells, coefficients = self._tile_peaks(self.tiles[0])
        else:
            basis.spectra(self.tiles[0].shape)  # once, before the threads all want them
            scores, cells, coefficients = map(np.concatenate, zip(*schedule.map(self._tile_peaks, self.tiles)))
            order = np.argsort(-scores, kind="stable")
            scores, cells, coefficients = scores[order], cells[order], coefficients[order]
        return Peaks(scores, cells * pool + (pool // 2 - 1), coefficients)

    def maps(self) -> dict[str, np.ndarray]:
        """What this stage sees, a value per coarse cell."""
        scores = np.zeros_like(self.likelihood)
        for tile in self.tiles:
            scores[tile.rows, tile.columns] = self._scores(tile)[0]
        edges = np.linalg.norm(self.harmonics, axis=0)
        return {"edges": edges, "colour likelihood": self.likelihood, "coarse score": scores}
