"""The last stage: refine a hypothesis, choose its view, and weigh all that speaks for it."""

import math
from dataclasses import dataclass

import numpy as np

from .band import Band
from .frame import Frame

State = tuple[float, float, float, float]  # x, y, scale and radians, in a band's units

# What each kind of evidence is worth in grey and in colour, where a chance match is rarer. Clutter seldom totals 1.
STRUCTURE, INNER_EDGES, EDGES, PROMINENCE = (5.0, 8.5), (2.7, 5.4), (2.0, 2.0), (0.12, 0.33)
OTHER_VIEWS = 4


@dataclass(slots=True)
class Hypothesis:
    band: Band
    view: int
    state: State
    rarity: float  # its coarse score over what the model's runners-up reach in this frame
    evidence: float
    gain: float
    parts: tuple[float, float, float]  # the shares matched of structure, inner edges and all edges
    nearness: np.ndarray  # of each patch's colour to the view's


def confidence(evidence: float) -> float:
    return evidence**2 / (1 + evidence**2)


def evidence_for(score: float) -> float:
    return math.sqrt(score / (1 - score)) if score < 1 else math.inf


def weighed(band: Band, frame: Frame, view: int, state: State, rarity: float, rounds: int = 2) -> Hypothesis:
    """Refine for `rounds`, then weigh."""
    words, probes, compare = frame.words(band.level), band.edges[view], band.backend.compare
    state, found = band.backend.refine.refine(words, probes, state, band.scales, band.free_angles, rounds, 0.8)
    gain, shares, nearness = compare.compare_views(words, band.colour, state, *band.patches, band.views[view : view + 1])
    edges, inner = compare.edge_evidence(probes, found, gain, band.colour)
    structure, kind = shares.item(0), band.colour
    evidence = (
        STRUCTURE[kind] * structure
        + INNER_EDGES[kind] * inner
        + EDGES[kind] * edges**2
        + PROMINENCE[kind] * math.sqrt(edges * rarity)
    )
    return Hypothesis(band, view, state, rarity, evidence, gain, (structure, inner, edges), nearness)


def likeness(hypothesis: Hypothesis, frame: Frame, views: np.ndarray | list[int]) -> np.ndarray:
    """How like the frame each of `views` is, at the hypothesis's place and gain."""
    band, order = hypothesis.band, np.empty(len(views) + 1, np.int32)
    order[0], order[1:] = hypothesis.view, views
    words = frame.words(band.level)
    shares = band.backend.compare.compare_views(words, band.colour, hypothesis.state, *band.patches, order)[1]
    return shares[0, 1:] + shares[1, 1:]


def in_best_view(hypothesis: Hypothesis, frame: Frame) -> Hypothesis:
    """Edges cannot tell the views of a round object apart; its shading and markings can."""
    band, tried = hypothesis.band, [hypothesis.view]
    if len(band.views) == 1:
        return hypothesis
    alike = likeness(hypothesis, frame, band.views)
    enough = ENOUGH * alike[hypothesis.view]
    for _ in range(OTHER_VIEWS):
        alike[tried] = -1
        tried.append(view := int(alike.argmax()))
        if alike[view] < enough:
            break
        other = weighed(band, frame, view, hypothesis.state, hypothesis.rarity)
        if other.evidence > hypothesis.evidence:
            hypothesis = other
            alike = likeness(hypothesis, frame, band.views)
            enough = ENOUGH * alike[view]
    return hypothesis

ENOUGH = .85

def pose_of(hypothesis: Hypothesis, frame: Frame) -> np.ndarray | None:
    """The pose of its view, moved toward whichever neighbours the frame resembles more than their opposites."""
    band, space = hypothesis.band, hypothesis.band.model._pose_space
    if space is None:
        return None
    first, second = band.pairs[hypothesis.view]
    neighbours = band.links[hypothesis.view]
    own, *others = likeness(hypothesis, frame, [hypothesis.view, *neighbours]).tolist()
    # The peak of a tent through the neighbours, whose foot is the worst of them.
    floor = min([own, *others])
    weights = [own - floor + 1e-6, *(min(other, own) - floor for other in others)]
    views = [view for near in (hypothesis.view, *neighbours) for view in band.pairs[near]]
    return space.blend(first, views, [weight / (2 * sum(weights)) for weight in weights for _ in (first, second)])
