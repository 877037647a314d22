import itertools
from dataclasses import replace

import numpy as np
import pytest
from conftest import misplacement, model_of, turn_between
from numpy.testing import assert_allclose

import fasteig
from fasteig import QuadtreeSettings, datasets


@pytest.fixture(scope="module")
def grey_model():
    return model_of(1, 90, 64, colour=False)


@pytest.fixture(scope="module")
def paper(grey_model):
    return fasteig.Detector(grey_model, (1, 1), method="paper")


def on_black(pose, hidden=0.0, seed=0, centre=(70.5, 55.5), background=None):
    target = datasets.place(1, pose, centre, size=64, colour=False)
    covers = [datasets.occluder(target, 4, hidden, np.random.default_rng(seed))] if hidden else []
    return datasets.compose(np.zeros((128, 140)) if background is None else background, [target, *covers])


def occluded_case(number, hidden, jitter, rng):
    scale, gain = 1 + rng.uniform(-jitter, jitter, 2)
    target = datasets.place(number, rng.integers(360), rng.integers(72, 120, 2) + 0.5, colour=False, scale=scale)
    cover = datasets.occluder(target, (number + rng.integers(1, 16)) % 16, hidden, rng)
    ground = np.full((192, 192), 255 * rng.uniform(0, jitter))
    return datasets.compose(ground, [replace(target, pixels=target.pixels * gain), cover])


def axis_error(found, truth):
    return np.linalg.norm((found.transform - truth.transform) @ [63.5, 63.5, 1])


def test_the_published_means_of_both_tables_are_reached():
    rng, right = np.random.default_rng(0), {0: [], 0.05: []}
    for number in range(0, 16, 2):
        detector = fasteig.Detector(model_of(number, 90, 128, colour=False), (0.95, 1.05), method="paper")
        for jitter, hidden in itertools.product(right, np.linspace(0.0125, 0.4875, 20)):
            frame, (truth, _), _ = occluded_case(number, hidden, jitter, rng)
            found = detector.detect(frame)
            errors = [(axis_error(d, truth), turn_between(d.pose, truth.pose)) for d in found]
            right[jitter].append(any(pixels <= 4 and degrees <= 8 for pixels, degrees in errors))
            assert all(0 < d.score <= 1 and d.mask.any() for d in found)
    assert np.mean(right[0]) >= 0.957
    assert np.mean(right[0.05]) >= 0.907


def test_m1_peaks_on_an_unoccluded_object(paper):
    for pose in range(3, 360, 40):
        maps = fasteig.measure_maps(paper, on_black(pose).frame)
        assert np.abs(np.argwhere(maps.m1 == maps.m1.max())[0] - maps.candidates[0, ::-1]).max() <= 1
        assert maps.m1.max() > 0.95


def test_the_reference_backend_decides_alike(grey_model, paper):
    plain = fasteig.Detector(grey_model, (1, 1), method="paper", backend="reference")
    for seed in range(4):
        frame = on_black(50 * seed, 0.2 * seed, seed).frame
        assert [(d.view, d.box) for d in plain.detect(frame)] == [(d.view, d.box) for d in paper.detect(frame)]
        fast, slow = (fasteig.quadtree_verdict(each, frame, (71, 56)) for each in (paper, plain))
        assert [cell.state for cell in fast.cells] == [cell.state for cell in slow.cells]
        assert_allclose(fast.votes, slow.votes, atol=1e-5)
        assert_allclose(fast.cells[0].distances, slow.cells[0].distances, atol=1e-3)


def squares(first, second, third=0):
    """16x16, with squares of 4x4 in three of its corners."""
    picture = np.zeros((16, 16), np.uint8)
    picture[1:5, 1:5], picture[11:15, 11:15], picture[1:5, 11:15] = first, second, third
    return picture


@pytest.mark.parametrize(
    ("window", "m1", "m2"),
    [
        (squares(255, 0), 1, 8**0.5),
        (squares(153, 204), 1, 8**0.5),
        (squares(51, 0), 1, 8**0.5 / 5),
        (squares(153, 0, 204), 0.6, 8**0.5 * 0.6),
        (squares(0, 0, 255), 0, 0),
    ],
)
def test_the_measures_of_windows_whose_answers_are_known(window, m1, m2):
    # The views span just the first two squares. A white square projects to a length of 4, which falls by 1 with each
    # pixel of shift, so both second differences are 2.
    model = fasteig.train([squares(255, 50), squares(60, 240), squares(200, 200), squares(30, 90)], masks="none")
    settings = QuadtreeSettings(n_components=2, levels=1, size_variation=0, rho=0.7)
    maps = fasteig.measure_maps(fasteig.Detector(model, (1, 1), method=settings), np.pad(window, ((9, 20), (22, 7))))
    assert (maps.m1[17, 30], maps.m2[17, 30]) == pytest.approx((m1, m2), abs=1e-3)
    assert maps.M[17, 30] == pytest.approx(m2 if m1 > 0.7 else 0, abs=1e-3)


def test_candidates_come_best_first_and_are_never_adjacent(paper):
    maps = fasteig.measure_maps(paper, on_black(10, 0.3).frame)
    values = maps.M[maps.candidates[:, 1], maps.candidates[:, 0]]
    gaps = np.abs(maps.candidates[:, None] - maps.candidates).max(axis=2) + 9 * np.eye(len(values))
    assert len(values) == 100
    assert values[0] == maps.M.max()
    assert (np.diff(values) <= 0).all()
    assert gaps.min() > 1


def test_the_verdict_descends_and_prunes(paper):
    x, y = fasteig.measure_maps(paper, on_black(40).frame).candidates[0]
    clear = fasteig.quadtree_verdict(paper, on_black(40).frame, (x, y))
    assert (clear.identified, clear.level, clear.cells[0].distances.argmin()) == (True, 1, 10)
    assert clear.view == clear.votes[0].argmax()
    assert clear.pose == pytest.approx(40, abs=4)
    assert clear.score == pytest.approx(1)
    assert len(clear.cells) == 85
    assert "discarded" in {cell.state for cell in clear.cells}

    frame = on_black(40).frame
    frame[:y, :x] //= 2
    hidden = fasteig.quadtree_verdict(paper, frame, (x, y))
    assert (hidden.identified, hidden.level, hidden.pose) == (True, 2, pytest.approx(40, abs=4))
    assert [cell.state == "accepted" for cell in hidden.cells[:5]] == [False, False, True, True, True]

    nothing = fasteig.quadtree_verdict(paper, np.full((128, 140), 255, np.uint8), (71, 56))
    assert (nothing.identified, nothing.view, nothing.cells[0].state) == (False, None, "rejected")
    assert {cell.state for cell in nothing.cells[1:]} <= {"skipped", "discarded"}


@pytest.mark.parametrize(
    ("visible", "threshold", "level"),
    [
        ([(0, 0, 4), (12, 20, 4)], 2, None),
        ([(0, 0, 4), (12, 20, 4), (24, 8, 4)], 2, 4),
        ([(0, 0, 4), (12, 20, 4)], 1.5, 4),
        ([(8, 16, 8)], 2, 3),
        ([(8, 16, 8)], 4, None),
        ([(16, 0, 16)], 2, 2),
    ],
)
def test_a_view_needs_more_than_two_of_the_smallest_cells(visible, threshold, level):
    rng = np.random.default_rng(0)
    views, window = rng.integers(0, 256, (20, 32, 32), np.uint8), rng.integers(0, 256, (32, 32), np.uint8)
    for y, x, side in visible:
        window[y : y + side, x : x + side] = views[7, y : y + side, x : x + side]
    settings = QuadtreeSettings(size_variation=0, rejection=100, vote_threshold=threshold)
    detector = fasteig.Detector(fasteig.train(views, masks="none"), (1, 1), method=settings)
    verdict = fasteig.quadtree_verdict(detector, np.pad(window, 8), (24, 24))
    assert (verdict.view, verdict.level) == ((7, level) if level else (None, 4))


def test_the_search_stops_at_the_first_match_unless_asked_for_more(paper):
    frame = np.hstack([on_black(20).frame, on_black(200).frame])
    assert len(paper.detect(frame)) == 1
    assert sorted(d.pose for d in paper.detect(frame, max_count=5)) == pytest.approx([20, 200], abs=8)


def test_flat_frames_are_unidentified(paper):
    for level in (0, 255):
        assert not paper.detect(np.full((128, 128), level, np.uint8))


def test_the_search_window_masks_clutter_out(grey_model):
    scene = on_black(100, background=datasets.clutter((128, 140), colour=False))
    [found] = fasteig.Detector(grey_model, (1, 1), method=QuadtreeSettings.for_clutter()).detect(scene.frame)
    assert misplacement(found, scene.objects[0]) <= 2
    assert turn_between(found.pose, 100) <= 8


def test_few_views_and_odd_sides_work_or_say_what_is_needed():
    model = model_of(1, 6, 61, colour=False)
    frame = np.pad(datasets.object_views(1, 6, 61, colour=False).images[2], 30)
    assert fasteig.Detector(model, (1, 1), method="paper").detect(frame)[0].view == 2
    with pytest.raises(ValueError, match=r"over 12 training images.*add views"):
        fasteig.Detector(model_of(1, 2, 61), (1, 1), method="paper")
    with pytest.raises(ValueError, match="angles"):
        fasteig.Detector(model, angles=(0, 90), method="paper")


def test_settings_are_checked_and_frozen(detector):
    assert QuadtreeSettings(acceptance=0.4, rejection=1.2).rejection == 1.2
    with pytest.raises(ValueError, match="rejection"):
        QuadtreeSettings(acceptance=1.0)
    with pytest.raises(AttributeError):
        QuadtreeSettings().rho = 0
    with pytest.raises(ValueError, match="method='paper'"):
        fasteig.measure_maps(detector, np.zeros((200, 200)))
