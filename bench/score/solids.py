"""Jobs made of rendered solids, whose light can really be moved.

Vessels teach the difference between an object that is partly hidden and another one with part of its outline.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import data
import numpy as np
import scenes
from data import FOLDS
from jobs import Job, Truth
from photographs import arguments, degraded, rooms_of, smooth_noise, turntable_objects
from scipy.interpolate import PchipInterpolator
from sprites import random_colour

from fasteig import datasets

SIDE, FINE = 128, 2  # of a view; it is drawn that many times larger
ALONG, AROUND, POSES = 600, 864, 72  # samples of the surface
FIRST_NUMBER = 1000  # the objects of `fasteig.datasets` below it are left to the tests


class Vessel(NamedTuple):
    """A cup, a jar, a bowl or a bottle."""

    profile: np.ndarray  # radius + i * height, up the outside and then in to the axis
    paint: np.ndarray  # (ALONG, AROUND, 3)
    gloss: float
    elevation: float  # radians


def _vessel(rng: np.random.Generator) -> Vessel:
    height, knots = np.exp(rng.normal(0.45, 0.6)), int(rng.integers(2, 6))
    heights = np.linspace(0, height, 200)
    radii = PchipInterpolator(np.linspace(0, height, knots), np.sort(rng.uniform(0.5, 1, knots)))(heights)
    radii *= np.where(heights > rng.uniform(0.7, 0.93) * height, scenes.pick([1, 1, 1, 1.07, 0.9, 0.55], rng), 1)
    wall = radii + 1j * heights
    inside = (wall[::-1] - 0.05) if rng.random() < 0.6 else wall[-1:] - 0.05 + 0.03j
    path = np.concatenate([wall, inside, 1j * inside[-1:].imag])
    lengths = np.abs(np.diff(path, prepend=path[0])).cumsum()
    paint = np.full((ALONG, AROUND, 3), random_colour(rng, (0, 0, 0)), np.float32)
    for _ in range(rng.integers(3)):
        paint[int(rng.integers(ALONG * 0.7)) :][: rng.integers(4, 50)] = random_colour(rng)
    for _ in range(rng.integers(4)):
        label = paint[int(rng.integers(ALONG * 0.4)) :][: rng.integers(30, 120), int(rng.integers(AROUND - 60)) :]
        label = label[:, : rng.integers(60, 300)]
        label[smooth_noise(label.shape, int(rng.integers(4, 14)), rng) > rng.uniform(-0.5, 1)] = random_colour(rng)
    paint *= 1 + rng.uniform(0, 0.04) * smooth_noise(paint.shape, 120, rng)[..., None]
    profile = np.interp(np.linspace(0, lengths[-1], ALONG), lengths, path)
    return Vessel(profile, paint, rng.uniform(0, 90), math.radians(rng.uniform(17, 30)))


def _views(vessel: Vessel, name: str, lamp: np.ndarray, tilt: float, colour: bool) -> data.Views:
    """On a turntable, with the camera raised by `tilt`. The lamp's length is its part of the light."""
    turns, side = np.exp(2j * np.pi * np.arange(AROUND) / AROUND).astype(np.complex64), SIDE * FINE

    def seen(profile: np.ndarray, elevation: float) -> np.ndarray:
        """x right, y down, z toward the camera."""
        plan = profile.real[:, None] * turns
        upright = (plan.imag + 1j * profile.imag[:, None]) * np.exp(-1j * elevation)
        return np.array([plan.real, -upright.imag, upright.real]).reshape(3, -1)

    usual, points = (seen(vessel.profile, vessel.elevation + each) for each in (0, tilt))
    middle = (usual.min(axis=1) + usual.max(axis=1))[:2, None] / 2
    x, y = ((points[:2] - middle) * 0.92 * side / np.ptp(usual[:2], axis=1).max() + side / 2).clip(0, side - 1)
    order, nearest = np.argsort(points[2]), np.full((side, side), -1)
    nearest[y[order].astype(int), x[order].astype(int)] = order
    mask, slopes = nearest >= 0, np.gradient(vessel.profile)
    normals = seen(-1j * slopes / np.abs(slopes), vessel.elevation + tilt)[:, nearest[mask]]
    strength = np.linalg.norm(lamp)
    halfway = lamp / strength + (0, 0, 1)
    diffuse = max(1 - strength, 0.1) + np.maximum(lamp @ normals, 0)
    glint = vessel.gloss * np.maximum(halfway @ normals / np.linalg.norm(halfway), 0) ** 40
    (along, around), images = np.divmod(nearest[mask], AROUND), []
    small = cv2.resize(mask.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0.9
    for pose in range(POSES):
        picture = np.zeros((side, side, 3), np.float32)
        picture[mask] = vessel.paint[along, (around + pose * AROUND // POSES) % AROUND] * diffuse[:, None]
        picture[mask] += glint[:, None]
        picture = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA) * small[..., None]
        images.append((picture if colour else picture.mean(axis=2)).clip(0, 255).astype(np.uint8))
    return data.Views(name, np.array(images), np.array([small] * POSES), np.arange(POSES) * 360 / POSES)


def vessels(root: Path, fold: int, rng: np.random.Generator) -> Iterator[Job]:
    """Each among the others: as it was learnt, or under a moved lamp and from a slightly other height."""
    colour = bool(rng.random() < 0.5)
    rooms, lamp = rooms_of(root, colour)[fold::FOLDS], rng.uniform((-0.35, -0.4, 0.35), (0.35, 0, 0.7))
    solids = {f"vessel{number}": _vessel(rng) for number in range(8)}
    learnt = [_views(solid, name, lamp, 0, colour) for name, solid in solids.items()]
    moved = [
        _views(solid, name, lamp + rng.normal(0, 0.15, 3) * (1, 1, 0.3), rng.normal(0, 0.04), colour)
        for name, solid in solids.items()
    ]
    frames = []
    for _ in range(60):
        shown = [scenes.pick(pair, rng) for pair in zip(learnt, moved)]
        target = shown.pop(rng.integers(len(shown)))
        covers = scenes.pick([shown, turntable_objects(root, colour)[fold::FOLDS]], rng)
        room, scale = scenes.pick(rooms, rng), rng.uniform(0.9, 1.1)
        placed = [
            scenes.place(each, scenes.unseen_view(rng), scenes.spot(rng), room.shape, scale, gain=rng.uniform(0.8, 1.1))
            for each in (*(shown[n] for n in rng.permutation(len(shown))[:3]), target)
        ]
        placed.append(scenes.cover(placed[-1], scenes.pick(covers, rng), rng.uniform(0, 0.7), rng, scale))
        frame = scenes.photograph(scenes.stack(room, placed) * scenes.lighting(room.shape, rng), rng)
        placed = [item for item in placed if item.whole.any()]
        truths = [Truth(item.source.name, item.box, judged=item.hidden_share < 0.7) for item in placed]
        frames.append((degraded(frame, rng) if rng.random() < 0.15 else frame, truths))
    for views in learnt:
        yield Job("vessels", fold, [arguments(views[:: scenes.pick([2, 4, 8], rng)])], {}, frames)


def turned(root: Path, fold: int, rng: np.random.Generator) -> Iterator[Job]:
    """Parts that turn in the image while the lamp stays where it is, so that their shading does not turn with them."""
    for _ in range(6):
        colour, numbers = bool(rng.random() < 0.6), (FIRST_NUMBER + rng.choice(10_000, 3, replace=False)).tolist()
        views, rooms = datasets.object_views(numbers[0], [30], colour=colour), rooms_of(root, colour)[fold::FOLDS]
        model = {"views": views.images, "masks": views.masks, "name": views.name}
        job = Job("turned", fold, [model], {"scales": (0.8, 1.25), "angles": (0, 360)})
        for case in range(12):
            ground = scenes.pick(rooms, rng) if case % 2 else np.full_like(rooms[0], rng.integers(220))
            pose = {"colour": colour, "scale": rng.uniform(0.85, 1.2), "angle": rng.uniform(0, 360)}
            items = [datasets.place(numbers[case % 3 == 2], 30, scenes.spot(rng, 110), **pose)]
            items += [datasets.occluder(items[0], numbers[2], rng.uniform(0.1, 0.4), rng)] * (rng.random() < 0.4)
            frame = datasets.compose(ground, items, rng if case % 4 else None).frame
            job.frames.append((frame, [Truth(items[0].name, transform=items[0].transform)]))
        yield job
