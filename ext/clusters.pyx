"""The templates nearest to a point of the eigenspace, sought only in the nearest clusters: an inverted file."""

import numpy as np

from common cimport floats_out, hot, keep_scalar
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from fasteig.kernels.templates cimport FOR_CHOICES, scratch

cdef enum:
    BLOCK = 16


cdef hot products(
    const float *point, Py_ssize_t size, const float *blocks, Py_ssize_t count, floats_out out,
) noexcept nogil:
    # Two sums, so that each addition need not wait for the last.
    cdef float even[BLOCK]
    cdef float odd[BLOCK]
    cdef Py_ssize_t block, k, i
    for block in range(count):
        for i in range(BLOCK):
            even[i] = odd[i] = 0
        for k in range(size // 2):
            keep_scalar()
            for i in range(BLOCK):
                even[i] += point[2 * k] * blocks[i]
                odd[i] += point[2 * k + 1] * blocks[BLOCK + i]
            blocks += 2 * BLOCK
        for i in range(BLOCK):
            out[block * BLOCK + i] = even[i] + odd[i]


cdef inline Py_ssize_t take_nearest(float *values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t n, best = 0
    cdef float largest = values[0]
    for n in range(count):
        if values[n] > largest:
            best, largest = n, values[n]
    values[best] = -INFINITY
    return best


def nearest_templates(const float[:, ::1] points, tree, Py_ssize_t count, Py_ssize_t visits):
    """For each of `points` (n, k), the labels of the `count` members with the largest product, or -1 for want of them.

    Clusters are opened, nearest first, until they have held room for `visits` members.
    """
    cdef const float[:, :, ::1] centres = tree[0], members = tree[2]
    cdef const int32_t[::1] starts = tree[1]
    cdef const int32_t[:, ::1] labels = tree[3]
    cdef Py_ssize_t _, row, n, at, cluster, seen, size = points.shape[1], clusters = starts.shape[0] - 1
    cdef bint fits = (
        size % 2 == 0 and size > 0 and count > 0 and 0 < clusters <= centres.shape[0] * BLOCK
        and centres.shape[1] == members.shape[1] == size and labels.shape[0] == members.shape[0]
        and centres.shape[2] == members.shape[2] == labels.shape[1] == BLOCK
    )
    for n in range(clusters * fits):
        fits &= 0 <= starts[n] < starts[n + 1] <= members.shape[0]
    if not fits:
        raise ValueError("nearest_templates was given arrays that do not fit together")
    result = np.empty((points.shape[0], count), np.int32)
    cdef int32_t[:, ::1] out = result
    cdef float *nearness = <float *>scratch(FOR_CHOICES, 4 * (BLOCK * (centres.shape[0] + members.shape[0]) + count))
    cdef float *sums = nearness + BLOCK * centres.shape[0]
    cdef float *kept = sums + BLOCK * members.shape[0]
    cdef const int32_t *own
    for row in range(points.shape[0]):
        products(&points[row, 0], size, &centres[0, 0, 0], centres.shape[0], nearness)
        for n in range(count):
            kept[n], out[row, n] = -INFINITY, -1
        seen = 0
        for _ in range(clusters):
            cluster = take_nearest(nearness, clusters)
            own = &labels[starts[cluster], 0]
            products(&points[row, 0], size, &members[starts[cluster], 0, 0], starts[cluster + 1] - starts[cluster],
                     sums)
            for n in range(BLOCK * (starts[cluster + 1] - starts[cluster])):
                if sums[n] > kept[count - 1] and own[n] >= 0:
                    at = count - 1
                    while at > 0 and sums[n] > kept[at - 1]:
                        kept[at], out[row, at] = kept[at - 1], out[row, at - 1]
                        at -= 1
                    kept[at], out[row, at] = sums[n], own[n]
            seen += BLOCK * (starts[cluster + 1] - starts[cluster])
            if seen >= visits:
                break
    return result
