"""A scenario laid out for the pull-queue simulator, and what can be said before any run."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human
from ..basics.errors import InputError
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS, Windows, week_seconds, windows
from ..scenario.scenario import Scenario
from ..sizing.formulas import link_seconds, output_bytes_per_record
from ..sizing.headroom import headroom, listed_schedules
from ..sizing.rates import measured_rates
from . import engine

HORIZON_SECONDS = 10 * 365 * DAY_SECONDS
MOST_TASKS = 50_000_000
MOST_MACS = 100_000


class Run(NamedTuple):
    finish_seconds: float
    records_done: float
    records_arrived: float
    lost_tasks: int
    lost_records: float
    lost_seconds: float
    workers_used: int
    downloads: int
    working_seconds: float
    compute_floor_seconds: float
    compute_share: float
    link_share: float
    availability_share: float
    outcome: int
    backlog_step_seconds: float
    backlog: NDArray[np.float64]


def _unbroken(week: Windows) -> list[tuple[float, float]]:
    """Windows as a Mac lives them: Sunday night runs on into Monday morning."""
    spans: list[tuple[float, float]] = list(week)
    if spans[0][0] > 0 or spans[-1][1] < WEEK_SECONDS:
        return spans
    return [*spans[1:-1], (spans[-1][0], WEEK_SECONDS + spans[0][1])] if len(spans) > 1 else [(0, math.inf)]


class Crew:
    """The Macs that can take part, and when they are there."""

    def __init__(self, s: Scenario) -> None:
        if s.workers > MOST_MACS:
            raise InputError(f"workers: a forecast takes up to {MOST_MACS:,} Macs, not {s.workers:,}")
        hosts = headroom(s)
        if (schedules := listed_schedules(s)) is None:
            schedules = pd.Series(s.schedule or "always", hosts.index)
        present = schedules.map({text: bool(windows(text)) for text in schedules.unique()})
        self.usable = int(hosts["fits"].sum())
        self.positions = np.flatnonzero(hosts["fits"] & present)
        self.names: list[str] = hosts["host"].iloc[self.positions].tolist()
        self.kind, texts = pd.factorize(schedules.iloc[self.positions])
        self.weeks = [windows(text) for text in texts]
        self.start_seconds = week_seconds(s.start)
        holds = (
            hosts["cached"].to_numpy()[self.positions]
            if "cached" in hosts
            else np.zeros(len(self.positions), bool)
        )
        if "cached_workers" in s.given:  # so many of them, those that the fleet names first
            holds = np.argsort(np.argsort(~holds, kind="stable")) < s.cached_workers
        self.holds: NDArray[np.bool_] = holds

    def present_seconds(self, until_seconds: Any) -> NDArray[np.float64]:
        """For each schedule, the time that a Mac on it has been there since the start."""
        totals = []
        for week in self.weeks:
            opens, closes = np.array(week, float).T
            weeks, into = np.divmod(self.start_seconds + np.r_[0, until_seconds], WEEK_SECONDS)
            since_monday = weeks * (closes - opens).sum() + np.clip(
                into[:, None] - opens, 0, closes - opens
            ).sum(axis=1)
            totals.append(since_monday[1:] - since_monday[0])
        return np.reshape(totals, (len(self.weeks), np.size(until_seconds)))

    def changes_seconds(self) -> NDArray[np.float64]:
        """The times in the first week at which any Mac comes or goes, with both ends of that week."""
        edges = np.array([edge for week in self.weeks for span in week for edge in span], float)
        return np.unique(np.r_[0, (edges - self.start_seconds) % WEEK_SECONDS, WEEK_SECONDS])


class Job:
    """Everything that runs share. It is small and picklable, so it travels to any executor."""

    def __init__(self, s: Scenario, crew: Crew, seed: int, until_seconds: float) -> None:
        if s.records / s.records_per_task > MOST_TASKS:
            raise InputError(
                f"the job has {s.records // s.records_per_task:,} tasks, over the limit of {MOST_TASKS:,}; "
                "raise records_per_task"
            )
        self.seed, self.positions, self.spread = seed, crew.positions, s.throughput_spread
        self.is_random = bool(s.throughput_spread or s.mean_seconds_between_interruptions)
        self.rates = measured_rates(s, crew.positions)
        record_bytes = s.input_bytes_per_record + output_bytes_per_record(s._values)
        self._link_records_per_second = s.shared_bytes_per_second / record_bytes
        task_records = min(s.records, s.records_per_task)
        self.task_seconds = task_records / self.rates + link_seconds(
            task_records * record_bytes, s.shared_bytes_per_second
        )

        lived = [_unbroken(week) for week in crew.weeks]
        self.windows = np.array([span for spans in lived for span in spans], float).reshape(-1, 2)
        self.longest_seconds = np.array([max(b - a for a, b in spans) for spans in lived])[crew.kind]
        counts = np.array([len(spans) for spans in lived], np.int64)
        self._macs = np.zeros(len(self.rates), engine.MAC)
        self._macs["first_window"], self._macs["windows"] = (
            (np.cumsum(counts) - counts)[crew.kind],
            counts[crew.kind],
        )
        self._macs["download_bytes"] = np.where(crew.holds, 0.0, float(s.model_download_bytes))
        changes = crew.changes_seconds()
        self._stretch_seconds, self._kind = np.diff(changes), crew.kind
        self._present_seconds = np.diff(crew.present_seconds(changes))  # schedule by stretch

        self._job = np.zeros(1, engine.JOB)
        for name, value in {
            "records": s.records,
            "task_records": s.records_per_task,
            "input_bytes": s.input_bytes_per_record,
            "output_bytes": record_bytes - s.input_bytes_per_record,
            "bytes_per_second": s.shared_bytes_per_second,
            "timeout_seconds": s.task_timeout_seconds,
            "arriving_per_second": s.arriving_records_per_second,
            "interruption_seconds": s.mean_seconds_between_interruptions or math.inf,
            "start_seconds": crew.start_seconds,
            "watch_seconds": s.deadline_seconds or DAY_SECONDS,
            "horizon_seconds": min(until_seconds, HORIZON_SECONDS),
            "hopeless_records": math.inf,
        }.items():
            self._job[name] = value

    def capacity_records(self, rates: NDArray[np.float64]) -> NDArray[np.float64]:
        """The most records that could be done in each stretch of the week."""
        each = 1 / (1 / rates + 1 / self._link_records_per_second)  # a Mac waits for its own transfers
        compute = np.bincount(self._kind, each, len(self._present_seconds)) @ self._present_seconds
        return np.asarray(np.minimum(compute, self._link_records_per_second * self._stretch_seconds))

    def run(self, number: int) -> Run:
        jobs, macs = (array.view(np.uint8).copy().view(array.dtype) for array in (self._job, self._macs))
        job, rates = jobs[0], self.rates
        if self.is_random:
            # Drawn by a Mac's place in the fleet, so that it has the same luck under every change.
            hosts, sigma = self.positions[-1] + 1, math.sqrt(math.log1p(self.spread**2))
            luck, streams = (np.random.default_rng([self.seed, number, part]) for part in range(2))
            rates = rates * luck.lognormal(-(sigma**2) / 2, sigma, hosts)[self.positions]
            macs["random"] = streams.integers(2**63, size=hosts)[self.positions]
        macs["rate"] = rates
        # A task may take this long on a full link. With no task done for a month more, none will be.
        slowest_seconds = job["task_records"] * (1 / rates.min() + len(rates) / self._link_records_per_second)
        longest_seconds = min(slowest_seconds, self.longest_seconds.max())
        job["patience_seconds"] = 4 * WEEK_SECONDS + job["timeout_seconds"] + longest_seconds
        if job["arriving_per_second"]:
            surplus = self.capacity_records(rates) - job["arriving_per_second"] * self._stretch_seconds
            if surplus.sum() <= 0:  # then no backlog above a week's best stretches is ever cleared
                job["hopeless_records"] = surplus[surplus > 0].sum() + len(rates) * job["task_records"]
        backlog = np.empty(engine.BACKLOG_POINTS)
        engine.compiled_run()(jobs, macs, self.windows, backlog)

        # Where the fleet's capacity went, each Mac counting by its rate. Lost work is availability's.
        lost = min(macs["lost_seconds"] @ rates, macs["compute_seconds"] @ rates - job["done"])
        spent = np.array(
            [job["done"], macs["link_seconds"] @ rates, macs["away_seconds"] @ rates + max(lost, 0)]
        )
        compute_share, link_share, availability_share = (spent / (spent.sum() or 1)).tolist()
        return Run(
            float(job["now"]) if job["outcome"] == engine.FINISHED else math.inf,
            float(job["done"]),
            float(job["arrived"]),
            int(job["lost_tasks"]),
            float(job["lost_records"]),
            float(job["lost_seconds"]),
            int(np.count_nonzero(macs["done"])),
            int(np.count_nonzero(self._macs["download_bytes"]) - np.count_nonzero(macs["download_bytes"])),
            float(macs["compute_seconds"].sum() + macs["link_seconds"].sum()),
            float(job["records"] / rates.sum()),
            compute_share,
            link_share,
            availability_share,
            int(job["outcome"]),
            float(job["backlog_step_seconds"]),
            backlog[: job["backlog_count"]],
        )

    def why_never(self, outcome: int) -> str:
        capacity = self.capacity_records(self.rates).sum() / WEEK_SECONDS
        best = int(np.argmin(self.task_seconds / np.minimum(self.longest_seconds, 1e300)))
        task, window = human.duration(self.task_seconds[best]), human.duration(self.longest_seconds[best])
        if outcome == engine.OUT_OF_TIME:
            return f"it is not done after {human.duration(HORIZON_SECONDS)}"
        if outcome == engine.FALLING_BEHIND:
            return (
                f"records arrive at {human.rate(self._job['arriving_per_second'][0])}, and the fleet "
                f"does not keep up; over a week it averages at most {human.rate(capacity)}"
            )
        if outcome == engine.INTERRUPTED:
            cause = f"interruptions cut short nearly every task of {task}"
        elif self.task_seconds[best] > self.longest_seconds[best]:
            cause = f"a task takes {task}, but the longest window in the schedule is {window}"
        else:
            cause = "every task is cut short by the schedule or an interruption"
        return f"{cause}; lower records_per_task"
