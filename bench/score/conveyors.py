"""Jobs in which a solid part is photographed on its own belt, and then turns on it while the lamp stays where it is.

The backdrop matches exactly and the inside does not, just as with an icon that has another label.
Only the shading differs, and on some belts the perspective.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import data
import numpy as np
import scenes
from data import FOLDS
from jobs import Job, Truth
from photographs import smooth_noise, turntable_objects
from scipy import ndimage as ndi
from scipy.spatial.transform import Rotation
from shapes import machined_shape, rounded_shape
from solids import FIRST_NUMBER
from sprites import random_colour

import fasteig
from fasteig import datasets
from fasteig.core.geometry import similarity

SHAPE, SIDE, DISTANCE = (480, 640), 160, 2000  # of the frame; of a part's picture; from the camera, in its mesh's units
MIDDLE = (SIDE - 1) / 2
FRAMES = 10

Sprite = tuple[np.ndarray, np.ndarray]  # pixels, multiplied by the alpha that follows
Part = Callable[[float, float], Sprite]  # of its angle, and of how far off its axis the camera sees it, in degrees


def _marked_part(rng: np.random.Generator) -> Part:
    number, pose, size = FIRST_NUMBER + int(rng.integers(10_000)), rng.uniform(0, 360), int(rng.uniform(70, 140))
    return lambda angle, tilt: datasets.render(number, pose + tilt, size, angle=angle, canvas=SIDE)


def _photographed_part(views: data.Views, rng: np.random.Generator) -> Part:
    view, shading = int(rng.integers(72)), np.exp(rng.uniform(0.05, 0.25) * smooth_noise((SIDE, SIDE), 3, rng))

    def draw(angle: float, tilt: float) -> Sprite:
        item = scenes.place(views, (view + round(tilt / 5)) % 72, np.full(2, MIDDLE), (SIDE, SIDE), 0.9, angle)
        return np.atleast_3d(item.pixels) * shading[..., None] * np.ones(3), item.alpha

    return draw


def _plain_part(paint: np.ndarray, rng: np.random.Generator) -> Part:
    mesh, focal = scenes.pick([machined_shape] * 2 + [rounded_shape], rng)(rng)[:2], DISTANCE * rng.uniform(0.8, 1.35)
    camera = fasteig.Camera([[focal, 0, MIDDLE], [0, focal, MIDDLE], [0, 0, 1]])
    lying = Rotation.random(random_state=rng)

    def draw(angle: float, tilt: float) -> Sprite:
        turn = (Rotation.from_euler("yz", (tilt, -angle), degrees=True) * lying).as_matrix()
        dark, bright = (
            datasets.draw_part(np.full((SIDE, SIDE, 3), ground), mesh, camera, turn, (0, 0, DISTANCE), paint)[0]
            for ground in (0, 255)
        )
        return dark.astype(np.float32), 1 - (bright.astype(np.float32) - dark).max(axis=2) / 255

    return draw


def _lay(frame: np.ndarray, sprite: Sprite, corner: np.ndarray, shadow: float) -> np.ndarray:
    """Returns its mask in the frame."""
    (pixels, alpha), window = sprite, np.s_[corner[1] : corner[1] + SIDE, corner[0] : corner[0] + SIDE]
    shade = 1 - shadow * ndi.gaussian_filter(np.roll(alpha, (4, 3), (0, 1)), 3)
    frame[window] = frame[window] * (shade * (1 - alpha))[..., None] + pixels
    mask = np.zeros(SHAPE, bool)
    mask[window] = alpha > 0.5
    return mask


def _parts(root: Path, fold: int, rng: np.random.Generator) -> list[Part]:
    """The one that is sought, then others like it."""
    if (kind := rng.random()) < 0.35:
        paint = np.clip(random_colour(rng, (0, 0, 0)), 0, 255).astype(int)
        return [_plain_part(paint, rng) for _ in range(3)]
    if kind < 0.6:
        objects = turntable_objects(root, bool(rng.random() < 0.5))[fold::FOLDS]
        return [_photographed_part(objects[n], rng) for n in rng.permutation(len(objects))]
    own, *others = (_marked_part(rng) for _ in range(3))
    return [own, *others, lambda angle, tilt: tuple(array[:, ::-1] for array in own(-angle, tilt))]  # a mirror image


def _job(root: Path, fold: int, rng: np.random.Generator) -> Job:
    (own, *others), parallax = _parts(root, fold, rng), scenes.pick([0, rng.uniform(0, 4)], rng)
    level = rng.uniform(10, 235) * np.exp(rng.normal(0, 0.08, 3))
    grain, noise, shadow = (rng.choice([0, rng.uniform(0, most)]) for most in (0.05, 4, 0.35))
    grey = rng.random() < 0.35

    def belt() -> np.ndarray:
        return level * (1 + grain * smooth_noise(SHAPE, 60, rng))[..., None]

    def shot(frame: np.ndarray) -> np.ndarray:
        return scenes.photograph(frame.mean(axis=2) if grey else frame, rng, noise)

    mask = _lay(frame := belt(), own(0, 0), np.zeros(2, int), shadow)[:SIDE, :SIDE]
    model = {"views": shot(frame[:SIDE, :SIDE]), "masks": scenes.pick([None, None, mask], rng), "name": "part"}
    job = Job("conveyors", fold, [model], {"angles": (0, 360)})
    for _ in range(FRAMES):
        frame, laid = belt(), []
        for part in (scenes.pick([own] * 4 + others, rng) for _ in range(rng.integers(1, 6))):
            corner, angle = rng.integers(np.subtract(SHAPE[::-1], SIDE)), rng.uniform(0, 360) * (rng.random() < 0.9)
            transform = similarity((MIDDLE, MIDDLE), *(corner + MIDDLE), 1, math.radians(angle))
            laid.append((part, transform, _lay(frame, part(angle, parallax * rng.uniform(-1, 1)), corner, shadow)))
        covers = [np.any([np.zeros(SHAPE, bool), *(m for *_, m in laid[n + 1 :])], axis=0) for n in range(len(laid))]
        truths = [
            Truth("part", transform=transform, judged=bool(cover[mask].mean() < 0.5))
            for (part, transform, mask), cover in zip(laid, covers)
            if part is own
        ]
        job.frames.append((shot(frame * scenes.pick([1, scenes.lighting(frame.shape, rng)], rng)), truths))
    return job


def conveyors(root: Path, fold: int, rng: np.random.Generator) -> Iterator[Job]:
    return (_job(root, fold, rng) for _ in range(8))
