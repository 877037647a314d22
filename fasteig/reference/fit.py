import numpy as np


def normal_equations(basis: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return basis.astype(float) * weights @ np.vstack([basis, target]).astype(float).T
