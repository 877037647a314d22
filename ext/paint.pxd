# The colour bins in which a mesh's paint is weighed against a frame.

from libc.stdint cimport uint32_t

cdef enum:
    COLOURS = 32 * 32 * 32


cdef inline int bin_of(uint32_t pixel) noexcept nogil:
    return (pixel >> 3 & 31) << 10 | (pixel >> 11 & 31) << 5 | pixel >> 19 & 31
