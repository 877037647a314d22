"""A band's views as the refinement and the comparison read them: at the working size, and in full detail."""

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.geometry import similarity
from fasteig.core.packed import COLOUR_BITS, VALIDITY_BITS, as_validity
from fasteig.core.runs import in_runs
from fasteig.detection import parameters as p
from fasteig.kernels import layout as rows
from fasteig.kernels.records import Grid, Rendition
from fasteig.objects.appearance import draw_view, greyed
from fasteig.objects.model import ObjectModel
from fasteig.objects.morphs import flow_offsets, morphed

from .geometry import Geometry
from .grids import grid_of, halvings_to_fit, tones_of
from .probes import calibrated
from .views import ViewStack


def renditions_of(
    model: ObjectModel, stack: ViewStack, probes: np.ndarray, geometry: Geometry, backend: Backend
) -> tuple[Rendition, Rendition]:
    """The working one, and the detailed one, which is up to four times as large."""
    own, tones, level = len(model), tones_of(stack.packed), geometry.level
    drawings = {level: stack.packed[:own]}

    def own_views(at: int) -> np.ndarray:
        if at not in drawings:
            pictures = np.array([draw_view(model, n, geometry.nominal / 2**at, p.RIM, backend) for n in range(own)])
            drawings[at] = greyed(pictures) if model.colour and not stack.colour else pictures
        return drawings[at]

    def grid(at: int) -> Grid:
        pictures = stack.packed if at == level else _with_morphs(own_views(at), stack, 2.0 ** (level - at), backend)
        if not stack.tight and not stack.cropped:
            cores = _resized(as_validity(stack.core), pictures.shape[1:], 2.0 ** (level - at), backend)
            pictures = pictures & COLOUR_BITS | np.minimum(pictures, cores) & VALIDITY_BITS
        return grid_of(pictures, at, tones, not stack.cropped)

    fine_level = max(level - 2, 0)
    width, height = model.sizes.max(axis=0) * geometry.nominal
    finest = halvings_to_fit(width, height, len(probes))
    working = Rendition(level, probes, grid(max(level, finest)))
    detailed = working.grid if max(fine_level, finest) == working.grid.level else grid(max(fine_level, finest))
    for at in range(fine_level, level):
        factor, fine = 2 ** (level - at), probes.copy()
        fine[:, rows.X : rows.Y + 1] *= factor
        fine[:own] = calibrated(fine[:own], own_views(at), backend, 0.99 if stack.cropped else -1)
        # Soft edges are lost, not sharpened, by too close a look.
        if factor == 2 or fine[:own, rows.CONTRAST].sum() * factor >= p.SOFT_EDGES * probes[:own, rows.CONTRAST].sum():
            return working, Rendition(at, fine, detailed)
    return working, Rendition(level, probes, detailed)


def _resized(pictures: np.ndarray, shape: tuple[int, ...], factor: float, backend: Backend) -> np.ndarray:
    """Enlarged about their middles, onto canvases of `shape`."""
    x, y = (np.array(pictures.shape[:0:-1]) - 1) / 2
    matrix = similarity(((shape[1] - 1) / 2, (shape[0] - 1) / 2), x, y, 1 / factor)[None]
    return np.concatenate([backend.pixels.warp(picture, matrix, shape[0], shape[1]) for picture in pictures])


def _with_morphs(pictures: np.ndarray, stack: ViewStack, factor: float, backend: Backend) -> np.ndarray:
    """The model's own views at `factor` times the working size, followed by the morphs between them."""
    if not len(pairs := stack.pairs[len(pictures) :]):
        return pictures

    def of_run(run: slice) -> list[np.ndarray]:
        flows = flow_offsets(_resized(stack.flows[run], pictures.shape[1:], factor, backend)).swapaxes(0, 1)
        first, second = pictures[pairs[run].T]
        return [morphed(first, second, flows * np.float32(factor), backend)]

    return np.concatenate([pictures, *in_runs(of_run, (len(pairs), *pictures.shape[1:]))])
