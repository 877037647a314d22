"""The records that the search's kernels and their twins read and write. `detection/templates` builds them."""

from typing import NamedTuple, Protocol

import numpy as np

Tones = tuple[float, float, float]
Networks = tuple[np.ndarray, np.ndarray, np.ndarray]  # of the merit, of the working size, and of full detail


class Frame(Protocol):
    """A picture's bytes (h, w, c), and its pyramid of packed pixels."""

    pixels: np.ndarray
    colour: bool
    bgr: bool
    ignore: np.ndarray | None

    def packed(self, level: int) -> np.ndarray: ...


class TemplateTree(NamedTuple):
    """Points of the eigenspace in clusters. Points come in blocks (k, TREE_BLOCK), a point to a column."""

    centres: np.ndarray  # (blocks, k, TREE_BLOCK)
    starts: np.ndarray  # int32: each cluster's first block of members, then their end
    members: np.ndarray  # (blocks, k, TREE_BLOCK)
    labels: np.ndarray  # int32 (blocks, TREE_BLOCK): the members' rows of the lattice; -1 for padding


class Lattice(NamedTuple):
    """The discrete hypotheses of a search. Its rows count through the views, the sizes and, fastest, the angles."""

    sizes: np.ndarray
    angles: np.ndarray  # radians
    wraps: bool  # whether the last angle is next to the first
    links: np.ndarray  # int32 (views, m): each view's neighbours in pose, then -1

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.links), len(self.sizes), len(self.angles)

    def coarse(self, own: int) -> np.ndarray:
        """The rows (views, sizes, angles) that become templates: the first `own` views, at every second step."""
        view, size, turn = np.ogrid[:own, : len(self.sizes) : 2, : len(self.angles) : 2]
        return ((view * len(self.sizes) + size) * len(self.angles) + turn).astype(np.int32)

    def nearest(self, view: int, scale: float, radians: float) -> int:
        size, turn = int(np.abs(self.sizes - scale).argmin()), int(np.cos(self.angles - radians).argmax())
        return (view * len(self.sizes) + size) * len(self.angles) + turn

    def starts(self, found: np.ndarray) -> np.ndarray:
        """A (view, x, y, scale, radians) for each (x, y, row)."""
        (_, sizes, turns), scale, angle = self.shape, self.sizes.item, self.angles.item  # NumPy is slow on so few
        rows = [(n // turns // sizes, x, y, scale(n // turns % sizes), angle(n % turns)) for x, y, n in found.tolist()]
        return np.array(rows).reshape(-1, 5)

    def neighbours(self, rows: np.ndarray) -> np.ndarray:
        """(..., m): each of `rows` itself, and those one step away in size, angle or pose; -1 for none."""
        (_, sizes, turns), (view, size, turn) = self.shape, (at[..., None] for at in np.unravel_index(rows, self.shape))
        views = np.concatenate([view.repeat(5, axis=-1), self.links[view[..., 0]]], axis=-1)
        size, turn = (
            size + np.pad([0, -1, 1], (0, views.shape[-1] - 3)),
            turn + np.pad([-1, 1], (3, views.shape[-1] - 5)),
        )
        turn = turn % turns if self.wraps else turn
        exists = (views >= 0) & (size >= 0) & (size < sizes) & (turn >= 0) & (turn < turns)
        return np.where(exists, (views * sizes + size) * turns + turn, -1).astype(np.int32)

    def all_scales(self, rows: np.ndarray) -> np.ndarray:
        """For each of `rows`, those of its view and angle."""
        _, sizes, turns = self.shape
        return ((rows - rows // turns % sizes * turns)[:, None] + turns * np.arange(sizes)).astype(np.int32)


class Nodes(NamedTuple):
    """One level of the views' quadtrees: each node's edge probes and colour anchors, in a run."""

    probes: np.ndarray  # (views, MATCH_ROWS, nodes * PER_LEAF)
    anchors: np.ndarray  # (views, ANCHOR_ROWS, nodes * 4)


class Quadtrees(NamedTuple):
    quadrants: Nodes  # each holds a quarter of what its four leaves do
    leaves: Nodes
    reach: tuple[int, int]  # how far from its centre any view extends, anywhere on the lattice


class ViewGraph(NamedTuple):
    """The views are the model's `own`, then the morphs between them. The lattice links them."""

    own: int
    pairs: list[list[int]]  # the model's views that each lies halfway between; twice the same for its own
    drifts: np.ndarray  # float32 (views, m, 2): how far the picture as a whole moves along each link
    silhouettes: np.ndarray  # uint64 (views, words): bits at half the working size


class Grid(NamedTuple):
    """Views cut into cells of 4x4 pixels. Empty cells, far outside, pad their number to whole vectors."""

    level: int  # of the frame's pyramid that the views match
    cells: np.ndarray  # (5, m): each cell's x and y about the views' centre, whether it has each neighbour, and 1
    shape: tuple[int, int]  # in cells
    views: np.ndarray  # packed (n, 16, m), valid on the object
    tones: Tones  # the weights of the channels in brightness
    backdrop: bool  # whether the pixels around the object were photographed with it

    @property
    def corner(self) -> complex:
        """The top left pixel, about the views' centre."""
        return complex(self.cells[0, 0] - 1.5, self.cells[1, 0] - 1.5)

    def picture(self, view: int) -> np.ndarray:
        """One view as packed pixels (h, w)."""
        rows, columns = self.shape
        cells = self.views[view, :, : rows * columns].reshape(4, 4, rows, columns)
        return cells.transpose(2, 0, 3, 1).reshape(4 * rows, 4 * columns)


class Rendition(NamedTuple):
    """The views as the refinement and the comparison read them."""

    level: int  # of the frame's pyramid that the probes match
    probes: np.ndarray  # (n, EDGE_ROWS, PROBES)
    grid: Grid


class Templates(NamedTuple):
    """One model over one band of scales. `templates.bind` checks them once, for all the kernels."""

    colour: bool  # False if the model or the frames are grey
    level: int  # of the frame's pyramid at which the object has its working size
    limits: tuple[float, float, float, float]  # of the refinement: the scale's, then the angle's
    lattice: Lattice
    quadtrees: Quadtrees
    graph: ViewGraph
    working: Rendition
    detailed: Rendition


class Contours(NamedTuple):
    """The probes of a mesh's views, in space about its centre; its radius is 1. See contours.py."""

    sights: np.ndarray  # float32 (3, views): the direction in which each looks
    edges: np.ndarray  # float32 (views, EDGE_ROWS, PROBES); their directions are tangents
    surface: np.ndarray  # float32 (views, SURFACE_ROWS, PROBES); normals, and a weight where no edge is near
    painted: bool


class Surface(NamedTuple):
    """Triangles, and what each of their corners carries."""

    faces: np.ndarray  # int32 (m, 3)
    normals: np.ndarray  # float32 (m, 3, 3)
    colours: np.ndarray  # uint8 (m, 3, 3)
    uv: np.ndarray  # float32 (m, 3, 2), in pixels of the texture; (0, 3, 2) for none
    texture: np.ndarray  # packed; it multiplies the colours, and repeats


class Table(NamedTuple):
    """Hypotheses of one band, a row each."""

    fits: np.ndarray  # float64; layout.py names the columns
    features: np.ndarray  # float32: the working ones, then those in full detail, then room for the relation to others
    supports: np.ndarray  # packed, a pixel for each cell of the working grid within a rim of one: see `compare_view`
