"""Several weekly schedules on one clock, which starts when the job does."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .arrays import Flags, Floats, Integers
from .schedules import WEEK_SECONDS, windows


@dataclass(frozen=True, eq=False)
class Calendar:
    """The first week of a job, cut into stretches in which no Mac comes or goes. Later weeks repeat it."""

    edges_seconds: Floats  # from 0 to a week
    is_there: Flags  # schedule by stretch

    @property
    def lengths_seconds(self) -> Floats:
        return np.diff(self.edges_seconds)

    def present_seconds(self, until_seconds: float) -> Floats:
        """For each schedule, the time that a Mac on it has been there since the start."""
        weeks, rest_seconds = divmod(until_seconds, WEEK_SECONDS)
        lengths = self.lengths_seconds
        return self.is_there @ (weeks * lengths + np.clip(rest_seconds - self.edges_seconds[:-1], 0, lengths))

    def windows_seconds(self, schedule: int) -> Floats:
        """When each window opens and closes, as a Mac lives it: the last may run into the next week."""
        changes = np.diff(self.is_there[schedule], prepend=False, append=False)
        spans: Floats = self.edges_seconds[changes].reshape(-1, 2)
        if not (len(spans) and spans[0, 0] == 0 and spans[-1, 1] == WEEK_SECONDS):
            return spans
        if len(spans) == 1:
            return np.array([[0, np.inf]])
        spans[-1, 1] += spans[0, 1]
        return spans[1:]


def on_one_calendar(schedules: Iterable[str], start_seconds: float) -> tuple[Calendar, Integers]:
    """The calendar of some Macs' schedules, and each Mac's row in it. The start counts from Monday 00:00."""
    rows: dict[str, int] = {}
    row_of = [rows.setdefault(schedule, len(rows)) for schedule in schedules]
    return _calendar(tuple(rows), start_seconds), np.array(row_of, np.int64)


@lru_cache(maxsize=32)
def _calendar(schedules: tuple[str, ...], start_seconds: float) -> Calendar:
    changes = [np.ravel(windows(schedule)) for schedule in schedules]
    edges = np.unique(
        [0, WEEK_SECONDS, *((at - start_seconds) % WEEK_SECONDS for week in changes for at in week)]
    )
    middles = ((edges[:-1] + edges[1:]) / 2 + start_seconds) % WEEK_SECONDS
    is_there = np.array([np.searchsorted(week, middles) % 2 for week in changes], bool).reshape(
        -1, len(middles)
    )
    # Midnight on Sunday is an edge of the text's week, but need not be one of the job's.
    differs = np.r_[True, (is_there[:, 1:] != is_there[:, :-1]).any(axis=0)]
    return Calendar(edges[np.r_[differs, True]].astype(float), is_there[:, differs])
