"""Fit the score and the cascade's gates, and write the tables that the package ships.

    python bench/score/fit.py --data FOLDER --work SCRATCH

Each round runs every job with weights that left its fold out, and fits new ones to what the stages saw: once without
each fold, and once with all. The last run only measures. SCRATCH gets the scenes (10 GB), the tables of the folds,
which `bench/suites/run.py --held-out` takes, and a reliability diagram.
"""

import argparse
import json
import pickle
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import corpus
import numpy as np
import report
from data import FOLDS
from networks import DESIGNS, SIMILAR_DESIGNS, Design, Examples, Layers, fit_classifier, fit_ranking, gate_of

import fasteig.detection
from examples import OPENING, run
from fasteig.detection.weights import INPUTS, Network, parse_weights
from fasteig.reference.hypotheses import logits as logits_of

SHIPPED = Path(fasteig.detection.__file__).with_name("tables")
MATCHES = {"same": DESIGNS, "similar": SIMILAR_DESIGNS}
# What a frame counts for, where that is not 1. Real photographs are few, and are what users have.
IMPORTANCE = {
    "kitchen": 7,
    "lmo-photographs": 2,
    "kitchen-varied": 1.5,
    "kitchen-grey": 1.5,
    "absent": 6,
    "heavy": 2.5,
    "drawings": 1.3,
    "conditions": 2.5,
    "copies": 6,
    "crowd": 2,
    "boards": 3,
    "conveyors": 2,
    "silhouettes": 2,
    "lmo": 1.5,
    "screens": 6,
    "glyphs": 6,
}


class Log(NamedTuple):
    stages: dict[str, Examples]
    frames: np.ndarray  # a record for each: its kind, fold and match, and how many objects are owed in it


def table_file(work: Path, match: str, fold: int) -> Path:
    """The table that left `fold` out."""
    return work / f"{match}-{fold}.json"


def table_text(names: dict[str, tuple[str, ...]], networks: dict[str, Layers], gates: dict[str, float]) -> str:
    def rounded(values: np.ndarray) -> list:
        return np.vectorize(lambda value: float(f"{value:.4g}") or 0, otypes=[object])(values).tolist()

    lines = []
    for name, inputs in names.items():
        layers = [list(map(rounded, layer)) for layer in networks[name]]
        entry = {"inputs": inputs, "gate": round(gates.get(name, 0), 2), "layers": layers}
        lines.append(f'"{name}":' + json.dumps(entry, separators=(",", ":")))
    return "{" + ",\n".join(lines) + "}\n"


def _log_file(work: Path, training: bool, file: Path) -> list[tuple[tuple, dict[str, tuple]]]:
    tables, logged = {}, []
    for job in pickle.loads(file.read_bytes()):
        if (key := (match := job.search.get("match", "same"), job.fold)) not in tables:
            own = table_file(work, *key)
            tables[key] = parse_weights((own if own.exists() else SHIPPED / f"{match}.json").read_text())
        names = [model["name"] for model in job.models]
        for (_, truths), rows in zip(job.frames, run(job, tables[key].tightened(-OPENING * training))):
            owed = sum(truth.judged and truth.name in names for truth in truths)
            columns = {stage: tuple(map(np.array, zip(*each))) for stage, each in rows.items() if each}
            logged.append(((job.kind, job.fold, match, owed), columns))
    return logged


def log(files: list[Path], work: Path, training: bool, executor: Executor) -> Log:
    stages, frames = defaultdict(list), []
    for logged in executor.map(partial(_log_file, work, training), files):
        for frame, columns in logged:
            # A tray of copies says little more than a few of them do.
            weight = IMPORTANCE.get(frame[0], 1) * min(2 / np.sqrt(frame[3] + 1e-9), 1)
            for stage, (features, labels, truths, weights) in columns.items():
                # The first look has to rank a lone object among clutter; in a full tray any order will do.
                own = weight / max(frame[3], 1) if stage == "first_look" else weight
                stages[stage].append((features, labels, weights * own, np.full(len(labels), len(frames)), truths))
            frames.append(frame)
    records = np.array(frames, [("kind", "U20"), ("fold", int), ("match", "U8"), ("owed", int)])
    return Log({stage: Examples(*map(np.concatenate, zip(*rows))) for stage, rows in stages.items()}, records)


def fit(designs: dict[str, Design], stages: dict[str, Examples]) -> dict[str, Layers]:
    networks = {name: fit_classifier(stages[name], INPUTS[name], design) for name, design in designs.items()}
    return networks | {"merit": fit_ranking(stages["merit"])}


def _selected(stages: dict[str, Examples], frames: np.ndarray) -> dict[str, Examples]:
    return {stage: rows.where(frames[rows.frames]) for stage, rows in stages.items()}


def gates_of(stages: dict[str, Examples], frames: np.ndarray, fitted: list[dict[str, Layers]]) -> dict[str, float]:
    """From the logits of the networks that left each example's fold out, which are what new objects will meet."""
    logits = {}
    for name in DESIGNS:
        rows, networks = stages[name], (Network.of(each[name], 0).coefficients for each in fitted[:FOLDS])
        logits[name] = np.choose(frames["fold"][rows.frames], [logits_of(each, rows.features) for each in networks])
    shown = stages["final"].where((stages["final"].labels > 0) & (logits.pop("final") > 0))
    reported = [shown.objects[frames["kind"][shown.frames] == kind] for kind in set(frames["kind"])]
    return {name: gate_of(stages[name], logits[name], reported) for name in logits}


def fit_tables(logged: Log, work: Path, executor: Executor) -> None:
    for match, designs in MATCHES.items():
        stages = _selected(logged.stages, logged.frames["match"] == match)
        kept = [_selected(stages, logged.frames["fold"] != fold) for fold in range(FOLDS + 1)]
        fitted = list(executor.map(partial(fit, designs), kept))
        paths = [*(table_file(work, match, fold) for fold in range(FOLDS)), SHIPPED / f"{match}.json"]
        gates = gates_of(stages, logged.frames, fitted)
        for path, networks in zip(paths, fitted):
            path.write_text(table_text(INPUTS, networks, gates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--work", type=Path, required=True, help="a folder for scenes and results")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    files = corpus.prepared(options.data, options.work / "corpus")
    with ProcessPoolExecutor(options.processes) as executor:
        for _ in range(options.rounds):
            fit_tables(log(files, options.work, True, executor), options.work, executor)
        stages, frames = log(files, options.work, False, executor)
    print(report.table(stages, frames))
    report.draw_reliability(stages["outcomes"], frames, options.work / "reliability.svg")


if __name__ == "__main__":
    main()
