"""What it means to be on time, for one job and in a plan alike."""

import math
from collections.abc import Sequence

import numpy as np

from ..basics.arrays import Floats
from ..scenario.scenario import Scenario

ON_TIME_ODDS, LATE_ODDS = 0.9, 0.1


def allowed_seconds(s: Scenario) -> float:
    """The time that a job or each of its rounds has. By default, a round is due when the next one starts."""
    return s.deadline_seconds or s.every_seconds or math.inf


def runs_in(share: float, runs: int) -> int:
    """The fewest runs that make up this share: 180 of 200 for 90%."""
    return math.ceil(share * runs - 1e-9)


def quantile(finishes_seconds: Sequence[float] | Floats, share: float) -> float:
    """The time by which this share of the runs are done."""
    return float(np.sort(finishes_seconds)[runs_in(share, len(finishes_seconds)) - 1])
