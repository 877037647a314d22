"""The kernels for meshes against their twins."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from test_meshes import BRACKET, CAMERA, detector_for, shot, textured_box, turned

import fasteig
from fasteig.core.backends import COMPILED, REFERENCE
from fasteig.core.pyramid import Pyramid
from fasteig.kernels.contours import POSE_FEATURES, TILE
from fasteig.kernels.layout import unpacked
from fasteig.meshes.paint import histogram_of, posterior_of

BOTH = COMPILED, REFERENCE


@cache
def scene(painted):
    """A mesh; a frame with it, part of which is ignored; the posterior of its paint; and poses near the true one."""
    colours = np.uint8([(200, 120, 40), (170, 130, 60)])[np.arange(len(BRACKET[0])) // 384 % 2]
    model = fasteig.train_mesh((*BRACKET, colours)[: 2 + painted], elevations=(25, 45))
    [mesh] = detector_for(model).searcher.method.meshes(True)
    ground = np.random.default_rng(0).uniform(40, 200, (30, 40, 3)).repeat(16, 0).repeat(16, 1)
    ignore = np.zeros((480, 640), bool)
    ignore[300:340, 470:500] = True
    frame = Pyramid(shot(BRACKET, turned(30), (90, 50, 500), ground)[0], ignore=ignore)
    centre = (turned(30) @ model.solid.centre + (90, 50, 500)) / model.solid.radius
    poses = np.array([np.column_stack([turned(30 + n, 125 - n), centre * (1 + n / 100)]) for n in (0, 2, 4)])
    return mesh, frame, posterior_of(mesh.density, histogram_of(frame.packed(1))), poses


@pytest.mark.parametrize("seed", range(3))
def test_the_renderer_and_its_twin(seed):
    solid, rotation = fasteig.train_mesh(textured_box()).solid, Rotation.random(random_state=seed).as_matrix()
    x, y, z = (solid.points @ rotation.T + (0.3 * seed, 0, 2.2 - 0.7 * seed)).T
    points = np.float32([40 + 60 * x / z, 30 + 60 * y / z, 1 / z]).T.copy()
    light = np.float32([0.5, 0.1, 0.2, 0.4, *-rotation[2]])

    def drawn(kernels):
        owners, nearness = kernels.rasterise(points, solid.surface.faces, 61, 77)
        return kernels.shade(points, owners, solid.surface, light), nearness

    fast, plain = drawn(COMPILED.render), drawn(REFERENCE.render)
    assert_allclose(fast[1], plain[1], atol=1e-3)
    assert (
        np.mean(np.abs(unpacked(fast[0]).astype(int) - unpacked(plain[0])).max(axis=2) > 1) < 0.002
    )  # texels' borders


def test_small_triangles_are_rasterised_as_by_the_twin():
    rng = np.random.default_rng(0)
    corners = rng.uniform((-3, -3, 1), (43, 33, 2), (300, 1, 3)) + rng.normal(0, (2, 2, 0.05), (300, 3, 3))
    given = corners.reshape(-1, 3).astype(np.float32), np.arange(900, dtype=np.int32).reshape(-1, 3), 30, 40
    fast, plain = COMPILED.render.rasterise(*given), REFERENCE.render.rasterise(*given)
    assert (fast[0] == plain[0]).all()
    assert np.mean(fast[0] >= 0) > 0.3
    assert_allclose(fast[1], plain[1], atol=1e-3)


@pytest.mark.parametrize("shape", [(120, 160), (37, 51), (3, 3), (2, 9)])
def test_the_edgels_and_their_twin(shape):
    packed = scene(False)[1].packed(1)[110:, 160:][: shape[0], : shape[1]].copy()
    fast, plain = (backend.orientations.find_edgels(packed) for backend in BOTH)
    assert_allclose(fast[:, :4], plain[:, :4], atol=2e-3)
    assert np.count_nonzero(fast[:, 4:] != plain[:, 4:]) <= 0.002 * len(fast)  # pixels' borders


@pytest.mark.parametrize("painted", [False, True])
def test_the_responses_the_templates_and_their_twins(painted):
    mesh, frame, posterior, _ = scene(painted)
    packed, templates = frame.packed(2), mesh.bands[0].templates
    given = COMPILED.orientations.find_edgels(packed), packed, posterior, 2.3125, templates.margin
    fast, plain = (backend.orientations.response_planes(*given) for backend in BOTH)
    assert_allclose(fast.astype(int), plain, atol=1)
    assert np.mean(fast != plain) < 0.001
    last = np.array(fast.shape[1:]) - 2 * templates.margin - TILE
    for groups in (1, len(mesh.rotations)):
        given = fast, np.int32([(0, 0), (27, 43), last]), *templates, groups
        assert_array_equal(*(backend.orientations.best_templates(*given) for backend in BOTH))
    with pytest.raises(ValueError, match="do not fit"):
        COMPILED.orientations.best_templates(fast, np.int32([last + 1]), *templates, 1)


@pytest.mark.parametrize("painted", [False, True])
@pytest.mark.parametrize(("count", "taps", "rounds"), [(32, 18, 1), (128, 50, 4)])
def test_the_refinement_the_features_and_their_twins(painted, count, taps, rounds):
    mesh, frame, posterior, poses = scene(painted)
    given = frame, 3, np.float32(CAMERA.lens()), mesh.contours, poses, count, taps
    assert_allclose(*(backend.rigid.refine_poses(*given, rounds) for backend in BOTH), atol=0.002)
    fast, plain = (backend.rigid.pose_features(*given, posterior) for backend in BOTH)
    for name, first, second in zip(POSE_FEATURES, fast[0].T, plain[0].T, strict=True):
        assert_allclose(first, second, atol=1e-3, err_msg=name)
    for first, second in zip(fast[1:], plain[1:]):
        assert_allclose(first, second, atol=1e-3)


def test_poses_that_are_nowhere_do_no_harm():
    mesh, frame, posterior, poses = scene(True)
    poses = poses.repeat(2, axis=0)
    poses[:, :, 3] = [(0, 0, 0), (0, 0, -5), (1e9, 0, 1), (0, 0, 1e12), (np.nan, 0, 9), (np.inf, 0, np.inf)]
    given = frame, 3, np.float32(CAMERA.lens()), mesh.contours, poses, 64, 30
    assert COMPILED.rigid.refine_poses(*given, 3).shape == poses.shape
    assert COMPILED.rigid.pose_features(*given, posterior)[1].max() < len(mesh.lengths)
