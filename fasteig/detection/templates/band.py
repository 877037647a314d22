"""One model over a narrow band of scales: all that a search derives from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.pyramid import Pyramid
from fasteig.detection.parameters import MODEL_WHITE
from fasteig.kernels import layout as rows
from fasteig.kernels.records import Lattice, Quadtrees, Rendition, Templates, ViewGraph
from fasteig.objects.appearance import Appearance
from fasteig.objects.model import ObjectModel

from .eigenspace import CoarseSpace, coarse_space
from .geometry import Geometry
from .lattice import steps_of
from .probes import probes_of
from .renditions import renditions_of
from .symmetry import Symmetries
from .variants import Style, kind_of, negative_of
from .viewgraph import graph_of
from .views import stacked

if TYPE_CHECKING:
    from fasteig.kernels.templates import Bound

MOST_OUTLINE_POINTS = 200_000  # rotated at once


@dataclass(frozen=True, eq=False)
class Band:
    model: ObjectModel
    white: float  # the level of its brightest parts
    colour: bool  # False if the model or the frames are grey
    geometry: Geometry
    graph: ViewGraph
    lattice: Lattice
    coarse: CoarseSpace
    quadtrees: Quadtrees
    working: Rendition
    detailed: Rendition
    symmetries: Symmetries
    appearances: list[Appearance]  # by view
    bound: "Bound"  # what the kernels read of all this

    def window_around(self, frame: Pyramid, x: float, y: float, margin: int) -> tuple[Pyramid, int, int]:
        """The part of the frame that holds the object at (x, y) of the band's level, and its corner there.

        The corner lies on a whole pixel of every level that the band reads.
        """
        level, (reach_x, reach_y) = self.geometry.level, self.quadtrees.reach
        unit = 2 ** max(self.working.grid.level - level, 1)
        spans = []
        for at, reach, side in ((y, reach_y + margin, frame.height), (x, reach_x + margin, frame.width)):
            start = max(min(int(at) - reach, (side >> level) - 2 * unit), 0) // unit * unit
            spans.append(slice(start << level, max(int(at) + reach + 1, start + 2 * unit) << level))
        return frame.part(*spans), spans[1].start >> level, spans[0].start >> level


def build_band(model: ObjectModel, geometry: Geometry, colour: bool, style: Style, backend: Backend) -> Band:
    shown = negative_of(model) if style.negative else model
    shown = kind_of(shown) if style.similar else shown
    stack = stacked(shown, geometry.zoom, colour, backend)
    probes, quadrants, leaves = probes_of(stack, backend)
    if not probes[:, rows.WEIGHT].any():
        raise ValueError(
            f"the model {model.name!r} shows no edges at {geometry.nominal:.2g} times its size; "
            "train it on views with more contrast, or with a mask around the object"
        )
    graph, links = graph_of(stack)
    lattice = Lattice(*steps_of(geometry), geometry.full_turn, links)
    quadtrees = Quadtrees(quadrants, leaves, _reach(model, geometry, lattice.angles))
    coarse = coarse_space(stack, lattice, quadtrees.reach, geometry.pool, style.effort, backend)
    working, detailed = renditions_of(shown, stack, probes, geometry, backend)
    flows = [None] * len(model) + list(stack.flows)
    appearances = [
        Appearance(model, pair[0], tuple(pair), geometry.zoom, picture, core, flow, colour, style.negative)
        for pair, picture, core, flow in zip(graph.pairs, stack.packed, stack.core, flows)
    ]
    shown_pixels = rows.unpacked(stack.packed[stack.core])
    white = float(np.quantile(shown_pixels[:: 1 + len(shown_pixels) // 2000, :3].max(axis=1), MODEL_WHITE))
    limits, symmetries = geometry.scale_limits + geometry.angle_limits, Symmetries(detailed.grid, backend)
    bound = backend.templates.bind(
        Templates(colour, geometry.level, limits, lattice, quadtrees, graph, working, detailed)
    )
    return Band(
        model,
        white,
        colour,
        geometry,
        graph,
        lattice,
        coarse,
        quadtrees,
        working,
        detailed,
        symmetries,
        appearances,
        bound,
    )


def _reach(model: ObjectModel, geometry: Geometry, angles: np.ndarray) -> tuple[int, int]:
    outline = np.concatenate(model.outlines) @ [1, 1j] * (geometry.zoom * geometry.scales[1])
    rotated = outline[:: 1 + len(outline) * len(angles) // MOST_OUTLINE_POINTS, None] * np.exp(-1j * angles)
    return int(np.abs(rotated.real).max() + 2), int(np.abs(rotated.imag).max() + 2)
