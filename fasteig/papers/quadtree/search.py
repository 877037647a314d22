"""On-line: candidates from the measure M (section 2.1), and the quadtree's verdict on each (section 2.2)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.geometry import box_overlap
from fasteig.core.images import colours_of
from fasteig.core.pyramid import Pyramid
from fasteig.core.threads import one_blas_thread
from fasteig.detection.method import Account, Cell, Manifold
from fasteig.detection.request import Target
from fasteig.detection.schedule import Schedule
from fasteig.kernels.layout import ACCEPTED
from fasteig.objects.appearance import Appearance, Placement
from fasteig.objects.match import Match
from fasteig.objects.model import ObjectModel

from .settings import QuadtreeSettings
from .tree import Quadtree

AROUND = [(right, down) for right in (-1, 0, 1) for down in (-1, 0, 1)]
DUPLICATE_OVERLAP = 0.5  # intersection over union of boxes
BLACK = 1 / 255  # a window whose root mean square is below this is empty, and m1 is 0 there


def grey_of(frame: Pyramid) -> np.ndarray:
    """From 0 to 1; ignored pixels are black, like the paper's background."""
    colours = colours_of(frame.pixels)
    grey = colours[..., 0].astype(np.float32, order="C")
    for plane in range(1, colours.shape[2]):
        grey += colours[..., plane]
    grey *= np.float32(1 / (255 * colours.shape[2]))
    return grey if frame.ignore is None else grey * ~frame.ignore


def measures(tree: Quadtree, grey: np.ndarray) -> np.ndarray:
    """m1, m2 and M, (3, h, w), for the window centred half a pixel up and left of each pixel."""
    backend, (height, width) = tree.backend, grey.shape
    padded, area = np.zeros((height + 2, width + 2), np.float32), np.count_nonzero(tree.window)
    for _, tile, projections in tree.basis.pair_by_pair(grey[None], (height, width)):
        backend.measure.add_squares(projections, padded[1:-1, 1:-1][tile.rows, tile.columns])
    [energy] = tree.window_sums.project((grey * grey)[None], (height, width))
    if tree.settings.search_window:
        energy -= tree.window_sums.project(grey[None], (height, width))[0] ** 2 / np.float32(area)
    maps = backend.measure.measures(padded, energy, tree.settings.rho, BLACK**2 * area)
    maps[1:, [0, -1]] = maps[1:, :, [0, -1]] = 0  # no second derivative there
    return maps


def candidates(tree: Quadtree, measure: np.ndarray) -> Iterator[tuple[int, int]]:
    """(x, y) of the highest values of M, best first, leaving out those adjacent to one already taken."""
    wanted, taken = tree.settings.candidates, set[tuple[int, int]]()
    # Each one taken rules out eight more, and a sample's threshold lets at least that many through.
    sample = np.sort(measure[::3, ::3], axis=None)
    positions = np.flatnonzero(measure >= max(sample[-9 * wanted] if 9 * wanted <= len(sample) else 0, 1e-12))
    for position in positions[np.argsort(-measure.ravel()[positions])][: 9 * wanted].tolist():
        y, x = divmod(position, measure.shape[1])
        if len(taken) < wanted and not any((x + right, y + down) in taken for right, down in AROUND):
            taken.add((x, y))
            yield x, y


def window_at(tree: Quadtree, grey: np.ndarray, x: int, y: int) -> np.ndarray:
    (height, width), top, left = tree.shape, y - tree.anchor[0], x - tree.anchor[1]
    window = grey[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if window.shape == tree.shape:
        return window
    padded = np.zeros(tree.shape, np.float32)
    padded[max(-top, 0) :, max(-left, 0) :][: len(window), : window.shape[1]] = window
    return padded


def winner(
    tree: Quadtree, level: int, states: np.ndarray, distances: np.ndarray, votes: np.ndarray
) -> tuple[int, int, float, list[float] | None]:
    """The view with the largest vote; its size's number, that vote's fraction of the object, and the pose."""
    first = (4 ** (level - 1) - 1) // 3
    voters = distances[first + np.flatnonzero(states[first : first + 4 ** (level - 1)] == ACCEPTED)]
    misfit = np.minimum(voters, tree.settings.acceptance).sum(axis=0)
    # Among equal votes, and within the winner's stretch of the manifold, the nearest point decides.
    leading = votes[level - 1] >= votes[level - 1].max() - 1e-5
    size, point = divmod(int(np.where(leading[tree.owners], misfit, np.inf).argmin()), len(tree.origins))
    view, other, fraction = tree.origins[point]
    area = votes[level - 1, view] * tree.shape[0] * tree.shape[1] / 4 ** (level - 1)
    space = tree.model.pose_space
    pose = None if space is None else space.blend(view, [other], [fraction])
    return view, size, min(float(area / tree.areas[size, view]), 1.0), pose


@dataclass(frozen=True)
class MeasureMaps:
    """Equations 1 and 2, each of the frame's size; [y, x] is for the window whose middle is (x - 0.5, y - 0.5).

    `candidates` is (n, 2): the (x, y) of the positions that the search examines, in its order.
    """

    m1: np.ndarray
    m2: np.ndarray
    M: np.ndarray
    candidates: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """What the quadtree makes of one position.

    Attributes:
        identified: Whether some view's vote exceeded its level's threshold.
        level: Where the descent ended, from 1.
        view, pose, score: The winner and its vote's fraction of the object; None, None and 0 if unidentified.
        votes: (levels, views).
        cells: Every node, level by level and row by row.
    """

    identified: bool
    level: int
    view: int | None
    pose: float | np.ndarray | None
    score: float
    votes: np.ndarray
    cells: list[Cell]


def maps_of(tree: Quadtree, grey: np.ndarray) -> MeasureMaps:
    m1, m2, gated = measures(tree, grey)
    return MeasureMaps(m1, m2, gated, np.array(list(candidates(tree, gated)), int).reshape(-1, 2))


def verdict_at(tree: Quadtree, grey: np.ndarray, x: int, y: int) -> Verdict:
    level, states, distances, votes = tree.descend(window_at(tree, grey, x, y))
    cells = tree.cells(states, distances, x - tree.anchor[1], y - tree.anchor[0])
    if not level:
        return Verdict(False, max(c.level for c in cells if c.distances is not None), None, None, 0.0, votes, cells)
    view, _, score, pose = winner(tree, level, states, distances, votes)
    return Verdict(True, level, view, tree.model.pose_as_given(pose), score, votes, cells)


class QuadtreeSearch:
    """Each model on its own, as in the paper."""

    default_score = 0.0  # the vote threshold decides

    def __init__(self, targets: list[Target], settings: QuadtreeSettings, backend: Backend) -> None:
        if any(any(target.angles) for target in targets):
            raise ValueError("method='paper' does not search rotations in the image plane; leave angles at (0, 0)")
        with one_blas_thread():
            self.trees = [Quadtree(target.model, target.scales, settings, backend) for target in targets]

    def prepare(self, colour_frame: bool) -> None:
        """Nothing is left for later."""

    def search(
        self, frame: Pyramid, scores: Mapping[str, float], wanted: int | None, schedule: Schedule
    ) -> Iterator[Match]:
        grey = grey_of(frame)

        def of_tree(tree: Quadtree) -> list[Match]:
            return self._matches(tree, grey, frame.colour, scores[tree.model.name], wanted or 1, schedule)

        return iter(
            sorted((m for found in schedule.map(of_tree, self.trees, 1) for m in found), key=lambda m: -m.score)
        )

    def follow(
        self, frame: Pyramid, last: Sequence[Match], expected: Sequence[complex], scores: Mapping[str, float]
    ) -> list[Match]:
        """The paper has no tracking, so every frame is searched."""
        return []

    def tree(self, model: ObjectModel) -> Quadtree:
        return next(tree for tree in self.trees if tree.model is model)

    def maps(self, frame: Pyramid, model: ObjectModel) -> dict[str, np.ndarray]:
        return dict(zip(("m1", "m2", "M"), measures(self.tree(model), grey_of(frame))))

    def manifold(self, model: ObjectModel) -> Manifold:
        tree = self.tree(model)
        return Manifold(tree.eigenimages, tree.manifolds[0].T, tree.owners)

    def account(self, frame: Pyramid, model: ObjectModel, position: tuple[int, int] | None) -> Account:
        tree, grey = self.tree(model), grey_of(frame)
        listed = list(candidates(tree, measures(tree, grey)[2]))
        identified = (at for at in listed if verdict_at(tree, grey, *at).identified)
        position = position or next(identified, listed[0] if listed else (0, 0))
        verdict = verdict_at(tree, grey, *position)
        rank = f"candidate {listed.index(position) + 1}" if position in listed else "not among the candidates"
        outcome = f"view {verdict.view} wins at level {verdict.level}"
        outcome = outcome if verdict.identified else "unidentified: no vote is enough"
        limits = tree.settings.acceptance, tree.settings.rejection
        return Account(verdict.cells, limits, "normalised distance", f"{position}, {rank}: {outcome}")

    def _matches(
        self, tree: Quadtree, grey: np.ndarray, colour: bool, least: float, wanted: int, schedule: Schedule
    ) -> list[Match]:
        found: list[Match] = []
        for x, y in candidates(tree, measures(tree, grey)[2]):
            level, *details = tree.descend(window_at(tree, grey, x, y))
            if level:
                view, size, score, pose = winner(tree, level, *details)
                scale = float(tree.sizes[size])
                offset = ((tree.model.centres[view] - tree.pivots[view]) * scale - 0.5).tolist()
                placement = Placement(x + offset[0], y + offset[1], scale, 0.0)
                appearance = Appearance.of_view(tree.model, view, colour, tree.backend)
                box = appearance.box(placement)
                if score >= least and all(
                    box_overlap(box, m.appearance.box(m.placement)) < DUPLICATE_OVERLAP for m in found
                ):
                    found.append(Match(appearance, placement, score, pose, 1.0))
            if len(found) == wanted or schedule.late():
                break
        return found
