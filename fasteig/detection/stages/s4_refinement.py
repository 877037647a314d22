"""Refine candidates' positions, scales and angles on their edges, and compare them with their views."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasteig.core.geometry import rescaled
from fasteig.detection.templates.band import Band
from fasteig.detection.templates.geometry import Geometry
from fasteig.detection.weights import Weights
from fasteig.kernels.layout import (
    APPEARANCE,
    DETAIL_FIT,
    FIT,
    LIGHT,
    LIGHT_SIZE,
    LINK_MERITS,
    LOGIT,
    MERIT,
    VIEW,
    WORKING,
    State,
)
from fasteig.kernels.records import Table
from fasteig.kernels.tuning import Views
from fasteig.objects.appearance import Placement

from .s1_features import Features


class Fit(NamedTuple):
    state: State
    merit: float  # against the other views at its position
    logit: float
    light: list[float]


def _fit(values: list[float], at: int) -> Fit:
    state = values[at], values[at + 1], values[at + 2], values[at + 3]
    return Fit(state, values[at + MERIT], values[at + LOGIT], values[at + LIGHT : at + LIGHT + LIGHT_SIZE])


class Hypothesis:
    """One row of a table. Until it has been verified, its fit in `detail` is the `working` one."""

    __slots__ = ("band", "detail", "disc", "link_merits", "placement", "row", "table", "view", "working")

    def __init__(self, band: Band, table: Table, row: int) -> None:
        values, geometry = table.fits[row].tolist(), band.geometry
        self.band, self.table, self.row, self.view = band, table, row, int(values[VIEW])
        self.working = self.detail = _fit(values, FIT)
        if values[DETAIL_FIT:LINK_MERITS] != values[FIT:DETAIL_FIT]:
            self.detail = _fit(values, DETAIL_FIT)
        self.link_merits: list[float] = values[LINK_MERITS:]
        x, y, _, _ = self.placement = placement_of(self.working.state, geometry)  # that of its support
        self.disc = x, y, geometry.radius * self.working.state[2] * 2**geometry.level  # it holds the object

    @property
    def features(self) -> np.ndarray:
        """FINAL_FEATURES, without the relation to others."""
        return self.table.features[self.row]

    @property
    def context(self) -> np.ndarray:
        return self.table.features[self.row, APPEARANCE:WORKING]

    @property
    def final_placement(self) -> Placement:
        return placement_of(self.detail.state, self.band.geometry)


def hypotheses_of(band: Band, table: Table) -> list[Hypothesis]:
    return [Hypothesis(band, table, row) for row in range(len(table.fits))]


def placement_of(state: Sequence[float], geometry: Geometry) -> Placement:
    """In the frame's own pixels."""
    step = 2**geometry.level
    return Placement(rescaled(state[0], step), rescaled(state[1], step), state[2] * geometry.nominal, state[3])


class Refiner:
    """Makes hypotheses in one frame, whose overall light is `light`."""

    def __init__(self, features: Features, light: np.ndarray, weights: Weights) -> None:
        self.features, self.frame, self.light, self.weights = features, features.frame, light, weights
        self.networks = weights.merit.coefficients, weights.working.coefficients, weights.final.coefficients

    def __call__(self, band: Band, starts: np.ndarray, contexts: np.ndarray, rounds: int = Views.rounds) -> Table:
        """At the working size, from each (view, x, y, scale, radians) and its CONTEXT_FEATURES."""
        examine = self.frame.backend.hypotheses.examine
        return examine(band.bound, self.frame, self.light, self.networks, starts, contexts, rounds)
