"""The settings of the search for meshes that are chosen, not fitted."""

from typing import NamedTuple

# Views. Lengths are their pixels.
VIEW_STEP, VIEW_SCALE, VIEW_ROLL = 11, 52, 0.4  # degrees; pixels to the radius; radians, so that no edge follows a row
SMALLEST_DIAMETER = 16  # pixels of the frame
LARGEST_DIAMETER = 1.5  # times the frame's longer side
NEAREST_CENTRE = 1.5  # radii from the camera
MOST_STRETCH = 1.35  # by which the lens is taken to enlarge or shrink an object in a corner, at the most
SMOOTHING = 0.7  # of a view, before its edges are found
DEPTH_STEP, ALBEDO_STEP = 0.6, 90  # radii and levels that make as strong an edge as a unit of the normal does
FAINT_EDGE, FAIR_EDGE = 0.09, 0.2  # slopes, in those units, from which an inner edge counts, and counts half
INNER_PREFERENCE, MOST_INNER = 0.7, 0.5  # of inner edges against the outline; the fraction of the probes they may take
CLEARANCE = 3.5  # of a surface probe from any edge, if it is to be flat

# Paint
PALETTE = 180  # samples of a mesh's colours
SHADES = 0.4, 0.55, 0.7, 0.85, 1.0, 1.2  # in which each may appear
GLOSSES = -0.2, 0, 0.15  # and the fractions by which it may fade
HUE_LEVELS, HUE_FRACTION, SHADE_FRACTION = 5, 0.07, 0.12  # its spread: levels; of its length, across it and along it
FRAME_LEVELS = 12  # the spread of the frame's colours
HALF_DENSITY = 0.08  # at this density plus the frame's, a colour is the paint's at even odds

# Templates. Lengths are cells.
TEMPLATE_STEP, ROLL_STEP, SCALE_STEP = 20, 15, 1.19  # degrees between views, and between rolls; a factor
EXTENT, LONGEST_RADIUS = 5, 10  # root mean square of the outline about the centre; and the radius at the most
SMALLEST_CELL = 2.5  # pixels of the frame
CELL_PIXELS = 1.8  # at least, at the level of the pyramid from which a cell's edges come
EDGE_PROBES, AREA_PROBES = 48, 16
INNER_THINNING = 2.5  # the factor by which a template has fewer probes on inner edges, which depend on the light
AREA_CLEARANCE = 0.3  # from any edge, for the probe of an area that is known only to be flat
CHANCE = 0.3, 0.1  # the response in clutter, without paint and with it
LENGTH_EXPONENT = 0.3  # how a template's evidence grows with its edges' length
LEAST_PAINT, LEAST_EDGES = 0.06, 0.1  # mean responses about a tile, below which it is not searched
PER_TILE = 6  # candidates


class Pass(NamedTuple):
    probes: int
    taps: float  # to the radius
    rounds: int


class Restart(NamedTuple):
    rivals: int  # templates that are tried at the position
    shortlists: tuple[int, ...]


# Refinement
PASSES = Pass(32, 18, 3), Pass(64, 30, 3), Pass(128, 50, 3)
POLISH = Pass(128, 110, 3)
FEATURE_FLOOR = 0.05  # below which a feature's square root gives way to a straight line
WORKING_TAPS = 24  # at which the last pass measures as well
CANDIDATES = 2400, 700  # poses that enter the first pass, without paint and with it
SHORTLISTS = 100, 16  # and that enter the others
PER_POSITION = 0.1  # the fraction of a pass that the poses at one position may take
SAME_POSE = 0.06  # radii by which two poses differ, if only the better goes on
SCALE_SLACK, ANGLE_SLACK = 1.08, 15  # by which a pose may leave the ranges that were given; the second is degrees

# Objects
PROMISING, RESTARTED = -7.0, 5  # logit; how many of a model's best hypotheses start again from other poses
CONTENDING = 3.0  # logits behind the best, within which a doubtful one does
PROGRESS = 0.2  # logits that a restart must gain for another to follow
BRIEF, THOROUGH = Restart(48, (14, 4)), Restart(120, (30, 10))
PLAUSIBLE = -2.0  # the log-odds of an object from which its restart is thorough
TILTS, TILT, GROWTH = 6, 16, 1.08  # neighbours of a pose: so many, degrees away; and nearer and further
SAME_CENTRE = 0.4  # radii in the image, within which two hypotheses of one model are of one object
SAME_SURFACE, RIVAL_SUPPORT = 0.12, 0.5  # radii between probes; the fraction that may lie on stronger hypotheses
ALIKE = 0.3  # to the paint: from which a probe counts as visible
CLUTTER_LOGITS = -8.0, -6.0  # the least and the greatest that a frame is taken to have
LEFT_OVER = -2.5  # the logit in the first pass from which a pose gets another try, once objects have been found
CROWD = 2  # objects that one batch of candidates must yield for another to be tried

# Tracking
TRACKING = Pass(64, 20, 2), Pass(128, 36, 3), Pass(128, 50, 2)
TRACKING_MARGIN, LEAST_REACH = 1.5, 16  # radii around the expected centre that are read; and pixels at least
