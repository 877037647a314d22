"""Off-line (section 2.2): an eigenspace and a pose manifold for every node of the quadtree."""

import math

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.geometry import inverse, moved, similarity
from fasteig.core.images import resampled
from fasteig.core.packed import is_valid
from fasteig.detection.method import Cell
from fasteig.detection.templates.geometry import Range
from fasteig.kernels import layout
from fasteig.kernels.layout import unpacked
from fasteig.objects.model import ObjectModel
from fasteig.subspace.pca import leading_directions
from fasteig.subspace.projections import SlidingBasis

from .settings import QuadtreeSettings

SIZE_STEP = 0.05  # of the middle size, at most, between training sizes
TURNTABLE_SWEEP = 1.35  # times the largest view: views that together cover more were not taken on a turntable
MARGIN = 4  # pixels of black around a view, so that it shrinks without a border
COLLINEAR = 0.25  # of a step between poses: a third view this near to their line continues it
MAX_TRAINING_PIXELS = 400_000_000
STATES = {
    layout.SKIPPED: "skipped",
    layout.UNDECIDED: "undecided",
    layout.ACCEPTED: "accepted",
    layout.REJECTED: "rejected",
}


def training_sizes(scales: Range, settings: QuadtreeSettings) -> np.ndarray:
    middle = sum(scales) / 2
    low, high = (
        min(scales[0], middle * (1 - settings.size_variation)),
        max(scales[1], middle * (1 + settings.size_variation)),
    )
    return np.linspace(low, high, 1 + 2 * math.ceil((high - low) / middle / SIZE_STEP / 2 - 1e-6))


def pivots_of(model: ObjectModel) -> np.ndarray:
    """(n, 2): the point of each crop that lies in the middle of the training images.

    Views from a turntable keep their registration, which makes the manifold smooth; others are centred.
    """
    corners = np.array([moved(inverse(crop), box.reshape(2, 2)) for crop, box in zip(model.crops, model.boxes)])
    low, high = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
    if ((high - low) * model.crops[:, 0, 0].max() > TURNTABLE_SWEEP * model.sizes.max(axis=0)).any():
        return np.floor(model.centres) + 0.5
    return np.array([moved(crop, np.floor((low + high) / 2) - 0.5) for crop in model.crops])


def training_images(
    model: ObjectModel, sizes: np.ndarray, pivots: np.ndarray, multiple: int, backend: Backend
) -> tuple[np.ndarray, np.ndarray]:
    """Grey images from 0 to 1 on black, and their masks, as (sizes, views, h, w); the sides divide by `multiple`."""
    reach = np.abs(model.boxes.reshape(-1, 2, 2) - 0.5 - pivots[:, None]).max(axis=(0, 1)) * sizes.max()
    width, height = (math.ceil(2 * side / max(multiple, 2) - 1e-9) * max(multiple, 2) for side in reach)
    if len(sizes) * len(model) * width * height > MAX_TRAINING_PIXELS:
        raise ValueError(
            f"method='paper' would train {model.name!r} on {len(sizes) * len(model)} images of {width}x{height}, over "
            f"the limit of {MAX_TRAINING_PIXELS // 10**6} megapixels; narrow scales, or use fewer or smaller views"
        )
    images = np.empty((len(sizes), len(model), height, width), np.float32)
    masks = np.empty(images.shape, bool)
    for view, pivot in enumerate(pivots):
        packed = model.packed_view(view)
        packed *= is_valid(packed)
        for number, size in enumerate(sizes):
            matrix = inverse(similarity(pivot + MARGIN, (width - 1) / 2, (height - 1) / 2, size))
            image = resampled(np.pad(packed, MARGIN), matrix, (height, width), backend)[0]
            images[number, view], masks[number, view] = (
                unpacked(image)[..., :3].sum(axis=2) / (3 * 255),
                is_valid(image),
            )
    return images, masks


def _spline(before: np.ndarray, start: np.ndarray, end: np.ndarray, after: np.ndarray, t: float) -> np.ndarray:
    """Catmull-Rom, from `start` at 0 to `end` at 1."""
    curve = 2 * before - 5 * start + 4 * end - after + t * (3 * (start - end) + after - before)
    return start + t / 2 * (end - before + t * curve)


def between_sizes(count: int, steps: int) -> np.ndarray:
    """Weights (points, sizes) of a spline through evenly spaced sizes; it ends as a parabola."""
    knots = list(np.eye(count))
    if count > 1:
        knots = [3 * (knots[0] - knots[1]) + knots[2], *knots, 3 * (knots[-1] - knots[-2]) + knots[-3]]
    inner = [
        _spline(a, b, c, d, t)
        for a, b, c, d in zip(knots, knots[1:], knots[2:], knots[3:])
        for t in np.arange(steps) / steps
    ]
    return np.array([*inner, np.eye(count)[-1]])


def between_views(model: ObjectModel, steps: int) -> tuple[np.ndarray, list[tuple[int, int, float]]]:
    """Weights (points, views) of a spline through neighbouring views.

    Also, per point: its nearest view, the other view, and its fraction of the way toward that.
    """
    count, space = len(model), model.pose_space
    weights, origins = list(np.eye(count)), [(view, view, 0.0) for view in range(count)]
    if space is None:
        return np.array(weights), origins

    def beyond(view: int, other: int) -> np.ndarray:
        """The view that continues the line from `other` through `view`, or a straight extrapolation."""
        step = space.offsets(view, [other])[0]
        for third in space.neighbours[view]:
            if np.allclose(space.offsets(view, [third])[0], -step, atol=COLLINEAR * np.abs(step).max()):
                return weights[third]
        return 2 * weights[view] - weights[other]

    for a, b in space.links:
        knots = beyond(a, b), weights[a], weights[b], beyond(b, a)
        for t in np.arange(1, steps) / steps:
            weights.append(_spline(*knots, t))
            origins.append((a, b, t) if t <= 0.5 else (b, a, 1 - t))
    return np.array(weights), origins


class Quadtree:
    """All that the paper derives from one model. A point of a manifold has a size and a position between two views."""

    def __init__(self, model: ObjectModel, scales: Range, settings: QuadtreeSettings, backend: Backend) -> None:
        self.model, self.settings, self.backend = model, settings, backend
        sizes, self.pivots, count = training_sizes(scales, settings), pivots_of(model), settings.n_components
        if len(sizes) * len(model) <= count:
            raise ValueError(
                f"method='paper' needs over {count} training images, but {model.name!r} has {len(model)} views at "
                f"{len(sizes)} sizes; add views, widen scales, or lower QuadtreeSettings.n_components"
            )
        images, masks = training_images(model, sizes, self.pivots, 2 ** (settings.levels - 1), backend)
        self.shape = height, width = images.shape[2:]
        self.window = np.asarray(masks.all(axis=(0, 1))) if settings.search_window else np.ones(self.shape, bool)
        images *= self.window
        masks &= self.window
        images, masks = images.reshape(-1, height, width), masks.reshape(-1, height, width)

        weights, self.origins = between_views(model, settings.interpolation)
        blends = between_sizes(len(sizes), settings.size_interpolation)
        self.sizes, self.areas = blends @ sizes, blends @ masks.sum(axis=(1, 2)).reshape(len(sizes), -1)
        nearest = np.array([view for view, _, _ in self.origins], np.int32)
        self.owners = np.tile(nearest, len(blends))
        nodes, points = (4**settings.levels - 1) // 3, len(self.owners)
        self.bases = np.zeros((settings.levels, count * height * width), np.float32)
        self.centres, self.manifolds = (
            np.zeros((nodes, count), np.float32),
            np.zeros((nodes, count, points), np.float32),
        )
        self.fractions, self.kept = np.zeros((nodes, points), np.float32), np.zeros(nodes, np.uint8)
        for node, (level, number, area) in enumerate(self.nodes()):
            rows = images[:, *area].reshape(len(images), -1).astype(np.float64)
            mean = rows.mean(axis=0)
            rows -= mean
            basis = leading_directions(rows, count, exact=True)[0]
            if len(basis) == count:  # footnote 3
                self.kept[node], self.centres[node] = 1, basis @ mean
                self.bases[level].reshape(4**level, -1)[number] = basis.ravel()
                projections = np.tensordot(blends, (rows @ basis.T).reshape(len(sizes), -1, count), 1)
                self.manifolds[node] = (weights @ projections).reshape(-1, count).T
                fractions = masks[:, *area].reshape(len(sizes), len(model), -1).mean(axis=2)
                self.fractions[node] = np.clip(blends @ fractions, 0, 1).take(nearest, axis=1).ravel()
        if not self.kept[0]:
            raise ValueError(
                f"the views of {model.name!r} span fewer than {count} dimensions"
                + " inside the search window" * settings.search_window
                + "; add views that differ, or lower QuadtreeSettings.n_components"
            )
        self.lengths = np.maximum(np.linalg.norm(self.manifolds, axis=1), 1e-12)
        self.needed = settings.vote_threshold / 4.0 ** np.arange(settings.levels)[::-1]
        self.anchor = height // 2, width // 2
        self.eigenimages = self.bases[0].reshape(count, height, width)
        self.basis = SlidingBasis(self._localising(images), self.anchor, backend)
        self.window_sums = SlidingBasis(self.window[None, None], self.anchor, backend)

    def _localising(self, images: np.ndarray) -> np.ndarray:
        """The eigenimages of equation 1. It projects raw windows, so they are not centred: they span the mean too.

        A search window has no black around it, so there each image loses its own mean, or any flat patch would fit.
        """
        rows, window = images.reshape(len(images), -1).astype(np.float64), self.window.ravel()
        if self.settings.search_window:
            rows[:, window] -= rows[:, window].mean(axis=1, keepdims=True)
        return leading_directions(rows, self.settings.n_components, exact=True)[0].reshape(-1, 1, *self.shape)

    def nodes(self) -> list[tuple[int, int, tuple[slice, slice]]]:
        """Each node's level from 0, its number within the level, and its part of the window."""
        nodes = []
        for level in range(self.settings.levels):
            height, width = (side >> level for side in self.shape)
            for number, (y, x) in enumerate(np.ndindex(2**level, 2**level)):
                nodes.append((level, number, np.s_[y * height : (y + 1) * height, x * width : (x + 1) * width]))
        return nodes

    def descend(self, window: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        return self.backend.quadtree.verdict(
            window,
            self.bases,
            self.centres,
            self.manifolds,
            self.lengths,
            self.fractions,
            self.kept,
            self.owners,
            len(self.model),
            (self.settings.acceptance, self.settings.rejection),
            self.needed,
        )

    def cells(self, states: np.ndarray, distances: np.ndarray, left: int, top: int) -> list[Cell]:
        cells = []
        for node, (level, _, (rows, columns)) in enumerate(self.nodes()):
            least = None
            if states[node] != layout.SKIPPED:
                np.minimum.at(least := np.full(len(self.model), np.inf), self.owners, distances[node])
            box = left + columns.start, top + rows.start, left + columns.stop, top + rows.stop
            cells.append(Cell(level + 1, box, STATES[states[node]] if self.kept[node] else "discarded", least))
        return cells
