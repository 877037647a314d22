"""The default search's settings that are chosen, not fitted.

Lengths are pixels at the working size, and logits are natural log-odds. The fitted numbers are in tables/, and those of
the kernels in kernels/tuning.py.
"""

import math

# Bands and their working size
WIDEST_BAND = 1.8  # largest scale over smallest
BAND_OVERLAP = 1.12
FEWEST_CELLS = 9  # across the object, in the coarse search
LONGEST_SIDE, LONGEST_ROTATING_SIDE = 400, 200  # they limit what very thin objects cost
UNIT_SCALE_REACH = 1.15  # a band whose middle is within this factor of 1 is built at 1, where crops match exactly
FULL_EFFORT_MODELS = 8  # with more, each gets fewer eigenimages, down to half, and shorter lists of candidates
GATES_PER_MODEL = 0.6  # logits, times the logarithm of the number of models: each is less likely to be there
EFFORT_EXPONENT = 0.85  # of that number over the number of bands

FLAT_FRACTION = 0.7  # of its pixels that equal their neighbours: such a picture was drawn, not photographed

# The lattice of templates
SCALE_STEP, ANGLE_STEP = 0.05, math.radians(4.5)  # each moves the outline by about two pixels
FULL_STEP_RADIUS = 48  # a longer object gets finer steps
STEP_SLACK = 0.2  # of a double step: a range that much over a whole number of them gets no more
MAX_TEMPLATES, MAX_MODEL_TEMPLATES = 1_000_000, 400_000

# Views
RIM = 6  # of backdrop around the largest view
GRID_MARGIN = 4  # of that, what the comparison looks at
MOST_DETAIL_PIXELS = 16_000_000  # in all of a band's views at full detail; beyond it they are halved
ON_OUTLINE = 0.6  # of the mask's steepest gradient
EDGE_FLOOR, EDGE_SLANT = 2, 1.5  # an edge follows the outline if its slope across exceeds this plus that times along
FOLLOWED_OUTLINE = 0.45  # the fraction of the outline that must be followed for the mask to be tight
BARE_INTERIOR = 0.3  # or the mask has fewer edge pixels than this per pixel of outline, so that its shape is all
SIGNED_AGREEMENT = 0.4  # of the channels' gradients, from which an edge's sign is stable
SHADOW_RANGE, BACKDROP_TOLERANCE = (0.65, 1.15), 20  # of the backdrop's brightness; grey levels
LEAST_CORE = 0.35  # of a loose mask that must be left once the backdrop is dropped
LEAST_BRIGHTNESS_ENERGY = 0.3  # of the edges' principal colour direction; below it that direction replaces brightness
SOFT_EDGES = 1.3  # edges that gain less contrast than this per pixel from a closer look are not refined there
KIND_SMOOTHING = 0.2  # of the object's size: the median filter that leaves what objects of one kind share

# Probes
FAINT_SLOPE, FULL_WEIGHT_SLOPE = 2.5, 6  # grey levels a pixel: fainter edges are seldom chosen, and weigh less
LEAST_WEIGHT = 0.3
ON_OBJECT = 230  # validity from which a sample has the object's own colour
ORIENTATION_BINS = 12
ORIENTATION_EVENING, RAREST_ORIENTATION = 0.7, 0.1  # an exponent; of the mean count, added to every bin
OUTLINE_PREFERENCE = 0.75  # an outline tells objects apart less well than an inner edge does
OUTLINE_CONTRAST = 80  # grey levels that a mask's outline is taken to have
LEAST_RIDGE, LEAST_OUTLINE_RIDGE = 0.6, 0.1  # slopes of the picture, and of the mask
OUTLINE_REACH, OUTLINE_EDGE_REACH, EDGE_REACH, LAST_REACH = 3.0, 1.5, 2.5, 0.3  # how far calibration moves a probe

# Dim frames
DIM, MOST_GAIN = 1.5, 8  # how many times darker than the models a frame must be to be brightened; and the most
MODEL_WHITE, HOT_PIXELS = 0.98, 8  # the quantile of a model that is its white; samples of a frame that may be brighter

# The coarse search
EIGENIMAGES, MOST_EIGENIMAGES = 24, 64
SAMPLE_TEMPLATES = 2400  # to which the eigenimages are fitted
CLUSTERS_PER_ROOT, MOST_CLUSTERS = 4, 256  # times the square root of the templates; peaks come from their centres
FEWEST_CLUSTERED = 600  # fewer templates are all compared with each peak
VISITED_TEMPLATES, VISITED_PER_CHOICE = 200, 40  # the nearest clusters are opened until that many have been seen
AMPLE_ENERGY = 0.93  # fewer eigenimages do if they hold this fraction
EXPLAINED_ENERGY = 0.75  # rotated templates get more eigenimages, until these hold this fraction
COLOUR_WEIGHT = 0.08, 0.24  # in grey, where it says less, and in colour
SILHOUETTE_CONTRAST = 0.3  # of white
EDGE_SHARPENING, AREA_SHARPENING = (0.85, 1), (2, 0.7)  # sigma in cells, and amount, of the unsharp masks
HISTOGRAM_BLUR = 1.1, 0.9  # bins of brightness, and of chroma
LINE_DAMPING = 0.75  # of the edges of a template that are all parallel
LEAST_LENGTH = 1.1  # a projection's squared length, against the tile's mean, below which the manifold is skipped
FEW_CENTRES, LENGTH_PER_OCTAVE = 100, 0.15  # with more centres, that rises by this much for each doubling
NOTHING = 0.05  # a flat frame's scores are rounding noise, far below this
MOST_PEAKS_PER_OBJECT, SPARE_PEAKS = 12, 16  # per object that would fit into a tile; and per tile

# The cascade
PEAKS_PER_OBJECT, FEWEST_PEAKS = 1.8, 10  # in one batch, per object that would fit into the frame
VAST_ROOM, ROOM_EXPONENT = 60, 0.45  # room for more objects than the first counts to the power of the second
FIRST_TEMPLATES, LATER_TEMPLATES, CLIMBS = 2, 14, 3
LATER_DESCENTS = 4  # of the later templates, those that go on from the quadrants to the leaves
LONG_RADIUS = 64  # from which the second look tries the neighbours of its templates too
SLIDES = (0, -5, 5, -10, 10, -15, 15)  # and then these shifts along its length
SHORTLIST, LONGEST_SHORTLIST = 7, 64
LEAST_EFFORT, FULL_EFFORT_ROOM = (
    0.3,
    25,
)  # a frame with room for fewer objects has fewer positions at which to be fooled
CROWDED = 1 / 6  # finds per peak examined, from which another batch of peaks is examined
USUAL_MATCH, USUAL_PEAK = 0.035, 0.5  # what runners-up are taken to reach at the least, as in an empty frame
PROMISING = 0.0  # logit after a first look that earns a second, however the shortlist fared

# Rivals and suppression
SAME_POSITION, SAME_SCALE = 0.15, 1.25  # of an object's size; a factor
INNER_DISC = 0.5  # of their radii: hypotheses whose discs still meet then may explain each other
NEARLY_SYMMETRIC = 0.6  # correlation of a view with itself, rotated
RIVAL_ROTATIONS = 2
SYMMETRY_TOLERANCE, LEAST_SYMMETRY_CONTRAST = 0.11, 64  # the largest difference that counts as none, of the contrast
EXPLAINING_LEAD, DOUBTFUL = 5.0, -1.0  # logits: a hypothesis below the second is dropped under a far stronger one
RIVAL_LOGIT = -4.0  # from which a hypothesis may challenge another on the same pixels
RIVAL_SUPPORT, DUPLICATE_SUPPORT = 0.5, 0.8  # fractions of its support that a rival shares, and that a duplicate does
DUEL_TOLERANCE = 30  # grey levels that cost a half
DUEL_PRIOR = 0.03  # of a vote, per logit by which the rivals differ
SURE_ORDER, SURE_WEIGHT = 4.0, 0.08  # logit beyond which exactness orders the hypotheses; what each further one adds
UNVERIFIED = 1e-3  # what fails a gate scores below this, and all else at least this
DUPLICATE_OVERLAP = 0.5  # intersection over union of boxes, for those

STRONG_OFFSET, STRONG_CAST = 25, 1.3  # grey levels; a ratio of gains: from which a match is drawn under its light

# Tracking
SEARCH_STEP = 6  # between the positions tried for an object that is not where it was heading
SEARCH_MARGIN = 12
WINDOW_COST = 40_000  # pixels of the frame that could be prepared in the time that a window takes to set up
STEADY = 1.5  # an object that loses less merit than this is simply followed
