"""The multiple-eigenspace paper's experiment (section 4.2), composed from photographs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING
from unittest import mock

import data
import numpy as np
import scenes
import scoring
from methods import scene_parser

from fasteig.papers.multiple_eigenspaces import background
from fasteig.papers.multiple_eigenspaces.algorithms import split_off
from fasteig.papers.multiple_eigenspaces.recognition import ObjectSpace

if TYPE_CHECKING:
    from run import Trial

SHAPE, PAN = (480, 640), 10
BOX_FRACTION, SIZES = 0.25, (0.85, 1.15)  # of the frame that an object's box fills; factors on its side
FRONTAL = np.r_[54:72:2, 0:19:2]  # the views from -90 to 90 degrees that are trained on; scenes show those between
SEGMENTED = 0.5  # IoU of the visible masks


def _placed(source: data.Views, rng: np.random.Generator) -> scenes.Placed:
    view = int(rng.choice(FRONTAL[:-1])) + 1
    x0, y0, x1, y1 = data.bounds(source.masks[FRONTAL].any(axis=0))
    scale = np.sqrt(BOX_FRACTION * np.prod(SHAPE) / ((x1 - x0) * (y1 - y0)))
    return scenes.place(source, view, scenes.spot(rng, 120), SHAPE, scale * rng.uniform(*SIZES))


def _scene(objects: list[data.Views], count: int, room: np.ndarray, rng: np.random.Generator) -> scenes.Scene:
    """Different objects, whole in the frame; the second hides 10 to 40% of the first."""
    while True:
        chain = [_placed(objects[n], rng) for n in rng.permutation(len(objects))[:count]]
        if any(item.whole[[0, -1]].any() or item.whole[:, [0, -1]].any() for item in chain):
            continue
        if count == 1 or 0.1 <= chain[1].whole[chain[0].whole].mean() <= 0.4:
            behind = scenes.seen_from(room, rng.uniform(-PAN, PAN))
            return scenes.Scene(scenes.photograph(scenes.stack(behind, chain), rng), chain, behind)


def setups(trial: "Trial") -> Iterator[tuple[list[data.Views], np.ndarray, list[scenes.Scene]]]:
    """Six times: three objects, 25 frames of each of two rooms, and scenes of one object and of two."""
    objects, rooms, rng = data.turntable_objects(trial.root, True), data.rooms(trial.root, True), trial.rng
    for numbers in np.concatenate([rng.permutation(len(objects)) for _ in range(2)]).reshape(-1, 3):
        three, pair = [objects[n] for n in numbers], [rooms[n] for n in rng.choice(len(rooms), 2, replace=False)]
        frames = [scenes.photograph(scenes.seen_from(r, pan), rng) for r in pair for pan in np.linspace(-PAN, PAN, 25)]
        cases = [_scene(three, count, pair[n % 2], rng) for count in (1, 2) for n in range(trial.cases)]
        yield [o[FRONTAL] for o in three], np.array(frames), cases


def right(hits: list, scene: scenes.Scene) -> list[bool]:
    """For each object, whether it was recognised and segmented."""
    return [
        any(hit.name == truth.source.name and scoring.mask_iou(hit.mask, truth.visible) >= SEGMENTED for hit in hits)
        for truth in scene.objects
    ]


def toys_in_offices(trial: "Trial", help_with: Callable[[scenes.Scene], AbstractContextManager] = nullcontext) -> None:
    """No peer does this job, so the suite takes only `fasteig` and `paper`.

    `help_with` gives one step of the published method the truth, which shows how much is lost there.
    """
    for objects, frames, cases in setups(trial):
        built = trial.build(partial(scene_parser, objects, frames, (1.6, 4), trial.options.threads))
        for scene in cases:
            with help_with(scene):
                for figures, (hits, labels, _) in trial.answers(built, scene.frame):
                    figures["alone" if len(scene.objects) == 1 else "in_pairs"] += (found := right(hits, scene))
                    figures["precision"] += [True] * sum(found) + [False] * (len(hits) - sum(found))
                    figures["foreground_iou"].append(scoring.mask_iou(labels != 0, scene.covered))


def true_mask(scene: scenes.Scene) -> AbstractContextManager:
    """In place of that of Algorithm B."""
    return mock.patch.object(background, "split_off", lambda *given: split_off(*given)._replace(mask=scene.covered))


def true_start(scene: scenes.Scene) -> AbstractContextManager:
    """Each object's true position and size, beside those that the search takes from the box."""
    from_box = ObjectSpace.starts

    def starts(space: ObjectSpace, box: tuple[int, int, int, int]) -> list[tuple[float, float, float]]:
        pivot = [*(space.pivots[0] - space.model.crops[0, :, 2]), 1]
        own = [item.transform for item in scene.objects if item.source.name == space.model.name]
        return from_box(space, box) + [(*(matrix @ pivot).tolist(), float(matrix[0, 0])) for matrix in own]

    return mock.patch.object(ObjectSpace, "starts", starts)
