"""The tuned numbers of the default search's kernels. Each class is read by one kernel, as a struct, and by its twin.

Levels are grey levels from 0 to 255. The energy of a cell is the sum of the squared differences between its 32 pairs of
neighbouring pixels. A ramp rises from 0 at its first value to 1 at its second.
"""


class Features:
    faint_edge, fair_edge, strong_edge = 64, 256, 900  # squared Sobel responses from which an edge has strength 1, 2, 3
    half_saturation = 256  # the squared Sobel response at which an orientation counts half
    chroma_bins_per_unit, neutral_bin = 7.5, 9.5  # of chroma over brightness
    dark_level = 25  # added to that brightness
    chance_likelihood = 0.3  # the colour likelihood that counts for nothing
    light_samples = 1200  # pixels from which a frame's light is judged
    colour_samples = 20_000  # and about the most from which its colours are counted
    light_floor = 4  # levels added to a frame's white and mean, which hold the cast of a flat one
    focus_floor = 2000  # energy added to both sides of the ratio, so that a flat frame counts as sharp
    black_quantile, white_quantile = 0.01, 0.97


class Colours:
    dark_level = 25  # added to brightness before dividing by it: the hue of black says nothing
    hue_variance, vivid_variance = 0.05, 0.08  # what light and cameras do to a hue, and more per squared saturation
    dark_sum = 90  # likewise, for the sum of the three channels of two colours


class Cells:
    tolerance = 21  # 256ths of a turn between a probe and an edge, at which it no longer responds
    full_weight = 18  # the response of a probe to a strong edge; three times that to a faint one
    chance = 0.36  # the fraction of a leaf's full response that clutter reaches
    level_weight = 8  # of a squared relative difference in brightness, against one in hue
    least_trust, trust_slope = 0.3, 1.3  # in a leaf of the wrong colour, and how fast it grows with agreement
    descending, fewest_descents = 0.3, 8  # the fraction of the peaks that go from the quadrants to the leaves
    strong_quadrants = 0.45  # a match there that goes on whatever its rank
    match_floor = 0.03  # added to that match, which the squared peak then multiplies, to rank them
    quadrant_discount = 0.5  # what the leaves are taken to match of a peak that stops there: few probes flatter clutter


class Refine:
    faint_step, own_step_weight = 4, 0.5  # levels: an edge is sought that is strong against these
    nearness = 0.15  # per squared pixel: the preference for the nearer of two edges
    wrong_side = 0.4  # the merit of an edge at the outline whose inner side is the less like the object
    half_weight_step = 6  # levels: an edge this strong has half the weight in the fit
    shift_ridge, shape_ridge = 0.1, 20  # hold the position, and the scale and angle, where the edges leave them open
    longest_shift = 3  # pixels in one round
    settled = 0.25  # pixels, root mean square: a round that moves the probes less is the last


class Rigid:  # lengths are taps, the steps of the search for an edge; the unknowns are taps that the outline moves
    shift_ridge, depth_ridge, turn_ridge = 0.1, 0.2, 0.1  # hold what the edges leave open
    longest_move, settled = 6, 0.15  # in one round; a round that moves less is the last
    tolerance = 0.6  # of misfit
    half_step, relative_step = 3, 0.05  # an edge counts half at so many levels plus this fraction of the brightness
    nearness = 0.08  # per squared tap: the preference for the nearer of two edges
    unlike_inside, alike_outside = 0.25, 0.7  # an edge's merit without the paint inside; its loss with it outside
    hue_levels, hue_fraction = (
        7,
        0.055,
    )  # the tolerance of a colour at equal brightness: levels, and of the channels' sum
    level_tolerance, dark_sum = 0.35, 50  # of a difference of sums over their total; levels added to that total
    cast_prior, gain_prior = 25, 10  # levels at each probe that hold a known paint's cast, and its brightness
    shading_ridge = 0.02  # for each probe
    loose_slip, close_slip = 1.2, 0.45  # offsets at which a match counts half
    strong_step, close_paint = 4, 4  # half steps; a factor of the squared distance between colours
    faint_pattern, level_pattern = 0.012, 0.15  # the spread of chroma over brightness; and of brightness against that
    shading_levels, shading_fraction = 3, 0.04  # the residual of the shading that counts half


class Orientations:
    least_step = 2.5  # levels across an edge
    half_step, relative_step = 4, 0.06  # an edge counts half at so many levels plus this fraction of the brightness
    side = 2  # pixels from an edge to where its colours are read
    neighbours = 0.4  # what the two nearest orientations add to a response
    half_length, clutter = 0.22, 0.25  # a response is half at so many cells of edge, plus this fraction of all there
    gain = 1.5  # of a response, which is then cut off at 1
    unlike_inside, alike_outside = 0.1, 0.5  # as above
    flat_length = 0.5  # cells of edge at which a cell is half flat


class Views:
    rounds, tolerance, fine_tolerance = 2, 0.8, 0.4  # of a full refinement; pixels of misfit, and in full detail
    most_steps, most_trials = 8, 64  # from view to view in one climb; views refined at one position
    plateau = 1.5  # merit: the search walks on over views this close to the best
    hopeless = -2.5  # logit below which it only goes uphill, and tries no distant views
    tie, rivals_in_detail = 2.0, 3  # merit; how many such views are compared in full detail
    doubtful = -1.0  # logit below which only the best is
    working_say = 0.3  # of the merit at the working size, beside that in full detail
    sure = 2.0  # logit below which any view may be the right one
    distinct = 2.0  # merit: a sure view that leads a neighbour by this much shows markings, and has no rival
    same_outline = 0.8  # intersection over union from which two views could be mistaken for each other
    spread_views, most_lookalikes = 48, 128  # tried when any view may be right; and of those, an even sample
    edge_descents = 10  # of their rows of the lattice, those that go on from the quadrants to the leaves
    rivals_by_edges, close_enough = (
        2,
        0.85,
    )  # distant views that are refined, and from what fraction of the best's match
    rivals_by_likeness, alike_enough = 3, 0.9  # likewise


class Probes:
    half_step = 4  # levels: an edge this strong, at full contrast, counts half
    least_contrast = 0.3  # down to which that follows the contrast
    loose_slip, close_slip = 1.2, 0.5  # pixels of offset at which a match counts half
    loose_level, close_level = 8, 100  # weights of a squared relative difference in brightness
    loose_hue, close_hue = 0.7, 2


class Overlaps:
    full_support = 160  # of 255: from which another's support, or its mask, takes all of a cell
    unknown_cost = 0.6  # of a pixel that a view says nothing of
    ground_ring, plain_ground = 2, 0.6  # pixels around two rivals; the fraction of them that is alike on a plain ground


class Compare:
    inside_alpha, outside_alpha = 247, 8  # validity from which a pixel is the object's, and to which it is backdrop
    rim_weight = 0.05  # of a pixel beside the outline, in a cell's colour
    faint_texture, faint_outline = 300, 20_000  # energies at which a cell counts half: of brightness, and of alpha
    loose_low, loose_high = 0.5, 0.8  # ramps of the cosine between the gradients of frame and view
    fair_low, fair_high = 0.8, 0.93
    close_low, close_high = 0.93, 0.99
    exact_low, exact_high = 0.985, 0.998
    least_ratio, ratio_step, ratio_width = 0.1, 1.12, 0.09  # the trial ratios of brightness, and each one's tolerance
    ratio_count, unit_ratio, ratio_prior = 32, 20, 0.06  # their number; the one nearest 1; the cost of a step from it
    plain_weight = 0.1  # of a cell without matching texture, in the fit of the light
    offset_ridge, gain_ridge = 0.003, 4  # against the weight of all the cells; the second holds a black object's gain
    least_cast, most_cast = 0.25, 3  # a channel's gain over the common one
    contrast_prior = 0.5  # cells that say that the contrast equals the gain
    least_gain, most_gain = 0.05, 8
    level_tolerance, least_tolerance = 0.08, 1.5  # a fraction of a cell's brightness, plus levels
    loose_level, loose_hue = 0.08, 0.5  # what the squared distances count for in a loose match
    close_hue = 2
    misfit_fraction, least_misfit = 0.2, 400  # of a cell's energy, plus energy: the residual that is half a mismatch
    faint_variance = 6  # squared levels in a cell
    black_level = 10  # added to both sides of a ratio
    least_noise = 8  # energy
    clipped_level, clipped_weight = 250, 0.05
    valid_alpha = 200  # validity from which a pixel of the frame counts
    hidden_misfit = 10  # the squared distance of a cell that lies outside the frame, or is ignored
    least_area = 0.3  # of a cell, below which nothing is known of it
    missing_ratio, extra_ratio = 8, 4  # of energies, at which an edge is half missing, and half extra
    fair_texture = 3000  # the energy that is the unit of contrast
    perfect_cosine = 1.005  # exactness is the logarithm of the distance from this
    offset_unit = 100  # levels
    span_floor, full_span, least_span = 20, 250, 0.2  # levels added to a frame's range, those of a full one, a fraction
