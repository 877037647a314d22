"""Fit one network of the search to logged examples, and choose its gate."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

Layers = list[tuple[np.ndarray, np.ndarray]]  # a matrix and a bias each

KEPT = 0.995  # of the true hypotheses that reach a gate and would have been reported
MOST_ROWS, BATCH = 150_000, 256
RATE, MOMENTUM, MEMORY = 5e-3, 0.9, 0.999  # of Adam

# In every second member of an ensemble, more of the first kind never lowers the logit, and more of the second never
# raises it. Those members hold up a perfect match of a sort that the corpus lacks; the free ones fit the corpus better.
AGREEING = {
    *("loose", "fair", "close", "exact", "structure", "shaded_structure", "likeness", "agreeing"),
    *("colour_close", "colour_loose", "colour_at_one_gain", "hue_unlit", "hue_balanced"),
    *("outline_loose", "outline_close", "outline_coloured", "backdrop_edge_fair", "backdrop_edge_exact"),
    *("correlation", "exactness", "photograph_exactness"),
    *("best_half", "best_quarter", "worst_quarter", "best_half_colour"),
    *("edges", "edges_coloured", "edges_close", "inner", "inner_close", "outline"),
    *("view_merit", "view_logit", "paint_inside", "paint_edges", "paint_bounded"),
    *("match", "match_to_clutter", "match_to_rivals"),
}
CONTRADICTING = {
    *("reversed", "missing", "relabelled", "extra", "backdrop_edge_reversed", "faded"),
    *("mismatch", "mismatched", "enclosed_count", "enclosed_backdrop", "enclosed_peak"),
    *("gain_change", "offset_change", "cast", "level_change"),
    *("gain_against_frame", "offset_against_frame", "cast_against_frame"),
    *("logit_behind", "exactness_behind", "shared"),
}


class Design(NamedTuple):
    hidden: tuple[int, ...]  # the widths of one member's layers
    members: int  # whose logits are averaged
    decay: float
    epochs: int
    noise: float = 0.0  # added to the standardised features, so that no single one decides


DESIGNS = {
    "first_look": Design((12,), 2, 2e-3, 8, 0.2),
    "second_look": Design((12,), 1, 1e-5, 8),
    "working": Design((32,), 2, 1e-4, 20, 0.25),
    "final": Design((96, 32), 2, 1e-4, 80, 0.35),
}
# Others of a kind have a twentieth of the examples, which wide networks would learn by heart.
SIMILAR_DESIGNS = DESIGNS | {"working": Design((16,), 2, 4e-4, 15, 0.25), "final": Design((24, 12), 6, 7e-4, 40, 0.27)}


class Examples(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    frames: np.ndarray  # numbered through the corpus
    truths: np.ndarray  # numbered within the frame

    def where(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(column[chosen] for column in self))

    @property
    def objects(self) -> np.ndarray:
        """A number for each truth of the corpus."""
        return self.frames * 1000 + self.truths


def _standardised(layers: Layers, mean: np.ndarray, scale: np.ndarray) -> Layers:
    """A network of standardised features, as one of the raw ones."""
    (matrix, bias), *rest = layers
    layers = [(matrix / scale[:, None], bias - mean / scale @ matrix), *rest]
    return layers


def _fit_perceptron(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, signs: np.ndarray, design: Design, rng: np.random.Generator
) -> Layers:
    """Logistic loss, by Adam with projection onto the signs that keep it monotonic in each feature of sign 1 or -1.

    Half of each layer's units rise with the logit and half fall, so that it need not be convex.
    """
    polarities = [signs, *(np.resize(np.float32([1, -1]), width) for width in design.hidden), np.ones(1, np.float32)]
    allowed = [np.outer(before, after) for before, after in pairwise(polarities)]
    matrices = [rng.standard_normal(sign.shape, np.float32) / len(sign) ** 0.5 for sign in allowed]
    matrices = [np.where(sign, sign * np.abs(matrix) / 3, matrix) for matrix, sign in zip(matrices, allowed)]
    biases = [np.zeros(sign.shape[1], np.float32) for sign in allowed]
    moments = [np.zeros((2, *values.shape), np.float32) for values in matrices + biases]
    noise, steps = (
        design.noise * rng.standard_normal((16 * BATCH, len(signs)), np.float32),
        design.epochs * len(x) // BATCH,
    )
    for step in range(1, steps + 1):
        rows, at = rng.integers(len(x), size=BATCH), rng.integers(len(noise) - BATCH)
        layers = [x[rows] + noise[at : at + BATCH]]
        for matrix, bias in zip(matrices[:-1], biases):
            layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
        error = (expit(layers[-1] @ matrices[-1] + biases[-1]) - y[rows, None]) * weights[rows, None] / BATCH
        of_matrices, of_biases = [], []
        for layer, matrix in zip(layers[::-1], matrices[::-1]):
            of_matrices.insert(0, layer.T @ error + design.decay * matrix)
            of_biases.insert(0, error.sum(axis=0))
            error = error @ matrix.T * (layer > 0) if layer is not layers[0] else error
        rate = RATE * min(2 - 2 * step / steps, 1) * (1 - MEMORY**step) ** 0.5 / (1 - MOMENTUM**step)
        for values, gradient, (mean, square) in zip(matrices + biases, of_matrices + of_biases, moments):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - MEMORY) * (gradient**2 - square)
            values -= rate * mean / (np.sqrt(square) + 1e-8)
        for matrix, sign in zip(matrices, allowed):
            matrix *= (matrix * sign >= 0) & (np.abs(matrix) > 1e-12)  # and no denormal numbers, which are slow
    return list(zip(matrices, biases))


def fit_classifier(examples: Examples, names: tuple[str, ...], design: Design) -> Layers:
    """An ensemble of perceptrons, laid side by side as one."""
    examples, rng = examples.where(examples.labels >= 0), np.random.default_rng(0)
    kept = min(MOST_ROWS / len(examples.labels), 1)
    x, y, weights, _, _ = examples.where((examples.labels > 0) | (rng.random(len(examples.labels)) < kept))
    weights = weights / np.where(y > 0, 1, kept)
    plain = [re.sub("^((detail|probes|working|fine)_)+", "", name) for name in names]
    signs = np.array([(name in AGREEING) - (name in CONTRADICTING) for name in plain], np.float32)
    mean, scale = x.mean(axis=0), x.std(axis=0) + 0.05
    data = [np.asarray(array, np.float32) for array in ((x - mean) / scale, y, weights / weights.mean())]
    members = [_fit_perceptron(*data, signs * (n % 2 == 0), design, rng) for n in range(design.members)]
    first, *middle, last = (list(zip(*layer)) for layer in zip(*members))
    layers = [(np.hstack(first[0]), np.hstack(first[1])), *((block_diag(*m), np.hstack(b)) for m, b in middle)]
    return _standardised([*layers, (np.vstack(last[0]) / design.members, np.mean(last[1], axis=0))], mean, scale)


def fit_ranking(pairs: Examples) -> Layers:
    """A linear merit whose difference is the log-odds that the first of two views is the better (Bradley-Terry)."""
    differences = pairs.features[:, 0] - pairs.features[:, 1]
    scale, signs = differences.std(axis=0) + 0.01, np.resize([1, -1], len(differences))
    model = LogisticRegression(C=0.01, fit_intercept=False, max_iter=300)
    model.fit(differences / scale * signs[:, None], signs, sample_weight=pairs.weights)
    return _standardised([(model.coef_.T, np.zeros(1))], pairs.features.mean(axis=(0, 1)), scale)


def gate_of(examples: Examples, logits: np.ndarray, reported: list[np.ndarray]) -> float:
    """The logit that keeps `KEPT` of each group of `reported` objects, each object by its best example."""
    order = np.flatnonzero(examples.labels > 0)
    order = order[np.argsort(-logits[order])]
    objects, firsts = np.unique(examples.objects[order], return_index=True)
    groups = (logits[order[firsts[np.isin(objects, group)]]] for group in reported if len(group) * (1 - KEPT) >= 1)
    return float(min(np.quantile(group, 1 - KEPT, method="higher") for group in groups))
