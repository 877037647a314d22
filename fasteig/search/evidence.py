"""The last stage: refine a hypothesis, choose its view, and weigh all that speaks for it."""

import math
from dataclasses import dataclass

import numpy as np

from .band import Band
from .frame import Frame

State = tuple[float, float, float, float]  # x, y, scale and radians, in a band's units

# What each kind of evidence is worth, in grey and in colour, where a chance match is rarer. A total of 1 is as much as
# clutter seldom reaches.
STRUCTURE, INNER_EDGES, EDGES, PROMINENCE = (5.0, 8.5), (2.7, 5.4), (2.0, 2.0), (0.12, 0.33)


@dataclass(slots=True)
class Hypothesis:
    band: Band
    view: int
    state: State
    rarity: float  # how far the model's runners-up in this frame fall short; it scales the prominence
    evidence: float = 0.0
    gain: float = 1.0
    parts: tuple[float, ...] = ()  # structure, inner edges, edges
    likeness: np.ndarray | None = None  # of the view, then of those it was compared with
    nearness: np.ndarray | None = None  # of each patch's colour


def confidence(evidence: float) -> float:
    return evidence**2 / (1 + evidence**2)


def evidence_for(score: float) -> float:
    return math.sqrt(score / (1 - score)) if score < 1 else math.inf


def weighed(band: Band, frame: Frame, view: int, state: State, rarity: float, rounds: int = 2) -> Hypothesis:
    """Refine for `rounds`, then weigh; `likeness` covers the view and its neighbours in pose."""
    words, probes, compare = frame.words(band.level), band.edges[view], band.backend.compare
    state, found = band.backend.refine.refine(words, probes, state, band.scales, band.free_angles, rounds, 0.8)
    views = np.array([view, *band.links[view]], np.int32)
    gain, shares, nearness = compare.compare_views(words, band.colour, state, *band.patches, views)
    edges, inner = compare.edge_evidence(probes, found, gain, band.colour)
    structure, kind = float(shares[0, 0]), band.colour
    evidence = (
        STRUCTURE[kind] * structure
        + INNER_EDGES[kind] * inner
        + EDGES[kind] * edges**2
        + PROMINENCE[kind] * math.sqrt(edges * rarity)
    )
    return Hypothesis(band, view, state, rarity, evidence, gain, (structure, inner, edges), shares, nearness)


def likeness_of_all(hypothesis: Hypothesis, frame: Frame) -> np.ndarray:
    """How like the frame every view is, at the hypothesis's place."""
    band = hypothesis.band
    views = np.arange(-1, len(band.links), dtype=np.int32)
    views[0] = hypothesis.view
    shares = band.backend.compare.compare_views(frame.words(band.level), band.colour, hypothesis.state, *band.patches, views)[1]
    return shares[0, 1:] + shares[1, 1:]


def merit(hypothesis: Hypothesis) -> float:
    assert hypothesis.likeness is not None
    return hypothesis.parts[0] + float(hypothesis.likeness[1, 0]) + W * hypothesis.parts[2]

W=.5
TRIES=3
def in_best_view(hypothesis: Hypothesis, frame: Frame) -> Hypothesis:
    """Edges cannot tell the views of a round object apart; its shading and markings can."""
    band, tried = hypothesis.band, [hypothesis.view]
    if len(band.links) == 1:
        return hypothesis
    likeness = likeness_of_all(hypothesis, frame)
    for _ in range(TRIES):
        own = likeness[hypothesis.view]
        likeness[tried] = -1
        tried.append(view := int(likeness.argmax()))
        if likeness[view] < 0.9 * own:
            break
        other = weighed(band, frame, view, hypothesis.state, hypothesis.rarity)
        if merit(other) > merit(hypothesis):
            hypothesis = other
            likeness = likeness_of_all(hypothesis, frame)
        else:
            likeness[hypothesis.view] = own
    return hypothesis
