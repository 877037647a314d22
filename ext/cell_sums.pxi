# Part of compare.pyx: add up each cell's pixels and gradients.

cdef inline Py_ssize_t across(Py_ssize_t slot, Py_ssize_t step, Py_ssize_t cells) noexcept nogil:
    # From a pixel to the next on its right, or with a `step` of -1 on its left.
    return step * cells if 0 <= slot % 4 + step < 4 else step * (1 - 3 * cells)


cdef inline Py_ssize_t down(Py_ssize_t slot, Py_ssize_t step, Py_ssize_t cells, Py_ssize_t columns) noexcept nogil:
    return 4 * step * cells if 0 <= slot + 4 * step < SLOTS else step * (columns - 12 * cells)


cdef inline void add_colours(
    const uint32_t *seen, const float *tones, const uint32_t *own, const float *own_tones, Grid grid, bint colour,
    floats_out t,
) noexcept nogil:
    # Of one block of cells, whose sums stay in registers.
    cdef float s[OWN_ENERGY][BLOCK]
    cdef Py_ssize_t slot, i, at, left, right, above, below, cells = grid.padded
    cdef float alpha, valid, weight, outside = K.outside_alpha, rim = K.rim_weight, backdrop = grid.backdrop
    memset(s, 0, sizeof(s))
    for slot in range(SLOTS):
        keep_scalar()
        left, right = across(slot, -1, cells), across(slot, 1, cells)
        above, below = down(slot, -1, cells, grid.columns), down(slot, 1, cells, grid.columns)
        for i in range(BLOCK):
            at = slot * cells + i
            alpha = channel(own[at], 3)
            valid = channel(seen[at], 3)
            weight = alpha * alpha * f(1.0 / 255 / 255)
            # Pixels beside the outline are mixed with the backdrop, so they speak only for parts that have no others.
            weight *= weight * valid * (
                rim + (f(1) - rim) * f(1.0 / 255 / 255 / 255 / 255) * channel(own[at + left], 3)
                * channel(own[at + right], 3) * channel(own[at + above], 3) * channel(own[at + below], 3)
            )
            s[AREA][i] += alpha
            s[VALID][i] += alpha * valid
            s[INSIDE][i] += weight
            s[RED][i] += weight * channel(seen[at], 0)
            s[OWN_RED][i] += weight * channel(own[at], 0)
            if colour:
                s[GREEN][i] += weight * channel(seen[at], 1)
                s[BLUE][i] += weight * channel(seen[at], 2)
                s[OWN_GREEN][i] += weight * channel(own[at], 1)
                s[OWN_BLUE][i] += weight * channel(own[at], 2)
            weight = valid * backdrop * clamp(outside + f(1) - alpha, 0, 1)
            s[OUTSIDE][i] += weight
            s[BACKDROP][i] += weight * tones[at]
            s[OWN_BACKDROP][i] += weight * own_tones[at]
    for i in range(BLOCK):
        t[AREA * N + i] = s[AREA][i] * f(1.0 / 255 / SLOTS)
        t[VALID * N + i] = s[VALID][i] * f(1.0 / 255 / SLOTS)
        t[INSIDE * N + i], t[OUTSIDE * N + i] = s[INSIDE][i], s[OUTSIDE][i]
        weight = f(1) / larger(s[INSIDE][i], f(1e-6))
        t[RED * N + i] = weight * s[RED][i]
        t[GREEN * N + i] = weight * s[GREEN if colour else RED][i]
        t[BLUE * N + i] = weight * s[BLUE if colour else RED][i]
        t[OWN_RED * N + i] = weight * s[OWN_RED][i]
        t[OWN_GREEN * N + i] = weight * s[OWN_GREEN if colour else OWN_RED][i]
        t[OWN_BLUE * N + i] = weight * s[OWN_BLUE if colour else OWN_RED][i]
        weight = f(1) / larger(s[OUTSIDE][i], 1)
        t[BACKDROP * N + i] = weight * s[BACKDROP][i]
        t[OWN_BACKDROP * N + i] = weight * s[OWN_BACKDROP][i]


cdef inline void add_gradients(
    const uint32_t *seen, const float *tones, const uint32_t *own, const float *own_tones, Grid grid, Py_ssize_t first,
    floats_out t,
) noexcept nogil:
    # The rows from OWN_ENERGY to ALPHA_PRODUCT.
    cdef float s[SUMS - OWN_ENERGY][BLOCK]
    cdef Py_ssize_t slot, i, at, right, below, cells = grid.padded
    cdef const float *has_right
    cdef const float *has_below
    cdef float alpha, dx, dy, own_dx, own_dy, alpha_dx, alpha_dy, inner_x, inner_y, rim_x, rim_y
    cdef float inside = K.inside_alpha, backdrop = grid.backdrop
    memset(s, 0, sizeof(s))
    for slot in range(SLOTS):
        keep_scalar()
        right, below = across(slot, 1, cells), down(slot, 1, cells, grid.columns)
        has_right = (grid.ones if slot % 4 < 3 else grid.has_right) + first
        has_below = (grid.ones if slot < 12 else grid.has_below) + first
        for i in range(BLOCK):
            at = slot * cells + i
            alpha = channel(own[at], 3)
            dx = (tones[at + right] - tones[at]) * channel(seen[at] & seen[at + right], 3)
            dy = (tones[at + below] - tones[at]) * channel(seen[at] & seen[at + below], 3)
            own_dx = own_tones[at + right] - own_tones[at]
            own_dy = own_tones[at + below] - own_tones[at]
            alpha_dx = channel(own[at + right], 3)
            alpha_dy = channel(own[at + below], 3)
            inner_x = has_right[i] * (f(1) if smaller(alpha, alpha_dx) >= inside else f(0))
            inner_y = has_below[i] * (f(1) if smaller(alpha, alpha_dy) >= inside else f(0))
            rim_x = (has_right[i] - inner_x) * backdrop
            rim_y = (has_below[i] - inner_y) * backdrop
            alpha_dx = (alpha_dx - alpha) * rim_x
            alpha_dy = (alpha_dy - alpha) * rim_y
            s[0][i] += inner_x * own_dx * own_dx + inner_y * own_dy * own_dy
            s[1][i] += inner_x * dx * dx + inner_y * dy * dy
            s[2][i] += inner_x * dx * own_dx + inner_y * dy * own_dy
            s[3][i] += rim_x * own_dx * own_dx + rim_y * own_dy * own_dy
            s[4][i] += rim_x * dx * dx + rim_y * dy * dy
            s[5][i] += rim_x * dx * own_dx + rim_y * dy * own_dy
            s[6][i] += alpha_dx * alpha_dx + alpha_dy * alpha_dy
            s[7][i] += alpha_dx * dx + alpha_dy * dy
    for slot in range(SUMS - OWN_ENERGY):
        memcpy(t + (OWN_ENERGY + slot) * N, s[slot], BLOCK * sizeof(float))


cdef inline float tone(Grid grid, uint32_t pixel) noexcept nogil:
    return grid.tones[0] * channel(pixel, 0) + grid.tones[1] * channel(pixel, 1) + grid.tones[2] * channel(pixel, 2)


cdef hot tones_of(const uint32_t *view, Grid grid, floats_out tones) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(SLOTS * grid.padded):
        tones[i] = tone(grid, view[i])


cdef hot add_up(
    const uint32_t *seen, const float *tones, const uint32_t *own, const float *own_tones, Grid grid, floats_out t,
) noexcept nogil:
    cdef Py_ssize_t block, i, at, cells = grid.padded
    cdef float energy, alike
    for block in range(cells // BLOCK):
        at = block * BLOCK
        if grid.colour:
            add_colours(seen + at, tones + at, own + at, own_tones + at, grid, True, t + at)
        else:
            add_colours(seen + at, tones + at, own + at, own_tones + at, grid, False, t + at)
        add_gradients(seen + at, tones + at, own + at, own_tones + at, grid, at, t + at)
    for i in range(cells):
        t[LEVEL * N + i] = (t[RED * N + i] + t[GREEN * N + i] + t[BLUE * N + i]) * f(1.0 / 3)
        t[OWN_LEVEL * N + i] = (t[OWN_RED * N + i] + t[OWN_GREEN * N + i] + t[OWN_BLUE * N + i]) * f(1.0 / 3)
        t[RATIO * N + i] = (t[LEVEL * N + i] + K.black_level) / (t[OWN_LEVEL * N + i] + K.black_level)
        energy = t[OWN_ENERGY * N + i] + t[OWN_RIM_ENERGY * N + i]
        alike = larger(
            cosine(t[PRODUCT * N + i] + t[RIM_PRODUCT * N + i], t[ENERGY * N + i] + t[RIM_ENERGY * N + i], energy), 0
        )
        alike = alike * alike * alike * alike * energy / (energy + K.faint_texture)
        t[ALIKE * N + i] = alike
        t[WEIGHT * N + i] = t[INSIDE * N + i] * (K.plain_weight + alike)
