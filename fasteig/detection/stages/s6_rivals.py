"""Settle rivals for one position, two models or two angles of a nearly symmetric part, where they differ."""

import cmath
import math

import numpy as np

from fasteig.core.geometry import inverse, rescaled, similarity
from fasteig.core.pyramid import Pyramid
from fasteig.detection import parameters as p
from fasteig.detection.templates.symmetry import RAYS
from fasteig.kernels.layout import CLIMB, LIGHT_CONTRAST, LIGHT_GAIN, State

from .s4_refinement import Hypothesis, Refiner, hypotheses_of
from .s5_verification import verify

WINDOW_MARGIN = 8  # pixels at the working size, around the object


def prefers(frame: Pyramid, challenger: Hypothesis, holder: Hypothesis) -> bool:
    """Whether `challenger` explains better the pixels for which the two predict different things."""
    band, level = holder.band, max(rival.band.detailed.grid.level for rival in (challenger, holder))
    window, left, top = band.window_around(frame, *holder.final_state[:2], WINDOW_MARGIN)
    if min(window.height, window.width) >> level < 1:
        return challenger.final_logit > holder.final_logit
    seen, origin = window.packed(level), complex(left, top) * 2**band.geometry.level
    first, second = (_drawn(rival, window, origin, level) for rival in (challenger, holder))
    lights = [rival.final_light[:LIGHT_GAIN] for rival in (challenger, holder)]
    tolerance = p.DUEL_TOLERANCE * min(holder.final_light[LIGHT_CONTRAST], 1)
    vote = frame.backend.overlaps.duel(seen, first, second, lights, band.colour, tolerance)
    return vote + p.DUEL_PRIOR * (min(challenger.final_logit, p.SURE_ORDER) - min(holder.final_logit, p.SURE_ORDER)) > 0


def _drawn(rival: Hypothesis, window: Pyramid, origin: complex, level: int) -> np.ndarray:
    """Its view, in the window."""
    grid, (x, y, scale, radians) = rival.band.detailed.grid, rival.final_placement
    x, y = rescaled(x - origin.real, 0.5**level), rescaled(y - origin.imag, 0.5**level)
    zoom = scale / rival.band.geometry.nominal * 2.0 ** (grid.level - level)
    matrix = inverse(similarity((-grid.corner.real, -grid.corner.imag), x, y, zoom, radians))
    return window.backend.pixels.warp(grid.picture(rival.view), matrix[None], *window.packed(level).shape)[0]


def rotated_about(state: State, pivot: complex, radians: float) -> State:
    """`state` at another angle, with `pivot`, in the view's pixels about its centre, staying where it is."""
    x, y, scale, before = state
    shift = pivot * scale * (cmath.exp(-1j * before) - cmath.exp(-1j * radians))
    return x + shift.real, y + shift.imag, scale, radians


def settle_rotation(holder: Hypothesis, refine: Refiner) -> Hypothesis:
    """The best of the angles that the part could be mistaken in; of those that look the same, the one nearest 0."""
    band, view, state, contexts = holder.band, holder.view, holder.final_state, holder.context[None]
    geometry, grid, symmetry = band.geometry, band.detailed.grid, band.symmetries[view]
    pivot = symmetry.centre * 2.0 ** (grid.level - geometry.level)
    for radians in _rival_angles(holder, refine.frame) if symmetry.confusable.any() else ():
        table = refine(band, np.array([(view, *rotated_about(state, pivot, radians))]), contexts)
        [challenger] = hypotheses_of(band, verify(refine, band, table, [0], CLIMB))
        if challenger.final_logit > p.RIVAL_LOGIT and prefers(refine.frame, challenger, holder):
            holder = challenger
    if holder.view == view and symmetry.period is not None:
        radians = symmetry.nearest_zero(holder.final_state[3], geometry.angle_limits)
        return holder.moved_to(rotated_about(holder.final_state, pivot, radians))
    return holder


def _rival_angles(holder: Hypothesis, frame: Pyramid) -> list[float]:
    """The allowed peaks of the circular correlation between frame and view, about the view's centre of symmetry."""
    band, (x, y, scale, radians) = holder.band, holder.final_state
    grid, symmetry = band.detailed.grid, band.symmetries[holder.view]
    window, left, top = band.window_around(frame, x, y, WINDOW_MARGIN)
    x, y = (rescaled(at, 2.0 ** (band.geometry.level - grid.level)) for at in (x - left, y - top))
    points = (complex(x, y) + symmetry.points * (scale * cmath.exp(-1j * radians))).reshape(1, -1)
    planes = frame.backend.pixels.remap(window.packed(grid.level)[None], points.real.copy(), points.imag.copy())
    seen = (np.array(grid.tones, np.float32) @ planes[:3, 0]).reshape(-1, RAYS)
    correlation = np.fft.irfft((np.fft.rfft(seen) * symmetry.spectrum).sum(axis=0))
    low, high = band.geometry.angles
    angles = (radians - np.arange(RAYS) * math.tau / RAYS - low) % math.tau + low
    is_peak = (correlation > np.roll(correlation, 1)) & (correlation >= np.roll(correlation, -1))
    peaks = np.flatnonzero(is_peak & symmetry.confusable & (angles <= high))
    return angles[peaks[np.argsort(-correlation[peaks])[: p.RIVAL_ROTATIONS]]].tolist()
