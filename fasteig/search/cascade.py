"""The middle stage: try templates at the coarse peaks, leaf by leaf, spending more on fewer as it goes."""

import numpy as np

from .band import Band
from .coarse import coarse_peaks
from .evidence import Hypothesis, weighed
from .frame import Frame

PEAKS_PER_OBJECT, FEWEST_PEAKS = 1.3, 12  # per object that would fit into the frame
FIRST_TEMPLATES, LATER_TEMPLATES = 6, 24
SHORTLIST, WEIGHED, CLIMBS = 6, 4, 3
QUIET_MATCH, QUIET_PEAK = 0.05, 0.5  # what runners-up are taken to reach in a frame with little in it


def matched(band: Band, frame: Frame, places: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per place: the best score among its row of lattice `choices`, and the (x, y, choice) that reached it."""
    return band.backend.cells.match_cells(
        frame.edges(band.level, band.pool)[0], frame.words(band.level + 1), band.colour, band.edges, band.anchors,
        band.reach, band.lattice.rows, places, choices,
    )


def climbed(band: Band, frame: Frame, best: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Move each (x, y, choice) uphill through the lattice."""
    for _ in range(steps):
        start = best[:, 2].tolist()
        scores, best = matched(band, frame, best, band.lattice.neighbours[start])
        if best[:, 2].tolist() == start:
            break
    return scores, best


def weighed_at(band: Band, frame: Frame, x: int, y: int, choice: int, rarity: float) -> Hypothesis:
    view, scale, radians = band.lattice.rows[choice].tolist()
    return weighed(band, frame, int(view), (x, y, scale, radians), rarity)


class Cascade:
    """The candidates of one band in one frame, handed out a few at a time, the most promising first."""

    def __init__(self, band: Band, frame: Frame) -> None:
        self.band, self.frame, self.peaks = band, frame, coarse_peaks(band, frame)
        room = frame.height * frame.width / (band.size * 2**band.level) ** 2
        self.batch = max(FEWEST_PEAKS, int(PEAKS_PER_OBJECT * room))
        self.examined = self.passed = 0
        self.rarity = 0.0
        self.waiting: list[tuple[float, int]] = []
        self.seen: list[list[int]] = []

    def _templates(self, peaks: slice | list[int], count: int) -> np.ndarray:
        band = self.band
        nearest = band.backend.measure.nearest_templates
        return band.lattice.coarse[nearest(self.peaks.coefficients[peaks], band.transposed, min(count, len(band.manifold)))]

    def _examine(self) -> None:
        """Give the next batch of peaks a first, cheap look."""
        start, stop = self.examined, min(self.examined + self.batch, len(self.peaks.scores))

        def first_look(first: int) -> list[float]:
            part = slice(first, min(first + 128, stop))
            return matched(self.band, self.frame, self.peaks.places[part], self._templates(part, FIRST_TEMPLATES))[0].tolist()

        scores = [score for part in self.frame.map(first_look, range(start, stop, 128)) for score in part]
        coarse, self.examined = self.peaks.scores[start:stop].tolist(), stop
        if start == 0 and scores:
            self.rarity = 1 / (max(sorted(scores)[len(scores) // 2], QUIET_MATCH) * max(coarse[len(coarse) // 2], QUIET_PEAK))
        self.waiting += [(score * peak**0.3, start + n) for n, (score, peak) in enumerate(zip(scores, coarse))]
        self.waiting.sort()

    @property
    def exhausted(self) -> bool:
        return not self.waiting and self.examined == len(self.peaks.scores)

    def more(self, promising: float, count: int = WEIGHED) -> list[Hypothesis]:
        """At least `count` more hypotheses if there are any, and further ones for as long as they keep being `promising`."""
        found: list[Hypothesis] = []
        misses = 0
        while (len(found) < count or misses < WEIGHED - 1) and not self.exhausted and not self.frame.late():
            # Many finds among the peaks so far mean that more may follow.
            if self.examined < len(self.peaks.scores) and (not self.waiting or self.passed > self.examined / 5):
                self._examine()
                continue
            for hypothesis in self._shortlist(max(SHORTLIST, count - len(found), min(self.passed, 64))):
                found.append(hypothesis)
                self.passed += hypothesis.evidence >= promising
                misses = 0 if hypothesis.evidence >= promising else misses + 1
                if len(found) >= count and misses >= WEIGHED - 1 + self.passed // 4:
                    return found
            misses -= self.passed // 4
        return found

    def _shortlist(self, count: int):
        band, frame = self.band, self.frame
        peaks = [peak for _, peak in self.waiting[: -count - 1 : -1]]
        del self.waiting[-count:]
        best = matched(band, frame, self.peaks.places[peaks], self._templates(peaks, LATER_TEMPLATES))[1]
        scores, best = climbed(band, frame, best, CLIMBS)
        coarse = self.peaks.scores[peaks]
        for n in np.argsort(-scores * coarse**0.3).tolist():
            place = best[n].tolist()
            if scores[n] > 0 and place not in self.seen[-50:]:
                self.seen.append(place)
                yield weighed_at(band, frame, *place, self.rarity * float(coarse[n]))
