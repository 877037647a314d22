"""The layout of a mesh's probes, templates and features. ext/rigid.pyx and ext/orientations.pyx name the same rows."""

# Probes come in an order in which any first multiple of SECTORS is spread evenly, and probe i lies in the sector
# i % SECTORS of its view.
PROBES, SECTORS = 128, 8
POINT, DIRECTION, ALBEDO, WEIGHT = slice(0, 3), slice(3, 6), slice(6, 9), 9  # rows of both kinds of probe
ON_OUTLINE, SHADING_STEP = 10, slice(11, 15)  # the second is the step of brightness times (1, normal)
SURFACE_ROWS, EDGE_ROWS = 10, 15

COLOUR_BINS = 32  # of each channel
ORIENTATIONS = 8  # in half a turn
AREA_PLANE, EDGE_PLANES, OUTLINE_PLANES = 0, 1, 1 + ORIENTATIONS  # the first plane of each kind
PLANES = OUTLINE_PLANES + 2 * ORIENTATIONS
TILE, RUN, FULL_RESPONSE = 8, 16, 15  # cells across; probes whose responses add up within a byte

OUTLINE_FEATURES = (
    *("outline", "outline_close", "outline_strong", "paint_inside", "paint_outside", "paint_beyond", "paint_bounded"),
    *("paint_edges", "paint_edges_close", "leaking", "hidden", "clutter", "posterior_outside", "posterior_step"),
    *("outline_loose", "inside_close", "bounded_close"),
)
INNER_FEATURES = "inner_fraction", "inner", "inner_close", "inner_missing", "inner_sign", "inner_expected", "inner_met"
SECTOR_FEATURES = "edges", "edges_coloured", "best_quarter", "best_half", "worst_quarter", "visible_edges", "valid"
SURFACE_FEATURES = (
    *("likeness", "colour_loose", "colour_close", "hue_unlit", "posterior", "posterior_alike", "flat", "extra"),
    *("clear", "shaded_structure", "shading", "backlight", "level", "gain_change", "cast", "saturation"),
    *("hue_close", "structure", "hue_structure", "hue_pattern"),
)
POSE_FEATURES = *OUTLINE_FEATURES, *INNER_FEATURES, *SECTOR_FEATURES, *SURFACE_FEATURES
