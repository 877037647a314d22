"""Find the best view for each of the few surviving hypotheses, and compare it with the frame in full detail."""

import cmath
import math

import numpy as np

from fasteig.core.backends import Backend
from fasteig.detection import parameters as p
from fasteig.detection.schedule import Schedule
from fasteig.detection.templates.band import Band
from fasteig.kernels.layout import SEARCH, STAY
from fasteig.kernels.records import Table

from .s4_refinement import Hypothesis, Refiner, hypotheses_of

ROWS_PER_TASK = 16


def meetings_of(hypotheses: list[Hypothesis], backend: Backend, shrink: float = 1) -> list[tuple[int, ...]]:
    """For each, the numbers of those whose discs meet its own, itself included. Unless shrunk, a disc holds it."""
    if len(hypotheses) < 2:
        return [(0,)] * len(hypotheses)
    numbers: list[float] = []
    for hypothesis in hypotheses:
        (x, y, scale, _), geometry = hypothesis.state, hypothesis.band.geometry
        step = 1 << geometry.level
        numbers += (x + 0.5) * step, (y + 0.5) * step, geometry.radius * scale * shrink * step
    discs = np.array(numbers).reshape(-1, 3)
    return backend.overlaps.meetings(discs, discs)


def is_duplicate(first: Hypothesis, second: Hypothesis) -> bool:
    """Whether they put one model in the same position, at the same scale and angle."""
    if (
        first.band.model is not second.band.model
        or first.band.appearances[0].negative != second.band.appearances[0].negative
    ):
        return False
    a, b = first.placement, second.placement
    size = first.band.geometry.size * first.state[2] * 2**first.band.geometry.level
    return (
        math.hypot(a.x - b.x, a.y - b.y) < p.SAME_POSITION * size
        and 1 / p.SAME_SCALE < a.scale / b.scale < p.SAME_SCALE
        and abs(math.remainder(a.radians - b.radians, math.tau)) < p.SAME_POSITION * 2
    )


def _cells_to_frame(hypothesis: Hypothesis) -> tuple[complex, complex]:
    """The cell x + iy of its support lies in the frame at the second plus the first times that."""
    grid, (x, y, scale, radians) = hypothesis.band.working.grid, hypothesis.placement
    step = cmath.rect(4 * scale / hypothesis.band.geometry.nominal * 2**grid.level, -radians)
    return step, complex(x, y) + step * (grid.corner - (2.5 + 2.5j)) / 4


def overlap(hypothesis: Hypothesis, others: list[Hypothesis], backend: Backend) -> tuple[float, ...]:
    """OVERLAP_FEATURES: how much of its support `others` share, and cover; and how much of the rest they may hide."""
    (step, start), theirs = _cells_to_frame(hypothesis), []
    for other, (other_step, other_start) in zip(others, map(_cells_to_frame, others)):
        theirs.append((other.table.supports[other.row], step / other_step, (start - other_start) / other_step))
    return backend.overlaps.shared_support(hypothesis.table.supports[hypothesis.row], theirs)


def verify(refine: Refiner, band: Band, table: Table, rows: list[int], effort: int) -> Table:
    """`effort` is STAY, CLIMB or SEARCH."""
    codes = refine.features.edges(band.geometry.level, band.geometry.pool)[0] if effort == SEARCH else None
    kernel = refine.frame.backend.viewpoint.verify
    return kernel(band.bound, refine.frame, refine.light, refine.networks, codes, table, rows, effort)


def _is_explained(hypothesis: Hypothesis, stronger: list[Hypothesis], backend: Backend) -> bool:
    """Whether it is a duplicate, or is doubtful and rests on the edges of far stronger ones."""
    if any(is_duplicate(hypothesis, other) for other in stronger):
        return True
    if (logit := hypothesis.logit) > p.DOUBTFUL:
        return False
    leaders = [other for other in stronger if other.logit > logit + p.EXPLAINING_LEAD]
    return bool(leaders) and overlap(hypothesis, leaders, backend)[0] > p.RIVAL_SUPPORT


def _distinct(hypotheses: list[Hypothesis], backend: Backend) -> list[Hypothesis]:
    """Strongest first, without those that stronger ones explain."""
    ranked, kept = sorted(hypotheses, key=lambda hypothesis: -hypothesis.logit), dict[int, Hypothesis]()
    for number, near in enumerate(meetings_of(ranked, backend, p.INNER_DISC)):
        if len(near) == 1 or not _is_explained(ranked[number], [kept[n] for n in near if n in kept], backend):
            kept[number] = ranked[number]
    return list(kept.values())


def verify_distinct(hypotheses: list[Hypothesis], refine: Refiner, schedule: Schedule) -> list[Hypothesis]:
    """When time is short, the strongest few are still verified, in the views that they have."""
    tasks: list[list[Hypothesis]] = []
    growing: dict[int, list[Hypothesis]] = {}
    most = ROWS_PER_TASK if schedule.deadline == math.inf else 1
    for hypothesis in _distinct(hypotheses, refine.frame.backend):
        if not 0 < len(growing.get(key := id(hypothesis.table), ())) < most:
            tasks.append([])
            growing[key] = tasks[-1]
        growing[key].append(hypothesis)

    def run(task: list[Hypothesis]) -> list[Hypothesis]:
        band, effort = task[0].band, STAY if schedule.late() else SEARCH
        return hypotheses_of(band, verify(refine, band, task[0].table, [each.row for each in task], effort))

    return [hypothesis for done in schedule.map(run, tasks, 1) for hypothesis in done]
