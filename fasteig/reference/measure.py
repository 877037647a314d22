import numpy as np


def _coefficients(projections: np.ndarray) -> np.ndarray:
    """(h, w, k) from (pairs, h, 2 * w)."""
    pairs, height = projections.shape[:2]
    return projections.reshape(pairs, height, -1, 2).transpose(1, 2, 0, 3).reshape(height, -1, 2 * pairs)


def add_squares(projections: np.ndarray, out: np.ndarray) -> float:
    out += (_coefficients(projections).astype(float) ** 2).sum(axis=2)
    return float(out.mean())


def manifold_scores(projections: np.ndarray, lengths: np.ndarray, least: float, manifold: np.ndarray) -> np.ndarray:
    scores = np.zeros_like(lengths)
    scores[lengths > least] = (_coefficients(projections)[lengths > least] @ manifold.T).max(axis=1, initial=0)
    return scores


def _peaks(scores: np.ndarray) -> np.ndarray:
    padded = np.pad(scores, 1)
    before, after = np.maximum(padded[:-2, 1:-1], padded[1:-1, :-2]), np.maximum(padded[2:, 1:-1], padded[1:-1, 2:])
    highest = (scores > np.maximum(before, 0)) & (scores >= after)
    return np.array(np.nonzero(highest))


def best_peaks(
    scores: np.ndarray, projections: np.ndarray, count: int, left: int, top: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = _peaks(scores)
    y, x = found[:, np.argsort(-scores[*found], kind="stable")[:count]]
    return scores[y, x], np.column_stack([x + left, y + top]).astype(np.int32), _coefficients(projections)[y, x]


def measures(squares: np.ndarray, energy: np.ndarray, rho: float, flat: float) -> np.ndarray:
    lengths = np.sqrt(squares.astype(float))
    m1 = np.divide(lengths[1:-1, 1:-1], np.sqrt(np.abs(energy)), out=np.zeros(energy.shape), where=energy > flat)
    m2 = np.hypot(np.diff(lengths, 2, axis=0)[:, 1:-1], np.diff(lengths, 2, axis=1)[1:-1])
    return np.array([m1, m2, np.where((m1 >= rho) & (energy > flat), m2, 0)], np.float32)
