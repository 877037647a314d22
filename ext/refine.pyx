"""Geometric refinement: find each probe's edge along its normal, then fit position, scale and angle robustly.

It is the RAPID tracker (Harris, 1990) in two dimensions: https://docs.opencv.org/4.5.2/d4/dc4/group__rapid.html
"""

import numpy as np

from common cimport Picture, aligned_float, clamp, cosf, f, fabsf, floats_out, hot, larger, sinf, smaller, sqrtf
from libc.stdint cimport uint32_t
from probes cimport (ALIGNMENT, CONTRAST, EDGE_ROWS, INNER, INNER_RED, INNER_SIDE, LEAVES, LIGHT_CONTRAST,
                     LIGHT_OFFSET, MEASURED_ROWS, NORMAL_X, NORMAL_Y, OFFSET, ON_OUTLINE, OUTER, OUTER_RED,
                     OUTER_SIDE, PER_LEAF, PROBES, SIGNED, STEP, VALID, WEIGHT, Colours, X, Y, agreement, hue_distance,
                     level_distance)

from fasteig.kernels.pixels cimport sample

from fasteig.kernels import tuning

cdef enum:
    TAPS = 9
    UNKNOWNS = 4
    MOST_SWEEPS = 100

cdef enum:  # PROBE_FEATURES of fasteig/kernels/layout.py
    EDGES, EDGES_COLOURED, EDGES_CLOSE, INNER_EDGES, INNER_CLOSE, OUTLINE, OUTLINE_CLOSE, OUTLINE_FRACTION, BEST_HALF
    BEST_QUARTER, WORST_QUARTER, FADED, FEATURES

cdef struct Fitting:
    float faint_step, own_step_weight, nearness, wrong_side, half_weight_step, shift_ridge, shape_ridge, longest_shift
    float settled

cdef struct Matching:
    float half_step, least_contrast, loose_slip, close_slip, loose_level, close_level, loose_hue, close_hue

cdef struct Laid:
    # The probes in the picture: their arms from the centre, and their normals.
    aligned_float x[PROBES]
    float y[PROBES]
    float normal_x[PROBES]
    float normal_y[PROBES]

cdef Fitting FIT = dict(vars(tuning.Refine))
cdef Matching MATCH = dict(vars(tuning.Probes))
cdef Colours COLOURS = dict(vars(tuning.Colours))


cdef hot lay(const float *probes, const double *state, Laid *laid) noexcept nogil:
    cdef float cos = cosf(state[3]), sin = sinf(state[3]), scale = state[2]
    cdef int i
    for i in range(PROBES):
        laid.x[i] = scale * (cos * probes[X * PROBES + i] + sin * probes[Y * PROBES + i])
        laid.y[i] = scale * (cos * probes[Y * PROBES + i] - sin * probes[X * PROBES + i])
        laid.normal_x[i] = cos * probes[NORMAL_X * PROBES + i] + sin * probes[NORMAL_Y * PROBES + i]
        laid.normal_y[i] = cos * probes[NORMAL_Y * PROBES + i] - sin * probes[NORMAL_X * PROBES + i]


cdef inline void sample_beside(
    Picture picture, const Laid *laid, float x, float y, const float *offsets, float along, float across,
    floats_out out,
) noexcept nogil:
    cdef float xs[PROBES]
    cdef float ys[PROBES]
    cdef int i
    for i in range(PROBES):
        xs[i] = x + laid.x[i] + (offsets[i] + along) * laid.normal_x[i] - across * laid.normal_y[i]
        ys[i] = y + laid.y[i] + (offsets[i] + along) * laid.normal_y[i] + across * laid.normal_x[i]
    sample(&picture, xs, ys, PROBES, out, PROBES)


cdef inline float step_between(const float *low, const float *high, int i) noexcept nogil:
    # Root mean square over the channels, signed as their sum is.
    cdef float red = high[i] - low[i], green = high[PROBES + i] - low[PROBES + i]
    cdef float blue = high[2 * PROBES + i] - low[2 * PROBES + i]
    cdef float size = sqrtf((red * red + green * green + blue * blue) * f(1.0 / 3))
    return -size if red + green + blue < 0 else size


cdef inline bint faces_away(const float *probes, const float *low, const float *high, int i) noexcept nogil:
    # Whether the outer side of an edge at the outline is the more like the object: it tells a line's sides apart.
    cdef const float *own = probes + INNER_RED * PROBES
    cdef float lean = 0
    cdef int c
    for c in range(3):
        lean += (high[c * PROBES + i] - low[c * PROBES + i]) * (
            f(2) * own[c * PROBES + i] - high[c * PROBES + i] - low[c * PROBES + i]
        )
    return (lean * probes[ON_OUTLINE * PROBES + i] < 0) & (probes[SIGNED * PROBES + i] >= 0)


cdef hot measure(
    Picture picture, const float *probes, const Laid *laid, float x, float y, floats_out found,
) noexcept nogil:
    # All but the colours beside each edge.
    cdef aligned_float taps[TAPS][4 * PROBES]
    cdef float steps[TAPS][PROBES]
    cdef float offsets[PROBES]
    cdef float best[PROBES]
    cdef int i, tap
    cdef float step, before, after, merit, shift, across
    cdef bint better
    for i in range(PROBES):
        offsets[i] = best[i] = found[OFFSET * PROBES + i] = found[STEP * PROBES + i] = 0
    for tap in range(TAPS):
        sample_beside(picture, laid, x, y, offsets, tap - 4, 0, taps[tap])
    for tap in range(1, TAPS - 1):
        for i in range(PROBES):
            step = step_between(taps[tap - 1], taps[tap + 1], i)
            steps[tap][i] = larger(step, 0) if probes[SIGNED * PROBES + i] > 0 else fabsf(step)
    for tap in range(2, TAPS - 2):
        for i in range(PROBES):
            step = steps[tap][i]
            before = steps[tap - 1][i]
            after = steps[tap + 1][i]
            shift = tap - 4 + f(0.5) * (after - before) / larger(f(2) * step - before - after, f(1e-3))
            merit = step + FIT.faint_step + FIT.own_step_weight * probes[CONTRAST * PROBES + i]
            merit = step / (merit * (f(1) + FIT.nearness * shift * shift))
            merit *= FIT.wrong_side if faces_away(probes, taps[tap - 1], taps[tap + 1], i) else f(1)
            better = (step >= before) & (step > after) & (merit > best[i])
            best[i] = merit if better else best[i]
            found[OFFSET * PROBES + i] = shift if better else found[OFFSET * PROBES + i]
            found[STEP * PROBES + i] = step if better else found[STEP * PROBES + i]
    for i in range(PROBES):
        offsets[i] = found[OFFSET * PROBES + i]
    sample_beside(picture, laid, x, y, offsets, 0, -1.5, taps[0])
    sample_beside(picture, laid, x, y, offsets, 0, 1.5, taps[1])
    for i in range(PROBES):
        across = step_between(taps[0], taps[1], i) * f(2.0 / 3)
        step = found[STEP * PROBES + i]
        found[ALIGNMENT * PROBES + i] = step * step / (step * step + across * across + f(1e-3))
        # An outline's normal points inward; what lies outside may belong to another object.
        found[VALID * PROBES + i] = f(1.0 / 255) * smaller(
            larger(taps[2][3 * PROBES + i], f(255) * probes[ON_OUTLINE * PROBES + i]), taps[6][3 * PROBES + i]
        )


cdef hot measure_sides(Picture picture, const Laid *laid, float x, float y, floats_out found) noexcept nogil:
    cdef aligned_float side[4 * PROBES]
    cdef int i
    sample_beside(picture, laid, x, y, found + OFFSET * PROBES, -2, 0, side)
    for i in range(3 * PROBES):
        found[INNER * PROBES + i] = side[i]
    sample_beside(picture, laid, x, y, found + OFFSET * PROBES, 2, 0, side)
    for i in range(3 * PROBES):
        found[OUTER * PROBES + i] = side[i]


cdef hot residuals(
    const float *found, const float *jacobian, const double *change, floats_out out,
) noexcept nogil:
    cdef int i, j
    for i in range(PROBES):
        out[i] = found[OFFSET * PROBES + i]
    for j in range(UNKNOWNS):
        for i in range(PROBES):
            out[i] -= <float>change[j] * jacobian[j * PROBES + i]


cdef bint is_last_round(
    Picture picture, const Laid *laid, float x, float y, const float *jacobian, const double *change,
    bint last, float *found,
) noexcept nogil:
    # If it is the `last`, or `change` is small, this completes `found` for the state after the change. The edges stay
    # where they were found, so they need not be sought again.
    cdef float rest[PROBES]
    cdef float squares = 0
    cdef int i
    residuals(found, jacobian, change, rest)
    for i in range(PROBES):
        squares += (rest[i] - found[OFFSET * PROBES + i]) * (rest[i] - found[OFFSET * PROBES + i])
    if not last and squares >= PROBES * FIT.settled * FIT.settled:
        return False
    measure_sides(picture, laid, x, y, found)
    for i in range(PROBES):
        found[OFFSET * PROBES + i] = rest[i]
    return True


cdef hot similarity_jacobian(const Laid *laid, floats_out rows) noexcept nogil:
    # Of each probe's motion along its normal, by the shift in x and y, the relative growth and the turn.
    cdef int i
    for i in range(PROBES):
        rows[i] = laid.normal_x[i]
        rows[PROBES + i] = laid.normal_y[i]
        rows[2 * PROBES + i] = laid.normal_x[i] * laid.x[i] + laid.normal_y[i] * laid.y[i]
        rows[3 * PROBES + i] = laid.normal_x[i] * laid.y[i] - laid.normal_y[i] * laid.x[i]


cdef hot weigh_and_sum(
    const float *probes, const float *found, const float *jacobian, const float *rest, float sigma,
    double *system,
) noexcept nogil:
    cdef float weights[PROBES]
    cdef float total, a
    cdef const float *other
    cdef int i, j, k
    for i in range(PROBES):
        a = found[ALIGNMENT * PROBES + i] * found[ALIGNMENT * PROBES + i]
        total = f(1) + f(0.5) / (sigma * sigma) * rest[i] * rest[i]
        weights[i] = probes[WEIGHT * PROBES + i] * found[VALID * PROBES + i] * a * a * found[STEP * PROBES + i] / (
            total * total * (found[STEP * PROBES + i] + FIT.half_weight_step)
        )
    # A leaf whose probes mostly fail is hidden, and what little it matches is chance.
    for j in range(LEAVES):
        total = 0
        for i in range(j * PER_LEAF, (j + 1) * PER_LEAF):
            total += weights[i]
        for i in range(j * PER_LEAF, (j + 1) * PER_LEAF):
            weights[i] *= total * f(1.0 / PER_LEAF)
    for j in range(UNKNOWNS):
        for k in range(j, UNKNOWNS + 1):
            total, other = 0, jacobian + k * PROBES if k < UNKNOWNS else found + OFFSET * PROBES
            for i in range(PROBES):
                total += weights[i] * jacobian[j * PROBES + i] * other[i]
            system[(UNKNOWNS + 1) * j + k] = total
            if k < UNKNOWNS:
                system[(UNKNOWNS + 1) * k + j] = total


cdef void normal_equations(
    const float *probes, const float *found, const float *jacobian, const double *change, float sigma,
    double *system,
) noexcept nogil:
    # Reweighted for the residuals after `change`. `system` has a row for each unknown, with the right-hand side last.
    cdef float rest[PROBES]
    residuals(found, jacobian, change, rest)
    weigh_and_sum(probes, found, jacobian, rest, sigma, system)


cdef void solve(const double *system, const double *low, const double *high, double *change) noexcept nogil:
    # Coordinate descent, which keeps to the bounds and leaves alone what a symmetric part does not fix.
    cdef int _, j, k
    cdef double rest, ridge, moved
    for _ in range(MOST_SWEEPS):
        moved = 0
        for j in range(4):
            rest = system[5 * j + 4]
            ridge = FIT.shift_ridge if j < 2 else FIT.shape_ridge
            for k in range(4):
                if k != j:
                    rest -= system[5 * j + k] * change[k]
            rest = min(max(rest / (system[6 * j] + ridge), low[j]), high[j])
            moved += (rest - change[j]) * (rest - change[j]) * (system[6 * j] + ridge)
            change[j] = rest
        if moved < 1e-8:
            break


cdef void refine_state(
    Picture picture, const float *probes, double *state, const double *limits, int rounds, float sigma, float *found,
) noexcept nogil:
    cdef Laid laid
    cdef double change[4]
    cdef double low[4]
    cdef double high[4]
    cdef double system[20]
    cdef aligned_float jacobian[4 * PROBES]
    cdef int done, j
    cdef bint last
    for done in range(1, max(rounds, 1) + 1):
        lay(probes, state, &laid)
        measure(picture, probes, &laid, state[0], state[1], found)
        low[:] = [-FIT.longest_shift, -FIT.longest_shift, limits[0] / state[2] - 1, limits[2] - state[3]]
        high[:] = [FIT.longest_shift, FIT.longest_shift, limits[1] / state[2] - 1, limits[3] - state[3]]
        change[:] = [0, 0, 0, 0]
        similarity_jacobian(&laid, jacobian)
        for j in range(3 if rounds else 0):
            normal_equations(probes, found, jacobian, change, sigma * (2 - f(0.5) * j), system)
            solve(system, low, high, change)
        last = is_last_round(picture, &laid, state[0], state[1], jacobian, change, done >= rounds, found)
        state[0] += change[0]
        state[1] += change[1]
        state[2] *= 1 + change[2]
        state[3] += change[3]
        if last:
            break


def refine(
    const uint32_t[:, ::1] packed, const float[:, ::1] probes, start, (double, double) scales, (double, double) angles,
    int rounds, float sigma,
):
    """Improve `start` (x, y, scale, radians) within the ranges given; `sigma` is the misfit tolerated, in pixels.

    Returns the new state and (10, 192) measurements there: the offset of each probe's edge along the normal,
    its step in grey levels, the squared cosine to the normal, validity, and the inner and outer colours.
    """
    if probes.shape[0] != EDGE_ROWS or probes.shape[1] != PROBES or min(packed.shape[0], packed.shape[1]) < 1:
        raise ValueError("refine was given arrays that do not fit together")
    measured = np.empty((MEASURED_ROWS, PROBES), np.float32)
    cdef float[:, ::1] found = measured
    cdef double state[4]
    cdef double limits[4]
    state[0], state[1], state[2], state[3] = start
    limits[:] = [scales[0], scales[1], angles[0], angles[1]]
    with nogil:
        refine_state(Picture(&packed[0, 0], packed.shape[0], packed.shape[1], False, False), &probes[0, 0], state,
                     limits, rounds, sigma, &found[0, 0])
    return (state[0], state[1], state[2], state[3]), measured


cdef inline void side_distances(
    const float *seen, const float *own, const float *counts, const float *light, float chroma,
    floats_out levels, floats_out hues,
) noexcept nogil:
    cdef int i
    cdef float red, green, blue
    for i in range(PROBES):
        red = clamp(light[0] * own[i] + light[LIGHT_OFFSET], 0, 255)
        green = clamp(light[1] * own[PROBES + i] + light[LIGHT_OFFSET], 0, 255)
        blue = clamp(light[2] * own[2 * PROBES + i] + light[LIGHT_OFFSET], 0, 255)
        levels[i] += counts[i] * level_distance(
            COLOURS, seen[i] + seen[PROBES + i] + seen[2 * PROBES + i], red + green + blue
        )
        hues[i] += counts[i] * chroma * hue_distance(
            COLOURS, seen[i], seen[PROBES + i], seen[2 * PROBES + i], red, green, blue
        )


cdef hot summarise(
    const float *probes, const float *found, const float *light, float chroma, floats_out out,
) noexcept nogil:
    cdef float levels[PROBES]
    cdef float hues[PROBES]
    cdef float matches[PROBES]
    cdef float leaves[LEAVES]
    cdef float t[FEATURES]
    cdef float whole = 0, cos2 = 0, sin2 = 0, a, x, y, weight, step, edge, loose, close, outline
    cdef float faint = MATCH.half_step * clamp(light[LIGHT_CONTRAST], MATCH.least_contrast, 1)
    cdef int i, j, rank
    for i in range(FEATURES):
        t[i] = 0
    for i in range(PROBES):
        levels[i] = hues[i] = 0
    side_distances(found + INNER * PROBES, probes + INNER_RED * PROBES, probes + INNER_SIDE * PROBES, light, chroma,
                   levels, hues)
    side_distances(found + OUTER * PROBES, probes + OUTER_RED * PROBES, probes + OUTER_SIDE * PROBES, light, chroma,
                   levels, hues)
    for i in range(PROBES):
        weight = probes[WEIGHT * PROBES + i]
        outline = probes[ON_OUTLINE * PROBES + i]
        step = found[STEP * PROBES + i]
        a = found[ALIGNMENT * PROBES + i] * found[ALIGNMENT * PROBES + i]
        a = a * a
        edge = weight * found[VALID * PROBES + i] * a * a * a * step * step / (step * step + faint * faint)
        x = found[OFFSET * PROBES + i] / MATCH.loose_slip
        y = found[OFFSET * PROBES + i] / MATCH.close_slip
        loose = edge / (f(1) + x * x)
        close = edge / (f(1) + y * y)
        matches[i] = loose * agreement(MATCH.loose_level * levels[i] + MATCH.loose_hue * hues[i])
        x = probes[NORMAL_X * PROBES + i]
        y = probes[NORMAL_Y * PROBES + i]
        whole += weight
        cos2 += matches[i] * (x * x - y * y)
        sin2 += matches[i] * f(2) * x * y
        t[EDGES] += loose
        t[EDGES_COLOURED] += matches[i]
        t[EDGES_CLOSE] += close
        t[INNER_EDGES] += (f(1) - outline) * loose
        t[INNER_CLOSE] += (f(1) - outline) * close * agreement(
            MATCH.close_level * levels[i] + MATCH.close_hue * hues[i]
        )
        t[OUTLINE] += outline * matches[i]
        t[OUTLINE_CLOSE] += outline * close
        t[OUTLINE_FRACTION] += outline * weight
        a = light[LIGHT_CONTRAST] * probes[CONTRAST * PROBES + i]
        t[FADED] += loose * larger(a - f(2) * step, 0) / (a + f(1))
    # Parallel edges do not fix a position, so they count for less.
    t[EDGES_COLOURED] = sqrtf(larger(t[EDGES_COLOURED] * t[EDGES_COLOURED] - cos2 * cos2 - sin2 * sin2, 0))
    for j in range(LEAVES):
        a = 0
        for i in range(j * PER_LEAF, (j + 1) * PER_LEAF):
            a += matches[i]
        leaves[j] = a
    for j in range(LEAVES):
        rank = 0
        for i in range(LEAVES):
            rank += (leaves[i] > leaves[j]) | ((leaves[i] == leaves[j]) & (i < j))
        t[BEST_HALF] += f(2) * leaves[j] * (rank < LEAVES // 2)
        t[BEST_QUARTER] += f(4) * leaves[j] * (rank < LEAVES // 4)
        t[WORST_QUARTER] += f(4) * leaves[j] * (rank >= LEAVES - LEAVES // 4)
    for i in range(FEATURES):
        out[i] = t[i] / larger(whole, 1)


cdef void add_probe_features(
    const float *probes, const float *found, const float *light, bint colour, float *out,
) noexcept nogil:
    summarise(probes, found, light, colour, out)
