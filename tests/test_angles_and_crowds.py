"""Any angle, wide size ranges, many models and many instances."""

import numpy as np
import pytest
from conftest import iou, misplacement, model_of, on_grey, turn_between

import fasteig
from fasteig import datasets


@pytest.fixture(scope="module")
def turning():
    return fasteig.Detector(model_of(1, [30]), (0.8, 1.25), (0, 360))


@pytest.mark.parametrize("number", range(4))
def test_a_part_that_turns_on_its_own_belt_under_a_fixed_lamp_is_found(number):
    belt = np.full((240, 400, 3), 40 + 45 * number)
    photograph = datasets.compose(belt, [datasets.place(number, 30, (80, 80))]).frame[:160, :160]
    detector = fasteig.Detector(fasteig.train(photograph), angles=(0, 360))
    for angle in range(60, 330, 60):
        copies = [datasets.place(number, 30, (100, 120)), datasets.place(number, 30, (290, 110), angle=angle)]
        found = sorted(detector.detect(datasets.compose(belt, copies).frame), key=lambda item: item.center)
        assert [turn_between(item.angle, copy.angle) < 1 for item, copy in zip(found, copies)] == [True, True]


def test_a_slow_ramp_gives_smooth_and_exact_estimates(turning):
    errors = []
    for step in range(24):
        truth = datasets.place(
            1, 30, (150 + 0.13 * step, 120 - 0.07 * step), scale=0.97 + 0.003 * step, angle=-4 + 0.37 * step
        )
        [found] = turning.detect(on_grey(truth, level=0).frame)
        shift = np.linalg.norm((found.transform - truth.transform) @ [63.5, 63.5, 1])
        errors.append((shift, turn_between(found.angle, truth.angle), found.scale - truth.scale))
    assert (np.sqrt(np.mean(np.square(errors), axis=0)) < [0.05, 0.05, 0.002]).all()


@pytest.mark.parametrize("seed", range(6))
def test_any_angle_under_occlusion(turning, seed):
    rng = np.random.default_rng(seed)
    truth = datasets.place(1, 30, rng.uniform(150, 330, 2), scale=rng.uniform(0.8, 1.25), angle=rng.uniform(0, 360))
    [found] = turning.detect(
        datasets.compose(datasets.clutter(), [truth, datasets.occluder(truth, 7, 0.3, rng)], rng).frame
    )
    assert turn_between(found.angle, truth.angle) < 0.5
    assert misplacement(found, truth) < 2.5


def test_a_range_of_angles_wraps():
    model, frame = model_of(1, [30]), on_grey(datasets.place(1, 30, (160, 120), angle=-6)).frame
    assert fasteig.Detector(model, angles=(350, 10)).detect(frame)[0].angle == pytest.approx(354, abs=0.2)
    assert fasteig.Detector(model, angles=(-10, 10)).detect(frame)[0].angle == pytest.approx(-6, abs=0.2)
    assert not fasteig.Detector(model, angles=(90, 180)).detect(frame)


def test_angles_together_with_poses(model):
    truth = datasets.place(0, 123, (160, 120), angle=27)
    [found] = fasteig.Detector(model, (1, 1), (-40, 40)).detect(on_grey(truth).frame)
    assert found.angle == pytest.approx(27, abs=1.5)
    assert found.pose == pytest.approx(123, abs=4)


def test_a_wide_range_of_sizes(model):
    truths = [
        datasets.place(0, 40, (100, 100), scale=0.52),
        datasets.place(0, 90, (160, 330)),
        datasets.place(0, 200, (450, 240), scale=1.9),
    ]
    found = fasteig.Detector(model, (0.5, 2)).detect(datasets.compose(datasets.clutter(), truths).frame)
    assert sorted(d.scale for d in found) == pytest.approx([0.52, 1, 1.9], rel=0.02)


def gear(teeth, angle, side=121):
    y, x = (np.mgrid[: 4 * side, : 4 * side] + 0.5) / 4 - side / 2
    radius, turn = np.hypot(x, y), np.arctan2(-y, x) - np.radians(angle)
    inside = (radius < 42 + 8 * np.cos(teeth * turn) * (teeth > 0)) & (radius > 14)
    return (30 + 180 * inside.reshape(side, 4, side, 4).mean(axis=(1, 3))).astype(np.uint8)


@pytest.mark.parametrize(("teeth", "angle", "nearest"), [(2, 200, 20), (4, 100, 10), (6, 170, 350), (0, 77, 0)])
def test_a_symmetric_part_gives_one_detection_at_the_angle_nearest_zero(teeth, angle, nearest):
    [found] = fasteig.Detector(fasteig.train(gear(teeth, 0)), angles=(0, 360)).detect(
        np.pad(gear(teeth, angle), 40, "edge")
    )
    assert turn_between(found.angle, nearest) < 0.3
    assert found.transform @ [60, 60, 1] == pytest.approx([100, 100], abs=0.1)


@pytest.mark.parametrize(("side", "shape"), [(16, (200, 300)), (40, (300, 300)), (800, (1100, 1300))])
def test_small_and_large_cropped_templates(side, shape):
    from scipy.ndimage import gaussian_filter

    noise = gaussian_filter(np.random.default_rng(side).normal(size=shape), side / 14)
    frame = (128 + 100 * np.tanh(noise / noise.std())).astype(np.uint8)
    found = fasteig.Detector(fasteig.train(frame[71 : 71 + side, 93 : 93 + side], masks="none")).detect(frame)
    assert found[0].box == pytest.approx((93, 71, 93 + side, 71 + side), abs=0.3)
    assert found[0].score > 0.9


def test_hundreds_of_instances():
    views = datasets.object_views(2, [10], 48)
    found = fasteig.Detector(fasteig.train(views.images, masks=views.masks)).detect(
        np.tile(views.images[0], (18, 22, 1))
    )
    assert len(found) == len({(d.center[0] // 48, d.center[1] // 48) for d in found}) == 18 * 22


def test_overlapping_objects_are_both_kept_each_under_one_name(model, other_model):
    twin = fasteig.train(list(model.views), masks=list(model.masks), name="twin")
    behind = datasets.place(0, 40, (300, 240))
    scene = datasets.compose(datasets.clutter(), [behind, datasets.occluder(behind, 1, 0.4, np.random.default_rng(1))])
    found = fasteig.Detector([model, other_model, twin], scales={"urn": (0.9, 1.2)}).detect(scene.frame)
    assert [d.name in ("robot", "twin") for d in sorted(found, key=lambda d: d.name == "urn")] == [True, False]
    for item in found:
        assert iou(item.mask, scene.objects[item.name == "urn"].visible) > 0.85


def test_a_search_too_large_is_refused_with_what_to_narrow(views):
    model = fasteig.train(np.tile(views.images, (8, 1, 1, 1)), masks=np.tile(views.masks, (8, 1, 1)))
    with pytest.raises(ValueError, match=r"288 views x \d+ sizes x 40 angles.*narrow scales or angles"):
        fasteig.Detector(model, (0.1, 8), (0, 360))


def test_a_search_among_very_many_templates_finds_the_view_the_angle_and_the_scale():
    views = datasets.object_views(0, 60)
    detector = fasteig.Detector(fasteig.train(views.images, masks=views.masks), (0.75, 1.3), (0, 360), threads=1)
    [band] = detector.searcher.method.bands(True)
    assert (band.coarse.tree.labels >= 0).sum() > 30 * len(band.coarse.centres)
    for view, degrees, scale in ((7, 131, 0.8), (33, 17, 1.22), (52, 290, 1.0)):
        truth = datasets.place(0, views.poses[view], (300, 220), scale=scale, angle=degrees)
        [found] = detector.detect(datasets.compose(datasets.clutter(), [truth]).frame)
        assert (found.view, found.angle, found.scale) == pytest.approx((view, degrees, scale), rel=0.02, abs=0.02)
