"""What lies between the transforms of a sliding projection: loading tiles, and products of spectra.

Transforms see complex maps as floats (maps, rows, 2 * pitch). A frame's spectra are kept as (rows, runs, planes, 32):
16 real parts, then their 16 imaginary parts.
"""

from common cimport f, floats_out, hot, prefetch
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasteig.kernels.templates cimport FOR_CELLS, scratch

cdef enum:
    RUN = 16
    AHEAD = 1024  # bytes of a basis


cdef hot join(const float *reals, const float *others, float other, Py_ssize_t count, floats_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[2 * i] = reals[i]
        out[2 * i + 1] = other * others[i]


def load(const float[:, :, ::1] planes, Py_ssize_t top, Py_ssize_t left, float[:, :, ::1] out):
    """Fill each map of `out` with two planes from (top, left) on, as real and imaginary parts; zero outside them."""
    cdef Py_ssize_t n, y, count = planes.shape[0], width = out.shape[2] // 2
    cdef Py_ssize_t first = max(-left, 0), last = min(planes.shape[2] - left, width)
    if (count + 1) // 2 != out.shape[0] or width == 0:
        raise ValueError("load was given arrays that do not fit together")
    for n in range(out.shape[0]):
        for y in range(out.shape[1]):
            if not (0 <= top + y < planes.shape[1] and first < last):
                memset(&out[n, y, 0], 0, 2 * width * sizeof(float))
                continue
            memset(&out[n, y, 0], 0, 2 * first * sizeof(float))
            memset(&out[n, y, 0] + 2 * last, 0, 2 * (width - last) * sizeof(float))
            join(&planes[2 * n, top + y, left + first], &planes[min(2 * n + 1, count - 1), top + y, left + first],
                 2 * n + 1 < count, last - first, &out[n, y, 2 * first])


cdef hot separate_row(
    const float *row, const float *opposite, Py_ssize_t runs, Py_ssize_t planes, float *mirrored, floats_out out,
) noexcept nogil:
    # The spectra of a map's real and imaginary parts are its even and odd parts about the origin.
    cdef Py_ssize_t _, i, width = runs * RUN
    cdef uint64_t number
    memcpy(mirrored, opposite, 8)
    for i in range(1, width):
        memcpy(&number, opposite + 2 * (width - i), 8)
        memcpy(mirrored + 2 * i, &number, 8)
    for _ in range(runs):
        for i in range(RUN):
            out[i] = f(0.5) * (row[2 * i] + mirrored[2 * i])
            out[RUN + i] = f(0.5) * (row[2 * i + 1] - mirrored[2 * i + 1])
            out[2 * RUN + i] = f(0.5) * (row[2 * i + 1] + mirrored[2 * i + 1])
            out[3 * RUN + i] = f(0.5) * (mirrored[2 * i] - row[2 * i])
        row, mirrored, out = row + 2 * RUN, mirrored + 2 * RUN, out + planes * 2 * RUN


cdef hot split_row(const float *spectrum, Py_ssize_t runs, Py_ssize_t planes, floats_out out) noexcept nogil:
    cdef Py_ssize_t run, i
    for run in range(runs):
        for i in range(RUN):
            out[run * planes * 2 * RUN + i] = spectrum[2 * (run * RUN + i)]
            out[run * planes * 2 * RUN + RUN + i] = spectrum[2 * (run * RUN + i) + 1]


def interleave(const float[:, :, ::1] maps, Py_ssize_t pairs, float[:, :, :, ::1] out):
    """Store `maps` as the last planes of a frame's spectra. The first `pairs` each hold those of two real planes."""
    cdef Py_ssize_t n, y, rows = out.shape[0], runs = out.shape[1], planes = out.shape[2]
    cdef Py_ssize_t first = planes - maps.shape[0] - pairs
    if (maps.shape[1] != rows or maps.shape[2] < 2 * RUN * runs or out.shape[3] != 2 * RUN or runs == 0 or first < 0
            or not 0 <= pairs <= maps.shape[0]):
        raise ValueError("interleave was given arrays that do not fit together")
    cdef float *mirrored = <float *>scratch(FOR_CELLS, 2 * RUN * runs * sizeof(float))
    for y in range(rows):
        for n in range(pairs):
            separate_row(&maps[n, y, 0], &maps[n, (rows - y) % rows, 0], runs, planes, mirrored,
                         &out[y, 0, first + 2 * n, 0])
        for n in range(pairs, maps.shape[0]):
            split_row(&maps[n, y, 0], runs, planes, &out[y, 0, first + pairs + n, 0])


cdef inline float part_of(const char *basis, bint compact, Py_ssize_t i, int part) noexcept nogil:
    cdef uint32_t word
    if not compact:
        return (<const float *>basis)[part * RUN + i]
    memcpy(&word, basis + 4 * i, 4)  # read as one word, the four parts fill whole vectors
    return <int32_t>(word << (24 - 8 * part)) >> 24


cdef inline void multiply_rows(
    const float *frame, const char *basis, bint compact, Py_ssize_t runs, Py_ssize_t planes, float scale,
    floats_out out, floats_out next_out,
) noexcept nogil:
    cdef float sums[4][RUN]
    cdef float a, b, c, d
    cdef Py_ssize_t run, _, i, below = runs * planes * 2 * RUN
    for run in range(runs):
        for i in range(RUN):
            sums[0][i] = sums[1][i] = sums[2][i] = sums[3][i] = 0
        for _ in range(planes):
            prefetch(basis + AHEAD)
            for i in range(RUN):
                a = part_of(basis, compact, i, 0)
                b = part_of(basis, compact, i, 1)
                c = part_of(basis, compact, i, 2)
                d = part_of(basis, compact, i, 3)
                sums[0][i] += frame[i] * a - frame[RUN + i] * b
                sums[1][i] += frame[i] * b + frame[RUN + i] * a
                sums[2][i] += frame[below + i] * c - frame[below + RUN + i] * d
                sums[3][i] += frame[below + i] * d + frame[below + RUN + i] * c
            frame += 2 * RUN
            basis += (4 if compact else 16) * RUN
        for i in range(RUN):
            out[2 * (run * RUN + i)] = scale * sums[0][i]
            out[2 * (run * RUN + i) + 1] = scale * sums[1][i]
            next_out[2 * (run * RUN + i)] = scale * sums[2][i]
            next_out[2 * (run * RUN + i) + 1] = scale * sums[3][i]


cdef hot multiply_either(
    const float *frame, const char *basis, bint compact, Py_ssize_t runs, Py_ssize_t planes, float scale,
    floats_out out, floats_out next_out,
) noexcept nogil:
    if compact:
        multiply_rows(frame, basis, True, runs, planes, scale, out, next_out)
    else:
        multiply_rows(frame, basis, False, runs, planes, scale, out, next_out)


ctypedef fused stored:
    float
    int8_t


def multiply(const float[:, :, :, ::1] frame, const stored[:, :, ::1] bases, const float[:, ::1] scales,
             float[:, :, ::1] out):
    """out[n] = the sum over planes of frame * bases[n], times scales[n], which has a factor for every two rows.

    Two rows of a basis are flattened from (runs, planes, 4, 16): real and imaginary parts of one, then of the other.
    8-bit bases, which spare memory traffic, have the last two axes swapped.
    """
    cdef Py_ssize_t n, y, runs = frame.shape[1], planes = frame.shape[2], halves = bases.shape[1]
    if (runs * planes == 0 or frame.shape[3] != 2 * RUN or bases.shape[2] != runs * planes * 4 * RUN
            or not 2 * halves == frame.shape[0] == out.shape[1] == 2 * scales.shape[1] or out.shape[2] < 2 * RUN * runs
            or min(out.shape[0], scales.shape[0]) < bases.shape[0]):
        raise ValueError("multiply was given arrays that do not fit together")
    with nogil:
        for n in range(bases.shape[0]):
            for y in range(halves):
                multiply_either(&frame[2 * y, 0, 0, 0], <const char *>&bases[n, y, 0], stored is int8_t, runs, planes,
                                scales[n, y], &out[n, 2 * y, 0], &out[n, 2 * y + 1, 0])
