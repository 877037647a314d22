"""Match templates at the coarse peaks, from quadrants to leaves, spending more on fewer candidates at two gates."""

import math
from typing import NamedTuple

import numpy as np

from fasteig.detection import parameters as p
from fasteig.detection.schedule import Schedule
from fasteig.detection.templates.band import Band
from fasteig.detection.weights import Network, Weights
from fasteig.kernels.layout import CONTEXT_FEATURES, X, Y

from .s1_features import Features
from .s2_coarse import Peaks

Chosen = slice | np.ndarray  # among the peaks

PEAKS_PER_TASK, TASK_SIDE = 160, 320  # more peaks than the first are split by squares of that many pixels
FLOOR = 0.01  # added to a match before its logarithm is taken


class Candidates(NamedTuple):
    """Best first."""

    starts: np.ndarray  # (n, 5): view, x, y, scale and radians
    contexts: np.ndarray  # (n, CONTEXT_FEATURES)
    logits: np.ndarray

    def part(self, rows: slice) -> "Candidates":
        return Candidates(self.starts[rows], self.contexts[rows], self.logits[rows])


class Matcher:
    """A band's quadtrees on one frame. `visits` counts the templates and the nodes of each call."""

    def __init__(self, band: Band, features: Features) -> None:
        self.lattice, self._kernels, self._leaves = band.lattice, features.backend.cells, band.quadtrees.leaves
        self._inputs = band.bound, features.exposed, features.edges(band.geometry.level, band.geometry.pool)[0]
        self.visits: list[tuple[int, int]] = []

    def __call__(
        self, positions: np.ndarray, choices: np.ndarray, descents: int, climbs: int
    ) -> tuple[np.ndarray, ...]:
        """Per position: the best match among its lattice `choices` and `climbs` steps uphill, and its (x, y, row)."""
        matches, found, visits = self._kernels.match_cells(*self._inputs, positions, choices, descents, climbs)
        self.visits.append(visits)
        return matches, found

    def first_look(self, positions: np.ndarray, choices: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        matches, visits = self._kernels.first_look(*self._inputs, positions, choices, peaks)
        self.visits.append(visits)
        return matches

    def slid(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best match along the length of each (x, y, row), at any scale: a long object fits itself anywhere."""
        views, _, turns = np.unravel_index(found[:, 2], self.lattice.shape)
        points = self._leaves.probes[views, X] + 1j * self._leaves.probes[views, Y]
        axes = np.exp(0.5j * np.angle((points**2).sum(axis=1)) - 1j * self.lattice.angles[turns])
        shifts = np.rint(axes[:, None] * p.SLIDES).view(float).reshape(len(found), -1, 2).astype(np.int32)
        choices = self.lattice.all_scales(found[:, 2]).repeat(len(p.SLIDES), axis=0)
        matches, best = self((found[:, None, :2] + shifts).reshape(-1, 2), choices, p.LATER_DESCENTS, 1)
        chosen = matches.reshape(len(found), -1).argmax(axis=1) + len(p.SLIDES) * np.arange(len(found))
        return matches[chosen], best[chosen]


def _runners_up(values: np.ndarray, least: float) -> tuple[float, float]:
    """What clutter reaches, and what the second to fifth best do. Missing ones count as `least`."""
    ranked = sorted(values.tolist(), reverse=True) + [least] * max(p.FEWEST_PEAKS - len(values), 0)
    return max(ranked[len(ranked) // 2], least), max(sum(ranked[1:5]) / 4, least)


def weakened(contexts: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Earlier candidates' `contexts` for ones that have only these `matches`; peaks are taken to have sunk alike."""
    drops = np.minimum(np.log(np.maximum(matches, 0) + np.float32(FLOOR)) - contexts[:, 0], 0)
    return contexts + drops[:, None] * np.array([1] * 6 + [0] * 3, np.float32)


class Cascade:
    """The candidates of one band in one frame, the most promising first. `effort` below 1 shortens the lists."""

    def __init__(
        self, band: Band, features: Features, peaks: Peaks, weights: Weights, effort: float, schedule: Schedule
    ) -> None:
        self.band, self.peaks, self.weights, self.schedule = band, peaks, weights, schedule
        self.match, self._backend = Matcher(band, features), features.backend
        room = features.frame.height * features.frame.width / (band.geometry.size * 2**band.geometry.level) ** 2
        room = min(room, p.VAST_ROOM * (room / p.VAST_ROOM) ** p.ROOM_EXPONENT)
        self.batch = max(p.FEWEST_PEAKS, int(p.PEAKS_PER_OBJECT * room * effort))
        self.shortlist = max(2, round(p.SHORTLIST * effort * min(p.LEAST_EFFORT + room / p.FULL_EFFORT_ROOM, 1)))
        self._focus = features.focus(band.geometry.level)
        self._sample = max(p.FEWEST_PEAKS, int(room))
        self._offsets = np.zeros(len(CONTEXT_FEATURES), np.float32)
        self.first_looks = np.zeros(0, np.float32)  # the matches of the peaks examined so far
        self.waiting: list[tuple[float, int]] = []  # their logits and numbers, the best last
        self.refused: list[Candidates] = []  # at the second gate
        self._seen: set[tuple[int, ...]] = set()

    @property
    def examined(self) -> int:
        return len(self.first_looks)

    @property
    def best_waiting(self) -> float:
        return self.waiting[-1][0] if self.waiting else -math.inf

    def judge(self, network: Network, matches: np.ndarray, peaks: Chosen) -> tuple[np.ndarray, np.ndarray]:
        """The CONTEXT_FEATURES and the logits of those peaks, from their `matches`."""
        scores = self.peaks.scores[peaks]
        return self._backend.hypotheses.judge_candidates(network.coefficients, matches, scores, self._offsets, FLOOR)

    def choices(self, peaks: Chosen, count: int) -> np.ndarray:
        visits = p.VISITED_TEMPLATES + p.VISITED_PER_CHOICE * count
        return self._backend.clusters.nearest_templates(self.peaks.points[peaks], self.band.coarse.tree, count, visits)

    def _first_look(self, peaks: Chosen) -> np.ndarray:
        choices = self.choices(peaks, p.FIRST_TEMPLATES)
        return self.match.first_look(self.peaks.positions[peaks], choices, self.peaks.scores[peaks])

    def _first_looks(self, start: int, stop: int) -> np.ndarray:
        """Neighbours go together, since they read the same pixels. Those that there is no time for match nothing."""
        if stop - start <= PEAKS_PER_TASK:
            return self._first_look(slice(start, stop))
        x, y = self.peaks.positions[start:stop].T // TASK_SIDE
        order = np.argsort(squares := y * (x.max() + 1) + x, kind="stable")
        runs = sorted(np.split(order, np.flatnonzero(np.diff(squares[order])) + 1), key=lambda run: run[0])
        matches = np.zeros(stop - start, np.float32)
        for run, found in zip(runs, self.schedule.map(lambda run: self._first_look(run + start), runs)):
            matches[run] = found
        return matches

    def examine(self) -> bool:
        """Give the next batch of peaks a first, cheap look. False if there are none left."""
        start, stop = self.examined, min(self.examined + self.batch, len(self.peaks.scores))
        if start == stop:
            return False
        matches = self._first_looks(start, stop)
        if start == 0:
            clutter, rivals = _runners_up(matches[: self._sample], p.USUAL_MATCH)
            peaks = _runners_up(self.peaks.scores[: self._sample], p.USUAL_PEAK)
            divisors = 1, clutter + FLOOR, rivals + FLOOR, 1, *peaks, 1 / self.band.geometry.size
            self._offsets[:] = [*(-math.log(value) for value in divisors), self.band.colour, self._focus]
        self.first_looks = np.concatenate([self.first_looks, matches]) if start else matches
        logits = self.judge(self.weights.first_look, matches, slice(start, stop))[1]
        self.waiting += zip(logits.tolist(), range(start, stop))
        self.waiting.sort()
        return True

    def leftovers(self, count: int) -> Candidates:
        """The best `count` of the waiting, as the first look saw them."""
        peaks = np.array([self.waiting.pop()[1] for _ in range(min(count, len(self.waiting)))], np.intp)
        choices = self.choices(peaks, p.FIRST_TEMPLATES)
        found = self.match(self.peaks.positions.take(peaks, 0), choices, choices.shape[1], 0)[1]
        contexts, logits = self.judge(self.weights.first_look, self.first_looks[peaks], peaks)
        return Candidates(self.band.lattice.starts(found), contexts, logits)

    def take(self, count: int, finds: int) -> Candidates | None:
        """Give the best `count` of the waiting a second look; those that pass both gates, if there are any.

        The odds of another object rise with the `finds` so far, so the gates fall.
        """
        gate, peaks = self.weights.first_look.gate - math.log1p(finds), list[int]()
        while len(peaks) < count and self.best_waiting > gate:
            peaks.append(self.waiting.pop()[1])
        if not peaks:
            return None
        matches, best = self._second_look(chosen := np.array(peaks))
        contexts, logits = self.judge(self.weights.second_look, matches, chosen)
        gate, order, passed = self.weights.second_look.gate - math.log1p(finds), list[int](), 0
        for logit, match, key, n in sorted(
            zip(logits.tolist(), matches.tolist(), map(tuple, best.tolist()), range(len(peaks))), reverse=True
        ):
            if match > 0 and key not in self._seen:
                self._seen.add(key)
                order.append(n)
                passed += logit > gate
        rows = np.array(order, np.intp)
        candidates = Candidates(self.band.lattice.starts(best.take(rows, 0)), contexts.take(rows, 0), logits[rows])
        if passed < len(order):
            self.refused.append(candidates.part(slice(passed, None)))
        return candidates.part(slice(passed)) if passed else None

    def _second_look(self, peaks: np.ndarray) -> tuple[np.ndarray, ...]:
        positions, choices = self.peaks.positions.take(peaks, 0), self.choices(peaks, p.LATER_TEMPLATES)
        if self.band.geometry.radius <= p.LONG_RADIUS:
            return self.match(positions, choices, p.LATER_DESCENTS, p.CLIMBS)
        # The ends of a long object miss unless the row is just right.
        choices = np.where(choices[..., None] < 0, -1, self.band.lattice.neighbours(np.maximum(choices, 0)))
        return self.match.slid(self.match(positions, choices.reshape(len(peaks), -1), p.LATER_TEMPLATES, p.CLIMBS)[1])
