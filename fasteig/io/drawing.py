"""Pictures of results and of models, drawn with Pillow."""

import io
import math
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import product
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin
from scipy import ndimage as ndi

from fasteig.core.images import Encoding, checked, with_depth

from .protocols import DetectionLike
from .writing import SIGNATURE

PALETTE = ((0, 255, 127), (255, 214, 0), (0, 213, 255), (255, 92, 225), (255, 140, 26), (173, 255, 47), (186, 160, 255))
AXIS_COLOURS = "#ff3030", "#20d020", "#3070ff"  # of x, y and z
CUT_AWAY = np.array([170, 0, 170], np.uint8)  # added to the dimmed pixels outside a view's mask
DIMMING = 3  # times darker
SIDE_PER_LINE = 600  # pixels of a frame's longer side for each pixel of line width
HATCH_SPACING = 7  # line widths
SIDE_PER_RIM = 40  # pixels of an object's shorter side for each pixel of its outline, up to a line and a pixel
MOST_COVERED = 0.08  # of the boxes under a caption, their fractions added up
TEXT_SIZE = 11  # pixels, at the least
TILE, TILE_MARGIN, CAPTION_HEIGHT = 128, 3, 16  # pixels, in a sheet
CAPTION_LETTERS = 24  # as many as fit below a tile
FEWEST_COLUMNS, SHEET_WIDENING = 6, 1.3  # a sheet has this many times the columns of a square one


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size))


@lru_cache(maxsize=256)
def _extent(text: str, font: ImageFont.FreeTypeFont) -> tuple[float, ...]:
    return ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, font)


def colour_of(name: str, track_id: int | None = None) -> tuple[int, int, int]:
    return PALETTE[(zlib.crc32(name.encode(errors="replace")) if track_id is None else track_id) % len(PALETTE)]


def caption(detection: DetectionLike) -> str:
    words = [detection.name, f"{detection.score:.2f}"]
    if detection.track_id is not None:
        words.insert(1, f"#{detection.track_id}")
    if detection.pose is not None:
        words.append("pose " + "/".join(f"{value:.3g}" for value in np.atleast_1d(detection.pose)))
    if detection.translation is not None:
        words.append(f"at {np.linalg.norm(detection.translation):.4g}")
    elif detection.angle:
        words.append(f"{detection.angle:.0f}°")
    return " ".join(words)


def _rim(mask: np.ndarray, width: int) -> np.ndarray:
    return mask & ~ndi.binary_erosion(mask, iterations=width)


def _write_captions(picture: Image.Image, found: list[DetectionLike], font: ImageFont.FreeTypeFont) -> None:
    """Best first: in full or else short, above or below its box, wherever it hides no caption and little of any box."""
    pen, costs = ImageDraw.Draw(picture), np.zeros((picture.height, picture.width), np.float32)
    for item in found:
        box = costs[item.slices]
        box += 1 / max(box.size, 1)
    for item in found:
        rows, columns = item.slices
        short = item.name if item.track_id is None else f"#{item.track_id}"
        for text, below, right in product((caption(item), short), (False, True), (False, True)):
            _, _, width, height = (math.ceil(side) + 3 for side in _extent(text, font))
            left = max(min(columns.stop - width if right else columns.start, picture.width - width), 0)
            top = max(min(rows.stop if below else rows.start - height, picture.height - height), 0)
            if (covered := costs[top : top + height, left : left + width]).sum() <= MOST_COVERED:
                covered[:] = 1
                pen.rectangle((left, top, left + width, top + height), colour_of(item.name, item.track_id))
                pen.text((left + 2, top), text, "black", font)
                break


def draw(
    frame: ArrayLike,
    detections: Iterable[DetectionLike],
    *,
    masks: bool = True,
    labels: bool = True,
    channels: str | None = None,
    white_level: float | None = None,
    black_level: float | None = None,
) -> np.ndarray:
    """Draw each detection's box, caption, points and outline, and a mesh's axes, on a copy of a frame.

    Parameters
    ----------
    frame : array_like
        The frame that was searched.
    detections : iterable of Detection
        What was found in it.
    masks : bool, optional
        Whether to outline the visible part and hatch the hidden part.
    labels : bool, optional
        Whether to write captions. Where one would hide other objects, it is shortened or left out.
    channels : {"rgb", "bgr"}, optional
        The frame's channel order; by default that with which the detections were found.
    white_level, black_level : float, optional
        The frame's levels; by default those with which the detections were found.

    Returns
    -------
    picture : (h, w, 3) ndarray of uint8
        In the frame's channel order.

    Examples
    --------
    >>> import fasteig
    >>> views = fasteig.datasets.object_views(0)
    >>> frame = fasteig.datasets.cluttered_scene(0).frame
    >>> found = fasteig.Detector(fasteig.train(views.images, views.poses, views.masks)).detect(frame)
    >>> fasteig.draw(frame, found).shape
    (480, 640, 3)
    """
    found = list(detections)
    encoding = (found[0].encoding if found else Encoding()).replace(channels, white_level, black_level)
    pixels = with_depth(encoding.rgb(frame), 3).copy()
    width = max(1, round(max(pixels.shape) / SIDE_PER_LINE))
    for item in found[::-1] if masks else ():
        if item.frame_shape != pixels.shape[:2]:
            raise ValueError(
                f"frame has shape {pixels.shape[:2]}, but {item.name!r} was found in one of {item.frame_shape}"
            )
        visible, whole, crop = item.mask_crop, item.full_mask_crop, pixels[item.slices]
        if visible.size:
            hatching = np.add.outer(np.arange(len(whole)), np.arange(whole.shape[1])) % (HATCH_SPACING * width) < width
            outline = _rim(visible, min(1 + min(visible.shape) // SIDE_PER_RIM, width + 1))
            crop[outline | (whole & ~visible & (hatching | _rim(whole, width)))] = colour_of(item.name, item.track_id)
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    for item in found[::-1]:
        colour, (x0, y0, x1, y1) = colour_of(item.name, item.track_id), item.box
        pen.rectangle((x0, y0, x1, y1), outline=colour, width=width)
        for x, y in () if item.points is None else item.points:
            pen.circle((x, y), 2 + width, colour, "black")
        if (axes := item.axes) is not None:
            for end, ink in zip(axes[1:].tolist(), AXIS_COLOURS):
                pen.line([*axes[0].tolist(), *end], ink, width + 1)
    if labels:
        _write_captions(picture, found, _font(TEXT_SIZE + 3 * width))
    return np.array(picture)[..., ::-1].copy() if encoding.channels == "bgr" else np.array(picture)


def sheet(pictures: Sequence[np.ndarray], captions: Sequence[str]) -> np.ndarray:
    """uint8 (h, w, 1 or 3) pictures in a grid, each with its caption below."""
    columns = min(len(pictures), max(FEWEST_COLUMNS, math.ceil(SHEET_WIDENING * math.sqrt(len(pictures)))))
    across, down = TILE + 2 * TILE_MARGIN, TILE + 2 * TILE_MARGIN + CAPTION_HEIGHT
    page = Image.new("RGB", (columns * across, math.ceil(len(pictures) / columns) * down), "white")
    for number, (pixels, text) in enumerate(zip(pictures, captions)):
        left, top = number % columns * across + TILE_MARGIN, number // columns * down + TILE_MARGIN
        if pixels.size:
            size = [max(1, side * TILE // max(pixels.shape[:2])) for side in pixels.shape[1::-1]]
            page.paste(Image.fromarray(with_depth(pixels, 3)).resize((size[0], size[1])), (left, top + TILE - size[1]))
        ImageDraw.Draw(page).text((left, top + TILE + 2), text[-CAPTION_LETTERS:], "black", _font(TEXT_SIZE))
    return np.array(page)


def contact_sheet(
    views: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    poses: np.ndarray | None,
    names: Sequence[str] | None = None,
) -> np.ndarray:
    """Every view with what was cut away in magenta, so that a bad cut-out is seen at once."""
    pictures, captions = [], []
    for number, (view, mask) in enumerate(zip(views, masks)):
        step = max(1, max(mask.shape) // (2 * TILE))
        view = with_depth(view[::step, ::step], 3)
        pictures.append(np.where(mask[::step, ::step, None], view, view // DIMMING + CUT_AWAY))
        pose = "" if poses is None else ": " + "/".join(f"{value:.4g}" for value in np.atleast_1d(poses[number]))
        captions.append(f"{number if names is None else names[number]}{pose}")
    return sheet(pictures, captions)


def dimmed(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """uint8 (h, w, c) pixels, darkened outside `mask`."""
    return np.where(mask[..., None], pixels, pixels // DIMMING)


def chips(detections: Sequence[DetectionLike]) -> np.ndarray:
    """Each detection's own part of its frame, dimmed where the object is not visible."""
    pictures = [dimmed(item.image_crop, item.mask_crop) for item in detections]
    return sheet(pictures, [caption(item) for item in detections])


def label_colours(labels: np.ndarray) -> np.ndarray:
    """A scene's labels as RGB: background black, unexplained white."""
    colours = [(0, 0, 0), *(PALETTE[n % len(PALETTE)] for n in range(max(labels.max(), 0))), (255, 255, 255)]
    return np.array(colours, np.uint8)[labels]


def titled(pixels: np.ndarray, title: str) -> np.ndarray:
    """RGB pixels with a title in the corner, and a line around them."""
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 0, picture.width - 1, picture.height - 1), outline="white")
    pen.text((8, 6), title, "white", _font(20), stroke_width=2, stroke_fill="black")
    return np.array(picture)


def png(pixels: np.ndarray) -> bytes:
    """uint8 pixels as a PNG file, signed so that a later run does not take it for an input."""
    buffer, array, text = io.BytesIO(), checked(pixels), PngImagePlugin.PngInfo()
    text.add_text("Comment", SIGNATURE)
    image = Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)
    image.save(buffer, "PNG", compress_level=1, pnginfo=text)
    return buffer.getvalue()
