"""The default method's quadtree: edge probes in 4 quadrants and 16 leaves, each node matched on its own at 8x8 shifts.

Only the templates and positions that do best in the quadrants go on to the leaves.
Probes of quantised edge orientation are the features of LINE-2D (OpenCV's cv::linemod), which matches a template whole.
"""

import numpy as np

from common cimport (
    Picture, bytes_out, channel, clamp, cosf, f, floats_out, hidden_one, hot, keep_scalar, larger, prefetch_floats,
    sinf, smaller,
)
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset
from probes cimport (ANCHOR_ROWS, ANCHORS, ANCHORS_PER_LEAF, DIRECTION, KNOWN, LEAVES, MATCH_ROWS, PER_LEAF, PROBES,
                     QUADRANTS, RED, SIGNED, WEIGHT, X, Y, Colours, agreement, hue_distance, level_distance)

from fasteig.kernels.templates cimport FOR_CHOICES, FOR_STRIPS, Band, Bound, Nodes, picture_of, scratch

from fasteig.kernels import tuning

cdef extern from *:
    ctypedef uint64_t *strips_out "uint64_t *__restrict"

cdef enum:
    SHIFTS = 64
    RIM = 64
    NOWHERE = -(1 << 30)

cdef struct Tuning:
    uint8_t tolerance, full_weight
    float chance, level_weight, least_trust, trust_slope
    float descending, fewest_descents, strong_quadrants, match_floor, quadrant_discount

cdef Tuning TUNING = dict(vars(tuning.Cells))
cdef Colours COLOURS = dict(vars(tuning.Colours))


cdef inline void push_row(const uint64_t *previous, const uint8_t *codes, int count, strips_out out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        out[x] = previous[x] >> 8 | <uint64_t>codes[x] << 56


cdef hot fill_strips(const Matcher *m) noexcept nogil:
    # Eight rows lead up to the first whole strip, and the one before them stays blank.
    cdef int y, columns = m.columns, first = min(max(-m.left, 0), columns)
    cdef int last = max(min(m.width - m.left, columns), first)
    cdef uint64_t *row = m.strips + 2 * columns
    memset(m.strips, 0, 2 * columns * sizeof(uint64_t))
    for y in range(m.top, m.top + m.rows + 7):
        if first > 0 or last < columns:
            memset(row, 0, columns * sizeof(uint64_t))
        push_row(row - columns + first,
                 m.codes + <Py_ssize_t>y * m.width + m.left + first if 0 <= y < m.height else <uint8_t *>m.strips,
                 last - first, row + first)
        row += columns


cdef Matcher matcher_of(const Band *band, frame, const uint8_t[:, ::1] codes) except *:
    if codes is None or codes.shape[0] < 1 or codes.shape[1] < 1:
        raise ValueError("matching needs edge codes")
    cdef Picture colours = picture_of(frame, band.level + 1)
    cdef int columns = 2 * band.reach_x + 8, rows = 2 * band.reach_y + 1
    return Matcher(band, &codes[0, 0], codes.shape[0], codes.shape[1], colours,
                   <uint64_t *>scratch(FOR_STRIPS, 8 * <Py_ssize_t>columns * (rows + 9)), NOWHERE, NOWHERE, columns,
                   rows, 0, 0)


cdef inline void copy_patch(const Matcher *m, int left, int top, strips_out out) noexcept nogil:
    # A row to a word, where a strip has a column.
    cdef const uint8_t *corner
    cdef int x, y
    if 0 <= left <= m.width - 8 and 0 <= top <= m.height - 8:
        corner = m.codes + <Py_ssize_t>top * m.width + left
        for y in range(8):
            memcpy(out + y, corner + y * <Py_ssize_t>m.width, 8)
        return
    memset(out, 0, SHIFTS)
    for y in range(max(-top, 0), min(m.height - top, 8)):
        for x in range(max(-left, 0), min(m.width - left, 8)):
            (<uint8_t *>out)[8 * y + x] = m.codes[<Py_ssize_t>(top + y) * m.width + left + x]


cdef inline void add_probe(
    const uint8_t *patch, uint8_t direction, uint8_t reversal, uint8_t weight, bytes_out sums,
) noexcept nogil:
    # Every step is kept in an unsigned byte, so that one AVX-512 instruction serves all 64 shifts.
    cdef int i
    cdef uint8_t away, other, response, strength, tolerance = TUNING.tolerance
    for i in range(SHIFTS):
        away = (patch[i] & 252) - direction
        other = -away
        away = other if other < away else away
        other = reversal - away
        away = other if other < away else away
        away = away if away < tolerance else tolerance
        response = tolerance - away
        strength = patch[i] & 3
        strength = strength * 6
        strength = strength if strength < weight else weight
        sums[i] += response if response < strength else strength


cdef inline void neighbourhood_maximum(const uint8_t *values, int step, int count, bytes_out out) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t best
    for i in range(count):
        best = values[i - step] if values[i - step] > values[i] else values[i]
        out[i] = values[i + step] if values[i + step] > best else best


cdef inline void colour_agreement(
    Picture colours, const float *anchors, int count, float x, float y, float cos, float sin, bint colour,
    floats_out out,
) noexcept nogil:
    cdef int i
    cdef uint32_t words[ANCHORS]
    cdef const float *own = anchors + RED * count
    cdef float u, v, red, green, blue, distance, chroma = 1 if colour else 0
    for i in range(count):
        u = f(0.5) * (x + f(0.5) + cos * anchors[X * count + i] + sin * anchors[Y * count + i])
        v = f(0.5) * (y + f(0.5) - sin * anchors[X * count + i] + cos * anchors[Y * count + i])
        words[i] = <int>clamp(v, 0, colours.height - 1) * colours.width + <int>clamp(u, 0, colours.width - 1)
    for i in range(count):
        keep_scalar()
        words[i] = colours.packed[words[i]]
    for i in range(count):
        red = channel(words[i], 0)
        green = channel(words[i], 1)
        blue = channel(words[i], 2)
        distance = TUNING.level_weight * level_distance(
            COLOURS, red + green + blue, own[i] + own[count + i] + own[2 * count + i]
        )
        distance += chroma * hue_distance(COLOURS, red, green, blue, own[i], own[count + i], own[2 * count + i])
        out[i] = agreement(distance * anchors[KNOWN * count + i])


cdef inline void match_nodes(const Matcher *m, Nodes level, int nodes, Found *found) noexcept nogil:
    cdef int lefts[PROBES]
    cdef int tops[PROBES]
    cdef int offsets[PROBES]
    cdef uint64_t patches[8 * PROBES]
    cdef uint8_t directions[PROBES]
    cdef uint8_t reversals[PROBES]
    cdef uint8_t weights[PROBES]
    cdef int whole_weights[PROBES]
    cdef uint8_t sums[LEAVES * SHIFTS + 2 * RIM]
    cdef uint8_t across[LEAVES * SHIFTS + 2 * RIM]
    cdef uint8_t slipped[LEAVES * SHIFTS]
    cdef uint8_t patch_sums[SHIFTS]
    cdef float alike[ANCHORS]
    cdef float total[SHIFTS]
    cdef float chance[LEAVES]
    cdef float trust[LEAVES]
    cdef const Band *band = m.band
    cdef Py_ssize_t view = found.row // (band.sizes * band.turns), count = nodes * PER_LEAF
    cdef const float *probes = level.probes + view * MATCH_ROWS * count
    cdef const float *anchors = level.anchors + view * ANCHOR_ROWS * nodes * ANCHORS_PER_LEAF
    prefetch_floats(probes, MATCH_ROWS * count)
    prefetch_floats(anchors, ANCHOR_ROWS * nodes * ANCHORS_PER_LEAF)
    cdef float scale = band.scales[found.row // band.turns % band.sizes], angle = band.angles[found.row % band.turns]
    cdef float cos = scale * cosf(angle), sin = scale * sinf(angle), turn = angle * f(40.743665), u, v, whole = 0
    cdef float tolerance = TUNING.tolerance, full_weight = TUNING.full_weight
    cdef int i, j, node, best, weight, columns = m.columns, reach_x = band.reach_x, reach_y = band.reach_y
    cdef const uint64_t *strips = m.strips + 9 * columns if m.strips else patches
    cdef int right = 8 if m.strips else 1, down = 9 - right
    for i in range(count):
        u = cos * probes[X * count + i] + sin * probes[Y * count + i] + reach_x + f(0.5)
        v = cos * probes[Y * count + i] - sin * probes[X * count + i] + reach_y + f(0.5)
        lefts[i] = <int>clamp(u, 0, 2 * reach_x)
        tops[i] = <int>clamp(v, 0, 2 * reach_y)
        offsets[i] = tops[i] * columns + lefts[i] if m.strips else 8 * i
        whole_weights[i] = <int>(full_weight * probes[WEIGHT * count + i] + f(0.5))
    for i in range(count):
        directions[i] = <int>(probes[DIRECTION * count + i] - turn + f(2048.5))
        reversals[i] = <int>(f(128) + tolerance * probes[SIGNED * count + i])
        weights[i] = whole_weights[i]
    for i in range(0 if m.strips else count):
        copy_patch(m, m.left + lefts[i], m.top + tops[i], patches + 8 * i)
    colour_agreement(m.colours, anchors, nodes * ANCHORS_PER_LEAF, found.x + f(0.5), found.y + f(0.5), cos, sin,
                     band.colour, alike)
    for i in range(RIM):
        sums[i] = sums[RIM + nodes * SHIFTS + i] = across[i] = across[RIM + nodes * SHIFTS + i] = 0
    for node in range(nodes):
        v = weight = 0
        for j in range(SHIFTS):
            patch_sums[j] = 0
        for i in range(node * PER_LEAF, (node + 1) * PER_LEAF):
            add_probe(<const uint8_t *>(strips + offsets[i]), directions[i], reversals[i], weights[i], patch_sums)
            weight += whole_weights[i]
        for j in range(SHIFTS):
            sums[RIM + node * SHIFTS + j] = patch_sums[j]
        for i in range(ANCHORS_PER_LEAF):
            v += alike[node * ANCHORS_PER_LEAF + i]
        whole += weight
        chance[node] = f(2) * TUNING.chance * weight
        trust[node] = TUNING.least_trust + (f(1) - TUNING.least_trust) * smaller(
            v * TUNING.trust_slope * f(1.0 / ANCHORS_PER_LEAF), 1
        )
    # Each node may slip by a pixel, for the poses between the views.
    neighbourhood_maximum(sums + RIM, hidden_one(), nodes * SHIFTS, across + RIM)
    neighbourhood_maximum(across + RIM, 8, nodes * SHIFTS, slipped)
    for j in range(SHIFTS):
        total[j] = 0
    for node in range(nodes):
        for j in range(SHIFTS):
            total[j] += trust[node] * larger(
                <float>(<int>sums[RIM + node * SHIFTS + j] + <int>slipped[node * SHIFTS + j]) - chance[node], 0
            )
    best, u = 27, total[27]
    for i in range(1, 7):
        for j in range(1, 7):
            best = 8 * i + j if total[right * i + down * j] > u else best
            u = larger(total[right * i + down * j], u)
    found.score = f(0.5) * u / larger((f(1) - TUNING.chance) * whole, 1)
    found.x += best // 8 - 3
    found.y += best % 8 - 3


cdef hot match_quadrants(const Matcher *m, Found *found) noexcept nogil:
    match_nodes(m, m.band.quadrants, QUADRANTS, found)


cdef hot match_leaves(const Matcher *m, Found *found) noexcept nogil:
    match_nodes(m, m.band.leaves, LEAVES, found)


cdef inline int rank_of(const Found *rows, int count, int own) noexcept nogil:
    cdef int k, rank = 0
    for k in range(count):
        rank += (rows[k].score > rows[own].score) | ((rows[k].score == rows[own].score) & (k < own))
    return rank


cdef void match_rows(Matcher *m, int x, int y, Found *rows, int count, int descents) noexcept nogil:
    # Fills in the score and position of each row near (x, y). The leaves judge the `descents` that do best in the
    # quadrants, and the others score -1; with no descents the quadrants' scores stand.
    cdef int k, left = x - m.band.reach_x - 3, top = y - m.band.reach_y - 3
    if (left != m.left or top != m.top) and count:
        m.left, m.top = left, top
        if m.strips:
            fill_strips(m)
    m.templates += count
    if count > descents:
        m.nodes += QUADRANTS * count
        for k in range(count):
            rows[k].x, rows[k].y = x, y
            match_quadrants(m, &rows[k])
        if not descents:
            return
    for k in range(count):
        rows[k].x = count <= descents or rank_of(rows, count, k) < descents
    for k in range(count):
        rows[k].score = -1
        if rows[k].x:
            rows[k].x, rows[k].y = x, y
            match_leaves(m, &rows[k])
            m.nodes += LEAVES


cdef inline Found best_of(Matcher *m, int x, int y, Found *rows, int count, int descents, Found best) noexcept nogil:
    cdef int k
    match_rows(m, x, y, rows, count, descents)
    for k in range(count):
        if rows[k].score > best.score:
            best = rows[k]
    return best


cdef inline int listed(const Band *band, const int32_t *choices, int count, Found *rows) noexcept nogil:
    cdef int k, kept = 0
    for k in range(count):
        rows[kept].row = choices[k]
        kept += 0 <= choices[k] < band.views * band.sizes * band.turns
    return kept


cdef inline int neighbours(const Band *band, int row, bint itself, Found *rows) noexcept nogil:
    cdef int turns = band.turns, turn = row % turns, size = row // turns % band.sizes
    cdef int k, view = row // (turns * band.sizes), count = itself
    rows[0].row = row
    for k in range(-1, 2, 2):
        rows[count].row = row + k * turns
        count += 0 <= size + k < band.sizes
    for k in range(-1, 2, 2):
        rows[count].row = row - turn + (turn + k + turns) % turns
        count += band.wraps or 0 <= turn + k < turns
    for k in range(band.degree):
        rows[count].row = row + (band.links[view * band.degree + k] - view) * turns * band.sizes
        count += band.links[view * band.degree + k] >= 0
    return count


cdef Found *room_for(const Band *band, const int32_t[:, ::1] positions, const int32_t[:, ::1] choices) except NULL:
    cdef Py_ssize_t n
    cdef bint fits = positions.shape[0] == choices.shape[0] and positions.shape[1] >= 2 and choices.shape[1] >= 1
    for n in range(positions.shape[0] * fits):
        fits &= -2**28 < positions[n, 0] < 2**28 and -2**28 < positions[n, 1] < 2**28
    if not fits:
        raise ValueError("the positions and their choices do not fit together")
    return <Found *>scratch(FOR_CHOICES, (positions.shape[0] + choices.shape[1] + band.degree + 6) * sizeof(Found))


def match_cells(
    Bound bound not None, frame, const uint8_t[:, ::1] codes, const int32_t[:, ::1] positions,
    const int32_t[:, ::1] choices, int descents, int climbs,
):
    """Around each of `positions` (n, 2), match the rows of the lattice that `choices` (n, m) names, but negative ones.

    `descents` of them reach the leaves. Then, up to `climbs` times, move to the best position and match the best row's
    neighbours. Returns each position's best score; its x, y and row; and how many templates and nodes were visited.
    """
    cdef Matcher m = matcher_of(&bound.band, frame, codes)
    cdef Found *rows = room_for(m.band, positions, choices)
    score_array, best_array = np.empty(positions.shape[0], np.float32), np.empty((positions.shape[0], 3), np.int32)
    cdef float[::1] scores = score_array
    cdef int32_t[:, ::1] out = best_array
    cdef Py_ssize_t n
    cdef Found best
    cdef int x, y, climb, start
    cdef bint moved
    with nogil:
        for n in range(positions.shape[0]):
            x, y = positions[n, 0], positions[n, 1]
            best = best_of(&m, x, y, rows, listed(m.band, &choices[n, 0], choices.shape[1], rows), descents,
                           Found(-1, x, y, 0))
            for climb in range(climbs):
                moved = max(abs(best.x - x), abs(best.y - y)) > 1
                if moved:
                    x, y = best.x, best.y
                elif climb and best.row == start:
                    break
                start = best.row
                best = best_of(&m, x, y, rows, neighbours(m.band, start, moved, rows), m.band.degree + 5, best)
            scores[n], out[n, 0], out[n, 1], out[n, 2] = best.score, best.x, best.y, best.row
    return score_array, best_array, (m.templates, m.nodes)


def first_look(
    Bound bound not None, frame, const uint8_t[:, ::1] codes, const int32_t[:, ::1] positions,
    const int32_t[:, ::1] choices, const float[::1] peaks,
):
    """Each position's best match among its `choices`, and how many templates and nodes were visited.

    Those that do best in the quadrants, given their coarse `peaks`, reach the leaves; the others get an estimate.
    """
    cdef Found *rows = room_for(&bound.band, positions, choices)
    cdef Found *ranking = rows + choices.shape[1] + 1
    cdef int n, x, y, listing, count = positions.shape[0]
    if peaks.shape[0] != count or count == 0:
        raise ValueError("first_look needs a peak for each position")
    cdef Matcher m = matcher_of(&bound.band, frame, codes)
    m.strips = NULL  # too few probes to repay them
    result = np.empty(count, np.float32)
    cdef float[::1] scores = result
    cdef float descents = larger(TUNING.descending * count, TUNING.fewest_descents)
    with nogil:
        for n in range(count):
            x, y, listing = positions[n, 0], positions[n, 1], listed(m.band, &choices[n, 0], choices.shape[1], rows)
            scores[n] = best_of(&m, x, y, rows, listing, 0, Found(0, x, y, 0)).score
            ranking[n].score = (scores[n] + TUNING.match_floor) * peaks[n] * peaks[n]
        for n in range(count):
            if scores[n] > TUNING.strong_quadrants or rank_of(ranking, count, n) < descents:
                x, y, listing = positions[n, 0], positions[n, 1], listed(m.band, &choices[n, 0], choices.shape[1], rows)
                scores[n] = best_of(&m, x, y, rows, listing, listing, Found(0, x, y, 0)).score
                m.templates -= listing
            else:
                scores[n] *= TUNING.quadrant_discount
    return result, (m.templates, m.nodes)
