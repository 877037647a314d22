"""Poses: which views are neighbours, and what lies between them."""

import math
from collections.abc import Sequence

import numpy as np

WIDEST_STEP = 1 / 6  # of a period: views further apart than this have too little in common
GAP = 2.5  # times the usual step along an axis: a longer one is a gap in the coverage
FEW_VIEWS, FIRST_NEAREST = 300, 8  # with more views than the first, neighbours are sought among the nearest few


class PoseSpace:
    """The training poses (n, k), each axis wrapping at its period (infinite: never)."""

    def __init__(self, poses: np.ndarray, periods: np.ndarray) -> None:
        self.poses, self.periods, self.wraps = poses, periods, np.isfinite(periods)
        self.finite = np.where(self.wraps, periods, 1)
        lowest = poses.min(axis=0)
        # Answers keep the convention of the training poses, such as 0 to 360 or -180 to 180.
        start = np.where(lowest < 0, np.minimum(lowest, -self.finite / 2), 0)
        start = np.where(poses.max(axis=0) > start + self.finite, lowest, start)
        self._axes = list(zip(poses.T.tolist(), periods.tolist(), start.tolist()))
        self.neighbours = self._neighbours()
        self._drop_gaps()
        self.links = sorted({(min(a, b), max(a, b)) for a, others in enumerate(self.neighbours) for b in others})

    def offsets(self, view: int | np.ndarray, others: Sequence[int] | np.ndarray) -> np.ndarray:
        """The shortest way from a view's pose to the others'; an array of views broadcasts against them."""
        offsets = self.poses[others] - self.poses[view]
        return offsets - self.wraps * self.finite * np.rint(offsets / self.finite)

    def distance(self, view: int, pose: Sequence[float]) -> float:
        return math.hypot(*(_wrapped(at - values[view], period) for at, (values, period, _) in zip(pose, self._axes)))

    def _nearest(self, views: np.ndarray, count: int) -> np.ndarray:
        """For each, the numbers of `count` views, in order."""
        if count >= len(self.poses):
            return np.tile(np.arange(len(self.poses)), (len(views), 1))
        from scipy.spatial import KDTree  # slow to import

        wrapped = np.where(self.wraps, self.poses % self.finite % self.finite, self.poses)
        return np.sort(KDTree(wrapped, boxsize=self.wraps * self.finite).query(wrapped[views], count)[1], axis=1)

    def _neighbours(self) -> list[list[int]]:
        """The nearest view on either side along each axis. Only views that lack one look among more of the others."""
        count, axes = self.poses.shape
        found, views = np.full((count, 2 * axes), -1), np.arange(count)
        nearest = count if count <= FEW_VIEWS else FIRST_NEAREST
        while len(views):
            others = self._nearest(views, nearest)
            offsets = self.offsets(views[:, None], others)
            distances, sizes = np.linalg.norm(offsets, axis=2), np.abs(offsets)
            near = (distances > 0) & (sizes <= WIDEST_STEP * self.periods + 1e-9).all(axis=2)
            longest = sizes.argmax(axis=2)
            sides = 2 * longest + (np.take_along_axis(offsets, longest[..., None], 2)[..., 0] > 0)
            ways = np.where(near & (sides == np.arange(2 * axes)[:, None, None]), distances, np.inf)
            best = np.take_along_axis(others, ways.argmin(axis=2).T, 1)
            found[views] = np.where(np.isfinite(ways.min(axis=2)).T, best, -1)
            unsure = (ways.min(axis=2) >= distances.max(axis=1)).any(axis=0)
            views, nearest = views[unsure & (nearest < count)], 4 * nearest
        return [[other for other in row if other >= 0] for row in found.tolist()]

    def _drop_gaps(self) -> None:
        """Unlink the neighbours that lie across a gap."""
        links = [(view, other) for view, others in enumerate(self.neighbours) for other in others]
        sizes = np.abs(self.offsets(*np.array(links, int).reshape(-1, 2).T))
        axes, steps = sizes.argmax(axis=1), sizes.max(axis=1)
        usual = {axis: np.median(steps[axes == axis]) for axis in set(axes)}
        for (view, other), axis, step in zip(links, axes, steps):
            if step > GAP * usual[axis]:
                self.neighbours[view].remove(other)

    def blend(self, view: int, others: Sequence[int], weights: Sequence[float]) -> list[float]:
        """The pose that lies the given fractions of the way from `view` toward each of `others`."""
        pose = []
        for values, period, start in self._axes:  # plain floats: this runs for every detection
            value = values[view] + sum(w * _wrapped(values[o] - values[view], period) for o, w in zip(others, weights))
            pose.append(round(value - start, 9) % period + start if math.isfinite(period) else value)
        return pose


def _wrapped(offset: float, period: float) -> float:
    return math.remainder(offset, period) if math.isfinite(period) else offset
