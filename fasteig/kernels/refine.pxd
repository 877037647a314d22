from common cimport Picture


cdef void refine_state(
    Picture picture, const float *probes, double *state, const double *limits, int rounds, float sigma, float *found,
) noexcept nogil
cdef void add_probe_features(
    const float *probes, const float *found, const float *light, bint colour, float *out,
) noexcept nogil
