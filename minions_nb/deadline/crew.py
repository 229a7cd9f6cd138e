"""The Macs that take part in a simulation, and when they are there."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Array, Flags, Floats, Integers, numbered
from ..basics.calendars import Calendar
from ..basics.errors import InputError
from ..basics.schedules import DAY_SECONDS
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from . import state

MOST_MACS = 100_000
SHARED, AT_HOME = "shared", "home workers"  # beside the sites' names, in a table of links


class Sites(NamedTuple):
    names: list[str]
    of_macs: Integers  # each Mac's place in `names`
    first_macs: Integers  # of each site


class Crew:
    """The Macs that take part, and when they are there."""

    def __init__(self, s: Scenario, macs: Hosts | None = None, start_seconds: float | None = None) -> None:
        """By default, every Mac that can take the model and is ever free, from the scenario's start."""
        if s.workers > MOST_MACS:
            raise InputError(f"workers: a forecast takes up to {MOST_MACS:,} Macs, not {s.workers:,}")
        macs = s.resolved.usable_macs if macs is None else macs
        self.start_seconds = s.resolved.start_seconds if start_seconds is None else start_seconds
        self.macs = macs[macs.are_ever_free()]
        self.calendar, self.schedule_rows = self.macs.pools(self.start_seconds)

    def __len__(self) -> int:
        return len(self.macs)

    @cached_property
    def weeks(self) -> list[Floats]:
        """For each row of the calendar, when its windows open and close."""
        return [self.calendar.windows_seconds(row) for row in range(len(self.calendar.is_there))]

    @cached_property
    def sites(self) -> Sites:
        """Macs with no site make up to two more: those with links of their own, and the others."""
        macs = self.macs
        otherwise = np.where(np.isfinite(macs.link_bytes_per_second), AT_HOME, "Macs with no site")
        named = np.where(macs.site == SHARED, f"{SHARED} (site)", macs.site)
        places = np.where(macs.site.astype(bool), named, otherwise)
        of_macs, first_macs = numbered(places.tolist())
        return Sites(places[first_macs].tolist(), of_macs, first_macs)

    def by_site(self, amounts: Floats) -> Floats:
        return np.bincount(self.sites.of_macs, amounts).astype(float)

    def present_seconds(self, until_seconds: float) -> Floats:
        """The time that each Mac has been there since the start."""
        return self.calendar.present_seconds(until_seconds)[self.schedule_rows]

    def anyone_there_seconds(self, chosen: Flags, until_seconds: float) -> float:
        """The time since the start in which any of these Macs has been there."""
        is_there = self.by_stretch(chosen.astype(float))[np.newaxis] > 0
        return float(Calendar(self.calendar.edges_seconds, is_there).present_seconds(until_seconds)[0])

    def by_stretch(self, amounts: Floats) -> Floats:
        """For each stretch of the calendar, the sum of an amount over the Macs that are there."""
        by_schedule = np.bincount(self.schedule_rows, amounts, len(self.calendar.is_there)).astype(float)
        return np.asarray(by_schedule @ self.calendar.is_there)

    def windows(self) -> tuple[Array, Array]:
        """All the windows, and a record for each Mac that says which are its own."""
        # A Mac that is always free but may be absent misses a day at a time.
        days = (np.arange(7)[:, np.newaxis] + [0, 1]) * DAY_SECONDS
        weeks = [*self.weeks, days.astype(float)]
        is_endless = np.array([np.isinf(week).any() for week in weeks])[self.schedule_rows]
        rows = np.where(is_endless & (self.macs.attendance < 1), len(self.weeks), self.schedule_rows)
        counts = np.array([len(week) for week in weeks])
        macs = np.zeros(len(self), state.MAC)
        macs["first_window"], macs["window_count"] = (np.cumsum(counts) - counts)[rows], counts[rows]
        macs["attendance"] = self.macs.attendance
        return np.concatenate(weeks).ravel().view(state.WINDOW), macs
