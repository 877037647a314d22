"""What drawing and export need to know of a detection."""

from typing import Protocol

import numpy as np

from fasteig.core.images import Encoding


class DetectionLike(Protocol):
    """The part of `fasteig.Detection` that is drawn or exported; that class documents each member."""

    name: str
    score: float
    box: tuple[float, float, float, float]
    center: tuple[float, float]
    view: int
    angle: float
    scale: float
    track_id: int | None
    frame_shape: tuple[int, int]
    encoding: Encoding
    rotation: np.ndarray | None
    translation: np.ndarray | None

    @property
    def slices(self) -> tuple[slice, slice]: ...
    @property
    def axes(self) -> np.ndarray | None: ...
    @property
    def pose(self) -> float | np.ndarray | None: ...
    @property
    def transform(self) -> np.ndarray: ...
    @property
    def points(self) -> np.ndarray | None: ...
    @property
    def visible_fraction(self) -> float: ...
    @property
    def similarity(self) -> float: ...
    @property
    def in_frame_fraction(self) -> float: ...
    @property
    def mask(self) -> np.ndarray: ...
    @property
    def mask_crop(self) -> np.ndarray: ...
    @property
    def full_mask_crop(self) -> np.ndarray: ...
    @property
    def image_crop(self) -> np.ndarray: ...
