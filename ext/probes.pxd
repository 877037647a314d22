# The layout of a view's probes, and how a probe's colour is compared with the frame's.
# fasteig/kernels/layout.py names the same rows for Python.

from common cimport f, larger

cdef enum:
    LEAVES = 16
    PER_LEAF = 12
    PROBES = LEAVES * PER_LEAF
    ANCHORS_PER_LEAF = 4
    ANCHORS = LEAVES * ANCHORS_PER_LEAF

cdef enum:  # rows of the edge probes
    X, Y, NORMAL_X, NORMAL_Y, DIRECTION, WEIGHT, SIGNED, INNER_SIDE, OUTER_SIDE
    INNER_RED, INNER_GREEN, INNER_BLUE, OUTER_RED, OUTER_GREEN, OUTER_BLUE, CONTRAST, ON_OUTLINE, EDGE_ROWS

cdef enum:  # rows of the colour anchors, after X and Y
    RED = 2
    GREEN, BLUE, ANCHOR_ROWS

cdef enum:  # rows of what the refinement measures at each probe
    OFFSET, STEP, ALIGNMENT, VALID, INNER
    OUTER = INNER + 3
    MEASURED_ROWS = OUTER + 3


cdef inline float own_chroma_distance(
    float level, float a, float b, float own_level, float own_a, float own_b,
) noexcept nogil:
    # Squared, in units of what light and cameras do to a colour; vivid colours vary more.
    cdef float scale = f(1) / (level + f(25)), own_scale = f(1) / (own_level + f(25))
    own_a *= own_scale
    own_b *= own_scale
    a = a * scale - own_a
    b = b * scale - own_b
    return (a * a + b * b) / (f(0.05) + f(0.08) * (own_a * own_a + own_b * own_b))


cdef inline float chroma_distance(
    float red, float green, float blue, float own_red, float own_green, float own_blue,
) noexcept nogil:
    return own_chroma_distance(
        (red + green + blue) * f(1.0 / 3), red - green, f(0.5) * (red + green) - blue,
        (own_red + own_green + own_blue) * f(1.0 / 3), own_red - own_green, f(0.5) * (own_red + own_green) - own_blue,
    )


cdef inline float level_distance(float total, float own_total) noexcept nogil:
    # Squared relative difference of the sums of three channels; black is not told from nearly black.
    cdef float difference = (total - own_total) / larger(total + own_total + f(90), 1)
    return difference * difference
