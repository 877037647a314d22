"""Converting, packing, halving and warping of 8-bit pictures."""

import numpy as np

from common cimport Picture, bytes_out, channel, clamp, f, fabsf, floats_out, hot, keep_scalar, larger, packed_out
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    CHUNK = 256
cdef uint32_t VALID = 255u << 24


cdef inline uint32_t ordered(uint32_t pixel, bint swap) noexcept nogil:
    return ((pixel & 255u) << 16) | (pixel & 0xff00u) | ((pixel >> 16) & 255u) | VALID if swap else pixel | VALID


ctypedef fused wide:
    uint16_t
    int16_t
    int32_t
    float
    double


cdef hot scale(const wide *values, Py_ssize_t count, double factor, double black, bytes_out out) noexcept nogil:
    # Single precision where it holds the values; what it drops of `black` joins the rounding term.
    cdef Py_ssize_t i
    cdef float gain = factor, start = black, half = 0.5 + (<float>black - black) * factor
    for i in range(count):
        if wide is double or wide is int32_t:
            out[i] = <int>clamp(<float>((values[i] - black) * factor) + f(0.5), 0, 255)
        else:
            out[i] = <int>clamp((<float>values[i] - start) * gain + half, 0, 255)


def to_bytes(const wide[::1] values, double factor, double black=0):
    """`values` less `black`, times `factor`, rounded and clipped to uint8."""
    result = np.empty(values.shape[0], np.uint8)
    cdef uint8_t[::1] out = result
    with nogil:
        scale(&values[0], values.shape[0], factor, black, &out[0])
    return result


cdef inline void green_of(const uint8_t *row, int width, int depth, bytes_out out, uint8_t *chroma) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint8_t red, green, blue, gap, widest = 0
    for x in range(width):
        red = row[depth * x]
        green = row[depth * x + 1]
        blue = row[depth * x + 2]
        gap = max(red, green, blue) - min(red, green, blue)
        widest = max(widest, gap)
        out[x] = green
    chroma[0] = widest


cdef hot green_row(const uint8_t *row, int width, int depth, bytes_out out, uint8_t *chroma) noexcept nogil:
    # A constant stride vectorises.
    if depth == 3:
        green_of(row, width, 3, out, chroma)
    else:
        green_of(row, width, 4, out, chroma)


def grey_plane(const uint8_t[:, :, :] pixels, int tolerance):
    """The green (h, w, 1) of (h, w, 3|4) bytes with contiguous rows; None if a pixel's colours differ by more than
    `tolerance`, which in a colour picture the first row shows."""
    cdef int y, height = pixels.shape[0], width = pixels.shape[1], depth = pixels.shape[2]
    cdef uint8_t chroma = 0
    if depth not in (3, 4) or not width or pixels.strides[2] != 1 or (width > 1 and pixels.strides[1] != depth):
        raise ValueError("grey_plane needs 3 or 4 channels in contiguous rows")
    result = np.empty((height, width, 1), np.uint8)
    cdef uint8_t[:, :, ::1] out = result
    with nogil:
        for y in range(height):
            # From the middle, since borders are often black.
            green_row(&pixels[(y + height // 2) % height, 0, 0], width, depth, &out[(y + height // 2) % height, 0, 0],
                      &chroma)
            if chroma > tolerance:
                break
    return None if chroma > tolerance else result


cdef inline uint32_t word_at(const uint8_t *address) noexcept nogil:
    cdef uint32_t word
    memcpy(&word, address, 4)
    return word


cdef inline uint32_t half_at(const uint8_t *address) noexcept nogil:
    cdef uint16_t half
    memcpy(&half, address, 2)
    return half


cdef hot pack_row(const uint8_t *row, int width, int depth, bint swap, packed_out out) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint32_t first, second, third
    if depth == 1:
        for x in range(width):
            out[x] = row[x] * 0x010101u | VALID
        return
    if depth == 4:
        memcpy(out, row, 4 * <Py_ssize_t>width)
    else:
        for x in range(width // 4):  # three words hold four pixels
            first, second, third = word_at(row + 12 * x), word_at(row + 12 * x + 4), word_at(row + 12 * x + 8)
            out[4 * x] = first
            out[4 * x + 1] = first >> 24 | second << 8
            out[4 * x + 2] = second >> 16 | third << 16
            out[4 * x + 3] = third >> 8
        for x in range(width // 4 * 4, width):
            out[x] = half_at(row + 3 * x) | row[3 * x + 2] << 16
    for x in range(width):
        out[x] = ordered(out[x], swap)


cdef void pack_run(const uint8_t *row, int width, int depth, bint swap, uint32_t *out) noexcept nogil:
    pack_row(row, width, depth, swap, out)


cdef inline uint8_t mean_of_four(uint8_t a, uint8_t b, uint8_t c, uint8_t d) noexcept nogil:
    # Exactly rounded, from means of two, which are one instruction on bytes.
    cdef uint8_t first = (a + b + 1) >> 1, second = (c + d + 1) >> 1, mean = (first + second + 1) >> 1
    return mean - <uint8_t>((a ^ b | c ^ d) & (first ^ second) & 1)


cdef hot pack_halved_row(
    const uint8_t *top, const uint8_t *bottom, int width, int depth, bint swap, bytes_out means, packed_out out,
) noexcept nogil:
    # Averaging at every byte and then keeping every second pixel vectorises; a stride of six bytes does not.
    cdef Py_ssize_t x
    for x in range((2 * width - 1) * depth):
        means[x] = mean_of_four(top[x], top[x + depth], bottom[x], bottom[x + depth])
    if depth == 1:
        for x in range(width):
            out[x] = (half_at(means + 2 * x) & 255u) * 0x010101u | VALID
        return
    if depth == 3:
        for x in range(width):
            out[x] = half_at(means + 6 * x) | half_at(means + 6 * x + 2) << 16
    else:
        for x in range(width):
            out[x] = word_at(means + 8 * x)
    for x in range(width):
        out[x] = ordered(out[x], swap)


def pack(const uint8_t[:, :, :] pixels, bint swap, bint halved, uint32_t[:, ::1] out):
    """(h, w, 1|3|4) bytes with contiguous rows into packed, at full or half size; `swap` reads BGR."""
    cdef int y, depth = pixels.shape[2], height = pixels.shape[0] >> halved, width = pixels.shape[1] >> halved
    if depth not in (1, 3, 4) or (depth > 1 and pixels.strides[2] != 1) or (
        pixels.shape[1] > 1 and pixels.strides[1] != depth
    ):
        raise ValueError("pack needs 1, 3 or 4 channels in contiguous rows")
    if out.shape[0] != height or out.shape[1] != width:
        raise ValueError("pack was given arrays that do not fit together")
    cdef bytearray buffer = bytearray(2 * width * depth + 4)
    cdef uint8_t *means = buffer
    with nogil:
        for y in range(height if width else 0):
            if halved:
                pack_halved_row(&pixels[2 * y, 0, 0], &pixels[2 * y + 1, 0, 0], width, depth, swap, means, &out[y, 0])
            else:
                pack_row(&pixels[y, 0, 0], width, depth, swap, &out[y, 0])


cdef inline uint32_t mean_of_lanes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) noexcept nogil:
    cdef uint32_t lanes = 0x00ff00ffu
    return (((a & lanes) + (b & lanes) + (c & lanes) + (d & lanes) + 0x00020002u) >> 2) & lanes


cdef hot halve_row(const uint32_t *top, const uint32_t *bottom, int width, packed_out out) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint32_t a, b, c, d
    for x in range(width):
        a = top[2 * x]
        b = top[2 * x + 1]
        c = bottom[2 * x]
        d = bottom[2 * x + 1]
        out[x] = mean_of_lanes(a, b, c, d) | mean_of_lanes(a >> 8, b >> 8, c >> 8, d >> 8) << 8


def halve(const uint32_t[:, ::1] packed):
    """The mean of every 2x2 block; an odd last row or column is dropped."""
    cdef int y, height = packed.shape[0] // 2, width = packed.shape[1] // 2
    result = np.empty((height, width), np.uint32)
    cdef uint32_t[:, ::1] out = result
    with nogil:
        for y in range(height if width else 0):
            halve_row(&packed[2 * y, 0], &packed[2 * y + 1, 0], width, &out[y, 0])
    return result


cdef inline void blend(
    const uint32_t *upper, const uint32_t *lower, int number, const float *us, const float *vs, Py_ssize_t count,
    floats_out out,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef float top, bottom
    for i in range(count):
        top = channel(upper[2 * i], number)
        bottom = channel(lower[2 * i], number)
        top += us[i] * (channel(upper[2 * i + 1], number) - top)
        bottom += us[i] * (channel(lower[2 * i + 1], number) - bottom)
        out[i] = top + vs[i] * (bottom - top)


cdef hot sample_run(
    const Picture *picture, const float *xs, const float *ys, Py_ssize_t count, floats_out out, Py_ssize_t pitch,
) noexcept nogil:
    # Neighbours are fetched in pairs by plain loads; the arithmetic is in vectors.
    cdef int positions[CHUNK]
    cdef float us[CHUNK]
    cdef float vs[CHUNK]
    cdef float inside[CHUNK]
    cdef uint32_t upper[2 * CHUNK]
    cdef uint32_t lower[2 * CHUNK]
    cdef int column, row, width = picture.width, height = picture.height
    cdef int last_column = max(width - 2, 0), last_row = max(height - 2, 0)
    cdef const uint32_t *packed = picture.packed
    cdef const uint32_t *below = packed + (width if height > 1 else 0)
    cdef float x, y
    cdef Py_ssize_t i
    for i in range(count):
        x = clamp(xs[i], 0, width - 1)
        y = clamp(ys[i], 0, height - 1)
        inside[i] = larger(f(1) - fabsf(x - xs[i]), 0) * larger(f(1) - fabsf(y - ys[i]), 0)
        column = min(<int>x, last_column)
        row = min(<int>y, last_row)
        positions[i] = row * width + column
        us[i] = x - column
        vs[i] = y - row
    if width > 1:
        for i in range(count):
            keep_scalar()
            memcpy(&upper[2 * i], packed + positions[i], 8)
            memcpy(&lower[2 * i], below + positions[i], 8)
    else:
        for i in range(2 * count):
            upper[i] = packed[positions[i // 2]]
            lower[i] = below[positions[i // 2]]
    blend(upper, lower, 0, us, vs, count, out)
    if picture.grey:
        for i in range(count):
            out[pitch + i] = out[i]
        for i in range(count):
            out[2 * pitch + i] = out[i]
    else:
        blend(upper, lower, 1, us, vs, count, out + pitch)
        blend(upper, lower, 2, us, vs, count, out + 2 * pitch)
    out += 3 * pitch
    if picture.opaque:
        for i in range(count):
            out[i] = f(255) * inside[i]
    else:
        blend(upper, lower, 3, us, vs, count, out)
        for i in range(count):
            out[i] *= inside[i]


cdef void sample(
    const Picture *picture, const float *xs, const float *ys, Py_ssize_t count, float *out, Py_ssize_t pitch,
) noexcept nogil:
    cdef Py_ssize_t run, start
    for run in range((count + CHUNK - 1) // CHUNK):
        start = run * CHUNK
        sample_run(picture, xs + start, ys + start, min(CHUNK, count - start), out + start, pitch)


cdef hot warp_row(
    Picture picture, const double *matrix, bint projective, int y, int width, packed_out out,
) noexcept nogil:
    cdef float xs[CHUNK]
    cdef float ys[CHUNK]
    cdef float values[4][CHUNK]
    cdef int i, count, chunk, start
    cdef float x0, y0, w0, dw, dx = matrix[0], dy = matrix[3], half = f(0.5)
    for chunk in range((width + CHUNK - 1) // CHUNK):
        start = chunk * CHUNK
        count = min(CHUNK, width - start)
        x0 = matrix[0] * start + matrix[1] * y + matrix[2]
        y0 = matrix[3] * start + matrix[4] * y + matrix[5]
        for i in range(count):
            xs[i] = x0 + dx * i
            ys[i] = y0 + dy * i
        if projective:
            w0 = matrix[6] * start + matrix[7] * y + matrix[8]
            dw = matrix[6]
            for i in range(count):
                xs[i] /= w0 + dw * i
                ys[i] /= w0 + dw * i
        sample(&picture, xs, ys, count, values[0], CHUNK)
        for i in range(count):
            out[<Py_ssize_t>start + i] = (
                <uint32_t><int>(values[0][i] + half) | <uint32_t><int>(values[1][i] + half) << 8
                | <uint32_t><int>(values[2][i] + half) << 16 | <uint32_t><int>(values[3][i] + half) << 24
            )


def warp(const uint32_t[:, ::1] packed, const double[:, :, ::1] matrices, int height, int width):
    """One bilinear resampling per 2x3 or 3x3 matrix, which maps (x, y, 1) of the output into `packed`."""
    if (matrices.shape[1] not in (2, 3) or matrices.shape[2] != 3
            or min(packed.shape[0], packed.shape[1], height, width) < 1):
        raise ValueError("warp needs 2x3 or 3x3 matrices and pictures that are not empty")
    result = np.empty((matrices.shape[0], height, width), np.uint32)
    cdef uint32_t[:, :, ::1] out = result
    cdef Picture picture = Picture(&packed[0, 0], packed.shape[0], packed.shape[1], False, False)
    cdef int i, y
    with nogil:
        for i in range(matrices.shape[0]):
            for y in range(height):
                warp_row(picture, &matrices[i, 0, 0], matrices.shape[1] == 3, y, width, &out[i, y, 0])
    return result


def remap(const uint32_t[:, :, ::1] pictures, const float[:, ::1] xs, const float[:, ::1] ys):
    """Sample picture i of (n, h, w) at the points in row i of `xs` and `ys` (n, m). Returns (4, n, m) channels."""
    cdef Py_ssize_t i, count = pictures.shape[0], points = xs.shape[1]
    if (xs.shape[0] != count or ys.shape[0] != count or ys.shape[1] != points
            or min(pictures.shape[1], pictures.shape[2], points) < 1):
        raise ValueError("remap was given arrays that do not fit together")
    result = np.empty((4, count, points), np.float32)
    cdef float[:, :, ::1] out = result
    cdef Picture picture
    with nogil:
        for i in range(count):
            picture = Picture(&pictures[i, 0, 0], pictures.shape[1], pictures.shape[2], False, False)
            sample(&picture, &xs[i, 0], &ys[i, 0], points, &out[0, i, 0], count * points)
    return result
