"""Will it finish in time? Many runs of the pull queue, summed up as odds."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
import pandas as pd

from ..basics import human, moments, units
from ..basics.errors import InputError, located
from ..basics.fields import argument
from ..basics.running import Work
from ..read.logs import LogLike, read_log
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario, by_name
from ..sizing.headroom import why_none
from ..sizing.verdicts import Bound, bound
from . import engine, state
from .backlog import records_left
from .calibration import TASK_COLUMNS
from .crew import Crew
from .job import Job
from .memory import kept_runs
from .on_time import LATE_ODDS, ON_TIME_ODDS, runs_in
from .runs import Alone, Run, why_never
from .standing import Standing, standing
from .usage import Usage

RUNS = 200
_COLUMNS = list(Run._fields[: Run._fields.index("outcome")])


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """`.summary` has the verdict and the odds, `.runs` a row per run, and `.backlog` the burn-down."""

    scenario: Scenario
    bound: Bound
    crew: Crew  # the Macs that took part
    job: Job | None  # None where nothing can be run
    results: list[Run]  # empty without a throughput
    # Of a running job. `crew`, `job` and the runs are then of its rest, but for their finish and records.
    progress: Standing | None = None

    @property
    def _rest(self) -> Scenario:
        return self.progress.rest if self.progress else self.scenario

    @property
    def _rest_seconds(self) -> float:
        return self.progress.rest_seconds if self.progress else 0.0

    @property
    def _is_over(self) -> bool:
        return self.progress is not None and self.progress.is_finished

    def whole_job(self, what: str) -> Scenario:
        """The scenario, for an answer that a running job's forecast cannot give."""
        if self.progress:
            raise InputError(
                f"{what} is for a whole job, not a running one; give it the forecast's .scenario"
            )
        return self.scenario

    @cached_property
    def plan(self) -> "Forecast | None":
        """For a running job, the forecast without its progress, if the scenario had the rates for one."""
        if self.progress is None:
            return None
        planned = self.progress.planned
        if not planned.has_throughput or np.isnan(Crew(planned).macs.records_per_second).any():
            return None
        return forecast(planned, seed=self.job.seed if self.job else 0)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per run, with the fields of `Run` up to its shares."""
        rows = [run[: len(_COLUMNS)] for run in self.results]
        return pd.DataFrame(rows, columns=_COLUMNS).rename_axis("run")

    @cached_property
    def backlog(self) -> pd.DataFrame:
        """Records left by seconds from the start: the P10, P50 and P90 over the runs.

        For a running job, all three begin with what was done.
        """
        ahead = records_left(self.results)
        if self.progress is None:
            return ahead
        left = self.progress.left
        ahead = ahead.set_axis(ahead.index + self._rest_seconds)
        past = pd.DataFrame(dict.fromkeys(ahead.columns, left))
        return pd.concat([past, ahead[ahead.index > left.index[-1]]]).rename_axis("seconds")

    def finish_seconds(self, share: float) -> float:
        """The time by which this share of the runs are done."""
        return self._run_at(share).finish_seconds if self.results else math.nan

    def _run_at(self, share: float) -> Run:
        return sorted(self.results, key=lambda run: run.finish_seconds)[runs_in(share, len(self.results)) - 1]

    @property
    def median_run(self) -> Run:
        return self._run_at(0.5)

    @cached_property
    def odds(self) -> float:
        """The share of runs that meet the deadline."""
        if not self.results or (deadline_seconds := self.scenario.deadline_seconds) is None:
            return math.nan
        return sum(run.finish_seconds <= deadline_seconds for run in self.results) / len(self.results)

    @cached_property
    def verdict(self) -> str:
        if not self.results:
            return "ruled out" if self.bound.verdict == "ruled out" else "unknown"
        if self.scenario.deadline_seconds is None:
            return "late" if self.finish_seconds(0.5) == math.inf else "no deadline"
        if self.odds >= ON_TIME_ODDS:
            return "on time"
        return "late" if self.odds <= LATE_ODDS else "at risk"

    @cached_property
    def bottleneck(self) -> str | None:
        """What holds the job back most."""
        s, runs = self._rest, self.results
        if not runs or self._is_over:
            return None
        if self.job is None:
            return "availability" if self.bound.usable_workers else why_none(s)[0]
        median = self._rest_of_median_run
        floor_seconds = self.bound.floor_seconds - self._rest_seconds
        soonest_seconds = min(median.finish_seconds, self.bound.earliest_seconds - self._rest_seconds)
        # Downloads that the job never waited for can fill the one link, and keep no site out of the job.
        is_full = self.usage.is_mostly_full and (s.hosts.has_links or not median.unfinished_downloads)
        if is_full or floor_seconds > max(s.deadline_seconds or math.inf, soonest_seconds / 4):
            return "link"
        if self._tasks_are_too_long(median):
            return "task size"
        shares = np.mean(
            [(run.compute_share, run.link_share, run.availability_share) for run in runs], axis=0
        )
        return ("compute", "link", "availability")[shares.argmax()]

    @cached_property
    def usage(self) -> Usage:
        """Of the links, in the median run."""
        if self.job is None:
            raise InputError(f"there are no runs. {self!r}")
        return Usage(self._rest, self.crew, self._rest_of_median_run)

    @property
    def links(self) -> pd.DataFrame:
        """For each site and the shared link in the median run: its work, and how full its links are."""
        return self.usage.table

    @property
    def _rest_of_median_run(self) -> Run:
        return self.median_run._replace(finish_seconds=self.median_run.finish_seconds - self._rest_seconds)

    @cached_property
    def binding_link(self) -> str | None:
        """What holds the job back, if a link does: `shared`, or the site whose link or model cache it is."""
        return self.usage.costliest if self.bottleneck == "link" else None

    @property
    def tight_links(self) -> list[str]:
        """The rows of `links` that bind or are full."""
        return self.usage.tight(self.binding_link) if self.job else []

    def _tasks_are_too_long(self, run: Run) -> bool:
        s = self.scenario
        if self.job is None or "records_per_task" not in s.given or run.wasted_share < 0.15:
            return False
        is_above_default = s.records_per_task > s.replace(records_per_task=None).records_per_task
        # Macs also stand idle while a lost task waits out its timeout, whatever its size.
        is_long = self.job.task_seconds.max() > 0.1 * run.finish_seconds
        return is_above_default and (is_long or run.lost_seconds > 0.15 * run.working_seconds)

    @cached_property
    def required_records_per_second(self) -> float:
        """The rate that each Mac would need, if transfers took no time."""
        s = self._rest
        if s.deadline_seconds is None or self._is_over:
            return math.nan
        if self.progress and s.deadline_seconds + self._rest_seconds <= self.progress.now_seconds:
            return math.inf
        mac_seconds = float(self.crew.present_seconds(s.deadline_seconds).sum())
        records = s.records + s.arriving_records_per_second * s.deadline_seconds
        return records / mac_seconds if mac_seconds else math.inf

    @cached_property
    def summary(self) -> pd.Series:
        runs, keeps_up, capacity, lost_seconds = self.results, None, math.nan, math.nan
        if runs and not self._is_over:
            capacity = self.job.capacity_per_second(self.job.rates) if self.job else 0.0
            keeps_up = capacity > self.scenario.arriving_records_per_second and not self._falls_behind
            lost_seconds = float(np.mean([run.lost_seconds for run in runs]))
        return pd.Series(
            {
                "verdict": self.verdict,
                "p50_seconds": self.finish_seconds(0.5),
                "p90_seconds": self.finish_seconds(ON_TIME_ODDS),
                "on_time_probability": self.odds,
                "bottleneck": self.bottleneck,
                "binding_link": self.binding_link,
                "required_records_per_second": self.required_records_per_second,
                "bound_seconds": self.bound.seconds,
                "earliest_finish_seconds": self.bound.earliest_seconds,
                "lost_seconds": lost_seconds,
                "keeps_up": keeps_up,
                "capacity_records_per_second": capacity,
                "reason": repr(self),
            }
        )

    @property
    def _falls_behind(self) -> bool:
        return 2 * sum(run.outcome == state.FALLING_BEHIND for run in self.results) > len(self.results)

    def _why_no_finish(self) -> str:
        if self.verdict == "ruled out":
            return self.bound.finding
        if not self.bound.usable_workers:
            return f"Never finishes: {why_none(self.scenario)[1]}"
        if not len(self.crew):
            return "Never finishes: the schedule leaves no Mac available"
        if self.job is None:
            unknown, required = "Unknown until throughput is measured", self.required_records_per_second
            if not math.isfinite(required):
                return unknown
            return f"{unknown}; each Mac would need at least {human.number(required)} records/s"
        outcomes = [run.outcome for run in self.results if run.outcome != state.FINISHED]
        commonest = max(set(outcomes), key=outcomes.count)
        opening = "Falls behind" if commonest == state.FALLING_BEHIND else "Never finishes"
        return f"{opening}: {why_never(self.job, commonest)}"

    def _finish_in_words(self) -> str:
        s, runs = self.scenario, len(self.results)
        p50, p90 = self.finish_seconds(0.5), self.finish_seconds(ON_TIME_ODDS)
        show = human.durations_beside(s.deadline_seconds, p50, p90)
        median = show(p50)
        if "start" in s.given:
            median += f" ({moments.after(s.start, p50, s.timezone)})"
        if not (self.job and self.job.is_random):
            times = f"finishes in {median}"
        elif runs == 1:
            times = f"the only run finishes in {median}"
        else:
            times = f"median finish {median}, P90 {show(p90)}"
        if s.deadline_seconds is None:
            return times[0].upper() + times[1:]
        verdict, deadline = self.verdict.capitalize(), f"the {show(s.deadline_seconds)} deadline"
        if runs == 1:
            return f"{verdict}: {times} against {deadline}"
        if self.odds in (0, 1):
            return f"{verdict}: {'all' if self.odds else 'none of'} {runs:,} runs meet {deadline}; {times}"
        return f"{verdict}: {human.odds(self.odds)} odds of meeting {deadline}; {times}"

    def __repr__(self) -> str:
        if not math.isfinite(self.finish_seconds(0.5)):
            return self._why_no_finish()
        s, sentences = self.scenario, [self._finish_in_words()]
        if s.every_seconds:
            sentences.append("This is one round; plan() runs them all")
        if self.bottleneck == "task size":
            sentences.append(f"Tasks of {s.records_per_task:,} records hold it back; lower records_per_task")
        if self.binding_link and s.hosts.has_links:
            sentences.append(f"{self.usage.words(self.binding_link)} holds it back")
        if self.progress:
            done, now = self.progress.done_records, self.progress.now_seconds
            sentences.append(f"{human.count(done)} records were done in the first {human.duration(now)}")
        return ". ".join(sentences)


@overload
def forecast(  # type: ignore[overload-overlap]
    scenario: Mapping[str, Scenario],
    runs: int = ...,
    seed: int = ...,
    executor: Executor | None = ...,
    *,
    progress: LogLike | None = ...,
) -> pd.DataFrame: ...
@overload
def forecast(
    scenario: ScenarioLike,
    runs: int = ...,
    seed: int = ...,
    executor: Executor | None = ...,
    *,
    progress: LogLike | None = ...,
) -> Forecast: ...
def forecast(
    scenario: ScenarioLike,
    runs: int = RUNS,
    seed: int = 0,
    executor: Executor | None = None,
    *,
    progress: LogLike | None = None,
) -> Forecast | pd.DataFrame:
    """Simulate Macs pulling tasks from one queue until the job is done.

    It needs `records_per_second`, as measured: without it there are no runs, only the bound's verdict
    and the rate that each Mac would need. With nothing random in the scenario, it runs once.
    `{name: Scenario}` gives a table, with each one's summary as a row.

    `progress` is the log of a running job's tasks, as `calibrate` takes it. The forecast then goes on
    from there at the log's rates, and times count from the log's first start.
    """
    named, runs = by_name(scenario), checked_runs(runs)
    with Work("Forecasting", runs * len(named or [scenario]), executor) as work:
        with located("progress"):
            log = None if progress is None else read_log(progress, TASK_COLUMNS)

        def one(s: Scenario) -> Forecast:
            if log is None:
                return run_forecast(s, runs, seed, work)
            with located("progress"):
                stands = standing(s, log)
            return _go_on(stands, runs, seed, work)

        if named is None:
            return one(as_scenario(scenario))
        rows = []
        for name, s in named.items():
            with located(name):
                rows.append(one(s).summary.to_dict())
    return pd.DataFrame(rows, pd.Index(list(named)))


def _go_on(stands: Standing, runs: int, seed: int, work: Work) -> Forecast:
    crew, job = prepare(stands.rest, runs, seed, stands.macs)
    if stands.is_finished:
        job, results = None, [Run(finish_seconds=0, outcome=state.FINISHED)]
    elif job is None:
        results = [Run()]
    else:
        results = list(work.map(Alone(job, math.inf, stands.ready_seconds).result, range(job.runs)))
    whole = [
        run._replace(
            finish_seconds=max(run.finish_seconds + stands.rest_seconds, stands.now_seconds),
            records_done=run.records_done + stands.done_records,
        )
        for run in results
    ]
    return Forecast(stands.whole, stands.bound(), crew, job, whole, stands)


def checked_runs(runs: object) -> int:
    return int(argument("runs", runs, units.COUNT, positive=True, most=100_000))


def run_forecast(
    s: Scenario, runs: int, seed: int, work: Work, until_seconds: float = math.inf, macs: Hosts | None = None
) -> Forecast:
    """A run that is not done by `until_seconds` ends there, as if it never finished."""
    crew, job = prepare(s, runs, seed, macs)
    if job is None:
        return Forecast(s, bound(s), crew, None, [Run()] if s.has_throughput else [])
    is_usual = macs is None and until_seconds == math.inf and not work.has_callers_executor
    results = kept_runs(job) if is_usual else []
    if not results:
        results[:] = list(work.map(Alone(job, until_seconds).result, range(job.runs)))
    return Forecast(s, bound(s), crew, job, results.copy())


def prepare(s: Scenario, runs: int, seed: int, macs: Hosts | None) -> tuple[Crew, Job | None]:
    runs, seed = checked_runs(runs), argument("seed", seed, units.COUNT)
    crew = Crew(s, macs)
    if not (s.has_throughput and len(crew)):
        return crew, None
    engine.compiled_run()  # here, where a wait for the compiler can be shown
    return crew, Job(s, crew, runs, seed)
