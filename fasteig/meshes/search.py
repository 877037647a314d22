"""The search for meshes: templates propose poses, passes refine and score them, and the best start again nearby."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from fasteig.core.backends import Backend
from fasteig.core.cache import cached_property
from fasteig.core.pyramid import Pyramid
from fasteig.core.threads import one_blas_thread, parallel_map
from fasteig.detection.method import Account, Manifold
from fasteig.detection.parameters import UNVERIFIED
from fasteig.detection.request import Target
from fasteig.detection.schedule import Schedule
from fasteig.detection.stages.s1_features import Features
from fasteig.detection.weights import probability
from fasteig.objects.match import Match
from fasteig.objects.model import ObjectModel

from . import parameters as p
from .camera import Camera
from .model import MeshModel
from .objects import Posed, distinct, objects_of, posed_of
from .proposals import Evidence, Proposer, levels_of
from .refinement import LAST, PoseRefiner, PoseWeights, apart_from, shipped_pose_weights
from .results import PosedMesh
from .rotations import rotation_about
from .templates import Prepared, prepare

# Of a symmetric part's equal poses, that nearest to this is reported. No usual pose lies halfway between two.
REFERENCE = rotation_about(np.array([2.0, 0.31, -0.23]))


class Record(NamedTuple):
    """What a match keeps of its search, so that it can be followed into the next frame."""

    pose: np.ndarray
    posterior: np.ndarray
    clutter: float
    colour: bool


def neighbours_of(pose: np.ndarray, model: MeshModel) -> np.ndarray:
    """The pose tilted, nearer and further, and under the turns that nearly leave the mesh as it is."""
    rotation, centre, symmetry = pose[:, :3], pose[:, 3], model.symmetry
    around = np.exp(1j * math.tau * np.arange(p.TILTS) / p.TILTS) * math.radians(p.TILT)
    axes = np.cross(centre / np.linalg.norm(centre), np.column_stack([around.real, around.imag, 0 * around.real]))
    rotations = np.concatenate([rotation_about(axes) @ rotation, rotation @ symmetry.near])
    moved = [np.column_stack([rotation, centre * factor]) for factor in (p.GROWTH, 1 / p.GROWTH)]
    return np.array(moved + [symmetry.turned(pose, each) for each in rotations])


class MeshSearch:
    default_score = 0.5

    def __init__(self, targets: list[Target], camera: Camera, backend: Backend, threads: int) -> None:
        self.camera, focal = camera, math.sqrt(np.linalg.det(camera.matrix))

        def build(target: Target) -> Prepared:
            model = cast(MeshModel, target.model)
            model.symmetry  # noqa: B018 - now, and not with the first detection
            return prepare(model, target, focal, backend)

        with one_blas_thread():
            self._for_colour = parallel_map(build, targets, threads)

    @cached_property
    def weights(self) -> PoseWeights:
        """Read on first use, so that the fit can set others before there is a table."""
        return shipped_pose_weights()

    @cached_property
    def _for_grey(self) -> list[Prepared]:
        return [mesh.for_grey_frames() for mesh in self._for_colour]

    def meshes(self, colour_frame: bool) -> list[Prepared]:
        return self._for_colour if colour_frame else self._for_grey

    def _mesh(self, model: ObjectModel, colour_frame: bool) -> Prepared:
        return next(mesh for mesh in self.meshes(colour_frame) if mesh.model is model)

    def prepare(self, colour_frame: bool) -> None:
        self.meshes(colour_frame)

    def _check(self, frame: Pyramid) -> None:
        if self.camera.size not in (None, frame.whole_size):
            sizes = ("{}x{}".format(*size) for size in (frame.whole_size, self.camera.size))
            raise ValueError("the frame is {} pixels, but the camera was calibrated at {}".format(*sizes))

    def _evidence(self, frame: Pyramid) -> Evidence:
        self._check(frame)
        white = min(mesh.white for mesh in self.meshes(frame.colour))
        return Evidence(Features(frame, min(2, levels_of(frame) - 1), white).exposed, frame.origin)

    def _examine(self, mesh: Prepared, evidence: Evidence, schedule: Schedule) -> PoseRefiner:
        proposer = Proposer(mesh, evidence, self.camera, schedule)
        refiner = PoseRefiner(mesh, evidence.frame, evidence.origin, self.camera, proposer.posterior, self.weights)
        leaders = self._gather(proposer, refiner, schedule)
        sure = [posed for posed in leaders if posed.confidence > 0]
        contenders = [posed for posed in leaders[: p.RESTARTED] if posed.logit > leaders[0].logit - p.CONTENDING]
        for posed in max(sure, contenders, key=len):
            if not schedule.late():
                self._restart(posed, proposer, refiner)
        return refiner

    def _gather(self, proposer: Proposer, refiner: PoseRefiner, schedule: Schedule) -> list[Posed]:
        """The promising objects. A few can fill the last pass, so it is run again for as long as it finds more."""
        waiting, batch = proposer.everywhere(), p.CANDIDATES[refiner.mesh.contours.painted]
        starts, waiting = proposer.poses(waiting.take(slice(batch))), waiting.take(slice(batch, None))
        taken = list[np.ndarray]()
        while True:
            refiner.run(starts, p.SHORTLISTS, p.PER_POSITION, taken)
            leaders, before = list(distinct(objects_of(refiner, p.PROMISING))), len(taken)
            taken = [posed.pose for posed in leaders if posed.confidence > 0]
            rough = refiner.found[0][-1]
            starts = rough.poses[(rough.logits > p.LEFT_OVER) & apart_from(rough.poses, taken)]
            if len(taken) >= before + p.CROWD:
                more, waiting = proposer.poses(waiting.take(slice(batch))), waiting.take(slice(batch, None))
                starts = np.concatenate([starts, more[apart_from(more, taken)]])
            if len(taken) <= before or not len(starts) or schedule.late():
                return leaders

    def _restart(self, posed: Posed, proposer: Proposer, refiner: PoseRefiner) -> None:
        """From its neighbours and the views that match at its position; then from the neighbours of a better pose."""
        pose, effort = posed.pose, p.THOROUGH if posed.confidence > p.PLAUSIBLE else p.BRIEF
        rivals = proposer.around(self.camera.project(pose[:, 3]), self.camera.matrix[0, 0] / pose[2, 3])
        starts = np.concatenate(
            [proposer.poses(rivals.take(slice(effort.rivals))), neighbours_of(pose, refiner.mesh.model)]
        )
        found = refiner.run(starts, effort.shortlists)
        if len(found.poses) and found.logits.max() > posed.logit + p.PROGRESS:
            refiner.run(neighbours_of(found.poses[found.logits.argmax()], refiner.mesh.model), effort.shortlists)

    def examine(self, frame: Pyramid, schedule: Schedule) -> list[PoseRefiner]:
        """For each mesh, all that each pass found."""
        evidence = self._evidence(frame)
        with one_blas_thread():
            return schedule.map(lambda mesh: self._examine(mesh, evidence, schedule), self.meshes(frame.colour), 0.8)

    def _match(self, posed: Posed, frame: Pyramid) -> Match:
        refiner, mesh = posed.refiner, posed.refiner.mesh
        pose = refiner.refined(posed.pose[None], p.POLISH)[0]
        shown = PosedMesh(mesh.model, self.camera, mesh.model.symmetry.nearest(pose, REFERENCE), posed.gains.tolist())
        record = Record(pose, refiner.posterior, refiner.clutter, mesh.colour)
        return Match(shown, shown.placement(frame.origin), _score(posed), None, 1.0, record)

    def search(
        self, frame: Pyramid, scores: Mapping[str, float], wanted: int | None, schedule: Schedule
    ) -> Iterator[Match]:
        least = min(scores[mesh.model.name] for mesh in self._for_colour)
        for posed in distinct(
            heapq.merge(*map(objects_of, self.examine(frame, schedule)), key=lambda h: -h.confidence)
        ):
            if _score(posed) < least:
                return
            if _score(posed) >= scores[posed.refiner.mesh.model.name]:
                yield self._match(posed, frame)

    def follow(
        self, frame: Pyramid, last: Sequence[Match], expected: Sequence[complex], scores: Mapping[str, float]
    ) -> list[Match]:
        """Each is refined from its last pose, moved across the image to where it is expected."""
        self._check(frame)
        matches, focal = [], self.camera.matrix.diagonal()[:2]
        for match, at in zip(last, expected):
            pose, posterior, clutter, colour = cast(Record, match.source)
            mesh, shift, pose = self._mesh(match.appearance.model, colour), at + complex(*frame.origin), pose.copy()
            pose[:2, 3] += (np.array([shift.real, shift.imag]) - match.placement[:2]) / focal * pose[2, 3]
            window = _window(frame, at, p.TRACKING_MARGIN * focal.max() / max(pose[2, 3], p.NEAREST_CENTRE))
            refiner, poses = PoseRefiner(mesh, window, window.origin, self.camera, posterior, self.weights), pose[None]
            refiner.clutter = clutter
            for effort in p.TRACKING:
                poses = refiner.refined(poses, effort)
            found = refiner.scored(poses, LAST)
            matches.append(self._match(posed_of(refiner, found, 0, float(found.logits[0])), frame))
        return [match for match in matches if match.score >= scores[match.appearance.model.name]]

    def maps(self, frame: Pyramid, model: ObjectModel) -> dict[str, np.ndarray]:
        return Proposer(self._mesh(model, frame.colour), self._evidence(frame), self.camera, Schedule()).maps()

    def manifold(self, model: ObjectModel) -> Manifold:
        raise ValueError(f"{model.name!r} is a mesh, which has no eigenspace; fasteig.plot.maps shows its search")

    def account(self, frame: Pyramid, model: ObjectModel, position: tuple[int, int] | None) -> Account:
        raise ValueError(
            f"{model.name!r} is a mesh, whose pose no quadtree decides; fasteig.plot.maps shows its search"
        )


def _score(posed: Posed) -> float:
    return UNVERIFIED + (1 - UNVERIFIED) * probability(posed.confidence)


def _window(frame: Pyramid, at: complex, reach: float) -> Pyramid:
    """The part of the frame around a pixel, moved inside if need be."""
    spans, side = [], 2 * max(math.ceil(reach), p.LEAST_REACH)
    for centre, size in ((at.imag, frame.height), (at.real, frame.width)):
        start = max(min(int(centre) - side // 2, size - side), 0)
        spans.append(slice(start, start + side))
    return frame.part(*spans)
