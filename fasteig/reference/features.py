import numpy as np
from scipy import ndimage as ndi

from fasteig.kernels.layout import HISTOGRAM
from fasteig.kernels.tuning import Features as K

from .pixels import channels


def edges(packed: np.ndarray, colour: bool, pool: int) -> tuple[np.ndarray, np.ndarray]:
    planes = channels(packed)
    slopes = np.array(
        [ndi.sobel(plane, 1) + 1j * ndi.sobel(plane, 0) for plane in planes[[1, 0, 2] if colour else [1]]]
    )
    slope = np.take_along_axis(slopes, (slopes.real**2 + slopes.imag**2).argmax(axis=0)[None], 0)[0]
    slope = np.where((slope * slopes.sum(axis=0).conj()).real < 0, -slope, slope)
    valid = np.zeros(packed.shape, bool)
    valid[1:-1, 1:-1] = ndi.correlate(planes[3], [[2, 2, 2], [2, 0, 2], [2, 2, 2]])[1:-1, 1:-1] >= 4000
    slope = np.where(valid, slope, 0) + 0
    energy = slope.real**2 + slope.imag**2
    codes = np.rint(np.angle(slope) / (2 * np.pi) * 64).astype(int) % 64 * 4 + np.digitize(
        energy, [K.faint_edge, K.fair_edge, K.strong_edge]
    )

    second, fourth = (np.exp(1j * n * np.angle(slope)) * energy / (energy + K.half_saturation) for n in (2, 4))
    down, across = (
        np.maximum(1 - np.abs((np.arange(side) + 0.5) / pool - 0.5 - np.arange(-(-side // pool))[:, None]), 0)
        for side in packed.shape
    )
    pooled = down @ np.array([second.real, second.imag, fourth.real, fourth.imag]) @ across.T / pool**2
    return codes.astype(np.uint8), pooled.astype(np.float32)


def colour_bins(packed: np.ndarray, colour: bool) -> tuple[np.ndarray, np.ndarray]:
    red, green, blue, _ = channels(packed)
    level = np.digitize(red + green + blue + 32, [48, 64, 96, 128, 192, 256, 384, 512, 768])
    chromas = np.array([red - green, (red + green) / 2 - blue]) / ((red + green + blue) / 3 + K.dark_level) * colour
    bins = np.ravel_multi_index(
        [level, *np.floor(K.chroma_bins_per_unit * chromas + K.neutral_bin).astype(int)], HISTOGRAM, mode="clip"
    )
    step = max(int(np.sqrt(packed.size / K.colour_samples)), 2)
    counted = bins[::step, ::step].ravel()
    return bins.astype(np.int16), (np.bincount(counted, minlength=np.prod(HISTOGRAM)) / len(counted)).astype(np.float32)


def brightest(packed: np.ndarray, rank: int, enough: int) -> int:
    levels = np.sort(channels(packed[::2, ::2])[:3].max(axis=0), axis=None)
    return min(int(levels[-rank]), enough) if len(levels) >= rank else 0


def frame_focus(packed: np.ndarray) -> float:
    green, step = channels(packed)[1], int(np.sqrt(packed.size / K.light_samples)) + 1
    y, x = np.meshgrid(*(np.arange(2, side - 2, step) for side in packed.shape))
    ratios = []
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        a, b, c, d, e = (green[y + n * down, x + n * across] for n in range(-2, 3))
        ratios.append((((b - 2 * c + d) ** 2).sum() + K.focus_floor) / (((e - a) ** 2).sum() + K.focus_floor))
    return float(np.log(min(ratios)))


def frame_light(packed: np.ndarray) -> np.ndarray:
    step = int(np.sqrt(packed.size / K.light_samples)) + 1
    colours = np.sort(channels(packed[::step, ::step])[:3].reshape(3, -1))
    black, whites = (
        colours[:, int(K.black_quantile * len(colours.T))].min(),
        colours[:, int(K.white_quantile * len(colours.T))],
    )
    cast = np.sqrt((whites - black + K.light_floor) * (np.maximum(colours.mean(axis=1) - black, 0) + K.light_floor))
    return np.array([*cast / cast.mean(), black, whites.mean()], np.float32)


def colour_likelihood(bins: np.ndarray, own: np.ndarray, common: np.ndarray, rows: int, columns: int) -> np.ndarray:
    result = np.zeros((rows, columns), np.float32)
    height, width = min(rows, bins.shape[0] // 2), min(columns, bins.shape[1] // 2)
    likelihood = (own / (own + common + 1e-6) - K.chance_likelihood)[bins[: 2 * height, : 2 * width]]
    result[:height, :width] = likelihood.reshape(height, 2, width, 2).mean(axis=(1, 3))
    return result
