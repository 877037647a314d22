"""The last stage: refine a hypothesis, choose its view, and weigh all that speaks for it."""

import math
from dataclasses import dataclass
from operator import mul

import numpy as np

from .band import Band
from .frame import Frame

State = tuple[float, float, float, float]  # x, y, scale and radians, in a band's units

# What each kind of evidence is worth in grey and in colour. Clutter seldom totals 1.
WORTH = {
    "structure": (5.0, 5.0),  # the share of the view's detail that the frame repeats, under one light
    "shaded structure": (2.2, 1.5),  # the same under any shading
    "inner edges": (3.5, 5.3),  # the share of the probes that lie inside and match closely
    "edges": (2.8, 2.0),  # the square of the share that match loosely
    "prominence": (0.05, 0.33),  # how far it stands out from the model's runners-up in this frame
}
_WORTHS = tuple(zip(*WORTH.values()))
OTHER_VIEWS, CLOSE_ENOUGH = 4, 0.85  # how many rivals of a view are refined, and how like the frame they must be


@dataclass(slots=True)
class Hypothesis:
    band: Band
    view: int
    state: State
    rarity: float  # its coarse score over what the model's runners-up reach in this frame
    evidence: float
    gain: float
    parts: tuple[float, ...]  # in the order of WORTH
    nearness: np.ndarray  # of each patch's colour to the view's
    likeness: dict[int, float] | None = None  # of other views in this place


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
    parts = shares.item(0), shares.item(2), inner, edges**2, math.sqrt(edges * rarity)
    return Hypothesis(band, view, state, rarity, sum(map(mul, _WORTHS[band.colour], parts)), gain, parts, nearness)


def terms(hypothesis: Hypothesis) -> dict[str, float]:
    """What its evidence is made of."""
    return dict(zip(WORTH, map(mul, _WORTHS[hypothesis.band.colour], hypothesis.parts)))


def likeness(hypothesis: Hypothesis, frame: Frame, views: list[int]) -> dict[int, float]:
    """How like the frame each of `views` is, at the hypothesis's place and gain."""
    band, views = hypothesis.band, [hypothesis.view, *(view for view in views if view != hypothesis.view)]
    if len(views) == 1:
        return {hypothesis.view: 1.0}
    order = np.array(views, np.int32)
    words = frame.words(band.level)
    shares = band.backend.compare.compare_views(words, band.colour, hypothesis.state, *band.patches, order)[1]
    return {view: structure + alike for view, structure, alike in zip(views, *shares[:2].tolist())}


def in_best_view(hypothesis: Hypothesis, frame: Frame) -> Hypothesis:
    """Edges cannot tell the views of a round object apart; its shading and markings can."""
    band, tried = hypothesis.band, {hypothesis.view}
    ranking: list[tuple[float, int]] = []
    for attempt in range(OTHER_VIEWS):
        if hypothesis.likeness is None:
            views = band.lookalikes[hypothesis.view]
            if attempt:  # the first comparison has ruled out most of them
                views = [*{hypothesis.view, *band.links[hypothesis.view], *(view for _, view in ranking[-8:])}]
            hypothesis.likeness = likeness(hypothesis, frame, views)
            ranking = sorted((alike, view) for view, alike in hypothesis.likeness.items() if view not in tried)
        if not ranking or ranking[-1][0] < CLOSE_ENOUGH * hypothesis.likeness[hypothesis.view]:
            break
        tried.add(view := ranking.pop()[1])
        other = weighed(band, frame, view, hypothesis.state, hypothesis.rarity)
        if other.evidence > hypothesis.evidence:
            hypothesis = other
    return hypothesis


def pose_of(hypothesis: Hypothesis, frame: Frame) -> list[float] | None:
    """The pose of its view, moved toward whichever neighbours the frame resembles more than their opposites."""
    band, space = hypothesis.band, hypothesis.band.model._pose_space
    if space is None:
        return None
    first, second = band.pairs[hypothesis.view]
    neighbours = band.links[hypothesis.view]
    alike = hypothesis.likeness or likeness(hypothesis, frame, neighbours)
    own, others = alike[hypothesis.view], [alike[view] for view in neighbours]
    # The peak of a tent through the neighbours, whose foot is the worst of them.
    floor = min([own, *others])
    weights = [own - floor + 1e-6, *(min(other, own) - floor for other in others)]
    views = [view for near in (hypothesis.view, *neighbours) for view in band.pairs[near]]
    return space.blend(first, views, [weight / (2 * sum(weights)) for weight in weights for _ in (first, second)])
