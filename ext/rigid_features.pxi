# What speaks for a pose and against it: POSE_FEATURES of fasteig/kernels/contours.py.

cdef enum:
    OUTLINE, OUTLINE_CLOSE, OUTLINE_STRONG, PAINT_INSIDE, PAINT_OUTSIDE, PAINT_BEYOND, PAINT_BOUNDED, PAINT_EDGES
    PAINT_EDGES_CLOSE, LEAKING, HIDDEN, CLUTTER, POSTERIOR_OUTSIDE, POSTERIOR_STEP, OUTLINE_LOOSE, INSIDE_CLOSE
    BOUNDED_CLOSE
    INNER_FRACTION, INNER, INNER_CLOSE, INNER_MISSING, INNER_SIGN, INNER_EXPECTED, INNER_MET
    EDGES, EDGES_COLOURED, BEST_QUARTER, BEST_HALF, WORST_QUARTER, VISIBLE_EDGES, VALID
    LIKENESS, COLOUR_LOOSE, COLOUR_CLOSE, HUE_UNLIT, POSTERIOR, POSTERIOR_ALIKE, FLAT, EXTRA, CLEAR, SHADED_STRUCTURE
    SHADING, BACKLIGHT, LEVEL, GAIN_CHANGE, CAST, SATURATION, HUE_CLOSE, STRUCTURE, HUE_STRUCTURE, HUE_PATTERN, FEATURES


cdef inline float sum_of(const float *values, int count) noexcept nogil:
    cdef float total = 0
    cdef int i
    for i in range(count):
        total += values[i]
    return total


cdef inline float saturated(float value, float half) noexcept nogil:
    return value * value / (value * value + half * half)


cdef inline void look_up(const float *posterior, const float *colours, int count, floats_out out) noexcept nogil:
    cdef int i
    for i in range(count):
        out[i] = 0 if posterior == NULL else posterior[
            (<int>colours[i] >> 3 << 10 | <int>colours[PROBES + i] >> 3 << 5 | <int>colours[2 * PROBES + i] >> 3)
            & (COLOURS - 1)
        ]


cdef inline void fit_shading(
    const Scene *scene, const float *seen, const float *alike, float *light, floats_out misfits, floats_out out,
) noexcept nogil:
    # `light` is the first four spherical harmonics, as a factor of the paint. The misfits are squared tolerances.
    cdef const float *albedo = scene.surface + ALBEDO * PROBES
    cdef const float *normals = scene.surface + DIRECTION * PROBES
    cdef float rows[5][PROBES]
    cdef float weights[PROBES]
    cdef float ridges[4]
    cdef double fit[4]
    cdef float shade, tolerance, rest, squares, before = 0, after = 0
    cdef int i, c, _, count = scene.count
    for i in range(count):
        rows[0][i], weights[i] = dot(scene.gains, albedo, i) * f(1.0 / 3), alike[i]
        rows[4][i] = total_of(seen, i) * f(1.0 / 3) - rows[0][i]
        for c in range(3):
            rows[1 + c][i] = rows[0][i] * normals[c * PROBES + i]
    rest = K.shading_ridge * weighted_sum(rows[0], rows[0], count) + f(1)
    ridges[:] = [f(0.1) * rest, rest, rest, rest]
    for _ in range(2):
        least_squares(rows[0], weights, ridges, 4, count, fit)
        light[:] = [1 + fit[0], fit[1], fit[2], fit[3]]
        for i in range(count):
            shade, squares = light[0] + dot(light + 1, normals, i), 0
            for c in range(3):
                rest = seen[c * PROBES + i] - shade * scene.gains[c] * albedo[c * PROBES + i]
                squares += rest * rest
            tolerance = K.shading_levels + K.shading_fraction * rows[0][i]
            misfits[i] = squares / (f(3) * tolerance * tolerance)
            weights[i] = alike[i] / (f(1) + f(0.25) * misfits[i])
    for i in range(count):
        rest = (light[0] - f(1) + dot(light + 1, normals, i)) * rows[0][i] - rows[4][i]
        before += alike[i] * rows[4][i] * rows[4][i]
        after += alike[i] * rest * rest
    out[SHADED_STRUCTURE] = logf((before + f(2) * count) / (after + f(2) * count))
    out[SHADING] = sqrtf(light[1] * light[1] + light[2] * light[2] + light[3] * light[3])


cdef inline void variation(const float *colours, const float *weights, int count, floats_out out) noexcept nogil:
    # Rows of brightness and of two opponent colours over brightness, about their weighted means.
    cdef float scale, mean, total = sum_of(weights, count) + f(1e-3)
    cdef int i, c
    scale = total / (weighted_sum(weights, colours, count) + weighted_sum(weights, colours + PROBES, count)
                     + weighted_sum(weights, colours + 2 * PROBES, count) + K.dark_sum * total)
    for i in range(count):
        out[i] = total_of(colours, i) * scale * K.level_pattern
        mean = f(1) / (total_of(colours, i) + K.dark_sum)
        out[PROBES + i] = (colours[i] - colours[PROBES + i]) * mean
        out[2 * PROBES + i] = (f(0.5) * (colours[i] + colours[PROBES + i]) - colours[2 * PROBES + i]) * mean
    for c in range(3):
        mean = weighted_sum(weights, out + c * PROBES, count) / total
        for i in range(count):
            out[c * PROBES + i] -= mean


cdef inline void pattern_features(
    const float *seen, const float *albedo, const float *alike, int count, floats_out out,
) noexcept nogil:
    # Whether the frame varies as the mesh's colours do.
    cdef float own[3 * PROBES]
    cdef float other[3 * PROBES]
    cdef float sums[3][3]
    cdef float a, b, shared, expected, found, floor = K.faint_pattern * K.faint_pattern * count
    cdef int i, c
    variation(albedo, alike, count, own)
    variation(seen, alike, count, other)
    for c in range(3):
        shared = expected = found = 0
        for i in range(count):
            a, b = own[c * PROBES + i], other[c * PROBES + i]
            shared, expected, found = shared + alike[i] * a * b, expected + alike[i] * a * a, found + alike[i] * b * b
        sums[c][0], sums[c][1], sums[c][2] = shared, expected, found
    out[STRUCTURE] = sums[0][0] / sqrtf((sums[0][1] + floor) * (sums[0][2] + floor))
    expected, found = sums[1][1] + sums[2][1] + floor, sums[1][2] + sums[2][2] + floor
    out[HUE_STRUCTURE], out[HUE_PATTERN] = (sums[1][0] + sums[2][0]) / sqrtf(expected * found), f(1) - floor / expected


cdef hot surface_features(
    const Scene *scene, const Laid *laid, const float *seen, const float *alike, const float *posterior, float *light,
    floats_out out,
) noexcept nogil:
    cdef const float *albedo = scene.surface + ALBEDO * PROBES
    cdef const float *clear = scene.surface + WEIGHT * PROBES
    cdef float beside[2][4 * PROBES]
    cdef float xs[PROBES]
    cdef float ys[PROBES]
    cdef float values[PROBES]
    cdef float unit[3]
    cdef float means[3]
    cdef float loose = 0, close = 0, flat = 0, extra = 0, busy, mean
    cdef int i, c, count = scene.count
    fit_shading(scene, seen, alike, light, values, out)
    for i in range(count):
        xs[i], ys[i] = laid.x[i] + f(1.5) * scene.tap, laid.y[i] + f(1.5) * scene.tap
    sample(&scene.picture, xs, &laid.y[0], count, beside[0], PROBES)
    sample(&scene.picture, &laid.x[0], ys, count, beside[1], PROBES)
    for i in range(count):
        loose += alike[i] / (f(1) + values[i] * f(1.0 / 9))
        close += alike[i] / (f(1) + values[i])
        busy = saturated(step_between(seen, beside[0], i) + step_between(seen, beside[1], i),
                         f(2) * (K.half_step + K.relative_step * f(1.0 / 3) * total_of(seen, i)))
        flat += clear[i] * alike[i] * (f(1) - busy)
        extra += clear[i] * alike[i] * busy
    out[CLEAR], out[LIKENESS] = sum_of(clear, count) / count, sum_of(alike, count) / count
    out[COLOUR_LOOSE], out[COLOUR_CLOSE] = loose / count, close / count
    out[FLAT], out[EXTRA] = flat / (out[CLEAR] * count + f(2)), extra / (out[CLEAR] * count + f(2))
    look_up(posterior, seen, count, values)
    out[POSTERIOR] = sum_of(values, count) / count
    out[POSTERIOR_ALIKE] = weighted_sum(alike, values, count) / (out[LIKENESS] * count + f(1))
    pattern_features(seen, albedo, alike, count, out)
    compare_paint(seen, albedo, scene.gains, K.close_paint, count, values)
    out[HUE_CLOSE] = sum_of(values, count) / count
    unit[:] = [1, 1, 1]
    compare_paint(seen, albedo, unit, 1, count, values)
    out[HUE_UNLIT] = scene.painted * sum_of(values, count) / count
    for c in range(3):
        means[c] = weighted_sum(alike, seen + c * PROBES, count) / (out[LIKENESS] * count + f(1e-3))
    mean = (scene.gains[0] + scene.gains[1] + scene.gains[2]) * f(1.0 / 3) + f(0.01)
    out[LEVEL], out[GAIN_CHANGE] = logf(sum_of(means, 3) * f(0.01) + f(0.2)), scene.painted * fabsf(logf(mean))
    out[CAST] = scene.painted * (max(scene.gains[0], scene.gains[1], scene.gains[2])
                                 - min(scene.gains[0], scene.gains[1], scene.gains[2])) / mean
    out[SATURATION] = scene.painted * (max(means[0], means[1], means[2]) - min(means[0], means[1], means[2])) / (
        sum_of(means, 3) + K.dark_sum
    )


cdef inline void sector_features(const float *matches, const float *visible, int count, float *out) noexcept nogil:
    # An occluder hides whole sectors, and then neither their edges nor their paint are seen.
    cdef float sums[SECTORS]
    cdef float shown
    cdef int i, j, rank
    out[BEST_QUARTER] = out[BEST_HALF] = out[WORST_QUARTER] = 0
    for j in range(SECTORS):
        sums[j] = 0
    for i in range(count):
        sums[i % SECTORS] += matches[i] / count
    for j in range(SECTORS):
        rank = 0
        for i in range(SECTORS):
            rank += (sums[i] > sums[j]) | ((sums[i] == sums[j]) & (i < j))
        out[BEST_QUARTER] += f(4) * sums[j] * (rank < SECTORS // 4)
        out[BEST_HALF] += f(2) * sums[j] * (rank < SECTORS // 2)
        out[WORST_QUARTER] += f(4) * sums[j] * (rank >= SECTORS - SECTORS // 4)
    shown = sum_of(visible, count)
    out[VISIBLE_EDGES] = sum_of(matches, count) / (shown + f(0.1) * count)


cdef hot edge_features(
    const Scene *scene, const Laid *laid, const Edges *e, const float *posterior, const float *light, floats_out out,
) noexcept nogil:
    cdef const float *weights = scene.edges + WEIGHT * PROBES
    cdef const float *on_outline = scene.edges + ON_OUTLINE * PROBES
    cdef const float *shading = scene.edges + SHADING_STEP * PROBES
    cdef float t[EDGES_COLOURED][PROBES]
    cdef float outer[PROBES]
    cdef float inner[PROBES]
    cdef float sides[2][PROBES]
    cdef float matches[PROBES]
    cdef float visible[PROBES]
    cdef float edge, loose, close, inside, outside, outline, within, expected, step, x, y
    cdef float cos2 = 0, sin2 = 0, gain = (scene.gains[0] + scene.gains[1] + scene.gains[2]) * f(1.0 / 3)
    cdef int i, count = scene.count
    cdef Tuning k = K
    look_up(posterior, e.taps[MIDDLE - 2], count, outer)
    look_up(posterior, e.taps[MIDDLE + 2], count, inner)
    for i in range(2):
        compare_paint(e.taps[MIDDLE + 2 - 4 * i], scene.edges + ALBEDO * PROBES, scene.gains, k.close_paint, count,
                      sides[i])
    for i in range(count):
        outline, within = weights[i] * on_outline[i], weights[i] * (f(1) - on_outline[i])
        x = e.alignment[i] * e.alignment[i]
        edge = e.valid[i] * x * saturated(e.step[i], e.half[i])
        y = e.offset[i] / k.loose_slip
        t[OUTLINE_LOOSE][i] = outline * edge * e.paint[i] / (f(1) + y * y)
        edge, x, y = edge * x * x, y, e.offset[i] / k.close_slip
        loose, close = edge / (f(1) + x * x * x * x), edge / (f(1) + y * y)
        inside, outside = larger(e.alike[MIDDLE + 1][i], e.alike[MIDDLE + 2][i]), e.alike[MIDDLE - 2][i]
        t[OUTLINE][i], t[OUTLINE_CLOSE][i] = outline * loose, outline * close
        t[OUTLINE_STRONG][i] = outline * loose * saturated(e.step[i], k.strong_step * e.half[i])
        t[PAINT_INSIDE][i], t[PAINT_OUTSIDE][i] = outline * inside, outline * outside
        t[PAINT_BEYOND][i], t[PAINT_BOUNDED][i] = outline * e.alike[0][i], outline * inside * (f(1) - outside)
        t[PAINT_EDGES][i] = outline * loose * inside
        t[PAINT_EDGES_CLOSE][i] = outline * close * inside * (f(1) - outside)
        t[LEAKING][i] = outline * inside * outside * (f(1) - saturated(e.steps[MIDDLE][i], e.half[i]))
        t[HIDDEN][i] = outline * (f(1) - inside) * (f(1) - loose)
        t[CLUTTER][i] = outline * saturated(e.steps[1][i], e.half[i])
        t[POSTERIOR_OUTSIDE][i], t[POSTERIOR_STEP][i] = outline * outer[i], outline * inner[i] * (f(1) - outer[i])
        t[INSIDE_CLOSE][i], t[BOUNDED_CLOSE][i] = outline * sides[0][i], outline * sides[0][i] * (f(1) - sides[1][i])
        expected = gain * (light[0] * shading[i] + dot(light + 1, shading + PROBES, i))
        step = (total_of(e.taps[MIDDLE + 1], i) - total_of(e.taps[MIDDLE - 1], i)) * f(1.0 / 3)
        x, y = saturated(expected, f(2) * e.half[i]), e.half[i] * e.half[i]
        t[INNER_FRACTION][i], t[INNER][i], t[INNER_CLOSE][i] = within, within * loose * inside, within * close * inside
        t[INNER_MISSING][i] = within * inside * x * (f(1) - saturated(e.steps[MIDDLE][i], e.half[i]))
        t[INNER_SIGN][i] = within * inside * expected * step / sqrtf((expected * expected + y) * (step * step + y))
        t[INNER_EXPECTED][i], t[INNER_MET][i] = within * inside * x, within * inside * x * loose
        t[EDGES][i], matches[i], visible[i] = weights[i] * loose, weights[i] * loose * inside, weights[i] * inside
        x, y = laid.normal_x[i] / scene.tap, laid.normal_y[i] / scene.tap
        cos2 += matches[i] * (x * x - y * y)
        sin2 += matches[i] * f(2) * x * y
    outline, within = weighted_sum(weights, on_outline, count) + f(1), sum_of(t[INNER_FRACTION], count) + f(0.1) * count
    for i in range(EDGES_COLOURED):
        out[i] = sum_of(t[i], count) / (outline if i < INNER_FRACTION else within if INNER <= i < EDGES else count)
    # Parallel edges do not fix a position, so they count for less.
    x = sum_of(matches, count)
    out[EDGES_COLOURED] = sqrtf(larger(x * x - cos2 * cos2 - sin2 * sin2, 0)) / count
    out[VALID] = sum_of(&e.valid[0], count) / count
    sector_features(matches, visible, count, out)
