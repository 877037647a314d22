import cmath
import math

import numpy as np

from fasteig.kernels import layout as at
from fasteig.kernels.records import Frame, Networks, Table, Templates
from fasteig.kernels.tuning import Views as K

from .cells import Matcher
from .compare import Sample
from .hypotheses import examine, examine_view, halved, stacked


def _view(trial: Table) -> int:
    return int(trial.fits[at.VIEW])


def _merit(trial: Table) -> float:
    return trial.fits[at.FIT + at.MERIT]


class _ViewSearch:
    """The views tried at one position, each a row of a table, and the `best` of them."""

    def __init__(
        self, templates: Templates, frame: Frame, light: np.ndarray, networks: Networks, table: Table, row: int
    ) -> None:
        self.templates, self.frame, self.given = templates, frame, (templates, frame, light, networks)
        self.best = Table(*(column[row].copy() for column in table))
        self.tried, self.expanded = {_view(self.best): self.best}, set[int]()

    def links(self, trial: Table) -> list[int]:
        return self.templates.lattice.links[_view(trial)].tolist()

    def link_merits(self) -> list[float]:
        return [_merit(self.tried[view]) if view in self.tried else -math.inf for view in self.links(self.best)]

    def attempt(self, start: list[float], rounds: int) -> None:
        if len(self.tried) < K.most_trials and start[0] not in self.tried:
            context = self.best.features[None, at.APPEARANCE : at.WORKING]
            trial = Table(*(column[0] for column in examine(*self.given, np.array([start]), context, rounds)))
            self.tried[_view(trial)], self.best = trial, max(self.best, trial, key=_merit)

    def hill_climb(self, tolerance: float) -> None:
        for _ in range(K.most_steps):
            start = max((h for view, h in self.tried.items() if view not in self.expanded), key=_merit, default=None)
            hopeful = self.best.fits[at.FIT + at.LOGIT] > K.hopeless
            if start is None or _merit(start) < _merit(self.best) - tolerance * hopeful:
                break
            self.expanded.add(_view(start))
            x, y, scale, radians = start.fits[at.FIT :][:4]
            for view, drift in zip(self.links(start), self.templates.graph.drifts[_view(start)]):
                if view >= 0:
                    shift = complex(*drift) * scale * cmath.exp(-1j * radians)
                    self.attempt([view, x - shift.real, y - shift.imag, scale, radians], 1)

    def rivals(self, among: int | None, any_outline: bool) -> list[int]:
        own, others = self.templates.graph.silhouettes[_view(self.best)], self.templates.graph.silhouettes[:among]
        shared, either = (np.bitwise_count(bits).sum(axis=1) for bits in (own & others, own | others))
        views = np.flatnonzero(any_outline | (shared > K.same_outline * either)).tolist()
        step = max(math.ceil(len(views) / (K.spread_views if any_outline else K.most_lookalikes)), 1)
        return [view for view in views[::step] if view not in self.tried]

    def try_by_edges(self, views: list[int], matcher: Matcher) -> None:
        lattice, (x, y, scale, radians) = self.templates.lattice, self.best.fits[at.FIT :][:4]
        _, size, turn = np.unravel_index(lattice.nearest(0, scale, radians), lattice.shape)
        sizes = np.arange(len(lattice.sizes))[max(size - 1, 0) : size + 2]
        rows = np.ravel_multi_index((np.array([_view(self.best), *views])[:, None], sizes, turn), lattice.shape)
        own = max(found.score for found in matcher.match_rows(round(x), round(y), rows[0], len(sizes)))
        others = matcher.match_rows(round(x), round(y), rows[1:].ravel(), K.edge_descents)
        best = [max(others[n:][: len(sizes)], key=lambda found: found.score) for n in range(0, len(others), len(sizes))]
        for found in sorted(best, key=lambda found: -found.score)[: K.rivals_by_edges]:
            if found.score > K.close_enough * own:
                self.attempt(lattice.starts(np.array([found[1:]]))[0].tolist(), K.rounds)

    def try_by_likeness(self, views: list[int]) -> None:
        grid, fit = self.templates.working.grid, self.best.fits[at.FIT :]
        state = halved(fit[:4], grid.level - self.templates.level)
        sample = Sample(self.frame.packed(grid.level), state, grid, self.templates.colour)
        own, *others = sample.likenesses(grid.views, [_view(self.best), *views], fit[at.LIGHT + at.LIGHT_CONTRAST])
        for likeness, view in sorted(zip(others, views), key=lambda pair: -pair[0])[: K.rivals_by_likeness]:
            if likeness > K.alike_enough * own:
                self.attempt([view, *fit[:4]], K.rounds)

    def search(self, codes: np.ndarray | None, effort: int) -> "_ViewSearch":
        if effort != at.STAY:
            self.hill_climb(K.plateau if effort == at.SEARCH else 0)
        if effort == at.SEARCH and codes is not None and self.best.fits[at.FIT + at.LOGIT] > K.hopeless:
            sure = self.best.fits[at.FIT + at.LOGIT] > K.sure
            distinct = sure and any(-math.inf < merit < _merit(self.best) - K.distinct for merit in self.link_merits())
            for by_edges in (False,) if distinct else (True, False):
                first = self.best
                if by_edges and (views := self.rivals(self.templates.graph.own, not sure)):
                    self.try_by_edges(views, Matcher(self.templates, self.frame, codes))
                elif not by_edges and (views := self.rivals(None, False)):
                    self.try_by_likeness(views)
                if self.best is not first:
                    self.hill_climb(K.plateau)
        return self

    def compare_in_detail(self) -> Table:
        chosen, most = [self.best], K.rivals_in_detail * (self.best.fits[at.FIT + at.LOGIT] > K.doubtful)
        for other in sorted(self.tried.values(), key=_merit, reverse=True):
            apart = all(_view(other) not in (_view(trial), *self.links(trial)) for trial in chosen)
            if apart and _merit(other) > _merit(self.best) - K.tie and len(chosen) <= most:
                chosen.append(other)
        for trial in chosen:
            fit = examine_view(*self.given, True, _view(trial), trial.fits[at.FIT :][:4], trial.features, K.rounds)[0]
            trial.fits[at.DETAIL_FIT : at.LINK_MERITS] = fit
        self.best = max(chosen, key=lambda trial: K.working_say * _merit(trial) + trial.fits[at.DETAIL_FIT + at.MERIT])
        self.best.fits[at.LINK_MERITS :] = self.link_merits()
        return self.best


def tried_views(
    bound: Templates,
    frame: Frame,
    frame_light: np.ndarray,
    networks: Networks,
    codes: np.ndarray,
    table: Table,
    row: int,
) -> Table:
    return stacked(_ViewSearch(bound, frame, frame_light, networks, table, row).search(codes, at.SEARCH).tried.values())


def verify(
    bound: Templates,
    frame: Frame,
    frame_light: np.ndarray,
    networks: Networks,
    codes: np.ndarray | None,
    table: Table,
    chosen: list[int],
    effort: int,
) -> Table:
    searches = (_ViewSearch(bound, frame, frame_light, networks, table, row) for row in chosen)
    return stacked(each.search(codes, effort).compare_in_detail() for each in searches)
