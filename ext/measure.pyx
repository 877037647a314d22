"""From sliding projections to candidate positions: the best score on the manifold, the measure M, and peaks."""

import numpy as np

from common cimport f, floats_out, hot, larger, sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memset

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
    with nogil:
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
    cdef float *block = <float *>scratch(FOR_CELLS, (size * BLOCK + 2 * height * width + 2) * sizeof(float))
    cdef int32_t *cells = <int32_t *>(block + size * BLOCK)
    cdef int32_t *offsets = cells + height * width + 1
    cdef const float *pairs
    cdef float best[BLOCK]
    cdef Py_ssize_t y, x, pair, i, chunk, start, filled, count = 0
    with nogil:
        memset(block, 0, size * BLOCK * sizeof(float))
        for y in range(height):
            for x in range(width):
                cells[count], offsets[count] = y * width + x, y * (projections.strides[1] // 4) + 2 * x
                count += lengths[y, x] > least
        for chunk in range((count + BLOCK - 1) // BLOCK):
            start = chunk * BLOCK
            filled = min(BLOCK, count - start)
            for pair in range(size // 2):
                pairs = &projections[pair, 0, 0]
                for i in range(filled):
                    block[2 * pair * BLOCK + i] = pairs[offsets[start + i]]
                    block[(2 * pair + 1) * BLOCK + i] = pairs[offsets[start + i] + 1]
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


cdef peaks(const float[:, ::1] scores):
    # Rows and columns of the positive local maxima, in reading order.
    cdef Py_ssize_t y, x, count = 0, height = scores.shape[0], width = scores.shape[1]
    result = np.empty((2, height * width + 1), np.intp)
    cdef Py_ssize_t[:, ::1] out = result
    cdef float[:, ::1] rows = np.zeros((4, width + 2), np.float32)
    with nogil:
        for y in range(-1, height):
            for x in range(width):
                rows[(y + 1) % 3, x + 1] = larger(scores[y + 1, x], 0) if y + 1 < height else 0
            if y >= 0:
                mark_peaks(&rows[(y + 2) % 3, 0], &rows[y % 3, 0], &rows[(y + 1) % 3, 0], width, &rows[3, 0])
                for x in range(width):
                    out[0, count] = y
                    out[1, count] = x
                    count += rows[3, x] > 0
    return result[:, :count]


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
    cdef Py_ssize_t[:, :] found = peaks(scores)
    cdef Py_ssize_t i, k, x, y
    losses = np.empty(found.shape[1], np.float32)
    cdef float[::1] values = losses
    for i in range(found.shape[1]):
        values[i] = -scores[found[0, i], found[1, i]]
    cdef Py_ssize_t[::1] order = losses.argsort(kind="stable")
    count = min(count, found.shape[1])
    size = 2 * projections.shape[0]
    result = np.empty(count, np.float32), np.empty((count, 2), np.int32), np.empty((count, size), np.float32)
    cdef float[::1] best = result[0]
    cdef int32_t[:, ::1] positions = result[1]
    cdef float[:, ::1] coefficients = result[2]
    for i in range(count):
        y = found[0, order[i]]
        x = found[1, order[i]]
        best[i] = scores[y, x]
        positions[i, 0] = left + x
        positions[i, 1] = top + y
        for k in range(coefficients.shape[1]):
            coefficients[i, k] = projections[k // 2, y, 2 * x + k % 2]
    return result
