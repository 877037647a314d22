"""Jobs as factories have them: boards of parts that are alike but unequal, backlit parts in a heap, and fast belts."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import scenes
from conditions import defocus, overexposed, sun_and_shade
from data import FOLDS
from jobs import Job, Truth, shift
from photographs import arguments, relit, rooms_of, smooth_noise, truths_of, turntable_objects
from scipy import ndimage as ndi

from fasteig.core.geometry import similarity

ROWS, COLUMNS, PITCH, CROP = 3, 4, 150, 140


def boards(root: Path, fold: int, rng: np.random.Generator) -> Iterator[Job]:
    """The template is cropped from the first frame, so one copy matches it exactly and the others do not."""
    for _ in range(6):
        colour = bool(rng.random() < 0.4)
        objects = turntable_objects(root, colour)[fold::FOLDS]
        target, view = scenes.pick(objects, rng), int(rng.integers(72))
        room = cv2.resize(scenes.pick(rooms_of(root, colour)[fold::FOLDS], rng), (PITCH, PITCH)).astype(np.float32)
        ground, variety = 0.4 * room + rng.uniform(0, 90), rng.uniform(0.3, 1)
        frames = []
        for _ in range(2):
            cells, truths = [], []
            for number in range(ROWS * COLUMNS):
                own = target if number == 0 or rng.random() < 0.8 else scenes.pick(objects, rng)
                first, changed = own[view : view + 1], relit(own[view : view + 1], rng)
                pixels = first.images[0] + variety * (changed.images[0].astype(np.float32) - first.images[0])
                cell = ground * (1 + 0.3 * variety * smooth_noise(ground.shape, 12, rng)[(...,) + (None,) * colour])
                inside = np.s_[11 : 11 + len(pixels), 11 : 11 + pixels.shape[1]]
                cell[inside][first.masks[0] & changed.masks[0]] = pixels[first.masks[0] & changed.masks[0]]
                cells.append(cell)
                corner = np.array([number % COLUMNS, number // COLUMNS]) * PITCH + (PITCH - CROP) // 2
                truths += [Truth("part", transform=shift(*corner))] * (own is target)
            board = np.vstack([np.hstack(cells[row * COLUMNS :][:COLUMNS]) for row in range(ROWS)])
            frames.append((scenes.photograph(board, rng, rng.uniform(1, 4)), truths))
        margin = (PITCH - CROP) // 2
        model = {"views": frames[0][0][margin : margin + CROP, margin : margin + CROP].copy(), "name": "part"}
        yield Job("boards", fold, [model], {"angles": (0, 360 * int(rng.random() < 0.3))}, frames)


def _shape(rng: np.random.Generator) -> np.ndarray:
    """A stamped part: a blob, often with a hole or a bay cut out."""
    side = int(rng.integers(70, 180))
    y, x = (np.indices((side, side)) - side / 2) / (side / 2)
    radii = np.hypot(x, y) + 0.13 * smooth_noise(x.shape, int(rng.integers(4, 9)), rng)
    inner = np.hypot(x - rng.uniform(0, 0.35), y) + 0.12 * smooth_noise(x.shape, 7, rng)
    labels = ndi.label((radii < 0.7) & (inner > rng.uniform(-0.1, 0.5)) & (np.hypot(x, y) < 0.92))[0]
    return (labels == np.bincount(labels[labels > 0], minlength=1).argmax()).astype(np.float32)


def silhouettes(_: Path, fold: int, rng: np.random.Generator) -> Iterator[Job]:
    """Where these overlap, no edge shows between them."""
    for _ in range(6):
        shape, (ink, light) = _shape(rng), rng.permutation([rng.uniform(0, 40), rng.uniform(190, 270)])
        noise, frames = rng.choice([0, 2]), []

        def shot(cover: np.ndarray, ink: float = ink, light: float = light, noise: float = noise) -> np.ndarray:
            return scenes.photograph(light + (ink - light) * cv2.GaussianBlur(cover, (0, 0), 0.6), rng, noise)

        for count in (3, 3, 2, 0):
            layers, truths, at = [], [], rng.uniform((200, 170), (440, 310))
            for part in [shape] * count + [_shape(rng) for _ in range(4 - count)]:
                x, y = at = (
                    at + rng.uniform(0.5, 1.2) * len(part) * np.cos(rng.uniform(0, 7) + np.array([0, math.pi / 2]))
                ).clip(90, (550, 390))
                matrix = similarity((len(part) / 2,) * 2, x, y, 1, rng.uniform(0, math.tau))
                layers.append(cv2.warpAffine(part, matrix, (640, 480)))
                truths += [Truth("part", transform=matrix)] * (part is shape)
            for truth, layer in zip(truths, layers):
                others = np.max([other for other in layers if other is not layer], axis=0)
                truth.judged = bool((layer * others).sum() < 0.4 * layer.sum())
            frames.append((shot(np.max(layers, axis=0)), truths))
        yield Job("silhouettes", fold, [{"views": shot(shape), "name": "part"}], {"angles": (0, 360)}, frames)


def _smeared(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By a straight motion of 8 to 18 pixels, in any direction."""
    line, end = np.zeros((19, 19), np.float32), rng.uniform(4, 9) * np.exp(1j * rng.uniform(0, math.pi))
    step = np.rint([end.real, end.imag]).astype(int)
    cv2.line(line, (9 - step).tolist(), (9 + step).tolist(), 1)
    return cv2.filter2D(frame, -1, line / line.sum())


def belts(root: Path, colour: bool, number: int, rng: np.random.Generator) -> Iterator[Job]:
    """The conditions that leave least of an object, at their full strength."""
    objects, fold = turntable_objects(root, colour), number % FOLDS
    target, rooms = objects[number], rooms_of(root, colour)[fold::FOLDS]
    job, others = Job("conditions", fold, [arguments(target[::2])]), [o for o in objects if o is not target]
    for case in range(60):
        scene = scenes.in_clutter(target, others, rooms, rng, (0.1, 0.5), present=case % 4 > 0)
        change = scenes.pick([_smeared] * 4 + [sun_and_shade] * 2 + [defocus, overexposed], rng)
        frame = scenes.photograph(change(scene.frame.astype(np.float32), rng), rng, rng.choice([0, 2]))
        job.frames.append((frame, truths_of(scene)))
    yield job
