"""What lies between the transforms of a sliding projection: loading tiles, and products of spectra.

Transforms see complex maps as floats (maps, rows, 2 * pitch). A frame's spectra are kept as (rows, runs, planes, 32):
16 real parts, then their 16 imaginary parts.
"""

from common cimport floats_out, hot
from libc.stdint cimport int16_t, int32_t, uint32_t
from libc.string cimport memcpy, memset

cdef enum:
    RUN = 16


cdef hot widen(const float *reals, Py_ssize_t count, floats_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[2 * i] = reals[i]
        out[2 * i + 1] = 0


def load(const float[:, :, ::1] planes, Py_ssize_t top, Py_ssize_t left, float[:, :, ::1] out):
    """Fill each map of `out` with the complex form of its plane from (top, left) on, zero outside the plane."""
    cdef Py_ssize_t plane, y, first = max(-left, 0), last = min(planes.shape[2] - left, out.shape[2] // 2)
    if planes.shape[0] != out.shape[0] or out.shape[2] == 0:
        raise ValueError("load was given arrays that do not fit together")
    with nogil:
        for plane in range(out.shape[0]):
            for y in range(out.shape[1]):
                memset(&out[plane, y, 0], 0, out.shape[2] * sizeof(float))
                if 0 <= top + y < planes.shape[1] and first < last:
                    widen(&planes[plane, top + y, left + first], last - first, &out[plane, y, 2 * first])


cdef hot split_row(const float *spectrum, Py_ssize_t runs, Py_ssize_t planes, floats_out out) noexcept nogil:
    cdef Py_ssize_t run, i
    for run in range(runs):
        for i in range(RUN):
            out[run * planes * 2 * RUN + i] = spectrum[2 * (run * RUN + i)]
            out[run * planes * 2 * RUN + RUN + i] = spectrum[2 * (run * RUN + i) + 1]


def interleave(const float[:, :, ::1] maps, float[:, :, :, ::1] out):
    """Store `maps` as the last planes of a frame's spectra."""
    cdef Py_ssize_t plane, y, runs = out.shape[1], first = out.shape[2] - maps.shape[0]
    if (maps.shape[1] != out.shape[0] or maps.shape[2] < 2 * RUN * runs or out.shape[3] != 2 * RUN or runs == 0
            or first < 0):
        raise ValueError("interleave was given arrays that do not fit together")
    with nogil:
        for y in range(out.shape[0]):
            for plane in range(maps.shape[0]):
                split_row(&maps[plane, y, 0], runs, out.shape[2], &out[y, 0, first + plane, 0])


cdef inline void multiply_row(
    const float *frame, const char *basis, bint compact, Py_ssize_t runs, Py_ssize_t planes, float scale,
    floats_out out,
) noexcept nogil:
    cdef float real[RUN]
    cdef float imaginary[RUN]
    cdef float a, b
    cdef int32_t both
    cdef Py_ssize_t run, _, i
    for run in range(runs):
        for i in range(RUN):
            real[i] = imaginary[i] = 0
        for _ in range(planes):
            for i in range(RUN):
                if compact:  # read as one word, the two parts fill whole vectors
                    memcpy(&both, basis + 4 * i, 4)
                    a = <int32_t>(<uint32_t>both << 16) >> 16
                    b = both >> 16
                else:
                    a = (<const float *>basis)[i]
                    b = (<const float *>basis)[RUN + i]
                real[i] += frame[i] * a - frame[RUN + i] * b
                imaginary[i] += frame[i] * b + frame[RUN + i] * a
            frame += 2 * RUN
            basis += (4 if compact else 8) * RUN
        for i in range(RUN):
            out[2 * (run * RUN + i)] = scale * real[i]
            out[2 * (run * RUN + i) + 1] = scale * imaginary[i]


cdef hot multiply_either(
    const float *frame, const char *basis, bint compact, Py_ssize_t runs, Py_ssize_t planes, float scale,
    floats_out out,
) noexcept nogil:
    if compact:
        multiply_row(frame, basis, True, runs, planes, scale, out)
    else:
        multiply_row(frame, basis, False, runs, planes, scale, out)


ctypedef fused stored:
    float
    int16_t


def multiply(const float[:, :, :, ::1] frame, const stored[:, :, ::1] bases, const float[::1] scales,
             float[:, :, ::1] out):
    """out[n] = scales[n] * the sum over planes of frame * bases[n], which is laid out as `frame`, with flat rows.

    16-bit bases halve the memory traffic; in them each real part is followed by its imaginary part.
    """
    cdef Py_ssize_t n, y, runs = frame.shape[1], planes = frame.shape[2]
    if (runs * planes == 0 or frame.shape[3] != 2 * RUN or bases.shape[2] != runs * planes * 2 * RUN
            or bases.shape[1] != frame.shape[0] or out.shape[1] != frame.shape[0] or out.shape[2] < 2 * RUN * runs
            or min(out.shape[0], scales.shape[0]) < bases.shape[0]):
        raise ValueError("multiply was given arrays that do not fit together")
    with nogil:
        for n in range(bases.shape[0]):
            for y in range(frame.shape[0]):
                multiply_either(&frame[y, 0, 0, 0], <const char *>&bases[n, y, 0], stored is int16_t, runs, planes,
                                scales[n], &out[n, y, 0])
