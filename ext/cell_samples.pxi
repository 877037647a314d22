# Part of compare.pyx: sample the picture on the grid, as packed pixels and as brightness.

cdef inline void store(
    Grid grid, float red, float green, float blue, float validity, uint32_t *seen, float *tones,
) noexcept nogil:
    cdef float grey = (red + green + blue) * f(1.0 / 3)
    red = red if grid.colour else grey
    green = green if grid.colour else grey
    blue = blue if grid.colour else grey
    tones[0] = grid.tones[0] * red + grid.tones[1] * green + grid.tones[2] * blue
    seen[0] = (
        <int>(red + f(0.5)) | <int>(green + f(0.5)) << 8 | <int>(blue + f(0.5)) << 16 | <int>(validity > 0) << 24
    )


cdef hot gather_rotated(
    Picture picture, Grid grid, const double *state, packed_out seen, floats_out tones,
) noexcept nogil:
    cdef aligned_float us[RUN]
    cdef aligned_float vs[RUN]
    cdef aligned_float values[4][RUN]
    cdef float cos = state[2] * cosf(state[3]), sin = state[2] * sinf(state[3]), x0 = state[0], y0 = state[1]
    cdef float x, y, valid = K.valid_alpha
    cdef Py_ssize_t run, slot, i, count, at
    for run in range((grid.padded + RUN - 1) // RUN):
        count = min(RUN, grid.padded - run * RUN)
        for slot in range(SLOTS):
            for i in range(count):
                x = grid.xs[run * RUN + i] + (<int>slot % 4 - f(1.5))
                y = grid.ys[run * RUN + i] + (<int>slot // 4 - f(1.5))
                us[i] = x0 + cos * x + sin * y
                vs[i] = y0 - sin * x + cos * y
            sample(&picture, us, vs, count, values[0], RUN)
            at = slot * grid.padded + run * RUN
            for i in range(count):
                store(grid, values[0][i], values[1][i], values[2][i], values[3][i] - valid, seen + at + i,
                      tones + at + i)


cdef struct Columns:
    # Where a run of cells lies across the picture: the first pixel of each, then the second of each, and so on.
    int lefts[RUN]
    aligned_float fractions[RUN]
    float inside[RUN]
    int padded


cdef inline float between(const uint32_t *pair, int number, float fraction) noexcept nogil:
    return channel(pair[0], number) + fraction * (channel(pair[1], number) - channel(pair[0], number))


cdef inline void sample_row(Picture picture, int y, const Columns *columns, floats_out out) noexcept nogil:
    cdef uint32_t pairs[2 * RUN]
    cdef const uint32_t *row = picture.packed + <Py_ssize_t>y * picture.width
    cdef Py_ssize_t _, i, k, at = 0
    for i in range(columns.padded // 4):
        keep_scalar()
        for k in range(4):
            memcpy(pairs + 8 * i + 2 * k, row + columns.lefts[4 * i + k], 8)
    for _ in range(columns.padded // BLOCK):
        keep_scalar()
        for i in range(BLOCK):
            out[at + i] = between(pairs + 2 * (at + i), 0, columns.fractions[at + i])
            out[RUN + at + i] = between(pairs + 2 * (at + i), 1, columns.fractions[at + i])
            out[2 * RUN + at + i] = between(pairs + 2 * (at + i), 2, columns.fractions[at + i])
            out[3 * RUN + at + i] = between(pairs + 2 * (at + i), 3, columns.fractions[at + i]) * columns.inside[at + i]
        at += BLOCK


cdef inline void blend_rows(
    Grid grid, const float *upper, const float *lower, float fraction, float inside, int count, packed_out seen,
    floats_out tones,
) noexcept nogil:
    cdef float values[4]
    cdef float valid = K.valid_alpha
    cdef Py_ssize_t i, c
    for i in range(count // BLOCK * BLOCK):
        for c in range(4):
            values[c] = upper[c * RUN + i] + fraction * (lower[c * RUN + i] - upper[c * RUN + i])
        store(grid, values[0], values[1], values[2], values[3] * inside - valid, seen + i, tones + i)


cdef hot gather_upright(
    Picture picture, Grid grid, const double *state, int first, int count, const uint32_t *view, uint32_t *seen,
    float *tones,
) noexcept nogil:
    # Of `count` columns of cells. Without a rotation the sampling is separable, and each row is read once, not twice.
    cdef Columns columns
    cdef aligned_float rows[2][4 * RUN]
    cdef uint32_t row_seen[RUN]
    cdef float row_tones[RUN]
    cdef int held[2]
    cdef float wanted, x, y, scale = state[2], x0 = state[0], y0 = state[1]
    cdef int i, k, top, line
    cdef Py_ssize_t at
    columns.padded, held[0], held[1] = (4 * count + BLOCK - 1) // BLOCK * BLOCK, -1, -1
    for k in range(5):
        for i in range(count if k < 4 else columns.padded - 4 * count):
            columns.fractions[k * count + i] = grid.xs[first] + (4 * i + k - f(1.5))
    for i in range(columns.padded):
        wanted = x0 + scale * columns.fractions[i]
        x = clamp(wanted, 0, picture.width - 1)
        columns.lefts[i] = min(<int>x, picture.width - 2)
        columns.fractions[i] = x - columns.lefts[i]
        columns.inside[i] = larger(f(1) - fabsf(x - wanted), 0)
    for line in range(grid.cells // grid.columns * 4):
        wanted = y0 + scale * (grid.ys[0] + (line - f(1.5)))
        y = clamp(wanted, 0, picture.height - 1)
        top = min(<int>y, picture.height - 2)
        for k in range(top, top + 2):
            if held[k & 1] != k:
                sample_row(picture, k, &columns, rows[k & 1])
                held[k & 1] = k
        blend_rows(grid, rows[top & 1], rows[~top & 1], y - top, larger(f(1) - fabsf(y - wanted), 0), columns.padded,
                   row_seen, row_tones)
        for k in range(4):
            at = <Py_ssize_t>(line % 4 * 4 + k) * grid.padded + line // 4 * grid.columns + first
            memcpy(seen + at, row_seen + k * count, count * sizeof(uint32_t))
            memcpy(tones + at, row_tones + k * count, count * sizeof(float))
            prefetch(view + at)
            prefetch(view + at + BLOCK)


cdef void gather(
    Picture picture, Grid grid, const double *state, const uint32_t *view, uint32_t *seen, float *tones,
) noexcept nogil:
    # The `view` that will be compared is fetched into the cache meanwhile.
    cdef int n, first, runs = (4 * grid.columns + RUN - 1) // RUN
    if state[3] != 0 or min(picture.width, picture.height) < 2:
        gather_rotated(picture, grid, state, seen, tones)
        return
    for n in range(runs):
        first = grid.columns * n // runs
        gather_upright(picture, grid, state, first, grid.columns * (n + 1) // runs - first, view, seen, tones)
    for n in range(SLOTS):
        memset(seen + n * grid.padded + grid.cells, 0, (grid.padded - grid.cells) * sizeof(uint32_t))
        memset(tones + n * grid.padded + grid.cells, 0, (grid.padded - grid.cells) * sizeof(float))
