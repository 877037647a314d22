"""Runs that go wrong or are repeated, and scoring."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fasteig
from fasteig import datasets
from fasteig.cli.main import main
from fasteig.cli.scoring import Curve, marked
from fasteig.io.coco import Label, locate


@pytest.fixture(scope="module")
def frame():
    return datasets.compose(datasets.clutter((200, 240)), [datasets.place(0, 40, (120, 100))]).frame


@pytest.fixture
def run(model, frame, tmp_path, monkeypatch, capsys):
    """Runs a command with the robot's model, in a folder that holds frames/a.png."""
    monkeypatch.chdir(tmp_path)
    model.save("robot.npz")
    os.mkdir("frames")
    Image.fromarray(frame).save("frames/a.png")

    def run(command, *arguments, code=0):
        assert main([command, "-m", "robot.npz", *map(str, arguments)]) == code
        return capsys.readouterr()

    return run


def found_in(output):
    return [(row["file"], row["frame"]) for row in map(json.loads, output.out.splitlines())]


@pytest.mark.parametrize("name", ["results.csv", "results.json", "results.txt"])
def test_a_run_without_results_leaves_the_earlier_ones(run, name):
    run("detect", "frames", "-o", name, "--masks", "out")
    before = Path(name).read_bytes()
    assert f"{name} was not written" in run("detect", "framse", "-o", name, "--masks", "out", code=3).err
    run("detect", "frames", "-o", name, "--masks", "out", "--roi", 0, 0, 5, 5, code=3)
    assert (Path(name).read_bytes(), os.listdir("out")) == (before, ["a.mask-1.png"])


def test_a_rerun_does_not_read_its_own_pictures(run, frame):
    Image.fromarray(frame).save("frames/a.background.png")  # the user's, whatever its name
    options = "--format", "jsonl", "--annotate", "frames", "--masks", "frames", "--restore", "frames"
    first = found_in(run("detect", "frames", *options))
    names = sorted(os.listdir("frames"))
    assert len(first) == 2
    assert found_in(run("detect", "frames", *options)) == first
    assert found_in(run("detect", *(Path("frames", name) for name in names), *options)) == first
    assert sorted(os.listdir("frames")) == names


def test_a_folder_of_outputs_can_be_searched(run):
    run("detect", "frames", "--restore", "out")
    assert len(found_in(run("detect", "out", "--format", "jsonl"))) == 1


def test_stale_masks_go_and_other_files_stay(run, frame):
    two = Image.fromarray(np.hstack([frame, frame]))
    two.save("two.tif", save_all=True, append_images=[two])
    output = run("detect", "two.tif", "frames", "--masks", "out", "--format", "jsonl")
    assert [number for _, number in found_in(output)] == [0, 0, 1, 1, None]
    two.save("out/two.mask-7.png")
    two.save("two.tif")
    run("detect", "two.tif", "--masks", "out", "--max-count", 1)
    assert sorted(os.listdir("out")) == ["a.mask-1.png", "two.mask-1.png", "two.mask-7.png"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs pipes, and names of any bytes")
def test_no_bad_file_ends_a_batch(run, frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    os.mkdir("empty")
    os.mkfifo("frames/pipe.png")
    os.symlink("nowhere", "frames/link.png")
    Path("frames/clip.mp4").write_bytes(b"")
    Image.fromarray(frame[:2, :2]).save("frames/tiny.png")
    for name in ("l" * 250 + ".png", os.fsdecode(b"caf\xe9.png"), "z.png"):
        Image.fromarray(frame).save(Path("frames", name))
    output = run("detect", "empty", "frames", "--annotate", "out", "--format", "jsonl", code=3)
    assert (len(found_in(output)), len(os.listdir("out")), output.err.count("\n")) == (4, 3, 5)
    assert all(word in output.err for word in ("empty", "link.png", "clip.mp4", "tiny.png", "lll"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_leaves_valid_output(run):
    arguments = ["detect", "-m", "robot.npz", *["frames"] * 3000, "-o", "out.json", "--masks", "out"]
    with subprocess.Popen([sys.executable, "-m", "fasteig", *arguments]) as process:
        while process.poll() is None and not os.path.exists("out/a-3.mask-1.png"):
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert 3 <= len(json.loads(Path("out.json").read_text())["images"]) == len(os.listdir("out")) < 3000


@pytest.mark.parametrize(("owner", "name"), [(Future, "exception"), (ThreadPoolExecutor, "submit")])
def test_ctrl_c_never_lands_among_the_locks_of_the_pool(run, monkeypatch, owner, name):
    original, finished = getattr(owner, name), []

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        finished.append(name)
        return original(*arguments)

    monkeypatch.setattr(owner, name, interrupted)
    run("detect", "frames", code=130)
    assert finished == [name]


def table(output):
    return {row[0]: [*map(float, row[1:5])] for row in map(str.split, output.out.splitlines()[1:-1])}


def test_evaluate_opens_what_detect_wrote(run, frame):
    Image.fromarray(frame).save("frames/b.tif", save_all=True, append_images=[Image.fromarray(np.roll(frame, 40, 1))])
    run("detect", "frames", "-o", "elsewhere/truth.json")
    for options in ((), ("--images", "frames"), ("--images", ".")):
        assert table(run("evaluate", "--truth", "elsewhere/truth.json", *options)) == {"robot": [3, 1, 1, 1]}


def test_evaluate_counts_every_part_of_a_full_tray(run):
    y, x = np.mgrid[:40, :40]
    part = np.where(np.hypot(x - 20, y - 20) < 15, 200, 40).astype(np.uint8)
    part[10:27, 13:20] = 90
    fasteig.train(part, name="part").save("robot.npz")
    Image.fromarray(np.tile(part, (18, 18))).save("tray.png")
    run("detect", "tray.png", "-o", "truth.json")
    assert table(run("evaluate", "--truth", "truth.json")) == {"part": [324, 1, 1, 1]}


def test_the_overall_ap_is_the_mean_over_categories(run, other_model):
    other_model.save("other.npz")
    run("detect", "-m", "other.npz", "frames", "frames", "frames", "-o", "truth.json")
    truth = json.loads(Path("truth.json").read_text())
    truth["annotations"].append({"image_id": "1", "category_id": 2.0, "bbox": [0, 0, 9, 9], "iscrowd": "0"})
    Path("truth.json").write_text(json.dumps(truth))
    rows = table(run("evaluate", "-m", "other.npz", "--truth", "truth.json"))
    assert rows["all"] == [4, 0.5, 1, 0.75]


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("annotations", {"bbox": [0, float("nan"), 5, 5]}, "annotation 1 has the bbox"),
        ("annotations", {"bbox": [0, 0, -5, 5]}, "bbox"),
        ("annotations", {"bbox": "1234"}, "bbox"),
        ("annotations", {"iscrowd": "maybe"}, "iscrowd"),
        ("annotations", {"image_id": 9}, "image_id 9"),
        ("images", {"width": 200, "height": 240}, "labelled at 200x240"),
    ],
)
def test_truth_that_would_skew_the_score_is_refused(run, part, change, words):
    run("detect", "frames", "-o", "truth.json")
    truth = json.loads(Path("truth.json").read_text())
    truth[part][0] |= change
    Path("truth.json").write_text(json.dumps(truth))
    assert words in run("evaluate", "--truth", "truth.json", code=1).err


def test_folders_are_dropped_from_names_only_while_they_stay_distinct(tmp_path):
    for name in ("x.png", "\xe9.png"):
        (tmp_path / name).touch()
    paths = locate(["a/x.png", "b/x.png", "C:\\photos\\e\u0301.png"], [tmp_path])
    assert [path.exists() for path in paths.values()] == [False, False, True]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("seed", range(12))
def test_average_precision_is_that_of_pycocotools(seed):
    coco, cocoeval = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")
    rng, least = np.random.default_rng(seed), (0.5, 0.75)[seed % 2]
    annotations, results, marks = [], [], []
    for image in range(1, 6):
        corners = rng.uniform(0, 60, (rng.integers(1, 9), 2))
        truths, crowds = np.hstack([corners, corners + rng.uniform(15, 50, corners.shape)]), rng.random(9) < 0.2
        boxes = truths[rng.integers(len(truths), size=10)] + rng.normal(0, 2.5, (10, 4))
        scores = rng.random(10).round(1).tolist()  # with ties
        marks += marked(scores, boxes[:, None], [Label("a", box, crowd) for box, crowd in zip(truths, crowds)], least)
        for entries, own, key, values in ((annotations, truths, "iscrowd", crowds), (results, boxes, "score", scores)):
            for box, value in zip(own, values):
                entry = {"id": len(entries) + 1, "image_id": image, "category_id": 1, "area": 1, key: float(value)}
                entries.append(entry | {"bbox": [*box[:2], *box[2:] - box[:2]]})
    truth = coco.COCO()
    images = [{"id": image} for image in range(1, 6)]
    truth.dataset = {"info": {}, "images": images, "categories": [{"id": 1}], "annotations": annotations}
    truth.createIndex()
    peer = cocoeval.COCOeval(truth, truth.loadRes(results), "bbox")
    peer.params.iouThrs = np.array([least])
    peer.evaluate()
    peer.accumulate()
    ours = Curve.of(marks, sum(not entry["iscrowd"] for entry in annotations)).average_precision()
    assert ours == pytest.approx(peer.eval["precision"][0, :, 0, 0, -1].mean(), abs=1e-9)
    assert 0 < ours < 1
