"""One job on its Macs: their rates in each run, and what can be said before any run."""

import numpy as np

from ..basics import portable
from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.schedules import WEEK_SECONDS
from ..scenario.scenario import Scenario
from ..sizing.formulas import log_sigma, rate_factor
from .crew import Crew

MOST_TASKS = 50_000_000


class Job:
    def __init__(self, s: Scenario, crew: Crew, runs: int, seed: int) -> None:
        if s.records / s.records_per_task > MOST_TASKS:
            raise InputError(
                f"the job has {s.records // s.records_per_task:,} tasks, over the limit of {MOST_TASKS:,}; "
                "raise records_per_task"
            )
        crew.macs.check_rates(" and ".join(s.resolved.rate_fields))
        self.scenario, self.crew, self.seed = s, crew, seed
        is_chancy = s.mean_seconds_between_interruptions or (crew.macs.attendance < 1).any()
        self.is_random = bool(s.throughput_spread or s.throughput_error or is_chancy)
        self.runs = runs if self.is_random else 1
        self.rates = portable.each_as_typed(crew.macs.records_per_second * s.throughput_scale)
        self.longest_seconds = np.array([np.diff(week).max() for week in crew.weeks])[crew.schedule_rows]

        # The links, in records a second.
        record_bytes = float(s.resolved.demand.record_bytes)
        self._sites, first_macs = crew.macs.by_site_link()
        self._site_per_second = crew.macs.site_bytes_per_second[first_macs] / record_bytes
        self._shared_per_second = shared = portable.as_typed(s.shared_bytes_per_second) / record_bytes
        own, site = crew.macs.link_bytes_per_second / record_bytes, self._site_per_second[self._sites]
        # What each Mac would get on its slowest link alone, and with every Mac on them.
        sharing = np.bincount(self._sites)[self._sites]
        self._alone_per_second = np.minimum(np.minimum(own, site), shared)
        self._crowded_per_second = np.minimum(np.minimum(own, site / sharing), shared / len(crew))
        self.drift_seconds = np.maximum((len(crew) - 1) / shared, (sharing - 1) / site)
        self.task_seconds = min(s.records, s.records_per_task) / self.with_transfers(self.rates)

    def with_transfers(self, rates: Floats) -> Floats:
        """A Mac waits for its own transfers."""
        return np.asarray(1 / (1 / rates + 1 / self._alone_per_second))

    def capacity_per_second(self, rates: Floats) -> float:
        """The most records that could be done, as a mean over the week."""
        each, sites = self.with_transfers(rates) * self.crew.macs.attendance, self._sites
        by_site = [self.crew.by_stretch(each * (sites == site)) for site in range(len(self._site_per_second))]
        within_sites = np.minimum(by_site, self._site_per_second[:, np.newaxis]).sum(axis=0)
        by_stretch = np.minimum(within_sites, self._shared_per_second)
        return portable.dot(by_stretch, self.crew.calendar.lengths_seconds) / WEEK_SECONDS

    def rate_factor(self, rank: int) -> float:
        """The shared error is not drawn but spread evenly, so that few runs are steady.

        Run 100 of 200 has the median, and run 180 the P90.
        """
        place = rank + (0.5 if self.runs % 2 else 1)
        return rate_factor(self.scenario.throughput_error, min(place, self.runs - 0.5) / self.runs)

    def rates_in(self, number: int, rank: int | None = None) -> Floats:
        """Each Mac's rate in a run. The shared error goes by the run's number, unless a rank is given."""
        rates = self.rates * self.rate_factor(number if rank is None else rank)
        if not (spread := self.scenario.throughput_spread):
            return rates
        places, sigma = self.crew.macs.place, log_sigma(spread)
        luck = np.random.default_rng([self.seed, number])
        factors = luck.lognormal(-(sigma**2) / 2, sigma, places.max() + 1)[places]
        return np.asarray(rates * portable.rounded(factors, portable.DRAW_BITS))

    def patience_seconds(self, rates: Floats) -> float:
        """With no task done for a month more than one may take on a full link, none will be."""
        s = self.scenario
        slowest_seconds = s.records_per_task * (1 / rates + 1 / self._crowded_per_second).max()
        month_seconds = 4 * WEEK_SECONDS / self.crew.macs.attendance.max()
        return float(
            month_seconds + s.task_timeout_seconds + min(slowest_seconds, self.longest_seconds.max())
        )

    def catching_up(self, rates: Floats) -> tuple[bool, float]:
        """Whether the Macs can catch up with arrivals, and how many may arrive before a run gives up."""
        s, arriving = self.scenario, self.scenario.arriving_records_per_second
        if not arriving or self.capacity_per_second(rates) > arriving:
            return True, MOST_TASKS * s.records_per_task
        # A lull may empty the queue, but not for good. Run only for long enough to show the backlog grow.
        watch_seconds = max(2 * (s.deadline_seconds or 0), WEEK_SECONDS)
        return False, min(arriving * watch_seconds, 10_000 * s.records_per_task)
