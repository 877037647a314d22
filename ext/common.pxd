# What every kernel family shares: run-time dispatch, and the packed pixel (red, green, blue and
# validity, one byte each from the lowest up).

from libc.stdint cimport int16_t, uint8_t, uint32_t

cdef extern from *:
    """
    #if !defined(__x86_64__) || !defined(__GLIBC__) || defined(FASTEIG_BASELINE)
    #define FASTEIG_HOT void
    #elif defined(FASTEIG_AVX2)
    #define FASTEIG_HOT __attribute__((flatten, target("arch=x86-64-v3"))) void
    #elif __clang_major__ >= 19
    #define FASTEIG_HOT __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
    #elif __GNUC__ >= 12
    #define FASTEIG_HOT __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
    #elif __clang_major__ >= 14
    #define FASTEIG_HOT __attribute__((target_clones("avx512bw", "avx2", "default"))) void
    #elif !defined(__clang__)
    #define FASTEIG_HOT __attribute__((flatten, target_clones("avx2", "default"))) void
    #else
    #define FASTEIG_HOT void
    #endif
    #ifdef __GNUC__
    #define FASTEIG_SCALAR() __asm__ volatile("")
    #define FASTEIG_PREFETCH(address) __builtin_prefetch(address)
    #define FASTEIG_ALIGNED __attribute__((aligned(64)))
    static inline Py_ssize_t fasteig_one(void) { Py_ssize_t one = 1; __asm__("" : "+r"(one)); return one; }
    #else
    #define FASTEIG_SCALAR()
    #define FASTEIG_PREFETCH(address)
    #define FASTEIG_ALIGNED
    #define fasteig_one() 1
    #endif
    """
    # Keeps its own loop from being vectorised: one of scattered loads, or one around a loop that should be.
    void keep_scalar "FASTEIG_SCALAR"() noexcept nogil
    void prefetch "FASTEIG_PREFETCH"(const void *address) noexcept nogil
    # A step between neighbours. If clang sees that it is 1, it carries values from one x to the next and stays scalar.
    Py_ssize_t hidden_one "fasteig_one"() noexcept nogil
    # A function that returns `hot` is compiled once per instruction set, with all that it calls inlined.
    ctypedef void hot "FASTEIG_HOT"
    # For arrays on the stack that other functions fill: a vector that straddles cache lines costs double.
    ctypedef float aligned_float "FASTEIG_ALIGNED float"
    # Outputs that alias nothing, so that loops vectorise without run-time checks.
    ctypedef float *floats_out "float *__restrict"
    ctypedef uint8_t *bytes_out "uint8_t *__restrict"
    ctypedef uint32_t *packed_out "uint32_t *__restrict"
    ctypedef int16_t *shorts_out "int16_t *__restrict"

cdef extern from "<math.h>" nogil:
    float sqrtf(float)
    float fabsf(float)
    float floorf(float)
    float cosf(float)
    float sinf(float)


cdef struct Picture:
    const uint32_t *packed
    int height
    int width
    bint grey, opaque  # whether its three channels are known to be equal, and all its pixels to be valid


cdef inline void prefetch_floats(const float *values, Py_ssize_t count) noexcept nogil:
    # All at once, so that the misses overlap.
    cdef Py_ssize_t line
    for line in range(count // 16 + 1):
        prefetch(values + 16 * line)


cdef inline float f(float value) noexcept nogil:
    # Cython's literals are doubles, which would halve the vector width.
    return value


cdef inline float larger(float a, float b) noexcept nogil:
    return a if a > b else b


cdef inline float smaller(float a, float b) noexcept nogil:
    return a if a < b else b


cdef inline float clamp(float value, float low, float high) noexcept nogil:
    # Written so that NaN becomes `low`: the result is often an index.
    return smaller(larger(value, low), high)


cdef inline float channel(uint32_t word, int number) noexcept nogil:
    return <float><int>((word >> (8 * number)) & 255u)
