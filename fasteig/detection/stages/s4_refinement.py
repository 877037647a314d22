"""Refine candidates' positions, scales and angles on their edges, and compare them with their views."""

from collections.abc import Sequence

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


class Hypothesis:
    """One row of a table. Until it has been verified, its fit in full detail is the one at the working size.

    It holds nothing but plain numbers, since a tray has thousands and the garbage collector visits every container.
    """

    __slots__ = ("band", "final_logit", "logit", "row", "table", "values", "view")

    def __init__(self, band: Band, table: Table, row: int, values: Sequence[float]) -> None:
        """`values` are the row's fits."""
        self.band, self.table, self.row, self.values = band, table, row, tuple(values)
        self.view, self.logit, self.final_logit = int(values[VIEW]), values[FIT + LOGIT], values[DETAIL_FIT + LOGIT]

    def moved_to(self, final_state: State) -> "Hypothesis":
        values = *self.values[:DETAIL_FIT], *final_state, *self.values[DETAIL_FIT + MERIT :]
        return Hypothesis(self.band, self.table, self.row, values)

    @property
    def merit(self) -> float:
        """Against the other views at its position."""
        return self.values[FIT + MERIT]

    @property
    def link_merits(self) -> Sequence[float]:
        return self.values[LINK_MERITS:]

    @property
    def state(self) -> State:
        return self.values[FIT], self.values[FIT + 1], self.values[FIT + 2], self.values[FIT + 3]

    @property
    def final_state(self) -> State:
        x, y, scale, radians = self.values[DETAIL_FIT : DETAIL_FIT + MERIT]
        return x, y, scale, radians

    @property
    def light(self) -> Sequence[float]:
        return self.values[FIT + LIGHT : DETAIL_FIT]

    @property
    def final_light(self) -> Sequence[float]:
        return self.values[DETAIL_FIT + LIGHT : LINK_MERITS]

    @property
    def placement(self) -> Placement:
        """That of its support."""
        return placement_of(self.state, self.band.geometry)

    @property
    def features(self) -> np.ndarray:
        """FINAL_FEATURES, without the relation to others."""
        return self.table.features[self.row]

    @property
    def context(self) -> np.ndarray:
        return self.table.features[self.row, APPEARANCE:WORKING]

    @property
    def final_placement(self) -> Placement:
        return placement_of(self.final_state, self.band.geometry)


def hypotheses_of(band: Band, table: Table) -> list[Hypothesis]:
    return [Hypothesis(band, table, row, values) for row, values in enumerate(table.fits.tolist())]


def placement_of(state: Sequence[float], geometry: Geometry) -> Placement:
    """In the frame's own pixels."""
    (x, y, scale, radians), step = state, 1 << geometry.level
    return Placement(rescaled(x, step), rescaled(y, step), scale * geometry.nominal, radians)


class Refiner:
    """Makes hypotheses in one frame, whose overall light is `light`."""

    def __init__(self, features: Features, light: np.ndarray, weights: Weights) -> None:
        self.features, self.frame, self.light, self.weights = features, features.frame, light, weights
        self.networks = weights.merit.coefficients, weights.working.coefficients, weights.final.coefficients

    def __call__(self, band: Band, starts: np.ndarray, contexts: np.ndarray, rounds: int = Views.rounds) -> Table:
        """At the working size, from each (view, x, y, scale, radians) and its CONTEXT_FEATURES."""
        examine = self.frame.backend.hypotheses.examine
        return examine(band.bound, self.frame, self.light, self.networks, starts, contexts, rounds)
