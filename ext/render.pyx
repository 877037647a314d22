"""Triangles into packed pixels: a depth buffer, then each pixel's colour under one light."""

import numpy as np

from common cimport channel, clamp, f, floorf, larger, smaller
from libc.stdint cimport int32_t, uint8_t, uint32_t

cdef float SLACK = 1e-5  # of a triangle, so that rounding opens no cracks between neighbours
cdef int NARROW = 6  # pixels: each of so few is tested, which costs less than finding the ends of a run


cdef inline void weights_at(
    const float *a, const float *b, const float *c, float x, float y, float *out,
) noexcept nogil:
    # Twice the signed areas opposite each corner.
    out[0] = (b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)
    out[1] = (c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)
    out[2] = (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y)


cdef inline int ceiling(float value) noexcept nogil:
    # Of one that is not negative. The library's is a call on processors without SSE4.
    return <int>value + (<int>value < value)


cdef void fill(
    const float *a, const float *b, const float *c, int face, int height, int width, float *nearness, int32_t *owners,
) noexcept nogil:
    cdef int x, y, left = ceiling(clamp(min(a[0], b[0], c[0]), 0, width))
    cdef int top = ceiling(clamp(min(a[1], b[1], c[1]), 0, height))
    cdef int right = <int>clamp(max(a[0], b[0], c[0]) + 1, 0, width)
    cdef int bottom = <int>clamp(max(a[1], b[1], c[1]) + 1, 0, height)
    cdef float area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]), near, first, last, edge
    cdef float u, v, t
    cdef float w[3]
    cdef float steps[3]
    cdef Py_ssize_t k, at
    if left >= right or top >= bottom or area == 0 or not min(a[2], b[2], c[2]) > 0:
        return
    area = 1 / area
    steps[:] = [(b[1] - c[1]) * area, (c[1] - a[1]) * area, (a[1] - b[1]) * area]
    for y in range(top, bottom):
        weights_at(a, b, c, left, y, w)
        first, last = 0, right - left - 1
        w[0], w[1], w[2] = w[0] * area, w[1] * area, w[2] * area
        for k in range(3 if right - left > NARROW else 0):  # the run of this row that lies inside
            if steps[k] != 0:
                edge = -(w[k] + SLACK) / steps[k]
                first, last = (larger(first, edge), last) if steps[k] > 0 else (first, smaller(last, edge))
            elif w[k] < -SLACK:
                last = -1
        if not first <= last:
            continue
        for x in range(ceiling(first), <int>last + 1):
            u, v, t = w[0] + x * steps[0], w[1] + x * steps[1], w[2] + x * steps[2]
            near, at = u * a[2] + v * b[2] + t * c[2], <Py_ssize_t>y * width + left + x
            if right - left <= NARROW:
                near = near if smaller(smaller(u, v), t) >= -SLACK else 0
            owners[at] = face if near > nearness[at] else owners[at]
            nearness[at] = larger(near, nearness[at])


cdef inline Py_ssize_t wrapped(float coordinate, Py_ssize_t side) noexcept nogil:
    return (<Py_ssize_t>floorf(clamp(coordinate, -1e9, 1e9)) % side + side) % side


cdef check_faces(const float[:, ::1] points, const int32_t[:, ::1] faces):
    cdef Py_ssize_t n
    cdef uint32_t highest = 0
    if points.shape[1] != 3 or faces.shape[1] != 3:
        raise ValueError("points and faces need three columns")
    for n in range(3 * faces.shape[0]):
        highest = max(highest, <uint32_t>(&faces[0, 0])[n])
    if faces.shape[0] and highest >= points.shape[0]:
        raise ValueError("a face names a point that does not exist")


def rasterise(const float[:, ::1] points, const int32_t[:, ::1] faces, int height, int width):
    """The nearest face at each pixel, or -1, and its inverse depth there, or 0.

    `points` are (x, y, 1 / depth); triangles that reach behind the camera are left out.
    """
    check_faces(points, faces)
    if min(height, width) < 1:
        raise ValueError("rasterise needs a picture that is not empty")
    result = np.full((height, width), -1, np.int32), np.zeros((height, width), np.float32)
    cdef int32_t[:, ::1] owners = result[0]
    cdef float[:, ::1] nearness = result[1]
    cdef Py_ssize_t n
    with nogil:
        for n in range(faces.shape[0]):
            fill(&points[faces[n, 0], 0], &points[faces[n, 1], 0], &points[faces[n, 2], 0], n, height, width,
                 &nearness[0, 0], &owners[0, 0])
    return result


def shade(const float[:, ::1] points, const int32_t[:, ::1] owners, surface, const float[::1] light):
    """Packed pixels, valid where they have one of the `owners` that `rasterise` gave, and else 0.

    `light` is the ambient level, the direction of the light times its strength, and the direction of the camera, which
    decides a triangle's side.
    """
    cdef const int32_t[:, ::1] faces = surface[0]
    cdef const float[:, :, ::1] normals = surface[1], uv = surface[3]
    cdef const uint8_t[:, :, ::1] colours = surface[2]
    cdef const uint32_t[:, ::1] texture = surface[4]
    cdef Py_ssize_t n, k, c, x, y, count = faces.shape[0]
    cdef bint textured = uv.shape[0], fits = (
        normals.shape[1] == normals.shape[2] == 3
        and colours.shape[1] == colours.shape[2] == uv.shape[1] == 3 and uv.shape[2] == 2 and light.shape[0] == 7
        and normals.shape[0] == colours.shape[0] == count and uv.shape[0] in (0, count)
        and min(texture.shape[0], texture.shape[1]) > 0
    )
    check_faces(points, faces)
    if not fits:
        raise ValueError("shade was given arrays that do not fit together")
    result = np.zeros((owners.shape[0], owners.shape[1]), np.uint32)
    cdef uint32_t[:, ::1] out = result
    cdef float w[3]
    cdef float shades[3]
    cdef float total, facing, lit, u, v
    cdef uint32_t texel = 0xffffff, pixel
    cdef Py_ssize_t shaded = -1
    with nogil:
        for y in range(owners.shape[0]):
            for x in range(owners.shape[1]):
                n = owners[y, x]
                if not 0 <= n < count:
                    continue
                if n != shaded:
                    shaded, facing = n, 0
                    for k in range(3):
                        shades[k] = 0
                        for c in range(3):
                            shades[k] += normals[n, k, c] * light[1 + c]
                            facing += normals[n, k, c] * light[4 + c]
                    for k in range(3):
                        shades[k] = light[0] + larger(shades[k] if facing >= 0 else -shades[k], 0)
                weights_at(&points[faces[n, 0], 0], &points[faces[n, 1], 0], &points[faces[n, 2], 0], x, y, w)
                total = lit = u = v = 0
                for k in range(3):
                    w[k] *= points[faces[n, k], 2]
                    total += w[k]
                for k in range(3):
                    w[k] *= 1 / total
                    lit += w[k] * shades[k]
                if textured:
                    for k in range(3):
                        u, v = u + w[k] * uv[n, k, 0], v + w[k] * uv[n, k, 1]
                    texel = texture[wrapped(v, texture.shape[0]), wrapped(u, texture.shape[1])]
                pixel = 255u << 24
                for c in range(3):
                    total = w[0] * colours[n, 0, c] + w[1] * colours[n, 1, c] + w[2] * colours[n, 2, c]
                    pixel |= <int>clamp(total * lit * channel(texel, c) * f(1.0 / 255) + f(0.5), 0, 255) << 8 * c
                out[y, x] = pixel
    return result
