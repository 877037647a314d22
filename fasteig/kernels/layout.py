"""The array layouts that kernels, their twins and their callers agree on (for Cython: ext/probes.pxd)."""

import numpy as np

State = tuple[float, float, float, float]  # x, y, scale and radians

QUADRANTS, LEAVES, PER_LEAF = 4, 16, 12
PROBES = LEAVES * PER_LEAF
ANCHORS = 4 * LEAVES

# Rows of a view's edge probes.
X, Y, NORMAL_X, NORMAL_Y, DIRECTION, WEIGHT, SIGNED, INNER_SIDE, OUTER_SIDE = range(9)
INNER_COLOUR, OUTER_COLOUR, CONTRAST, ON_OUTLINE, EDGE_ROWS = slice(9, 12), slice(12, 15), 15, 16, 17
MATCH_ROWS = SIGNED + 1  # those that the quadtree reads

# Rows of its colour anchors, after X and Y.
COLOUR, KNOWN, ANCHOR_ROWS = slice(2, 5), 5, 6

# Rows of what the refinement measures at each probe.
OFFSET, STEP, ALIGNMENT, VALID = range(4)
INNER, OUTER = slice(4, 7), slice(7, 10)

# Of a packed pixel's top byte: inside a mask's outline, and clear of its blended rim.
HALF_VALID, FULLY_VALID = 128, 250

# FFTW_ESTIMATE plans at once and repeatably, but in two dimensions it plans well only for these heights.
DIRECT_HEIGHTS = (32, 64, 128)
SPECTRUM_RUN = 16  # a spectrum holds this many real parts, then their imaginary parts (RUN in ext/spectra.pyx)
# What the comparison measures, in its order. docs/how-it-works.md says what the groups mean.
VIEW_FEATURES = (
    *("size", "in_frame", "textured", "texture", "rim", "saturation", "contrast"),
    *("loose", "fair", "close", "exact", "reversed", "missing", "relabelled"),
    *("structure", "shaded_structure", "likeness", "extra", "agreeing"),
    *("colour_close", "colour_loose", "colour_at_one_gain", "hue_unlit", "hue_balanced", "clipped"),
    *("outline_loose", "outline_close", "outline_coloured"),
    *("backdrop_edge_fair", "backdrop_edge_exact", "backdrop_edge_reversed", "backdrop_level"),
    *("correlation", "exactness", "photograph_exactness", "noise"),
    *("mismatch", "mismatched", "enclosed", "enclosed_count", "enclosed_backdrop", "enclosed_peak"),
    *("best_half", "best_quarter", "worst_quarter", "best_half_colour"),
    *("gain", "gain_change", "offset", "offset_change", "cast", "sharpness"),
    *("gain_against_frame", "offset_against_frame", "cast_against_frame", "level_change"),
)
# What is measured of the probes.
PROBE_FEATURES = (
    *("edges", "edges_coloured", "edges_close", "inner", "inner_close", "outline", "outline_close"),
    *("on_outline", "best_half", "best_quarter", "worst_quarter", "faded"),
)
# Of a candidate: its match and its coarse peak, alone and against the frame's runners-up; then its band and frame.
CONTEXT_FEATURES = (
    *("match", "match_to_clutter", "match_to_rivals", "peak", "peak_to_clutter", "peak_to_rivals"),
    *("object_size", "colour", "focus"),
)
APPEARANCE_FEATURES = (*VIEW_FEATURES, *(f"probes_{name}" for name in PROBE_FEATURES))
WORKING_FEATURES = (*APPEARANCE_FEATURES, *CONTEXT_FEATURES)
# Of a hypothesis against the stronger ones that have been accepted.
OVERLAP_FEATURES = ("shared", "covered", "hidden")
RELATION_FEATURES = ("runner_up", "logit_behind", "exactness_behind", "best_exactness", *OVERLAP_FEATURES)
FINAL_FEATURES = (*WORKING_FEATURES, *(f"detail_{name}" for name in APPEARANCE_FEATURES), *RELATION_FEATURES)
APPEARANCE, WORKING = len(APPEARANCE_FEATURES), len(WORKING_FEATURES)

MAX_CELLS, CELL_RUN = 2048, 16  # in a view's grid; and the multiple to which they are padded
TREE_BLOCK = 16

# Columns of a table of hypotheses: the view; a fit at the working size, and one in full detail; each link's merit.
# A fit is a state, a merit against the other views at its position, a logit, and the light.
VIEW, FIT, DETAIL_FIT, LINK_MERITS = 0, 1, 13, 25
MERIT, LOGIT, LIGHT = 4, 5, 6
# How far the search for a better view goes.
STAY, CLIMB, SEARCH = range(3)

# The light on an object: a gain for each channel, then these.
LIGHT_OFFSET, LIGHT_GAIN, LIGHT_CONTRAST, LIGHT_SIZE = range(3, 7)

HISTOGRAM = (10, 24, 24)

# What the quadtree paper makes of a node.
SKIPPED, UNDECIDED, ACCEPTED, REJECTED = range(4)


def unpacked(packed: np.ndarray) -> np.ndarray:
    """Packed pixels (...) seen as bytes (..., 4): red, green, blue and validity."""
    return packed[..., None].view(np.uint8)
