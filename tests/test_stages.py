"""The default search's stages, one at a time."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import model_of, on_grey
from scipy import ndimage as ndi
from sketches import BLUE, WHITE, blank, lettered, put, shot, sprite, trained

import fasteig
from fasteig import datasets
from fasteig.core.backends import COMPILED
from fasteig.core.images import pack_pixels
from fasteig.detection.schedule import Schedule
from fasteig.detection.stages.s5_verification import overlap, verify_distinct
from fasteig.detection.stages.s7_suppression import EXACTNESS, _strength, suppress_overlaps
from fasteig.detection.templates.geometry import geometries_of
from fasteig.detection.templates.lattice import steps_of
from fasteig.detection.weights import parse_weights
from fasteig.kernels.layout import FINAL_FEATURES, unpacked
from fasteig.objects import poses
from fasteig.objects.morphs import halfway_flow, morphed


def findings_of(detector, frame):
    return detector.searcher.method.find(detector.searcher.read(frame), Schedule())


def measured(detector, frame, centre):
    """The features in full detail of the hypothesis nearest to `centre`, by name."""
    findings = findings_of(detector, frame)
    nearest = min(findings.proposals[0].passed, key=lambda each: math.dist(each.placement[:2], centre))
    [verified] = verify_distinct([nearest], findings.refine, Schedule())
    return dict(zip(FINAL_FEATURES, verified.features))


@pytest.mark.parametrize("seed", range(4))
def test_the_cascade_keeps_the_object_and_little_else(detector, seed):
    scene = datasets.cluttered_scene(0, seed, hidden=0.5)
    [(cascade, [candidates], _, _)] = findings_of(detector, scene.frame).proposals
    centre = np.reshape(scene.objects[0].box, (2, 2)).mean(axis=0) / 2**cascade.band.geometry.level
    assert np.linalg.norm(cascade.peaks.positions[:20] - centre, axis=1).min() < 5
    assert math.dist(candidates.starts[0, 1:3], centre) < 3
    assert candidates.logits[0] > 0
    assert len(candidates.starts) <= 7 < 50 <= cascade.examined
    templates, nodes = np.sum(cascade.match.visits, axis=0)
    assert 4 < nodes / templates < 13


def test_colour_ranks_the_object_well_above_its_recoloured_twin(detector):
    own = datasets.compose(np.full((200, 200, 3), 110.0), [datasets.place(0, 40, (100, 100))]).frame
    [(cascade, *_)] = findings_of(detector, np.hstack([own[..., [1, 2, 0]], own])).proposals
    twin, right = (np.linalg.norm(cascade.peaks.positions - (x, 50), axis=1).argmin() for x in (50, 150))
    assert cascade.peaks.scores[right] > 1.15 * cascade.peaks.scores[twin]
    assert cascade.first_looks[right] > 1.5 * cascade.first_looks[twin]


def test_the_cascade_goes_on_while_it_finds_objects(detector):
    copies = [datasets.place(0, 30 * n, (70 + 125 * (n % 5), 80 + 150 * (n // 5))) for n in range(15)]
    [proposals] = findings_of(detector, datasets.compose(datasets.clutter(), copies).frame).proposals
    assert sum(hypothesis.logit > 0 for hypothesis in proposals.hypotheses) >= 15


def test_suppression_drops_a_duplicate_and_keeps_an_occluded_copy(detector):
    behind = datasets.place(0, 40, (300, 240))
    frame = datasets.compose(datasets.clutter(), [behind, datasets.place(0, 200, (335, 255))]).frame
    findings = findings_of(detector, frame)
    first, second = (winner.hypothesis for winner in findings.winners if winner.score > 0.5)
    again = findings_of(detector, frame).winners[0].hypothesis
    assert overlap(second, [first], COMPILED)[0] < 0.35
    shared, covered, _ = overlap(first, [second], COMPILED)
    assert covered > shared + 0.1
    assert min(overlap(again, [first], COMPILED)[:2]) > 0.75
    assert len(suppress_overlaps([first, again, second], findings.refine, Schedule())) == 2


def test_an_occluder_is_open_and_another_label_is_enclosed():
    def button(text):
        return lettered(sprite((120, 60), ("rectangle", (0, 0, 120, 60), {"fill": BLUE})), text, (60, 30), 26, WHITE)

    detector = fasteig.Detector(trained(shot(button("Open"), 240, 8)))
    weights = detector.searcher.method.weights
    detector.searcher.method.weights = weights._replace(working=weights.working._replace(gate=-np.inf))
    relabelled, covered = (put(blank(240), button(text), (299.5, 199.5)) for text in ("Quit", "Open"))
    covered[150:260, 305:400] = (30, 160, 60)
    relabelled, covered = (measured(detector, frame, (300, 200)) for frame in (relabelled, covered))
    assert covered["detail_mismatch"] > relabelled["detail_mismatch"] > 0.1
    assert relabelled["detail_enclosed"] > 0.6
    assert covered["detail_enclosed"] < 0.05


def test_the_light_is_fitted_through_an_occluder(detector):
    truth = datasets.place(0, 40, (160, 120))
    scene = on_grey(truth, datasets.occluder(truth, 7, 0.35, np.random.default_rng(0)))
    light = (
        findings_of(detector, (scene.frame * [0.7, 0.6, 0.45] + 50).astype(np.uint8)).winners[0].hypothesis.final_light
    )
    assert light[:3] == pytest.approx([0.7, 0.6, 0.45], abs=0.07)
    assert light[3] == pytest.approx(50, abs=8)


@pytest.mark.parametrize("shift", [(1.5, 0), (0, -2.5), (3, 2)])
def test_optical_flow_finds_a_shift_and_the_morph_stays_sharp(shift):
    texture = 128 + ndi.gaussian_filter(np.random.default_rng(0).normal(0, 400, (64, 64)), 2.5, mode="wrap")

    def moved(fraction):
        pixels = ndi.shift(texture, np.multiply(fraction, shift[::-1]), mode="grid-wrap").clip(0, 255)
        return pack_pixels(pixels.astype(np.uint8)[..., None])[None]

    first, middle, second, inner = moved(-1), moved(0), moved(1), np.s_[..., 12:-12, 12:-12]
    flow = halfway_flow(first, second, COMPILED)
    assert np.median(flow[0][inner], axis=(1, 2)) == pytest.approx(shift, abs=0.15)
    grey = [
        unpacked(each)[..., 0][inner].astype(float)
        for each in (morphed(first, second, flow, COMPILED), first, second, middle)
    ]
    assert np.abs(grey[0] - grey[3]).mean() < 0.4 * np.abs((grey[1] + grey[2]) / 2 - grey[3]).mean()


def test_steps_follow_the_object_s_length():
    stick = np.pad(np.full((10, 360), 200, np.uint8), 8)
    for model in (fasteig.train(stick), model_of(0, [0])):
        [geometry] = geometries_of(model, (0.9, 1.1), (0, math.tau))
        scales, angles = steps_of(geometry)
        assert 1 in scales[::2]
        assert 1 < geometry.radius * np.diff(angles).max() < 4
        assert 1 < geometry.radius * np.diff(scales).max() < 3


def test_a_table_for_other_features_is_refused():
    with pytest.raises(ValueError, match="other features"):
        parse_weights('{"first_look": {"inputs": ["match"]}}')


@pytest.mark.parametrize("periods", [(360, np.inf), (360, 360), (np.inf, np.inf)])
def test_neighbours_among_many_views_are_those_of_a_full_scan(periods, monkeypatch):
    rng = np.random.default_rng(0)
    grid = np.argwhere(np.ones((120, 4))) * (3, 25) - (180, 0) + rng.normal(0, 0.3, (480, 2))
    fast = poses.PoseSpace(grid, np.array(periods)).neighbours
    monkeypatch.setattr(poses, "FEW_VIEWS", len(grid))
    assert fast == poses.PoseSpace(grid, np.array(periods)).neighbours
    assert {len(each) for each in fast} >= {3, 4}


def test_a_far_surer_hypothesis_precedes_a_slightly_more_exact_one():
    def strength(logit, exactness):
        return _strength(SimpleNamespace(final_logit=logit, features={EXACTNESS: exactness}))

    assert strength(12, 0.5) > strength(4.5, 0.6)
    assert strength(12, 2) < strength(6, 5)
