"""Compare a picture with a view in cells of 4x4 pixels: fit the light, then count what agrees and what contradicts.

A view is stored as (16, cells): pixel by pixel of a cell, the cells in reading order, so that every loop is flat.
"""

from common cimport (
    Picture, aligned_float, channel, clamp, cosf, f, fabsf, floats_out, hot, keep_scalar, larger, packed_out, prefetch,
    sinf, smaller, sqrtf,
)
from libc.math cimport expm1, log, log1p
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from probes cimport LIGHT_CONTRAST, LIGHT_GAIN, LIGHT_OFFSET, Colours, agreement, hue_distance

from fasteig.kernels.pixels cimport sample
from fasteig.kernels.templates cimport Grid

from fasteig.kernels import tuning

cdef enum:
    SLOTS = 16
    MAX_CELLS = 2048
    N = MAX_CELLS + 16  # from one row of the cells' table to the next; a constant shows the compiler that none overlap
    RUN = 128
    BLOCK = 16

cdef enum:  # rows of the table: sums over a cell's pixels, then what is derived from them
    AREA, VALID, INSIDE, RED, GREEN, BLUE, OWN_RED, OWN_GREEN, OWN_BLUE, OUTSIDE, BACKDROP, OWN_BACKDROP
    OWN_ENERGY, ENERGY, PRODUCT  # of gradients within the object
    OWN_RIM_ENERGY, RIM_ENERGY, RIM_PRODUCT  # of those across its outline and beyond
    ALPHA_ENERGY, ALPHA_PRODUCT, SUMS
    LEVEL, OWN_LEVEL, ALIKE, RATIO, WEIGHT, EDGE, SUPPORT, COLOURED, MISMATCH, OPEN, ROWS

cdef enum:  # VIEW_FEATURES of fasteig/kernels/layout.py
    SIZE, IN_FRAME, TEXTURED, TEXTURE, RIM, SATURATION, CONTRAST
    LOOSE, FAIR, CLOSE, EXACT, REVERSED, MISSING, RELABELLED
    STRUCTURE, SHADED_STRUCTURE, LIKENESS, EXTRA, AGREEING
    COLOUR_CLOSE, COLOUR_LOOSE, COLOUR_AT_ONE_GAIN, HUE_UNLIT, HUE_BALANCED, CLIPPED
    OUTLINE_LOOSE, OUTLINE_CLOSE, OUTLINE_COLOURED
    BACKDROP_EDGE_FAIR, BACKDROP_EDGE_EXACT, BACKDROP_EDGE_REVERSED, BACKDROP_LEVEL
    CORRELATION, EXACTNESS, PHOTOGRAPH_EXACTNESS, NOISE
    MEAN_MISMATCH, MISMATCHED, ENCLOSED, ENCLOSED_COUNT, ENCLOSED_BACKDROP, ENCLOSED_PEAK
    BEST_HALF, BEST_QUARTER, WORST_QUARTER, BEST_HALF_COLOUR
    GAIN, GAIN_CHANGE, OFFSET, OFFSET_CHANGE, CAST, SHARPNESS
    GAIN_AGAINST_FRAME, OFFSET_AGAINST_FRAME, CAST_AGAINST_FRAME, LEVEL_CHANGE, FEATURES

cdef struct Tuning:
    float inside_alpha, outside_alpha, rim_weight, faint_texture, faint_outline
    float loose_low, loose_high, fair_low, fair_high, close_low, close_high, exact_low, exact_high
    float least_ratio, ratio_step, ratio_width, ratio_prior, plain_weight, offset_ridge, least_gain, most_gain
    float level_tolerance, least_tolerance, loose_level, loose_hue, close_hue, misfit_fraction, least_misfit
    float faint_variance, black_level, least_noise, clipped_level, clipped_weight, ratio_count, unit_ratio
    float gain_ridge, least_cast, most_cast, contrast_prior, valid_alpha, hidden_misfit, least_area, missing_ratio
    float extra_ratio, fair_texture, perfect_cosine, offset_unit, span_floor, full_span, least_span

cdef Tuning K = dict(vars(tuning.Compare))
cdef Colours COLOURS = dict(vars(tuning.Colours))

cdef struct Light:
    float gains[3]
    float offset, gain, contrast
    float ratio  # the one gain that fits best without an offset


cdef inline float ramp(float value, float low, float high) noexcept nogil:
    return clamp((value - low) * (f(1) / (high - low)), 0, 1)


cdef inline float cosine(float product, float energy, float own_energy) noexcept nogil:
    return product / sqrtf((energy + f(0.5)) * (own_energy + f(0.5)))


include "cell_samples.pxi"
include "cell_sums.pxi"
include "cell_light.pxi"
include "view_features.pxi"


cdef inline void add_pixel(float *sums, float seen, uint32_t own, Grid grid, float inside) noexcept nogil:
    cdef float weight = f(1) if channel(own, 3) >= inside else f(0), expected = weight * tone(grid, own)
    sums[0] += weight
    sums[1] += weight * seen
    sums[2] += expected
    sums[3] += weight * seen * seen
    sums[4] += expected * expected
    sums[5] += seen * expected


cdef hot add_likeness(const float *tones, const uint32_t *own, Grid grid, float gain, floats_out out) noexcept nogil:
    # The detail that the picture repeats, less that which it lacks or adds. Each cell's mean is left out, and
    # every second pixel, as on a chessboard.
    cdef float s[6]
    cdef Py_ssize_t i, cells = grid.padded
    cdef float weight, seen, expected, rest, fraction, total = 0, area = 0
    cdef float inside = K.inside_alpha, faint = K.faint_variance
    for i in range(cells):
        s[0] = s[1] = s[2] = s[3] = s[4] = s[5] = 0
        add_pixel(s, tones[i], own[i], grid, inside)
        add_pixel(s, tones[2 * cells + i], own[2 * cells + i], grid, inside)
        add_pixel(s, tones[5 * cells + i], own[5 * cells + i], grid, inside)
        add_pixel(s, tones[7 * cells + i], own[7 * cells + i], grid, inside)
        add_pixel(s, tones[8 * cells + i], own[8 * cells + i], grid, inside)
        add_pixel(s, tones[10 * cells + i], own[10 * cells + i], grid, inside)
        add_pixel(s, tones[13 * cells + i], own[13 * cells + i], grid, inside)
        add_pixel(s, tones[15 * cells + i], own[15 * cells + i], grid, inside)
        weight = f(1) / larger(s[0], 1)
        seen = (s[3] - s[1] * s[1] * weight) * weight
        expected = (s[4] - s[2] * s[2] * weight) * weight * gain * gain
        rest = larger(seen + expected - f(2) * (s[5] - s[1] * s[2] * weight) * weight * gain, 0)
        fraction = larger(expected - rest, 0) / (expected + rest + faint)
        weight = larger(f(1) - rest / (seen + expected + faint), 0)
        total += s[0] * (fraction * fraction + weight * weight)
        area += s[0]
    out[0] = total / larger(area, 1)


cdef Py_ssize_t scratch_size(Grid grid) noexcept nogil:
    # In bytes: the cells' table, the brightness of picture and view, and the picture's packed pixels.
    return (ROWS * N + 3 * SLOTS * grid.padded) * sizeof(float)


cdef void compare_view(
    Picture picture, Grid grid, const double *state, const uint32_t *view, const float *frame_light, float *t,
    float *features, float *light_out, uint32_t *support,
) noexcept nogil:
    # Writes VIEW_FEATURES, the light, and packed pixels with each cell's support in red and its area as validity,
    # within a rim of one cell.
    cdef float *tones = t + ROWS * N
    cdef float *own_tones = tones + SLOTS * grid.padded
    cdef uint32_t *seen = <uint32_t *>(own_tones + SLOTS * grid.padded)
    cdef Py_ssize_t x, y, columns = grid.columns
    cdef Light light
    gather(picture, grid, state, view, seen, tones)
    tones_of(view, grid, own_tones)
    add_up(seen, tones, view, own_tones, grid, t)
    fit_light(t, grid.padded, &light)
    judge_colours(t, grid.padded, light, frame_light, features)
    judge_edges(t, grid, light, features)
    judge_occlusion(t, grid, features)
    judge_light(light, frame_light, features)
    memset(support, 0, (grid.cells // columns + 2) * (columns + 2) * sizeof(uint32_t))
    for y in range(grid.cells // columns):
        for x in range(columns):
            support[(y + 1) * (columns + 2) + x + 1] = (
                <int>(255 * t[SUPPORT * N + y * columns + x] + f(0.5))
                | <uint32_t><int>(255 * t[AREA * N + y * columns + x] + f(0.5)) << 24
            )
    for x in range(3):
        light_out[x] = light.gains[x]
    light_out[LIGHT_OFFSET] = light.offset
    light_out[LIGHT_GAIN] = light.ratio
    light_out[LIGHT_CONTRAST] = light.contrast


cdef void likenesses(
    Picture picture, Grid grid, const double *state, const uint32_t *views, const int *chosen, int count,
    float contrast, float *scratch, float *out,
) noexcept nogil:
    cdef int k
    gather(picture, grid, state, views + <Py_ssize_t>chosen[0] * SLOTS * grid.padded,
           <uint32_t *>(scratch + SLOTS * grid.padded), scratch)
    for k in range(count):
        add_likeness(scratch, views + <Py_ssize_t>chosen[k] * SLOTS * grid.padded, grid, contrast, &out[k])
