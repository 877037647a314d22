"""From hypotheses to verified ones in one call: the search among the views, then the comparison in full detail."""

from common cimport Picture, clamp, cosf, fabsf, hot, sinf
from libc.math cimport INFINITY, cos, fabs, ldexp, rint, sin
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from probes cimport LIGHT_CONTRAST

from fasteig.kernels.cells cimport Found, Matcher, match_rows, matcher_of
from fasteig.kernels.compare cimport likenesses
from fasteig.kernels.hypotheses cimport (
    APPEARANCE, DETAIL_FIT, FINAL, FIT, LINK_MERITS, VIEW, WORKING, Examiner, Fit, Rows, Source, carry, checked_network,
    examine_into, examine_view, examiner_of, new_table, rows_of,
)
from fasteig.kernels.pixels cimport pack_run
from fasteig.kernels.templates cimport FOR_PIXELS, FOR_TRIALS, Band, Bound, Grid, picture_of, scratch

from fasteig.kernels import tuning
from fasteig.kernels.records import Table

cdef enum:
    STAY, CLIMB, SEARCH
    MOST_TRIALS = 64
    MOST_VIEWS = 128
    SLACK = 12  # pixels around a grid, for the refinement's moves and taps

cdef struct Tuning:
    int rounds, most_steps, most_trials, rivals_in_detail, spread_views, most_lookalikes, edge_descents
    int rivals_by_edges, rivals_by_likeness
    double fine_tolerance, plateau, hopeless, tie, working_say, sure, distinct, doubtful, same_outline, close_enough
    double alike_enough

cdef Tuning K = dict(vars(tuning.Views))
assert K.most_trials <= MOST_TRIALS and max(K.spread_views, K.most_lookalikes) <= MOST_VIEWS

cdef struct Trials:
    # The views tried at one position.
    const Band *band
    Examiner examiner
    Matcher matcher
    Rows rows
    int count, best
    bint expanded[MOST_TRIALS]


cdef inline Fit *fit_of(const Trials *t, int n) noexcept nogil:
    return <Fit *>(t.rows.fits + n * t.rows.width + FIT)


cdef inline int view_of(const Trials *t, int n) noexcept nogil:
    return <int>t.rows.fits[n * t.rows.width + VIEW]


cdef int trial_of(const Trials *t, int view) noexcept nogil:
    cdef int n
    for n in range(t.count):
        if view_of(t, n) == view:
            return n
    return -1


cdef void copy_row(Rows source, Py_ssize_t n, Rows target, Py_ssize_t k) noexcept nogil:
    memcpy(target.fits + k * source.width, source.fits + n * source.width, source.width * sizeof(double))
    memcpy(target.features + k * FINAL, source.features + n * FINAL, FINAL * sizeof(float))
    memcpy(target.supports + k * source.area, source.supports + n * source.area, source.area * sizeof(uint32_t))


cdef void attempt(Trials *t, int view, const double *state, int rounds) noexcept nogil:
    if t.count < K.most_trials and trial_of(t, view) < 0:
        examine_into(&t.examiner, t.rows, t.count, view, state, t.rows.features + APPEARANCE, rounds)
        t.expanded[t.count] = False
        t.best = t.count if fit_of(t, t.count).merit > fit_of(t, t.best).merit else t.best
        t.count += 1


cdef int best_left(const Trials *t, const bint *taken) noexcept nogil:
    cdef int n, best = -1
    for n in range(t.count):
        if not taken[n] and (best < 0 or fit_of(t, n).merit > fit_of(t, best).merit):
            best = n
    return best


cdef void hill_climb(Trials *t, double tolerance) noexcept nogil:
    # Try the neighbours of the best view, and of any within `tolerance` of its merit, best first.
    cdef double state[4]
    cdef const double *own
    cdef const float *drift
    cdef int _, link, start
    cdef const Fit *best
    for _ in range(K.most_steps):
        start, best = best_left(t, t.expanded), fit_of(t, t.best)
        if start < 0 or fit_of(t, start).merit < best.merit - tolerance * (best.logit > K.hopeless):
            break
        t.expanded[start], own = True, fit_of(t, start).state
        for link in range(view_of(t, start) * t.band.degree, (view_of(t, start) + 1) * t.band.degree):
            if t.band.links[link] >= 0:
                drift = t.band.drifts + 2 * link
                state[:] = [own[0] - own[2] * (cos(own[3]) * drift[0] + sin(own[3]) * drift[1]),
                            own[1] - own[2] * (cos(own[3]) * drift[1] - sin(own[3]) * drift[0]), own[2], own[3]]
                attempt(t, t.band.links[link], state, 1)


cdef inline int bit_count(uint64_t word) noexcept nogil:
    word -= word >> 1 & 0x5555555555555555ULL
    word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL)
    return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >> 56


cdef hot mark_lookalikes(const Band *band, int view, int among, bint *marks) noexcept nogil:
    cdef const uint64_t *own = band.silhouettes + <Py_ssize_t>view * band.words
    cdef const uint64_t *other
    cdef int n, k, shared, either
    for n in range(among):
        other, shared, either = band.silhouettes + <Py_ssize_t>n * band.words, 0, 0
        for k in range(band.words):
            shared += bit_count(own[k] & other[k])
            either += bit_count(own[k] | other[k])
        marks[n] = shared > K.same_outline * either


cdef int rivals(const Trials *t, int among, bint any_outline, int *views) noexcept nogil:
    # The best view, then an even sample of the first `among` that have its outline, or any, less those tried.
    cdef bint *marks = <bint *>(t.rows.supports + K.most_trials * t.rows.area)
    cdef int n, step, seen = 0, count = 1, most = K.spread_views if any_outline else K.most_lookalikes
    views[0] = view_of(t, t.best)
    if not any_outline:
        mark_lookalikes(t.band, views[0], among, marks)
    for n in range(among):
        seen += any_outline or marks[n]
    step, seen = (seen + most - 1) // most, 0
    for n in range(among):
        if any_outline or marks[n]:
            if seen % step == 0 and trial_of(t, n) < 0:
                views[count] = n
                count += 1
            seen += 1
    return count


cdef int take_best(float *scores, int count, double fraction) noexcept nogil:
    # The number of the best score after the first, if it exceeds that fraction of the first; else 0.
    cdef int n, best = 1
    for n in range(2, count):
        best = n if scores[n] > scores[best] else best
    if count < 2 or not scores[best] > fraction * scores[0]:
        return 0
    scores[best] = -INFINITY
    return best


cdef void try_by_edges(Trials *t, const int *views, int count) noexcept nogil:
    # Views that would fit if they were a little larger, smaller or moved.
    cdef Found rows[3 * (MOST_VIEWS + 1)]
    cdef Found best[MOST_VIEWS + 1]
    cdef float scores[MOST_VIEWS + 1]
    cdef double state[4]
    cdef const Band *band = t.band
    cdef const double *own = fit_of(t, t.best).state
    cdef int _, n, k, size = 0, turn = 0
    cdef int x = <int>clamp(rint(own[0]), -1e8, 1e8), y = <int>clamp(rint(own[1]), -1e8, 1e8)
    for k in range(band.sizes):
        size = k if fabs(band.scales[k] - own[2]) < fabs(band.scales[size] - own[2]) else size
    for k in range(band.turns):
        turn = k if cos(band.angles[k] - own[3]) > cos(band.angles[turn] - own[3]) else turn
    cdef int smallest = max(size - 1, 0), sizes = min(size + 2, band.sizes) - smallest
    for k in range(count * sizes):
        rows[k].row = (views[k // sizes] * band.sizes + smallest + k % sizes) * band.turns + turn
    match_rows(&t.matcher, x, y, rows, sizes, sizes)
    match_rows(&t.matcher, x, y, rows + sizes, (count - 1) * sizes, K.edge_descents)
    for k in range(count * sizes):
        if k % sizes == 0 or rows[k].score > scores[k // sizes]:
            best[k // sizes], scores[k // sizes] = rows[k], rows[k].score
    for _ in range(K.rivals_by_edges):
        n = take_best(scores, count, K.close_enough)
        if n:
            state[:] = [best[n].x, best[n].y, band.scales[best[n].row // band.turns % band.sizes], band.angles[turn]]
            attempt(t, views[n], state, K.rounds)


cdef void try_by_likeness(Trials *t, const int *views, int count) noexcept nogil:
    # Edges cannot tell the views of a round object apart; its shading and markings can.
    cdef float scores[MOST_VIEWS + 1]
    cdef double state[4]
    cdef const Fit *own = fit_of(t, t.best)
    cdef int _, n
    carry(own.state, &t.examiner.cells, state)
    likenesses(t.examiner.cells.picture, t.band.working.grid, state, t.band.working.views, views, count,
               own.light[LIGHT_CONTRAST], t.examiner.scratch, scores)
    for _ in range(K.rivals_by_likeness):
        n = take_best(scores, count, K.alike_enough)
        if n:
            attempt(t, views[n], own.state, K.rounds)


cdef inline double link_merit(const Trials *t, int link) noexcept nogil:
    cdef int n = trial_of(t, t.band.links[view_of(t, t.best) * t.band.degree + link])
    return fit_of(t, n).merit if n >= 0 else -INFINITY


cdef bint is_distinct(const Trials *t) noexcept nogil:
    cdef int link
    for link in range(t.band.degree):
        if -INFINITY < link_merit(t, link) < fit_of(t, t.best).merit - K.distinct:
            return fit_of(t, t.best).logit > K.sure
    return False


cdef void search(Trials *t, Rows given, Py_ssize_t row, int effort) noexcept nogil:
    # Climb, then unless it is hopeless try the views that could be mistaken for the best; all, while it is in doubt.
    cdef int views[MOST_VIEWS + 1]
    cdef int by_edges, first, count
    copy_row(given, row, t.rows, 0)
    t.count, t.best, t.expanded[0] = 1, 0, False
    if effort != STAY:
        hill_climb(t, K.plateau if effort == SEARCH else 0)
    if effort != SEARCH or fit_of(t, t.best).logit <= K.hopeless:
        return
    for by_edges in range(not is_distinct(t), -1, -1):
        first = t.best
        count = rivals(t, t.band.own if by_edges else t.band.views, by_edges and fit_of(t, first).logit <= K.sure,
                       views)
        if count > 1 and by_edges:
            try_by_edges(t, views, count)
        elif count > 1:
            try_by_likeness(t, views, count)
        if t.best != first:
            hill_climb(t, K.plateau)


cdef int close_rivals(const Trials *t, int *chosen) noexcept nogil:
    # The best trial, then the few that nearly tie with it and are not its neighbours or each other's.
    cdef bint taken[MOST_TRIALS]
    cdef int n, link, count = 0, trial = t.best
    cdef int most = K.rivals_in_detail if fit_of(t, t.best).logit > K.doubtful else 0
    for n in range(t.count):
        taken[n] = False
    while trial >= 0 and count <= most and fit_of(t, trial).merit > fit_of(t, t.best).merit - K.tie:
        chosen[count], taken[trial] = trial, True
        count += 1
        for link in range(view_of(t, trial) * t.band.degree, (view_of(t, trial) + 1) * t.band.degree):
            n = trial_of(t, t.band.links[link])
            if n >= 0:
                taken[n] = True
        trial = best_left(t, taken)
    return count


cdef struct Bytes:
    # A frame whose level 0 has not been packed, and room for a window of it.
    const uint8_t *pixels
    Py_ssize_t stride, room
    int height, width, depth
    bint bgr
    uint32_t *window


cdef inline void reach_of(const Band *band, double scale, double radians, float *reach) noexcept nogil:
    # Of the detailed grid, in the frame's own pixels.
    cdef Grid grid = band.detailed.grid
    cdef float across = 2 * grid.columns + 1, down = 2 * (grid.cells // grid.columns) + 1
    cdef float factor = ldexp(scale, band.detailed.grid_level)
    reach[0] = factor * (fabsf(cosf(radians)) * across + fabsf(sinf(radians)) * down) + SLACK
    reach[1] = factor * (fabsf(sinf(radians)) * across + fabsf(cosf(radians)) * down) + SLACK


cdef Source window_around(const Bytes *frame, const Band *band, const double *state) noexcept nogil:
    cdef float reach[2]
    cdef float x = ldexp(state[0] + 0.5, band.level), y = ldexp(state[1] + 0.5, band.level)
    reach_of(band, state[2], state[3], reach)
    cdef int row, left = <int>clamp(x - reach[0], 0, frame.width - 1)
    cdef int top = <int>clamp(y - reach[1], 0, frame.height - 1)
    cdef int width = min(<int>clamp(x + reach[0], left + 1, frame.width) - left, frame.room)
    cdef int height = min(<int>clamp(y + reach[1], top + 1, frame.height) - top, frame.room // width)
    for row in range(height):
        pack_run(frame.pixels + (top + row) * frame.stride + left * frame.depth, width, frame.depth, frame.bgr,
                 frame.window + <Py_ssize_t>row * width)
    return Source(Picture(frame.window, height, width, frame.depth == 1, True), -band.level, left, top)


cdef Bytes bytes_of(frame, const Band *band) except *:
    cdef const uint8_t[:, :, :] pixels = frame.pixels
    cdef int depth = pixels.shape[2]
    if depth not in (1, 3, 4) or (depth > 1 and pixels.strides[2] != 1) or pixels.strides[1] != depth:
        raise ValueError("verify needs 1, 3 or 4 channels in contiguous rows")
    cdef float reach[2]
    reach_of(band, band.limits[1], 0, reach)
    cdef Py_ssize_t room = <Py_ssize_t>min(4 * (reach[0]**2 + reach[1]**2), pixels.shape[0] * pixels.shape[1])
    return Bytes(&pixels[0, 0, 0], pixels.strides[0], room, pixels.shape[0], pixels.shape[1], depth, frame.bgr,
                 <uint32_t *>scratch(FOR_PIXELS, room * sizeof(uint32_t)))


cdef void compare_in_detail(Trials *t, Examiner e, const Bytes *frame, uint32_t *spare) noexcept nogil:
    # Views that tie at the working size are told apart here; the winner becomes the best.
    cdef int chosen[MOST_TRIALS]
    cdef int k, n
    cdef Fit *fit
    cdef Source window
    cdef double merit, best = -INFINITY
    for k in range(close_rivals(t, chosen)):
        n = chosen[k]
        fit = <Fit *>(t.rows.fits + n * t.rows.width + DETAIL_FIT)
        fit[0] = fit_of(t, n)[0]
        if frame.pixels:
            window = window_around(frame, t.band, fit.state)
            e.edges = e.edges if e.rendition.level else window
            e.cells = e.cells if e.rendition.grid_level else window
        examine_view(&e, view_of(t, n), K.rounds, fit, t.rows.features + n * FINAL, spare)
        merit = K.working_say * fit_of(t, n).merit + fit.merit
        if merit > best:
            best, t.best = merit, n


cdef Trials trials_of(const Band *band, frame, frame_light, networks, codes, Rows given, int effort) except *:
    cdef Trials t
    t.band, t.examiner, t.rows = band, examiner_of(band, frame, frame_light, networks), given
    if effort == SEARCH and band.views > 1:
        t.matcher = matcher_of(band, frame, codes)
    cdef Py_ssize_t n, spare = max(band.views, 3 * band.detailed.grid.cells + 6)  # marks, or a support in detail
    for n in range(given.count):
        if not 0 <= given.fits[n * given.width + VIEW] < band.views:
            raise ValueError("the search among views needs views that exist")
    t.rows.fits = <double *>scratch(FOR_TRIALS, 4 * (K.most_trials * (2 * given.width + FINAL + given.area) + spare))
    t.rows.features = <float *>(t.rows.fits + K.most_trials * given.width)
    t.rows.supports = <uint32_t *>(t.rows.features + K.most_trials * FINAL)
    return t


def tried_views(Bound bound not None, frame, frame_light, networks, codes, table, Py_ssize_t row):
    """Every view that `verify` would refine in its search from one row of a table."""
    cdef Rows given = rows_of(table, &bound.band)
    if not 0 <= row < given.count:
        raise ValueError("tried_views needs a row that exists")
    result = new_table(&bound.band, K.most_trials)
    cdef Rows out = rows_of(result, &bound.band)
    cdef Trials t = trials_of(&bound.band, frame, frame_light, networks, codes, given, SEARCH)
    search(&t, given, row, SEARCH)
    for row in range(t.count):
        copy_row(t.rows, row, out, row)
    return Table(*(array[:t.count] for array in result))


def verify(Bound bound not None, frame, frame_light, networks, codes, table, list chosen, int effort):
    """A table of the `chosen` rows, each in the best view that `effort` finds, and compared in full detail.

    Only a full search reads the edge `codes`.
    """
    cdef const Band *band = &bound.band
    cdef Rows given = rows_of(table, band)
    if not chosen or min(chosen) < 0 or max(chosen) >= given.count:
        raise ValueError("verify needs rows that exist")
    result = new_table(band, len(chosen))
    cdef Rows out = rows_of(result, band)
    cdef Py_ssize_t n, link
    for n in range(out.count):
        copy_row(given, chosen[n], out, n)
    cdef Bytes unpacked
    cdef Source sources[2]
    unpacked.pixels = NULL
    for n, level in enumerate((band.detailed.level, band.detailed.grid_level)):
        if level or not band.level or frame.ignore is not None:
            sources[n] = Source(picture_of(frame, level), level - band.level, 0, 0)
        elif not unpacked.pixels:  # spare packing all of the frame
            unpacked = bytes_of(frame, band)
    cdef Trials t = trials_of(band, frame, frame_light, networks, codes, out, effort)
    cdef Examiner e = t.examiner
    e.rendition, e.edges, e.cells, e.column, e.sigma = &band.detailed, sources[0], sources[1], WORKING, K.fine_tolerance
    e.network = checked_network(networks[2], FINAL)
    with nogil:
        for n in range(out.count):
            search(&t, out, n, effort)
            compare_in_detail(&t, e, &unpacked, t.rows.supports + K.most_trials * t.rows.area)
            copy_row(t.rows, t.best, out, n)
            for link in range(band.degree):
                out.fits[n * out.width + LINK_MERITS + link] = link_merit(&t, link)
    return result
