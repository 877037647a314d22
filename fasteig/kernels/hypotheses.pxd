from common cimport Picture
from libc.stdint cimport uint32_t

from fasteig.kernels.templates cimport Band, Rendition


cdef enum:  # as in layout.py: the numbers of features, and the columns of a table
    APPEARANCE = 68
    CONTEXT = 9
    WORKING = APPEARANCE + CONTEXT
    FINAL = WORKING + APPEARANCE + 7
    VIEW = 0
    FIT = 1
    DETAIL_FIT = 13
    LINK_MERITS = 25

cdef struct Fit:
    double state[4]
    double merit, logit
    double light[6]

cdef struct Rows:  # a table
    Py_ssize_t count, width, area
    double *fits
    float *features
    uint32_t *supports

cdef struct Source:
    Picture picture
    int halvings  # from the band's level to the picture's
    int left, top  # where it starts at that level

cdef struct Examiner:
    const Band *band
    const Rendition *rendition
    Source edges, cells  # what the probes read, and what the grid does
    const float *frame_light
    const float *merit
    const float *network
    int column  # of the first feature to write
    float sigma
    float *scratch

cdef const float *checked_network(const float[::1] network, Py_ssize_t inputs) except NULL
cdef void carry(const double *state, const Source *source, double *out) noexcept nogil
cdef void examine_view(
    const Examiner *e, int view, int rounds, Fit *fit, float *features, uint32_t *support,
) noexcept nogil
cdef Examiner examiner_of(const Band *band, frame, const float[::1] frame_light, networks) except *
cdef Rows rows_of(table, const Band *band) except *
cdef new_table(const Band *band, Py_ssize_t count)
cdef void examine_into(
    const Examiner *e, Rows rows, Py_ssize_t n, int view, const double *state, const float *context, int rounds,
) noexcept nogil
