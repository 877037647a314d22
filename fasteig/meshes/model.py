"""What is learnt of an object from its mesh."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fasteig.core.cache import cached_property
from fasteig.core.checks import number
from fasteig.io.archive import MAX_TEXT, Archive, write_archive
from fasteig.io.meshes import Part, part_of, read_mesh
from fasteig.objects.model import ObjectModel

from .mesh import MAX_ATLAS_PIXELS, MAX_TRIANGLES, Mesh, Solid, mesh_of, solid_of
from .rendering import preview_of
from .rotations import AXES, viewpoints
from .symmetry import Symmetry, symmetry_of

FORMAT = 2
PREVIEW_SCALE, PREVIEW_STEP, PREVIEW_DISTANCE = 48, 50, 10  # pixels to the radius; degrees; radii


@dataclass(frozen=True, eq=False, repr=False)
class MeshModel(ObjectModel):
    """An object as `train_mesh` learnt it. Immutable. Its `views` are a preview; a detector renders its own.

    Attributes
    ----------
    name : str
        What its detections are called.
    vertices : (n, 3) ndarray
    faces : (m, 3) ndarray
    up : str
    elevations : (float, float)

    Examples
    --------
    >>> import fasteig
    >>> fasteig.train_mesh(fasteig.datasets.part_mesh("bracket"), name="bracket").up
    'z'
    """

    mesh: Mesh
    solid: Solid
    up: str
    elevations: tuple[float, float]

    @classmethod
    def of(cls, name: str, mesh: Mesh, up: str, elevations: tuple[float, float], label: str) -> "MeshModel":
        solid, rotations = solid_of(mesh, label), viewpoints(up, elevations, PREVIEW_STEP)
        preview = preview_of(name, solid, rotations, PREVIEW_DISTANCE, PREVIEW_SCALE)
        for array in mesh:
            array.flags.writeable = False
        own = {field.name: getattr(preview, field.name) for field in fields(preview)}
        return cls(**own, mesh=mesh, solid=solid, up=up, elevations=elevations)

    def __repr__(self) -> str:
        size = " x ".join(f"{side:.4g}" for side in np.ptp(self.solid.hull, axis=0) * self.solid.radius)
        paint = "painted" if self.solid.painted else "unpainted"
        return f"MeshModel({self.name!r}, {len(self.faces):,} {paint} triangles, {size}, up={self.up!r})"

    @property
    def vertices(self) -> np.ndarray:
        return self.mesh.vertices

    @property
    def faces(self) -> np.ndarray:
        return self.mesh.faces

    @cached_property
    def symmetry(self) -> Symmetry:
        return symmetry_of(self.solid)

    def save(self, path: str | os.PathLike) -> None:
        """Write the model, with its mesh, to exactly `path`. If that fails, an older file there stays whole."""
        about = {"name": np.array(self.name), "up": np.array(self.up), "elevations": np.array(self.elevations)}
        write_archive(path, "mesh", about | self.mesh._asdict(), FORMAT)

    @classmethod
    def from_archive(cls, archive: Archive) -> "MeshModel":
        vertices = archive.array("vertices", np.float64, (range(1, 3 * MAX_TRIANGLES + 1), 3))
        faces = archive.array("faces", np.int32, (range(1, MAX_TRIANGLES + 1), 3))
        archive.require(faces.min() >= 0 and faces.max() < len(vertices), "a face names a vertex that does not exist")
        colours = archive.array("colours", np.uint8, ((0, len(faces)), 3, 3))
        uv = archive.array("uv", np.float32, ((0, len(colours)), 3, 2))
        texture = archive.array("texture", np.uint8, (range(1, MAX_ATLAS_PIXELS), range(1, MAX_ATLAS_PIXELS), 3))
        up, (low, high) = archive.text("up"), archive.array("elevations", np.float64, (2,)).tolist()
        archive.require(up.removeprefix("-") in AXES and -90 <= low <= high <= 90, "its directions are impossible")
        return cls.of(
            archive.text("name"), Mesh(vertices, faces, colours, uv, texture), up, (low, high), str(archive.path)
        )


def _parts(mesh: object) -> list[Part]:
    if hasattr(mesh, "visual"):
        return [part_of(mesh)]
    if not isinstance(mesh, Sequence) or len(mesh) not in (2, 3):
        raise TypeError("mesh must be the path of a mesh file, a trimesh.Trimesh, or (vertices, faces[, colours])")
    vertices, faces, *colours = map(np.asarray, mesh)
    if not colours:
        return [Part(vertices, faces)]
    if colours[0].shape != vertices.shape or colours[0].dtype != np.uint8:
        raise ValueError("colours must be uint8 (n, 3): red, green and blue for each vertex")
    return [Part(vertices, faces, colours[0].take(faces.astype(int), axis=0, mode="clip"))]


def train_mesh(
    mesh: str | os.PathLike | Sequence[ArrayLike],
    name: str | None = None,
    up: str = "z",
    elevations: tuple[float, float] = (-90, 90),
) -> MeshModel:
    """Learn an object from its mesh, so that a detector with a camera gives its pose in space.

    Parameters
    ----------
    mesh : path, trimesh.Trimesh, or (vertices, faces[, colours])
        A PLY, OBJ, STL, OFF or glTF file of up to ten million triangles, in any unit. Without colours, or in one grey,
        the object is found by its shape whatever its paint.
    name : str, optional
        By default the file's name without its suffix, or "object".
    up : {"x", "y", "z", "-x", "-y", "-z"}
        The mesh's axis from which elevation and roll are measured.
    elevations : (float, float)
        The degrees above the mesh's horizon from which the camera may see it: (0, 90) if it stands on a table.

    Returns
    -------
    MeshModel

    Examples
    --------
    >>> import fasteig
    >>> fasteig.train_mesh(fasteig.datasets.part_mesh("bracket"), name="bracket").name
    'bracket'
    """
    if not isinstance(up, str) or (up := up.lower().removeprefix("+")).removeprefix("-") not in AXES:
        raise ValueError(f"up={up!r} is unknown; use 'x', 'y' or 'z', or one of them after a minus sign")
    if np.shape(elevations) != (2,):
        raise ValueError(f"elevations={elevations!r} must be two numbers of degrees, such as (0, 90)")
    low = number(elevations[0], "the lowest of elevations", -90, 90)
    limits = low, number(elevations[1], "the highest of elevations", low, 90)
    if name is not None and not (isinstance(name, str) and 0 < len(name) <= MAX_TEXT):
        raise ValueError(f"name={name!r} must be a text of 1 to {MAX_TEXT} characters")
    if isinstance(mesh, str | os.PathLike):
        return MeshModel.of(name or Path(mesh).stem, mesh_of(read_mesh(mesh), str(mesh)), up, limits, str(mesh))
    return MeshModel.of(name or "object", mesh_of(_parts(mesh), "the mesh"), up, limits, "the mesh")
