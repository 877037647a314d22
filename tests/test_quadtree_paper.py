import numpy as np
import pytest
from conftest import misplacement, model_of, turn_between
from numpy.lib.stride_tricks import sliding_window_view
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


def test_finds_place_and_pose_in_most_cases_of_up_to_half_hidden(paper):
    right = 0
    for seed in range(30):
        scene = on_black(71 * seed + 1, seed / 60, seed)
        for found in paper.detect(scene.frame):
            right += misplacement(found, scene.objects[0]) <= 2 and turn_between(found.pose, 71 * seed + 1) <= 8
            assert 0 < found.score <= 1
    assert right >= 24
    assert found.mask.any()


def test_the_reference_backend_decides_alike(grey_model, paper):
    plain = fasteig.Detector(grey_model, (1, 1), method="paper", backend="reference")
    for seed in range(4):
        frame = on_black(50 * seed, 0.2 * seed, seed).frame
        assert [(d.view, d.box) for d in plain.detect(frame)] == [(d.view, d.box) for d in paper.detect(frame)]
        fast, slow = (fasteig.quadtree_verdict(each, frame, (71, 56)) for each in (paper, plain))
        assert [cell.state for cell in fast.cells] == [cell.state for cell in slow.cells]
        assert_allclose(fast.votes, slow.votes, atol=1e-5)
        assert_allclose(fast.cells[0].distances, slow.cells[0].distances, atol=1e-3)


def test_the_maps_follow_equations_one_and_two(grey_model):
    detector, frame = fasteig.Detector(grey_model, (1, 1), method=QuadtreeSettings(rho=0.3)), on_black(10, 0.3).frame
    maps, tree = fasteig.measure_maps(detector, frame), detector._engine.trees[0]
    height, width = tree.shape
    windows = sliding_window_view(np.pad(frame / 255, ((height // 2,) * 2, (width // 2,) * 2)), tree.shape)[
        30:80, 40:90
    ]
    lengths = np.linalg.norm(np.einsum("yxhw,khw->kyx", windows, tree.eigenimages), axis=0)
    m1 = lengths / np.linalg.norm(windows, axis=(2, 3))
    m2 = np.hypot(np.diff(lengths, 2, axis=0)[:, 1:-1], np.diff(lengths, 2, axis=1)[1:-1])
    assert_allclose(maps.m1[30:80, 40:90], m1, atol=1e-4)
    assert_allclose(maps.m2[31:79, 41:89], m2, atol=1e-4)
    assert np.array_equal(maps.M, np.where(maps.m1 >= np.float32(0.3), maps.m2, 0))
    gaps = np.abs(maps.candidates[:, None] - maps.candidates).max(axis=2) + 9 * np.eye(len(maps.candidates))
    assert 0 < len(maps.candidates) <= 100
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


def test_the_vote_threshold_is_two_of_the_smallest_cells(paper):
    assert paper._engine.trees[0].needed.tolist() == [2 / 64, 2 / 16, 2 / 4, 2]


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
