import numpy as np

from .pixels import channels


def _smooth_rows(values: np.ndarray, links: np.ndarray) -> None:
    """`links[y]` joins rows y and y + 1 of each plane."""
    for y in range(1, values.shape[1]):
        values[:, y] += links[y - 1] * (values[:, y - 1] - values[:, y])
    for y in range(values.shape[1] - 2, -1, -1):
        values[:, y] += links[y] * (values[:, y + 1] - values[:, y])


def visibility(seen: np.ndarray, own: np.ndarray, core: np.ndarray, gain: float, colour: bool) -> np.ndarray:
    picture, view = channels(seen), channels(own)
    counts = (core > 0) & (view[3] >= 250) & (picture[3] > 200)
    picture, view = picture[:3] if colour else picture[:3].mean(axis=0) * np.ones((3, 1, 1)), view[:3]
    slope = gain * sum(np.abs(np.gradient(view, axis=axis)).max(axis=0) for axis in (1, 2))
    gains = np.full((3, 1, 1), gain)
    for _ in range(2):
        expected = gains * view
        brightness = expected.mean(axis=0)
        level = ((picture.mean(axis=0) - brightness) / (1.5 + 0.05 * brightness + 0.5 * slope)) ** 2
        hue = 3 * (picture - expected * (picture.mean(axis=0) + 10) / (brightness + 10)).var(axis=0)
        hue /= (2 + 0.08 * brightness + 0.4 * slope) ** 2
        sampled = np.floor(50 * (level + hue)).ravel()[::3][counts.ravel()[::3]]
        quartile = np.quantile(sampled, 0.25, method="inverted_cdf") if len(sampled) else 0
        loose = np.clip(np.sqrt((quartile + 0.5) / 50) / 0.35, 1, 3)
        votes = counts / (1 + (level / loose**2.6 + hue / loose**2) ** 2)
        gains = ((votes * view * picture).sum(axis=(1, 2), keepdims=True) + 3000 * gain) / (
            (votes * view**2).sum(axis=(1, 2), keepdims=True) + 3000
        )

    def links(axis: int) -> np.ndarray:
        steps = [np.abs(np.diff(planes, axis=axis)).max(axis=0) for planes in (picture, picture - gains * view)]
        return (1 - 0.08 / loose**0.7) / (1 + (np.minimum(*steps) / 20) ** 2)

    values = np.array([votes + 0.8e-4, counts + 1e-4])
    for _ in range(2):
        _smooth_rows(values.swapaxes(1, 2), links(2).T)
        _smooth_rows(values, links(1))
    return np.rint(255 * values[0] / values[1]).clip(0, 255).astype(np.uint32) | own & np.uint32(0xFF000000)
