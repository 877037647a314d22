"""Random meshes for the fit of the poses' score: machined ones, and rounded ones like scans. About 100 mm across."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # vertices, faces, and for each vertex the number of its piece

GRID = 36  # samples across a rounded shape


def _piece(rng: np.random.Generator) -> trimesh.Trimesh:
    kind, radius, height = rng.integers(5), rng.uniform(8, 35), np.exp(rng.uniform(np.log(6), np.log(90)))
    if kind < 2:
        return trimesh.creation.box((rng.uniform(15, 90), 2 * radius, min(height, 40)))
    if kind == 2:
        return trimesh.creation.annulus(radius * rng.uniform(0.3, 0.85), radius, height, sections=40)
    if kind == 3:
        return trimesh.creation.cylinder(radius, height, sections=rng.choice([3, 6, 40, 40]))
    heights, radii = np.sort(rng.uniform(-45, 45, 4)), radius * rng.uniform(0.4, 1.2, 4)
    return trimesh.creation.revolve([(0, heights[0]), *zip(radii, heights), (0, heights[-1])], sections=40)


def machined_shape(rng: np.random.Generator) -> Part:
    """Blocks, tubes and turned pieces at right angles, each set on the surface of the first."""
    pieces, turns = [_piece(rng)], Rotation.create_group("O").as_matrix()
    for _ in range(rng.integers(1, 5)):
        piece, on = _piece(rng), pieces[0].triangles_center[rng.integers(len(pieces[0].faces))]
        piece.vertices = piece.vertices @ turns[rng.integers(len(turns))] * rng.uniform(0.5, 1) + on
        pieces.append(piece)
    whole = trimesh.util.concatenate(pieces)
    return _sized(whole.vertices, whole.faces, np.arange(len(pieces)).repeat([len(each.vertices) for each in pieces]))


def rounded_shape(rng: np.random.Generator) -> Part:
    """A smooth union of ellipsoids and rounded blocks."""
    points, fields = np.indices((GRID,) * 3).reshape(3, -1).T / (GRID - 1) * 2 - 1, []
    for _ in range(rng.integers(3, 8)):
        local = (points - rng.uniform(-0.4, 0.4, 3)) @ Rotation.random(random_state=rng).as_matrix()
        fields.append(np.linalg.norm(local / rng.uniform(0.13, 0.5, 3), rng.choice([2, 4]), axis=1))
    field = np.log(np.exp(-6 * np.array(fields)).sum(axis=0)).reshape((GRID,) * 3) / 6 + 1
    vertices, faces, *_ = marching_cubes(np.pad(field, 1, constant_values=-1), 0)
    nearest = np.ravel_multi_index(np.rint(vertices - 1).astype(int).T, field.shape, "clip")
    return _sized(vertices, faces, np.argmin(fields, axis=0)[nearest])


def _sized(vertices: np.ndarray, faces: np.ndarray, pieces: np.ndarray) -> Part:
    vertices = np.asarray(vertices, float) - (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return vertices * (55 / np.linalg.norm(vertices, axis=1).max()), np.asarray(faces, np.int64), pieces
