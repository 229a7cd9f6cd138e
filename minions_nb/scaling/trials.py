"""One trial of a tuning: run a setting, and grade how well it holds the wait."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.arrays import Floats
from ..basics.fields import argument
from .pipeline import Limits, Stage
from .policies.base import Policy
from .workload import Summary, Workload, p95


class Goal(NamedTuple):
    """What a setting must do to hold. It is the same for every policy."""

    wait_seconds: float
    spare: float  # the share of the wait and of the reversals to keep in hand
    reversals_per_hour: float

    @classmethod
    def read(cls, p95_wait_seconds: object, margin: object, max_reversals_per_hour: object) -> Self:
        reversals = math.inf
        if max_reversals_per_hour not in (None, math.inf):
            reversals = argument("max_reversals_per_hour", max_reversals_per_hour, units.NUMBER)
        wait_seconds = argument("p95_wait_seconds", p95_wait_seconds, units.DURATION)
        return cls(wait_seconds, argument("margin", margin, units.FRACTION, most=0.9), reversals)

    @property
    def words(self) -> str:
        return f"a p95 wait of {human.duration(self.wait_seconds)}"

    def fault(self, totals: Summary) -> str | None:
        """Why a run does not hold, in words that follow "it", or None if it does."""
        if totals.limit_breaches:
            return f"exceeds a limit in {human.plural(totals.limit_breaches, 'decision')}"
        if totals.backlog_grows:
            return "does not keep up with the load"
        if totals.p95_wait_seconds > self.wait_seconds:
            show = human.durations_beside(self.wait_seconds, totals.p95_wait_seconds)
            return f"waits {show(totals.p95_wait_seconds)}"
        if totals.reversals_per_hour > self.reversals_per_hour:
            turns, most = human.number(totals.reversals_per_hour), human.number(self.reversals_per_hour)
            return f"reverses {turns} times an hour, where max_reversals_per_hour is {most}"
        return None

    def strain(self, wait_seconds: float, reversals_per_hour: float) -> float:
        """How far a run is from keeping the margin, on a log scale: 0 if it keeps it."""
        # The small additions keep a limit of zero from dividing by it.
        late = (wait_seconds + 0.1) / ((1 - self.spare) * self.wait_seconds + 0.1)
        restless = (reversals_per_hour + 0.1) / ((1 - self.spare) * self.reversals_per_hour + 0.1)
        return 2 * math.log(max(1, late)) + math.log(max(1, restless))


class Grade(IntEnum):
    """From best to worst."""

    HOLDS = 0
    NO_MARGIN = 1  # holds on the load as it is, but not with the margin
    MISSES = 2
    BREACHES = 3  # exceeds a limit


class Trial(NamedTuple):
    grade: Grade
    strain: float
    summary: Summary
    stressed_seconds: float = math.nan  # the worst p95 wait in either half of the load or of its twins

    @property
    def score(self) -> float:
        """Lower is better within a grade: the strain, with the cost or the mean wait to break ties."""
        if self.grade == Grade.HOLDS:
            return self.summary.replica_hours
        totals = self.summary
        return self.strain + 1e-9 * (
            totals.replica_hours if self.grade < Grade.MISSES else totals.mean_wait_seconds
        )

    @property
    def promise(self) -> float:
        """Lower is better, across grades: a cheap setting that nearly holds is worth searching around."""
        totals = self.summary
        if totals.limit_breaches or totals.backlog_grows:
            return math.inf
        return (
            math.log(totals.idle_replica_hours + 0.005 * totals.least_replica_hours + 1e-9) + 2 * self.strain
        )


class Judge:
    """Grades settings on one load. To hold, one must keep a share of the wait and the reversals in hand."""

    def __init__(
        self, load: "pd.Series[float]", stages: Stage | Iterable[Stage], limits: Limits | None, goal: Goal
    ) -> None:
        self.workload, self.goal = Workload(load, stages, limits), goal
        chain = self.workload.stages
        # Backwards, the traffic would meet the wrong hours of any schedule.
        backwards = load if any(stage.presence for stage in chain) else load.iloc[::-1].set_axis(load.index)
        # The odd delays move the load's bursts against the ticks.
        self._heavier_twins = [
            Workload(load, chain, limits, scale=1 + goal.spare, delay_seconds=13),
            Workload(backwards, chain, limits, scale=1 + goal.spare, delay_seconds=7),
        ]

    def trial(self, policy: Policy) -> Trial:
        goal = self.goal
        summary, waits_seconds, _ = self.workload.outcome(policy)
        if goal.fault(summary):
            grade = Grade.BREACHES if summary.limit_breaches else Grade.MISSES
            strain = goal.strain((1 + goal.spare) * summary.p95_wait_seconds, summary.reversals_per_hour)
            return Trial(grade, strain, summary)
        allowed_seconds = (1 - goal.spare) * goal.wait_seconds
        stressed_seconds = _worse_half(waits_seconds)
        for twin in self._heavier_twins:
            if stressed_seconds <= allowed_seconds:
                stressed_seconds = max(stressed_seconds, _worse_half(twin.outcome(policy).waits_seconds))
        strain = goal.strain(stressed_seconds, summary.reversals_per_hour)
        return Trial(Grade.NO_MARGIN if strain else Grade.HOLDS, strain, summary, stressed_seconds)


def _worse_half(waits_seconds: Floats) -> float:
    return max(map(p95, np.array_split(waits_seconds, 2)))
