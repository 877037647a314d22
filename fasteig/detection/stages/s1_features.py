"""A frame's features: edge orientation, colour bins and overall light. Each is made on first use, for all models."""

import numpy as np

from fasteig.core.cache import cached_property
from fasteig.core.packed import COLOUR_BITS, VALIDITY_BITS
from fasteig.core.pyramid import Pyramid, strips
from fasteig.core.threads import parallel_map
from fasteig.detection import parameters as p
from fasteig.subspace.projections import Tile, transformed


class _Brightened(Pyramid):
    def __init__(self, frame: Pyramid, gain: float) -> None:
        super().__init__(frame.pixels, frame.bgr, frame.ignore, frame.backend, frame.threads)
        self._dim, self._table = frame, (np.arange(256) * gain + 0.5).clip(0, 255).astype(np.uint8)

    def _packed(self, level: int) -> np.ndarray:
        packed = self._dim.packed(level)
        return self._table.take(packed.view(np.uint8)).view(np.uint32) & COLOUR_BITS | packed & VALIDITY_BITS


class Features:
    def __init__(self, frame: Pyramid, light_level: int, white: float = 0) -> None:
        """The light is judged at `light_level` of the pyramid. Every model reaches at least the level `white`."""
        self._white = white
        self.frame, self.backend, self._light_level = frame, frame.backend, light_level
        self._edges: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        self._bins: dict[tuple[int, bool], tuple[np.ndarray, np.ndarray]] = {}
        self._focus: dict[int, float] = {}
        self._spectra: dict[tuple[object, ...], np.ndarray] = {}

    @cached_property
    def light(self) -> np.ndarray:
        """A factor for each channel's cast, then the frame's black and white."""
        return self.backend.features.frame_light(self.frame.packed(self._light_level))

    @cached_property
    def exposed(self) -> Pyramid:
        """The frame, brightened if nothing in it is nearly as bright as the models are: edges have fixed thresholds."""
        if not self._white or self.light[4] * p.DIM > self._white:
            return self.frame
        packed, enough = self.frame.packed(self._light_level), int(self._white / p.DIM) + 1
        gain = min(self._white / max(self.backend.features.brightest(packed, p.HOT_PIXELS, enough), 1), p.MOST_GAIN)
        return _Brightened(self.frame, gain) if gain > p.DIM else self.frame

    def focus(self, level: int) -> float:
        if level not in self._focus:
            self._focus[level] = self.backend.features.frame_focus(self.frame.packed(level))
        return self._focus[level]

    def edges(self, level: int, pool: int) -> tuple[np.ndarray, np.ndarray]:
        """Edge codes at `level`, and orientation harmonics pooled from them."""
        if (level, pool) not in self._edges:
            self._edges[level, pool] = self._find_edges(self.exposed.packed(level), pool)
        return self._edges[level, pool]

    def _find_edges(self, packed: np.ndarray, pool: int) -> tuple[np.ndarray, np.ndarray]:
        edges, colour, threads = self.backend.features.edges, self.frame.colour, self.frame.threads
        if threads == 1 or len(bands := strips(packed.shape, pool, threads)) == 1:
            return edges(packed, colour, pool)

        def of_strip(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            above, height = min(rows.start, pool), rows.stop - rows.start  # a cell of overlap makes the seams exact
            codes, pooled = edges(packed[rows.start - above : rows.stop + pool], colour, pool)
            return codes[above : above + height], pooled[:, above // pool : -(-(above + height) // pool)]

        codes, pooled = zip(*parallel_map(of_strip, bands, threads))
        return np.concatenate(codes), np.concatenate(pooled, axis=1)

    def colour_bins(self, level: int, pool: int, colour: bool) -> tuple[np.ndarray, np.ndarray]:
        """Two by two to a coarse cell, and their histogram."""
        key = level + pool // 4, colour
        if key not in self._bins:
            self._bins[key] = self.backend.features.colour_bins(self.exposed.packed(key[0]), colour)
        return self._bins[key]

    def spectrum(self, level: int, pool: int, tile: Tile, likelihood: np.ndarray) -> np.ndarray:
        """One tile's spectra of the harmonics, shared between models where it is the only tile, and of `likelihood`."""
        pooled, key = self.edges(level, pool)[1], (level, pool, tile.shape, tile.top, tile.left)
        if key in self._spectra:
            shared = self._spectra[key] if self.frame.threads == 1 else self._spectra[key].copy()
            return transformed([likelihood[None]], tile, self.backend, shared)
        spectrum = transformed([pooled, likelihood[None]], tile, self.backend)
        if (tile.rows.stop - tile.rows.start, tile.columns.stop - tile.columns.start) == likelihood.shape:
            self._spectra[key] = spectrum
        return spectrum
