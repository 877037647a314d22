"""One found object."""

import copy
import math
from typing import cast

import numpy as np
from scipy import ndimage as ndi

from fasteig.core.backends import Backend
from fasteig.core.cache import cached_property
from fasteig.core.geometry import compose, moved
from fasteig.core.images import Encoding, as_image, checked, colours_of, in_type, with_depth
from fasteig.core.packed import is_fully_valid, is_valid, validity
from fasteig.core.pyramid import Pyramid
from fasteig.io.drawing import chips, png
from fasteig.kernels.layout import unpacked

from .appearance import Appearance, Box, Placement
from .lighting import relit
from .match import Match

SLICE_SLACK = 0.25  # pixels: a box that reaches no further into a row or column leaves it out
EVEN = 128  # the visibility, of 255, from which a pixel counts as visible
# A visible pixel is repainted by the first times the hidden fraction of its 3x3 square, if that exceeds the second.
SEAM_GAIN, FAINTEST_SEAM = 2.5, 0.1
OPAQUE = 160  # the validity from which a pixel on the object's outline is repainted in full
FLAT = 0.05  # an object with less than this fraction of its box's variance is of one colour


def _span(low: float, high: float, side: int) -> slice:
    start, stop = math.floor(low + SLICE_SLACK), math.ceil(high - SLICE_SLACK)
    return slice(start if 0 < start < side else side * (start > 0), stop if 0 < stop < side else side * (stop > 0))


class Detection:
    """An object found in a frame. It owns a copy of its part of the frame; masks are worked out on first use.

    Attributes
    ----------
    name : str
        The model's name.
    score : float
        The probability that the detection is right; the default threshold is 0.5. With ``method="paper"``, the
        fraction of the object that voted for it.
    box : tuple of float
        (x0, y0, x1, y1) of the whole object, hidden parts included; it may reach outside the frame.
    center : tuple of float
        (x, y) of the middle of the training view's box.
    pose : float, ndarray or None
        Interpolated, on the scale of the training poses; an array for several axes.
    view : int
        The number of the nearest training view.
    angle : float
        The rotation in the image plane, in degrees, counter-clockwise.
    scale : float
        The size against training.
    rotation, translation : (3, 3) and (3,) ndarray, or None
        For a mesh: from its coordinates to the camera's, in OpenCV's axes and the mesh's units.
    track_id : int or None
        Set by `Tracker`.
    frame_shape : tuple of int
        The frame's (height, width).

    Examples
    --------
    >>> from fasteig import Detector, datasets, train
    >>> views = datasets.object_views(0)
    >>> frame = datasets.cluttered_scene(0, hidden=0.4).frame
    >>> [found] = Detector(train(views.images, views.poses, views.masks)).detect(frame)
    >>> 0.5 < found.visible_fraction < 0.7
    True
    >>> found.restore(frame).shape, found.mask.shape
    ((480, 640, 3), (480, 640))
    """

    rotation: np.ndarray | None = None
    translation: np.ndarray | None = None

    def __init__(self, match: Match, frame: Pyramid, origin: tuple[int, int], encoding: Encoding, signed: bool) -> None:
        """`match` lies in a part of `frame` that starts at `origin`; `signed` allows negative angles."""
        appearance, placement, score, pose, self._gain, _ = match
        x, y, self.scale, radians = placement
        if origin != (0, 0):
            placement = Placement(x + origin[0], y + origin[1], self.scale, radians)
        self._found, self.encoding, model = (appearance, placement), encoding, appearance.model
        self.name: str = model.name
        self.score: float = score
        self.view: int = appearance.view
        self.center: tuple[float, float] = placement[:2]
        self.box: Box = appearance.box(placement)
        self.pose: float | np.ndarray | None = model.pose_as_given(pose)
        degrees = round(math.degrees(radians), 9)
        self.angle: float = (degrees + 180) % 360 - 180 if signed else degrees % 360
        self.track_id: int | None = None

        self.frame_shape = frame.height, frame.width
        rows, columns = self.slices
        self._pixels, self._bgr = frame.pixels[rows, columns].copy(), frame.bgr
        self._ignored = None if frame.ignore is None else frame.ignore[rows, columns].copy()
        self._backend: Backend = frame.backend

    def __repr__(self) -> str:
        pose = "" if self.pose is None else f", pose={np.round(self.pose, 1)}"
        pose += "" if self.translation is None else ", translation=({:.4g}, {:.4g}, {:.4g})".format(*self.translation)
        track = "" if self.track_id is None else f", track_id={self.track_id}"
        return (
            f"Detection({self.name!r}, score={self.score:.2f}, center=({self.center[0]:.1f}, {self.center[1]:.1f})"
            f"{pose}, angle={self.angle:.1f}, scale={self.scale:.2f}{track})"
        )

    def _repr_png_(self) -> bytes:
        return png(chips([self]))

    @property
    def slices(self) -> tuple[slice, slice]:
        """``frame[slices]`` is the box, clipped to the frame."""
        (x0, y0, x1, y1), (height, width) = self.box, self.frame_shape
        return _span(y0, y1, height), _span(x0, x1, width)

    @cached_property
    def _shown(self) -> tuple[Appearance, Placement]:
        return cast(Appearance, self._found[0]).lit(), self._found[1]

    @property
    def _appearance(self) -> Appearance:
        return self._shown[0]

    @property
    def _placement(self) -> Placement:
        return self._shown[1]

    @property
    def axes(self) -> np.ndarray | None:
        """(4, 2), for a mesh: the pixels of its centre, and of points half its diameter along its x, y and z."""
        return None

    @property
    def transform(self) -> np.ndarray:
        """2x3: from (x, y, 1) in the training view `view`, as it was given, to (x, y) in the frame."""
        model = self._appearance.model
        return compose(self._placement.matrix(model.centres[self.view]), model.crops[self.view])

    @property
    def points(self) -> np.ndarray | None:
        """(p, 2): where the points given to `train` have landed; None without any."""
        points = self._appearance.model.points
        return None if points is None else moved(self.transform, points[self.view])

    @property
    def _local(self) -> Placement:
        x, y, scale, radians = self._placement
        return Placement(x - self.slices[1].start, y - self.slices[0].start, scale, radians)

    @property
    def _crop_shape(self) -> tuple[int, int]:
        return self._pixels.shape[0], self._pixels.shape[1]

    def _packed(self) -> np.ndarray:
        return Pyramid(self._pixels, self._bgr, self._ignored, self._backend).packed(0)

    @cached_property
    def _visibility(self) -> np.ndarray:
        """Packed pixels on the appearance's own grid: red is the visibility."""
        appearance = self._appearance
        seen = appearance.unveiled(appearance.seen(self._packed(), self._local, self._backend))
        own, core = appearance.unveiled(appearance.picture), appearance.core.view(np.uint8)
        return self._backend.visibility.visibility(seen, own, core, self._gain, appearance.colour)

    @cached_property
    def _enlarged(self) -> np.ndarray:
        if not self._pixels.size:
            return np.zeros(self._crop_shape, np.uint32)
        return self._appearance.enlarged(self._visibility, self._local, self._crop_shape, self._backend)

    @property
    def visibility_crop(self) -> np.ndarray:
        """uint8, within `slices`: how likely each pixel is to show the object, 128 being even."""
        return unpacked(self._enlarged)[..., 0]

    @cached_property
    def _masks(self) -> tuple[np.ndarray, np.ndarray]:
        """Within `slices`: the visible object and the whole object."""
        exact = self._appearance.flow is None and self._pixels.size
        whole = is_valid(self._drawn if exact else self._enlarged)
        visible = whole & (self.visibility_crop >= EVEN)
        return visible if self._ignored is None else visible & ~self._ignored, whole

    @cached_property
    def _drawn(self) -> np.ndarray:
        return self._appearance.drawn(self._local, self._crop_shape, self._backend)

    @property
    def mask_crop(self) -> np.ndarray:
        """bool, within `slices`: the pixels where the object is visible."""
        return self._masks[0]

    @property
    def full_mask_crop(self) -> np.ndarray:
        """bool, within `slices`: the whole object, hidden parts included."""
        return self._masks[1]

    @property
    def image_crop(self) -> np.ndarray:
        """uint8 (h, w, 1 or 3), within `slices`: the frame in grey or RGB."""
        return colours_of(self._pixels)[..., :: -1 if self._bgr else 1]

    def _in_frame(self, crop: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.frame_shape, bool)
        mask[self.slices] = crop
        return mask

    @property
    def mask(self) -> np.ndarray:
        """bool, the frame's size: the pixels where the object is visible."""
        return self._in_frame(self._masks[0])

    @property
    def full_mask(self) -> np.ndarray:
        """bool, the frame's size: the whole object, hidden parts included."""
        return self._in_frame(self._masks[1])

    @cached_property
    def in_frame_fraction(self) -> float:
        """The fraction of the object that lies inside the frame."""
        x0, y0, x1, y1 = self.box
        if min(x0, y0) >= -0.5 and x1 <= self.frame_shape[1] + 0.5 and y1 <= self.frame_shape[0] + 0.5:
            return 1.0
        appearance = self._appearance
        points = np.argwhere(is_valid(appearance.picture))[:, ::-1]
        points = moved(self._placement.matrix(appearance.middle, appearance.zoom), points) + 0.5
        return float(((points >= 0) & (points < self.frame_shape[::-1])).all(axis=1).sum() / max(len(points), 1))

    @property
    def visible_fraction(self) -> float:
        """The fraction of the whole object that is visible."""
        visible, whole = self._masks
        return self.in_frame_fraction * int(np.count_nonzero(visible)) / max(int(np.count_nonzero(whole)), 1)

    @cached_property
    def similarity(self) -> float:
        """The normalised correlation of the whole object with the frame, hidden parts included, from -1 to 1.

        For a cropped template it is what ``cv2.matchTemplate`` gives with ``TM_CCOEFF_NORMED``. An object of one flat
        colour is compared together with the backdrop in its box.
        """
        if not self._pixels.size:
            return 0.0
        depth = 3 if self._appearance.colour else 1
        own = self._appearance._replace(light=None, negative=False).drawn(self._local, self._crop_shape, self._backend)
        seen, model = (
            with_depth(unpacked(packed)[..., :3].astype(np.float64), depth) for packed in (self._packed(), own)
        )
        inside = is_fully_valid(own)
        if not inside.any() or model[inside].var(axis=0).sum() < FLAT * model.var(axis=(0, 1)).sum():
            inside = np.ones_like(inside)
        seen, model = (values[inside] - values[inside].mean(axis=0) for values in (seen, model))
        return float(np.clip((seen * model).sum() / max(np.sqrt((seen**2).sum() * (model**2).sum()), 1e-6), -1, 1))

    @cached_property
    def reconstruction(self) -> np.ndarray:
        """(h, w, 3) within `slices`: the whole object under the light that its visible part shows."""
        if not self._pixels.size:
            return np.zeros((*self._crop_shape, 3), np.float32)
        colour = self._appearance.colour
        return relit(self._drawn, self._packed(), self.mask_crop, self._gain, colour, self._backend)

    @cached_property
    def residual(self) -> np.ndarray:
        """float32, within `slices`: how far each pixel differs from the model, white being 1; 0 off the object."""
        depth = 3 if self._appearance.colour else 1
        seen = with_depth(unpacked(self._packed())[..., :3].astype(np.float32), depth)
        difference = seen - with_depth(self.reconstruction, depth)
        return np.sqrt(np.einsum("hwc,hwc->hw", difference, difference) / depth) * self._masks[1] / np.float32(255)

    def restore(
        self,
        frame: object,
        *,
        channels: str | None = None,
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> np.ndarray:
        """A copy of `frame`, the one searched, with the object's hidden parts reconstructed.

        Parameters
        ----------
        frame : (h, w[, c]) array_like or Pillow image
        channels, white_level, black_level : optional
            By default, those with which the object was found.

        Returns
        -------
        restored : ndarray
            In the frame's type, levels and channel order.

        Notes
        -----
        The model's view is lit as its visible part shows, by a gain per channel, a slope and an offset, and is blended
        in over the hidden pixels.
        """
        image = as_image(frame)
        array, encoding = checked(image), self.encoding.replace(channels, white_level, black_level)
        if array.shape[:2] != self.frame_shape:
            raise ValueError(
                f"frame has shape {array.shape[:2]}, but the object was found in one of {self.frame_shape}"
            )
        result, levels, (visible, whole) = array.copy(), encoding.levels(array), self._masks
        if (hidden := whole & ~visible).any():
            crop = colours_of(result)[self.slices]
            changed = (weight := self._blend(hidden)) > 0
            painted = with_depth(self.reconstruction[changed], self.image_crop.shape[2])
            painted, seen = encoding.like(painted, array, levels), crop[changed].astype(np.float64)
            crop[changed] = in_type(seen + weight[changed, None] * (painted - seen), array.dtype)
        return result.reshape(image.shape)

    def _blend(self, hidden: np.ndarray) -> np.ndarray:
        """How much of each pixel to repaint. It fades at the object's outline, and over the seam with what is visible,
        where pixels are part occluder."""
        seam = np.minimum(SEAM_GAIN * ndi.uniform_filter(hidden.astype(np.float32), 3), 1) * self._masks[1]
        opacity = np.minimum(validity(self._drawn).astype(np.float32) / OPAQUE, 1)
        return np.maximum(hidden, seam * (seam > FAINTEST_SEAM)) * opacity

    def with_mask(self, visible: np.ndarray) -> "Detection":
        """This detection with another `mask_crop`, such as one that the scene around it gives."""
        other = copy.copy(self)
        other.__dict__.pop("reconstruction", None)
        other.__dict__.pop("residual", None)
        other.__dict__["_masks"] = visible, visible | self.full_mask_crop
        return other
