"""The commands and their options. Nothing heavy is imported, so that --help is instant."""

import argparse
from pathlib import Path
from typing import NoReturn

from fasteig import __version__

OVERVIEW = """\
Learn an object from a few photographs, then find it in other pictures, even half hidden.

  fasteig demo                                     see it work, without any files of your own
  fasteig train photos/ --turntable -o duck.npz    learn from photographs of one full turn
  fasteig detect -m duck.npz frames/ --annotate out/

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 some inputs were skipped, 130 or 143 stopped."""

EXAMPLES = {
    "demo": "fasteig demo",
    "train": """\
fasteig train photos/ --turntable -o duck.npz          evenly spaced around one turn, 2 before 10
fasteig train turn.mp4 --turntable -o duck.npz         a video of exactly one turn
fasteig train photos/ --poses angles.csv -o duck.npz   a row of file name and angle for each
fasteig train IMG_1.jpg --size 150 -o duck.npz         it will be about 150 pixels wide in the frames
fasteig train part.stl                                 a mesh, for poses in space; it writes part.npz

The object is cut out by NAME_mask.png if there is one, else by alpha, else within --box, else from a plain
backdrop; a picture with none of these counts whole. Look at the contact sheet, duck.sheet.png.""",
    "train-background": "fasteig train-background empty/ -o room.npz",
    "detect": """\
fasteig detect -m duck.npz frames/ --annotate out/
fasteig detect -m duck.npz -m cat.npz shelf.jpg --scales 0.5 2 --angles 0 360 --format jsonl
fasteig detect -m part.npz --camera camera.yml --distances 400 900 frames/ -o poses.csv""",
    "track": "fasteig track -m duck.npz belt.mp4 -o tracks.csv --annotate out/",
    "separate": """\
fasteig separate hall.mp4 --masks out/
fasteig separate -b room.npz --adapt hall.mp4 -o regions.csv""",
    "parse": "fasteig parse -b room.npz -m duck.npz -m cat.npz frames/ --masks out/ --restore out/",
    "info": "fasteig info duck.npz",
    "evaluate": "fasteig evaluate -m duck.npz --truth labels.json --images frames/",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _inputs(command: argparse.ArgumentParser) -> None:
    command.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images, folders or videos")
    _levels(command)


def _levels(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--white-level", type=float, metavar="N", help="the value of white, such as 4095 (default: inferred)"
    )
    command.add_argument("--black-level", type=float, metavar="N", help="the value of black (default: inferred)")


def _method(command: argparse.ArgumentParser) -> None:
    command.add_argument("--method", choices=("default", "paper"), default="default", help="paper: as published")


def _search(command: argparse.ArgumentParser, scales: str = "0.9 1.1; 0.7 1.4 with --match similar") -> None:
    add = command.add_argument
    add(
        "-m",
        "--model",
        dest="models",
        action="append",
        required=True,
        type=Path,
        metavar="FILE",
        help="an object model; repeat for several",
    )
    add(
        "--scales",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help=f"sizes against training (default: {scales})",
    )
    add(
        "--angles",
        nargs=2,
        type=float,
        metavar=("FROM", "TO"),
        help="rotations in the image plane, in degrees; 0 360 is any (default: none; any for a mesh)",
    )
    add("--polarity", choices=("same", "any"), default="same", help="any: with reversed contrast too")
    add("--match", choices=("same", "similar"), default="same", help="similar: others of its kind too, such as coins")
    add("--min-score", type=float, metavar="S", help="from 0 to 1 (default: 0.5)")
    _method(command)


def _camera(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--camera", type=Path, metavar="FILE", help="for meshes: a calibration file of OpenCV, ROS or BOP")
    add(
        "--distances",
        nargs=2,
        type=float,
        metavar=("NEAR", "FAR"),
        help="for meshes: from the camera to the mesh's origin, in the mesh's units",
    )


def _results(command: argparse.ArgumentParser, masks: str, restored: str, *formats: str) -> None:
    _inputs(command)
    add = command.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="write the results here (default: standard output)")
    add(
        "--format",
        choices=("table", "jsonl", "csv", "coco", *formats),
        help="default: by the output's extension, else table",
    )
    add("--annotate", type=Path, metavar="FOLDER", help="write annotated images or video")
    add("--masks", type=Path, metavar="FOLDER", help=f"write {masks}")
    add("--restore", type=Path, metavar="FOLDER", help=f"write {restored}")
    add("--threads", type=int, metavar="N", help="default: all cores")


def _train(command: argparse.ArgumentParser) -> None:
    _inputs(command)
    add, poses = command.add_argument, command.add_mutually_exclusive_group()
    add("-o", "--output", type=Path, metavar="FILE", help="the model file to write (default: a mesh's name, with .npz)")
    add("--name", help="what detections are called (default: the output's name)")
    poses.add_argument("--turntable", action="store_true", help="the views are evenly spaced around one turn")
    poses.add_argument(
        "--poses",
        metavar="CSV|names",
        help="a CSV of file names and poses, or 'names' for the last number in each file name",
    )
    add("--pose-columns", nargs="+", metavar="HEADING", help="which columns of the CSV hold the pose")
    add("--period", type=float, default=360, help="where poses wrap; 0 for never (default: 360)")
    add(
        "--box",
        nargs=4,
        type=float,
        metavar=("X0", "Y0", "X1", "Y1"),
        help="where the object is, on a cluttered backdrop",
    )
    add("--whole", action="store_true", help="cut nothing away: the pictures are cropped templates")
    add("--size", type=float, metavar="PIXELS", help="the object's width in the frames to be searched")
    add("--views", type=int, default=36, metavar="N", help="how many frames to take from a video (default: 36)")
    add("--up", metavar="AXIS", help="of a mesh: x, y or z; --up=-z for the opposite (default: z)")
    add(
        "--elevations",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="of a mesh: the degrees above its horizon from which it is seen (default: -90 90)",
    )
    command.set_defaults(usage_error=command.error)


def parser() -> Parser:
    top = Parser(prog="fasteig", description=OVERVIEW, formatter_class=argparse.RawDescriptionHelpFormatter)
    top.add_argument("--version", action="version", version=f"fasteig {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND", title="commands")

    def command(name: str, run: str, purpose: str) -> Parser:
        added = commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog=f"examples:\n{EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        added.set_defaults(run=run)
        return added

    demo = command("demo", "demo.demo", "learn and find five rendered parts, and write a picture")
    demo.add_argument(
        "-o", "--output", type=Path, default=Path("fasteig-demo.png"), metavar="FILE", help="default: fasteig-demo.png"
    )
    _train(command("train", "train.train", "learn an object from photographs, a video or a mesh"))

    background = command(
        "train-background", "train.train_background", "learn the empty scene from photographs or a video"
    )
    _inputs(background)
    background.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the model file to write")
    _method(background)

    detect = command("detect", "search.detect", "find objects in images or video")
    track = command(
        "track", "search.track", "follow objects through a video or a folder of frames, with lasting identities"
    )
    for each in (detect, track):
        _search(each)
        _camera(each)
        each.add_argument("--roi", nargs=4, type=float, metavar=("X0", "Y0", "X1", "Y1"), help="search only here")
        _results(each, "each object's visible mask", "each frame with the hidden parts restored", "bop")
    detect.add_argument("--min-visible", type=float, metavar="FRACTION", help="how much of an object must be visible")
    detect.add_argument("--max-count", type=int, metavar="N", help="the most detections in a frame")
    track.add_argument(
        "--max-missed",
        type=int,
        default=30,
        metavar="FRAMES",
        help="how long a hidden object keeps its identity (default: 30)",
    )
    track.add_argument("--smoothing", type=float, default=0, metavar="FRACTION", help="from 0 to 0.99 (default: 0)")

    separate = command(
        "separate", "search.separate", "split a video or a folder of frames into foreground and background"
    )
    parse = command("parse", "search.parse", "take frames of a known scene apart into objects and background")
    for each in (separate, parse):
        source = "from train-background" + ("" if each is parse else " (default: learn it from the input)")
        each.add_argument("-b", "--background", type=Path, required=each is parse, metavar="FILE", help=source)
        each.add_argument("--adapt", action="store_true", help="go on learning the background; its file is not changed")
        each.add_argument(
            "--patience", type=int, metavar="FRAMES", help="learn what stays in place for so long (default: 2700)"
        )
    _search(parse, "0.7 1.6")
    _results(separate, "the foreground mask", "the background without the foreground")
    _results(parse, "each object's mask, and that of what is unexplained", "the background, and each object made whole")

    command("info", "train.info", "describe model files").add_argument("models", nargs="+", type=Path, metavar="MODEL")
    evaluate = command(
        "evaluate", "evaluate.evaluate", "score models against COCO ground truth, and suggest a threshold"
    )
    _search(evaluate)
    _camera(evaluate)
    evaluate.add_argument(
        "--truth",
        type=Path,
        required=True,
        metavar="JSON",
        help="a COCO file whose categories are named as the models are",
    )
    evaluate.add_argument("--images", type=Path, metavar="FOLDER", help="where its images are (default: beside it)")
    evaluate.add_argument("--iou", type=float, default=0.5, help="the overlap at which a box is right (default: 0.5)")
    evaluate.add_argument(
        "--boxes",
        choices=("either", "whole", "visible"),
        default="either",
        help="whether labels surround the whole object or its visible part (default: either)",
    )
    _levels(evaluate)
    return top
