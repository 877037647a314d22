"""An 8-bit image and its pyramid of packed pixels."""

import numpy as np

from fasteig.kernels.layout import unpacked

from .backends import COMPILED, Backend
from .images import Encoding, as_mask, checked
from .levels import BYTE_LEVELS, Levels
from .threads import parallel_map

STRIP_PIXELS = 150_000  # less work than this is not worth a thread
GREY_TOLERANCE = 2  # levels between channels, which is what the rounding of a video's colour leaves of grey


def strips(shape: tuple[int, ...], unit: int, threads: int) -> list[slice]:
    """Bands of rows, at most one for each thread, that start at multiples of `unit`."""
    height, width = shape
    count = max(1, min(threads, height * width // STRIP_PIXELS, height // (4 * unit)))
    limits = [height * strip // count // unit * unit for strip in range(count)]
    return [slice(top, bottom) for top, bottom in zip(limits, [*limits[1:], height])]


class Pyramid:
    """uint8 `pixels` (h, w, c) with contiguous rows. Level n has 1 / 2**n of their size, and is made on first use.

    `levels` are the values of the user's array that became 0 and 255. `colourless` marks a grey frame that came in
    three equal channels.
    """

    def __init__(
        self,
        pixels: np.ndarray,
        bgr: bool = False,
        ignore: np.ndarray | None = None,
        backend: Backend = COMPILED,
        threads: int = 1,
        levels: Levels = BYTE_LEVELS,
        colourless: bool = False,
    ) -> None:
        self.pixels, self.bgr, self.ignore, self.backend, self.threads = pixels, bgr, ignore, backend, threads
        self.height, self.width = pixels.shape[:2]
        self.colour, self.levels, self.colourless = pixels.shape[2] > 1, levels, colourless
        self.origin, self.whole_size = (0, 0), (self.width, self.height)  # of a part, in the frame that it came from
        self._pyramid: dict[int, np.ndarray] = {}

    @staticmethod
    def of(image: object, encoding: Encoding, backend: Backend, ignore: object = None, threads: int = 1) -> "Pyramid":
        """The pyramid of a frame as the user gave it, which is checked, and copied only if need be.

        A frame whose three channels are equal is grey.
        """
        array = checked(image)
        hidden = None if ignore is None else as_mask(ignore, array.shape, "ignore")
        pixels = encoding.bytes(array, levels := encoding.levels(array))
        grey = backend.pixels.grey_plane(pixels, GREY_TOLERANCE) if pixels.shape[2] > 1 else None
        bgr, colourless = encoding.channels == "bgr", grey is not None
        return Pyramid(pixels if grey is None else grey, bgr, hidden, backend, threads, levels, colourless)

    def part(self, rows: slice, columns: slice) -> "Pyramid":
        """A window that shares these pixels."""
        ignore = None if self.ignore is None else self.ignore[rows, columns]
        part = Pyramid(
            self.pixels[rows, columns], self.bgr, ignore, self.backend, self.threads, self.levels, self.colourless
        )
        part.origin = self.origin[0] + (columns.start or 0), self.origin[1] + (rows.start or 0)
        part.whole_size = self.whole_size
        return part

    def packed(self, level: int) -> np.ndarray:
        """Packed pixels; ignored ones are not valid."""
        if level not in self._pyramid:
            self._pyramid.setdefault(level, self._packed(level))
        return self._pyramid[level]

    def _packed(self, level: int) -> np.ndarray:
        if level > 1 or (level and 0 in self._pyramid and self.ignore is None and self.threads == 1):
            return self.backend.pixels.halve(self.packed(level - 1))
        packed, step = np.empty((self.height >> level, self.width >> level), np.uint32), 2**level

        def pack(rows: slice) -> None:
            self.backend.pixels.pack(self.pixels[rows.start * step : rows.stop * step], self.bgr, level, packed[rows])

        if self.threads == 1:
            self.backend.pixels.pack(self.pixels, self.bgr, level, packed)
        else:
            parallel_map(pack, strips(packed.shape, 1, self.threads), self.threads)
        if self.ignore is not None:
            hidden = self.ignore[: packed.shape[0] * step, : packed.shape[1] * step]
            if level:
                hidden = np.ascontiguousarray(hidden[::2] | hidden[1::2]).view(np.uint16) > 0
            unpacked(packed)[..., 3] *= ~hidden
        return packed
