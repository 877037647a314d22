"""Everything that makes a hypothesis of a candidate, in one call: refinement, comparison, and the fitted networks.

A network is one array: the number of its layers, their widths from the input on, then each layer's matrix and bias.
"""

import numpy as np

from common cimport aligned_float, floats_out, hot, larger, prefetch_floats
from libc.math cimport INFINITY, ldexp, log
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset
from probes cimport EDGE_ROWS, LIGHT_SIZE, MEASURED_ROWS, PROBES

from fasteig.kernels.compare cimport compare_view, scratch_size
from fasteig.kernels.refine cimport add_probe_features, refine_state
from fasteig.kernels.templates cimport FOR_CELLS, Band, Bound, picture_of, scratch

from fasteig.kernels import layout, tuning
from fasteig.kernels.records import Table

cdef enum:
    WIDEST = 256
    RUN = 32

cdef float TOLERANCE = tuning.Views.tolerance
cdef Py_ssize_t PROBE_COLUMN = len(layout.VIEW_FEATURES)
assert (APPEARANCE, WORKING, FINAL) == (layout.APPEARANCE, layout.WORKING, len(layout.FINAL_FEATURES))


cdef hot apply_layer(
    const float *values, Py_ssize_t inputs, const float *matrix, Py_ssize_t outputs, float least, floats_out out,
) noexcept nogil:
    cdef float sums[RUN]
    cdef Py_ssize_t i, j, run, done = outputs // RUN * RUN
    for j in range(outputs):
        out[j] = matrix[inputs * outputs + j]
    for run in range(outputs // RUN):
        for j in range(RUN):
            sums[j] = 0
        for i in range(inputs):
            for j in range(RUN):
                sums[j] += values[i] * matrix[i * outputs + run * RUN + j]
        for j in range(RUN):
            out[run * RUN + j] += sums[j]
    for i in range(inputs if done < outputs else 0):
        for j in range(done, outputs):
            out[j] += values[i] * matrix[i * outputs + j]
    for j in range(outputs):
        out[j] = larger(out[j], least)


cdef float logit_of(const float *network, const float *features) noexcept nogil:
    cdef float values[2][WIDEST]
    cdef int layer, inputs, outputs, layers = <int>network[0]
    cdef const float *matrix = network + layers + 2
    for layer in range(layers):
        inputs = <int>network[layer + 1]
        outputs = <int>network[layer + 2]
        apply_layer(features, inputs, matrix, outputs, 0 if layer < layers - 1 else -1e30, values[layer % 2])
        features = values[layer % 2]
        matrix += (inputs + 1) * outputs
    return features[0]


cdef const float *checked_network(const float[::1] network, Py_ssize_t inputs) except NULL:
    cdef Py_ssize_t layer, layers = <Py_ssize_t>network[0] if network.shape[0] else 0, size = layers + 2
    cdef bint fits = 0 < layers <= network.shape[0] - 2 and network[1] == inputs
    for layer in range(layers * fits):
        fits &= 0 < network[layer + 2] <= WIDEST
        size += (<Py_ssize_t>network[layer + 1] + 1) * <Py_ssize_t>network[layer + 2]
    if not fits or size != network.shape[0]:
        raise ValueError("a network and its features do not fit together")
    return &network[0]


def logit(const float[::1] network, const float[::1] features):
    """What `network` makes of one row of features."""
    return logit_of(checked_network(network, features.shape[0]), &features[0])


def judge_candidates(
    const float[::1] network, const float[::1] matches, const float[::1] peaks, const float[::1] offsets, float floor,
):
    """Candidates' contexts and logits: three logarithms each of the match, the peak and 1, plus `offsets`."""
    checked_network(network, CONTEXT)
    if peaks.shape[0] != matches.shape[0] or offsets.shape[0] != CONTEXT:
        raise ValueError("judge_candidates was given arrays that do not fit together")
    result = np.empty((matches.shape[0], CONTEXT), np.float32), np.empty(matches.shape[0], np.float32)
    cdef float[:, ::1] contexts = result[0]
    cdef float[::1] logits = result[1]
    cdef float logarithms[3]
    cdef Py_ssize_t n, j
    for n in range(matches.shape[0]):
        logarithms[:] = [log(larger(matches[n], 0) + floor), log(peaks[n]), 0]
        for j in range(CONTEXT):
            contexts[n, j] = logarithms[j // 3] + offsets[j]
        logits[n] = logit_of(&network[0], &contexts[n, 0])
    return result


cdef void carry(const double *state, const Source *source, double *out) noexcept nogil:
    out[0] = ldexp(state[0] + 0.5, -source.halvings) - 0.5 - source.left
    out[1] = ldexp(state[1] + 0.5, -source.halvings) - 0.5 - source.top
    out[2], out[3] = state[2], state[3]


cdef void examine_view(
    const Examiner *e, int view, int rounds, Fit *fit, float *features, uint32_t *support,
) noexcept nogil:
    # Refines `fit` and compares there. The merit reads the features that this writes, and the network all of them.
    cdef aligned_float found[MEASURED_ROWS * PROBES]
    cdef float light[LIGHT_SIZE]
    cdef double state[4]
    cdef const float *probes = e.rendition.probes + <Py_ssize_t>view * EDGE_ROWS * PROBES
    cdef int c
    prefetch_floats(probes, EDGE_ROWS * PROBES)
    carry(fit.state, &e.edges, state)
    refine_state(e.edges.picture, probes, state, e.band.limits, rounds, e.sigma, found)
    fit.state[0] = ldexp(state[0] + 0.5 + e.edges.left, e.edges.halvings) - 0.5
    fit.state[1] = ldexp(state[1] + 0.5 + e.edges.top, e.edges.halvings) - 0.5
    fit.state[2], fit.state[3] = state[2], state[3]
    carry(fit.state, &e.cells, state)
    compare_view(e.cells.picture, e.rendition.grid, state,
                 e.rendition.views + <Py_ssize_t>view * 16 * e.rendition.grid.padded, e.frame_light, e.scratch,
                 features + e.column, light, support)
    add_probe_features(probes, found, light, e.band.colour, features + e.column + PROBE_COLUMN)
    fit.merit = logit_of(e.merit, features + e.column)
    fit.logit = logit_of(e.network, features)
    for c in range(LIGHT_SIZE):
        fit.light[c] = light[c]


cdef Examiner examiner_of(const Band *band, frame, const float[::1] frame_light, networks) except *:
    # At the working size. Its caller keeps the arguments alive.
    if frame_light.shape[0] != 5:
        raise ValueError("examining needs the frame's light")
    cdef Source edges = Source(picture_of(frame, band.level), 0, 0, 0), cells = edges
    if band.working.grid_level != band.level:
        cells = Source(picture_of(frame, band.working.grid_level), band.working.grid_level - band.level, 0, 0)
    return Examiner(
        band, &band.working, edges, cells, &frame_light[0], checked_network(networks[0], APPEARANCE),
        checked_network(networks[1], WORKING), 0, TOLERANCE,
        <float *>scratch(FOR_CELLS, max(scratch_size(band.working.grid), scratch_size(band.detailed.grid))),
    )


cdef Rows rows_of(table, const Band *band) except *:
    cdef double[:, ::1] fits = table[0]
    cdef float[:, ::1] features = table[1]
    cdef uint32_t[:, :, ::1] supports = table[2]
    cdef Py_ssize_t count = fits.shape[0], columns = band.working.grid.columns
    if (count == 0 or features.shape[0] != count or supports.shape[0] != count or features.shape[1] != FINAL
            or fits.shape[1] != LINK_MERITS + band.degree or supports.shape[2] != columns + 2
            or supports.shape[1] != band.working.grid.cells // columns + 2):
        raise ValueError("a table and its templates do not fit together")
    return Rows(count, fits.shape[1], supports.shape[1] * supports.shape[2], &fits[0, 0], &features[0, 0],
                &supports[0, 0, 0])


cdef new_table(const Band *band, Py_ssize_t count):
    cdef int columns = band.working.grid.columns
    return Table(
        np.empty((count, LINK_MERITS + band.degree)), np.empty((count, FINAL), np.float32),
        np.empty((count, band.working.grid.cells // columns + 2, columns + 2), np.uint32),
    )


cdef void examine_into(
    const Examiner *e, Rows rows, Py_ssize_t n, int view, const double *state, const float *context, int rounds,
) noexcept nogil:
    # A whole row, whose fit in detail is for now the working one, and whose links are untried.
    cdef double *row = rows.fits + n * rows.width
    cdef float *features = rows.features + n * FINAL
    cdef Py_ssize_t k
    row[VIEW] = view
    memcpy(row + FIT, state, 4 * sizeof(double))
    memcpy(features + APPEARANCE, context, CONTEXT * sizeof(float))
    memset(features + WORKING, 0, (FINAL - WORKING) * sizeof(float))
    examine_view(e, view, rounds, <Fit *>(row + FIT), features, rows.supports + n * rows.area)
    memcpy(row + DETAIL_FIT, row + FIT, sizeof(Fit))
    for k in range(LINK_MERITS, rows.width):
        row[k] = -INFINITY


def examine(
    Bound bound not None, frame, const float[::1] frame_light, networks, const double[:, ::1] starts,
    const float[:, ::1] contexts, int rounds,
):
    """A table of hypotheses at the working size, refined from `starts` (view, x, y, scale, radians).

    `networks` are those of the merit, of the working size and of full detail.
    """
    cdef Examiner e = examiner_of(&bound.band, frame, frame_light, networks)
    cdef Py_ssize_t n, count = starts.shape[0]
    cdef bint fits = starts.shape[1] == 5 and contexts.shape[0] == count and contexts.shape[1] == CONTEXT
    for n in range(count * fits):
        fits &= 0 <= starts[n, 0] < e.band.views
    if not fits:
        raise ValueError("examine needs views that exist, and a context for each")
    table = new_table(e.band, count)
    cdef Rows rows = rows_of(table, e.band)
    with nogil:
        for n in range(count):
            examine_into(&e, rows, n, <int>starts[n, 0], &starts[n, 1], &contexts[n, 0], rounds)
    return table
