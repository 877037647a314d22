"""All the jobs, made once from seeds and kept in a folder."""

import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "suites"))

import conveyors
import factories
import graphics
import photographs
import solids
from data import FOLDS
from jobs import Job


def recipes(root: Path) -> Iterator[tuple[Callable[..., Iterator[Job]], tuple, int]]:
    """A function, its arguments, and how many times to call it."""
    for colour in (False, True):
        for number in range(len(photographs.turntable_objects(root, colour))):
            yield photographs.turntable, (colour, number), 1
            yield factories.belts, (colour, number), 1
    for split in ("single", "multiple"):
        for number, _ in enumerate((root / f"kitchen-{split}").iterdir()):
            yield photographs.kitchen, (split, number), 1
            yield photographs.strangers, (split, number), 1
    for number, _ in enumerate((root / "screens").iterdir()):
        yield photographs.screens, (number,), 1
    for number, _ in enumerate((root / "lmo").glob("*.ply")):
        yield photographs.occluded_linemod, (number,), 1
        yield photographs.photographed_linemod, (number,), 1
    for fold in range(FOLDS):
        yield photographs.crowds, (fold,), 1
        yield photographs.borders, (fold,), 1
        yield photographs.bystanders, (fold,), 8
        yield photographs.glyphs, (fold,), 1
        yield photographs.crops, (fold,), 10
        yield factories.boards, (fold,), 3
        yield factories.silhouettes, (fold,), 3
        yield solids.vessels, (fold,), 3
        yield solids.turned, (fold,), 2
        yield conveyors.conveyors, (fold,), 6
        yield graphics.drawings, (fold,), 20
        yield graphics.wallpapers, (fold,), 2
        yield graphics.print_runs, (fold,), 2
        yield graphics.loners, (fold,), 8
        yield graphics.kinds, (fold,), 4


def prepared(root: Path, folder: Path) -> list[Path]:
    """Files that each hold a list of jobs. Those that are missing are made."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for recipe, arguments, count in recipes(root):
        for repeat in range(count):
            name = "-".join(map(str, (recipe.__name__, *arguments, repeat)))
            files.append(file := folder / f"{name}.pickle")
            if not file.exists():
                jobs = list(recipe(root, *arguments, np.random.default_rng(zlib.crc32(name.encode()))))
                file.write_bytes(pickle.dumps(jobs))
    return files
