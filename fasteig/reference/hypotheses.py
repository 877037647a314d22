from collections.abc import Iterable

import numpy as np

from fasteig.kernels.layout import APPEARANCE, FINAL_FEATURES, VIEW_FEATURES, WORKING, State
from fasteig.kernels.records import Frame, Networks, Table, Templates
from fasteig.kernels.tuning import Views

from .compare import Sample
from .refine import probe_features, refine


def logits(network: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Of features (..., n)."""
    layers = int(network[0])
    widths, rest = network[1 : layers + 2].astype(int), network[layers + 2 :]
    for layer in range(layers):
        size = (widths[layer] + 1) * widths[layer + 1]
        matrix, rest = rest[:size].reshape(-1, widths[layer + 1]), rest[size:]
        features = (np.maximum(features, 0) if layer else features) @ matrix[:-1] + matrix[-1]
    return features[..., 0]


def logit(network: np.ndarray, features: np.ndarray) -> float:
    return float(logits(network, features))


def judge_candidates(
    network: np.ndarray, matches: np.ndarray, peaks: np.ndarray, offsets: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    logarithms = np.log([np.maximum(matches, 0) + floor, peaks, np.ones(len(peaks))])
    contexts = (logarithms.T.repeat(3, axis=1) + offsets).astype(np.float32)
    return contexts, logits(network, contexts)


def halved(state: State | np.ndarray, halvings: int) -> State:
    return (state[0] + 0.5) / 2**halvings - 0.5, (state[1] + 0.5) / 2**halvings - 0.5, state[2], state[3]


def stacked(rows: Iterable[Table]) -> Table:
    return Table(*map(np.array, zip(*rows)))


def examine_view(
    templates: Templates,
    frame: Frame,
    frame_light: np.ndarray,
    networks: Networks,
    detailed: bool,
    view: int,
    start: np.ndarray,
    features: np.ndarray,
    rounds: int,
) -> tuple[list[float], np.ndarray]:
    """Writes its part of the `features`; gives the fit and the support."""
    (level, probes, grid), colour = templates.detailed if detailed else templates.working, templates.colour
    appearance, sigma = (
        features[WORKING * detailed :][:APPEARANCE],
        Views.fine_tolerance if detailed else Views.tolerance,
    )
    limits, state = (templates.limits[:2], templates.limits[2:]), halved(start, level - templates.level)
    state, found = refine(frame.packed(level), probes[view], state, *limits, rounds, sigma)
    sample = Sample(frame.packed(grid.level), halved(state, grid.level - level), grid, colour)
    light, support = sample.compare(grid.views[view], frame_light, appearance)
    probe_features(probes[view], found, light, colour, appearance[len(VIEW_FEATURES) :])
    own = logit(networks[2], features) if detailed else logit(networks[1], features[:WORKING])
    return [*halved(state, templates.level - level), logit(networks[0], appearance), own, *light], support


def examine(
    bound: Templates,
    frame: Frame,
    frame_light: np.ndarray,
    networks: Networks,
    starts: np.ndarray,
    contexts: np.ndarray,
    rounds: int,
) -> Table:
    rows = []
    for start, context in zip(starts, contexts):
        features, view = np.zeros(len(FINAL_FEATURES), np.float32), int(start[0])
        features[APPEARANCE:WORKING] = context
        fit, support = examine_view(bound, frame, frame_light, networks, False, view, start[1:], features, rounds)
        rows.append(Table(np.array([view, *fit, *fit, *[-np.inf] * bound.lattice.links.shape[1]]), features, support))
    return stacked(rows)
