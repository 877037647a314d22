"""What the score of poses is fitted on: meshes, each with frames in which its pose is known."""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import data
import machined
import meshes
import numpy as np
import scenes
from data import FOLDS
from shapes import machined_shape, rounded_shape

import fasteig

SHAPES, SCENES = 48, 18
LEAST_VISIBLE = 0.35


class Case(NamedTuple):
    frame: np.ndarray
    poses: list[np.ndarray]  # (3, 4), from the mesh to the camera: the true one and those given as its equals, or none


class Job(NamedTuple):
    mesh: object  # as train_mesh takes it
    elevations: tuple[float, float]
    search: dict  # arguments of fasteig.Detector
    cases: list[Case]


def real(root: Path, number: int, painted: bool) -> Job:
    """An object of Occlusion-LINEMOD."""
    file, truth = sorted((root / "lmo").glob("*.ply"))[number], json.loads((root / "lmo/truth.json").read_text())
    twins, cases = [np.eye(4), *np.reshape(truth["objects"][file.stem]["symmetries"], (-1, 4, 4))], []
    for name, items in list(truth["frames"].items())[:: 1 if painted else 3]:
        own = [item for item in items if item["name"] == file.stem]
        poses = [np.column_stack([np.reshape(item["rotation"], (3, 3)), item["translation"]]) for item in own]
        cases.append(Case(data.read(root / "lmo/frames" / name), [pose @ twin for pose in poses for twin in twins]))
    cases += [Case(room, []) for room in data.rooms(root, True)[number::FOLDS] * painted]
    camera = fasteig.Camera(np.reshape(truth["camera"], (3, 3)))
    search = {"camera": camera, "distances": (600, 1500), "angles": (-45, 45)}
    return Job(file if painted else meshes.read_ply(file)[::3], (0, 90), search, cases)


def _smooth_noise(points: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Three values from about -1 to 1 at each point."""
    return (
        np.sin(points @ rng.normal(0, 6 / wavelength, (3, 9)) + rng.uniform(0, 7, 9)).reshape(-1, 3, 3).mean(axis=2) * 2
    )


def _colours(vertices: np.ndarray, pieces: np.ndarray, rooms: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Up to three colours of the rooms, piece by piece, often dark and often mottled."""
    palette = np.array([scenes.pick(rooms, rng)[rng.integers(480), rng.integers(640)] for _ in range(3)])
    colours = (palette * rng.choice([0.35, 1, 1]))[pieces % rng.choice([1, 1, 2, 3])]
    return (
        (colours * (1 + rng.choice([0.03, 0.2]) * _smooth_noise(vertices, 40, rng)[:, :1]))
        .clip(20, 245)
        .astype(np.uint8)
    )


def _as_made(part: tuple[np.ndarray, ...], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A scan has neither the exact shape of its object, nor the colours that another camera sees."""
    vertices, faces, colours = part
    colours = colours + (colours - colours.max(axis=1, keepdims=True).astype(float)) * rng.uniform(-0.15, 0.25)
    colours = (colours * rng.normal(rng.uniform(0.8, 1.25), 0.04, 3)).clip(0, 255)
    return vertices + rng.uniform(0, 1) * _smooth_noise(vertices, 90, rng), faces, colours


def _occluded(frame: np.ndarray, mask: np.ndarray, rooms: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """By ellipses and bars from beside the object, cut from other rooms."""
    spots, hidden = np.argwhere(mask)[:, ::-1], np.zeros(mask.shape, bool)
    for _ in range(rng.integers(1, 4) if len(spots) else 0):
        size, cover = len(spots) ** 0.5, np.zeros(mask.shape, np.uint8)
        at = spots[rng.integers(len(spots))] + rng.normal(0, size / 4, 2)
        box = tuple(at), tuple(size * rng.uniform((0.8, 0.15), (2.5, 0.9))), rng.uniform(0, 180)
        if rng.random() < 0.5:
            cv2.ellipse(cover, box, 255, -1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(cover, cv2.boxPoints(box).astype(np.int32), 255, cv2.LINE_AA)
        if ((hidden | (cover > 127)) & mask).sum() < (1 - LEAST_VISIBLE) * len(spots):
            hidden |= cover > 127
            alpha = cv2.GaussianBlur(cover, (0, 0), 0.5).astype(np.float32) / 255
            frame = cv2.blendLinear(scenes.pick(rooms, rng), frame, alpha, 1 - alpha)
    return frame


def _weathered(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Under uneven light, blurred, and compressed."""
    light = rng.normal(rng.uniform(0.7, 1.05), 0.07, (24, 32)).astype(np.float32)
    frame = frame * cv2.resize(light, frame.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    frame = scenes.photograph(cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.4, 1.2)), rng, 2)
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 88])[1], cv2.IMREAD_COLOR)


def rendered(root: Path, number: int, painted: bool) -> Job:
    """A random shape among others in rooms. A painted one stands for a scan, and a bare one for a CAD file."""
    rng, rooms = np.random.default_rng([number, painted]), data.rooms(root, True)[number % FOLDS :: FOLDS]
    vertices, faces, pieces = (rounded_shape if rng.random() < 0.15 + 0.5 * painted else machined_shape)(rng)
    part, lens = (vertices * rng.uniform(0.65, 1.25), faces), machined.random_lens(rng)
    others = [machined_shape(rng)[:2] for _ in range(8)]
    part = (*part, _colours(vertices, pieces, rooms, rng)) if painted else part
    cases = []
    for n in range(SCENES):
        shown = None if n % 9 == 8 else _as_made(part, rng) if painted else machined.painted(part, rng)
        bench = 0.15 if painted else machined.BENCH
        frame, placed, _ = machined.scene(shown, others, scenes.pick(rooms, rng), lens, rng, False, bench)
        frame = _occluded(frame, placed.mask, rooms, rng) if placed and rng.random() < 0.4 + 0.3 * painted else frame
        frame = _weathered(frame, rng) if rng.random() < 0.3 + 0.6 * painted else frame
        frame = frame.mean(axis=2).astype(np.uint8) if n % 10 == 3 else frame
        cases.append(Case(frame, [np.column_stack(placed[:2])] if placed else []))
    return Job(part, (-90, 90), {"camera": fasteig.Camera(*lens), "distances": machined.DISTANCES}, cases)


JOBS = [(real, n, painted) for n in range(4) for painted in (True, False)]
JOBS += [(rendered, n, n // FOLDS % 2 == 0) for n in range(SHAPES)]
