# Lay a view's probes on the frame, fit the paint to its surface, and find each edge along its normal.

cdef enum:  # see fasteig/kernels/contours.py
    PROBES = 128
    SECTORS = 8
    DIRECTION = 3
    ALBEDO = 6
    WEIGHT = 9
    ON_OUTLINE = 10
    SHADING_STEP = 11
    SURFACE_ROWS = 10
    EDGE_ROWS = 15

cdef enum:
    MIDDLE = 5
    TAPS = 2 * MIDDLE + 1
    PAINT_ROUNDS = 3
    MOST_LEVELS = 16
    MOST_VIEWS = 1 << 11

cdef struct Tuning:
    float shift_ridge, depth_ridge, turn_ridge, longest_move, settled, tolerance, half_step, relative_step, nearness
    float unlike_inside, alike_outside, hue_levels, hue_fraction, level_tolerance, dark_sum, cast_prior, gain_prior
    float shading_ridge, loose_slip, close_slip, strong_step, shading_levels, shading_fraction, close_paint
    float faint_pattern, level_pattern

cdef Tuning K = dict(vars(tuning.Rigid))
cdef float NEAREST = 0.01  # radii in front of the camera

cdef struct Lens:
    float k[12]
    float m[9]

cdef struct Point:
    float x, y

cdef struct Pose:
    double r[3][4]  # the rotation, and the translation as a fourth column

cdef struct Scene:
    # One hypothesis, at the level of the pyramid that suits its size.
    Lens lens
    Picture picture
    float zoom  # that level's size against the frame's
    float tap  # in its pixels
    float radius  # taps
    int count
    bint painted
    const float *edges
    const float *surface
    float gains[3]

cdef struct Laid:
    float x[PROBES]
    float y[PROBES]
    float arms[3][PROBES]  # from the centre, in the camera's axes
    float normal_x[PROBES]  # of an edge; a tap long, and inward on the outline
    float normal_y[PROBES]

cdef struct Edges:
    float taps[TAPS][4 * PROBES]
    float alike[TAPS][PROBES]  # to the probe's paint
    float steps[TAPS][PROBES]
    float half[PROBES]  # the step that counts half
    float offset[PROBES]
    float step[PROBES]
    float paint[PROBES]  # what the colours on its two sides say for the edge
    float alignment[PROBES]  # the squared cosine to the normal
    float valid[PROBES]


cdef inline Point project(const Lens *lens, float x, float y, float z) noexcept nogil:
    x, y = x / larger(z, NEAREST), y / larger(z, NEAREST)
    cdef const float *k = &lens.k[0]
    cdef const float *m = &lens.m[0]
    cdef float r = x * x + y * y
    cdef float radial = (f(1) + r * (k[0] + r * (k[1] + r * k[4]))) / (f(1) + r * (k[5] + r * (k[6] + r * k[7])))
    cdef float u = x * radial + f(2) * k[2] * x * y + k[3] * (r + f(2) * x * x) + r * (k[8] + r * k[9])
    cdef float v = y * radial + k[2] * (r + f(2) * y * y) + f(2) * k[3] * x * y + r * (k[10] + r * k[11])
    cdef float w = f(1) / (m[6] * u + m[7] * v + m[8])
    return Point((m[0] * u + m[1] * v + m[2]) * w, (m[3] * u + m[4] * v + m[5]) * w)


cdef inline float dot(const float *row, const float *vectors, int i) noexcept nogil:
    return row[0] * vectors[i] + row[1] * vectors[PROBES + i] + row[2] * vectors[2 * PROBES + i]


cdef inline float total_of(const float *colours, int i) noexcept nogil:
    return colours[i] + colours[PROBES + i] + colours[2 * PROBES + i]


cdef hot lay(const Scene *scene, const Pose *pose, const float *probes, Laid *out) noexcept nogil:
    cdef Laid laid  # which aliases nothing
    cdef float r[3][4]
    cdef Lens lens = scene.lens
    cdef float x, y, z, a, b, c, length, zoom = scene.zoom, tap = scene.tap
    cdef const float *tangents = probes + DIRECTION * PROBES
    cdef Point at
    cdef int i
    for i in range(12):
        r[i // 4][i % 4] = pose.r[i // 4][i % 4]
    for i in range(scene.count):
        a, b, c = dot(r[0], probes, i), dot(r[1], probes, i), dot(r[2], probes, i)
        laid.arms[0][i], laid.arms[1][i], laid.arms[2][i] = a, b, c
        x, y, z = a + r[0][3], b + r[1][3], larger(c + r[2][3], NEAREST)
        at = project(&lens, x, y, z)
        laid.x[i], laid.y[i] = (at.x + f(0.5)) * zoom - f(0.5), (at.y + f(0.5)) * zoom - f(0.5)
        c = dot(r[2], tangents, i) / z
        a, b = (dot(r[0], tangents, i) - x * c) * lens.m[0], (dot(r[1], tangents, i) - y * c) * lens.m[4]
        length = tap / sqrtf(a * a + b * b + f(1e-12))
        laid.normal_x[i], laid.normal_y[i] = b * length, -a * length
    out[0] = laid


cdef inline void compare_paint(
    const float *seen, const float *albedo, const float *gains, float strictness, int count, floats_out out,
) noexcept nogil:
    # From 1 for the same colour to 0. Shading changes brightness far more than it does hue.
    cdef float red, green, blue, own, total, ratio, hue, level, to_red = gains[0], to_green = gains[1]
    cdef float to_blue = gains[2]
    cdef Tuning k = K
    cdef int i
    for i in range(count):
        red, green, blue = albedo[i] * to_red, albedo[PROBES + i] * to_green, albedo[2 * PROBES + i] * to_blue
        own, total = red + green + blue + f(1), total_of(seen, i) + f(1)
        ratio, level = total / own, (total - own) / ((total + own + k.dark_sum) * k.level_tolerance)
        red, green = seen[i] - ratio * red, seen[PROBES + i] - ratio * green
        blue, hue = seen[2 * PROBES + i] - ratio * blue, k.hue_fraction * total
        hue = (red * red + green * green + blue * blue) / (k.hue_levels * k.hue_levels + hue * hue)
        hue = strictness * (hue + level * level)
        out[i] = seen[3 * PROBES + i] * f(1.0 / 255) / (f(1) + hue * hue)


cdef inline float weighted_sum(const float *weights, const float *values, int count) noexcept nogil:
    cdef float total = 0
    cdef int i
    for i in range(count):
        total += weights[i] * values[i]
    return total


cdef hot fit_paint(Scene *scene, const float *seen, floats_out alike) noexcept nogil:
    # A gain for each channel, by mean shift: from the mesh's own colours, or if it has none from the mean.
    cdef const float *albedo = scene.surface + ALBEDO * PROBES
    cdef float sums[3]
    cdef float own[3]
    cdef int i, c, done, count = scene.count
    cdef float common, cast = count * K.cast_prior * scene.painted + f(1e-3)
    cdef float level = count * K.gain_prior * scene.painted + f(1e-3)
    scene.gains[:] = [1, 1, 1]
    for done in range(PAINT_ROUNDS):
        if done or scene.painted:
            compare_paint(seen, albedo, scene.gains, f(1) if done else f(0.4), count, alike)
        else:
            for i in range(count):
                alike[i] = seen[3 * PROBES + i] * f(1.0 / 255)
        for c in range(3):
            sums[c] = weighted_sum(alike, seen + c * PROBES, count)
            own[c] = weighted_sum(alike, albedo + c * PROBES, count)
        common = (sums[0] + sums[1] + sums[2] + level) / (own[0] + own[1] + own[2] + level)
        for c in range(3):
            scene.gains[c] = (sums[c] + cast * common) / (own[c] + cast)
    compare_paint(seen, albedo, scene.gains, 1, count, alike)


cdef inline void sample_beside(
    const Scene *scene, const Laid *laid, const float *offsets, float along, float across, floats_out out,
) noexcept nogil:
    cdef float xs[PROBES]
    cdef float ys[PROBES]
    cdef int i
    for i in range(scene.count):
        xs[i] = laid.x[i] + (offsets[i] + along) * laid.normal_x[i] - across * laid.normal_y[i]
        ys[i] = laid.y[i] + (offsets[i] + along) * laid.normal_y[i] + across * laid.normal_x[i]
    sample(&scene.picture, xs, ys, scene.count, out, PROBES)


cdef inline float step_between(const float *low, const float *high, int i) noexcept nogil:
    # Root mean square over the channels.
    cdef float red = high[i] - low[i], green = high[PROBES + i] - low[PROBES + i]
    cdef float blue = high[2 * PROBES + i] - low[2 * PROBES + i]
    return sqrtf((red * red + green * green + blue * blue) * f(1.0 / 3))


cdef hot find_edges(const Scene *scene, const Laid *laid, Edges *e) noexcept nogil:
    cdef float best[PROBES]
    cdef float sides[2][4 * PROBES]
    cdef const float *outline = scene.edges + ON_OUTLINE * PROBES
    cdef const float *albedo = scene.edges + ALBEDO * PROBES
    cdef float step, before, after, shift, paint, merit
    cdef int i, tap, count = scene.count
    cdef bint better
    cdef Tuning k = K
    for i in range(count):
        best[i] = e.offset[i] = e.step[i] = e.paint[i] = 0
        e.half[i] = k.half_step + k.relative_step * f(1.0 / 3) * dot(scene.gains, albedo, i)
    for tap in range(TAPS):
        sample_beside(scene, laid, e.offset, tap - MIDDLE, 0, e.taps[tap])
        compare_paint(e.taps[tap], albedo, scene.gains, 1, count, e.alike[tap])
    for tap in range(1, TAPS - 1):
        for i in range(count):
            e.steps[tap][i] = step_between(e.taps[tap - 1], e.taps[tap + 1], i)
    for tap in range(2, TAPS - 2):
        for i in range(count):
            step, before, after = e.steps[tap][i], e.steps[tap - 1][i], e.steps[tap + 1][i]
            shift = tap - MIDDLE + f(0.5) * (after - before) / larger(f(2) * step - before - after, f(1e-3))
            paint = k.unlike_inside + (f(1) - k.unlike_inside) * larger(e.alike[tap + 1][i], e.alike[tap + 2][i])
            paint *= f(1) - k.alike_outside * outline[i] * e.alike[tap - 2][i]
            merit = paint * step / ((step + f(2) * e.half[i]) * (f(1) + k.nearness * shift * shift))
            better = (step >= before) & (step > after) & (merit > best[i])
            best[i] = merit if better else best[i]
            e.offset[i] = shift if better else e.offset[i]
            e.step[i] = step if better else e.step[i]
            e.paint[i] = paint if better else e.paint[i]
    sample_beside(scene, laid, e.offset, 0, -1.5, sides[0])
    sample_beside(scene, laid, e.offset, 0, 1.5, sides[1])
    for i in range(count):
        before, step = step_between(sides[0], sides[1], i) * f(2.0 / 3), e.step[i]
        e.alignment[i] = step * step / (step * step + before * before + f(1e-3))
        # What lies outside an outline may belong to another object, which is ignored.
        e.valid[i] = f(1.0 / 255) * smaller(
            larger(e.taps[MIDDLE - 2][3 * PROBES + i], f(255) * outline[i]), e.taps[MIDDLE + 2][3 * PROBES + i]
        )


cdef void solve(double *system, int unknowns, double *change) noexcept nogil:
    # Gauss-Jordan elimination of a positive definite system, whose right-hand side is its last column.
    cdef int i, j, k, pitch = unknowns + 1
    cdef double factor
    for j in range(unknowns):
        change[j] = 1 / system[pitch * j + j]
        for i in range(unknowns):
            factor = system[pitch * i + j] * change[j] if i != j else 0
            for k in range(j + 1, pitch):
                system[pitch * i + k] -= factor * system[pitch * j + k]
    for j in range(unknowns):
        change[j] *= system[pitch * j + unknowns]


cdef inline void least_squares(
    const float *rows, const float *weights, const float *ridges, int unknowns, int count, double *change,
) noexcept nogil:
    # After a row for each unknown comes that of the targets.
    cdef double system[42]
    cdef float weighted[PROBES]
    cdef int i, j, k
    for j in range(unknowns):
        for i in range(count):
            weighted[i] = weights[i] * rows[j * PROBES + i]
        for k in range(j, unknowns + 1):
            system[(unknowns + 1) * j + k] = weighted_sum(weighted, rows + k * PROBES, count)
            if k < unknowns:
                system[(unknowns + 1) * k + j] = system[(unknowns + 1) * j + k]
        system[(unknowns + 2) * j] += ridges[j]
    solve(system, unknowns, change)
