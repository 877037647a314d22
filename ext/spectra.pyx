"""Products of spectra: the step between the two transforms of a sliding projection."""

from common cimport floats_out, hot
from libc.stdint cimport int16_t
from libc.string cimport memset

ctypedef fused stored:
    float
    int16_t

cdef enum:
    RUN = 16


cdef inline void multiply_row(
    const float *frame, const stored *basis, Py_ssize_t runs, Py_ssize_t planes, float scale, floats_out out,
) noexcept nogil:
    cdef float real[RUN]
    cdef float imaginary[RUN]
    cdef float wide[2 * RUN]
    cdef Py_ssize_t run, _, i
    for run in range(runs):
        for i in range(RUN):
            real[i] = 0
            imaginary[i] = 0
        for _ in range(planes):
            for i in range(2 * RUN):  # 32 shorts at a time, or the sums would get half-width vectors
                wide[i] = basis[i]
            for i in range(RUN):
                real[i] += frame[i] * wide[i] - frame[RUN + i] * wide[RUN + i]
                imaginary[i] += frame[i] * wide[RUN + i] + frame[RUN + i] * wide[i]
            frame += 2 * RUN
            basis += 2 * RUN
        for i in range(RUN):
            out[2 * (run * RUN + i)] = scale * real[i]
            out[2 * (run * RUN + i) + 1] = scale * imaginary[i]


cdef hot multiply_floats(
    const float *frame, const float *basis, Py_ssize_t runs, Py_ssize_t planes, float scale, floats_out out,
) noexcept nogil:
    multiply_row(frame, basis, runs, planes, scale, out)


cdef hot multiply_shorts(
    const float *frame, const int16_t *basis, Py_ssize_t runs, Py_ssize_t planes, float scale, floats_out out,
) noexcept nogil:
    multiply_row(frame, basis, runs, planes, scale, out)


cdef hot split_row(const float *spectrum, Py_ssize_t runs, Py_ssize_t planes, floats_out out) noexcept nogil:
    cdef Py_ssize_t run, i
    for run in range(runs):
        for i in range(RUN):
            out[run * planes * 2 * RUN + i] = spectrum[2 * (run * RUN + i)]
            out[run * planes * 2 * RUN + RUN + i] = spectrum[2 * (run * RUN + i) + 1]


cdef hot widen(const float *reals, Py_ssize_t count, floats_out out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[2 * i] = reals[i]
        out[2 * i + 1] = 0


def load(const float[:, ::1] plane, Py_ssize_t top, Py_ssize_t left, float[:, ::1] out):
    """Fill `out` (rows, 2 * pitch) with the complex form of `plane` from (top, left) on, zero outside it."""
    cdef Py_ssize_t y, first = max(-left, 0), last = min(plane.shape[1] - left, out.shape[1] // 2)
    with nogil:
        for y in range(out.shape[0] if out.shape[1] else 0):
            memset(&out[y, 0], 0, out.shape[1] * sizeof(float))
            if 0 <= top + y < plane.shape[0] and first < last:
                widen(&plane[top + y, left + first], last - first, &out[y, 2 * first])


def interleave(const float[:, ::1] spectrum, Py_ssize_t plane, float[:, :, :, ::1] out):
    """Store one plane's spectrum (rows, 2 * pitch) in `out` (rows, runs, planes, 32): 16 reals, then 16 imaginaries."""
    cdef Py_ssize_t y, runs = out.shape[1]
    if (spectrum.shape[0] != out.shape[0] or spectrum.shape[1] < 2 * RUN * runs or out.shape[3] != 2 * RUN
            or runs == 0 or not 0 <= plane < out.shape[2]):
        raise ValueError("interleave was given arrays that do not fit together")
    with nogil:
        for y in range(out.shape[0]):
            split_row(&spectrum[y, 0], runs, out.shape[2], &out[y, 0, plane, 0])


cdef void check(const float[:, :, :, ::1] frame, Py_ssize_t size, float[:, ::1] out):
    if (size == 0 or size != frame.shape[0] * frame.shape[1] * frame.shape[2] * frame.shape[3]
            or frame.shape[3] != 2 * RUN or out.shape[0] != frame.shape[0] or out.shape[1] < 2 * RUN * frame.shape[1]):
        raise ValueError("multiply was given arrays that do not fit together")


def multiply(const float[:, :, :, ::1] frame, const float[:, ::1] basis, float scale, float[:, ::1] out):
    """`out` = `scale` * the sum over planes of frame * basis; `basis` is laid out as `frame`, with flat rows."""
    cdef Py_ssize_t y
    check(frame, basis.shape[1] * frame.shape[0] * (basis.shape[0] == frame.shape[0]), out)
    with nogil:
        for y in range(frame.shape[0]):
            multiply_floats(&frame[y, 0, 0, 0], &basis[y, 0], frame.shape[1], frame.shape[2], scale, &out[y, 0])


def multiply_compact(const float[:, :, :, ::1] frame, const int16_t[:, ::1] basis, float scale, float[:, ::1] out):
    """As `multiply`, from 16-bit spectra, which halve the memory traffic."""
    cdef Py_ssize_t y
    check(frame, basis.shape[1] * frame.shape[0] * (basis.shape[0] == frame.shape[0]), out)
    with nogil:
        for y in range(frame.shape[0]):
            multiply_shorts(&frame[y, 0, 0, 0], &basis[y, 0], frame.shape[1], frame.shape[2], scale, &out[y, 0])
