"""How far apart two colours (3, ...) are, for the twins that compare them."""

import numpy as np


def opponents(colours: np.ndarray) -> np.ndarray:
    """Brightness, red - green, and yellow - blue."""
    return np.tensordot([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], colours, 1)


def hue_distance(seen: np.ndarray, own: np.ndarray) -> np.ndarray:
    """From opponents."""
    seen, own = seen[1:] / (seen[0] + 25), own[1:] / (own[0] + 25)
    return ((seen - own) ** 2).sum(axis=0) / (0.05 + 0.08 * (own**2).sum(axis=0))


def agreement(seen: np.ndarray, own: np.ndarray, level: float, hue: float) -> np.ndarray:
    seen, own = opponents(seen), opponents(own)
    return 1 / (1 + (level * ((seen[0] - own[0]) / (seen[0] + own[0] + 30)) ** 2 + hue * hue_distance(seen, own)) ** 2)
