"""Will it finish in time? Many runs of the pull queue, summed up as odds."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.fields import argument
from ..basics.running import Work
from ..basics.schedules import WEEK_SECONDS, moment
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario, as_scenario
from ..sizing.headroom import why_none
from ..sizing.verdicts import Bound, bound
from . import engine, state
from .job import Crew, Job, Run

ON_TIME_ODDS, LATE_ODDS = 0.9, 0.1
_COLUMNS = list(Run._fields[: Run._fields.index("outcome")])


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """`.summary` has the verdict and the odds, `.runs` a row per run, and `.backlog` the burn-down."""

    scenario: Scenario
    bound: Bound
    crew: Crew
    job: Job | None  # None where nothing can be run
    results: list[Run]

    @cached_property
    def runs(self) -> pd.DataFrame:
        return pd.DataFrame([run[: len(_COLUMNS)] for run in self.results], columns=_COLUMNS).rename_axis(
            "run"
        )

    @cached_property
    def backlog(self) -> pd.DataFrame:
        """Records left by seconds from the start: the P10, P50 and P90 over the runs."""
        curves = [run for run in self.results if len(run.backlog)]
        step_seconds = max((run.backlog_step_seconds for run in curves), default=1)
        grid = np.empty((len(curves), state.BACKLOG_POINTS + 1))
        points = 0
        for row, run in zip(grid, curves, strict=True):
            samples = run.backlog[:: round(step_seconds / run.backlog_step_seconds)]
            row[: len(samples)] = samples
            row[len(samples) :] = 0 if run.outcome == state.FINISHED else samples[-1]
            points = max(points, len(samples) + (run.outcome == state.FINISHED))
        quantiles = np.quantile(grid[:, :points], [0.1, 0.5, 0.9], axis=0).T if curves else None
        index = pd.Index(np.arange(points) * step_seconds, name="seconds")
        return pd.DataFrame(quantiles, index, ["p10_records", "p50_records", "p90_records"], float)

    @cached_property
    def summary(self) -> "pd.Series[Any]":
        s, crew, runs = self.scenario, self.crew, self.results
        deadline_seconds = s.deadline_seconds
        required = odds = p50 = p90 = lost_seconds = capacity = math.nan
        bottleneck = keeps_up = None
        if deadline_seconds is not None:
            mac_seconds = crew.present_seconds(deadline_seconds).sum()
            records = s.records + s.arriving_records_per_second * deadline_seconds
            required = records / mac_seconds if mac_seconds else math.inf
        if not runs:
            verdict = "ruled out" if self.bound.verdict == "ruled out" else "unknown"
        else:
            finishes = np.sort([run.finish_seconds for run in runs])
            p50, p90 = (float(finishes[math.ceil(share * len(runs) - 1e-9) - 1]) for share in (0.5, 0.9))
            lost_seconds = float(np.mean([run.lost_seconds for run in runs]))
            shares = np.mean(
                [(run.compute_share, run.link_share, run.availability_share) for run in runs], axis=0
            )
            bottleneck = (
                ("compute", "link", "availability")[shares.argmax()]
                if self.bound.usable_workers
                else why_none(s)[0]
            )
            capacity = self.job.capacity_records(self.job.rates).sum() / WEEK_SECONDS if self.job else 0
            behind = np.mean([run.outcome == state.FALLING_BEHIND for run in runs]) >= 0.5
            keeps_up = bool(capacity > s.arriving_records_per_second and not behind)
            if deadline_seconds is None:
                verdict = "late" if p50 == math.inf else "no deadline"
            else:
                odds = float(np.mean(finishes <= deadline_seconds))
                verdict = "on time" if odds >= ON_TIME_ODDS else "late" if odds <= LATE_ODDS else "at risk"
        return pd.Series(
            {
                "verdict": verdict,
                "p50_seconds": p50,
                "p90_seconds": p90,
                "on_time_probability": odds,
                "bottleneck": bottleneck,
                "required_records_per_second": float(required),
                "bound_seconds": self.bound.seconds,
                "lost_seconds": lost_seconds,
                "keeps_up": keeps_up,
                "capacity_records_per_second": float(capacity),
                "reason": self._reason(verdict, p50, p90, odds, required),
            }
        )

    def _reason(self, verdict: str, p50: float, p90: float, odds: float, required: float) -> str:
        if verdict == "ruled out":
            return self.bound.finding
        if not self.bound.usable_workers:
            return f"Never finishes: {why_none(self.scenario)[1]}"
        if not len(self.crew):
            return "Never finishes: the schedule leaves no Mac available"
        if verdict == "unknown":
            need = (
                f"; each Mac would need at least {human.number(required)} records/s"
                if required < math.inf
                else ""
            )
            return f"Unknown until throughput is measured{need}"
        if p50 == math.inf and self.job:
            outcomes = [run.outcome for run in self.results if run.outcome != state.FINISHED]
            return f"Never finishes: {self.job.why_never(max(set(outcomes), key=outcomes.count))}"
        end = (
            f" ({moment(self.crew.start_seconds + p50)})"
            if "start" in self.scenario.given and p50 < WEEK_SECONDS
            else ""
        )
        times = f"median finish {human.duration(p50)}{end}, P90 {human.duration(p90)}"
        if len(self.results) == 1:
            times = f"finishes in {human.duration(p50)}{end}"
        if (deadline_seconds := self.scenario.deadline_seconds) is None:
            return times[0].upper() + times[1:]
        deadline = f"the {human.duration(deadline_seconds)} deadline"
        if len(self.results) == 1:
            return f"{verdict.capitalize()}: {times} against {deadline}"
        return f"{verdict.capitalize()}: {human.percent(odds)} odds of meeting {deadline}; {times}"

    def __repr__(self) -> str:
        return str(self.summary["reason"])


def forecast(
    scenario: Scenario | Mapping[str, Any], runs: int = 200, seed: int = 0, executor: Executor | None = None
) -> Forecast:
    """Simulate Macs pulling tasks from one queue until the job is done.

    It needs `records_per_second`, as measured: without it there are no runs, only the bound's verdict
    and the rate that each Mac would need. With nothing random in the scenario, it runs once.
    """
    with Work("Forecasting", runs, executor) as work:
        return run_forecast(as_scenario(scenario), runs, seed, work)


def run_forecast(
    s: Scenario, runs: int, seed: int, work: Work, until_seconds: float = math.inf, macs: Hosts | None = None
) -> Forecast:
    crew, job, numbers = prepare(s, runs, seed, until_seconds, macs)
    if job is None:
        return Forecast(s, bound(s), crew, None, [Run()] if s.has_throughput else [])
    return Forecast(s, bound(s), crew, job, list(work.map(job.run, numbers)))


def prepare(
    s: Scenario, runs: int, seed: int, until_seconds: float, macs: Hosts | None
) -> tuple[Crew, Job | None, range]:
    """A run that is not done by `until_seconds` ends there, as if it never finished."""
    runs = argument("runs", runs, units.COUNT, positive=True, most=100_000)
    seed = argument("seed", seed, units.COUNT)
    crew = Crew(s, macs)
    if not (s.has_throughput and len(crew)):
        return crew, None, range(0)
    engine.compiled_run()
    job = Job(s, crew, seed, until_seconds)
    return crew, job, range(runs if job.is_random else 1)
