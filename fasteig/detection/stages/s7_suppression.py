"""Accept hypotheses strongest first, and score each against those before it.

One object so gets one name, while overlapping objects, which rest on different edges, are both kept.
"""

from typing import NamedTuple

import numpy as np

from fasteig.detection import parameters as p
from fasteig.detection.schedule import Schedule
from fasteig.detection.weights import probability
from fasteig.kernels.layout import FINAL_FEATURES, OVERLAP_FEATURES, RELATION_FEATURES

from .s4_refinement import Hypothesis, Refiner
from .s5_verification import is_duplicate, meetings_of, overlap
from .s6_rivals import prefers, settle_rotation

EXACTNESS, RELATION = FINAL_FEATURES.index("detail_photograph_exactness"), len(RELATION_FEATURES)
APART = (0.0,) * len(OVERLAP_FEATURES)


class Winner(NamedTuple):
    hypothesis: Hypothesis
    features: np.ndarray  # FINAL_FEATURES, from which it was scored
    score: float


def _strength(verified: Hypothesis) -> float:
    """Among sure hypotheses, the most exact comes first, unless another is far surer."""
    logit = verified.final_logit
    sureness = min(logit, p.SURE_ORDER) + p.SURE_WEIGHT * max(logit - p.SURE_ORDER, 0)
    return sureness + probability(logit) * float(verified.features[EXACTNESS])


def suppress_overlaps(contenders: list[Hypothesis], refine: Refiner, schedule: Schedule) -> list[Winner]:
    """The hypotheses that are not duplicates, with their scores, best first."""
    backend, contenders = refine.frame.backend, sorted(contenders, key=_strength, reverse=True)
    accepted, beaten, winners, leaders = dict[int, Hypothesis](), set[int](), [], dict[str, Hypothesis]()
    for number, (first, near) in enumerate(zip(contenders, meetings_of(contenders, backend))):
        if number in beaten:
            continue
        name, stronger = first.band.model.name, [accepted[other] for other in near if other in accepted]
        overlaps = overlap(first, stronger, backend) if stronger else APART
        if overlaps[0] > p.DUPLICATE_SUPPORT or (stronger and any(is_duplicate(first, other) for other in stronger)):
            continue
        features, leader = first.features.copy(), leaders.setdefault(name, first)
        features[-len(APART) :] = overlaps
        if leader is not first:
            lead, exactness = leader.logit - first.logit, leader.features[EXACTNESS]
            features[-RELATION : -len(APART)] = 1, min(max(lead, -4), 12), exactness - features[EXACTNESS], exactness
        logit = first.final_logit
        if stronger or leader is not first:
            logit = backend.hypotheses.logit(refine.weights.final.coefficients, features)
        winner = first
        if logit > p.RIVAL_LOGIT and not schedule.late():
            for other in near:
                if (
                    other > number
                    and other not in beaten
                    and (rival := contenders[other]).final_logit > p.RIVAL_LOGIT
                    and overlap(rival, [first], backend)[0] > p.RIVAL_SUPPORT
                    and overlap(first, [rival], backend)[0] > p.RIVAL_SUPPORT
                ):
                    beaten.add(other)
                    winner = rival if prefers(refine.frame, rival, winner) else winner
            if winner.band.geometry.rotates:
                winner = settle_rotation(winner, refine)
        accepted[number] = winner
        winners.append(Winner(winner, features, p.UNVERIFIED + (1 - p.UNVERIFIED) * probability(logit)))
    return sorted(_with_leaders_ahead(winners), key=lambda winner: -winner.score)


def _with_leaders_ahead(winners: list[Winner]) -> list[Winner]:
    """Copies vouch for each other, but a model's first winner was scored before them. So none that is both less sure
    and less exact may outscore it."""
    firsts = dict[str, int]()
    for number, (own, features, score) in enumerate(winners):
        leader = winners[first := firsts.setdefault(own.band.model.name, number)]
        if (
            score > leader.score
            and own.final_logit < leader.hypothesis.final_logit
            and features[EXACTNESS] < leader.features[EXACTNESS]
        ):
            winners[first] = leader._replace(score=score)
    return winners
