"""Every public operation on a small and a large input, for asv and pytest-benchmark alike.

A workload is a function of a `Size` that prepares its data and returns the call to be timed.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import fasteig
from fasteig import datasets

Call = Callable[[], Any]


class Size(NamedTuple):
    shape: tuple[int, int]
    object: int
    views: int
    frames: int


SIZES = {"small": Size((480, 640), 128, 36, 10), "large": Size((1080, 1920), 256, 72, 20)}
OPERATIONS: dict[str, Callable[[Size], Call]] = {}
COMMANDS = {
    "help": "--help",
    "demo": "demo -o out.png",
    "train": "train photos --turntable -o out.npz",
    "train-background": "train-background empty -o out.npz",
    "detect": "detect -m robot.npz frames -o out.jsonl",
    "track": "track -m robot.npz frames -o out.csv",
    "separate": "separate -b room.npz frames -o out.jsonl",
    "parse": "parse -b room.npz -m robot.npz frames -o out.jsonl",
    "info": "info robot.npz room.npz",
    "evaluate": "evaluate -m robot.npz --truth truth.json",
}
COLD_START = """
import numpy, fasteig
assert fasteig.Detector(fasteig.load('robot.npz'), threads=1).detect(numpy.load('frame.npy'))
"""


def operation(prepare: Callable[[Size], Call]) -> Callable[[Size], Call]:
    OPERATIONS[prepare.__name__] = prepare
    return prepare


@cache
def views(size: Size, number: int = 0) -> datasets.Views:
    return datasets.object_views(number, size.views, size.object)


@cache
def model(size: Size, number: int = 0) -> fasteig.ObjectModel:
    own = views(size, number)
    return fasteig.train(own.images, own.poses, own.masks, name=own.name)


@cache
def empty(size: Size, pan: int = 0) -> np.ndarray:
    return datasets.empty_room(0, size.frames, shape=size.shape, pan=pan)


@cache
def frame(size: Size) -> np.ndarray:
    """The room of `empty`, with object 1 hiding a third of object 0."""
    return datasets.room_scene([0, 1], 2, shape=size.shape, size=size.object).frame


@cache
def moving(size: Size) -> list[datasets.RenderedScene]:
    room, (y, x) = datasets.room_scene([], shape=size.shape).background, np.divide(size.shape, 2)
    places = (datasets.place(0, 2 * n, (x + 4 * n, y + n), size=size.object) for n in range(size.frames))
    return [datasets.compose(room, [placed], np.random.default_rng(0)) for placed in places]


@cache
def _folder(size: Size) -> tempfile.TemporaryDirectory:
    holder = tempfile.TemporaryDirectory()
    home, scenes = Path(holder.name), moving(size)
    for name, images in (("photos", views(size).images), ("empty", empty(size)), ("frames", [s.frame for s in scenes])):
        (home / name).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(home / name / f"{number}.jpg", quality=92)
    model(size).save(home / "robot.npz")
    fasteig.train_background(empty(size)).save(home / "room.npz")
    np.save(home / "frame.npy", frame(size))
    boxes = [scene.objects[0].box for scene in scenes]
    truth = {
        "images": [{"id": n, "file_name": f"frames/{n}.jpg"} for n in range(len(scenes))],
        "categories": [{"id": 1, "name": "robot"}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [a, b, c - a, d - b]} for n, (a, b, c, d) in enumerate(boxes)
        ],
    }
    (home / "truth.json").write_text(json.dumps(truth))
    return holder


def folder(size: Size) -> Path:
    """Files for the commands; removed when the process ends."""
    return Path(_folder(size).name)


def python(size: Size, *arguments: str) -> Call:
    return partial(subprocess.run, [sys.executable, *arguments], cwd=folder(size), check=True, capture_output=True)


def process(name: str) -> list[str]:
    """The arguments of Python for a command, or for a cold start."""
    return ["-c", COLD_START] if name == "cold-start" else ["-m", "fasteig", *COMMANDS[name].split()]


def _warm(call: Call) -> Call:
    call()
    return call


@operation
def train(size: Size) -> Call:
    own = views(size)
    return partial(fasteig.train, own.images, own.poses, own.masks)


@operation
def train_with_cut_out(size: Size) -> Call:
    return partial(fasteig.train, views(size).images[:6])


@operation
def build(size: Size) -> Call:
    return partial(fasteig.Detector, model(size), threads=1)


@operation
def detect(size: Size) -> Call:
    return _warm(partial(build(size)().detect, frame(size)))


def _camera(size: Size) -> fasteig.Camera:
    height, width = size.shape
    return fasteig.Camera([[5 * size.object, 0, width / 2], [0, 5 * size.object, height / 2], [0, 0, 1]])


def _part_frame(size: Size) -> np.ndarray:
    turn = [[0.8, -0.6, 0], [-0.36, -0.48, -0.8], [0.48, 0.64, -0.6]]
    return datasets.draw_part(np.full((*size.shape, 3), 90), datasets.part_mesh(), _camera(size), turn, (0, 0, 520))[0]


@operation
def build_mesh(size: Size) -> Call:
    options = {"camera": _camera(size), "distances": (400, 700), "angles": (-45, 45), "threads": 1}
    return lambda: fasteig.Detector(fasteig.train_mesh(datasets.part_mesh(), elevations=(0, 90)), **options)


@operation
def detect_mesh(size: Size) -> Call:
    return _warm(partial(build_mesh(size)().detect, _part_frame(size)))


@operation
def track_mesh(size: Size) -> Call:
    return _warm(partial(fasteig.Tracker(build_mesh(size)(), search_every=10**9).update, _part_frame(size)))


@operation
def detect_float(size: Size) -> Call:
    return _warm(partial(build(size)().detect, frame(size) / np.float32(255)))


@operation
def detect_uint16(size: Size) -> Call:
    return _warm(partial(build(size)().detect, frame(size) * np.uint16(16)))


@operation
def detect_any_angle(size: Size) -> Call:
    own = views(size)
    detector = fasteig.Detector(fasteig.train(own.images[0], masks=own.masks[0]), (0.8, 1.25), (0, 360), 1)
    return _warm(partial(detector.detect, moving(size)[0].frame))


@operation
def detect_similar(size: Size) -> Call:
    return _warm(partial(fasteig.Detector(model(size), threads=1, match="similar").detect, frame(size)))


@operation
def detect_either_polarity(size: Size) -> Call:
    return _warm(partial(fasteig.Detector(model(size), threads=1, polarity="any").detect, frame(size)))


@operation
def detect_and_draw(size: Size) -> Call:
    search = detect(size)
    return lambda: fasteig.draw(frame(size), search())


@operation
def detect_as_published(size: Size) -> Call:
    return _warm(partial(fasteig.Detector(model(size), (1, 1), threads=1, method="paper").detect, frame(size)))


@operation
def detect_and_mask(size: Size) -> Call:
    search = detect(size)
    return lambda: search()[0].mask


@operation
def detect_and_restore(size: Size) -> Call:
    search = detect(size)
    return _warm(lambda: search()[0].restore(frame(size)))


@operation
def track(size: Size) -> Call:
    tracker, scenes = fasteig.Tracker(build(size)()), itertools.cycle([*moving(size), *moving(size)[::-1]])
    return _warm(lambda: [tracker.update(next(scenes).frame) for _ in range(10)])


@operation
def match_templates(size: Size) -> Call:
    matcher = fasteig.TemplateMatcher(views(size).images[:12, ::2, ::2, 1])
    return _warm(partial(matcher, frame(size)[..., 1]))


@operation
def match_templates_once(size: Size) -> Call:
    return partial(fasteig.match_templates, frame(size)[..., 1], views(size).images[:12, ::2, ::2, 1])


@operation
def train_background(size: Size) -> Call:
    return _warm(partial(fasteig.train_background, empty(size)))


@operation
def separate(size: Size) -> Call:
    return _warm(partial(fasteig.train_background(empty(size)).separate, frame(size), 1))


@operation
def separate_panning(size: Size) -> Call:
    return _warm(partial(fasteig.train_background(empty(size, 50)).separate, frame(size), 1))


@operation
def separate_and_learn(size: Size) -> Call:
    return _warm(partial(fasteig.BackgroundTracker(fasteig.train_background(empty(size)), 1).update, frame(size)))


@operation
def parse(size: Size) -> Call:
    parser = fasteig.SceneParser(fasteig.train_background(empty(size)), [model(size), model(size, 1)], threads=1)
    return _warm(lambda: parser.parse(frame(size)).background)


@operation
def save(size: Size) -> Call:
    return partial(model(size).save, folder(size) / "saved.npz")


@operation
def load(size: Size) -> Call:
    return partial(fasteig.load, folder(size) / "robot.npz")
