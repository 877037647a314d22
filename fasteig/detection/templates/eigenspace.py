"""The coarse eigenspace: every view at every size and angle, as sharpened features, reduced to a few eigenimages."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from fasteig.core.backends import Backend
from fasteig.core.geometry import similarity, unit
from fasteig.core.packed import as_validity, is_fully_valid, validity
from fasteig.detection import parameters as p
from fasteig.kernels.layout import HISTOGRAM
from fasteig.kernels.records import Lattice, TemplateTree
from fasteig.objects.morphs import blur_matrix
from fasteig.subspace.pca import leading_directions
from fasteig.subspace.projections import SlidingBasis

from .clusters import centres_of, tree_of
from .views import ViewStack, silhouette

PLANES = 5
VALUES_AT_ONCE = 200_000  # of templates, so that they stay in the cache
SAMPLE_VIEWS = 16  # that share their sizes and angles, in a sample of the templates


class CoarseSpace(NamedTuple):
    basis: SlidingBasis  # (k, 5, h, w), odd sides
    centres: np.ndarray  # (m, k), rows of length 1: they stand for the templates at every position
    tree: TemplateTree
    least_length: float  # of a projection, squared and against the tile's mean, below which the centres are skipped
    colours: np.ndarray  # the object's colour histogram


class _FeatureMaps:
    """The features of a model's own views, made once at half the working size, from which templates are resampled."""

    def __init__(self, stack: ViewStack, reach: tuple[int, int], pool: int, backend: Backend) -> None:
        self.pool, self.colour, self.count = pool, stack.colour, len(stack.pairs) - len(stack.flows)
        self.width, self.height = (2 * int(np.ceil(side / pool + 0.5)) + 1 for side in reach)
        self.shape = rows, columns = [side // 4 * 2 + 3 for side in stack.packed.shape[1:]]
        matrix = similarity((columns - 0.5, rows - 0.5), stack.middle[0], stack.middle[1], 1)[None]

        def tall(views: np.ndarray) -> np.ndarray:
            return np.concatenate([backend.pixels.warp(view, matrix, 2 * rows, 2 * columns)[0] for view in views])

        pictures = tall(stack.packed[: self.count])
        edges = backend.features.edges(pictures, stack.colour, 2)[1]
        if stack.tight:
            # The outline comes from the mask: the backdrop that the object was shot against says nothing.
            edges += backend.features.edges(silhouette(pictures, p.SILHOUETTE_CONTRAST), False, 2)[1]
        else:
            pictures = tall(as_validity(stack.core[: self.count]))
        maps = np.concatenate([edges, validity(backend.pixels.halve(pictures))[None]], dtype=np.float32)
        for axis in (1, 2) if pool > 2 else ():
            maps = ndi.convolve1d(maps, [0.25, 0.5, 0.25], axis)
        maps = maps.reshape(PLANES, self.count, rows, columns).swapaxes(0, 1)
        maps[:, :4] = _damped(maps[:, :4])
        self.maps = np.ascontiguousarray(maps.transpose(2, 3, 1, 0)).reshape(rows * columns, PLANES, self.count)

    def templates(self, poses: np.ndarray, views: slice = slice(None)) -> np.ndarray:
        """(poses, h * w * 5, views), for `poses` that are each a scale times exp(-i radians)."""
        (rows, columns), maps = self.shape, np.ascontiguousarray(self.maps[..., views])
        y, x = np.ogrid[: self.height, : self.width]
        points = (x - self.width // 2 + 1j * (y - self.height // 2)) * (self.pool / 2) / poses[:, None, None]
        xs, ys = ((at + side // 2).clip(0, side - 1.001) for at, side in ((points.real, columns), (points.imag, rows)))
        at, u, v = ys.astype(int) * columns + xs.astype(int), xs % 1, ys % 1
        result = np.zeros((*at.shape, *maps.shape[1:]), np.float32)
        for step, weights in ((0, (1 - u) * (1 - v)), (1, u * (1 - v)), (columns, (1 - u) * v), (columns + 1, u * v)):
            result += maps[at + step] * weights.astype(np.float32)[..., None, None]
        edges, area = (
            _sharpened(result[..., :4, :], *p.EDGE_SHARPENING),
            _sharpened(result[..., 4:, :], *p.AREA_SHARPENING),
        )
        for plane in (0, 2):  # a harmonic's phase turns with the view
            phase = np.angle(poses).astype(np.float32)[:, None, None, None] * (plane + 2)
            result[..., plane, :] = np.cos(phase) * edges[..., plane, :] - np.sin(phase) * edges[..., plane + 1, :]
            result[..., plane + 1, :] = np.sin(phase) * edges[..., plane, :] + np.cos(phase) * edges[..., plane + 1, :]
        result[..., 4:, :] = p.COLOUR_WEIGHT[self.colour] * area
        return result.reshape(len(poses), -1, maps.shape[2])

    def sample(self, poses: np.ndarray) -> np.ndarray:
        """About SAMPLE_TEMPLATES rows, spread over all views and `poses`; or all of them, by pose and then by view."""
        count = -(-p.SAMPLE_TEMPLATES // self.count)
        if count >= len(poses):
            parts = [self.templates(poses)]
        else:
            groups, rng = -(-self.count // SAMPLE_VIEWS), np.random.default_rng(0)
            parts = [self.templates(rng.permutation(poses)[:count], slice(n, None, groups)) for n in range(groups)]
        return np.concatenate([part.swapaxes(1, 2).reshape(-1, part.shape[1]) for part in parts])


def coarse_space(
    stack: ViewStack, lattice: Lattice, reach: tuple[int, int], pool: int, effort: float, backend: Backend
) -> CoarseSpace:
    """`reach` bounds all the templates, and `effort` is a factor on the number of eigenimages."""
    fewest, most = round(p.EIGENIMAGES * effort / 2) * 2, round(p.MOST_EIGENIMAGES * effort / 2) * 2
    maps, poses = (
        _FeatureMaps(stack, reach, pool, backend),
        np.outer(lattice.sizes[::2], np.exp(-1j * lattice.angles[::2])).ravel(),
    )
    sample = maps.sample(poses)
    directions, energies = leading_directions(sample, most if len(lattice.angles) > 1 else fewest)
    fractions = energies.cumsum() / np.einsum("ij,ij", sample, sample)
    needed, ample = np.searchsorted(fractions, (p.EXPLAINED_ENERGY, p.AMPLE_ENERGY)) + 1
    count = max(needed, min(fewest, ample))
    directions = directions[: count + count % 2]
    directions = np.concatenate([directions, np.zeros_like(directions[: len(directions) % 2])])
    if len(sample) == maps.count * len(poses):
        points = unit(sample @ directions.T)
    else:
        runs = np.array_split(poses, min(len(poses) * maps.count * sample.shape[1] // VALUES_AT_ONCE + 1, len(poses)))
        products = [(directions @ maps.templates(run)).swapaxes(1, 2).reshape(-1, len(directions)) for run in runs]
        points = np.concatenate([unit(each) for each in products])
    eigenimages = directions.reshape(-1, maps.height, maps.width, PLANES).transpose(0, 3, 1, 2)
    basis = SlidingBasis(eigenimages, (maps.height // 2, maps.width // 2), backend, rough=True)
    centres, labels = centres_of(points), lattice.coarse(maps.count).transpose(1, 2, 0).ravel()
    least = p.LEAST_LENGTH + p.LENGTH_PER_OCTAVE * max(math.log2(len(centres) / p.FEW_CENTRES), 0)
    return CoarseSpace(basis, centres, tree_of(points, labels, centres), least, _histogram(stack, backend))


def _damped(harmonics: np.ndarray) -> np.ndarray:
    """Templates (n, 4, h, w) with their dominant orientation weakened, so that they do not slide along their lines."""
    second = harmonics[:, :2]
    lengths = np.sqrt(np.einsum("nchw,nchw->nhw", second, second)) + np.float32(1e-6)
    dominant = second.sum(axis=(2, 3)) / lengths.sum(axis=(1, 2))[:, None]
    parallel = np.maximum(np.einsum("nchw,nc->nhw", second, dominant) / lengths, 0)
    return harmonics * (1 - np.float32(p.LINE_DAMPING) * parallel)[:, None]


def _sharpened(stack: np.ndarray, sigma: float, amount: float) -> np.ndarray:
    """The second derivative of the quadtree paper's m2, moved into templates (n, h, w, planes, views) of length 1."""
    count, height, width = stack.shape[:3]
    blurred = blur_matrix(height, sigma) @ stack.reshape(count, height, -1)
    blurred = (np.float32(amount) * blur_matrix(width, sigma)) @ blurred.reshape(count, height, width, -1)
    flat = (stack - blurred.reshape(stack.shape)).reshape(count, -1, stack.shape[-1])
    return (flat / np.sqrt(np.einsum("ndv,ndv->nv", flat, flat) + np.float32(1e-6))[:, None]).reshape(stack.shape)


def _histogram(stack: ViewStack, backend: Backend) -> np.ndarray:
    on_object = stack.packed[stack.core & is_fully_valid(stack.packed)]
    bins = backend.features.colour_bins((on_object if len(on_object) else stack.packed[stack.core])[None], stack.colour)
    counts = np.bincount(bins[0].ravel(), minlength=np.prod(HISTOGRAM)).reshape(HISTOGRAM).astype(np.float32)
    level, chroma = p.HISTOGRAM_BLUR
    counts = ndi.gaussian_filter(counts, (level, chroma * stack.colour, chroma * stack.colour))
    return (counts / max(counts.sum(), 1)).ravel()
