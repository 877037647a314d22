"""Rotations as 3x3 matrices, and the directions from which a mesh is viewed."""

import math
from functools import cache

import numpy as np

AXES = {"x": 0, "y": 1, "z": 2}
GENERATORS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # the matrix of a cross product with each axis
ROLL_SLACK = 20  # degrees between the azimuths near a pole, beyond the range of roll that is searched


def rotation_about(vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: (..., 3, 3), by each vector's length in radians."""
    angles = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = (vectors @ GENERATORS).reshape(*vectors.shape, 3)
    return np.eye(3) + np.sinc(angles / np.pi) * cross + np.sinc(angles / math.tau) ** 2 / 2 * cross @ cross


def toward(rays: np.ndarray) -> np.ndarray:
    """The shortest rotations that turn the optical axis onto `rays` (..., 3), of length 1."""
    halfway = rays + [0, 0, 1]
    rotations = np.eye(3) - halfway[..., :, None] * (halfway / np.maximum(halfway[..., 2:], 1e-9))[..., None, :]
    rotations[..., 2] = rays
    return rotations


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left * [1, 1, np.linalg.det(left @ right)] @ right


@cache
def upright(up: str) -> np.ndarray:
    """The rotation that turns the axis `up`, such as "y" or "-z", onto z."""
    sign = -1 if up.startswith("-") else 1
    return np.roll(np.eye(3), 2 - AXES[up[-1]], axis=0) * np.array([1, sign, sign])[:, None]


def viewpoints(up: str, elevations: tuple[float, float], step: float, roll: float = 360) -> np.ndarray:
    """(n, 3, 3), from the mesh to cameras that look at it from about `step` degrees apart, with `up` up the image.

    Near a pole a change of azimuth is a roll, so there are more of them there if only `roll` degrees are searched.
    """
    low, high = elevations
    rings, rotations = max(round((high - low) / step), 1), []
    for elevation in np.radians(low + (high - low) * (np.arange(rings) + 0.5) / rings):
        count = max(round(360 * math.cos(elevation) / step), math.ceil(360 / (roll + ROLL_SLACK)))
        for azimuth in math.tau * np.arange(count) / count:
            right = np.array([-math.sin(azimuth), math.cos(azimuth), 0])
            ahead = -np.array([right[1] * math.cos(elevation), -right[0] * math.cos(elevation), math.sin(elevation)])
            rotations.append([right, np.cross(ahead, right), ahead])
    return np.array(rotations) @ upright(up)
