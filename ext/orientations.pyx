"""Match many templates at every cell of a frame, by sums of bytes from planes of edge orientation.

The planes are those of LINE-2D (Hinterstoisser and others, 2012), but pooled and normalised against clutter, and
weighted by how likely the colour on each side of an edge is to be the object's.
"""

import numpy as np

from common cimport Picture, bytes_out, channel, clamp, f, fabsf, floats_out, hot, larger, shorts_out, smaller, sqrtf
from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset
from paint cimport COLOURS, bin_of

from fasteig.kernels import tuning

cdef enum:  # see fasteig/kernels/contours.py
    ORIENTATIONS = 8
    EDGE_PLANES = 1
    OUTLINE_PLANES = EDGE_PLANES + ORIENTATIONS
    PLANES = OUTLINE_PLANES + 2 * ORIENTATIONS
    TILE = 8
    CELLS = TILE * TILE
    RUN = 16
    FULL_RESPONSE = 15

cdef struct Tuning:
    float least_step, half_step, relative_step, side, neighbours, half_length, clutter, gain, unlike_inside
    float alike_outside, flat_length

cdef Tuning K = dict(vars(tuning.Orientations))


cdef hot tensor_row(const uint32_t *row, int width, floats_out energy, floats_out cos2, floats_out sin2) noexcept nogil:
    # Di Zenzo's structure tensor of Sobel's gradients, in squared levels across an edge.
    cdef const uint32_t *up = row - width
    cdef const uint32_t *down = row + width
    cdef float xx, yy, xy, dx, dy, falling, rising
    cdef int x, c
    for x in range(1, width - 1):
        xx = yy = xy = 0
        for c in range(3):
            falling = channel(down[x + 1], c) - channel(up[x - 1], c)
            rising = channel(up[x + 1], c) - channel(down[x - 1], c)
            dx = falling + rising + f(2) * (channel(row[x + 1], c) - channel(row[x - 1], c))
            dy = falling - rising + f(2) * (channel(down[x], c) - channel(up[x], c))
            xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
        energy[x] = (xx + yy) * f(1.0 / 48) if row[x] >> 24 == 255 else f(0)
        cos2[x], sin2[x] = xx - yy, f(2) * xy


cdef hot mark_ridges(
    const float *up, const float *row, const float *down, const float *cos2, int width, bytes_out marks,
) noexcept nogil:
    cdef float least = K.least_step * K.least_step
    cdef int x
    for x in range(1, width - 1):
        marks[x] = (row[x] > least) & (
            (cos2[x] > 0) & (row[x] > row[x - 1]) & (row[x] >= row[x + 1])
            | (cos2[x] <= 0) & (row[x] > up[x]) & (row[x] >= down[x])
        )


cdef inline uint32_t pixel_at(const Picture *picture, float x, float y) noexcept nogil:
    return picture.packed[
        <Py_ssize_t>clamp(y + f(0.5), 0, picture.height - 1) * picture.width
        + <int>clamp(x + f(0.5), 0, picture.width - 1)
    ]


cdef inline float angle_of(float x, float y) noexcept nogil:
    # From 0 to ORIENTATIONS, for y >= 0: an odd polynomial for the arctangent about the diagonal, to 1e-4 radians.
    cdef float t = (y - fabsf(x)) / (y + fabsf(x)), s = t * t
    t *= (f(0.999215) + s * (f(-0.321182) + s * (f(0.146277) - s * f(0.038993)))) * f(ORIENTATIONS / 3.14159265)
    return f(0.25 * ORIENTATIONS) + t if x >= 0 else f(0.75 * ORIENTATIONS) - t


def find_edgels(const uint32_t[:, ::1] packed):
    """The pixels on edges, as float32 (n, 6).

    Columns: x, y, the normal's angle from 0 to ORIENTATIONS, the length of edge times its strength from 0 to 1, and
    the colour bins ahead of the normal and behind it.
    """
    cdef int x, y, n, found, height = packed.shape[0], width = packed.shape[1]
    if min(height, width) < 3:
        return np.zeros((0, 6), np.float32)
    result = np.empty((<Py_ssize_t>height * width, 6), np.float32)
    cdef float[:, ::1] out = result
    cdef float[:, :, ::1] rows = np.zeros((3, 3, width), np.float32)
    cdef uint8_t[::1] marks = np.zeros(width, np.uint8)
    cdef int32_t[::1] columns = np.zeros(width, np.int32)
    cdef Picture picture = Picture(&packed[0, 0], height, width, False, False)
    cdef Py_ssize_t count = 0
    cdef float cos2, sin2, energy, half, across, down
    cdef uint32_t pixel
    with nogil:
        for y in range(height - 1):
            n = (y + 1) % 3
            if y < height - 2:
                tensor_row(&packed[y + 1, 0], width, &rows[n, 0, 0], &rows[n, 1, 0], &rows[n, 2, 0])
            else:
                memset(&rows[n, 0, 0], 0, width * sizeof(float))
            mark_ridges(&rows[(y + 2) % 3, 0, 0], &rows[y % 3, 0, 0], &rows[n, 0, 0], &rows[y % 3, 1, 0], width,
                        &marks[0])
            found = 0
            for x in range(1, width - 1):
                columns[found] = x
                found += marks[x]
            for n in range(found):
                x = columns[n]
                energy, cos2, sin2, pixel = rows[y % 3, 0, x], rows[y % 3, 1, x], rows[y % 3, 2, x], packed[y, x]
                half = f(0.5) * cos2 / sqrtf(cos2 * cos2 + sin2 * sin2 + f(1e-9))
                across, down = sqrtf(larger(f(0.5) + half, 0)), sqrtf(larger(f(0.5) - half, 0))
                half = K.half_step + K.relative_step * f(1.0 / 3) * (
                    channel(pixel, 0) + channel(pixel, 1) + channel(pixel, 2)
                )
                out[count, 3] = energy / ((energy + half * half) * larger(across, down))
                across = -across if sin2 < 0 else across
                out[count, 0], out[count, 1] = x, y
                out[count, 2] = angle_of(across, down)
                out[count, 4] = bin_of(pixel_at(&picture, x + K.side * across, y + K.side * down))
                out[count, 5] = bin_of(pixel_at(&picture, x - K.side * across, y - K.side * down))
                count += 1
    return result[:count]


cdef inline void splat(float *plane, Py_ssize_t pitch, const float *corners, float weight) noexcept nogil:
    plane[0] += weight * corners[0]
    plane[1] += weight * corners[1]
    plane[pitch] += weight * corners[2]
    plane[pitch + 1] += weight * corners[3]


cdef hot respond(
    const float *own, const float *before, const float *after, const float *total, int count, bytes_out out,
) noexcept nogil:
    cdef float length
    cdef int x
    for x in range(count):
        length = own[x] + K.neighbours * (before[x] + after[x])
        length = K.gain * length / (length + K.half_length + K.clutter * total[x])
        out[x] = <uint8_t><int>(FULL_RESPONSE * smaller(length, 1) + f(0.5))


cdef void finish_row(
    const float *sums, Py_ssize_t pitch, int count, int planes, uint8_t *out, Py_ssize_t plane,
) noexcept nogil:
    # `sums` has a row for each plane; in the first, the length of all the edges.
    cdef int k, first, turn
    for k in range(EDGE_PLANES, planes):
        first = EDGE_PLANES if k < OUTLINE_PLANES else OUTLINE_PLANES
        turn = ORIENTATIONS if k < OUTLINE_PLANES else 2 * ORIENTATIONS
        respond(sums + k * pitch, sums + (first + (k - first + turn - 1) % turn) * pitch,
                sums + (first + (k - first + 1) % turn) * pitch, sums, count, out + k * plane)


def response_planes(
    const float[:, ::1] edgels, const uint32_t[:, ::1] packed, const float[::1] posterior, float cell, int margin,
):
    """uint8 (planes, rows, columns): whole tiles of cells that are `cell` pixels wide, within a margin of zeros.

    The cell (0, 0) lies on the first pixel. `posterior` is that of each colour bin. Without one there are no planes
    for the outline, and the area's plane holds freedom from edges.
    """
    cdef bint painted = posterior.shape[0]
    if edgels.shape[1] != 6 or posterior.shape[0] not in (0, COLOURS) or not (cell >= 0.5 and margin >= 0
                                                                              and packed.shape[0] and packed.shape[1]):
        raise ValueError("response_planes was given arrays that do not fit together")
    cdef int rows = <int>((packed.shape[0] - 1) / cell) + 1, columns = <int>((packed.shape[1] - 1) / cell) + 1
    cdef int planes = PLANES if painted else OUTLINE_PLANES, x, y, k, side
    result = np.zeros((planes, (rows + TILE - 1) // TILE * TILE + 2 * margin,
                       (columns + TILE - 1) // TILE * TILE + 2 * margin), np.uint8)
    cdef uint8_t[:, :, ::1] out = result
    # Two rows of cells: the edgels come in reading order.
    cdef float[:, :, ::1] sums = np.zeros((2, planes, columns + 1), np.float32)
    cdef Picture picture = Picture(&packed[0, 0], packed.shape[0], packed.shape[1], False, False)
    cdef Py_ssize_t n = 0, pitch = planes * (columns + 1)
    cdef float corners[4]
    cdef float sides[2]
    cdef float u, v, turn, weight, total
    with nogil:
        for y in range(rows):
            while n < edgels.shape[0] and edgels[n, 1] / cell < y + 1:
                u, v = clamp(edgels[n, 0] / cell, 0, columns - f(0.01)), edgels[n, 1] / cell - y
                turn, weight = clamp(edgels[n, 2], 0, ORIENTATIONS - f(1e-4)), edgels[n, 3] / cell
                x, k = <int>u, <int>turn
                u, turn = u - x, turn - k
                corners[:] = [(f(1) - u) * (f(1) - v), u * (f(1) - v), (f(1) - u) * v, u * v]
                splat(&sums[0, 0, x], pitch, corners, weight)
                if painted:
                    sides[0] = posterior[<int>clamp(edgels[n, 4], 0, COLOURS - 1)]
                    sides[1] = posterior[<int>clamp(edgels[n, 5], 0, COLOURS - 1)]
                    for side in range(2):
                        total = weight * (K.unlike_inside + sides[side]) * (f(1) - K.alike_outside * sides[1 - side])
                        splat(&sums[0, OUTLINE_PLANES + k + side * ORIENTATIONS, x], pitch, corners,
                              total * (f(1) - turn))
                        splat(&sums[0, OUTLINE_PLANES + (k + 1 + side * ORIENTATIONS) % (2 * ORIENTATIONS), x], pitch,
                              corners, total * turn)
                    weight *= K.unlike_inside + smaller(sides[0], sides[1])
                splat(&sums[0, EDGE_PLANES + k, x], pitch, corners, weight * (f(1) - turn))
                splat(&sums[0, EDGE_PLANES + (k + 1) % ORIENTATIONS, x], pitch, corners, weight * turn)
                n += 1
            finish_row(&sums[0, 0, 0], columns + 1, columns, planes, &out[0, y + margin, margin],
                       out.shape[1] * out.shape[2])
            for x in range(columns):
                if painted:
                    total = 0
                    for k in range(4):
                        u, v = (x + f(0.5) * (k % 2) - f(0.25)) * cell, (y + f(0.5) * (k // 2) - f(0.25)) * cell
                        total += f(0.25) * posterior[bin_of(pixel_at(&picture, u, v))]
                else:
                    total = K.flat_length / (K.flat_length + fabsf(sums[0, 0, x]))
                if pixel_at(&picture, x * cell, y * cell) >> 24 == 255:
                    out[0, y + margin, x + margin] = <uint8_t><int>(FULL_RESPONSE * total + f(0.5))
            memcpy(&sums[0, 0, 0], &sums[1, 0, 0], pitch * sizeof(float))
            memset(&sums[1, 0, 0], 0, pitch * sizeof(float))
    return result


cdef hot match_tile(
    const uint8_t *window, const int32_t *offsets, const int16_t *scaling, int first, int count, int runs,
    shorts_out best, shorts_out which,
) noexcept nogil:
    cdef uint8_t part[CELLS]
    cdef int16_t total[CELLS]
    cdef const uint8_t *cells
    cdef int16_t score, gain, template
    cdef int n, _, k, i
    for i in range(CELLS):
        best[i], which[i] = -32768, first
    offsets += <Py_ssize_t>first * runs * RUN
    for n in range(first, first + count):
        for i in range(CELLS):
            total[i] = -scaling[2 * n]
        for _ in range(runs):
            for i in range(CELLS):
                part[i] = 0
            for k in range(RUN):
                cells = window + offsets[k]
                for i in range(CELLS):
                    part[i] += cells[i]
            for i in range(CELLS):
                total[i] += part[i]
            offsets += RUN
        gain, template = scaling[2 * n + 1], n
        for i in range(CELLS):
            score = total[i] * gain
            which[i] = template if score > best[i] else which[i]
            best[i] = score if score > best[i] else best[i]


def best_templates(
    const uint8_t[:, :, ::1] planes, const int32_t[:, ::1] tiles, const int32_t[:, ::1] offsets,
    const int16_t[:, ::1] scaling, int margin, int groups,
):
    """In each of equal `groups` of templates, the best score and its template: int16 (tiles, groups, TILE * TILE).

    `tiles` are rows and columns of their first cells. A probe at (x, y) from the corner of its template, which is
    side = 2 * margin + 1 cells wide, has the offset ((plane * side + x) * (side + TILE - 1) + y) * TILE. A score is the
    sum of the responses, less the first column of `scaling`, times the second.
    """
    cdef int side = 2 * margin + 1, tall = side + TILE - 1, count = offsets.shape[0], plane, x, y, group, size
    cdef Py_ssize_t n, length = planes.shape[0] * side * tall * TILE
    cdef const int32_t *flat = &offsets[0, 0] if count and offsets.shape[1] else NULL
    cdef uint32_t furthest = 0
    cdef bint fits = (flat != NULL and margin >= 0 and tiles.shape[1] == scaling.shape[1] == 2 and 0 < groups <= count
                      and scaling.shape[0] == count < 32768 and offsets.shape[1] % RUN == 0 and count % groups == 0)
    for n in range(count * offsets.shape[1]):
        furthest = max(furthest, <uint32_t>flat[n])
    for n in range(tiles.shape[0] * fits):
        fits &= 0 <= tiles[n, 0] <= planes.shape[1] - tall and 0 <= tiles[n, 1] <= planes.shape[2] - tall
    if not fits or furthest > length - CELLS:
        raise ValueError("best_templates was given arrays that do not fit together")
    result = np.empty((2, tiles.shape[0], groups, CELLS), np.int16)
    cdef int16_t[:, :, :, ::1] out = result
    # A copy for each shift in x, so that the cells of a tile lie together whatever the probe.
    cdef uint8_t[::1] window = np.empty(length, np.uint8)
    cdef uint8_t *to
    cdef const uint8_t *start
    cdef Py_ssize_t pitch = planes.shape[2]
    size = count // groups
    with nogil:
        for n in range(tiles.shape[0]):
            to = &window[0]
            for plane in range(planes.shape[0]):
                for x in range(side):
                    start = &planes[plane, tiles[n, 0], tiles[n, 1] + x]
                    for y in range(tall):
                        memcpy(to + y * TILE, start + y * pitch, TILE)
                    to += tall * TILE
            for group in range(groups):
                match_tile(&window[0], flat, &scaling[0, 0], group * size, size, offsets.shape[1] // RUN,
                           &out[0, n, group, 0], &out[1, n, group, 0])
    return result[0], result[1]
