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
from fasteig.datasets.parts import PARTS, part_mesh

SHAPES, SCENES = 32, 16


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


def _weathered(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Under uneven light of some colour, blurred, and compressed."""
    light = cv2.resize(rng.normal(1, 0.08, (24, 32)).astype(np.float32), frame.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    frame = cv2.GaussianBlur(frame * light[..., None] * rng.normal(1, 0.05, 3).astype(np.float32), (0, 0), rng.uniform(0.4, 1.1))
    coded = cv2.imencode(".jpg", scenes.photograph(frame, rng, 1.5), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return cv2.imdecode(coded, cv2.IMREAD_COLOR)


def rendered(root: Path, number: int, painted: bool) -> Job:
    """A random shape among others in rooms. If it is painted, its colours are taken from the rooms."""
    rng, rooms = np.random.default_rng([number, painted]), data.rooms(root, True)[number % FOLDS :: FOLDS]
    vertices, faces, pieces = (rounded_shape if rng.random() < 0.25 + 0.35 * painted else machined_shape)(rng)
    part, lens = (vertices * rng.uniform(0.75, 1.25), faces), machined.random_lens(rng)
    others = [machined_shape(rng)[:2] for _ in range(8)] + [part_mesh(name) for name in PARTS[number % FOLDS :: FOLDS]]
    if painted:
        palette = np.array([scenes.pick(rooms, rng)[rng.integers(480), rng.integers(640)] for _ in range(3)])
        part = (*part, palette.clip(25, 240)[pieces % rng.integers(1, 4)])
    cases = []
    for n in range(SCENES):
        shown = None if n % 8 == 7 else part if painted else machined.painted(part, rng)
        frame, placed, _ = machined.scene(shown, others, scenes.pick(rooms, rng), lens, rng, n % 2 == 0)
        frame = _weathered(frame, rng) if rng.random() < 0.3 + 0.5 * painted else frame
        frame = frame.mean(axis=2).astype(np.uint8) if n % 7 == 3 else frame
        cases.append(Case(frame, [np.column_stack(placed[:2])] if placed else []))
    return Job(part, (-90, 90), {"camera": fasteig.Camera(*lens), "distances": machined.DISTANCES}, cases)


JOBS = [(real, n, painted) for n in range(4) for painted in (True, False)]
JOBS += [(rendered, n, n % 3 == 0) for n in range(SHAPES)]
