"""The kernels that work on a band's templates and on hypotheses, against their NumPy twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_kernels import both, colours, picture, shapes

from fasteig.core.backends import COMPILED as FAST
from fasteig.core.backends import REFERENCE as PLAIN
from fasteig.core.geometry import similarity
from fasteig.core.images import pack_pixels
from fasteig.core.pyramid import Pyramid
from fasteig.detection.weights import shipped_weights
from fasteig.kernels import layout
from fasteig.kernels.layout import FINAL_FEATURES, STEP, VALID, unpacked
from fasteig.kernels.records import Templates
from fasteig.kernels.tuning import Views


@pytest.fixture(scope="module", params=[False, True], ids=["grey", "colour"])
def case(request, detector, scene):
    """A band, and a frame's pixels with the object at a known place, a flat part and an invalid part."""
    band = detector.searcher.method.bands(request.param)[0]
    pixels = scene.frame.copy() if request.param else scene.frame.mean(axis=2, keepdims=True).astype(np.uint8)
    pixels[:150, :150] = 80
    found, valid = detector.detect(scene.frame)[0], np.ones(pixels.shape[:2], bool)
    valid[int(found.box[1]) : int(found.box[1]) + 20] = False
    x, y = np.array(found.center) / 2
    places = [(x, y, found.scale, 0), (x + 1, y - 1, 1, 0.05), (30.3, 30.2, 1, 0), (0, 238, 1.1, 2), (-500, 900, 1, 0)]
    return band, FAST.pixels.halve(pack_pixels(pixels, valid))[:239, :319].copy(), found.view, places


@pytest.fixture(scope="module", params=[False, True], ids=["whole", "masked"])
def search(request, case, scene):
    """The same, for the kernels that take bound templates: a call that gives both results, and the frame's inputs."""
    band, y = case[0], case[3][0][1]
    pixels = scene.frame.copy() if band.colour else scene.frame.mean(axis=2, keepdims=True).astype(np.uint8)
    pixels[:150, :150], ignore = 80, np.zeros(pixels.shape[:2], bool)
    ignore[int(2 * y) - 40 : int(2 * y) - 20] = True
    frame = Pyramid(pixels[:479, :639], ignore=ignore[:479, :639] if request.param else None)
    lattice = band.lattice._replace(angles=np.array([-0.08, 0.02, 0.1]), wraps=request.param)
    working = band.working._replace(grid=band.working.grid._replace(backdrop=request.param))
    templates = Templates(
        band.colour, 1, (0.9, 1.1, -0.1, 3), lattice, band.quadtrees, band.graph, working, band.detailed
    )

    def call(family, name, *arguments):
        kernels = (getattr(getattr(backend, family), name) for backend in (FAST, PLAIN))
        return [
            kernel(bound, frame, *arguments)
            for kernel, bound in zip(kernels, (FAST.templates.bind(templates), templates))
        ]

    weights = shipped_weights("same")
    networks = weights.merit.coefficients, weights.working.coefficients, weights.final.coefficients
    codes = FAST.features.edges(frame.packed(1), band.colour, 4)[0]
    return call, lattice, codes, (FAST.features.frame_light(frame.packed(1)), networks)


@pytest.mark.parametrize("climbs", [0, 3])
@pytest.mark.parametrize("descents", [0, 2, 9])
def test_match_cells(case, search, descents, climbs):
    (_, _, view, places), (call, lattice, codes, _) = case, search
    choices = np.int32([[lattice.nearest(view, 1, 0), -1, 0, 7, np.prod(lattice.shape) - 1]] * len(places))
    positions = np.array(places)[:, :2].astype(np.int32)
    fast, plain = call("cells", "match_cells", codes, positions, choices, descents, climbs)
    assert fast[0][0] > 0.15
    assert_allclose(fast[0], plain[0], atol=2e-3)
    assert_array_equal(fast[1], plain[1])
    assert fast[2] == plain[2]


@pytest.mark.parametrize("spread", [0, 60, 2000])
def test_first_look(case, search, spread):
    (_, _, view, places), (call, lattice, codes, _), rng = case, search, np.random.default_rng(spread)
    positions = (places[0][:2] + rng.uniform(-spread, spread, (30, 2)) * np.arange(30)[:, None] / 30).astype(np.int32)
    choices = np.int32([[lattice.nearest(view, 1, 0), row] for row in rng.integers(-9, 90, 30)])
    fast, plain = call("cells", "first_look", codes, positions, choices, np.float32([2, *rng.uniform(1, 2, 29)]))
    assert fast[0][0] > 0.15
    assert_allclose(fast[0], plain[0], atol=2e-3)
    assert fast[1] == plain[1]


@pytest.mark.parametrize("rounds", [0, 2])
def test_refine(case, rounds):
    band, packed, view, places = case
    probes = band.working.probes[view]
    for start in places:
        (state, found), (plain_state, plain_found) = both(
            "refine", "refine", packed, probes, start, (0.9, 1.1), (-0.1, 3), rounds, 0.8
        )
        assert_allclose(state, plain_state, atol=0.01)
        # Where the picture is flat or has ended, rounding decides where the edge is, but such a probe has no say.
        say = [each[VALID] * each[STEP] > 0.01 for each in (found, plain_found)]
        assert_allclose(found[:, say[0] | say[1]], plain_found[:, say[0] | say[1]], atol=0.05)


def assert_tables_agree(fast, plain):
    fit = [0.01] * 4 + [0.05, 0.02] + [0.05] * layout.LIGHT_SIZE
    for column, tolerance in enumerate([0, *fit, *fit, 0.05, 0.05]):
        assert_allclose(fast.fits[:, column], plain.fits[:, column], atol=tolerance, err_msg=f"column {column}")
    for name, *columns in zip(FINAL_FEATURES, fast.features.T, plain.features.T):
        assert_allclose(*columns, atol=0.01, err_msg=name)
    assert np.abs(unpacked(fast.supports).astype(int) - unpacked(plain.supports)).max() <= 1


@pytest.mark.parametrize("rounds", [0, 2])
def test_examine(case, search, rounds):
    (_, _, view, places), (call, _, _, given) = case, search
    starts, contexts = np.array([(view, *place) for place in places]), np.ones((len(places), 9), np.float32)
    assert_tables_agree(*call("hypotheses", "examine", *given, starts, contexts, rounds))


STANDS_OUT = -0.8, 2.3, 2.3, 1.1, 1.2, 0.7, 3.7, 1, -1.7  # the context of a true candidate


def test_a_hopeless_hypothesis_only_climbs(case, search):
    (_, _, view, places), (call, _, codes, given) = case, search
    table = call("hypotheses", "examine", *given, np.array([(view + 15, *places[0])]), np.zeros((1, 9), np.float32), 2)
    climbed = call("viewpoint", "verify", *given, codes, table[0], [0], layout.CLIMB)[0]
    fast, plain = call("viewpoint", "verify", *given, codes, table[0], [0], layout.SEARCH)
    assert fast.fits[0, layout.FIT + layout.LOGIT] < Views.hopeless
    assert_array_equal(fast.fits, climbed.fits)
    assert_tables_agree(fast, plain)


@pytest.mark.parametrize("effort", [layout.STAY, layout.CLIMB, layout.SEARCH])
def test_verify(case, search, effort):
    (_, _, view, places), (call, _, codes, given) = case, search
    starts = np.array([((view + 1) % 36, *places[0]), ((view + 15) % 36, *places[0]), (view, 4.2, 230.1, 1.1, 0.6)])
    table = call("hypotheses", "examine", *given, starts, np.float32([STANDS_OUT] * 3), 2)[0]
    fast, plain = call("viewpoint", "verify", *given, codes, table, [2, 0, 1], effort)
    assert_tables_agree(fast, plain)
    assert (fast.fits[1, layout.VIEW] == starts[0, 0]) == (effort == layout.STAY)
    if effort == layout.SEARCH:
        assert_tables_agree(*call("viewpoint", "tried_views", *given, codes, table, 1))
        assert fast.fits[1, layout.VIEW] == fast.fits[2, layout.VIEW]


@pytest.mark.parametrize(
    "change",
    [
        lambda band: {"lattice": band.lattice._replace(links=band.lattice.links + 1)},
        lambda band: {"lattice": band.lattice._replace(sizes=band.lattice.sizes.astype(np.float32))},
        lambda band: {"working": band.working._replace(probes=band.working.probes[1:])},
        lambda band: {"detailed": band.detailed._replace(grid=band.detailed.grid._replace(shape=(1, 1)))},
    ],
)
def test_templates_that_do_not_fit_together_are_refused(case, change):
    band = case[0]
    parts = {name: getattr(band, name) for name in Templates._fields[3:]} | change(band)
    with pytest.raises(ValueError, match="fit together"):
        FAST.templates.bind(Templates(True, 1, (1, 1, 0, 0), **parts))


@pytest.mark.parametrize("count", [0, 1, 200])
def test_meetings(count):
    rng = np.random.default_rng(count)
    discs, others = rng.uniform([-120, -120, 0], [120, 120, 60], (30, 3)), rng.uniform([-99, -99, 0], 15, (count, 3))
    fast, plain = both("overlaps", "meetings", discs, others)
    assert fast == plain


@shapes
def test_shared_support(shape):
    others = [(picture((9, 14), 1), 0.8 + 0.3j, -2 + 1j), (picture((20, 20), 2), 0.2j, 9.5 + 3j)]
    assert_allclose(*both("overlaps", "shared_support", picture(shape), others), atol=1e-4)


@shapes
@colours
@pytest.mark.parametrize("plain", [False, True])
def test_duel(shape, colour, plain):
    y, x = np.indices(shape)
    masks = [np.hypot(x - shape[1] / 2, y - shape[0] / 2 - shift) < 9 for shift in (0, 4)]
    first, second = (
        picture(shape, seed) & np.where(mask, 0xFFFFFFFF, 0xFFFFFF).astype("u4") for seed, mask in enumerate(masks)
    )
    seen = np.where(masks[0], first, np.uint32(0xFF506070) if plain else picture(shape, 3))
    assert_allclose(
        *both("overlaps", "duel", seen, first, second, [[1, 1, 1, 0], [0.9, 1.2, 1, 9]], colour, 30), atol=1e-4
    )


def test_networks():
    rng, weights = np.random.default_rng(0), shipped_weights("same")
    matches, peaks, offsets = (rng.random(count, np.float32) + np.float32(0.01) for count in (40, 40, 9))
    for pair in zip(
        *both("hypotheses", "judge_candidates", weights.first_look.coefficients, matches, peaks, offsets, 0.01)
    ):
        assert_allclose(*pair, atol=1e-4)
    for features in rng.random((20, len(FINAL_FEATURES)), np.float32):
        assert_allclose(*both("hypotheses", "logit", weights.final.coefficients, features), atol=1e-3)


@shapes
def test_frame_light(shape):
    assert_allclose(*both("features", "frame_light", picture(shape)), rtol=1e-5)


@shapes
@pytest.mark.parametrize("enough", [0, 90, 255])
def test_brightest(shape, enough):
    fast, plain = both("features", "brightest", picture(shape) & 0xFF7F7F7F, 8, enough)
    assert fast == plain


def test_visibility(case):
    band, packed, view, places = case
    shown = band.appearances[view]
    for state in places:
        seen = FAST.pixels.warp(packed, similarity(shown.middle, *state)[None], *shown.picture.shape)[0]
        fast, plain = both("visibility", "visibility", seen, shown.picture, shown.core.view(np.uint8), 0.9, band.colour)
        assert np.abs(unpacked(fast).astype(int) - unpacked(plain)).max() <= 1
