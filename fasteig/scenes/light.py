"""The light on a room, in log brightness: smooth terms that any light may have, and components learnt from frames."""

from functools import lru_cache

import numpy as np
from scipy import ndimage as ndi

from fasteig.core.backends import COMPILED, Backend
from fasteig.core.levels import GOLDEN_RATIO
from fasteig.kernels.layout import unpacked
from fasteig.subspace.pca import leading_directions

LOG = np.log(np.arange(256, dtype=np.float32) + 1)
LEAST_TRUST = 0.05  # of the cells whose median ratio starts a fit
SAMPLES = 400  # cells in a fit
TOLERANCES = np.array([0.15, 0.08, 0.04, 0.025], np.float32)  # of log brightness, round by round
# Thumbnails of one view differ by less than this log brightness, over windows of this side, in this fraction of them.
ALIKE_DIFFERENCE, ALIKE_WINDOW, ALIKE_FRACTION = 0.06, 5, 0.75

# Ridges, in trusted cells. Curvature is stiff, and learnt terms keep to their variance in training, so that neither
# bends toward an object.
GAIN_RIDGE, SLOPE_RIDGE, CURVATURE_RIDGE, COMPONENT_RIDGE = 1e-3, 0.5, 10, 0.003
SMOOTH_RIDGES = [GAIN_RIDGE] * 3 + [SLOPE_RIDGE] * 2 + [CURVATURE_RIDGE] * 3

MAX_COMPONENTS = 8
COMPONENT_ZERO, COMPONENT_STEP = 128, 1 / 128  # as stored in a byte; the step is in log brightness
LARGEST_COMPONENT = 0.99  # log brightness: what a byte holds
ROUGHEST_LIGHT = 0.04  # log brightness from cell to cell: more is a thing in the way
FILL_WEIGHT = 0.02  # trusted cells: with less than this nearby, a masked cell's ratio fades to 0
# A component counts if this many frames show it, with this peak in log brightness and this fraction of its energy.
FEWEST_FRAMES, FAINTEST_COMPONENT, LEAST_ENERGY = 3, 0.06, 0.02


@lru_cache(maxsize=8)
def smooth_basis(shape: tuple[int, int]) -> np.ndarray:
    """(8, 3, h, w): a gain per channel, then a quadratic over the frame."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    basis = np.zeros((len(SMOOTH_RIDGES), 3, *shape), np.float32)
    basis[[0, 1, 2], [0, 1, 2]] = 1
    basis[3:] = np.array([x, y, x * y, x * x - 1 / 3, y * y - 1 / 3])[:, None]
    return basis


def alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two packed thumbnails are much the same but for exposure. It serves where there are no edges."""
    ratios = LOG[unpacked(first)[..., :3]] - LOG[unpacked(second)[..., :3]]
    ratios = ndi.uniform_filter(ratios, (ALIKE_WINDOW, ALIKE_WINDOW, 0)).reshape(-1, 3)
    differences = np.abs(ratios - np.median(ratios, axis=0)).mean(axis=1)
    return bool(np.mean(differences < ALIKE_DIFFERENCE) > ALIKE_FRACTION)


class LightFit:
    """Fits the log light over a grid of cells, from a sample of them, in the smooth terms and learnt `components`."""

    def __init__(self, shape: tuple[int, int], components: np.ndarray | None = None) -> None:
        basis = smooth_basis(shape)
        if components is not None and len(components):
            learnt = np.moveaxis(unpacked(components)[..., :3], -1, 1) - np.float32(COMPONENT_ZERO)
            basis = np.concatenate([basis, learnt * np.float32(COMPONENT_STEP)])
        self.sample = np.unique((np.arange(SAMPLES) * GOLDEN_RATIO % 1 * (shape[0] * shape[1])).astype(np.intp))
        self.shape, self.basis = shape, basis.reshape(len(basis), -1)
        self.sampled = self._at(self.sample)
        self.ridge = np.array(SMOOTH_RIDGES + [COMPONENT_RIDGE] * (len(basis) - len(SMOOTH_RIDGES)))

    def _at(self, cells: np.ndarray) -> np.ndarray:
        return self.basis.reshape(len(self.basis), 3, -1).take(cells, axis=2).reshape(len(self.basis), -1)

    def __call__(
        self, seen: np.ndarray, expected: np.ndarray, backend: Backend, cells: np.ndarray | None = None
    ) -> np.ndarray:
        """(3, h, w): the log of the light that makes `seen` of `expected`; judged only on flat `cells`, if given."""
        sample, basis = (self.sample, self.sampled) if cells is None else (cells, self._at(cells))
        ratios, trust = backend.light.log_ratios(seen.take(sample), expected.take(sample), LOG)
        usable = ratios[:, trust > LEAST_TRUST]
        middle = usable.shape[1] // 2
        start = np.partition(usable, middle, axis=1)[:, middle] if usable.size else np.zeros(3, np.float32)
        ratios -= start[:, None]
        coefficients = backend.light.fit_light(basis, ratios.ravel(), trust, self.ridge, TOLERANCES)
        coefficients[:3] += start
        return backend.light.combine(coefficients, self.basis).reshape(3, *self.shape)


def fit_components(pictures: list[np.ndarray], typical: np.ndarray) -> np.ndarray:
    """Packed (k, h, w): the eigenspace of what the smooth light leaves over, such as a lamp, without the passers-by."""
    rows = np.array([_remaining_light(packed, typical) for packed in pictures], np.float32)
    directions, energies = leading_directions(rows, MAX_COMPONENTS)
    uses = np.sort(np.abs(rows @ directions.T), axis=0)[-min(FEWEST_FRAMES, len(rows))]
    peaks = np.abs(directions).max(axis=1, initial=0)
    real = (uses * peaks > FAINTEST_COMPONENT) & (uses**2 > LEAST_ENERGY * energies)
    scaled = directions[real] * np.minimum(uses, LARGEST_COMPONENT / peaks)[real, None]
    planes = np.rint(scaled / COMPONENT_STEP + COMPONENT_ZERO).clip(0, 255).astype(np.uint32)
    planes = planes.reshape(-1, 3, *typical.shape)
    return planes[:, 0] | planes[:, 1] << 8 | planes[:, 2] << 16


def _remaining_light(packed: np.ndarray, typical: np.ndarray) -> np.ndarray:
    ratios, trust = COMPILED.light.log_ratios(packed.ravel(), typical.ravel(), LOG)
    ratios, trust = ratios.reshape(3, *packed.shape), trust.reshape(packed.shape)
    # Light is smooth, and keeps the picture's detail; a thing in the way does neither.
    roughness = ndi.uniform_filter(np.abs(ratios - ndi.uniform_filter(ratios, (0, 3, 3))).mean(axis=0), 3)
    weights = trust * ~ndi.binary_fill_holes(ndi.maximum_filter(roughness * trust > ROUGHEST_LIGHT, 3))
    blurred = ndi.gaussian_filter(np.concatenate([ratios * weights, weights[None]]), (0, 1, 1))
    return (blurred[:3] / (blurred[3] + FILL_WEIGHT)).ravel()
