"""A search method with its models and its way of reading frames: what the detector, tracker, parser and plots share."""

import math
import time
from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from .core.backends import Backend
from .core.checks import number, whole_number
from .core.images import Encoding
from .core.pyramid import Pyramid
from .detection.method import Method
from .detection.request import Target, per_model, region, smallest_sizes
from .detection.schedule import Schedule
from .meshes.results import MeshDetection, PosedMesh
from .objects.detections import Detections
from .objects.match import Match
from .objects.model import ObjectModel
from .objects.results import Detection

MinScore = float | Mapping[str, float] | None


class Searcher:
    def __init__(self, targets: list[Target], method: Method, encoding: Encoding, backend: Backend) -> None:
        self.targets, self.method, self.encoding, self.backend = targets, method, encoding, backend
        self.models = tuple(target.model for target in targets)
        self.names = [target.model.name for target in targets]
        self._signed = {target.model.name: target.signed_angles for target in targets}
        self._smallest = [size for target in targets for size in smallest_sizes(target)]
        self._default_scores = dict.fromkeys(self.names, method.default_score)

    def model(self, name: str | None) -> ObjectModel:
        """By its name, which may be left out if there is only one."""
        if name is None and len(self.names) == 1:
            return self.targets[0].model
        if name not in self.names:
            raise ValueError(f"name={name!r} must be one of the detector's models: {', '.join(map(repr, self.names))}")
        return self.targets[self.names.index(name)].model

    def scores(self, min_score: MinScore) -> dict[str, float]:
        """The least score of each model."""
        if min_score is None:
            return self._default_scores
        values = per_model(min_score, self.names, self.method.default_score, "min_score")
        return {name: number(value, "min_score", 0, 1) for name, value in zip(self.names, values)}

    def read(self, frame: ArrayLike) -> Pyramid:
        return Pyramid.of(frame, self.encoding, self.backend)

    def part(self, whole: Pyramid, roi: Sequence[float] | None) -> tuple[Pyramid, tuple[int, int]]:
        """The part of the frame to search, and where it starts."""
        x0, y0, x1, y1 = (0, 0, whole.width, whole.height) if roi is None else region(roi, whole.pixels.shape)
        if not any(x1 - x0 >= width and y1 - y0 >= height for width, height in self._smallest):
            width, height = min(self._smallest, key=math.prod)
            raise ValueError(
                f"the {'frame' if roi is None else 'roi'} is {x1 - x0}x{y1 - y0} pixels, too small for any model: the "
                f"smallest is {width}x{height}; enlarge it, lower scales, or train with size="
            )
        return whole if roi is None else whole.part(slice(y0, y1), slice(x0, x1)), (x0, y0)

    def detection(self, match: Match, whole: Pyramid, origin: tuple[int, int], encoding: Encoding) -> Detection:
        """`match` lies in a part of the frame that starts at `origin`."""
        kind = MeshDetection if isinstance(match.appearance, PosedMesh) else Detection
        return kind(match, whole, origin, encoding, self._signed[match.appearance.model.name])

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
        threads: int = 1,
    ) -> Detections:
        """`Detector.detect`, by default on this thread alone."""
        deadline = math.inf if timeout is None else time.perf_counter() + number(timeout, "timeout", 0)
        scores, schedule = self.scores(min_score), Schedule(threads, deadline)
        min_visible = None if min_visible is None else number(min_visible, "min_visible", 0, 1)
        max_count = None if max_count is None else whole_number(max_count, "max_count", 0)
        encoding = self.encoding.replace(channels, white_level, black_level)
        whole = Pyramid.of(frame, encoding, self.backend, ignore, threads)
        part, origin = self.part(whole, roi)
        found = []
        for match in self.method.search(part, scores, max_count, schedule) if max_count != 0 else ():
            detection = self.detection(match, whole, origin, encoding)
            if not min_visible or detection.visible_fraction >= min_visible:
                found.append(detection)
                if len(found) == max_count:
                    break
        return Detections(found, (whole.height, whole.width), self.names, schedule.timed_out)
