"""How many of a stage's Macs are there to be replicas, through the week."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.moments import day_and_time, seconds_from_monday
from ..basics.schedules import WEEK_SECONDS
from ..scenario.hosts import Hosts


@dataclass(frozen=True, repr=False)
class Presence:
    """A week of stretches in which no Mac comes or goes. Later weeks repeat it.

    Attributes:
        from_seconds: When each stretch begins, counted from the scenario's start.
        macs: The Macs that are there in each.
        start_seconds: The scenario's start, from Monday 00:00.
        timezone: The zone of that start, if the scenario names one.
    """

    from_seconds: tuple[float, ...]
    macs: tuple[int, ...]
    start_seconds: int
    timezone: str | None

    @classmethod
    def of(cls, hosts: Hosts, start_seconds: int, timezone: str | None) -> Self:
        """A Mac that comes to half of its windows counts as half a Mac."""
        calendar, pools = hosts.pools(start_seconds)
        expected = np.bincount(pools, hosts.attendance) @ calendar.is_there
        macs = np.maximum(np.rint(expected), expected > 0).astype(int)
        return cls(tuple(calendar.edges_seconds[:-1].tolist()), tuple(macs.tolist()), start_seconds, timezone)

    def mean_replicas(self, most: float) -> float:
        """The replicas of a stage that takes all it can, up to `most`, averaged over the week."""
        lengths_seconds = np.diff([*self.from_seconds, WEEK_SECONDS])
        return float(np.average(np.minimum(self.macs, most), weights=lengths_seconds))

    def changes(self, opening: object, span_seconds: float) -> tuple[Floats, Floats]:
        """When each stretch begins, in seconds from the load's first time, `opening`, and its Macs.

        A dated load meets the week at its own day and hour. Any other begins at the scenario's start.
        """
        offset_seconds = 0
        if isinstance(opening, pd.Timestamp):
            in_week_seconds = seconds_from_monday(opening.isoformat(timespec="seconds"), self.timezone)
            offset_seconds = (in_week_seconds - self.start_seconds) % WEEK_SECONDS
        weeks_seconds = np.arange(0, offset_seconds + span_seconds + 1, WEEK_SECONDS)
        from_seconds = np.add.outer(weeks_seconds, self.from_seconds).ravel() - offset_seconds
        return from_seconds, np.tile(np.array(self.macs, float), len(weeks_seconds))

    def __repr__(self) -> str:
        return f"<{min(self.macs):,} to {max(self.macs):,} Macs from {day_and_time(self.start_seconds)}>"


def checked_presence(value: object) -> Presence:
    if not isinstance(value, Presence):
        raise InputError(
            f"comes from Stage.from_scenario, or is None if replicas can always run, not {value!r}"
        )
    return value
