"""Several weekly schedules on one clock, which starts when the job does."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from .arrays import Array, Flags, Floats, Integers, Numbers
from .schedules import WEEK_SECONDS, windows


@dataclass(frozen=True, eq=False)
class Calendar:
    """The first week of a job, cut into stretches in which no Mac comes or goes. Later weeks repeat it."""

    edges_seconds: Floats  # from 0 to a week
    is_there: Flags  # schedule by stretch

    @cached_property
    def lengths_seconds(self) -> Floats:
        return np.diff(self.edges_seconds)

    def so_far(self, by_stretch: Array) -> Floats:
        """For each row of amounts by stretch, the total at each edge of the week."""
        return np.cumsum(np.insert(by_stretch, 0, 0, axis=-1), axis=-1, dtype=float)

    @cached_property
    def so_far_seconds(self) -> Floats:
        """Schedule by edge: the time that a Mac has been there."""
        return self.so_far(self.is_there * self.lengths_seconds)

    @cached_property
    def mixes(self) -> tuple[Flags, Flags]:
        """Each set of schedules that is ever there together, and the stretches in which it is."""
        mixes, mix_of = np.unique(self.is_there.T, axis=0, return_inverse=True)
        return mixes, np.arange(len(mixes))[:, np.newaxis] == mix_of.ravel()

    @cached_property
    def first_windows(self) -> tuple[Integers, Flags]:
        """For each schedule, the stretch in which its first window opens, and all that it covers."""
        has_come = np.logical_or.accumulate(self.is_there, axis=1)
        has_left = np.logical_or.accumulate(has_come & ~self.is_there, axis=1)
        return self.is_there.argmax(axis=1), has_come & ~has_left

    def present_seconds(self, until_seconds: Numbers, rows: list[int] | slice = slice(None)) -> Floats:
        """The time that a Mac has been there since the start, with a first axis for the schedules."""
        until = np.minimum(until_seconds, 1e18)  # infinity times no time a week would be NaN
        weeks = np.floor(until / WEEK_SECONDS)
        rest_seconds, edges = until - weeks * WEEK_SECONDS, self.edges_seconds
        present = np.empty((len(self.so_far_seconds[rows]), *np.shape(until)))
        for row, so_far in enumerate(self.so_far_seconds[rows]):
            present[row] = weeks * so_far[-1] + np.interp(rest_seconds, edges, so_far)
        return present

    def seconds_to_reach(self, target: Floats, weights: Floats, so_far: Floats) -> Floats:
        """When a sum of growing amounts first reaches the target, or infinity if it never does.

        Each row of `so_far` is one amount at each edge of the week, and `weights` has its factor in each
        scenario: the time that some Macs have been there, say, and their rate.
        """
        counts = weights.reshape(len(weights), -1).any(axis=1) & (so_far[:, -1] > 0)
        weights, so_far = weights[counts], so_far[counts]

        def total_at(edge: Integers) -> Floats:
            return np.asarray(np.einsum("a...,a...->...", weights, so_far.take(edge, axis=1)))

        weekly = np.tensordot(so_far[:, -1], weights, 1)
        target = target * (1 - 1e-9)  # work that ends just as a window closes must not wait for the next
        weeks = np.maximum(np.ceil(target / weekly) - 1, 0)
        rest = target - weeks * weekly
        # A binary search in each scenario, for the last edge that is short of the rest.
        edge, width = np.zeros(rest.shape, np.int64), len(self.lengths_seconds)
        while width > 1:
            half = width // 2
            edge += half * (total_at(edge + half) < rest)
            width -= half
        before = total_at(edge)
        share = np.fmin(np.fmax((rest - before) / (total_at(edge + 1) - before), 0), 1)
        seconds = weeks * WEEK_SECONDS + self.edges_seconds[edge] + share * self.lengths_seconds[edge]
        return np.where(target > 0, seconds, 0)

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


@lru_cache(maxsize=32)
def calendar_of(schedules: tuple[tuple[str, float], ...]) -> Calendar:
    """A row for each schedule, given with the job's start on its own clock, in seconds from Monday 00:00."""
    weeks = [(np.ravel(windows(schedule)), start) for schedule, start in schedules]
    edges = np.unique(
        [0, WEEK_SECONDS, *((at - start) % WEEK_SECONDS for week, start in weeks for at in week)]
    )
    middles = (edges[:-1] + edges[1:]) / 2
    rows = [np.searchsorted(week, (middles + start) % WEEK_SECONDS) % 2 for week, start in weeks]
    is_there = np.array(rows, bool).reshape(-1, len(middles))
    # Midnight on Sunday is an edge of the text's week, but need not be one of the job's.
    differs = np.r_[True, (is_there[:, 1:] != is_there[:, :-1]).any(axis=0)]
    return Calendar(edges[np.r_[differs, True]].astype(float), is_there[:, differs])
