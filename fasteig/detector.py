"""The search as users call it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .core.backends import Backend
from .core.checks import whole_number
from .core.images import Encoding, checked
from .core.threads import thread_count
from .detection.combined import Combined
from .detection.method import Method
from .detection.request import Target, models_of, pair, per_model, target_of
from .detection.search import EigenSearch
from .detection.templates.geometry import Range
from .meshes.camera import Camera
from .meshes.model import MeshModel
from .meshes.search import MeshSearch
from .meshes.templates import scales_at
from .objects.detections import Detections
from .objects.model import ObjectModel
from .papers.quadtree.search import QuadtreeSearch
from .papers.quadtree.settings import QuadtreeSettings
from .searcher import MinScore, Searcher

DEFAULT_SCALES = {"same": (0.9, 1.1), "similar": (0.7, 1.4)}


def _target(
    model: ObjectModel, scales: object, angles: object, distances: object, camera: object, match: str
) -> Target:
    if not isinstance(model, MeshModel):
        return target_of(
            model, DEFAULT_SCALES[match] if scales is None else scales, (0, 0) if angles is None else angles
        )
    if not isinstance(camera, Camera) or distances is None:
        raise ValueError(f"{model.name!r} is a mesh, so it needs camera=fasteig.Camera(...) and distances=(near, far)")
    near, far = pair(distances, "distances", "(400, 1500)")
    if not 0 < near <= far:
        raise ValueError(f"distances={distances!r} must be positive, the smaller first")
    return target_of(model, scales_at(model, camera, (near, far)), (0, 360) if angles is None else angles)


class Detector:
    """Finds objects in frames. Build it once; it may be called from many threads, and it pickles.

    Parameters
    ----------
    models : ObjectModel or sequence of ObjectModel
        Each with its own name.
    scales : (float, float) or mapping, optional
        The smallest and largest size against training, or such ranges by model name. By default (0.9, 1.1), and
        (0.7, 1.4) with ``match="similar"``.
    angles : (float, float) or mapping, optional
        The range of rotations in the image plane, in degrees counter-clockwise, or such ranges by model name.
        (0, 360) is any angle, and (350, 10) wraps. By default (0, 0). For a mesh it is the roll about the line of
        sight, 0 being its `up` pointing up the image, and by default any.
    threads : int, optional
        How many threads may share one frame's work; by default, all cores.
    camera : Camera, optional
        For meshes: the camera that takes the frames.
    distances : (float, float) or mapping, optional
        For meshes, in place of `scales`: the least and greatest distance from the camera to the mesh's origin, in the
        mesh's units.
    polarity : {"same", "any"}
        "any" also finds the object with its contrast reversed, as in a negative.
    match : {"same", "similar"}
        "similar" also finds others of its kind, with the same outline but other markings, such as coins or cells.
    method : {"default", "paper"} or QuadtreeSettings
        "paper" is the quadtree paper as published.
    backend : {"compiled", "reference"}
        "reference" runs the kernels' slow NumPy twins.
    channels : {"rgb", "bgr"}
        "bgr" if frames come from OpenCV.
    white_level, black_level : float, optional
        The values of white and of black in frames; by default they are inferred.

    Notes
    -----
    Eigenimages of edge orientation and colour slide over the frame. Their peaks pass through a cascade of quadtrees of
    edge probes, and the survivors are refined, compared with the model in full detail, and scored.

    Examples
    --------
    >>> import fasteig
    >>> views = fasteig.datasets.object_views(0)
    >>> robot = fasteig.train(views.images, views.poses, views.masks, name="robot")
    >>> frame = fasteig.datasets.cluttered_scene(0, hidden=0.4).frame
    >>> [found.name for found in fasteig.Detector(robot).detect(frame)]
    ['robot']
    """

    def __init__(
        self,
        models: ObjectModel | Sequence[ObjectModel],
        scales: Range | Mapping[str, Range] | None = None,
        angles: Range | Mapping[str, Range] | None = None,
        threads: int | None = None,
        *,
        camera: Camera | None = None,
        distances: Range | Mapping[str, Range] | None = None,
        polarity: str = "same",
        match: str = "same",
        method: str | QuadtreeSettings = "default",
        backend: str = "compiled",
        channels: str = "rgb",
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> None:
        if polarity not in ("same", "any"):
            raise ValueError(f"polarity={polarity!r} is unknown; use 'same' or 'any'")
        if match not in ("same", "similar"):
            raise ValueError(f"match={match!r} is unknown; use 'same' or 'similar'")
        given, kernels = models_of(models), Backend.named(backend)
        names, meshes = [model.name for model in given], [isinstance(model, MeshModel) for model in given]
        if not any(meshes) and (camera is not None or distances is not None):
            raise ValueError("camera and distances are for models from fasteig.train_mesh; others take scales")
        if all(meshes) and scales is not None:
            raise ValueError("a mesh takes distances in place of scales")
        if any(meshes) and (method, polarity, match) != ("default", "same", "same"):
            raise ValueError("a mesh needs the default method, polarity and match; without colours it has any paint")
        options = ((scales, "scales"), (angles, "angles"), (distances, "distances"))
        sizes, turns, ranges = (per_model(value, names, None, what) for value, what in options)
        targets = [_target(*each, camera, match) for each in zip(given, sizes, turns, ranges)]
        self.camera = camera
        encoding = Encoding(channels, white_level, black_level)
        self.models: tuple[ObjectModel, ...] = tuple(target.model for target in targets)
        self.threads, self.polarity, self.match = thread_count(threads), polarity, match
        self.method: str | QuadtreeSettings = QuadtreeSettings() if method == "paper" else method
        search: Method
        if isinstance(self.method, QuadtreeSettings):
            if (polarity, match) != ("same", "same"):
                raise ValueError("method='paper' has neither polarity='any' nor match='similar'")
            search = QuadtreeSearch(targets, self.method, kernels)
        elif camera is not None:
            search = MeshSearch(
                [target for target, mesh in zip(targets, meshes) if mesh], camera, kernels, self.threads
            )
            if not all(meshes):
                others = [target for target, mesh in zip(targets, meshes) if not mesh]
                flat = EigenSearch(others, polarity, match, kernels, self.threads)
                search = Combined({name: search if mesh else flat for name, mesh in zip(names, meshes)})
        elif method == "default":
            search = EigenSearch(targets, polarity, match, kernels, self.threads)
        else:
            raise ValueError(f"method={method!r} is unknown; use 'default', 'paper' or a QuadtreeSettings")
        self.searcher = Searcher(targets, search, encoding, kernels)

    def __repr__(self) -> str:
        ranges = (
            f"{model.name!r} at {low:g} to {high:g} times its size"
            + (f" and {math.degrees(angles[0]):g} to {math.degrees(angles[1]):g} degrees" if any(angles) else "")
            for model, (low, high), angles, _ in self.searcher.targets
        )
        method = "default" if self.method == "default" else "paper"
        options = "polarity='any', " * (self.polarity == "any") + "match='similar', " * (self.match == "similar")
        return f"Detector({'; '.join(ranges)}; {options}method={method!r}, threads={self.threads})"

    def detect(
        self,
        frame: ArrayLike,
        min_score: MinScore = None,
        min_visible: float | None = None,
        max_count: int | None = None,
        roi: Sequence[float] | None = None,
        ignore: ArrayLike | None = None,
        *,
        timeout: float | None = None,
        channels: str | None = None,
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> Detections:
        """Find the objects in a frame.

        Parameters
        ----------
        frame : (h, w) or (h, w, 3 or 4) array
            Integers or floats. It is not changed or kept.
        min_score : float or mapping, optional
            The least score, or one for each model name; by default 0.5. With 0 and ``max_count=n``, the best n come
            back however weak they are.
        min_visible : float, optional
            The least fraction of an object that must be visible.
        max_count : int, optional
            The most detections to return.
        roi : (x0, y0, x1, y1), optional
            The region to search. Results are still in the frame's coordinates.
        ignore : (h, w) array, optional
            A mask of pixels to treat as hidden, such as a gripper.
        timeout : float, optional
            Seconds after which to return the best so far, with ``timed_out`` set.
        channels, white_level, black_level : optional
            For this frame, in place of the detector's.

        Returns
        -------
        Detections
            Best first. `min_score`, `min_visible` and `max_count` only filter them.

        Examples
        --------
        >>> import fasteig
        >>> picture = fasteig.datasets.clutter().astype("uint8")
        >>> [found] = fasteig.Detector(fasteig.train(picture[100:160, 200:280])).detect(picture)
        >>> [round(side) for side in found.box]
        [200, 100, 280, 160]
        """
        return self.searcher.detect(
            frame,
            min_score,
            min_visible,
            max_count,
            roi,
            ignore,
            timeout=timeout,
            channels=channels,
            white_level=white_level,
            black_level=black_level,
            threads=self.threads,
        )

    def warmup(self, shape: Sequence[int]) -> None:
        """Pay now for what the first frames of `shape`, (h, w) or (h, w, c), would otherwise pay in this thread."""
        if np.ndim(shape) != 1 or len(shape) not in (2, 3):
            raise ValueError(f"shape={shape!r} must be that of a frame, such as (480, 640, 3)")
        sides = [whole_number(side, "a side of shape", 1) for side in shape]
        frame, view = checked(np.broadcast_to(np.uint8(0), sides)).copy(), self.models[0].views[0]
        self.searcher.method.prepare(frame.shape[2] > 2)
        frame[: len(view), : view.shape[1]] = view[: len(frame), : frame.shape[1], :1]
        frame[-1, -1] = 0
        frame[-1, -1, 0] = 255  # or a frame of three channels would be taken for grey
        for detection in self.detect(frame, min_score=0, max_count=1, white_level=255, black_level=0):
            detection.residual  # noqa: B018 - loads the Numba kernel

    def detect_many(self, frames: Iterable[ArrayLike], executor: object = None, **options: Any) -> Iterator[Detections]:
        """``detect(frame, **options)`` for each frame, in order, with only a few frames in memory at a time.

        `executor` is any `concurrent.futures` executor or a Dask client; by default the detector's threads are used.
        """
        from .batches import detect_many

        return detect_many(self.searcher, frames, executor, self.threads, options)
