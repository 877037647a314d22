"""Fit the score of a mesh's pose, and write the table that the package ships.

    python bench/score/poses.py --data FOLDER --work SCRATCH

It logs hypotheses on Occlusion-LINEMOD, with and without the meshes' colours, and on random shapes in rooms. The first
round searches a few frames by the edges' match alone, and each later one all frames with the tables of the round before.
SCRATCH gets the tables that left each fold of objects out, which `bench/suites/run.py --held-out` takes.
"""

import argparse
import math
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "suites"))

from data import FOLDS
from fit import SHIPPED, table_text
from networks import Design, Examples, fit_classifier, fit_ranking
from pose_jobs import JOBS, Case, real

import fasteig
from fasteig.detection.schedule import Schedule
from fasteig.detection.weights import Network
from fasteig.meshes.model import MeshModel
from fasteig.meshes.objects import at_same_position
from fasteig.meshes.refinement import INPUTS, LAST, Hypotheses, PoseWeights, parse_pose_weights
from fasteig.meshes.rotations import rotation_about

DESIGNS = Design((16,), 2, 1e-4, 8, 0.1), Design((16,), 2, 2e-4, 8, 0.15), Design((24,), 4, 5e-4, 20, 0.2)
EXACT, WRONG = 0.04, 0.3  # the largest error in the image, in diameters, at which a pose is wholly right, and wrong
REAL_WEIGHT, FIRST_STRIDE = 2, 5  # of an example; from frame to frame in the first round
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
        near = np.abs(image(poses[:, :, :])[:, :1] - equals[:, 0]).min(axis=1) * true[2, 3] < 2 * WRONG
        gaps = np.abs(image(poses[near])[:, None] - equals).max(axis=2).min(axis=1) * true[2, 3] / 2
        errors[near] = np.minimum(errors[near], gaps)
    return np.clip((WRONG - errors) / (WRONG - EXACT), 0, 1)


def first_weights() -> PoseWeights:
    def network(names: tuple[str, ...]) -> Network:
        matrix = [[10.0 * (name in ("edges_coloured", "paint_edges_close"))] for name in names]
        return Network.of([(matrix, [-8.0])], 0)

    return PoseWeights(*map(network, INPUTS.values()))


def prepared(root: Path, work: Path, number: int) -> tuple[fasteig.Detector, list[Case]]:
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


def log(root: Path, work: Path, first: bool, number: int) -> list[Examples]:
    """For each network. `truths` holds the fold."""
    (searcher, cases), fold, logged = prepared(root, work, number), JOBS[number][1] % FOLDS, []
    search, rng = searcher.method, np.random.default_rng(number)
    search.weights = first_weights() if first else parse_pose_weights((work / f"mesh-{fold}.json").read_text())
    for count, case in enumerate(cases[:: FIRST_STRIDE if first else 1]):
        [refiner], tables = search.examine(searcher.read(case.frame), Schedule()), []
        for step, found in enumerate(map(Hypotheses.joined, refiner.found)):
            tables += examples_of(found, rightness(found.poses, refiner.mesh.model, case.poses), step == LAST, rng)
        weight = REAL_WEIGHT if JOBS[number][0] is real else 1
        logged.append(
            [Examples(x, y, weight * w, np.full(len(y), 1000 * number + count), np.full(len(y), fold)) for x, y, w in tables]
        )
    return joined(logged)


def joined(logged: list[list[Examples]]) -> list[Examples]:
    return [Examples(*map(np.concatenate, zip(*parts))) for parts in zip(*logged)]


def fit_table(logged: list[Examples], work: Path, fold: int) -> None:
    *passes, pairs = (each.where(each.truths != fold) for each in logged)
    networks = [fit_classifier(*arguments) for arguments in zip(passes, INPUTS.values(), DESIGNS)]
    path = work / f"mesh-{fold}.json" if fold < FOLDS else SHIPPED / "mesh.json"
    path.write_text(table_text(INPUTS, dict(zip(INPUTS, [*networks, fit_ranking(pairs)])), {}))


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
            rows = joined(list(executor.map(partial(log, options.data, options.work, not done), range(len(JOBS)))))
            list(executor.map(partial(fit_table, rows, options.work), range(FOLDS + (done == options.rounds - 1))))


if __name__ == "__main__":
    main()
