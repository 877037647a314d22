"""From rough poses to a few precise ones: passes that each refine on more probes, score, and keep the best."""

import json
import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from fasteig.core.cache import cached_property
from fasteig.core.pyramid import Pyramid
from fasteig.detection.weights import Network, network_in
from fasteig.kernels.contours import POSE_FEATURES, PROBES
from fasteig.reference.hypotheses import logits

from . import parameters as p
from .camera import Camera
from .model import PREVIEW_SCALE
from .proposals import levels_of
from .rotations import toward, upright
from .templates import Prepared

KIND_FEATURES = "painted", "coloured", "edge_length", "size"
PASS_FEATURES = *POSE_FEATURES, *KIND_FEATURES
FINAL_FEATURES = *(f"working_{name}" for name in POSE_FEATURES), *PASS_FEATURES
REPORT_FEATURES = "logit", "clutter_logit"
LAST = len(p.PASSES) - 1
LARGEST_SIZE = 64  # pixels to the radius, beyond which a size says nothing more


class PoseWeights(NamedTuple):
    """That a pose is right, after each pass; its merit against others at its position; that an object is there."""

    rough: Network
    close: Network
    final: Network
    merit: Network
    report: Network


INPUTS = dict(zip(PoseWeights._fields, (PASS_FEATURES, PASS_FEATURES, FINAL_FEATURES, FINAL_FEATURES, REPORT_FEATURES)))


def parse_pose_weights(text: str) -> PoseWeights:
    table = json.loads(text)
    return PoseWeights(*(network_in(table, name, inputs) for name, inputs in INPUTS.items()))


@cache
def shipped_pose_weights() -> PoseWeights:
    return parse_pose_weights(files("fasteig.detection").joinpath("tables/mesh.json").read_text("utf-8"))


class Hypotheses(NamedTuple):
    poses: np.ndarray  # (n, 3, 4): from the mesh, centred and of radius 1, to the camera
    features: np.ndarray
    logits: np.ndarray
    views: np.ndarray
    gains: np.ndarray  # (n, 3): of the paint
    alike: np.ndarray  # (n, probes): how like that paint the frame is at each probe of the surface

    def take(self, chosen: np.ndarray) -> "Hypotheses":
        return Hypotheses(*(column[chosen] for column in self))

    @staticmethod
    def joined(parts: list["Hypotheses"]) -> "Hypotheses":
        return Hypotheses(*map(np.concatenate, zip(*parts)))


def at_same_position(poses: np.ndarray, pose: np.ndarray, radii: float = p.SAME_CENTRE) -> np.ndarray:
    gaps = poses[:, :2, 3] / poses[:, 2:, 3] - pose[:2, 3] / pose[2, 3]
    return np.hypot(*gaps.T) * np.minimum(poses[:, 2, 3], pose[2, 3]) < radii


def apart_from(poses: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    return ~np.any([np.zeros(len(poses), bool), *(at_same_position(poses, other) for other in others)], axis=0)


def within_ranges(mesh: Prepared, camera: Camera, poses: np.ndarray) -> np.ndarray:
    """Whether each pose has about one of the sizes, elevations and rolls that were asked for."""
    distances, (start, stop), slack = np.linalg.norm(poses[..., 3], axis=1), mesh.target.angles, p.ANGLE_SLACK
    rays, (low, high) = poses[..., 3] / distances[:, None], mesh.target.scales
    scales = camera.matrix[0, 0] / (distances * PREVIEW_SCALE)
    across, down, ahead = np.einsum("nji,nj->in", toward(rays), poses[..., :3] @ upright(mesh.model.up)[2])
    elevations, (lowest, highest) = np.degrees(np.arcsin(-ahead.clip(-1, 1))), mesh.model.elevations
    rolls = np.abs((np.arctan2(-across, -down) - (start + stop) / 2 + math.pi) % math.tau - math.pi)
    return (
        (scales > low / p.SCALE_SLACK)
        & (scales < high * p.SCALE_SLACK)
        & (np.abs(elevations - (lowest + highest) / 2) < (highest - lowest) / 2 + slack)
        & ((rolls - (stop - start) / 2) * np.hypot(across, down) < math.radians(slack))  # near a pole roll is loose
    )


def shortlist(found: Hypotheses, count: int, per_position: float) -> np.ndarray:
    """The best poses, without duplicates, and with at most that fraction of them at one position."""
    poses = found.poses[np.argsort(-found.logits, kind="stable")]
    if len(poses) < 2:
        return poses
    depths = poses[:, 2, 3]
    across = poses[:, :2, 3] * (np.median(depths) / depths)[:, None]
    cells = np.rint(across - across[0]) @ [1, 2**20]
    order = np.argsort(cells, kind="stable")
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    chosen = np.flatnonzero(ranks < 2 * per_position * count)[: 2 * count]
    # Their distance is about that by which the mesh's points move.
    points = np.column_stack([poses[chosen, :, :3].reshape(-1, 9) / 3, across[chosen], np.log(depths[chosen]) / 2])
    squares = (points**2).sum(axis=1)
    same = points @ points.T > (squares[:, None] + squares - p.SAME_POSE**2) / 2
    return poses[chosen[same.argmax(axis=1) == np.arange(len(chosen))][:count]]


def clutter_of(found: np.ndarray) -> float:
    """The logit of a usual pose of the second pass. It has a ceiling, since in a tray of parts most poses are right."""
    return float(np.clip(np.median(found) if len(found) else math.inf, *p.CLUTTER_LOGITS))


class PoseRefiner:
    """For one mesh in one frame, or in a part of one that starts at `origin`. It keeps what each pass `found`."""

    def __init__(
        self,
        mesh: Prepared,
        frame: Pyramid,
        origin: tuple[int, int],
        camera: Camera,
        posterior: np.ndarray,
        weights: PoseWeights,
    ) -> None:
        self.mesh, self.camera, self.posterior, self.weights = mesh, camera, posterior, weights
        self.kernels, self.found = frame.backend.rigid, [list[Hypotheses]() for _ in p.PASSES]
        largest = mesh.target.scales[1] * PREVIEW_SCALE / p.PASSES[0].taps
        levels = min(levels_of(frame), max(math.ceil(math.log2(largest)), 0) + 1)
        self._setting = frame, levels, camera.lens(0, origin).astype(np.float32), mesh.contours

    @cached_property
    def clutter(self) -> float:
        return clutter_of(self.found[1][0].logits)

    def confidence(self, logit: float) -> float:
        """The log-odds that there is an object where the best pose has that `logit`."""
        return float(logits(self.weights.report.coefficients, np.array([logit, self.clutter])))

    def refined(self, poses: np.ndarray, effort: p.Pass) -> np.ndarray:
        return self.kernels.refine_poses(*self._setting, poses, effort.probes, effort.taps, effort.rounds)

    def scored(self, poses: np.ndarray, number: int) -> Hypotheses:
        """As the pass of that number does it."""
        mesh, effort, measure = self.mesh, p.PASSES[number], self.kernels.pose_features
        features, views, gains, alike = measure(*self._setting, poses, effort.probes, effort.taps, self.posterior)
        kind = np.empty((len(poses), len(KIND_FEATURES)), np.float32)
        kind[:, 0], kind[:, 1], kind[:, 2] = mesh.contours.painted, mesh.colour, np.log(mesh.lengths[views])
        kind[:, 3] = np.log((self.camera.matrix[0, 0] / poses[:, 2, 3]).clip(1, LARGEST_SIZE))
        if number == LAST:
            features = np.hstack([measure(*self._setting, poses, PROBES, p.WORKING_TAPS, self.posterior)[0], features])
        # Most are fractions, which say more by their ratios than by their differences.
        features = np.hstack([features / np.sqrt(np.abs(features) + p.FEATURE_FLOOR), kind])
        return Hypotheses(poses, features, logits(self.weights[number].coefficients, features), views, gains, alike)

    def run(
        self, poses: np.ndarray, counts: tuple[int, ...], per_position: float = 1, taken: Sequence[np.ndarray] = ()
    ) -> Hypotheses:
        """Through all the passes, dropping those where a pose is `taken`. `counts` go on to each later pass."""
        for number, effort in enumerate(p.PASSES):
            poses = self.refined(poses, effort)
            found = self.scored(poses[within_ranges(self.mesh, self.camera, poses) & apart_from(poses, taken)], number)
            self.found[number].append(found)
            if number < LAST:
                poses = shortlist(found, counts[number], per_position)
        return found
