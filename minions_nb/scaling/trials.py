"""One trial of a tuning: run a setting, and grade how well it holds the wait."""

import math
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.fields import argument
from .policies.base import Policy
from .policies.readings import Floats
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

    def fault(self, totals: Summary) -> str | None:
        """Why a run does not hold, in words that follow "it", or None if it does."""
        if totals.limit_breaches:
            return f"exceeds a limit in {human.plural(totals.limit_breaches, 'decision')}"
        if totals.backlog_grows:
            return "has a backlog that keeps growing"
        if totals.p95_wait_seconds > self.wait_seconds:
            return f"waits {human.duration(totals.p95_wait_seconds)}"
        if totals.reversals_per_hour > self.reversals_per_hour:
            turns, most = human.number(totals.reversals_per_hour), human.number(self.reversals_per_hour)
            return f"reverses {turns} times an hour, where max_reversals_per_hour is {most}"
        return None

    def strain(self, wait_seconds: float, reversals_per_hour: float) -> float:
        """The wait over its limit, plus any excess of reversals. Lower is nearer to holding."""
        excess = max(0.0, reversals_per_hour - (1 - self.spare) * self.reversals_per_hour)
        allowed_seconds = (1 - self.spare) * self.wait_seconds
        return max(wait_seconds, allowed_seconds) / (self.wait_seconds or 1) + excess / (
            self.reversals_per_hour or 1
        )


class Grade(IntEnum):
    """From best to worst."""

    HOLDS = 0
    NO_MARGIN = 1  # holds on the load as it is, but not with the margin
    MISSES = 2
    BREACHES = 3  # exceeds a limit


class Trial(NamedTuple):
    grade: Grade
    score: float  # lower is better within a grade: replica-hours where it holds, and otherwise the strain
    summary: Summary
    stressed_seconds: float = math.nan  # the worst p95 wait in either half of the load or of its twins


def heavier_twins(load: "pd.Series[float]", workload: Workload, spare: float) -> list[Workload]:
    """The load made heavier, forwards and backwards. The odd delays move its bursts against the ticks."""
    # Backwards, the traffic would meet the wrong hours of any schedule.
    scheduled = any(stage.presence for stage in workload.stages)
    backwards = load if scheduled else load.iloc[::-1].set_axis(load.index)
    return [
        Workload(load, workload.stages, workload.limits, scale=1 + spare, delay_seconds=13),
        Workload(backwards, workload.stages, workload.limits, scale=1 + spare, delay_seconds=7),
    ]


def run_trial(workload: Workload, twins: list[Workload], goal: Goal, policy: Policy) -> Trial:
    """Grade a policy. To hold, it must keep a share of the wait and the reversals in hand."""
    summary, waits = workload.run_with_waits(policy)
    if goal.fault(summary):
        grade = Grade.BREACHES if summary.limit_breaches else Grade.MISSES
        strain = goal.strain(summary.p95_wait_seconds, summary.reversals_per_hour)
        return Trial(grade, strain + 1e-9 * summary.mean_wait_seconds, summary)
    allowed_seconds = (1 - goal.spare) * goal.wait_seconds
    stressed_seconds = _worse_half(waits)
    for twin in twins:
        if stressed_seconds <= allowed_seconds:
            _, waits = twin.run_with_waits(policy)
            stressed_seconds = max(stressed_seconds, _worse_half(waits))
    restless = summary.reversals_per_hour > (1 - goal.spare) * goal.reversals_per_hour
    if restless or stressed_seconds > allowed_seconds:
        strain = goal.strain(stressed_seconds, summary.reversals_per_hour)
        return Trial(Grade.NO_MARGIN, strain + 1e-9 * summary.replica_hours, summary, stressed_seconds)
    return Trial(Grade.HOLDS, summary.replica_hours, summary, stressed_seconds)


def _worse_half(waits_seconds: Floats) -> float:
    return max(map(p95, np.array_split(waits_seconds, 2)))
