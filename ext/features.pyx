"""Edge orientation that saturates in contrast, and colour likelihood."""

import numpy as np

from common cimport (
    Picture, bytes_out, channel, clamp, f, fabsf, floats_out, hidden_one, hot, larger, shorts_out, smaller, sqrtf,
)
from libc.math cimport INFINITY, log
from libc.stdint cimport int16_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from fasteig.kernels.templates cimport FOR_CELLS, scratch

from fasteig.kernels import tuning

cdef enum:
    RUN = 128
    ALIGNED = 16  # floats before the second column of a row of sums
    CHROMA_BINS = 24
    LEVEL_BINS = 10
    BINS = LEVEL_BINS * CHROMA_BINS * CHROMA_BINS

cdef struct Tuning:
    float faint_edge, fair_edge, strong_edge, half_saturation, chroma_bins_per_unit, neutral_bin, chance_likelihood
    float dark_level, light_samples, colour_samples, light_floor, black_quantile, white_quantile, focus_floor

cdef Tuning TUNING = dict(vars(tuning.Features))


cdef inline uint32_t smoothed(uint32_t a, uint32_t b, uint32_t c, int shift) noexcept nogil:
    # Two channels at once, in the halves of a word.
    cdef uint32_t lanes = 0x00ff00ffu
    return ((a >> shift) & lanes) + 2u * ((b >> shift) & lanes) + ((c >> shift) & lanes)


cdef inline float low_difference(uint32_t a, uint32_t b) noexcept nogil:
    return <float>(<int>(a & 0xffffu) - <int>(b & 0xffffu))


cdef inline float high_difference(uint32_t a, uint32_t b) noexcept nogil:
    return <float>(<int>(a >> 16) - <int>(b >> 16))


cdef inline void gradients(
    const uint32_t *row, Py_ssize_t width, Py_ssize_t count, bint colour, floats_out gx, floats_out gy,
) noexcept nogil:
    # Sobel, of the channel that changes most, pointing to the brighter side; 0 beside invalid pixels.
    cdef Py_ssize_t x, step = hidden_one()
    cdef uint32_t left, right, above, below
    cdef float rx, ry, bx, by, px, py, sum_x, sum_y, gate
    cdef const uint32_t *up = row - width
    cdef const uint32_t *down = row + width
    cdef bint take
    for x in range(count):
        left = smoothed(up[x - step], row[x - step], down[x - step], 8)
        right = smoothed(up[x + step], row[x + step], down[x + step], 8)
        above = smoothed(up[x - step], up[x], up[x + step], 8)
        below = smoothed(down[x - step], down[x], down[x + step], 8)
        px = low_difference(right, left)
        py = low_difference(below, above)
        gate = f(1) if (left + right + above + below) >> 16 >= 4000u else f(0)
        if colour:
            left = smoothed(up[x - step], row[x - step], down[x - step], 0)
            right = smoothed(up[x + step], row[x + step], down[x + step], 0)
            above = smoothed(up[x - step], up[x], up[x + step], 0)
            below = smoothed(down[x - step], down[x], down[x + step], 0)
            rx = low_difference(right, left)
            ry = low_difference(below, above)
            bx = high_difference(right, left)
            by = high_difference(below, above)
            sum_x = rx + px + bx
            sum_y = ry + py + by
            take = rx * rx + ry * ry > px * px + py * py
            px = rx if take else px
            py = ry if take else py
            take = bx * bx + by * by > px * px + py * py
            px = bx if take else px
            py = by if take else py
            gate = -gate if px * sum_x + py * sum_y < 0 else gate
        gx[x] = px * gate
        gy[x] = py * gate


cdef inline void encode(const float *gx, const float *gy, int width, bytes_out codes) noexcept nogil:
    cdef Py_ssize_t x
    cdef Tuning k = TUNING
    cdef float ax, ay, ratio, turn, energy
    for x in range(width):
        ax = fabsf(gx[x])
        ay = fabsf(gy[x])
        # The arctangent to a quarter of a degree, in 64ths of a turn.
        ratio = smaller(ax, ay) / larger(larger(ax, ay), 1)
        turn = ratio * (f(10.78) - f(2.78) * ratio)
        turn = f(16) - turn if ay > ax else turn
        turn = f(32) - turn if gx[x] < 0 else turn
        turn = f(64) - turn if gy[x] < 0 else turn
        energy = ax * ax + ay * ay
        codes[x] = (<int>(turn + f(0.5)) << 2) | (
            <int>(energy >= k.faint_edge) + <int>(energy >= k.fair_edge) + <int>(energy >= k.strong_edge)
        )


cdef inline void add_harmonics(float gx, float gy, float share, float *sums) noexcept nogil:
    # Four plain sums, then four weighted by the row's share in the lower of its two cells.
    cdef float energy = gx * gx + gy * gy, real = gx * gx - gy * gy, imaginary = f(2) * gx * gy
    cdef float scale = f(1) / ((energy + TUNING.half_saturation) * larger(energy, 1))
    cdef float a = real * (energy * scale), b = imaginary * (energy * scale)
    cdef float c = (real * real - imaginary * imaginary) * scale, d = f(2) * real * imaginary * scale
    sums[0], sums[1], sums[2], sums[3] = sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d
    sums[4], sums[5] = sums[4] + share * a, sums[5] + share * b
    sums[6], sums[7] = sums[6] + share * c, sums[7] + share * d


cdef inline void accumulate(
    const float *slopes, int pool, Py_ssize_t count, floats_out cos2, floats_out sin2, floats_out cos4, floats_out sin4,
    floats_out carried,
) noexcept nogil:
    # Finishes a row of cells with `pool` rows of slopes, and carries the rest of them to the next.
    cdef Py_ssize_t x
    cdef float s[8]
    for x in range(count):
        s[0] = s[1] = s[2] = s[3] = s[4] = s[5] = s[6] = s[7] = 0
        add_harmonics(slopes[x], slopes[RUN + x], f(0.5) / pool, s)
        add_harmonics(slopes[2 * RUN + x], slopes[3 * RUN + x], f(1.5) / pool, s)
        if pool == 4:
            add_harmonics(slopes[4 * RUN + x], slopes[5 * RUN + x], f(2.5) / pool, s)
            add_harmonics(slopes[6 * RUN + x], slopes[7 * RUN + x], f(3.5) / pool, s)
        cos2[x], sin2[x] = carried[x] + s[0] - s[4], carried[RUN + x] + s[1] - s[5]
        cos4[x], sin4[x] = carried[2 * RUN + x] + s[2] - s[6], carried[3 * RUN + x] + s[3] - s[7]
        carried[x], carried[RUN + x], carried[2 * RUN + x], carried[3 * RUN + x] = s[4], s[5], s[6], s[7]


cdef inline bint is_flat(const uint32_t *row, Py_ssize_t width, Py_ssize_t count) noexcept nogil:
    # Whether a run has one value, and so do the pixels around it, as most of a screen does.
    cdef uint32_t value = (row - 1)[0], changes = 0
    cdef Py_ssize_t x
    if row[count] != value or row[-width - 1] != value or row[width + count] != value:
        return False
    for x in range(count):
        changes |= (row[x - width] ^ value) | (row[x] ^ value) | (row[x + width] ^ value)
    return not changes and row[count - width] == value and row[width - 1] == value


cdef hot edge_rows(
    Picture picture, int top, int pool, uint8_t *codes, float *sums, Py_ssize_t pitch, float *carried,
) noexcept nogil:
    # Run by run, so that the slopes stay in the nearest cache. The first and last column have none.
    cdef float slopes[8 * RUN]
    cdef float *gx
    cdef float *out
    cdef Py_ssize_t run, y, at, count, flat, width = picture.width
    for run in range((width - 2 + RUN - 1) // RUN):
        count, out, flat = min(RUN, width - 2 - run * RUN), sums + run * RUN, 0
        for y in range(top, top + pool):
            gx, at = slopes + 2 * RUN * (y - top), y * width + run * RUN + 1
            if not 1 <= y < picture.height - 1 or is_flat(picture.packed + at, width, count):
                memset(gx, 0, 2 * RUN * sizeof(float))
                flat += 1
                continue
            if picture.grey:
                gradients(picture.packed + at, width, count, False, gx, gx + RUN)
            else:
                gradients(picture.packed + at, width, count, True, gx, gx + RUN)
            encode(gx, gx + RUN, count, codes + at)
        if flat == pool:
            for y in range(4):
                memcpy(out + y * pitch, carried + (4 * run + y) * RUN, RUN * sizeof(float))
            memset(carried + 4 * RUN * run, 0, 4 * RUN * sizeof(float))
        elif pool == 4:
            accumulate(slopes, 4, count, out, out + pitch, out + 2 * pitch, out + 3 * pitch, carried + 4 * RUN * run)
        else:
            accumulate(slopes, 2, count, out, out + pitch, out + 2 * pitch, out + 3 * pitch, carried + 4 * RUN * run)


cdef hot pool_row(const float *sums, int cells, int pool, floats_out out) noexcept nogil:
    # `sums` starts half a cell to the left of the picture.
    cdef Py_ssize_t x
    if pool == 2:
        for x in range(cells):
            out[x] = (sums[2 * x] + sums[2 * x + 3] + f(3) * (sums[2 * x + 1] + sums[2 * x + 2])) * f(1.0 / 16)
    else:
        for x in range(cells):
            out[x] = (
                sums[4 * x] + sums[4 * x + 7] + f(3) * (sums[4 * x + 1] + sums[4 * x + 6])
                + f(5) * (sums[4 * x + 2] + sums[4 * x + 5]) + f(7) * (sums[4 * x + 3] + sums[4 * x + 4])
            ) * f(1.0 / 128)


def edges(const uint32_t[:, ::1] packed, bint colour, int pool):
    """Edge codes (h, w), and orientation harmonics 2 and 4 pooled by a triangle to (4, h / pool, w / pool).

    A code holds the gradient's direction in its top six bits and its strength in the other two.
    """
    if pool != 2 and pool != 4:
        raise ValueError("pool must be 2 or 4")
    cdef int height = packed.shape[0], width = packed.shape[1], half = pool // 2
    cdef int rows = (height + pool - 1) // pool, cells = (width + pool - 1) // pool, cell, plane
    cdef Py_ssize_t pitch = (width // RUN + 2) * RUN
    code_array, pooled_array = np.zeros((height, width), np.uint8), np.empty((4, rows, cells), np.float32)
    if rows == 0 or cells == 0:
        return code_array, pooled_array
    cdef uint8_t[:, ::1] codes = code_array
    cdef float[:, :, ::1] pooled = pooled_array
    cdef Picture picture = Picture(&packed[0, 0], height, width, not colour, False)
    cdef float *sums = <float *>scratch(FOR_CELLS, 8 * pitch * sizeof(float))
    with nogil:
        memset(sums, 0, 8 * pitch * sizeof(float))
        for cell in range(-1, rows):
            edge_rows(picture, cell * pool + half, pool, &codes[0, 0], sums + ALIGNED, pitch, sums + 4 * pitch)
            for plane in range(4 if cell >= 0 else 0):
                pool_row(sums + plane * pitch + ALIGNED - 1 - half, cells, pool, &pooled[plane, cell, 0])
    return code_array, pooled_array


cdef hot bin_row(const uint32_t *packed, Py_ssize_t count, bint colour, shorts_out bins) noexcept nogil:
    cdef Py_ssize_t i
    cdef float red, green, blue, level, scale, spread = TUNING.chroma_bins_per_unit if colour else f(0)
    cdef float neutral = TUNING.neutral_bin, dark = 3 * TUNING.dark_level
    cdef int bits
    for i in range(count):
        red = channel(packed[i], 0)
        green = channel(packed[i], 1)
        blue = channel(packed[i], 2)
        scale = f(3) * spread / (red + green + blue + dark)
        # The top bits of a float count half-octaves.
        level = red + green + blue + f(32)
        memcpy(&bits, &level, 4)
        bins[i] = (
            (((bits >> 22) - 264) * CHROMA_BINS + <int>clamp((red - green) * scale + neutral, 0, CHROMA_BINS - 1))
            * CHROMA_BINS + <int>clamp((f(0.5) * (red + green) - blue) * scale + neutral, 0, CHROMA_BINS - 1)
        )


def colour_bins(const uint32_t[:, ::1] packed, bint colour):
    """Each pixel's bin in a (10, 24, 24) histogram of brightness and two chromas, and the bins' shares of a sample."""
    cdef int y, x, height = packed.shape[0], width = packed.shape[1]
    cdef int step = max(<int>sqrtf(packed.shape[0] * width / TUNING.colour_samples), 2)
    bin_array, share_array = np.empty((height, width), np.int16), np.zeros(BINS, np.float32)
    if height == 0 or width == 0:
        return bin_array, share_array
    cdef int16_t[:, ::1] bins = bin_array
    cdef float[::1] shares = share_array
    cdef float each = f(1) / (((height + step - 1) // step) * ((width + step - 1) // step))
    with nogil:
        bin_row(&packed[0, 0], <Py_ssize_t>height * width, colour, &bins[0, 0])
        for y in range((height + step - 1) // step):
            for x in range((width + step - 1) // step):
                shares[bins[y * step, x * step]] += 1
        for x in range(BINS):
            shares[x] *= each
    return bin_array, share_array


cdef hot likelihoods(const float *own, const float *common, floats_out table) noexcept nogil:
    cdef int i
    for i in range(BINS):
        table[i] = f(0.25) * (own[i] / (own[i] + common[i] + f(1e-6)) - TUNING.chance_likelihood)


def colour_likelihood(const int16_t[:, ::1] bins, const float[::1] own, const float[::1] common, int rows, int columns):
    """How much likelier each 2x2 block's colours are on the object than in the frame, from -0.3 to 0.7."""
    if own.shape[0] != BINS or common.shape[0] != BINS:
        raise ValueError("colour_likelihood needs histograms from colour_bins")
    result = np.zeros((rows, columns), np.float32)
    cdef float[:, ::1] out = result
    cdef float table[8192]  # a power of two, so that a mask keeps any bin inside
    cdef int y, x
    with nogil:
        memset(table + BINS, 0, (8192 - BINS) * sizeof(float))
        likelihoods(&own[0], &common[0], table)
        for y in range(min(rows, bins.shape[0] // 2)):
            for x in range(min(columns, bins.shape[1] // 2)):
                out[y, x] = (
                    table[bins[2 * y, 2 * x] & 8191] + table[bins[2 * y, 2 * x + 1] & 8191]
                    + table[bins[2 * y + 1, 2 * x] & 8191] + table[bins[2 * y + 1, 2 * x + 1] & 8191]
                )
    return result


cdef int quantile(const int *counts, float rank) noexcept nogil:
    cdef int level, total = 0
    for level in range(256):
        total += counts[level]
        if total > rank:
            break
    return level


def brightest(const uint32_t[:, ::1] packed, int rank, int enough):
    """The level that `rank` pixels of every second row and column reach in some channel, but at most `enough`."""
    cdef int counts[256]
    cdef int y, x, level, total = 0
    cdef uint32_t pixel
    enough = min(max(enough, 0), 255)
    memset(counts, 0, sizeof(counts))
    for y in range(0, packed.shape[0], 2):
        for x in range(0, packed.shape[1], 2):
            pixel = packed[y, x]
            counts[min(<int>max(pixel & 255u, pixel >> 8 & 255u, pixel >> 16 & 255u), enough)] += 1
        if counts[enough] >= rank:
            break
    for level in range(enough, -1, -1):
        total += counts[level]
        if total >= rank:
            return level
    return 0


def frame_focus(const uint32_t[:, ::1] packed):
    """How sharp a picture is in its most blurred direction, from an even sample of its green.

    It is the logarithm of the energy of second differences over that of differences across four pixels.
    """
    cdef int y, x, k, width = packed.shape[1], step = <int>sqrtf(packed.shape[0] * width / TUNING.light_samples) + 1
    cdef Py_ssize_t ways[4]
    cdef float fine[4]
    cdef float coarse[4]
    cdef float bend, slope, least = INFINITY
    cdef const uint32_t *at
    ways[:] = [1, width, width + 1, width - 1]
    for k in range(4):
        fine[k] = coarse[k] = TUNING.focus_floor
    for y in range((packed.shape[0] - 5 + step) // step):
        for x in range((width - 5 + step) // step):
            at = &packed[2 + y * step, 2 + x * step]
            for k in range(4):
                bend = channel((at - ways[k])[0], 1) - 2 * channel(at[0], 1) + channel(at[ways[k]], 1)
                slope = channel(at[2 * ways[k]], 1) - channel((at - 2 * ways[k])[0], 1)
                fine[k], coarse[k] = fine[k] + bend * bend, coarse[k] + slope * slope
    for k in range(4):
        least = smaller(least, fine[k] / coarse[k])
    return log(least)


def frame_light(const uint32_t[:, ::1] packed):
    """The light of a whole picture, from an even sample: a factor for each channel's cast, then its black and white.

    The cast is the geometric mean of the grey-world and white-patch estimates, and its mean is 1.
    """
    cdef int y, x, c, count = 0, black = 255
    cdef int step = <int>sqrtf(packed.shape[0] * packed.shape[1] / TUNING.light_samples) + 1
    cdef int counts[3][256]
    cdef float means[3]
    cdef float white, total = 0
    result = np.zeros(5, np.float32)
    cdef float[::1] out = result
    memset(counts, 0, sizeof(counts))
    means[:] = [0, 0, 0]
    for y in range((packed.shape[0] + step - 1) // step):
        for x in range((packed.shape[1] + step - 1) // step):
            count += 1
            for c in range(3):
                counts[c][packed[y * step, x * step] >> 8 * c & 255] += 1
                means[c] += packed[y * step, x * step] >> 8 * c & 255
    for c in range(3):
        black = min(black, quantile(counts[c], TUNING.black_quantile * count))
    for c in range(3):
        white = quantile(counts[c], TUNING.white_quantile * count)
        out[c] = sqrtf(
            (white - black + TUNING.light_floor) * (larger(means[c] / max(count, 1) - black, 0) + TUNING.light_floor)
        )
        out[4] += white / 3
        total += out[c] / 3
    for c in range(3):
        out[c] /= total
    out[3] = black
    return result
