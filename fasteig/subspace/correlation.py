"""Sliding projections and normalised correlation for those who want only the maps."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage as ndi

from fasteig.core.backends import Backend
from fasteig.core.checks import numeric_array, whole_number
from fasteig.core.images import checked

from .pca import leading_directions
from .projections import SlidingBasis, transformed

MAX_OUTPUT = 2 * 10**9  # numbers in all the maps together
SAMPLE_STRIDE = 8  # pixels between those that give an image's middle and its typical deviation
DYNAMIC_RANGE = 1000  # typical deviations: beside a value further out, single precision loses the rest of the image
FLAT_PIXEL, FLAT_WINDOW = 1e-13, 1e-10  # squared deviations, of a span near 1, that rounding leaves in a flat window


def _numbers(values: ArrayLike, what: str) -> np.ndarray:
    array = numeric_array(values, what)
    return array if array.dtype.kind == "f" else array.astype(np.float32 if array.dtype.itemsize < 4 else np.float64)


def _stack(images: ArrayLike, what: str) -> np.ndarray:
    """(n, planes, h, w)."""
    if isinstance(images, list | tuple) and len({np.shape(image) for image in images}) > 1:
        raise ValueError(f"{what} must all have one shape; make one call for each shape")
    array = _numbers(images, what)
    if array.ndim not in (3, 4) or not array.size:
        raise ValueError(f"{what} has shape {array.shape}; use (n, h, w) or (n, h, w, channels)")
    return array[:, None] if array.ndim == 3 else np.moveaxis(array, 3, 1)


def _planes(image: ArrayLike, stack_shape: tuple[int, ...], what: str) -> tuple[np.ndarray, tuple[int, int]]:
    """The image as (planes, h, w), and how many windows fit into it."""
    array, (count, depth, height, width) = checked(_numbers(image, "image"), "image"), stack_shape
    if array.shape[2] != depth:
        raise ValueError(f"the image has {array.shape[2]} channels, but {what} {depth}")
    extent = array.shape[0] - height + 1, array.shape[1] - width + 1
    if min(extent) < 1:
        raise ValueError(f"the image is {array.shape[1]}x{array.shape[0]}, but {what} {width}x{height} pixels")
    if count * extent[0] * extent[1] > MAX_OUTPUT:
        raise ValueError(f"the maps would take over {4 * MAX_OUTPUT // 10**9} GB; crop the image or split the stack")
    return np.moveaxis(array, 2, 0), extent


def sliding_projections(image: ArrayLike, basis: ArrayLike, *, backend: str = "compiled") -> np.ndarray:
    """The product of each image of a basis with every window of an image, by FFT.

    Parameters
    ----------
    image : (H, W[, c]) array_like
        Values are used as they are, without scaling.
    basis : (k, h, w[, c]) array_like
    backend : {"compiled", "reference"}, optional
        The kernels, or their slow NumPy twins.

    Returns
    -------
    projections : (k, H - h + 1, W - w + 1) ndarray of float32
        ``[i, y, x]`` belongs to the window whose top left is (x, y).

    Notes
    -----
    This is section 2.1 of the quadtree paper. The image is cut into overlapping tiles, and two images of the basis go
    through each complex transform together.

    Examples
    --------
    >>> import numpy as np
    >>> sliding_projections(np.arange(12).reshape(3, 4), np.ones((1, 2, 2))).round().tolist()
    [[[10.0, 14.0, 18.0], [26.0, 30.0, 34.0]]]
    """
    stack = _stack(basis, "basis")
    planes, extent = _planes(image, stack.shape, "the basis has")
    sliding = SlidingBasis(stack, (0, 0), Backend.named(backend), once=True)
    return sliding.project(np.ascontiguousarray(planes, np.float32), extent)


class TemplateMatcher:
    """`match_templates` prepared for many frames: call it with each image. The templates' spectra are kept.

    Parameters
    ----------
    templates, n_components, backend
        As for `match_templates`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> matcher = TemplateMatcher(rng.random((5, 8, 8)))
    >>> matcher(rng.random((30, 40))).shape
    (5, 23, 33)
    """

    _once = False

    def __init__(self, templates: ArrayLike, n_components: int | None = None, *, backend: str = "compiled") -> None:
        stack = _stack(templates, "templates").astype(np.float64)
        self._shape, self._backend = stack.shape, Backend.named(backend)
        varies = np.ptp(stack, axis=(2, 3)).any(axis=1)
        rows = (stack - stack.mean(axis=(2, 3), keepdims=True)).reshape(len(stack), -1) * varies[:, None]
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)
        self._flat = np.flatnonzero(~varies)
        self._weights: np.ndarray | None = None
        if n_components is not None and whole_number(n_components, "n_components", 1) < len(rows) and varies.any():
            directions = leading_directions(rows, n_components)[0]
            self._weights = np.pad(rows @ directions.T, ((0, 0), (0, len(directions) % 2))).astype(np.float32)
            rows = directions
        self._basis = SlidingBasis(rows.reshape(-1, *stack.shape[1:]), (0, 0), self._backend, once=self._once)

    def __repr__(self) -> str:
        count, _, height, width = self._shape
        return f"TemplateMatcher({count} templates of {width}x{height}, {self._basis.size} components)"

    def __call__(self, image: ArrayLike) -> np.ndarray:
        """The maps of `match_templates` for one image."""
        return self._match(*_planes(image, self._shape, "the templates have"))

    def _match(self, planes: np.ndarray, extent: tuple[int, int]) -> np.ndarray:
        """The windows that hold no outlier are matched again without the outliers."""
        sample = np.sort(planes[:, ::SAMPLE_STRIDE, ::SAMPLE_STRIDE].reshape(len(planes), -1))
        middle = sample[:, sample.shape[1] // 2, None, None]
        span = float(planes.max()) - float(planes.min())
        result = self._correlate(planes, middle, span, extent)
        deviations = np.abs(sample - middle[:, 0].astype(float))
        if (
            not 0
            < np.count_nonzero(deviations)
            < 2 * np.count_nonzero((deviations > 0) & (deviations < span / DYNAMIC_RANGE))
        ):
            return result
        outliers = np.abs(planes - middle.astype(float)) > span / DYNAMIC_RANGE
        if not outliers.any():  # the planes only lie far apart
            return result
        window = self._shape[2:]
        spoilt = ndi.maximum_filter(outliers.any(axis=0), window, origin=[-(side // 2) for side in window])
        rest = self._match(np.where(outliers, 0, planes - middle.astype(float)), extent)
        return np.where(spoilt[: extent[0], : extent[1]], result, rest)

    def _correlate(self, planes: np.ndarray, middle: np.ndarray, span: float, extent: tuple[int, int]) -> np.ndarray:
        # Centred, because single precision would otherwise be spent on the mean; and brought near 1, where it has room.
        planes = np.ascontiguousarray((planes - middle) * 2.0 ** -int(np.frexp(span)[1]), np.float32)
        height, width = self._shape[2:]
        scales = self._backend.correlation.window_scales(
            planes, height, width, FLAT_PIXEL * height * width + FLAT_WINDOW
        )
        if self._weights is None:
            result = self._basis.project(planes, extent, scales)
            result[self._flat] = 0  # or it would hold the rounding error of the template in the same transform
            return result
        result = np.empty((len(self._weights), *extent), np.float32)
        for tile in self._basis.tiles(extent):
            projections = self._basis.project_tile(transformed([planes], tile, self._backend), tile)
            self._backend.correlation.mix(
                projections, self._weights, scales[tile.rows, tile.columns], result[:, tile.rows, tile.columns]
            )
        return result


class _SingleUseMatcher(TemplateMatcher):
    _once = True


def match_templates(
    image: ArrayLike, templates: ArrayLike, n_components: int | None = None, *, backend: str = "compiled"
) -> np.ndarray:
    """`cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED)` for a whole stack of templates at once.

    Parameters
    ----------
    image : (H, W[, c]) array_like
        Of any numeric type.
    templates : (n, h, w[, c]) array_like
    n_components : int, optional
        Approximate the templates by this many eigenimages, which is faster. By default the result is exact.
    backend : {"compiled", "reference"}, optional
        The kernels, or their slow NumPy twins.

    Returns
    -------
    scores : (n, H - h + 1, W - w + 1) ndarray of float32
        From -1 to 1; 0 where the window or the template is flat.

    Notes
    -----
    A hot or no-data pixel changes only the windows that hold it. An image with such pixels takes a second pass.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).random((40, 50))
    >>> scores = match_templates(image, [image[10:18, 20:28]])
    >>> np.argwhere(scores[0] > 0.99).tolist()
    [[10, 20]]
    """
    return _SingleUseMatcher(templates, n_components, backend=backend)(image)
