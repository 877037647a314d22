"""From scored poses to distinct objects."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fasteig.kernels.contours import POINT
from fasteig.reference.hypotheses import logits

from . import parameters as p
from .refinement import Hypotheses, PoseRefiner, at_same_position


class Posed(NamedTuple):
    """One object."""

    refiner: PoseRefiner
    pose: np.ndarray
    logit: float  # of the best pose at its position
    confidence: float  # the log-odds that it is there
    gains: np.ndarray
    support: np.ndarray  # x + iy on the plane at depth 1: the probes of its surface that show its paint

    @property
    def centre(self) -> complex:
        return complex(*self.pose[:2, 3]) / self.pose[2, 3]


def posed_of(refiner: PoseRefiner, found: Hypotheses, row: int, logit: float) -> Posed:
    pose = found.poses[row]
    points = refiner.mesh.contours.surface[found.views[row], POINT][:, found.alike[row] > p.ALIKE]
    x, y, z = pose[:, :3] @ points + pose[:, 3:]
    return Posed(
        refiner, pose, logit, refiner.confidence(logit), found.gains[row], ((x + 1j * y) / z).astype(np.complex64)
    )


def objects_of(refiner: PoseRefiner, least: float = -math.inf) -> Iterator[Posed]:
    """One for each position with a logit over `least`, strongest first, in the pose of most merit there."""
    found = Hypotheses.joined(refiner.found[-1])
    merits, left = (
        found.logits + logits(refiner.weights.merit.coefficients, found.features),
        np.ones(len(found.poses), bool),
    )
    # A small feature that is put on the wrong side moves the middle of the mesh's box, but hardly its centroid.
    centred = found.poses.copy()
    centred[..., 3] += centred[..., :3] @ refiner.mesh.model.symmetry.pivot
    for row in np.argsort(-found.logits, kind="stable")[: np.count_nonzero(found.logits > least)]:
        if left[row]:
            same = left & at_same_position(centred, centred[row])
            rivals, left = np.flatnonzero(same), left & ~same
            yield posed_of(refiner, found, rivals[merits[rivals].argmax()], float(found.logits[row]))


def distinct(ranked: Iterable[Posed]) -> Iterator[Posed]:
    """Without those that mostly lie on stronger ones. A doubtful one stands in the way of its own mesh alone."""
    kept = list[Posed]()
    for posed in ranked:
        depth = posed.pose[2, 3]
        near = [
            other.support
            for other in kept
            if (other.confidence > 0 or other.refiner.mesh is posed.refiner.mesh)
            and abs(other.centre - posed.centre) < 1 / depth + 1 / other.pose[2, 3]
        ]
        gaps = np.abs(posed.support[:, None] - np.concatenate([np.zeros(0, np.complex64), *near]))
        if np.count_nonzero((gaps < p.SAME_SURFACE / depth).any(axis=1)) <= p.RIVAL_SUPPORT * len(posed.support):
            kept.append(posed)
            yield posed
