"""Run a job, and record what each stage saw of each hypothesis, with whether it was right."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np
from jobs import Job, Truth

import fasteig
from fasteig.core.geometry import box_overlap, inverse, moved
from fasteig.detection.pipeline import Findings, match_of
from fasteig.detection.schedule import Schedule
from fasteig.detection.stages.s4_refinement import Hypothesis, hypotheses_of, placement_of
from fasteig.detection.stages.s5_verification import is_duplicate
from fasteig.detection.templates.band import Band
from fasteig.detection.weights import Weights
from fasteig.kernels.layout import APPEARANCE, WORKING
from fasteig.objects.appearance import Placement

RIGHT, WRONG, UNJUDGED = 1, 0, -1
OPENING = 2.0  # logits by which the gates are lowered, so that the fit sees both sides of each
KEPT_PEAKS = 12  # wrong ones in a frame, besides as many chosen at random

Row = tuple[np.ndarray, int, int, float]  # features, label, the truth's number or -1, and the weight


class Judge:
    """The truths of one frame, for one band."""

    def __init__(self, band: Band, truths: list[Truth], lenient: bool) -> None:
        self.band, self.truths, self.slack = band, truths, 2 if lenient else 1
        model = band.model
        own = moved(inverse(model.crops[0]), model.centres[0])
        centres = [
            moved(t.transform, own) if t.box is None else np.reshape(t.box, (2, 2)).mean(0) - 0.5 for t in truths
        ]
        others = np.array([truth.name != model.name for truth in truths], bool)
        self.centres = np.reshape(centres, (-1, 2)) + 1e9 * others[:, None]

    def _label(self, number: int) -> tuple[int, int]:
        return (RIGHT if self.truths[number].judged else UNJUDGED), number

    def peaks(self, positions: np.ndarray) -> np.ndarray:
        """The number of the truth at each position of the band's level, or -1."""
        geometry = self.band.geometry
        if not self.truths:
            return np.full(len(positions), -1)
        distances = np.linalg.norm((positions[:, None] + 0.5) * 2**geometry.level - 0.5 - self.centres, axis=2)
        reach = [(0.25 if truth.least_overlap < 0.7 else 0.08) * geometry.size + 3 for truth in self.truths]
        return np.where((distances / 2**geometry.level < reach).any(axis=1), distances.argmin(axis=1), -1)

    def __call__(self, view: int, placement: Placement) -> tuple[int, int]:
        distances, unsure = np.linalg.norm(self.centres - placement[:2], axis=1), False
        sizes, box = self.band.model.sizes[0] * placement.scale, self.band.appearances[view].box(placement)
        for number in np.argsort(distances)[:3].tolist():
            truth, distance = self.truths[number], distances[number]
            if distance > 1e8:
                break
            if truth.box is not None:
                if (overlap := box_overlap(box, truth.box)) >= truth.least_overlap:
                    return self._label(number)
                unsure |= overlap >= truth.least_overlap - 0.08
                continue
            cos, sin = truth.transform[0, :2]
            turn = abs(math.remainder(placement.radians - math.atan2(sin, cos), math.tau))
            if turn > 0.2:  # the part may be symmetric
                unsure |= distance < 0.2 * sizes.max()
            elif distance < self.slack * max(2.5, 0.06 * math.sqrt(sizes.prod())):
                if abs(math.log(placement.scale / math.hypot(cos, sin))) < 0.1 * self.slack:
                    return self._label(number)
                unsure = True
        return UNJUDGED if unsure else WRONG, -1

    def error(self, hypothesis: Hypothesis, truth: Truth) -> float:
        """How far off a view is: in degrees of pose, or without poses in hundredths of IoU."""
        space, pair = self.band.model.pose_space, self.band.graph.pairs[hypothesis.view]
        if truth.pose is None or space is None:
            return 50 * (1 - box_overlap(self.band.appearances[hypothesis.view].box(hypothesis.placement), truth.box))
        return abs(math.remainder(space.blend(pair[0], pair[1:], [0.5])[0] - truth.pose, 360))


def tried_views(findings: Findings, winner: Hypothesis) -> list[Hypothesis]:
    """Those of the search from the strongest hypothesis near `winner`."""
    refine, band = findings.refine, winner.band
    passed = [h for each in findings.proposals for h in each.passed if h.band is band]
    start = max(passed, key=lambda h: (is_duplicate(h, winner), h.logit))
    start = start if is_duplicate(start, winner) else winner
    codes = refine.features.edges(band.geometry.level, band.geometry.pool)[0]
    given = band.bound, refine.frame, refine.light, refine.networks, codes, start.table, start.row
    return hypotheses_of(band, refine.frame.backend.viewpoint.tried_views(*given))


def examples_of(findings: Findings, truths: list[Truth], lenient: bool, rng: np.random.Generator) -> dict[str, list]:
    rows: dict[str, list[Row]] = defaultdict(list)
    judges = {each.cascade.band: Judge(each.cascade.band, truths, lenient) for each in findings.proposals}
    for proposals in findings.proposals:
        cascade = proposals.cascade
        judge, peaks = judges[cascade.band], slice(0, cascade.examined)
        contexts, logits = cascade.judge(cascade.weights.first_look, cascade.first_looks, peaks)
        numbers, order = judge.peaks(cascade.peaks.positions[peaks]), np.argsort(-logits)
        wrong, firsts = order[numbers[order] < 0], np.unique(numbers[order], return_index=True)[1]
        rows["first_look"] += [
            (contexts[n], RIGHT if truths[numbers[n]].judged else UNJUDGED, numbers[n], 1)
            for n in order[firsts]
            if numbers[n] >= 0
        ]
        rest = rng.permutation(wrong[KEPT_PEAKS:])
        rows["first_look"] += [(contexts[n], WRONG, -1, 1) for n in wrong[:KEPT_PEAKS]]
        rows["first_look"] += [(contexts[n], WRONG, -1, max(len(rest) / KEPT_PEAKS, 1)) for n in rest[:KEPT_PEAKS]]
        for starts, contexts, _ in proposals.candidates + cascade.refused:
            for (view, *state), context in zip(starts.tolist(), contexts):
                rows["second_look"].append((context, *judge(int(view), placement_of(state, cascade.band.geometry)), 1))
        rows["working"] += [(h.features[:WORKING], *judge(h.view, h.placement), 1) for h in proposals.hypotheses]
    found = set()
    for winner in findings.winners:
        verified, judge = winner.hypothesis, judges[winner.hypothesis.band]
        label, number = judge(verified.view, verified.final_placement)
        if label == RIGHT and number in found:
            label, number = WRONG, -1
        found.add(number)
        rows["final"].append((winner.features, label, number, 1))
        error = math.nan
        if label == RIGHT and truths[number].box is not None:
            tried = [(judge.error(h, truths[number]), h.features[:APPEARANCE]) for h in tried_views(findings, verified)]
            pairs = [(a, b) for a, b in combinations(sorted(tried, key=lambda pair: pair[0]), 2) if a[0] + 2 < b[0]]
            rows["merit"] += [(np.stack([a[1], b[1]]), RIGHT, number, 1 / (1 + a[0] / 10)) for a, b in pairs[:12]]
            if truths[number].pose is not None and (pose := match_of(winner, findings.refine.light).pose):
                error = abs(math.remainder(pose[0] - truths[number].pose, 360))
        rows["outcomes"].append((np.array([winner.score, error]), label, number, 1))
    return rows


def run(job: Job, weights: Weights) -> list[dict[str, list]]:
    """Each frame's examples; none if the product refuses to learn the job's object."""
    try:
        searcher = fasteig.Detector([fasteig.train(**model) for model in job.models], threads=1, **job.search).searcher
    except ValueError:
        return [{} for _ in job.frames]
    searcher.method.weights, rng, lenient = weights, np.random.default_rng(0), job.search.get("match") == "similar"
    return [
        examples_of(searcher.method.find(searcher.read(frame), Schedule()), truths, lenient, rng)
        for frame, truths in job.frames
    ]
