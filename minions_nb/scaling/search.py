"""Which settings `tune` tries next, and what it keeps of those that it has tried."""

from collections.abc import Iterator
from typing import NamedTuple, get_type_hints

import numpy as np
import pandas as pd

from ..basics import units
from ..basics.arrays import Floats
from ..basics.fields import argument
from .policies.base import Policy
from .spaces import Space
from .trials import Grade, Trial
from .workload import Summary

_BATCH = 32  # fixed, so that the search is the same on any executor
_PARENTS = 4  # the next trials are drawn around this many of the best, and as many of the most promising
_RESULT_TYPES = get_type_hints(Summary) | {"stressed_p95_wait_seconds": float}


class Candidate(NamedTuple):
    point: list[float]  # in the unit cube
    values: list[float]  # the same, as a value for each axis
    policy: Policy


class Search:
    """A Latin hypercube at first; then steps around the best points, shrinking as the search goes on."""

    def __init__(self, space: Space, trials: int, seed: int) -> None:
        self.trials = trials = argument("trials", trials, units.COUNT, positive=True, most=100_000)
        self._space, self._axes = space, space.axes
        self._rng = np.random.default_rng(argument("seed", seed, units.COUNT))
        self._parents: list[tuple[Candidate, Trial]] = []  # best first
        self._promising: list[tuple[Candidate, Trial]] = []
        # Of all other trials only numbers are kept, so that a long search takes little memory.
        self._tried = np.empty((trials, len(self._axes)))
        self._results = np.empty((trials, len(_RESULT_TYPES)))
        self._grades, self._scores = np.empty(trials), np.empty(trials)
        self.count = 0

    @property
    def best(self) -> tuple[Candidate, Trial]:
        return self._parents[0]

    def batches(self) -> Iterator[list[Candidate]]:
        """Settings not yet tried. Record each batch's trials before asking for the next."""
        for done in range(0, self.trials, _BATCH):
            batch: dict[Policy, Candidate] = {}
            for point in self._next_points(done / self.trials)[: self.trials - done].tolist():
                values, tried = self._space.values(point), self._tried[: self.count]
                if not ((tried == values) | (np.isnan(tried) & np.isnan(values))).all(axis=1).any():
                    policy = self._space.policy(values)
                    batch[policy] = Candidate(point, values, policy)
            yield list(batch.values())

    def record(self, candidate: Candidate, trial: Trial) -> None:
        self._parents = sorted([*self._parents, (candidate, trial)], key=_rank)[:_PARENTS]
        self._promising = sorted([*self._promising, (candidate, trial)], key=_promise)[:_PARENTS]
        self._tried[self.count] = candidate.values
        self._results[self.count] = *trial.summary, trial.stressed_seconds
        self._grades[self.count], self._scores[self.count] = trial.grade, trial.score
        self.count += 1

    def table(self) -> pd.DataFrame:
        """A row per trial, best first."""
        order = np.lexsort((self._scores[: self.count], self._grades[: self.count]))
        types = {axis.column: int if axis.whole else float for axis in self._axes} | _RESULT_TYPES
        columns = [*self._tried.T, *self._results.T]
        named = {name: column[order].astype(types[name]) for name, column in zip(types, columns, strict=True)}
        return pd.DataFrame(named | {"holds": self._grades[order] == Grade.HOLDS}, copy=False)

    def _next_points(self, progress: float) -> Floats:
        rng, size, groups = self._rng, self._space.size, self._space.groups
        by_stage = len(set(groups)) < size
        if progress < 0.25 or not self._parents:
            strata = rng.permuted(np.tile(np.arange(_BATCH), (size, 1)), axis=1).T
            points = np.asarray((strata + rng.random((_BATCH, size))) / _BATCH)
            # Stages begin alike: drawn apart, nearly every setting would starve one of them.
            return points[:, [groups.index(group) for group in groups]]
        points = np.array([candidate.point for candidate, _ in self._parents + self._promising])
        parents = points[rng.integers(len(points), size=_BATCH)]
        steps = rng.normal(0, 0.03 + 0.25 * (1 - progress) ** 2, (_BATCH, size))
        if by_stage:
            # A step on every axis at once seldom suits every stage, so most move one axis of the best.
            one = np.arange(_BATCH) % 4 > 0
            lengths = rng.choice([-1, 1], _BATCH) * 0.4 * 0.02 ** rng.random(_BATCH)
            steps[one] = (np.eye(size)[rng.integers(size, size=_BATCH)] * lengths[:, None])[one]
            parents[one] = self._merged(points)
            # Random steps may never land on the very next count.
            for row, point in enumerate(self._space.one_fewer(self.best[0].point)[: _BATCH // 2]):
                parents[row], steps[row] = point, 0
        return np.asarray(parents + steps).clip(0, 1)

    def _merged(self, points: Floats) -> Floats:
        """Copies of the best point, each with some axes borrowed from a runner-up."""
        count = _BATCH - _BATCH // 4
        others = points[self._rng.integers(len(points), size=count)]
        return np.where(self._rng.random(others.shape) < 0.25, others, points[0])


def _rank(parent: tuple[Candidate, Trial]) -> tuple[Grade, float]:
    _, trial = parent
    return trial.grade, trial.score


def _promise(parent: tuple[Candidate, Trial]) -> float:
    _, trial = parent
    return trial.promise
