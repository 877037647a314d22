"""A model's views at the working size of a search, and what in them belongs to the object."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from fasteig.core.backends import Backend
from fasteig.core.packed import VALIDITY_BITS, is_valid, validity
from fasteig.core.runs import in_runs
from fasteig.detection import parameters as p
from fasteig.kernels.layout import unpacked
from fasteig.objects.appearance import draw_view, greyed
from fasteig.objects.model import ObjectModel
from fasteig.objects.morphs import halfway_flow, morphed, pack_flow


class ViewStack(NamedTuple):
    """Equal canvases (n, h, w), each with its view's centre in the middle."""

    packed: np.ndarray  # packed pixels, valid on the mask
    slopes: np.ndarray  # complex gradient, grey levels a pixel
    signed: np.ndarray  # where the gradient is mostly one of brightness, so that its direction is stable
    outline: np.ndarray  # complex gradient of the mask; zero if the mask does not follow the object
    core: np.ndarray  # the mask, less any backdrop that it takes in
    colour: bool
    cropped: bool  # whether every mask is its whole picture, so that nothing is known around it
    pairs: np.ndarray  # (n, 2): the model's views that each lies halfway between; twice the same for its own views
    flows: np.ndarray  # packed, for the morphs, which are the last of the n

    @property
    def middle(self) -> np.ndarray:
        return (np.array(self.packed.shape[:0:-1]) - 1) / 2

    @property
    def tight(self) -> bool:
        return bool(self.outline.any())

    def part(self, run: slice) -> "ViewStack":
        packed, slopes, signed, outline, core = (array[run] for array in self[:5])
        return self._replace(packed=packed, slopes=slopes, signed=signed, outline=outline, core=core)


def silhouette(packed: np.ndarray, contrast: float = 1.0) -> np.ndarray:
    """The validity of packed pixels, as a grey picture that is valid everywhere."""
    grey = validity(packed) if contrast == 1 else (validity(packed) * np.float32(contrast)).astype(np.uint32)
    return grey * np.uint32(0x010101) | VALIDITY_BITS


def eroded(masks: np.ndarray) -> np.ndarray:
    """(n, h, w) masks without the pixels that touch their outside."""
    return ndi.minimum_filter(masks, (1, 3, 3), mode="constant")


def _sobel(planes: np.ndarray) -> np.ndarray:
    planes = planes.astype(np.int16)
    down = planes[:, :-2] + 2 * planes[:, 1:-1] + planes[:, 2:]
    across = planes[..., :-2] + 2 * planes[..., 1:-1] + planes[..., 2:]
    result = np.zeros(planes.shape, np.complex64)
    result.real[:, 1:-1, 1:-1] = down[..., 2:] - down[..., :-2]
    result.imag[:, 1:-1, 1:-1] = across[:, 2:] - across[:, :-2]
    return result * np.float32(1 / 8)


def stacked(model: ObjectModel, zoom: float, colour: bool, backend: Backend) -> ViewStack:
    """`colour=False` turns a colour model grey, for grey frames."""
    packed = np.array([draw_view(model, view, zoom, p.RIM, backend) for view in range(len(model))])
    packed, pairs, flows = _with_morphs(model, packed, backend)
    packed = greyed(packed) if model.colour and not colour else packed
    slopes, signed, outline = in_runs(lambda run: _gradients(unpacked(packed[run]), colour), packed.shape)
    core, whole = is_valid(packed), all(mask.all() for mask in model.masks)
    if whole or not _is_tight(outline, slopes):
        outline = np.zeros_like(outline)
        core = core if whole else _without_backdrop(unpacked(packed), core)
    return ViewStack(packed, slopes, signed, outline, core, colour, whole, pairs, flows)


def _gradients(pixels: np.ndarray, colour: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """That of the channel that changes most, where its sign is stable, and that of the mask."""
    slopes = mean = _sobel(pixels[..., 0])
    for plane in (1, 2) if colour else ():
        other = _sobel(pixels[..., plane])
        slopes, mean = np.where(np.abs(other) > np.abs(slopes), other, slopes), mean + other
    agreement = (slopes * mean.conj()).real / (3 if colour else 1)
    signed = np.abs(agreement) > p.SIGNED_AGREEMENT * np.abs(slopes) ** 2
    return np.where(agreement < 0, -slopes, slopes), signed, _sobel(pixels[..., 3]) * np.float32(1 / 255)


def _with_morphs(model: ObjectModel, packed: np.ndarray, backend: Backend) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    own = np.repeat(np.arange(len(model))[:, None], 2, axis=1)
    pairs = np.array([] if model.pose_space is None else model.pose_space.links)
    if not len(pairs):
        return packed, own, packed[:0]

    def of_run(run: slice) -> tuple[np.ndarray, np.ndarray]:
        first, second = packed[pairs[run].T]
        flows = halfway_flow(first, second, backend)
        return morphed(first, second, flows, backend), pack_flow(flows)

    between, flows = in_runs(of_run, (len(pairs), *packed.shape[1:]))
    return np.concatenate([packed, between]), np.concatenate([own, pairs]), flows


def _is_tight(outline: np.ndarray, slopes: np.ndarray) -> bool:
    """Whether the picture has an edge along most of the mask's outline, or has next to none, like a glyph in alpha."""
    steepness = np.abs(outline)
    on = steepness > p.ON_OUTLINE * steepness.max()
    if not on.any():
        return False
    across = (slopes[on] * outline[on].conj()) / np.abs(outline[on])
    followed = np.mean(np.abs(across.real) > p.EDGE_FLOOR + p.EDGE_SLANT * np.abs(across.imag))
    return bool(followed > p.FOLLOWED_OUTLINE or np.sum(np.abs(slopes) > p.EDGE_FLOOR) < p.BARE_INTERIOR * on.sum())


def _without_backdrop(pixels: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Drop from loose masks, such as quick polygons, what has the colour of the backdrop nearby."""
    outside = (pixels[..., 3:] == 0).astype(np.float32)
    side = max(3, min(masks.shape[1:]) // 3)
    nearby = ndi.uniform_filter(np.concatenate([pixels[..., :3] * outside, outside], axis=-1), (0, side, side, 0))
    backdrop = nearby[..., :3] / np.maximum(nearby[..., 3:], 1e-3)
    # Any shade of the backdrop down to a soft shadow counts as backdrop.
    colours = pixels[..., :3].astype(np.float32)
    shade = np.einsum("...c,...c", colours, backdrop) / (np.einsum("...c,...c", backdrop, backdrop) + 1)
    difference = colours - shade.clip(*p.SHADOW_RANGE)[..., None] * backdrop
    core = masks & (
        (np.einsum("...c,...c", difference, difference) > p.BACKDROP_TOLERANCE**2) | (nearby[..., 3] < 0.01)
    )
    return np.where((core.sum(axis=(1, 2)) > p.LEAST_CORE * masks.sum(axis=(1, 2)))[:, None, None], core, masks)
