"""Hypotheses against each other: which of them meet, how much support they share, and which explains the pixels."""

import numpy as np

from common cimport Picture, channel, clamp, f, fabsf, floats_out, hot, larger, smaller
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from fasteig.kernels.pixels cimport sample
from fasteig.kernels.templates cimport FOR_CELLS, scratch

from fasteig.kernels import tuning

cdef struct Tuning:
    float full_support, unknown_cost, plain_ground
    int ground_ring

cdef Tuning K = dict(vars(tuning.Overlaps))

cdef struct Duel:
    float lights[2][4]
    float ground[3]
    float plain  # 1 if a view also predicts the pixels that it leaves free, to be the ground
    float chroma, tolerance


def meetings(const double[:, ::1] discs, const double[:, ::1] others):
    """For each of `discs` (x, y, radius), the numbers of the `others` that it meets, in order; by a sweep along x."""
    if discs.shape[1] != 3 or others.shape[1] != 3:
        raise ValueError("meetings needs discs of three numbers")
    cdef Py_ssize_t[::1] order = np.asarray(others)[:, 0].argsort()
    cdef Py_ssize_t n, k, low, high, count = others.shape[0]
    cdef double x, y, reach, largest = 0
    for k in range(count):
        largest = max(largest, others[k, 2])
    results = []
    for n in range(discs.shape[0]):
        low, high, met = 0, count, []
        while low < high:
            k = (low + high) // 2
            low, high = (k + 1, high) if others[order[k], 0] < discs[n, 0] - discs[n, 2] - largest else (low, k)
        while low < count and others[order[low], 0] <= discs[n, 0] + discs[n, 2] + largest:
            k, low = order[low], low + 1
            x, y, reach = others[k, 0] - discs[n, 0], others[k, 1] - discs[n, 1], others[k, 2] + discs[n, 2]
            if x * x + y * y < reach * reach:
                met.append(k)
        met.sort()
        results.append(tuple(met))
    return results


def shared_support(const uint32_t[:, ::1] support, list others):
    """The fractions of a `support` that lie where `others` have support too, and that lie within their masks; and the
    fraction of its area that lies within them and has no support.

    Each of the others is a (support, step, start): it has the cell x + iy of the first at start + step * (x + iy).
    """
    cdef Py_ssize_t i, x, y, count = 0, size = support.shape[0] * support.shape[1]
    cdef float *own = <float *>scratch(FOR_CELLS, 12 * size * sizeof(float))
    cdef float *bare = own + size
    cdef float *cells = bare + size
    cdef float *points = cells + 2 * size
    cdef float *theirs = points + 2 * size
    cdef float *seen = theirs + 2 * size
    cdef const uint32_t[:, ::1] other
    cdef double complex step, start
    cdef Picture picture
    cdef float total = 1, area = 1, shared = 0, covered = 0, hidden = 0
    for y in range(support.shape[0]):
        for x in range(support.shape[1]):
            own[count], cells[count], cells[size + count] = channel(support[y, x], 0), x, y
            bare[count] = larger(channel(support[y, x], 3) - own[count], 0)
            area += channel(support[y, x], 3)
            count += own[count] + bare[count] > 0
    memset(theirs, 0, 2 * size * sizeof(float))
    for other, step, start in others:
        if not other.shape[0] or not other.shape[1]:
            raise ValueError("shared_support needs supports that are not empty")
        for i in range(count):
            points[i] = start.real + step.real * cells[i] - step.imag * cells[size + i]
            points[size + i] = start.imag + step.imag * cells[i] + step.real * cells[size + i]
        picture = Picture(&other[0, 0], other.shape[0], other.shape[1], True, False)
        sample(&picture, points, points + size, count, seen, size)
        for i in range(count):
            theirs[i] = larger(theirs[i], seen[i])
            theirs[size + i] = larger(theirs[size + i], seen[3 * size + i])
    for i in range(count):
        total += own[i]
        shared += own[i] * smaller(theirs[i], K.full_support)
        covered += own[i] * smaller(theirs[size + i], K.full_support)
        hidden += bare[i] * smaller(theirs[size + i], K.full_support)
    return shared / (K.full_support * total), covered / (K.full_support * total), hidden / (K.full_support * area)


cdef inline float cost(const Duel *d, float red, float green, float blue) noexcept nogil:
    # Of a difference in colour: a half at the tolerance.
    cdef float mean = (red + green + blue) * f(1.0 / 3)
    cdef float squares = mean * mean
    squares += d.chroma * ((red * red + green * green + blue * blue) * f(1.0 / 3) - squares)
    return squares / (squares + d.tolerance * d.tolerance)


cdef inline float predicted(const Duel *d, int view, uint32_t pixel, int c) noexcept nogil:
    cdef float lit = clamp(channel(pixel, c) * d.lights[view][c] + d.lights[view][3], 0, 255)
    return lit + d.plain * (f(1) - channel(pixel, 3) * f(1.0 / 255)) * (d.ground[c] - lit)


cdef hot vote(
    Duel d, const uint32_t *seen, const uint32_t *first, const uint32_t *second, Py_ssize_t count, floats_out out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float red, green, blue, other_red, other_green, other_blue, known, other_known, weight, gain
    cdef float total = 0, weights = 0, unknown = K.unknown_cost
    for i in range(count):
        red = predicted(&d, 0, first[i], 0) - channel(seen[i], 0)
        green = predicted(&d, 0, first[i], 1) - channel(seen[i], 1)
        blue = predicted(&d, 0, first[i], 2) - channel(seen[i], 2)
        other_red = predicted(&d, 1, second[i], 0) - channel(seen[i], 0)
        other_green = predicted(&d, 1, second[i], 1) - channel(seen[i], 1)
        other_blue = predicted(&d, 1, second[i], 2) - channel(seen[i], 2)
        known = larger(channel(first[i], 3) * f(1.0 / 255), d.plain)
        other_known = larger(channel(second[i], 3) * f(1.0 / 255), d.plain)
        weight = known * other_known * cost(&d, red - other_red, green - other_green, blue - other_blue)
        weight += fabsf(known - other_known)
        weight *= weight * smaller(channel(seen[i], 3), 1)
        gain = known * (unknown - cost(&d, red, green, blue))
        total += weight * (gain - other_known * (unknown - cost(&d, other_red, other_green, other_blue)))
        weights += weight
    out[0] = total / (weights + f(1))


cdef hot mark_ring(
    const uint32_t *first, const uint32_t *second, Py_ssize_t height, Py_ssize_t width, uint8_t *ring, uint8_t *wide,
) noexcept nogil:
    # The pixels near either view that neither covers.
    cdef Py_ssize_t x, y, step, reach = K.ground_ring
    for x in range(height * width):
        ring[x] = (first[x] | second[x]) >> 24 > 0
        wide[x] = 0
    for y in range(height):
        for step in range(-reach, reach + 1):
            for x in range(y * width + max(-step, 0), (y + 1) * width - max(step, 0)):
                wide[x] |= ring[x + step]
    for step in range(-reach, reach + 1):
        for x in range(max(-step, 0) * width, (height - max(step, 0)) * width):
            ring[x] |= wide[x + step * width] * 2
    for x in range(height * width):
        ring[x] = ring[x] == 2


cdef void find_ground(Duel *d, const uint32_t *seen, const uint8_t *ring, Py_ssize_t size) noexcept nogil:
    # The median colour of the ring, if most of it has that colour.
    cdef int counts[3][256]
    cdef Py_ssize_t i, c, below, total = 0, alike = 0
    memset(counts, 0, sizeof(counts))
    for i in range(size):
        if ring[i]:
            total += 1
            for c in range(3):
                counts[c][seen[i] >> 8 * c & 255] += 1
    for c in range(3):
        below = 0
        for i in range(256):
            below += counts[c][i]
            if below > total // 2:
                break
        d.ground[c] = i
    for i in range(size):
        if ring[i]:
            alike += cost(d, channel(seen[i], 0) - d.ground[0], channel(seen[i], 1) - d.ground[1],
                          channel(seen[i], 2) - d.ground[2]) < 0.5
    d.plain = alike > K.plain_ground * total


def duel(
    const uint32_t[:, ::1] seen, const uint32_t[:, ::1] first, const uint32_t[:, ::1] second, lights, bint colour,
    float tolerance,
):
    """From -1 to 1: how much better the first view explains the pixels for which the two predict different things.

    Each of the two `lights` is a gain for each channel and an offset. A difference of `tolerance` levels costs a half.
    """
    cdef Py_ssize_t height = seen.shape[0], width = seen.shape[1]
    if (not height or not width or first.shape[0] != height or second.shape[0] != height or first.shape[1] != width
            or second.shape[1] != width):
        raise ValueError("duel was given arrays that do not fit together")
    cdef Duel d
    cdef float result
    d.lights, d.chroma, d.tolerance = lights, colour, tolerance
    cdef uint8_t *ring = <uint8_t *>scratch(FOR_CELLS, 2 * height * width)
    with nogil:
        mark_ring(&first[0, 0], &second[0, 0], height, width, ring, ring + height * width)
        find_ground(&d, &seen[0, 0], ring, height * width)
        vote(d, &seen[0, 0], &first[0, 0], &second[0, 0], height * width, &result)
    return result
