import io
import json

import numpy as np
import pytest
from PIL import Image

import fasteig
from fasteig import datasets
from fasteig.io.export import coco_mask


@pytest.fixture(scope="module")
def frame():
    return datasets.room_scene([0, 1], 2).frame


@pytest.fixture(scope="module")
def found(model, other_model, frame):
    found = fasteig.Detector([model, other_model]).detect(frame)
    assert len(found) == 2
    return found


@pytest.mark.parametrize("seed", range(20))
def test_run_lengths_are_those_of_pycocotools(seed):
    tools, rng = pytest.importorskip("pycocotools.mask"), np.random.default_rng(seed)
    mask = np.zeros(rng.integers(1, 300, 2), bool)
    window = tuple(slice(0, side) if seed % 2 else slice(*np.sort(rng.integers(0, side + 1, 2))) for side in mask.shape)
    mask[window] = rng.random(mask[window].shape) < (0, 0.01, 0.5, 0.99, 1)[seed % 5]
    assert (
        coco_mask(mask[window], window, mask.shape)["counts"].encode()
        == tools.encode(np.asfortranarray(mask, np.uint8))["counts"]
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_results_load_in_pycocotools(found):
    truth = pytest.importorskip("pycocotools.coco").COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": 7, "height": 480, "width": 640}],
        "categories": [{"id": 1}, {"id": 2}],
    }
    truth.createIndex()
    results = truth.loadRes(json.loads(json.dumps(found.to_coco(7))))
    for annotation, item in zip(results.anns.values(), found, strict=True):
        assert np.array_equal(results.annToMask(annotation), item.mask)
        assert annotation["category_id"] == 1 + (item.name == "urn")


def test_supervision(found, frame):
    supervision = pytest.importorskip("supervision")
    converted = found.to_supervision()
    assert converted["class_name"].tolist() == [item.name for item in found]
    assert converted.area.tolist() == [item.mask.sum() for item in found]
    assert converted.xyxy == pytest.approx(np.array([item.box for item in found]))
    assert (supervision.MaskAnnotator().annotate(frame.copy(), converted) != frame).any()
    assert len(found[:0].to_supervision()) == 0


def test_an_empty_frame_suits_the_annotators_that_need_tracks(detector, frame):
    supervision = pytest.importorskip("supervision")
    empty = fasteig.Tracker(detector).update(np.zeros_like(frame)).to_supervision()
    assert empty.tracker_id.shape == (0,)
    assert np.array_equal(supervision.TraceAnnotator().annotate(frame.copy(), empty), frame)


def test_records_are_plain_values(found):
    records = found.to_records()
    assert json.loads(json.dumps(records)) == records
    assert (records[0]["name"], records[0]["box"]) == (found[0].name, list(found[0].box))


def test_draw_marks_a_copy_near_the_objects(found, frame):
    before, drawn = frame.copy(), fasteig.draw(frame, found, labels=False)
    rows, columns = np.nonzero((drawn != frame).any(axis=2))
    boxes = np.array([item.box for item in found])
    assert np.array_equal(frame, before)
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx(
        [*boxes.min(0)[:2], *boxes.max(0)[2:]], abs=1.5
    )
    assert fasteig.draw(frame[..., 0] / 255, []).shape == frame.shape


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (6, 8)])
def test_captions_bury_neither_small_nor_many_objects(rows, columns):
    part = np.full((24, 24), 30, np.uint8)
    part[4:20, 4:20], part[7:12, 7:16] = 200, 90
    frame = np.pad(np.tile(part, (rows, columns)), ((0, 60), (60, 60)), "edge")
    found = fasteig.Detector(fasteig.train(part, name="a part with a long name")).detect(frame)
    written = (fasteig.draw(frame, found) != fasteig.draw(frame, found, labels=False)).any(axis=2)
    assert len(found) == rows * columns
    assert written.any()
    assert max(written[item.slices].mean() for item in found) < 0.1


def test_reprs_read_well_and_show_a_picture(model, found, frame):
    room = fasteig.train_background(datasets.empty_room(0, 3))
    scene = fasteig.SceneParser(room, model).parse(frame)
    for thing, words in (
        (model, "36 colour views"),
        (found, "'urn'"),
        (found[0], "score="),
        (room, "1 room"),
        (room.separate(frame), "1 region"),
        (scene, "unexplained"),
    ):
        assert words in repr(thing)
        assert Image.open(io.BytesIO(thing._repr_png_())).width > 100


@pytest.mark.parametrize("method", ["default", "paper"])
def test_figures_explain_a_search(model, method):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    detector = fasteig.Detector(model, (1, 1), method=method)
    frame = datasets.compose(np.zeros((200, 300, 3)), [datasets.place(0, 40, (90.5, 100.5))]).frame
    there, elsewhere = fasteig.plot.quadtree(detector, frame), fasteig.plot.quadtree(detector, frame, (250, 100))
    assert ("best candidate" if method == "default" else "wins at level 1") in there.get_suptitle()
    assert ("NOT proposed" if method == "default" else "unidentified") in elsewhere.get_suptitle()
    assert [axes.get_title() for axes in fasteig.plot.maps(detector, frame).axes][-1] in ("M", "coarse score")
    assert len(fasteig.plot.eigenimages(detector).axes) == 12
    for figure in (fasteig.plot.explain(detector, frame * 0), fasteig.plot.manifold(detector)):
        figure.savefig(io.BytesIO(), dpi=30)
    pyplot.close("all")


def test_a_figure_shows_a_parsed_scene(model, other_model, frame):
    pytest.importorskip("matplotlib").use("agg")
    scene = fasteig.SceneParser(fasteig.train_background(datasets.empty_room(0, 3)), [model, other_model]).parse(frame)
    titles = [axes.get_title() for axes in fasteig.plot.scene(scene, frame).axes]
    assert len(titles) == 5
    assert "urn" in titles[3]
