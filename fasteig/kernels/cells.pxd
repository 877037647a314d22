from common cimport Picture
from libc.stdint cimport uint8_t, uint64_t

from fasteig.kernels.templates cimport Band


cdef struct Matcher:
    const Band *band
    const uint8_t *codes
    int height, width
    Picture colours  # at half the size of the codes
    # strips[y, x] holds the codes of rows y to y + 7, so that an 8x8 patch is 64 bytes in a row.
    uint64_t *strips
    int left, top, columns, rows  # the part of the frame that they hold; with no strips, each patch is copied
    int templates, nodes  # how many have been visited

cdef struct Found:
    float score
    int x, y, row

cdef Matcher matcher_of(const Band *band, frame, const uint8_t[:, ::1] codes) except *
cdef void match_rows(Matcher *matcher, int x, int y, Found *rows, int count, int descents) noexcept nogil
