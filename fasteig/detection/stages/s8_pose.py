"""Interpolate a hypothesis's pose between its views."""

import math

from .s4_refinement import Hypothesis


def pose_of(best: Hypothesis) -> list[float] | None:
    """That of its view, moved toward the neighbours with more merit than their opposites."""
    pairs, space, merit = best.band.graph.pairs, best.band.model.pose_space, best.merit
    if space is None:
        return None
    links = zip(best.band.lattice.links[best.view].tolist(), best.link_merits)
    # The peak of a tent through the neighbours, whose foot is the worst of them.
    heights = {best.view: merit + 1e-6} | {view: min(own, merit) for view, own in links if own > -math.inf}
    foot = min(merit, *heights.values())
    total = 2 * (sum(heights.values()) - foot * len(heights))
    fractions = [(height - foot) / total for height in heights.values() for _ in range(2)]
    return space.blend(pairs[best.view][0], [own for view in heights for own in pairs[view]], fractions)
