"""Taking a frame of a known room apart into its background and its objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from .core.backends import Backend
from .core.cache import cached_property
from .core.images import Encoding
from .core.pyramid import Pyramid
from .core.threads import thread_count
from .detection.request import targets_of
from .detection.schedule import Schedule
from .detection.templates.geometry import Range
from .detector import Detector
from .io.drawing import label_colours, png
from .meshes.model import MeshModel
from .objects.detections import Detections
from .objects.model import ObjectModel
from .papers.multiple_eigenspaces.background import PaperBackground
from .papers.multiple_eigenspaces.recognition import Recogniser
from .papers.multiple_eigenspaces.settings import SceneSettings, settings_of
from .scenes.background import BackgroundModel
from .scenes.layers import Layering, MinScore, SceneMethod, labelled
from .scenes.separation import Separation
from .scenes.tracker import BackgroundTracker

DEFAULT_SCALES = (0.7, 1.6)
LEAST_FOREGROUND = 0.1  # of an object: one that explains less than this is dropped
BLOCK = 8  # the search looks at blocks of this many pixels that are near the foreground


class Scene:
    """A parsed frame.

    Attributes
    ----------
    detections : Detections
        The objects, best first; their masks do not overlap.
    labels : (h, w) ndarray of int32
        0 for background, i + 1 for ``detections[i]``, -1 for unexplained.
    order : list of int
        The numbers of the detections from front to back.
    known_room : bool
        False if the frame shows no room that the background knows; all but the objects is then unexplained.
    """

    def __init__(self, detections: Detections, labels: np.ndarray, order: list[int], parts: Separation) -> None:
        self.detections, self.labels, self.order, self._parts = detections, labels, order, parts
        self.known_room, self.encoding = parts.known_room, parts.encoding

    def __repr__(self) -> str:
        names = ", ".join(repr(self.detections[number].name) for number in self.order)
        return f"Scene([{names}] from front to back, {self.unexplained.mean():.1%} unexplained)"

    def _repr_png_(self) -> bytes:
        return png(label_colours(self.labels))

    @property
    def background(self) -> np.ndarray:
        """The room without the objects, under the frame's light, with the frame's type, levels and channel order."""
        return self._parts.background

    @cached_property
    def unexplained(self) -> np.ndarray:
        """bool (h, w): foreground that no model explains."""
        return self.labels < 0


class SceneParser:
    """Finds, separates and restores the objects in frames of a known room. It may be called from many threads.

    Parameters
    ----------
    background : BackgroundModel or BackgroundTracker
        From `train_background`, with the same `method`. A tracker learns from each frame that is parsed, so those
        must then come in order, from one thread at a time.
    models, scales, threads, angles, polarity, match, backend
        As for `Detector`, but `scales` is (0.7, 1.6) by default.
    method : {"default", "paper"} or SceneSettings, optional
        The last two run the multiple-eigenspace paper as published.
    channels, white_level, black_level : optional
        Of the frames; by default, those with which `background` was trained.

    Notes
    -----
    The default method subtracts the background, searches near the foreground, and lets the objects that it finds
    contest each pixel. Who wins where two overlap gives their order.

    Examples
    --------
    >>> from fasteig import SceneParser, datasets, train, train_background
    >>> views = datasets.object_views(0)
    >>> robot = train(views.images, views.poses, views.masks, name="robot")
    >>> parser = SceneParser(train_background(datasets.empty_room(count=4)), robot)
    >>> [item.name for item in parser.parse(datasets.room_scene([0]).frame).detections]
    ['robot']
    """

    def __init__(
        self,
        background: BackgroundModel | BackgroundTracker,
        models: ObjectModel | Sequence[ObjectModel],
        scales: Range | Mapping[str, Range] | None = None,
        threads: int | None = None,
        *,
        angles: Range | Mapping[str, Range] = (0, 0),
        polarity: str = "same",
        match: str = "same",
        method: str | SceneSettings = "default",
        backend: str = "compiled",
        channels: str | None = None,
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> None:
        if not isinstance(background, BackgroundModel | BackgroundTracker):
            kind = type(background).__name__
            raise TypeError(f"background must come from fasteig.train_background or be a BackgroundTracker, not {kind}")
        settings, targets = settings_of(method), targets_of(models, scales, angles, DEFAULT_SCALES)
        if any(isinstance(target.model, MeshModel) for target in targets):
            raise ValueError("SceneParser takes models from photographs; search for a mesh with a Detector")
        if settings and (polarity, match) != ("same", "same"):
            raise ValueError("method='paper' has neither polarity='any' nor match='similar'")
        if settings and not (
            isinstance(background, BackgroundModel) and isinstance(background.method, PaperBackground)
        ):
            raise ValueError("method='paper' needs a background from train_background(frames, method='paper')")
        self.background, self.threads = background, thread_count(threads)
        self.models = tuple(target.model for target in targets)
        self._backend, self._encoding = (
            Backend.named(backend),
            background.encoding.replace(channels, white_level, black_level),
        )
        self._method: SceneMethod
        if settings:
            self._method = Recogniser(targets, settings, self._backend)
        else:
            ranges = {target.model.name: target.scales for target in targets}
            reach = max(int(target.model.sizes.max() * target.scales[1]) for target in targets) // 2
            detector = Detector(self.models, ranges, angles, threads, polarity=polarity, match=match, backend=backend)
            self._method = ForegroundSearch(detector, reach, self._backend)

    def __repr__(self) -> str:
        return f"SceneParser({self.background!r}, {[model.name for model in self.models]})"

    def parse(
        self,
        frame: object,
        min_score: float | Mapping[str, float] | None = None,
        *,
        channels: str | None = None,
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> Scene:
        """Label every pixel of a frame.

        Parameters
        ----------
        frame : (h, w[, c]) array_like or Pillow image
            Of the size of the background's frames; another raises ValueError.
        min_score : float or mapping, optional
            As for `Detector.detect`.
        channels, white_level, black_level : optional
            For this frame, instead of the parser's.

        Returns
        -------
        scene : Scene
        """
        encoding = self._encoding.replace(channels, white_level, black_level)
        parts, whole = self.background.subtract(frame, encoding, self._backend, self.threads)
        encoding = parts.encoding
        if encoding.learnt and not self._method.reads_background:
            # The levels of an empty room may clip the objects, which were learnt in levels of their own.
            encoding = replace(encoding, learnt=None)
            whole = Pyramid.of(frame, encoding, self._backend, threads=self.threads)
        found, labels, order = self._method.parse(whole, encoding, parts, min_score)
        found = [item.with_mask(labels[item.slices] == number) for number, item in enumerate(found, 1)]
        return Scene(Detections(found, labels.shape, [model.name for model in self.models]), labels, order, parts)


class ForegroundSearch:
    """The default `SceneMethod`. `reach` is half of the largest object's size, in pixels."""

    reads_background = False

    def __init__(self, detector: Detector, reach: int, backend: Backend) -> None:
        self.detector, self.threads, self._reach, self._backend = detector, detector.threads, reach, backend

    def parse(self, frame: Pyramid, encoding: Encoding, parts: Separation, min_score: MinScore) -> Layering:
        searcher = self.detector.searcher
        scores = searcher.scores(min_score)
        if not parts.boxes:
            return Layering([], np.zeros(parts.mask.shape, np.int32), [])
        (x0, y0, _, _), (_, _, x1, y1) = np.min(parts.boxes, axis=0).tolist(), np.max(parts.boxes, axis=0).tolist()
        # The background may hide an object's centre, so the search reaches beyond the foreground.
        left, top = (max(start - self._reach // 2, 0) // 16 * 16 for start in (x0, y0))
        window = np.s_[top : y1 + self._reach // 2, left : x1 + self._reach // 2]
        part = Pyramid(frame.pixels[window], frame.bgr, ~_near(parts.mask[window]), self._backend, self.threads)
        found = []
        for match in searcher.method.search(part, scores, None, Schedule(self.threads)):
            item = searcher.detection(match, frame, (left, top), encoding)
            explained = np.count_nonzero(item.mask_crop & parts.mask[item.slices])
            if explained > LEAST_FOREGROUND * np.count_nonzero(item.full_mask_crop):
                found.append(item)
        return Layering(found, *labelled(found, parts.mask, np.s_[y0:y1, x0:x1], self._backend))


def _near(mask: np.ndarray) -> np.ndarray:
    blocks = np.logical_or.reduceat(mask[::2, ::2], np.arange(0, (mask.shape[0] + 1) // 2, BLOCK // 2), axis=0)
    blocks = np.logical_or.reduceat(blocks, np.arange(0, blocks.shape[1], BLOCK // 2), axis=1)
    return ndi.maximum_filter(blocks, 5).repeat(BLOCK, axis=1)[:, : mask.shape[1]].repeat(BLOCK, axis=0)[: len(mask)]
