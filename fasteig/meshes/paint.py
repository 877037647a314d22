"""How likely each colour of a frame is to be a mesh's paint."""

import numpy as np

from fasteig.detection.parameters import MODEL_WHITE
from fasteig.kernels.contours import ALBEDO, COLOUR_BINS
from fasteig.kernels.layout import unpacked
from fasteig.kernels.records import Contours

from . import parameters as p

WIDTH = 256 // COLOUR_BINS
GAPS = np.abs(np.arange(COLOUR_BINS) - np.arange(COLOUR_BINS)[:, None]) * WIDTH / p.FRAME_LEVELS
NEAR = np.exp(-0.5 * np.minimum(GAPS, 6) ** 2).astype(np.float32)  # cut off before its products become denormal


def white_of(contours: Contours) -> float:
    return float(np.quantile(contours.surface[:, ALBEDO].max(axis=1), MODEL_WHITE))


def density_of(contours: Contours) -> np.ndarray:
    """For each colour bin, about the fraction of the mesh that looks like it, under unknown shading and gloss."""
    paints = contours.surface[:, ALBEDO].transpose(0, 2, 1).reshape(-1, 3)
    paints = paints[np.random.default_rng(0).integers(len(paints), size=p.PALETTE)]
    bins = (np.indices((COLOUR_BINS,) * 3, np.float32).reshape(3, -1) + 0.5) * WIDTH - 0.5
    squares, density = (bins**2).sum(axis=0), np.zeros(COLOUR_BINS**3, np.float32)
    for number, paint in enumerate(paints):
        shade, gloss = p.SHADES[number % len(p.SHADES)], p.GLOSSES[number // len(p.SHADES) % len(p.GLOSSES)]
        paint = np.clip(shade * (paint + gloss * (paint.max() - paint)) + 1, 1, 255)
        length = float(np.linalg.norm(paint))
        along = paint / length @ bins
        distances = (squares - along**2) / (p.HUE_LEVELS + p.HUE_FRACTION * length) ** 2
        distances += (along - length) ** 2 / (p.HUE_LEVELS + p.SHADE_FRACTION * length) ** 2
        density += np.square(np.square(1 / (1 + distances / 6)))  # Student's distribution
    return density / len(paints)


def histogram_of(packed: np.ndarray) -> np.ndarray:
    """About the fraction of the pixels that look like each colour bin."""
    red, green, blue = (unpacked(packed)[..., channel].ravel() // WIDTH for channel in range(3))
    counts = np.bincount((red.astype(int) * COLOUR_BINS + green) * COLOUR_BINS + blue, minlength=COLOUR_BINS**3)
    fractions = (counts / packed.size).astype(np.float32)
    for _ in range(3):
        fractions = fractions.reshape(COLOUR_BINS, -1).T @ NEAR
    return fractions.ravel()


def posterior_of(density: np.ndarray | None, histogram: np.ndarray) -> np.ndarray:
    """By colour bin; empty for a mesh without paint."""
    if density is None:
        return np.zeros(0, np.float32)
    return density / (density + p.HALF_DENSITY + histogram)
