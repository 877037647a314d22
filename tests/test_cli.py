"""The command line, as a user runs it."""

import csv
import json
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from conftest import on_grey, set_display_matrix, turn_between
from PIL import Image

import fasteig
from fasteig import datasets
from fasteig.cli.arguments import EXAMPLES
from fasteig.cli.main import main

SHAPE = (240, 320)


def write_video(path, frames, rotation=0):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, {"crf": "12"}, width=frames[0].shape[1], height=len(frames[0]))
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode())
    if rotation:
        set_display_matrix(path, 0, -rotation // 90, rotation // 90, 0)


@pytest.fixture(scope="module")
def truths():
    return [datasets.place(0, 33 + 3 * n, (100 + 9 * n, 120)) for n in range(12)]


@pytest.fixture(scope="module")
def home(tmp_path_factory, truths):
    """Photographs of a turn, frames, an empty room, and the models trained from them."""
    home, rng = tmp_path_factory.mktemp("home"), np.random.default_rng(0)
    room = datasets.room_scene([], shape=SHAPE).background
    for folder, frames in (
        (
            "photos",
            [
                on_grey(datasets.place(0, pose, (80, 80)), shape=(160, 160, 3), level=235).frame
                for pose in range(0, 360, 10)
            ],
        ),
        ("frames", [datasets.compose(room, [truth], rng).frame for truth in truths]),
        ("empty", datasets.empty_room(0, 5, shape=SHAPE)),
    ):
        (home / folder).mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(home / folder / f"img {number}.JPG", quality=95)
    (home / "photos" / "Thumbs.db").write_bytes(b"\0")
    assert main(["train", str(home / "photos"), "--turntable", "-o", str(home / "duck.npz")]) == 0
    assert main(["train-background", str(home / "empty"), "-o", str(home / "room.npz")]) == 0
    return home


@pytest.fixture
def run(home, monkeypatch, capsys):
    monkeypatch.chdir(home)

    def run(*arguments, code=0):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == code
        return capsys.readouterr()

    return run


def lines(output):
    return [json.loads(line) for line in output.out.splitlines()]


def test_from_photographs_to_results(run, home, truths):
    output = run("detect", "-m", "duck.npz", "frames", "--format", "jsonl")
    assert output.err == ""
    assert Image.open(home / "duck.sheet.png").width > 600
    for number, (row, truth) in enumerate(zip(lines(output), truths, strict=True)):
        assert (row["file"], row["name"]) == (f"frames/img {number}.JPG", "duck")
        assert row["box"] == pytest.approx(truth.box, abs=3)
        assert turn_between(row["pose"], truth.pose) < 3
        assert row["visible_fraction"] > 0.9
    assert run("detect", "-m", "duck.npz", "frames").out.count("duck") == 12
    assert "36 colour views" in run("info", "duck.npz", "room.npz").out


def test_poses_from_names_and_tables_and_the_box(run, tmp_path):
    (tmp_path / "poses.csv").write_text("\ufeffName;Angle\nimg 1.JPG;10,5\nimg 2.JPG;20\n")
    for poses, expected in (("names", [1, 2]), (tmp_path / "poses.csv", [10.5, 20])):
        run(
            "train",
            "photos/img 2.JPG",
            "photos/img 1.JPG",
            "--poses",
            poses,
            "--box",
            20,
            20,
            140,
            140,
            "--size",
            50,
            "-o",
            tmp_path / "m.npz",
        )
        model = fasteig.load(tmp_path / "m.npz")
        assert model.poses.tolist() == expected
        assert model.sizes[:, 0].max() == pytest.approx(50, abs=1)


def test_names_stay_text_in_csv(run, tmp_path):
    run("train", "photos/img 3.JPG", "--name", '=HYPERLINK("x"),1', "-o", tmp_path / "m.npz")
    run("detect", "-m", tmp_path / "m.npz", "frames/img 0.JPG", "-o", tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert row["name"] == '\'=HYPERLINK("x"),1'
    assert float(row["score"]) > 0.5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco_output_and_evaluation(run, truths, tmp_path):
    run("detect", "-m", "duck.npz", "frames", "-o", path := tmp_path / "found.json")
    coco = pytest.importorskip("pycocotools.coco").COCO(path)
    assert (coco.annToMask(coco.anns[1]) != truths[0].whole(SHAPE)).sum() < 600
    data = json.loads(path.read_text())
    data["annotations"] = [*data["annotations"][3:], data["annotations"][5] | {"bbox": [0, 0, 9, 9]}]
    path.write_text(json.dumps(data))
    row = run("evaluate", "-m", "duck.npz", "--truth", path, "--images", ".").out.splitlines()[1].split()
    assert (row[0], row[1], row[3], row[4]) == ("duck", "10", "0.750", "0.900")
    assert 0.2 < float(row[5]) < 1


def test_a_batch_goes_past_bad_files_and_keeps_outputs_apart(run, home, tmp_path):
    for name in ("a/x.png", "b/x.png", "a/x.annotated.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.open(home / "frames/img 0.JPG").save(tmp_path / name)
    (tmp_path / "a/broken.jpg").write_bytes(b"not a picture")
    inputs = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    output = run(
        "detect",
        "-m",
        "duck.npz",
        tmp_path / "a",
        tmp_path / "b",
        "absent.png",
        "--format",
        "jsonl",
        "--annotate",
        tmp_path / "a",
        "--masks",
        tmp_path / "out",
        "--restore",
        tmp_path / "out",
        code=3,
    )
    assert len(lines(output)) == 3
    assert ["broken.jpg" in output.err, "absent.png" in output.err, output.err.count("\n")] == [True, True, 2]
    assert all(path.read_bytes() == content for path, content in inputs.items())
    assert (len(list(tmp_path.glob("a/*"))), len(list(tmp_path.glob("out/*")))) == (6, 6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["detect", "-m", "duck.npz", "frames", "-o", "duck.npz"], "one of the inputs"),
        (["detect", "-m", "duck.npz", "frames", "-o", "frames/../frames/img 1.JPG"], "one of the inputs"),
        (["train", "photos", "-o", "photos/img 0.JPG"], "one of the inputs"),
        (["detect", "-m", "absent.npz", "frames"], "absent.npz: No such file"),
        (["detect", "-m", "room.npz", "frames"], "is a background model"),
        (["detect", "-m", "duck.npz", "frames", "--min-score", "50"], "--min-score"),
        (["info", "frames/img 0.JPG"], "not a fasteig model"),
        (["evaluate", "-m", "duck.npz", "--truth", "duck.npz"], "not COCO"),
    ],
)
def test_errors_are_one_line(run, arguments, words):
    error = run(*arguments, code=1).err
    assert words in error
    assert error.count("\n") == 1


def test_separate_and_parse(run, truths, tmp_path):
    rows = lines(
        run(
            "separate",
            "-b",
            "room.npz",
            "frames",
            "--format",
            "jsonl",
            "--masks",
            tmp_path,
            "--restore",
            tmp_path,
            "--annotate",
            tmp_path,
        )
    )
    assert [row["box"] for row in rows] == [pytest.approx(truth.box, abs=4) for truth in truths]
    assert len(list(tmp_path.iterdir())) == 36
    assert len(json.loads(run("separate", "-b", "room.npz", "frames", "--format", "coco").out)["annotations"]) == 12
    rows = lines(
        run(
            "parse",
            "-b",
            "room.npz",
            "-m",
            "duck.npz",
            "frames",
            "--format",
            "jsonl",
            "--masks",
            tmp_path / "p",
            "--restore",
            tmp_path / "p",
        )
    )
    assert [row["name"] for row in rows] == ["duck"] * 12
    assert len(list((tmp_path / "p").iterdir())) == 48


@pytest.mark.parametrize("command", [["separate"], ["parse", "-m", "duck.npz"]], ids=["separate", "parse"])
def test_an_unknown_room_is_reported_and_keeps_its_row(run, command, tmp_path):
    Image.fromarray(datasets.empty_room(3, 1, shape=SHAPE)[0]).save(path := tmp_path / "elsewhere.png")
    result = run(*command, "-b", "room.npz", path, "--format", "jsonl", "--masks", tmp_path / "out", code=3)
    assert ("no room" in result.err, "skipped" in result.err) == (True, False)
    assert [(row["name"], row["box"]) for row in lines(result)] == [("unknown room", [0, 0, 320, 240])]
    assert len(list((tmp_path / "out").iterdir())) == 1
    for style, words in (("table", "unknown room"), ("csv", "unknown room"), ("coco", "elsewhere.png")):
        assert words in run(*command, "-b", "room.npz", path, "--format", style, code=3).out


def test_separate_learns_each_sequence_afresh_without_a_model(run, truths, tmp_path):
    for number in (0, 1):
        room, rng = datasets.room_scene([], room=number, shape=SHAPE).background, np.random.default_rng(0)
        frames = [datasets.compose(room, placed, rng).frame for placed in [[]] * 5 + [[truths[0]]]]
        first, *others = map(Image.fromarray, frames)
        first.save(tmp_path / f"{number}.tif", save_all=True, append_images=others)
    inputs = tmp_path / "0.tif", tmp_path / "1.tif"
    rows = lines(run("separate", *inputs, "--format", "jsonl", "--restore", tmp_path / "out"))
    assert [(row["frame"], row["box"]) for row in rows] == [(5, pytest.approx(truths[0].box, abs=4))] * 2


@pytest.mark.parametrize("command", [["separate"], ["parse", "-m", "duck.npz"]], ids=["separate", "parse"])
def test_adapt_lets_a_model_learn(run, command):
    arguments = [*command, "-b", "room.npz", *["frames/img 0.JPG"] * 8, "--format", "jsonl"]
    assert len(lines(run(*arguments))) == 8
    assert len(lines(run(*arguments, "--adapt", "--patience", "3"))) == 4
    assert "--adapt" in run(*arguments, "--patience", "3", code=1).err


def test_files_are_rgb_to_a_background_that_was_trained_on_bgr(run, truths, tmp_path):
    frames = datasets.empty_room(0, 5, shape=SHAPE)[..., ::-1]
    fasteig.train_background(frames, channels="bgr").save(room := tmp_path / "bgr.npz")
    for command in (["separate"], ["parse", "-m", "duck.npz"]):
        [row] = lines(run(*command, "-b", room, "frames/img 0.JPG", "--format", "jsonl"))
        assert row["box"] == pytest.approx(truths[0].box, abs=4)


@pytest.mark.parametrize("rotation", [0, 90, -90])
def test_video_with_its_rotation_tag(run, home, truths, tmp_path, rotation):
    frames = [np.rot90(np.array(Image.open(home / f"frames/img {n}.JPG")), -rotation // 90) for n in range(12)]
    write_video(tmp_path / "belt.mp4", frames, rotation)
    rows = lines(run("track", "-m", "duck.npz", tmp_path / "belt.mp4", "--format", "jsonl", "--annotate", tmp_path))
    assert [(row["frame"], row["track_id"]) for row in rows] == [(n, 1) for n in range(12)]
    assert rows[-1]["box"] == pytest.approx(truths[-1].box, abs=3)
    assert len(lines(run("detect", "-m", "duck.npz", tmp_path / "belt.annotated.mp4", "--format", "jsonl"))) == 12


def test_training_from_a_video(run, home, tmp_path):
    write_video(tmp_path / "turn.MOV", [np.array(Image.open(home / f"photos/img {n}.JPG")) for n in range(36)])
    run("train", tmp_path / "turn.MOV", "--turntable", "--views", 18, "-o", tmp_path / "m.npz")
    [row] = lines(run("detect", "-m", tmp_path / "m.npz", "frames/img 2.JPG", "--format", "jsonl"))
    assert row["pose"] == pytest.approx(39, abs=4)


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in run("detect", "-m", "duck.npz", "belt.mp4", code=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_leaves_valid_output(home):
    command = [sys.executable, "-m", "fasteig", "detect", "-m", "duck.npz", "--format", "coco", *["frames"] * 2000]
    with subprocess.Popen(
        command,
        cwd=home,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        start = process.stdout.read(5000)
        process.send_signal(signal.SIGINT)
        data = json.loads(start + process.stdout.read())
        assert process.stderr.read() == "fasteig: interrupted\n"
    assert process.returncode == 130
    assert 0 < len(data["annotations"]) == len(data["images"]) < 24_000


def test_help_loads_nothing_heavy_and_teaches(capsys):
    script = "import sys; from fasteig.cli.main import parser; parser().format_help()\n"
    script += "assert not {'numba', 'scipy', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
    for command in EXAMPLES:
        with pytest.raises(SystemExit, match="0"):
            main([command, "--help"])
        assert f"examples:\nfasteig {command}" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        main(["detect"])
    assert capsys.readouterr().err.count("\n") == 1


def test_demo(run, tmp_path):
    output = run("demo", "-o", tmp_path / "demo.png").out
    rows = re.findall(r"  (\w+) [\d.]+ (?:at|pose) ([\d.]+) \(truly ([\d.]+)\), (\d+)% visible", output)
    assert sorted(name for name, *_ in rows) == ["bearing", "bolt", "bracket", "crank", "gear"]
    for name, found, truth, visible in rows:
        assert float(found) == pytest.approx(float(truth), abs=5)
        assert int(visible) < 95 or name not in ("gear", "bracket")
    assert Image.open(tmp_path / "demo.png").size == (1280, 720)
