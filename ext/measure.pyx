"""From sliding projections to candidate positions: the best score on the manifold, the measure M, and peaks."""

import numpy as np

from common cimport f, floats_out, hot, larger, sqrtf
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasteig.kernels.templates cimport FOR_CELLS, scratch

cdef enum:
    BLOCK = 32


cdef hot add_row(const float *pairs, Py_ssize_t width, floats_out out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        out[x] += pairs[2 * x] * pairs[2 * x] + pairs[2 * x + 1] * pairs[2 * x + 1]


cdef hot add_up(const float *values, Py_ssize_t count, floats_out total) noexcept nogil:
    cdef Py_ssize_t i
    cdef float row = 0
    for i in range(count):
        row += values[i]
    total[0] += row


def add_squares(const float[:, :, :] projections, float[:, :] out):
    """Add to `out` (h, w) the squares of (pairs, h, 2 * w) projections, two to a complex number; returns its mean."""
    cdef Py_ssize_t pair, y, height = out.shape[0], width = out.shape[1]
    cdef float total = 0
    if (height * width == 0 or projections.shape[1] != height or projections.shape[2] != 2 * width
            or projections.strides[2] != sizeof(float) or (width > 1 and out.strides[1] != sizeof(float))):
        raise ValueError("add_squares was given arrays that do not fit together")
    for y in range(height):
        for pair in range(projections.shape[0]):
            add_row(&projections[pair, y, 0], width, &out[y, 0])
        add_up(&out[y, 0], width, &total)
    return total / (height * width)


cdef hot best_of_block(
    const float *block, const float *manifold, Py_ssize_t templates, Py_ssize_t size, floats_out best,
) noexcept nogil:
    # Three templates at a time fill the registers of AVX2 and NEON.
    cdef float first[BLOCK]
    cdef float second[BLOCK]
    cdef float third[BLOCK]
    cdef Py_ssize_t group, k, i
    cdef const float *a
    cdef const float *b
    cdef const float *c
    for i in range(BLOCK):
        best[i] = 0
    for group in range((templates + 2) // 3):
        a = manifold + 3 * group * size
        b = manifold + min(3 * group + 1, templates - 1) * size
        c = manifold + min(3 * group + 2, templates - 1) * size
        for i in range(BLOCK):
            first[i] = second[i] = third[i] = 0
        for k in range(size):
            for i in range(BLOCK):
                first[i] += a[k] * block[k * BLOCK + i]
                second[i] += b[k] * block[k * BLOCK + i]
                third[i] += c[k] * block[k * BLOCK + i]
        for i in range(BLOCK):
            best[i] = larger(larger(best[i], first[i]), larger(second[i], third[i]))


cdef hot list_above(const float *values, int count, float least, int32_t *out, int *listed) noexcept nogil:
    # The numbers of the values above `least`; `out` has room for one more. Most of a screen has none.
    cdef int run, i, above, done = 0
    for run in range((count + BLOCK - 1) // BLOCK):
        above = (run + 1) * BLOCK > count
        if not above:
            for i in range(BLOCK):
                above += values[<Py_ssize_t>run * BLOCK + i] > least
        for i in range(run * BLOCK, min((run + 1) * BLOCK, count) if above else 0):
            out[done] = i
            done += values[i] > least
    listed[0] = done


def manifold_scores(
    const float[:, :, :] projections, const float[:, ::1] lengths, float least, const float[:, ::1] manifold,
):
    """The best product with any row of `manifold`, where the squared length exceeds `least`; else 0."""
    cdef Py_ssize_t height = lengths.shape[0], width = lengths.shape[1], size = manifold.shape[1]
    if (size != 2 * projections.shape[0] or projections.shape[1] != height or projections.shape[2] != 2 * width
            or size * manifold.shape[0] * height * width == 0 or projections.strides[2] != sizeof(float)):
        raise ValueError("manifold_scores was given arrays that do not fit together")
    result = np.zeros((height, width), np.float32)
    cdef float[:, ::1] out = result
    cdef float *block = <float *>scratch(FOR_CELLS, (size * BLOCK + height * width + 1) * sizeof(float))
    cdef int32_t *cells = <int32_t *>(block + size * BLOCK)
    cdef int32_t offsets[BLOCK]
    cdef const float *pairs
    cdef float best[BLOCK]
    cdef Py_ssize_t pair, i, chunk, start, filled, row = 0
    cdef int count
    with nogil:
        memset(block, 0, size * BLOCK * sizeof(float))
        list_above(&lengths[0, 0], height * width, least, cells, &count)
        for chunk in range((count + BLOCK - 1) // BLOCK):
            start = chunk * BLOCK
            filled = min(BLOCK, count - start)
            for i in range(filled):
                while cells[start + i] >= (row + 1) * width:
                    row += 1
                offsets[i] = row * (projections.strides[1] // 4) + 2 * (cells[start + i] - row * width)
            for pair in range(size // 2):
                pairs = &projections[pair, 0, 0]
                for i in range(filled):
                    block[2 * pair * BLOCK + i] = pairs[offsets[i]]
                    block[(2 * pair + 1) * BLOCK + i] = pairs[offsets[i] + 1]
            best_of_block(block, &manifold[0, 0], manifold.shape[0], size, best)
            for i in range(filled):
                (&out[0, 0])[cells[start + i]] = best[i]
    return result


cdef hot mark_peaks(
    const float *up, const float *row, const float *down, Py_ssize_t width, floats_out marks,
) noexcept nogil:
    # Only four neighbours count, so that a hidden object keeps its peak beside a higher one. Of equal neighbours, the
    # first in reading order is the peak.
    cdef Py_ssize_t x
    cdef float before, after
    for x in range(width):
        before = larger(up[x + 1], row[x])
        after = larger(down[x + 1], row[x + 2])
        marks[x] = row[x + 1] if (row[x + 1] > before) & (row[x + 1] >= after) else f(0)


cdef ranked_peaks(const float[:, ::1] scores):
    # The positive local maxima, best first. A key holds the inverted bits of the score, then the position in rows that
    # are one longer: a zero between them serves both ends.
    cdef Py_ssize_t y, n, height = scores.shape[0], pitch = scores.shape[1] + 1, size = height * pitch
    cdef float *padded = <float *>scratch(FOR_CELLS, (2 * size + 2 * pitch + 2) * sizeof(float))
    cdef float *marks = padded + size + 2 * pitch + 2
    cdef int32_t *found = <int32_t *>padded
    cdef int count
    memset(padded, 0, (size + 2 * pitch + 2) * sizeof(float))
    for y in range(height if pitch > 1 else 0):
        memcpy(padded + (y + 1) * pitch + 1, &scores[y, 0], (pitch - 1) * sizeof(float))
    mark_peaks(padded, padded + pitch, padded + 2 * pitch, size, marks)
    list_above(marks, size, 0, found, &count)
    result = np.empty(count, np.uint64)
    cdef uint64_t[::1] keys = result
    cdef uint32_t bits
    for n in range(count):
        memcpy(&bits, marks + found[n], 4)
        keys[n] = <uint64_t>~bits << 32 | found[n]
    result.sort()
    return result


cdef hot roots(const float *squares, Py_ssize_t count, floats_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = sqrtf(squares[i])


cdef hot measure_row(
    const float *length, const float *energy, Py_ssize_t width, float rho, float flat,
    floats_out m1, floats_out m2, floats_out gated,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float across, along
    for x in range(width):
        across = length[x - 1] + length[x + 1] - f(2) * length[x]
        along = length[x - width - 2] + length[x + width + 2] - f(2) * length[x]
        m1[x] = (length[x] if energy[x] > flat else f(0)) / sqrtf(larger(energy[x], flat))
        m2[x] = sqrtf(across * across + along * along)
        gated[x] = m2[x] if (m1[x] >= rho) & (energy[x] > flat) else f(0)


def measures(const float[:, ::1] squares, const float[:, ::1] energy, float rho, float flat):
    """m1, m2 and M as (3, h, w), from squared projection lengths with a rim of one pixel, (h + 2, w + 2)."""
    cdef Py_ssize_t y, height = energy.shape[0], width = energy.shape[1]
    if squares.shape[0] != height + 2 or squares.shape[1] != width + 2 or width == 0 or flat <= 0:
        raise ValueError("measures was given arrays that do not fit together")
    result = np.empty((3, height, width), np.float32)
    cdef float[:, :, ::1] out = result
    cdef float[:, ::1] lengths = np.empty((height + 2, width + 2), np.float32)
    with nogil:
        roots(&squares[0, 0], (height + 2) * (width + 2), &lengths[0, 0])
        for y in range(height):
            measure_row(&lengths[y + 1, 1], &energy[y, 0], width, rho, flat, &out[0, y, 0], &out[1, y, 0],
                        &out[2, y, 0])
    return result


def best_peaks(const float[:, ::1] scores, const float[:, :, :] projections, Py_ssize_t count, int left, int top):
    """The `count` highest peaks, best first: their scores, their (left + x, top + y), and their projections."""
    if projections.shape[1] != scores.shape[0] or projections.shape[2] != 2 * scores.shape[1]:
        raise ValueError("best_peaks was given arrays that do not fit together")
    cdef const uint64_t[::1] keys = ranked_peaks(scores)
    cdef uint32_t x, y, pitch = scores.shape[1] + 1
    cdef Py_ssize_t i, k
    count = min(count, keys.shape[0])
    size = 2 * projections.shape[0]
    result = np.empty(count, np.float32), np.empty((count, 2), np.int32), np.empty((count, size), np.float32)
    cdef float[::1] best = result[0]
    cdef int32_t[:, ::1] positions = result[1]
    cdef float[:, ::1] coefficients = result[2]
    for i in range(count):
        y, x = <uint32_t>keys[i] // pitch, <uint32_t>keys[i] % pitch
        best[i] = scores[y, x]
        positions[i, 0] = left + <int>x
        positions[i, 1] = top + <int>y
        for k in range(coefficients.shape[1]):
            coefficients[i, k] = projections[k // 2, y, 2 * x + k % 2]
    return result
