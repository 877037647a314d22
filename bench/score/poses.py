"""Fit the score of a mesh's pose, and write the table that the package ships.

    python bench/score/poses.py --data FOLDER --work SCRATCH

It logs hypotheses on Occlusion-LINEMOD, with and without the meshes' colours, and on random shapes in rooms. The first
round searches a few frames by the edges' match alone, and each later one all frames with the last round's tables.
SCRATCH gets the tables that left each fold of objects out, which `bench/suites/run.py --held-out` takes.
"""

import argparse
import math
import pickle
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "suites"))

from data import FOLDS
from fit import SHIPPED, table_text
from networks import Design, Examples, Layers, fit_classifier, fit_ranking
from pose_jobs import JOBS, Case, real

import fasteig
from fasteig.detection.schedule import Schedule
from fasteig.detection.weights import Network
from fasteig.meshes.model import MeshModel
from fasteig.meshes.refinement import (
    INPUTS,
    LAST,
    Hypotheses,
    PoseWeights,
    at_same_position,
    clutter_of,
    parse_pose_weights,
)
from fasteig.meshes.rotations import rotation_about
from fasteig.reference.hypotheses import logits
from fasteig.searcher import Searcher

DESIGNS = Design((16,), 2, 1e-4, 8, 0.1), Design((16,), 2, 2e-4, 8, 0.15), Design((32,), 4, 2e-4, 18, 0.14)
EXACT, WRONG = 0.04, 0.3  # the largest error in the image, in diameters, at which a pose is wholly right, and wrong
FOUND = 0.1  # the rightness from which an object is rightly reported
REAL_WEIGHT, FIRST_STRIDE = 2, 6  # of an example; from frame to frame in the first round
NEGATIVES = 100  # that are kept of a pass in a frame: the strongest half, and a sample of the rest
PAIRS, BETTER = 12, 0.2  # of poses at the object in a frame; by how much one must be the more right
TURNS, CORNERS = 60, 40  # about an axis of revolution; points of the hull on which errors are measured


def rightness(poses: np.ndarray, model: MeshModel, truths: list[np.ndarray]) -> np.ndarray:
    """From 1 to 0, under the kindest symmetry."""
    solid, symmetry, errors = model.solid, model.symmetry, np.full(len(poses), np.inf)
    corners, turns = solid.hull[:: 1 + len(solid.hull) // CORNERS].T, symmetry.rotations
    for axis in symmetry.axes[:1]:
        turns = (turns[:, None] @ rotation_about(np.arange(TURNS)[:, None] * math.tau / TURNS * axis)).reshape(-1, 3, 3)

    def image(poses: np.ndarray) -> np.ndarray:
        x, y, z = (poses[..., :3] @ corners + poses[..., 3:]).swapaxes(0, 1)
        return (x + 1j * y) / z

    for truth in truths:
        true = np.column_stack([truth[:, :3], truth @ np.append(solid.centre, 1) / solid.radius])
        equals = image(np.array([symmetry.turned(true, true[:, :3] @ turn) for turn in turns]))
        near = np.abs(image(poses)[:, :1] - equals[:, 0]).min(axis=1) * true[2, 3] < 2 * WRONG
        gaps = np.abs(image(poses[near])[:, None] - equals).max(axis=2).min(axis=1) * true[2, 3] / 2
        errors[near] = np.minimum(errors[near], gaps)
    return np.clip((WRONG - errors) / (WRONG - EXACT), 0, 1)


def first_weights() -> PoseWeights:
    def network(names: tuple[str, ...]) -> Network:
        matrix = [[10.0 * (name in ("edges_coloured", "paint_edges_close"))] for name in names]
        return Network.of([(matrix, [-8.0])], 0)

    return PoseWeights(*map(network, INPUTS.values()))


def prepared(root: Path, work: Path, number: int) -> tuple[Searcher, list[Case]]:
    """Made once, and kept in `work`."""
    if not (file := work / f"pose-job-{number}.pickle").exists():
        recipe, *arguments = JOBS[number]
        job = recipe(root, *arguments)
        detector = fasteig.Detector(fasteig.train_mesh(job.mesh, elevations=job.elevations), threads=1, **job.search)
        file.write_bytes(pickle.dumps((detector.searcher, job.cases)))
    return pickle.loads(file.read_bytes())


def examples_of(found: Hypotheses, labels: np.ndarray, final: bool, rng: np.random.Generator) -> list[tuple]:
    """Features, labels and weights: of poses, and if `final` of pairs of them with the better first."""
    pairs, weights = np.zeros((0, 2), int), np.ones(len(labels))
    if final and labels.max(initial=0) > 2 * BETTER:
        best = labels.argmax()
        beaten = np.flatnonzero((labels < labels[best] - BETTER) & at_same_position(found.poses, found.poses[best]))
        pairs = np.column_stack([np.full(len(beaten), best), beaten[np.argsort(-found.logits[beaten])]])[:PAIRS]
    # Starts that reach one pose say little more than one of them does.
    weights[labels > 0] /= max(np.count_nonzero(labels), 1) ** 0.5
    weak = np.flatnonzero(labels == 0)
    weak = rng.permutation(weak[np.argsort(-found.logits[weak])][NEGATIVES // 2 :])
    weights[weak] = max(len(weak) / (NEGATIVES // 2), 1) * (np.arange(len(weak)) < NEGATIVES // 2)
    rows = found.features[weights > 0], labels[weights > 0], weights[weights > 0]
    return [rows, (found.features[pairs], np.ones(len(pairs)), np.ones(len(pairs)))][: 1 + final]


class Searched(NamedTuple):
    """What the search of one frame left."""

    fold: int
    weight: float
    close: np.ndarray  # the features from which its clutter is judged
    final: Hypotheses
    labels: np.ndarray


def log(root: Path, work: Path, first: bool, number: int) -> tuple[list[Examples], list[Searched]]:
    """Examples for each pass and for the merit, whose `truths` hold the fold; and the frames."""
    (searcher, cases), fold, logged, frames = prepared(root, work, number), JOBS[number][1] % FOLDS, [], []
    search, rng, weight = searcher.method, np.random.default_rng(number), REAL_WEIGHT if JOBS[number][0] is real else 1
    search.weights = first_weights() if first else parse_pose_weights((work / f"mesh-{fold}.json").read_text())
    for count, case in enumerate(cases[:: FIRST_STRIDE if first else 1]):
        [refiner], tables = search.examine(searcher.read(case.frame), Schedule()), []
        for step, found in enumerate(map(Hypotheses.joined, refiner.found)):
            labels = rightness(found.poses, refiner.mesh.model, case.poses)
            tables += examples_of(found, labels, step == LAST, rng)
        frames.append(Searched(fold, weight, refiner.found[1][0].features, found, labels))
        logged.append(
            [
                Examples(x, y, weight * w, np.full(len(y), 1000 * number + count), np.full(len(y), fold))
                for x, y, w in tables
            ]
        )
    return joined(logged), frames


def joined(logged: Iterable[list[Examples]]) -> list[Examples]:
    return [Examples(*map(np.concatenate, zip(*parts))) for parts in zip(*logged)]


def fit_networks(logged: list[Examples], fold: int) -> list[Layers]:
    *passes, pairs = (each.where(each.truths != fold) for each in logged)
    return [*(fit_classifier(*arguments) for arguments in zip(passes, INPUTS.values(), DESIGNS)), fit_ranking(pairs)]


def fit_report(frames: list[Searched], networks: list[list[Layers]]) -> Layers:
    """On each frame's best pose and the best apart from it, as the networks that left their fold out score them."""
    rows = []
    for fold, weight, close, final, labels in frames:
        of_close, of_final = (Network.of(layers, 0).coefficients for layers in networks[fold][1 : LAST + 1])
        scores, clutter = logits(of_final, final.features), clutter_of(logits(of_close, close))
        left = np.argsort(-scores)
        for _ in range(2):
            if len(left):
                rows.append((scores[left[0]], clutter, labels[left[0]] > FOUND, weight))
                left = left[~at_same_position(final.poses[left], final.poses[left[0]], 1)]
    table = np.array(rows)
    model = LogisticRegression().fit(table[:, :2], table[:, 2], sample_weight=table[:, 3])
    return [(model.coef_.T, model.intercept_)]


def write_tables(networks: list[list[Layers]], frames: list[Searched], work: Path) -> None:
    for fold, own in enumerate(networks):
        report = fit_report([frame for frame in frames if frame.fold != fold], networks)
        path = work / f"mesh-{fold}.json" if fold < FOLDS else SHIPPED / "mesh.json"
        path.write_text(table_text(INPUTS, dict(zip(INPUTS, [*own, report])), {}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the jobs and the tables of the folds")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(options.processes) as executor:
        for done in range(options.rounds):
            rows, frames = zip(*executor.map(partial(log, options.data, options.work, not done), range(len(JOBS))))
            networks = executor.map(partial(fit_networks, joined(rows)), range(FOLDS + (done == options.rounds - 1)))
            write_tables(list(networks), list(chain(*frames)), options.work)


if __name__ == "__main__":
    main()
