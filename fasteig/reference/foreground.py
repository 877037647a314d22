import numpy as np
from scipy import ndimage as ndi

from .pixels import channels

AROUND = np.ones((3, 3))


def evidence(seen: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    picture, (*usual, quiet) = channels(seen)[:3], channels(expected)
    level, usual_level = picture.mean(axis=0), np.mean(usual, axis=0)
    sigma, ratios = 2.5 * (255 - quiet) / 4 + 0.05 * usual_level + 3, (level + 8) / (usual_level + 8)
    hue = 2.25 * ((picture + 8 - ratios * np.add(usual, 8)) ** 2).mean(axis=0) / sigma**2
    roughness = sum(np.abs(ndi.correlate1d(ratios, [-1, 0, 1], axis, mode="nearest")) for axis in (0, 1))
    brightness, as_shadow = (
        ((level - usual_level) / sigma) ** 2,
        0.15 + (0.3 * roughness * (usual_level + 8) / sigma) ** 2,
    )
    distance = (hue + np.where((ratios > 0.7) & (ratios < 1), np.minimum(brightness, as_shadow), brightness)) * (
        quiet > 0
    )
    return (1 - 2 / (distance + 1)).astype(np.float32), ((level - usual_level) / (level + usual_level + 30)).astype(
        np.float32
    )


def diffuse(values: np.ndarray, guide: np.ndarray, rounds: int) -> None:
    for axis in [1, 0] * rounds:
        flow = 0.33 * np.diff(values, axis=axis) / (1 + (np.diff(guide, axis=axis) / 0.06) ** 2) ** 2
        values += np.diff(flow, axis=axis, prepend=0, append=0)


def tidy(values: np.ndarray, least: float, reach: int, largest_hole: float) -> tuple[np.ndarray, np.ndarray]:
    labels = ndi.label(values > 0, AROUND)[0]
    mask = (values > 0) & (np.bincount(labels.ravel(), values.ravel()) >= least)[labels]
    mask = ndi.minimum_filter(ndi.maximum_filter(mask, 2 * reach + 1, mode="nearest"), 2 * reach + 1, mode="nearest")
    labels = ndi.label(~mask)[0]
    totals, areas = np.bincount(labels.ravel(), values.ravel()), np.bincount(labels.ravel())
    mask |= ((areas < largest_hole) & ((totals > -0.8 * areas) | (areas < least)))[labels]
    boxes = [(x.start, y.start, x.stop, y.stop) for y, x in ndi.find_objects(ndi.label(mask, AROUND)[0])]
    return mask.astype(np.uint8), np.array(boxes, np.int64).reshape(-1, 4)
