"""Each search kernel against its NumPy twin, over odd sizes, flat regions and borders."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage as ndi

from fasteig.core.backends import COMPILED as FAST
from fasteig.core.backends import REFERENCE as PLAIN
from fasteig.core.geometry import similarity, unit
from fasteig.core.images import pack_pixels
from fasteig.detection.templates.clusters import centres_of, tree_of
from fasteig.kernels.layout import HISTOGRAM, unpacked

SHAPES = [(1, 1), (2, 3), (5, 67), (33, 16), (47, 131), (64, 64)]
shapes = pytest.mark.parametrize("shape", SHAPES)
colours = pytest.mark.parametrize("colour", [False, True])


def both(family, name, *arguments):
    return [getattr(getattr(backend, family), name)(*arguments) for backend in (FAST, PLAIN)]


def picture(shape, seed=0):
    """Smooth texture with a flat, a saturated and an invalid region."""
    rng = np.random.default_rng([seed, *shape])
    pixels = (128 + ndi.gaussian_filter(rng.normal(0, 300, (*shape, 3)), (1.2, 1.2, 0))).clip(0, 255).astype(np.uint8)
    pixels[: shape[0] // 3, : shape[1] // 3], pixels[-2:, -9:] = 77, 255
    valid = np.ones(shape, bool)
    valid[shape[0] // 2 : shape[0] // 2 + 3, 5:12] = False
    return pack_pixels(pixels, valid)


@shapes
@pytest.mark.parametrize("depth", [1, 3, 4])
@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("halved", [False, True])
def test_pack(shape, depth, swap, halved):
    pixels = np.random.default_rng(1).integers(0, 256, (2 * shape[0], shape[1] + 3, depth), np.uint8)[::-2, 3:]
    fast, plain = np.zeros((2, shape[0] >> halved, shape[1] >> halved), np.uint32)
    FAST.pixels.pack(pixels, swap, halved, fast)
    PLAIN.pixels.pack(pixels, swap, halved, plain)
    assert_array_equal(fast, plain)


@pytest.mark.parametrize("count", [1, 63, 1001])
def test_to_bytes(count):
    values = np.random.default_rng(0).uniform(-0.2, 1.2, count)
    assert_array_equal(*both("pixels", "to_bytes", values.astype(np.float32), 255))
    assert_array_equal(*both("pixels", "to_bytes", np.abs(values * 4095).astype(np.uint16), 255 / 4095))


@shapes
def test_halve(shape):
    assert_array_equal(*both("pixels", "halve", picture(shape)))


@shapes
def test_warp_inside_and_beyond_the_border(shape):
    matrices = np.array(
        [similarity((0, 0), 0, 0, 1), similarity((9, 9), 4.3, -2.1, 0.7, 2), similarity((0, 0), 1e6, 0, 1)]
    )
    fast, plain = both("pixels", "warp", picture(shape), matrices, 21, 300)
    assert np.abs(unpacked(fast).astype(int) - unpacked(plain)).max() <= 1


@shapes
def test_projective_warp(shape):
    fast, plain = both(
        "pixels", "warp", picture(shape), np.array([[[1, 0.1, -3], [0, 0.9, 2], [1e-3, -2e-3, 1]]]), 40, 270
    )
    assert np.abs(unpacked(fast).astype(int) - unpacked(plain)).max() <= 1


@shapes
def test_remap(shape):
    xs, ys = np.random.default_rng(2).uniform(-3, max(shape) + 3, (2, 2, 101)).astype(np.float32)
    assert_allclose(*both("pixels", "remap", np.array([picture(shape), picture(shape, 1)]), xs, ys), atol=0.01)


def test_remap_survives_nan_and_infinity():
    points = np.float32([[np.nan, np.inf, -np.inf, 1e30]])
    assert np.isfinite(FAST.pixels.remap(picture((5, 67))[None], points, points)[:3]).all()


@shapes
@colours
@pytest.mark.parametrize("pool", [2, 4])
def test_edges(shape, colour, pool):
    (codes, pooled), (plain_codes, plain_pooled) = both("features", "edges", picture(shape), colour, pool)
    assert_allclose(pooled, plain_pooled, atol=1e-5)
    assert_array_equal(codes & 3, plain_codes & 3)
    turns = ((codes >> 2).astype(int) - (plain_codes >> 2) + 1) % 64
    assert turns.max() <= 2
    assert np.mean(turns == 1) > 0.95


@shapes
@colours
def test_colour_bins_and_tint(shape, colour):
    (bins, shares), (plain_bins, plain_shares) = both("features", "colour_bins", picture(shape), colour)
    # Rounding may tip a chroma into the next bin.
    assert np.abs(np.subtract(*(np.unravel_index(each, HISTOGRAM) for each in (bins, plain_bins)))).max() <= 1
    assert np.mean(bins == plain_bins) >= 0.99
    assert np.abs(shares - plain_shares).sum() < 0.02
    own = FAST.features.colour_bins(picture((20, 20), 5), colour)[1]
    assert_allclose(
        *both("features", "colour_likelihood", bins, own, shares, shape[0] // 2 + 1, shape[1] // 2 + 1), atol=1e-6
    )


@pytest.mark.parametrize("corner", [(0, 0), (-5, -70), (3, 9), (-40, 0), (0, 200)])
@pytest.mark.parametrize("count", [3, 4])
def test_load(corner, count):
    planes = np.random.default_rng(3).random((count, 19, 45), np.float32)
    fast, plain = np.ones((2, 2, 32, 104), np.float32)
    FAST.spectra.load(planes, *corner, fast)
    PLAIN.spectra.load(planes, *corner, plain)
    assert_array_equal(fast, plain)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("planes", [1, 5])
def test_interleave_and_multiply(dtype, planes):
    rng, results = np.random.default_rng(4), []
    maps = rng.normal(size=(planes // 2 + 1, 6, 104)).astype(np.float32)
    bases = rng.uniform(-127, 127, (2, 3, 192 * planes)).astype(dtype)
    for backend in (FAST, PLAIN):
        frame, out = np.empty((6, 3, planes, 32), np.float32), np.zeros((3, 6, 104), np.float32)
        backend.spectra.interleave(maps, planes // 2, frame)
        backend.spectra.interleave(2 * maps[:1], 0, frame)
        backend.spectra.multiply(frame, bases, np.float32([[1, 2, 3], [4, 5, 6]]) / 1000, out)
        results.append(out)
    assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("shape", [(64, 80), (48, 80)])
def test_fourier(inverse, shape):
    maps, results = np.random.default_rng(0).normal(size=(2, shape[0], 2 * shape[1])).view(complex), []
    for backend in (FAST, PLAIN):
        space, turned = backend.fourier.workspace(shape, 2, 3, inverse), backend.fourier.spectral(shape) != shape
        source, target = space.source.view(np.complex64), space.targets[2:4].view(np.complex64)
        (source.swapaxes(1, 2) if turned and inverse else source)[:, : shape[0], : shape[1]] = maps
        space.run(1)
        results.append((target.swapaxes(1, 2) if turned and not inverse else target)[:, : shape[0], : shape[1]])
    assert_allclose(*results, atol=1e-4)


@shapes
def test_manifold_and_peaks(shape):
    rng = np.random.default_rng(5)
    projections = rng.normal(size=(3, shape[0] + 2, 2 * shape[1] + 6)).astype(np.float32)[:, 1:-1, 2:-4]
    manifold = rng.normal(size=(70, 6)).astype(np.float32)
    lengths, plain = np.ones((2, *shape), np.float32)
    assert FAST.measure.add_squares(projections, lengths) == pytest.approx(
        PLAIN.measure.add_squares(projections, plain), rel=1e-5
    )
    assert_allclose(lengths, plain, rtol=1e-5)
    scores, plain = both("measure", "manifold_scores", projections, lengths, 3.0, manifold)
    assert_allclose(scores, plain, atol=1e-4)
    for fast, plain in zip(*both("measure", "best_peaks", scores.round(), projections, 9, 4, 7)):
        assert_array_equal(fast, plain)


@pytest.mark.parametrize("size", [1, 3, 70, 2500])
@pytest.mark.parametrize("visits", [1, 300, 10**6])
def test_nearest_templates(size, visits):
    rng = np.random.default_rng(size)
    members, points = (unit(rng.normal(size=(count, 6)).astype(np.float32)) for count in (size, 40))
    tree = tree_of(members, np.arange(size, dtype=np.int32) * 3, centres_of(members))
    fast, plain = both("clusters", "nearest_templates", points, tree, 5, visits)
    assert_array_equal(fast, plain)
    assert np.mean(fast[:, 0] == 3 * (points @ members.T).argmax(axis=1)) >= {1: 0.25, 300: 0.97, 10**6: 1}[visits]


@shapes
@pytest.mark.parametrize("levels", [1, 3, 1000])
def test_peaks_with_ties(shape, levels):
    scores = np.random.default_rng(6).integers(0, levels + 1, shape).astype(np.float32) - (levels > 1)
    projections = np.zeros((1, shape[0], 2 * shape[1]), np.float32)
    for fast, plain in zip(*both("measure", "best_peaks", scores, projections, 10**6, 0, 0)):
        assert_array_equal(fast, plain)


@shapes
def test_measures(shape):
    rng = np.random.default_rng(7)
    squares, energy = rng.random((shape[0] + 2, shape[1] + 2), np.float32), rng.uniform(-1, 4, shape).astype(np.float32)
    assert_allclose(*both("measure", "measures", squares, energy, 0.4, 0.01), atol=1e-5)


@pytest.mark.parametrize(("size", "count"), [(1, 1), (7, 1023), (3, 5000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_normal_equations(size, count, dtype):
    values = np.random.default_rng(9).normal(size=(size + 2, count)).astype(dtype)
    assert_allclose(*both("fit", "normal_equations", values[:-2], values[-2], np.maximum(values[-1], 0)), atol=1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda packed, floats: FAST.pixels.pack(np.zeros((4, 4, 3), np.uint8), False, False, packed),
        lambda packed, floats: FAST.pixels.warp(packed[:0], np.zeros((1, 2, 3)), 2, 2),
        lambda packed, floats: FAST.pixels.remap(packed[None], floats, floats),
        lambda packed, floats: FAST.features.edges(packed, True, 3),
        lambda packed, floats: FAST.spectra.multiply(
            np.zeros((3, 1, 1, 32), np.float32), floats[None], floats, floats[None]
        ),
        lambda packed, floats: FAST.measure.measures(floats, floats, 0, 1),
        lambda packed, floats: FAST.refine.refine(packed, floats, (0, 0, 1, 0), (1, 1), (0, 0), 1, 1),
        lambda packed, floats: FAST.hypotheses.logit(floats[0], floats[0]),
        lambda packed, floats: FAST.clusters.nearest_templates(
            floats, (floats[None], np.int32([0, 1]), floats[None], packed.view(np.int32)), 1, 1
        ),
        lambda packed, floats: FAST.visibility.visibility(packed, packed, np.zeros((2, 2), np.uint8), 1, True),
    ],
)
def test_kernels_refuse_arrays_that_do_not_fit(call):
    with pytest.raises(ValueError, match=r"fit together|needs|must be"):
        call(np.zeros((3, 5), np.uint32), np.zeros((3, 5), np.float32))


@shapes
def test_frame_focus(shape):
    packed = np.random.default_rng(7).integers(0, 2**32, shape, np.uint32)
    assert_allclose(*both("features", "frame_focus", packed), atol=1e-4)


def test_focus_falls_with_blur_in_any_one_direction():
    sharp = np.random.default_rng(8).integers(0, 256, (30, 40)).repeat(6, 0).repeat(6, 1)
    blurred = [ndi.convolve(sharp, line / 7) for line in (np.ones((1, 7)), np.ones((7, 1)), np.eye(7))]
    focus, *others = (FAST.features.frame_focus(each.astype(np.uint32) * 0x010101) for each in (sharp, *blurred))
    assert max(others) < focus - 1


@pytest.mark.parametrize("pool", [2, 4])
@pytest.mark.parametrize("x", [0, 1, 127, 128, 129, 130, 256, 257, 299])
def test_edges_around_one_pixel_in_a_flat_picture(x, pool):
    packed = np.full((12, 300), 0xFF404040, np.uint32)
    packed[5, x] = 0xFFC0C0C0
    (codes, pooled), (plain_codes, plain_pooled) = both("features", "edges", packed, True, pool)
    assert codes.any()
    assert_array_equal(codes, plain_codes)
    assert_allclose(pooled, plain_pooled, atol=1e-5)
