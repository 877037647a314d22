import numpy as np

from .records import Contours, Frame

def refine_poses(
    frame: Frame,
    levels: int,
    lens: np.ndarray,
    contours: Contours,
    starts: np.ndarray,
    count: int,
    taps: float,
    rounds: int,
) -> np.ndarray: ...
def pose_features(
    frame: Frame,
    levels: int,
    lens: np.ndarray,
    contours: Contours,
    poses: np.ndarray,
    count: int,
    taps: float,
    posterior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
