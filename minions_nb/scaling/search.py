"""Which settings `tune` tries next, and what it keeps of those that it has tried."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_type_hints

import numpy as np
import pandas as pd

from ..basics.errors import InputError, refuse, unknown
from .pipeline import Stage
from .policies.base import Policy
from .policies.readings import Floats
from .trials import Grade, Trial
from .workload import Summary

_BATCH = 32  # fixed, so that the search is the same on any executor
_PARENTS = 8  # the best trials, around which the next ones are drawn
_RESULT_TYPES = get_type_hints(Summary) | {"stressed_p95_wait_seconds": float}


class _Axis(NamedTuple):
    """A field that is searched, and its range."""

    name: str
    low: float
    high: float
    whole: bool

    def at(self, share: float) -> float:
        """The value at this share of the range, on a log scale where the range allows one."""
        value = self.low * (self.high / self.low) ** share if self.low > 0 else self.high * share
        return round(value) if self.whole else float(f"{value:.3g}")


class Candidate(NamedTuple):
    point: list[float]  # in the unit cube
    values: list[float]  # the same, as a value for each axis
    policy: Policy


class Search:
    """A Latin hypercube at first; then steps around the best points, shrinking as the search goes on."""

    def __init__(
        self,
        policy_class: type[Policy],
        stages: list[Stage],
        fixed: Mapping[str, object],
        trials: int,
        seed: int,
    ) -> None:
        fields = policy_class.fields
        self._policy_class, self._fixed, self._trials = policy_class, dict(fixed), trials
        refuse([f"fixed: {unknown(name, fields)}" for name in self._fixed if name not in fields])
        self._axes = [
            _Axis(name, *policy_class.search_span(field, stages), whole=bool(field.kind and field.kind.whole))
            for name, field in fields.items()
            if field.span and name not in self._fixed
        ]
        if not self._axes:
            raise InputError(f"{policy_class.__name__} has no field with a span left to search")
        self._rng = np.random.default_rng(seed)
        self._parents: list[tuple[Candidate, Trial]] = []  # best first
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
        names = [axis.name for axis in self._axes]
        for done in range(0, self._trials, _BATCH):
            batch: dict[Policy, Candidate] = {}
            for point in self._next_points(done / self._trials)[: self._trials - done].tolist():
                values = [axis.at(share) for axis, share in zip(self._axes, point, strict=True)]
                if not (self._tried[: self.count] == values).all(axis=1).any():
                    policy = self._policy_class(**dict(zip(names, values, strict=True)), **self._fixed)
                    batch[policy] = Candidate(point, values, policy)
            yield list(batch.values())

    def record(self, candidate: Candidate, trial: Trial) -> None:
        self._parents = sorted([*self._parents, (candidate, trial)], key=_rank)[:_PARENTS]
        self._tried[self.count] = candidate.values
        self._results[self.count] = *trial.summary, trial.stressed_seconds
        self._grades[self.count], self._scores[self.count] = trial.grade, trial.score
        self.count += 1

    def table(self) -> pd.DataFrame:
        """A row per trial, best first."""
        order = np.lexsort((self._scores[: self.count], self._grades[: self.count]))
        types = {axis.name: int if axis.whole else float for axis in self._axes} | _RESULT_TYPES
        columns = [*self._tried.T, *self._results.T]
        named = {name: column[order].astype(types[name]) for name, column in zip(types, columns, strict=True)}
        return pd.DataFrame(named | {"holds": self._grades[order] == Grade.HOLDS}, copy=False)

    def _next_points(self, progress: float) -> Floats:
        rng, size = self._rng, len(self._axes)
        if progress < 0.25 or not self._parents:
            strata = rng.permuted(np.tile(np.arange(_BATCH), (size, 1)), axis=1).T
            return np.asarray((strata + rng.random((_BATCH, size))) / _BATCH)
        points = np.array([candidate.point for candidate, _ in self._parents])
        parents = points[rng.integers(len(points), size=_BATCH)]
        steps = rng.normal(0, 0.03 + 0.25 * (1 - progress) ** 2, (_BATCH, size))
        return np.asarray(parents + steps).clip(0, 1)


def _rank(parent: tuple[Candidate, Trial]) -> tuple[Grade, float]:
    _, trial = parent
    return trial.grade, trial.score
