"""Refine the six degrees of freedom of a mesh on its edges, as RAPID does, and measure what speaks for a pose.

The nearest view's probes stand for the mesh, so nothing is rendered. A lens is 21 numbers: the first twelve of
OpenCV's distortion coefficients, then the 3x3 matrix from the distorted plane to the picture's pixels.
"""

import numpy as np

from common cimport Picture, f, fabsf, floats_out, hot, larger, smaller, sqrtf
from libc.math cimport cos, exp, logf, sin, sqrt
from libc.stdint cimport int32_t
from paint cimport COLOURS

from fasteig.kernels.pixels cimport sample
from fasteig.kernels.templates cimport picture_of

from fasteig.kernels import tuning

include "rigid_probes.pxi"
include "rigid_features.pxi"

cdef struct Setting:
    Lens lens
    Picture pictures[MOST_LEVELS]
    int levels, views, count
    float taps  # to the radius
    bint painted
    const float *sights
    const float *edges
    const float *surface


cdef Setting setting_of(frame, int levels, const float[::1] lens, contours, poses, int count, float taps) except *:
    # The caller keeps the arrays alive.
    cdef const float[:, ::1] sights = contours[0]
    cdef const float[:, :, ::1] edges = contours[1], surface = contours[2]
    if not (edges.shape[0] == surface.shape[0] == sights.shape[1] > 0 and sights.shape[0] == 3 and taps > 0
            and edges.shape[0] <= MOST_VIEWS
            and edges.shape[1] == EDGE_ROWS and surface.shape[1] == SURFACE_ROWS and lens.shape[0] == 21
            and edges.shape[2] == surface.shape[2] == PROBES and 0 < count <= PROBES and count % SECTORS == 0
            and 0 < levels <= MOST_LEVELS and poses.shape[1] == 3 and poses.shape[2] == 4):
        raise ValueError("the poses, the contours and the lens do not fit together")
    cdef Setting s
    s.lens, s.levels, s.views, s.count, s.taps = (<const Lens *>&lens[0])[0], levels, sights.shape[1], count, taps
    s.painted, s.sights, s.edges, s.surface = contours[3], &sights[0, 0], &edges[0, 0, 0], &surface[0, 0, 0]
    for level in range(levels):
        s.pictures[level] = picture_of(frame, level)
    return s


cdef hot nearest_view(const Pose *pose, const float *sights, int views, int *best) noexcept nogil:
    # The number of a view rides in the low bits of its nearness, so that one maximum finds both.
    cdef float s[3]
    cdef float length = 0
    cdef int n, key, largest = 0
    for n in range(3):
        s[n] = pose.r[0][n] * pose.r[0][3] + pose.r[1][n] * pose.r[1][3] + pose.r[2][n] * pose.r[2][3]
        length += s[n] * s[n]
    length = f(1 << 18) / sqrtf(length + f(1e-20))
    for n in range(views):
        key = <int>larger(f(1 << 18) + length * (s[0] * sights[n] + s[1] * sights[views + n]
                                                 + s[2] * sights[2 * views + n]), 0) << 11 | n
        largest = max(largest, key)
    best[0] = min(largest & (MOST_VIEWS - 1), views - 1)


cdef int look(const Setting *s, const Pose *pose, Scene *scene) noexcept nogil:
    # Taps are at least a pixel of the frame long, and as near to one of their level as can be.
    cdef int view, level = 0
    cdef float radius = s.lens.m[0] / larger(pose.r[2][3], NEAREST)
    nearest_view(pose, s.sights, s.views, &view)
    scene.tap, scene.zoom = larger(radius / s.taps, 1), 1
    scene.radius = radius / scene.tap
    while scene.tap > f(1.6) and level + 1 < s.levels:
        scene.tap, scene.zoom, level = scene.tap / 2, scene.zoom / 2, level + 1
    scene.lens, scene.picture, scene.count, scene.painted = s.lens, s.pictures[level], s.count, s.painted
    scene.edges, scene.surface = s.edges + view * EDGE_ROWS * PROBES, s.surface + view * SURFACE_ROWS * PROBES
    return view


cdef void see_surface(Scene *scene, const Pose *pose, Laid *laid, float *seen, float *alike) noexcept nogil:
    lay(scene, pose, scene.surface, laid)
    sample(&scene.picture, laid.x, laid.y, scene.count, seen, PROBES)
    fit_paint(scene, seen, alike)


cdef hot fit_motion(
    const Scene *scene, const Pose *pose, const Laid *laid, const Edges *e, double *change,
) noexcept nogil:
    # The unknowns are a shift across the optical axis, a move along the line of sight, and a turn about the centre.
    cdef float rows[7][PROBES]
    cdef float trust[PROBES]
    cdef float weights[PROBES]
    cdef float rest[PROBES]
    cdef float sectors[SECTORS]
    cdef float ridges[6]
    cdef float x = pose.r[0][3], y = pose.r[1][3], z = pose.r[2][3], a, b, c, u, v, w, depth
    cdef float across = scene.lens.m[0] * scene.zoom / (scene.tap * scene.tap * scene.radius)
    cdef float down = across * scene.lens.m[4] / scene.lens.m[0]
    cdef int i, j, done, count = scene.count
    ridges[:] = [K.shift_ridge, K.shift_ridge, K.depth_ridge, K.turn_ridge, K.turn_ridge, K.turn_ridge]
    for i in range(count):
        a, b, c = laid.arms[0][i], laid.arms[1][i], laid.arms[2][i]
        depth = f(1) / larger(c + z, NEAREST)
        u, v = laid.normal_x[i] * across * depth, laid.normal_y[i] * down * depth
        w = -(u * (a + x) + v * (b + y)) * depth
        rows[0][i], rows[1][i], rows[2][i] = u, v, u * x + v * y + w * z
        rows[3][i], rows[4][i], rows[5][i] = b * w - c * v, c * u - a * w, a * v - b * u
        rows[6][i] = rest[i] = e.offset[i]
        trust[i] = scene.edges[WEIGHT * PROBES + i] * e.valid[i] * e.alignment[i] * e.alignment[i] * e.paint[i] * (
            e.step[i] / (e.step[i] + e.half[i])
        )
    for done in range(3):
        w = K.tolerance * (f(2.5) - f(0.75) * done)
        for i in range(count):
            a = f(1) + f(0.5) / (w * w) * rest[i] * rest[i]
            weights[i] = trust[i] / (a * a)
        # A sector whose probes mostly fail is hidden, and what little it matches is chance.
        for j in range(SECTORS):
            sectors[j] = 0
        for i in range(count // SECTORS):
            for j in range(SECTORS):
                sectors[j] += weights[i * SECTORS + j]
        for i in range(count // SECTORS):
            for j in range(SECTORS):
                weights[i * SECTORS + j] *= f(0.25) + sectors[j] * (f(2 * SECTORS) / count)
        least_squares(rows[0], weights, ridges, 6, count, change)
        for i in range(count):
            rest[i] = rows[6][i]
            for j in range(6):
                rest[i] -= <float>change[j] * rows[j][i]


cdef void move(Pose *pose, double *change, double radius) noexcept nogil:
    cdef double *axis = change + 3
    cdef double crossed[3]
    cdef double along, angle = sqrt(axis[0] * axis[0] + axis[1] * axis[1] + axis[2] * axis[2]) + 1e-300
    cdef double cosine = cos(angle / radius), sine = sin(angle / radius), growth = exp(change[2] / radius)
    cdef int j, k
    for j in range(3):
        axis[j] /= angle
    for k in range(3):  # Rodrigues' formula, column by column
        along = axis[0] * pose.r[0][k] + axis[1] * pose.r[1][k] + axis[2] * pose.r[2][k]
        for j in range(3):
            crossed[j] = axis[(j + 1) % 3] * pose.r[(j + 2) % 3][k] - axis[(j + 2) % 3] * pose.r[(j + 1) % 3][k]
        for j in range(3):
            pose.r[j][k] = pose.r[j][k] * cosine + crossed[j] * sine + axis[j] * along * (1 - cosine)
    for j in range(3):
        pose.r[j][3] = (pose.r[j][3] + (change[j] / radius if j < 2 else 0)) * growth


def refine_poses(
    frame, int levels, const float[::1] lens, contours, const double[:, :, ::1] starts, int count, float taps,
    int rounds,
):
    """Improve poses (n, 3, 4), from the centred mesh to the camera, on the first `count` probes of each kind.

    Edges are sought three taps either way, with up to `taps` of them to the radius, in the first `levels` of the frame.
    """
    cdef Setting s = setting_of(frame, levels, lens, contours, starts, count, taps)
    result = np.array(starts)
    cdef double[:, :, ::1] poses = result
    cdef float seen[4 * PROBES]
    cdef float alike[PROBES]
    cdef double change[6]
    cdef double length
    cdef Scene scene
    cdef Laid laid
    cdef Edges edges
    cdef Pose *pose
    cdef Py_ssize_t n
    cdef int j, done
    with nogil:
        for n in range(poses.shape[0]):
            pose = <Pose *>&poses[n, 0, 0]
            for done in range(rounds):
                look(&s, pose, &scene)
                if done % 2 == 0:
                    see_surface(&scene, pose, &laid, seen, alike)
                lay(&scene, pose, scene.edges, &laid)
                find_edges(&scene, &laid, &edges)
                fit_motion(&scene, pose, &laid, &edges, change)
                length = 1e-12
                for j in range(6):
                    length += change[j] * change[j]
                if not length < 1e30:
                    break
                for j in range(6):
                    change[j] *= min(K.longest_move / sqrt(length), 1)
                move(pose, change, scene.radius)
                if length < K.settled * K.settled:
                    break
    return result


def pose_features(
    frame, int levels, const float[::1] lens, contours, const double[:, :, ::1] poses, int count, float taps,
    const float[::1] posterior,
):
    """For each pose: POSE_FEATURES, its view, its paint's gains, and how like that paint each surface probe is.

    `posterior` is that of each colour bin, or empty.
    """
    cdef Setting s = setting_of(frame, levels, lens, contours, poses, count, taps)
    if posterior.shape[0] not in (0, COLOURS):
        raise ValueError("the posterior must have a value for each colour bin")
    cdef Py_ssize_t n, total = poses.shape[0]
    result = (np.empty((total, FEATURES), np.float32), np.empty(total, np.int32), np.empty((total, 3), np.float32),
              np.empty((total, count), np.float32))
    cdef float[:, ::1] out = result[0], gains = result[2], alike = result[3]
    cdef int32_t[::1] views = result[1]
    cdef const float *table = &posterior[0] if posterior.shape[0] else NULL
    cdef const Pose *pose
    cdef float seen[4 * PROBES]
    cdef float light[4]
    cdef Scene scene
    cdef Laid laid
    cdef Edges edges
    cdef int c
    with nogil:
        for n in range(total):
            pose = <const Pose *>&poses[n, 0, 0]
            views[n] = look(&s, pose, &scene)
            see_surface(&scene, pose, &laid, seen, &alike[n, 0])
            surface_features(&scene, &laid, seen, &alike[n, 0], table, light, &out[n, 0])
            lay(&scene, pose, scene.edges, &laid)
            find_edges(&scene, &laid, &edges)
            edge_features(&scene, &laid, &edges, table, light, &out[n, 0])
            out[n, BACKLIGHT] = 0
            for c in range(3):
                gains[n, c] = scene.gains[c]
                out[n, BACKLIGHT] += light[1 + c] * s.sights[c * s.views + views[n]]
    return result
