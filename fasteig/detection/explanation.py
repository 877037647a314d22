"""Why the default method accepted or refused a position."""

import math

import numpy as np

from fasteig.kernels import layout as rows
from fasteig.objects.model import ObjectModel

from . import parameters as p
from .method import Account, Cell
from .pipeline import Findings
from .stages.s4_refinement import Hypothesis, Refiner, hypotheses_of
from .stages.s5_verification import verify
from .weights import probability

LEAF_LIMITS = 0.4, 0.75  # the fraction of a leaf's probes without a matching edge: accepted below, rejected above
LEAF_OFFSET, LEAF_ALIGNMENT, LEAF_STEP = 1.2, 0.85, 4  # what a matching edge keeps to
DESCENTS = 200  # templates that reach the leaves at a position that is asked about
NEAR = 0.2  # of the object's size
SHOWN = {
    "probes_edges": "edges found",
    "detail_fair": "inner detail that agrees",
    "detail_colour_loose": "colour that agrees",
    "detail_mismatch": "area that differs",
    "detail_enclosed": "of that, inside an intact outline",
}


def account_of(findings: Findings, model: ObjectModel, position: tuple[int, int] | None) -> Account:
    """At `position`, or without one at the best candidate."""
    refine, proposals = findings.refine, [each for each in findings.proposals if each.cascade.band.model is model]
    if not proposals:
        raise ValueError(f"the frame is too small to search for {model.name!r}")
    if position is None:
        hypotheses = [hypothesis for each in proposals for hypothesis in each.hypotheses]
        scored = [winner.hypothesis for winner in findings.winners if winner.hypothesis.band.model is model]
        best = scored[0] if scored else max(hypotheses, key=lambda hypothesis: hypothesis.logit, default=None)
        x, y = best.placement[:2] if best else (refine.frame.width / 2, refine.frame.height / 2)
    else:
        x, y = position

    def is_near(hypothesis: Hypothesis) -> bool:
        size = hypothesis.band.geometry.size * 2**hypothesis.band.geometry.level
        return hypothesis.band.model is model and math.dist(hypothesis.placement[:2], (x, y)) < NEAR * size

    if winner := next((winner for winner in findings.winners if is_near(winner.hypothesis)), None):
        which = "the best candidate" if position is None else "verified"
        return _account(winner.hypothesis, refine, f"{which}: score {winner.score:.2f}")
    if verified := next((each for each in findings.verified if is_near(each)), None):
        return _account(verified, refine, "verified, but a stronger detection explains the same edges")
    tried, lost = [], "NOT proposed by the coarse search"
    for cascade in (each.cascade for each in proposals):
        band, step = cascade.band, 2**cascade.band.geometry.level
        positions = np.array([[x // step, y // step]], np.int32)
        matches, found = cascade.match(
            positions, band.lattice.coarse(band.graph.own).reshape(1, -1), DESCENTS, p.CLIMBS + 1
        )
        distances = np.linalg.norm(cascade.peaks.positions - positions, axis=1)
        if len(distances) and distances.min() < NEAR * band.geometry.size:
            lost = "proposed by the coarse search, then refused by the cascade"
        context = np.zeros((1, len(rows.CONTEXT_FEATURES)), np.float32)
        if len(distances):
            context = cascade.judge(refine.weights.second_look, matches, distances.argsort()[:1])[0]
        tried += hypotheses_of(band, refine(band, band.lattice.starts(found), context))
    if near := [hypothesis for each in proposals for hypothesis in each.hypotheses if is_near(hypothesis)]:
        lost = "proposed and refined, then refused at the working size"
    best = max(tried + near, key=lambda hypothesis: hypothesis.logit)
    [verified] = hypotheses_of(best.band, verify(refine, best.band, best.table, [best.row], rows.SEARCH))
    return _account(verified, refine, f"{lost}; it would score {probability(verified.final_logit):.2f}")


def _account(verified: Hypothesis, refine: Refiner, verdict: str) -> Account:
    measured = dict(zip(rows.FINAL_FEATURES, verified.features.tolist()))
    reasons = ", ".join(f"{title} {measured[name]:.0%}" for name, title in SHOWN.items())
    light = f"gain {math.exp(measured['detail_gain']):.2f}, cast {measured['detail_cast']:.2f}"
    outcome = f"({verified.placement.x:.0f}, {verified.placement.y:.0f}), {verdict}\n{reasons}; {light}"
    return Account(_leaves(verified, refine), LEAF_LIMITS, "fraction of edges missing", outcome)


def _leaves(best: Hypothesis, refine: Refiner) -> list[Cell]:
    geometry, missing = best.band.geometry, []
    packed, limits = refine.frame.packed(geometry.level), (geometry.scale_limits, geometry.angle_limits)
    for probes in best.band.working.probes:
        found = refine.frame.backend.refine.refine(packed, probes, best.state, *limits, 0, 1)[1]
        there = np.abs(found[rows.OFFSET]) < LEAF_OFFSET
        there &= (found[rows.ALIGNMENT] > LEAF_ALIGNMENT) & (found[rows.STEP] > LEAF_STEP)
        missing.append(1 - there.reshape(rows.LEAVES, -1).mean(axis=1))
    probes, (x, y, scale, radians) = best.band.working.probes[best.view], best.placement
    points = complex(x, y) + (probes[rows.X] + 1j * probes[rows.Y]) * scale / geometry.zoom * np.exp(-1j * radians)
    cells = []
    for leaf, curve in zip(points.reshape(rows.LEAVES, -1), np.transpose(missing)):
        own = curve[best.view]
        state = "accepted" if own < LEAF_LIMITS[0] else "rejected" if own > LEAF_LIMITS[1] else "undecided"
        box = leaf.real.min(), leaf.imag.min(), leaf.real.max() + 1, leaf.imag.max() + 1
        cells.append(Cell(3, box, state, curve[: best.band.graph.own]))
    return cells
