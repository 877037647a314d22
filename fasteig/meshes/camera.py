"""A calibrated camera, in OpenCV's model."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fasteig.core.checks import numeric_array, whole_number
from fasteig.core.geometry import level_matrix, translation
from fasteig.io.calibration import read_calibration
from fasteig.reference.rigid import project

from .rotations import rotation_about

COEFFICIENTS = 0, 4, 5, 8, 12, 14
NEWTON_STEPS, SHORT = 6, 1e-5  # the second is a step of a finite difference, on the plane at depth 1


class Camera:
    """A camera's matrix and lens, as ``cv2.calibrateCamera`` gives them.

    Parameters
    ----------
    matrix : (3, 3) array_like
        ``[[fx, 0, cx], [0, fy, cy], [0, 0, 1]]``, in pixels.
    distortion : array_like, optional
        OpenCV's 4, 5, 8, 12 or 14 coefficients: k1, k2, p1, p2, k3 and so on.
    size : (int, int), optional
        The width and height of the frames that were calibrated. A frame of another size is then an error.

    Examples
    --------
    >>> camera = Camera([[600, 0, 320], [0, 600, 240], [0, 0, 1]])
    >>> camera.project([[100, 0, 1000]]).tolist()
    [[380.0, 240.0]]
    """

    def __init__(
        self, matrix: ArrayLike, distortion: ArrayLike | None = None, size: Sequence[int] | None = None
    ) -> None:
        self.matrix: np.ndarray = numeric_array(matrix, "the camera matrix").astype(np.float64)
        if self.matrix.shape != (3, 3):
            raise ValueError(f"the camera matrix has shape {self.matrix.shape}; it must be 3x3")
        if not np.array_equal(self.matrix[2], (0, 0, 1)) or self.matrix[1, 0] or self.matrix.diagonal().min() <= 0:
            raise ValueError("the camera matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy positive")
        self.distortion: np.ndarray = (
            numeric_array([] if distortion is None else distortion, "distortion").ravel() * 1.0
        )
        if len(self.distortion) not in COEFFICIENTS:
            raise ValueError(f"distortion has {len(self.distortion)} coefficients; OpenCV's has 4, 5, 8, 12 or 14")
        if size is not None and np.shape(size) != (2,):
            raise ValueError(f"size={size!r} must be a width and a height")
        self.size = None if size is None else (whole_number(size[0], "width", 1), whole_number(size[1], "height", 1))
        self.matrix.flags.writeable = self.distortion.flags.writeable = False
        self._coefficients = np.pad(self.distortion, (0, COEFFICIENTS[-1] - len(self.distortion)))
        # A tilted sensor is a perspective of the distorted plane.
        about_x, about_y = self._coefficients[12:]
        tilt = rotation_about(np.array([0, -about_y, 0])) @ rotation_about(np.array([-about_x, 0, 0]))
        onto_sensor = np.array([[tilt[2, 2], 0, -tilt[0, 2]], [0, tilt[2, 2], -tilt[1, 2]], [0, 0, 1]])
        self._to_pixels = self.matrix @ onto_sensor @ tilt

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Camera":
        """The camera in a calibration file.

        That is a file of OpenCV's ``FileStorage`` (YAML, XML or JSON), ROS's ``camera_info`` YAML, or BOP's
        ``camera.json`` or ``scene_camera.json``. Frames must be as the camera gives them, not rectified.
        """
        calibration = read_calibration(path)
        try:
            return cls(*calibration)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    def __repr__(self) -> str:
        return f"Camera({self.matrix.tolist()}, {self.distortion.tolist() or None}, size={self.size})"

    def lens(self, level: int = 0, origin: tuple[float, float] = (0, 0)) -> np.ndarray:
        """As the kernels take it, for a part of the frame that starts at `origin` and is halved `level` times."""
        matrix = level_matrix(level) @ translation(-origin[0], -origin[1]) @ self._to_pixels
        return np.concatenate([self._coefficients[:12], matrix.ravel()])

    def project(self, points: ArrayLike) -> np.ndarray:
        """The pixels (..., 2) of points (..., 3) in the camera's axes: x right, y down and z ahead."""
        return project(self.lens(), np.asarray(points, np.float64), 1e-30)

    def rays(self, pixels: ArrayLike) -> np.ndarray:
        """The directions (n, 3), of length 1, in which pixels (n, 2) look."""
        pixels = np.asarray(pixels, np.float64)
        points = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(self.matrix).T
        for _ in range(NEWTON_STEPS if self.distortion.any() else 0):
            here, *beside = self.project(points + SHORT * np.eye(3, k=-1)[:, None])
            (a, c), (b, d) = (np.array(beside) - here).transpose(0, 2, 1) / SHORT
            (x, y), determinants = (pixels - here).T, a * d - b * c
            steps = np.array([d * x - b * y, a * y - c * x]) * determinants / (determinants**2 + 1e-30)
            # Where a lens's polynomial folds back there is no solution, and a step would run away.
            points[:, :2] += steps.T.clip(-0.2, 0.2)
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def magnification(self, rays: np.ndarray) -> np.ndarray:
        """Pixels per radian around each ray: the geometric mean over all directions."""
        here, across, down = self.project(rays / rays[:, 2:] + SHORT * np.eye(3, k=-1)[:, None])
        (a, b), (c, d) = (across - here).T, (down - here).T
        return np.sqrt(np.abs(a * d - b * c) / rays[:, 2] ** 3) / SHORT
