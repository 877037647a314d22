"""Machine parts in rooms, drawn by this folder's renderer and not by fasteig's, through a lens that OpenCV models."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import data
import meshes
import methods
import numpy as np
import scenes
from scipy.spatial.transform import Rotation

if TYPE_CHECKING:
    from run import Trial

DISTANCES = 400, 800
BENCH = 0.45  # the fraction of the frames whose room gives way to a nearly plain ground
FINE = 3  # samples across a pixel


class Lens(NamedTuple):
    matrix: np.ndarray
    distortion: np.ndarray


class Placed(NamedTuple):
    rotation: np.ndarray
    translation: np.ndarray
    mask: np.ndarray


def random_lens(rng: np.random.Generator) -> Lens:
    focal = rng.uniform(520, 900)
    matrix = np.array([[focal, 0, rng.uniform(305, 335)], [0, focal * rng.uniform(0.99, 1.01), 240], [0, 0, 1]])
    return Lens(matrix, np.array([rng.uniform(-0.25, 0.1), 0.05, *rng.normal(0, 0.001, 2), 0]))


def add_part(
    frame: np.ndarray,
    part: tuple[np.ndarray, ...],
    lens: Lens,
    rng: np.random.Generator,
    near: np.ndarray | None = None,
) -> Placed:
    """Draw (vertices, faces, colours) on a float frame, at any rotation under a random lamp, at or `near` a pixel."""
    vertices, faces, colours = part
    rotation, pixel = Rotation.random(random_state=rng).as_matrix(), rng.uniform((90, 90), (550, 390))
    ray = np.append(cv2.undistortPoints((pixel if near is None else near)[None, None], *lens)[0, 0], 1)
    middle = rotation @ (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    translation = ray / np.linalg.norm(ray) * rng.uniform(DISTANCES[0] + 40, DISTANCES[1] - 40) - middle
    corners = (vertices @ rotation.T + translation)[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals *= -np.sign(normals @ ray)[:, None] / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9)
    lamp = rng.normal((0, -0.5, -0.8), 0.45)
    lamp /= np.linalg.norm(lamp)
    halfway = (lamp - ray) / np.linalg.norm(lamp - ray)
    shades = rng.uniform(0.3, 0.55) + rng.uniform(0.4, 0.7) * (normals @ lamp).clip(0)
    lit = (
        colours[faces] * shades[:, None, None] + (rng.uniform(0, 90) * (normals @ halfway).clip(0) ** 20)[:, None, None]
    )
    pixels = cv2.projectPoints(corners.reshape(-1, 3), np.zeros(3), np.zeros(3), *lens)[0][:, 0]
    corner, side = np.floor(pixels.min(axis=0)) - 1, int(np.ptp(pixels, axis=0).max()) + 4
    x, y = ((pixels - corner + 0.5) * FINE - 0.5).T
    separate = np.arange(faces.size).reshape(-1, 3)
    fine = meshes.rasterise(x.copy(), y.copy(), corners[..., 2].ravel(), lit.reshape(-1, 3), separate, FINE * side)
    shift = np.array([[1, 0, corner[0]], [0, 1, corner[1]]])
    layer = cv2.warpAffine(cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA), shift, frame.shape[1::-1])
    frame *= 1 - layer[..., 3:] / 255
    frame += layer[..., :3]
    return Placed(rotation, translation, layer[..., 3] > 127)


def painted(part: tuple[np.ndarray, ...], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """In one random colour, often a grey."""
    colour = rng.uniform(40, 240) * (1 - rng.random(3) * rng.choice([0.1, 0.9]))
    return part[0], part[1], np.tile(colour, (len(part[0]), 1))


def scene(
    part: tuple[np.ndarray, ...] | None,
    others: list[tuple[np.ndarray, ...]],
    room: np.ndarray,
    lens: Lens,
    rng: np.random.Generator,
    occluded: bool,
    bench: float = BENCH,
) -> tuple[np.ndarray, Placed | None, float]:
    """A frame with two of the `others`; where `part` is, and the fraction of it that is visible."""
    frame = cv2.resize(room, (640, 480)).astype(np.float32)
    if rng.random() < bench:
        frame *= rng.choice([0, 0.3])
        frame[:] = cv2.GaussianBlur(frame, (0, 0), 8) + rng.uniform(0, 40, 3) + rng.uniform(10, 130)
    for _ in range(2):
        add_part(frame, painted(scenes.pick(others, rng), rng), lens, rng)
    placed, visible = part and add_part(frame, part, lens, rng), 1.0
    if placed and occluded:
        near = np.argwhere(placed.mask).mean(axis=0)[::-1] + rng.normal(0, 30, 2)
        cover = add_part(frame, painted(scenes.pick(others, rng), rng), lens, rng, near).mask
        visible = 1 - (cover & placed.mask).sum() / placed.mask.sum()
    return scenes.photograph(cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.3, 0.8)), rng), placed, visible


def parts(trial: "Trial", occluded: bool) -> None:
    """Each procedural part, from its bare mesh, in any paint and at any rotation. Errors are of the right poses."""
    import fasteig
    from fasteig.datasets.parts import PARTS

    rooms, rng, figures = data.rooms(trial.root, True), trial.rng, trial.figures["fasteig"]
    for number in range(len(PARTS)):
        others, lens = [fasteig.datasets.part_mesh(other) for other in PARTS], random_lens(rng)
        model = fasteig.train_mesh(part := others.pop(number))
        table = trial.options.held_out and trial.options.held_out / f"same-{number % data.FOLDS}.json"
        build = partial(
            methods.mesh_detector, table=table, camera=fasteig.Camera(*lens), distances=DISTANCES, threads=1
        )
        detector = trial.timed("fasteig", "train_ms", build, [model])
        for _ in range(trial.cases):
            frame, truth, _ = scene(painted(part, rng), others, scenes.pick(rooms, rng), lens, rng, occluded)
            found = trial.timed("fasteig", "ms", detector.detect, frame)
            centre, right = truth.rotation @ model.solid.centre + truth.translation, False
            for item in found[:1]:
                pose = np.column_stack([item.rotation, item.rotation @ model.solid.centre + item.translation])
                pose = model.symmetry.nearest(pose / [1, 1, 1, model.solid.radius], truth.rotation)
                turn = np.degrees(Rotation.from_matrix(pose[:, :3].T @ truth.rotation).magnitude())
                shift = 100 * np.linalg.norm(pose[:, 3] * model.solid.radius - centre) / np.linalg.norm(centre)
                if right := turn < 10 and shift < 5:
                    figures["degrees_error"].append(turn)
                    figures["percent_error"].append(shift)
            figures["correct"].append(right)
            figures["wrong"].append(bool(found) and not right)
