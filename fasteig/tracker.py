"""Following detections from frame to frame."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .core.backends import COMPILED
from .core.checks import number, whole_number
from .core.images import Encoding
from .core.pyramid import Pyramid
from .detection.schedule import Schedule
from .detector import Detector
from .meshes.results import PosedMesh
from .objects.appearance import Placement
from .objects.detections import Detections
from .objects.match import Match
from .objects.results import Detection
from .searcher import MinScore

# Distances are in sizes of the object.
REACH, REACH_PER_MISS = 1, 0.1  # from a track to its match; it grows with each frame in which the object is hidden
MISSED_PENALTY = 0.25  # a match goes to a visible object before a hidden one
HEADING_WEIGHT = 0.2  # of the distance from where the object was heading
SAME_OBJECT, APART = 0.5, 0.3
VELOCITY_GAIN = 0.6  # of the alpha-beta filter
FADING = 0.1  # a drop in score that calls for a search


@dataclass
class Track:
    identity: int
    name: str
    match: Match  # the last one, placed in the whole frame
    shown: Placement  # the same, smoothed
    velocity: complex = 0j
    missed: int = 0

    @property
    def position(self) -> complex:
        return complex(*self.match.placement[:2])

    @property
    def expected(self) -> complex:
        return self.position + self.velocity * (self.missed + 1)

    @property
    def size(self) -> float:
        return float(self.match.appearance.model.sizes[self.match.appearance.view].max()) * self.match.placement.scale


class Tracker:
    """Finds objects in a sequence of frames faster than `detect` does, and gives each a lasting `track_id`.

    Most frames are searched only around the known objects. One tracker serves one camera, from one thread at a time.

    Parameters
    ----------
    detector : Detector
        What to look for.
    max_missed : int
        For how many frames an object may be hidden and keep its identity.
    search_every : int
        Frames from one search of the whole frame to the next: the longest that a newcomer waits. While no object is
        visible, every frame is searched.
    smoothing : float
        From 0 (none) to 0.99: how much of the predicted position, scale and angle stays in those reported.
    min_score : float or mapping, optional
        As for `Detector.detect`.

    Examples
    --------
    >>> import fasteig
    >>> picture = fasteig.datasets.clutter().astype("uint8")
    >>> tracker = fasteig.Tracker(fasteig.Detector(fasteig.train(picture[100:160, 200:280])))
    >>> [tracker.update(picture[:, shift : shift + 500])[0].track_id for shift in (0, 3, 6)]
    [1, 1, 1]
    """

    def __init__(
        self,
        detector: Detector,
        *,
        max_missed: int = 30,
        search_every: int = 10,
        smoothing: float = 0.0,
        min_score: MinScore = None,
    ) -> None:
        if not isinstance(detector, Detector):
            raise TypeError(f"detector must be a fasteig.Detector, not {type(detector).__name__}")
        self.detector, self.smoothing = detector, number(smoothing, "smoothing", 0, 0.99)
        self.max_missed = whole_number(max_missed, "max_missed", 0)
        self.search_every = whole_number(search_every, "search_every", 1)
        self._scores = detector.searcher.scores(min_score)
        self._tracks: list[Track] = []
        self._count = self._since_search = 0
        self._shape: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"Tracker({self.detector!r}, following {len(self._tracks)})"

    def reset(self) -> None:
        """Forget all objects, as after a cut. Identities are not used again."""
        self._tracks = []

    def update(
        self,
        frame: ArrayLike,
        roi: Sequence[float] | None = None,
        ignore: ArrayLike | None = None,
        *,
        channels: str | None = None,
        white_level: float | None = None,
        black_level: float | None = None,
    ) -> Detections:
        """The objects visible in the next frame, best first. The arguments are those of `Detector.detect`."""
        searcher = self.detector.searcher
        encoding = searcher.encoding.replace(channels, white_level, black_level)
        whole = Pyramid.of(frame, encoding, searcher.backend, ignore, self.detector.threads)
        part, origin = searcher.part(whole, roi)
        visible = [track for track in self._tracks if not track.missed]
        self._since_search += 1
        due = self._since_search >= self.search_every or not visible
        can_follow, self._shape = whole.pixels.shape == self._shape, whole.pixels.shape

        found = self._followed(visible, part, origin) if can_follow and not due else {}
        if not found or any(_is_fading(track, found.get(track.identity)) for track in visible):
            self._since_search, schedule = 0, Schedule(self.detector.threads)
            matches = [_shifted(match, *origin) for match in searcher.method.search(part, self._scores, None, schedule)]
            # An object that the search missed may still be where it was.
            seen = {track.identity for gap, track, _ in _gaps(visible, matches) if gap < SAME_OBJECT}
            if can_follow and (lost := [track for track in visible if track.identity not in seen]):
                rescued = self._followed(lost, part, origin) if due else found
                candidates = (rescued[track.identity] for track in lost if track.identity in rescued)
                matches += [match for match in candidates if _is_apart(match, matches)]
            found = self._assigned(matches)
        return Detections(self._advanced(found, whole, encoding), (whole.height, whole.width), searcher.names)

    def _followed(self, tracks: list[Track], frame: Pyramid, origin: tuple[int, int]) -> dict[int, Match]:
        last, expected = [track.match for track in tracks], [track.expected - complex(*origin) for track in tracks]
        matches = self.detector.searcher.method.follow(frame, last, expected, self._scores)
        return _paired(tracks, [_shifted(match, *origin) for match in matches])[0]

    def _assigned(self, matches: list[Match]) -> dict[int, Match]:
        found, newcomers = _paired(self._tracks, matches)
        for match in newcomers:
            self._count += 1
            self._tracks.append(Track(self._count, match.appearance.model.name, match, match.placement))
            found[self._count] = match
        return found

    def _advanced(self, found: dict[int, Match], whole: Pyramid, encoding: Encoding) -> list[Detection]:
        detections = []
        for track in self._tracks:
            if (match := found.get(track.identity)) is None:
                track.missed += 1
                continue
            now, keep = match.placement, self.smoothing * (not track.missed)
            step = (complex(now.x, now.y) - track.position) / (track.missed + 1)
            x, y, scale, radians = track.shown
            track.shown = Placement(
                now.x + keep * (x + track.velocity.real - now.x),
                now.y + keep * (y + track.velocity.imag - now.y),
                now.scale + keep * (scale - now.scale),
                now.radians + keep * math.remainder(radians - now.radians, math.tau),
            )
            track.velocity += (1 - keep) * VELOCITY_GAIN * (step - track.velocity)
            if isinstance(match.appearance, PosedMesh) and isinstance(last := track.match.appearance, PosedMesh):
                match = match._replace(appearance=match.appearance.after(last, keep))
            track.match, track.missed = match, 0
            shown = Match(match.appearance, track.shown, *match[2:])
            detections.append(self.detector.searcher.detection(shown, whole, (0, 0), encoding))
            detections[-1].track_id = track.identity
        self._tracks = [track for track in self._tracks if track.missed <= self.max_missed]
        return sorted(detections, key=lambda detection: -detection.score)


def _is_fading(track: Track, match: Match | None) -> bool:
    """A sudden loss of score may be a part of the object taken for the whole."""
    return match is None or match.score < track.match.score - FADING


def _shifted(match: Match, x: int, y: int) -> Match:
    at = match.placement
    return Match(match.appearance, Placement(at.x + x, at.y + y, at.scale, at.radians), *match[2:])


def _gaps(tracks: list[Track], matches: list[Match]) -> list[tuple[float, Track, int]]:
    """The distance from each track's path to each match of its model that is within reach, and that match's number."""
    reaches, gaps = [(track.size, REACH + REACH_PER_MISS * track.missed) for track in tracks], []
    ways = [track.velocity * (track.missed + 1) for track in tracks]
    discs = [(*t.match.placement[:2], size * reach + abs(way)) for t, (size, reach), way in zip(tracks, reaches, ways)]
    points = [(*match.placement[:2], 0.0) for match in matches]
    met = COMPILED.overlaps.meetings(np.array(discs).reshape(-1, 3), np.array(points).reshape(-1, 3))
    for track, (size, reach), way, near in zip(tracks, reaches, ways, met):
        start = track.position
        for index in near:
            offset = complex(*matches[index].placement[:2]) - start
            along = min(max((offset * way.conjugate()).real / max(abs(way) ** 2, 1e-9), 0), 1)
            gap = (abs(offset - along * way) + HEADING_WEIGHT * abs(offset - way)) / size
            if gap < reach and matches[index].appearance.model.name == track.name:
                gaps.append((gap, track, index))
    return gaps


def _is_apart(match: Match, others: list[Match]) -> bool:
    size = float(match.appearance.model.sizes.min()) * match.placement.scale
    return all(math.dist(match.placement[:2], other.placement[:2]) > APART * size for other in others)


def _paired(tracks: list[Track], matches: list[Match]) -> tuple[dict[int, Match], list[Match]]:
    """The assignment of matches to tracks with the least total distance, and the matches that are left over."""
    gaps = [(gap + MISSED_PENALTY * bool(track.missed), track.identity, n) for gap, track, n in _gaps(tracks, matches)]
    # A pair that is far closer than any other choice of either needs no solver, which spares it nearly every frame.
    close = [(identity, n) for gap, identity, n in gaps if gap < APART]
    by_track, by_match = Counter(identity for identity, _ in close), Counter(n for _, n in close)
    pairs = {identity: n for identity, n in close if by_track[identity] == by_match[n] == 1}
    taken = set(pairs.values())
    if rest := [row for row in gaps if row[1] not in pairs and row[2] not in taken]:
        pairs |= _assignment(*map(np.array, zip(*rest)))
    taken = set(pairs.values())
    return {identity: matches[n] for identity, n in pairs.items()}, [m for n, m in enumerate(matches) if n not in taken]


def _assignment(gaps: np.ndarray, identities: np.ndarray, numbers: np.ndarray) -> dict[int, int]:
    from scipy.optimize import linear_sum_assignment  # slow to import

    (tracks, rows), (matches, columns) = (np.unique(values, return_inverse=True) for values in (identities, numbers))
    gains = np.zeros((len(tracks), len(matches)))
    gains[rows, columns] = gaps.max() + MISSED_PENALTY - gaps
    chosen = zip(*linear_sum_assignment(gains, maximize=True))
    return {int(tracks[row]): int(matches[column]) for row, column in chosen if gains[row, column]}
