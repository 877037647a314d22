import numpy as np
from scipy import ndimage as ndi

from fasteig.kernels.layout import unpacked
from fasteig.kernels.tuning import Overlaps as K

from .pixels import channels, sample


def meetings(discs: np.ndarray, others: np.ndarray) -> list[tuple[int, ...]]:
    met = (np.hypot(*(others[:, :2] - (x, y)).T) < others[:, 2] + radius for x, y, radius in discs)
    return [tuple(np.flatnonzero(each).tolist()) for each in met]


def shared_support(support: np.ndarray, others: list[tuple[np.ndarray, complex, complex]]) -> tuple[float, ...]:
    (own, _, _, area), (y, x) = channels(support), np.indices(support.shape)
    theirs = np.zeros((4, *own.shape))
    for other, step, start in others:
        points = np.asarray(start + step * (x + 1j * y))
        theirs = np.maximum(theirs, sample(other, points.real, points.imag))
    within = np.minimum(theirs[::3] / K.full_support, 1)
    shared, covered = (within * own).sum(axis=(1, 2)) / (own.sum() + 1)
    return float(shared), float(covered), float((within[1] * np.maximum(area - own, 0)).sum() / (area.sum() + 1))


def duel(
    seen: np.ndarray, first: np.ndarray, second: np.ndarray, lights: list[list[float]], colour: bool, tolerance: float
) -> float:
    def cost(difference: np.ndarray) -> np.ndarray:
        squares = (difference**2).mean(axis=-1) if colour else difference.mean(axis=-1) ** 2
        return squares / (squares + tolerance**2)

    pixels, *views = (unpacked(each).astype(float) for each in (seen, first, second))
    lit = [(view[..., :3] * light[:3] + light[3]).clip(0, 255) for view, light in zip(views, lights)]
    known = [view[..., 3] / 255 for view in views]
    covered = known[0] + known[1] > 0
    if len(ring := pixels[ndi.maximum_filter(covered, 2 * K.ground_ring + 1) & ~covered, :3]):
        ground = np.sort(ring, axis=0)[len(ring) // 2]
        if np.mean(cost(ring - ground) < 0.5) > K.plain_ground:
            lit = [own + (1 - alpha[..., None]) * (ground - own) for own, alpha in zip(lit, known)]
            known = [np.ones(seen.shape)] * 2
    weights = (known[0] * known[1] * cost(lit[0] - lit[1]) + np.abs(known[0] - known[1])) ** 2 * (pixels[..., 3] > 0)
    gains = [alpha * (K.unknown_cost - cost(own - pixels[..., :3])) for own, alpha in zip(lit, known)]
    return float((weights * (gains[0] - gains[1])).sum() / (weights.sum() + 1))
