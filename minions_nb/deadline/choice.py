"""Which jobs to keep on the Macs: the best set in which each is on time.

Sets are tried from the best down, so the first that is on time is the answer. A set is a whole number,
with a bit for each job. One that fails rules out many others, as more jobs never make a job sooner.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Floats, Integers
from ..basics.running import Work
from .lineup import Booking, Lineup
from .simulation import rounds_before
from .together import NoDiskError, Outcome, Together

MOST_TRIES = 300


class Choice(NamedTuple):
    kept: tuple[Booking, ...]
    outcomes: list[Outcome]  # of every run of those jobs
    is_best: bool  # False if the search ran out of tries, and dropped jobs from a set that had failed


class Judge:
    """Runs sets of jobs, and remembers which were late."""

    def __init__(self, lineup: Lineup, runs: int, seed: int, work: Work) -> None:
        self.lineup, self.runs, self.seed, self.work = lineup, runs, seed, work
        self._glances: dict[tuple[Booking, ...], bool] = {}

    def run(self, jobs: Sequence[Booking], at_a_glance: bool = False) -> tuple[int | None, list[Outcome]]:
        """The place of a job that is late, or None; and the runs that it took to say."""
        try:
            together = Together(jobs, self.lineup, self.runs, self.seed)
        except NoDiskError as error:
            return [job.name for job in jobs].index(error.args[0]), []
        outcomes: dict[int, Outcome] = {}
        return together.late_job(self.work, outcomes, at_a_glance=at_a_glance), list(outcomes.values())

    def is_plainly_late(self, jobs: tuple[Booking, ...]) -> bool:
        if jobs not in self._glances:
            self._glances[jobs] = self.run(jobs, at_a_glance=True)[0] is not None
        return self._glances[jobs]


def _sums(values: Floats, add: np.ufunc = np.add) -> Floats:
    """For every set, the sum of its jobs' values."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, add(sums, value)])
    return sums


def _limits(jobs: Sequence[Booking], lineup: Lineup) -> Floats:
    """A row for each limit, with the share of it that each job takes. A set that takes over 1 is late.

    This is the earliest finish for several jobs. Between a start and a deadline, the Macs can do only
    so many of one job's records. Each job that falls in that time displaces at least some of those.
    """
    crew = lineup.crew()
    rates = np.zeros((len(jobs), len(lineup.macs)))
    for row, job in zip(rates, jobs, strict=True):
        macs = job.scenario.resolved.usable_macs
        row[macs.place] = np.nan_to_num(macs.records_per_second) * job.scenario.throughput_scale
    rates = rates[:, crew.macs.place]
    displaces = np.array([(rates[:, own > 0] / own[own > 0]).min(axis=1) for own in rates]).T
    limits = []
    for opens in {job.start_seconds for job in jobs}:
        for closes in {job.due_seconds for job in jobs if opens < job.due_seconds < math.inf}:
            records = [job.scenario.records * _rounds_within(job, opens, closes) for job in jobs]
            room = rates @ (crew.present_seconds(closes) - crew.present_seconds(opens))
            limits.append(displaces * records / np.maximum(room, 1e-9)[:, np.newaxis])
    return np.concatenate([np.zeros((1, len(jobs))), *limits])


def _rounds_within(job: Booking, opens_seconds: float, closes_seconds: float) -> int:
    if not job.recurs:
        return opens_seconds <= job.start_seconds and job.due_seconds <= closes_seconds
    due = math.floor((closes_seconds - job.due_seconds) / job.every_seconds) + 1
    return max(0, due - rounds_before(opens_seconds, job.start_seconds, job.every_seconds))


def _best_first(jobs: Sequence[Booking], savings: Floats) -> Integers:
    """Jobs with nowhere else to go count first; then the saving, the number of jobs, and their order."""
    setup_cost = _sums(np.array([job.scenario.setup_cost for job in jobs]), np.maximum)  # it is paid once
    keys = [
        _sums(np.isnan(savings).astype(float)),
        (_sums(np.nan_to_num(savings)) - setup_cost).round(9),
        _sums(np.ones(len(jobs))),
        _sums(np.exp2(-np.arange(len(jobs), dtype=float))),
    ]
    return np.lexsort(keys[::-1])[::-1]


def choose(jobs: Sequence[Booking], savings: Floats, judge: Judge) -> Choice:
    """`savings` has what each job saves on the Macs before set-up, or NaN if it has no price elsewhere."""
    sets, tries = _best_first(jobs, savings), 0
    limits = _limits(jobs, judge.lineup) if jobs else np.zeros(0)
    while sets[0]:
        places = [place for place in range(len(jobs)) if sets[0] >> place & 1]
        taken = limits[:, places].sum(axis=1)
        if taken.max() > 1 + 1e-6:
            sets = sets[_sums(limits[taken.argmax()])[sets] <= 1 + 1e-9]
            continue
        chosen = tuple(jobs[place] for place in places)
        late, outcomes = judge.run(chosen)
        if late is None:
            return Choice(chosen, outcomes, is_best=tries < MOST_TRIES)
        # The late job may fail alone, or with only the jobs that go before it.
        parts = (slice(late, late + 1), slice(late + 1))
        to_blame = next(
            (
                places[part]
                for part in parts
                if chosen[part] != chosen and judge.is_plainly_late(chosen[part])
            ),
            places,
        )
        bits, tries = sum(1 << place for place in to_blame), tries + 1
        if tries >= MOST_TRIES:
            sets = sets[sets & ~sets[0] == 0]
        sets = sets[sets & bits != bits]
    return Choice((), [], is_best=tries < MOST_TRIES)
