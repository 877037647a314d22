"""The stages in order. What they find does not depend on any threshold or count that the user gives."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fasteig.core.geometry import box_overlap
from fasteig.core.pyramid import Pyramid
from fasteig.kernels.layout import LIGHT_GAIN
from fasteig.kernels.records import Table
from fasteig.objects.appearance import Appearance
from fasteig.objects.match import Match

from . import parameters as p
from .schedule import Schedule
from .stages.s1_features import Features
from .stages.s2_coarse import CoarseSearch
from .stages.s3_cascade import Candidates, Cascade
from .stages.s4_refinement import Hypothesis, Refiner, hypotheses_of, placement_of
from .stages.s5_verification import verify_distinct
from .stages.s7_suppression import Winner, suppress_overlaps
from .stages.s8_pose import pose_of
from .templates.band import Band
from .weights import Weights, probability


class Proposals(NamedTuple):
    """One band's part of a search."""

    cascade: Cascade
    candidates: list[Candidates]  # that passed the cascade, shortlist by shortlist
    tables: list[Table]  # the same, refined
    passed: list[Hypothesis]  # and those of them that passed the next gate

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return [hypothesis for table in self.tables for hypothesis in hypotheses_of(self.cascade.band, table)]


class Findings(NamedTuple):
    refine: Refiner
    proposals: list[Proposals]
    verified: list[Hypothesis]
    winners: list[Winner]


class Record(NamedTuple):
    """What a match keeps of its search, so that it can be followed into the next frame."""

    band: Band
    view: int
    context: np.ndarray
    frame_light: np.ndarray
    merit: float


def features_for(bands: list[Band], frame: Pyramid) -> Features:
    level, white = min((b.geometry.level for b in bands), default=0), min((b.white for b in bands), default=0)
    return Features(frame, level, white)


def find(bands: list[Band], frame: Pyramid, weights: Weights, schedule: Schedule) -> Findings:
    features = features_for(bands, frame)
    refine = Refiner(features, features.light, weights)
    if schedule.threads > 1 and len(bands) > 1:
        for band in bands:  # once, before the threads all want them
            features.edges(band.geometry.level, band.geometry.pool)
            features.colour_bins(band.geometry.level, band.geometry.pool, band.colour)
    effort = min((p.FULL_EFFORT_MODELS / max(len(bands), 1)) ** p.EFFORT_EXPONENT, 1)

    def of_band(band: Band) -> Proposals:
        peaks = CoarseSearch(band.coarse, band.geometry, band.colour, features).peaks(schedule)
        return _propose(Cascade(band, features, peaks, weights, effort, schedule), refine, schedule)

    if schedule.deadline < math.inf:  # large sizes are searched in small pictures, so more of the range gets done
        bands = sorted(bands, key=lambda band: (-band.geometry.level, -band.geometry.nominal))
    proposals = schedule.map(of_band, bands, 0.8)
    verified = verify_distinct([hypothesis for each in proposals for hypothesis in each.passed], refine, schedule)
    return Findings(refine, proposals, verified, suppress_overlaps(verified, refine, schedule))


def _propose(cascade: Cascade, refine: Refiner, schedule: Schedule) -> Proposals:
    """Shortlist after shortlist, for as long as they hold objects."""
    proposals, finds = Proposals(cascade, [], [], []), 0
    cascade.examine()
    while True:
        new = 0
        if candidates := cascade.take(max(cascade.shortlist, min(finds, p.LONGEST_SHORTLIST)), finds):
            proposals.candidates.append(candidates)
            proposals.tables.append(table := refine(cascade.band, candidates.starts, candidates.contexts))
            for hypothesis in hypotheses_of(cascade.band, table):
                new += hypothesis.logit > 0
                if hypothesis.logit > refine.weights.working.gate:
                    proposals.passed.append(hypothesis)
        finds += new
        if schedule.late() or not (
            (finds > p.CROWDED * cascade.examined and cascade.examine())
            or (new and finds > 1)
            or cascade.best_waiting > max(p.PROMISING, cascade.weights.first_look.gate)
        ):
            return proposals


def match_of(winner: Winner, frame_light: np.ndarray) -> Match:
    best = winner.hypothesis
    appearance, pose, space = best.band.appearances[best.view], pose_of(best), best.band.model.pose_space
    if appearance.flow is not None and space and pose:
        nearest = min(appearance.pair, key=lambda view: space.distance(view, pose))
        appearance = Appearance(appearance.model, nearest, *appearance[2:])
    *gains, offset, gain, _ = light = best.light
    if abs(offset) > p.STRONG_OFFSET or max(gains) > p.STRONG_CAST * min(gains):  # masks allow for the rest
        appearance, gain = Appearance(*appearance[:-1], np.array(light[:LIGHT_GAIN], np.float32)), 1.0
    record = Record(best.band, best.view, best.context, frame_light, best.merit)
    return Match(appearance, best.final_placement, winner.score, pose, gain, record)


def _guesses(band: Band, candidates: Candidates, frame_light: np.ndarray) -> Iterator[Match]:
    """Unrefined, each with its logit for a score."""
    for (number, *state), context, logit in zip(candidates.starts.tolist(), candidates.contexts, candidates.logits):
        appearance, space = band.appearances[view := int(number)], band.model.pose_space
        pose = space.blend(appearance.pair[0], appearance.pair[1:], [0.5]) if space else None
        record = Record(band, view, context, frame_light, -math.inf)
        yield Match(appearance, placement_of(state, band.geometry), float(logit), pose, 1.0, record)


def unverified(findings: Findings, found: list[Match], endless: bool, schedule: Schedule) -> Iterator[Match]:
    """What failed a gate, clear of the matches `found` and of each other; if `endless`, then all the other peaks."""
    light, boxes = findings.refine.light, [match.appearance.box(match.placement) for match in found]
    cascades = [each.cascade for each in findings.proposals]
    gate, ceiling = findings.refine.weights.working.gate, p.UNVERIFIED
    refined = (h for each in findings.proposals for h in each.hypotheses if h.logit <= gate)
    weak = [match_of(Winner(h, h.features, h.logit), light) for h in refined]
    weak += [match for each in cascades for refused in each.refused for match in _guesses(each.band, refused, light)]
    while True:
        for match in sorted(weak, key=lambda match: -match.score):
            box = match.appearance.box(match.placement)
            if all(box_overlap(box, other) < p.DUPLICATE_OVERLAP for other in boxes):
                boxes.append(box)
                ceiling = min(ceiling, p.UNVERIFIED * probability(min(match.score, 0)))
                yield match._replace(score=ceiling)
        cascades = [cascade for cascade in cascades if cascade.waiting or cascade.examine()]
        if not endless or not cascades or schedule.late():
            return
        weak = [match for each in cascades for match in _guesses(each.band, each.leftovers(each.shortlist), light)]
