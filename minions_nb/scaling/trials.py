"""One trial of a tuning: run a setting, and grade how well it holds the wait."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from .policies.base import Policy
from .policies.readings import Floats
from .workload import Summary, Workload, p95


class Grade(IntEnum):
    """From best to worst."""

    HOLDS = 0
    NO_MARGIN = 1  # holds the wait on the load as it is, but not with the margin
    MISSES = 2
    BREACHES = 3  # exceeds a limit


class Trial(NamedTuple):
    grade: Grade
    score: float  # lower is better within a grade: idle replica-hours where it holds, and otherwise the wait
    summary: Summary
    stressed_seconds: float = math.nan  # the worst p95 wait in either half of the load or of its twins


def heavier_twins(load: "pd.Series[float]", workload: Workload, spare: float) -> list[Workload]:
    """The load made heavier, forwards and backwards. The odd delays move its bursts against the ticks."""
    backwards = load.iloc[::-1].set_axis(load.index)
    return [
        Workload(load, workload.stages, workload.limits, scale=1 + spare, delay_seconds=13),
        Workload(backwards, workload.stages, workload.limits, scale=1 + spare, delay_seconds=7),
    ]


def run_trial(
    workload: Workload, twins: list[Workload], target_seconds: float, spare: float, policy: Policy
) -> Trial:
    """Grade a policy. To hold, it must keep the share `spare` of the wait in hand, on the twins too."""
    summary, waits = workload.run_with_waits(policy)
    if summary.limit_breaches:
        return Trial(Grade.BREACHES, summary.p95_wait_seconds, summary)
    if summary.p95_wait_seconds > target_seconds:
        return Trial(Grade.MISSES, summary.p95_wait_seconds, summary)
    allowed_seconds = (1 - spare) * target_seconds
    stressed_seconds = _worse_half(waits)
    for twin in twins:
        if stressed_seconds <= allowed_seconds:
            _, waits = twin.run_with_waits(policy)
            stressed_seconds = max(stressed_seconds, _worse_half(waits))
    if stressed_seconds > allowed_seconds:
        score = stressed_seconds + 1e-9 * summary.idle_replica_hours  # idle time breaks ties
        return Trial(Grade.NO_MARGIN, score, summary, stressed_seconds)
    return Trial(Grade.HOLDS, summary.idle_replica_hours, summary, stressed_seconds)


def _worse_half(waits_seconds: Floats) -> float:
    return max(map(p95, np.array_split(waits_seconds, 2)))
