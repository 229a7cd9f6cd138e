"""Several jobs run together on one fleet: are they all on time?"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Flags, Floats, Integers
from ..basics.running import Work
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from . import engine, state
from .crew import Crew
from .job import Job
from .lineup import Booking, Lineup
from .on_time import ON_TIME_ODDS, runs_in
from .simulation import Arrays, Entry, Simulation, busy_seconds

LONGEST_SECONDS = 365 * DAY_SECONDS  # for a job with no deadline
_FIRST_RUNS = 4  # a job that is on time at 90% odds misses so many in a row once in 10,000


class Outcome(NamedTuple):
    """One run, with a value for each job."""

    finish_seconds: Floats  # from its own start; of a recurring job's slowest round
    mac_seconds_per_record: Floats


class NoDiskError(Exception):
    """No Mac has room for a job's model beside those of the jobs before it."""


def _jobs(bookings: Sequence[Booking], lineup: Lineup, runs: int, seed: int) -> list[tuple[Job, int]]:
    """Each job on its Macs, and its model's number. Earlier models have the first claim on a disk."""
    jobs, free_bytes = [], lineup.macs.disk_free_bytes.copy()
    holders: dict[Booking, Flags] = {}
    for booking in bookings:
        s = booking.scenario
        owner = next((other for other in holders if booking.has_the_model_of(other)), booking)
        holds = holders.setdefault(owner, np.zeros(len(lineup.macs), bool))
        macs = s.resolved.usable_macs
        holds[macs.place[macs.has_model]] = True
        adds = macs.place[~holds[macs.place] & (free_bytes[macs.place] >= s.model_download_bytes)]
        free_bytes[adds] -= s.model_download_bytes
        holds[adds] = True
        if not len(crew := Crew(s, macs[holds[macs.place]])):
            raise NoDiskError(booking.name)
        jobs.append((Job(s, crew, runs, seed), list(holders).index(owner)))
    return jobs


class Together(Simulation):
    def __init__(self, bookings: Sequence[Booking], lineup: Lineup, runs: int, seed: int) -> None:
        engine.compiled_run()  # here, where a wait for the compiler can be shown
        jobs = _jobs(bookings, lineup, runs, seed)
        places = np.unique(np.concatenate([job.crew.macs.place for job, _ in jobs]))
        crew = lineup.crew(places)
        self.deadlines_seconds = np.array([min(b.deadline_seconds, LONGEST_SECONDS) for b in bookings])
        entries = [
            Entry(
                job,
                rows=np.searchsorted(places, job.crew.macs.place),
                model=model,
                start_seconds=booking.start_seconds,
                every_seconds=booking.every_seconds,
                round_slots=2
                + (math.ceil(booking.deadline_seconds / booking.every_seconds) if booking.recurs else 0),
            )
            for booking, (job, model) in zip(bookings, jobs, strict=True)
        ]
        # Schedules repeat weekly, so a week of rounds shows a recurring job every kind of day.
        watch_seconds = max((b.start_seconds + WEEK_SECONDS for b in bookings if b.recurs), default=0)
        last_starts = [watch_seconds if b.recurs else b.start_seconds for b in bookings]
        super().__init__(crew, entries, seed, max(last_starts + self.deadlines_seconds), watch_seconds)
        self.runs = max(job.runs for job, _ in jobs)
        # Jobs are measured apart, so their errors are unrelated. The first job's are its forecast's.
        self._ranks = np.array(
            [np.random.default_rng([seed, row, 2]).permutation(self.runs) for row in range(len(jobs))]
        )
        self._ranks[0].sort()

    def typical_run(self) -> Arrays:
        """With every job's rates as they were given."""
        return self.run(0, [entry.job.rates for entry in self.entries])

    def outcome(self, number: int) -> Outcome:
        ranks = self._ranks[:, number].tolist()
        arrays = self.run(
            number, [e.job.rates_in(number, rank) for e, rank in zip(self.entries, ranks, strict=True)]
        )
        clock, jobs, queues, rounds = arrays["clock"][0], arrays["jobs"], arrays["queues"], arrays["rounds"]
        owners = np.repeat(np.arange(len(jobs)), jobs["round_slots"])
        recurs, is_open = np.isfinite(jobs["every_seconds"]), rounds["awaited"] > 0
        if clock["outcome"] == state.OUT_OF_TIME:  # a round that was not yet due is not late
            is_open &= ~recurs[owners] | (
                rounds["started_seconds"] + self.deadlines_seconds[owners] <= clock["now"]
            )
        is_unfinished = (np.bincount(owners, is_open) > 0) | (queues["slowest_round_seconds"] == 0)
        return Outcome(
            finish_seconds=np.where(is_unfinished, np.inf, queues["slowest_round_seconds"]),
            mac_seconds_per_record=busy_seconds(arrays) / np.maximum(queues["done_records"], 1),
        )

    def late_job(self, work: Work, outcomes: dict[int, Outcome], *, at_a_glance: bool = False) -> int | None:
        """The place of a job that is not on time at 90% odds, from no more runs than it takes to find one.

        `outcomes` gathers the runs. At a glance, only the slowest are made, and None is no proof.
        """
        spare = self.runs - runs_in(ON_TIME_ODDS, self.runs)  # so many runs may miss
        missed: Integers = np.zeros(len(self.entries), np.int64)

        def misses_over(most: int, numbers: list[int]) -> bool:
            numbers = [number for number in numbers if number not in outcomes]
            for number, outcome in zip(numbers, work.map(self.outcome, numbers), strict=False):
                outcomes[number] = outcome
                missed[:] += outcome.finish_seconds > self.deadlines_seconds
                if missed.max() > most:
                    return True
            return False

        first = sorted({(2 * step + 1) * self.runs // (2 * _FIRST_RUNS) for step in range(_FIRST_RUNS)})
        if misses_over(min(spare, _FIRST_RUNS - 1), first):
            return int(missed.argmax())
        used = (
            np.median([outcome.finish_seconds for outcome in outcomes.values()], axis=0)
            / self.deadlines_seconds
        )
        slowest_first = np.argsort(-self._ranks[used.argmax()]).tolist()
        if misses_over(spare, slowest_first[:_FIRST_RUNS]) or (
            missed.any() and misses_over(spare, slowest_first[: spare + _FIRST_RUNS])
        ):
            return int(missed.argmax())
        return int(missed.argmax()) if not at_a_glance and misses_over(spare, slowest_first) else None
