"""A scenario laid out for the pull-queue simulator, and what can be said before any run."""

import math
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..basics import human
from ..basics.arrays import Array, Flags, Floats
from ..basics.calendars import Calendar
from ..basics.errors import InputError
from ..basics.running import copied, stop_if_abandoned
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario
from . import engine, state
from .trees import empty_trees, leaves_for
from .wiring import wire

HORIZON_SECONDS = 10 * 365 * DAY_SECONDS
MOST_TASKS = 50_000_000
MOST_MACS = 100_000


class Run(NamedTuple):
    """What happened in one run. The defaults are those of a job that cannot start."""

    finish_seconds: float = math.inf
    records_done: float = 0
    records_arrived: float = 0
    lost_tasks: int = 0
    lost_records: float = 0
    lost_seconds: float = 0  # Mac time spent on tasks that were cut short
    workers_used: int = 0
    downloads: int = 0  # that were finished
    working_seconds: float = 0  # Mac time spent computing or transferring
    download_seconds: float = 0  # the part of that spent downloading the model
    rate_factor: float = 1  # the error that all Macs' rates shared in this run
    compute_floor_seconds: float = math.inf  # the records over all the Macs' rates in this run
    # Where the fleet's capacity went, each Mac counting by its rate. Lost work is availability's.
    compute_share: float = 0
    link_share: float = 0
    availability_share: float = 1
    outcome: int = state.STALLED
    records_by_mac: Floats = np.zeros(0, float)
    downloaded_bytes_by_mac: Floats = np.zeros(0, float)
    wasted_share: float = 0  # of the capacity that was there: lost tasks, and waiting for a task
    backlog_step_seconds: float = 1
    backlog: Floats = np.zeros(0)  # the records left at each such step


class Crew:
    """The Macs that take part, and when they are there."""

    def __init__(self, s: Scenario, macs: Hosts | None = None) -> None:
        """By default, every Mac that can take the model and is ever free."""
        if s.workers > MOST_MACS:
            raise InputError(f"workers: a forecast takes up to {MOST_MACS:,} Macs, not {s.workers:,}")
        macs = s.resolved.usable_macs if macs is None else macs
        self.start_seconds = s.resolved.start_seconds
        self.macs = macs[macs.are_ever_free()]
        self.calendar, self.schedule_rows = self.macs.pools(self.start_seconds)

    def __len__(self) -> int:
        return len(self.macs)

    @cached_property
    def weeks(self) -> list[Floats]:
        """For each row of the calendar, when its windows open and close."""
        return [self.calendar.windows_seconds(row) for row in range(len(self.calendar.is_there))]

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


def _record(kind: np.dtype[np.void], **fields: object) -> Array:
    record = np.zeros(1, kind)
    for name, value in fields.items():
        record[name] = value
    return record


def _windows(crew: Crew) -> tuple[Array, Array]:
    """All the windows, and a record for each Mac that says which are its own."""
    # A Mac that is always free but may be absent misses a day at a time.
    days = (np.arange(7)[:, np.newaxis] + [0, 1]) * DAY_SECONDS
    weeks = [*crew.weeks, days.astype(float)]
    is_endless = np.array([np.isinf(week).any() for week in weeks])[crew.schedule_rows]
    rows = np.where(is_endless & (crew.macs.attendance < 1), len(crew.weeks), crew.schedule_rows)
    counts = np.array([len(week) for week in weeks])
    macs = np.zeros(len(crew), state.MAC)
    macs["first_window"], macs["window_count"] = (np.cumsum(counts) - counts)[rows], counts[rows]
    macs["attendance"] = crew.macs.attendance
    return np.concatenate(weeks).ravel().view(state.WINDOW), macs


def _sigma(deviation: float) -> float:
    """Of a log-normal whose standard deviation is this share of its mean."""
    return math.sqrt(math.log1p(deviation**2))


def rate_factor(error: float, slower_than: float) -> float:
    """What all rates are multiplied by, in a run that is slower than this share of runs. The median is 1."""
    return math.exp(-_sigma(error) * NormalDist().inv_cdf(slower_than))


class Job:
    """Everything that runs share. It is small and picklable, so it travels to any executor."""

    def __init__(self, s: Scenario, crew: Crew, runs: int, seed: int, until_seconds: float) -> None:
        if s.records / s.records_per_task > MOST_TASKS:
            raise InputError(
                f"the job has {s.records // s.records_per_task:,} tasks, over the limit of {MOST_TASKS:,}; "
                "raise records_per_task"
            )
        crew.macs.check_rates(" and ".join(s.resolved.rate_fields))
        demand = s.resolved.demand
        self.crew, self.seed, self._spread, self._error = crew, seed, s.throughput_spread, s.throughput_error
        is_chancy = s.mean_seconds_between_interruptions or (crew.macs.attendance < 1).any()
        self.is_random = bool(s.throughput_spread or s.throughput_error or is_chancy)
        self.runs = runs if self.is_random else 1
        self.rates = crew.macs.records_per_second * s.throughput_scale
        self._watch_seconds = max(2 * (s.deadline_seconds or 0), WEEK_SECONDS)
        self._arriving_per_second = s.arriving_records_per_second
        self._shared_per_second = float(s.shared_bytes_per_second / demand.record_bytes)
        self._wiring = wiring = wire(crew.macs)
        record_bytes = float(demand.record_bytes)
        self._site_per_second = wiring.channels["bytes_per_second"][: wiring.shared_channels] / record_bytes
        # For each Mac, in records: what it would get on its slowest link alone, and with every Mac on them.
        sharing, site = (
            np.bincount(wiring.mac_channels)[wiring.mac_channels],
            self._site_per_second[wiring.mac_channels],
        )
        own = crew.macs.link_bytes_per_second / record_bytes
        self._alone_per_second = np.minimum(np.minimum(own, site), self._shared_per_second)
        self._crowded_per_second = np.minimum(
            np.minimum(own, site / sharing), self._shared_per_second / len(crew)
        )
        self.task_seconds = min(s.records, s.records_per_task) / self._with_transfers(self.rates)

        windows, macs = _windows(crew)
        self._longest_seconds = np.array([np.diff(week).max() for week in crew.weeks])[crew.schedule_rows]
        macs["download_bytes"] = np.where(crew.macs.has_model, 0.0, float(demand.download_bytes))
        macs["channel"], macs["cache_channel"] = wiring.mac_channels, wiring.cache_channels
        macs["drift_seconds"] = np.maximum((len(crew) - 1) / self._shared_per_second, (sharing - 1) / site)
        arrival_seconds = s.records_per_task / rate if (rate := s.arriving_records_per_second) else math.inf
        self._start: dict[str, Array] = {
            "job": _record(
                state.JOB,
                records=s.records,
                task_records=s.records_per_task,
                input_bytes=demand.input_bytes,
                output_bytes=demand.output_bytes,
                timeout_seconds=s.task_timeout_seconds,
                arrival_seconds=arrival_seconds,
                interruption_seconds=s.mean_seconds_between_interruptions or math.inf,
                horizon_seconds=min(until_seconds, HORIZON_SECONDS),
                most_arriving_records=MOST_TASKS * s.records_per_task,
                can_catch_up=True,
                download_bytes=demand.download_bytes,
                shared_bytes_per_second=s.shared_bytes_per_second,
                has_one_link=not crew.macs.has_links,
                shared_channels=wiring.shared_channels,
            ),
            "clock": _record(state.CLOCK, outcome=state.RUNNING, sample_seconds=2.0**-10),
            "queue": _record(
                state.QUEUE,
                waiting_records=s.records,
                unfinished_records=s.records,
                next_arrival_seconds=arrival_seconds,
                next_week_seconds=WEEK_SECONDS,
                last_week_records=math.inf,
                first_in_line=state.NOBODY,
                last_in_line=state.NOBODY,
            ),
            "macs": macs,
            "windows": windows,
            "timers": empty_trees(leaves_for(len(crew))),
            **{name: getattr(wiring, name) for name in wiring._fields[:5]},
            "lost": np.zeros(64 + len(crew), state.LOST_TASK),
            "backlog": np.zeros(state.BACKLOG_POINTS),
        }

    def hold_back(self, ready_seconds: Floats) -> None:
        """Each Mac takes no task before its own time."""
        self._start["macs"]["ready_seconds"] = ready_seconds

    def _with_transfers(self, rates: Floats) -> Floats:
        """A Mac waits for its own transfers."""
        return np.asarray(1 / (1 / rates + 1 / self._alone_per_second))

    def capacity_per_second(self, rates: Floats) -> float:
        """The most records that could be done, as a mean over the week."""
        each, sites = self._with_transfers(rates) * self.crew.macs.attendance, self._wiring.mac_channels
        by_site = [self.crew.by_stretch(each * (sites == site)) for site in range(len(self._site_per_second))]
        within_sites = np.minimum(by_site, self._site_per_second[:, np.newaxis]).sum(axis=0)
        by_stretch = np.minimum(within_sites, self._shared_per_second)
        return float(by_stretch @ self.crew.calendar.lengths_seconds / WEEK_SECONDS)

    def run(self, number: int) -> Run:
        arrays = {name: copied(records) for name, records in self._start.items()}
        self._draw(number, arrays["job"][0], arrays["macs"])
        while True:
            stop_if_abandoned()
            engine.compiled_run()(state.State(**arrays))  # type: ignore[arg-type]
            if arrays["clock"]["outcome"][0] != state.RUNNING:
                return self._result(arrays, self._rate_factor(number))
            if arrays["queue"]["lost_waiting"][0] == len(arrays["lost"]):
                arrays["lost"] = np.tile(arrays["lost"], 2)  # the ring reads on into its copy

    def _rate_factor(self, number: int) -> float:
        """The shared error is not drawn but spread evenly, so that few runs are steady.

        Run 100 of 200 has the median, and run 180 the P90.
        """
        rank = number + (0.5 if self.runs % 2 else 1)
        return rate_factor(self._error, min(rank, self.runs - 0.5) / self.runs)

    def rates_in(self, number: int) -> Floats:
        """Each Mac's rate in a run. Its luck goes by its place in the fleet, so a change leaves it alone."""
        rates = self.rates * self._rate_factor(number)
        if not self._spread:
            return rates
        places, sigma = self.crew.macs.place, _sigma(self._spread)
        luck = np.random.default_rng([self.seed, number])
        return np.asarray(rates * luck.lognormal(-(sigma**2) / 2, sigma, places.max() + 1)[places])

    def _draw(self, number: int, job: np.void, macs: Array) -> None:
        """This run's rates and luck, and the limits on the run that follow from them."""
        rates, places = self.rates_in(number), self.crew.macs.place
        streams = np.random.PCG64([self.seed, number, 1]).random_raw((places.max() + 1, 2)).view(np.int64)
        macs["random"], macs["drift"] = streams[places].T
        macs["absences"] = macs["random"] ^ macs["drift"]
        macs["records_per_second"] = rates
        # A task may take this long on a full link. With no task done for a month more, none will be.
        slowest_seconds = job["task_records"] * (1 / rates + 1 / self._crowded_per_second).max()
        longest_seconds = min(slowest_seconds, self._longest_seconds.max())
        job["patience_seconds"] = (
            4 * WEEK_SECONDS / self.crew.macs.attendance.max() + job["timeout_seconds"] + longest_seconds
        )
        if self._arriving_per_second and self.capacity_per_second(rates) <= self._arriving_per_second:
            # A lull may empty the queue, but not for good. Run only for long enough to show the backlog grow.
            shown_records = min(self._arriving_per_second * self._watch_seconds, 10_000 * job["task_records"])
            job["can_catch_up"], job["most_arriving_records"] = False, shown_records

    def _result(self, arrays: dict[str, Array], factor: float) -> Run:
        clock, queue, macs = arrays["clock"][0], arrays["queue"][0], arrays["macs"]
        rates, done = macs["records_per_second"], float(macs["done_records"].sum())
        lost = max(0, min(macs["lost_seconds"] @ rates, macs["compute_seconds"] @ rates - done))
        # A Mac that never got the model would not have been needed, however long it waited for that.
        link_seconds = macs["link_seconds"] * (macs["download_bytes"] == 0) if done else macs["link_seconds"]
        spent = np.array([done, link_seconds @ rates, macs["away_seconds"] @ rates + lost])
        compute_share, link_share, availability_share = (spent / (spent.sum() or 1)).tolist()
        idle = macs["idle_seconds"] @ rates
        lacked_model = np.count_nonzero(self._start["macs"]["download_bytes"])
        return Run(
            finish_seconds=float(clock["now"]) if clock["outcome"] == state.FINISHED else math.inf,
            records_done=done,
            records_arrived=float(queue["arrived_records"]),
            lost_tasks=int(queue["lost_tasks"]),
            lost_records=float(queue["lost_records"]),
            lost_seconds=float(macs["lost_seconds"].sum()),
            workers_used=int(np.count_nonzero(macs["done_records"])),
            downloads=int(lacked_model - np.count_nonzero(macs["download_bytes"])),
            working_seconds=float(macs["compute_seconds"].sum() + macs["link_seconds"].sum()),
            download_seconds=float(macs["download_seconds"].sum()),
            rate_factor=factor,
            wasted_share=float((idle + lost) / ((idle + lost + spent[0] + spent[1]) or 1)),
            compute_floor_seconds=float(arrays["job"]["records"][0] / rates.sum()),
            compute_share=compute_share,
            link_share=link_share,
            availability_share=availability_share,
            records_by_mac=macs["done_records"].copy(),
            downloaded_bytes_by_mac=self._start["macs"]["download_bytes"] - macs["download_bytes"],
            outcome=int(clock["outcome"]),
            backlog_step_seconds=float(clock["sample_seconds"]),
            backlog=arrays["backlog"][: clock["samples"]],
        )

    def why_never(self, outcome: int) -> str:
        if outcome == state.OUT_OF_TIME:
            return f"it is not done after {human.duration(HORIZON_SECONDS)}"
        if outcome == state.FALLING_BEHIND:
            capacity = self.capacity_per_second(self.rates)
            return (
                f"records arrive at {human.rate(self._arriving_per_second)}, and the fleet "
                f"does not keep up; over a week it averages at most {human.rate(capacity)}"
            )
        best = int(np.argmin(self.task_seconds / np.minimum(self._longest_seconds, 1e300)))
        task, window = human.duration(self.task_seconds[best]), human.duration(self._longest_seconds[best])
        if outcome == state.INTERRUPTED:
            cause = f"interruptions cut short nearly every task of {task}"
        elif self.task_seconds[best] > self._longest_seconds[best]:
            cause = f"a task takes {task}, but the longest window in the schedule is {window}"
        else:
            cause = "every task is cut short by the schedule or an interruption"
        return f"{cause}; lower records_per_task"
