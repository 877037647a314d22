"""Bands of scales, and the size at which each is searched."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fasteig.detection import parameters as p
from fasteig.objects.model import ObjectModel

Range = tuple[float, float]


class Geometry(NamedTuple):
    """Scales inside a band are relative to `nominal`; lengths are pixels of the frame's pyramid at `level`."""

    nominal: float
    scales: Range
    scale_limits: Range  # how far the refinement may go: into the next band, but not beyond all of them
    angles: Range  # radians
    level: int
    pool: int  # pixels in a coarse cell
    size: float  # the object's typical side
    radius: float  # from its centre to its furthest point

    @property
    def zoom(self) -> float:
        """The working size over that of the training views."""
        return self.nominal / 2**self.level

    @property
    def full_turn(self) -> bool:
        return self.angles[1] - self.angles[0] > math.tau - 1e-6

    @property
    def rotates(self) -> bool:
        return self.angles[1] > self.angles[0]

    @property
    def angle_limits(self) -> Range:
        return (-math.inf, math.inf) if self.full_turn else self.angles


def geometries_of(model: ObjectModel, scales: Range, angles: Range) -> list[Geometry]:
    """Split a range of scales evenly into bands."""
    count = max(1, math.ceil(math.log(scales[1] / scales[0]) / math.log(p.WIDEST_BAND)))
    limits = [scales[0], *np.geomspace(*scales, count + 1)[1:-1].tolist(), scales[1]]
    size, radius = typical_size(model), max(float(np.hypot(*outline.T).max()) for outline in model.outlines) + 0.5
    longest = model.sizes.max() / (p.LONGEST_ROTATING_SIDE if angles[1] > angles[0] else p.LONGEST_SIDE)
    geometries = []
    for low, high in pairwise(limits):
        middle = math.sqrt(low * high)
        nominal = 1.0 if low <= 1 <= high and 1 / p.UNIT_SCALE_REACH < middle < p.UNIT_SCALE_REACH else middle
        coarse = max(1, int(math.log2(middle * size / p.FEWEST_CELLS)))
        level = max(coarse - 2, math.ceil(math.log2(middle * longest)), 0)
        zoom, pool = nominal / 2**level, 4 if coarse > 1 else 2
        reach = max(low / p.BAND_OVERLAP, scales[0]) / nominal, min(high * p.BAND_OVERLAP, scales[1]) / nominal
        geometries.append(
            Geometry(nominal, (low / nominal, high / nominal), reach, angles, level, pool, size * zoom, radius * zoom)
        )
    return geometries


def typical_size(model: ObjectModel) -> float:
    """The side of a square between the area of the mask and that of its box."""
    areas = np.array([np.count_nonzero(mask) for mask in model.masks]) * model.sizes.prod(axis=1, dtype=float)
    return float(np.median(areas)) ** 0.25
