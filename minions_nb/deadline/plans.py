"""Which jobs can the Macs take on? A plan for the whole queue."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located
from ..basics.fields import argument
from ..basics.running import Work
from ..basics.schedules import WEEK_SECONDS
from ..scenario.fields import PRICES
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .choice import MOST_TRIES, Choice, Judge, choose
from .crew import Crew
from .forecasts import RUNS, checked_runs
from .job import Job
from .lineup import MOST_JOBS, Booking, Lineup, line_up
from .on_time import ON_TIME_ODDS, quantile
from .prices import best_offer, price_per_mac_second
from .reasons import why_it_cannot_run, why_it_is_late
from .simulation import busy_seconds
from .together import Together

MACS = "Macs"


class Row(NamedTuple):
    """One job. Times are on the Macs, from the job's own start; for a recurring job, of its slowest round."""

    where: str  # Macs, rent, API or nowhere
    p50_seconds: float = math.nan
    p90_seconds: float = math.nan
    on_time_probability: float = math.nan
    cost: float = math.nan  # where it goes, for all its rounds
    reason: str = ""
    deadline_seconds: float = math.nan
    rounds: int = 1
    saving: float = math.nan  # against the cheaper of renting and an API


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """`.table` has a row per job, in running order, and `.calendar` what the Macs do when."""

    lineup: Lineup
    kept: tuple[Booking, ...]  # the jobs on the Macs
    rows: dict[str, Row]
    is_best: bool  # False if there were too many sets to try
    runs: int
    seed: int

    @property
    def scenarios(self) -> dict[str, Scenario]:
        return {job.name: job.scenario for job in self.lineup.bookings}

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.rows.values()), pd.Index(list(self.rows), name="job"))

    @cached_property
    def calendar(self) -> pd.DataFrame:
        """The mean number of Macs on each job from each time to the next, in a run at the given rates."""
        if not self.kept:
            return pd.DataFrame(index=pd.Index([], float, name="seconds"))
        arrays = Together(self.kept, self.lineup, 1, self.seed).typical_run()
        clock = arrays["clock"][0]
        so_far = arrays["samples"]["busy_seconds"].reshape(-1, len(self.kept))[: clock["samples"]]
        macs = np.diff(so_far, axis=0, append=[busy_seconds(arrays)]).clip(min=0) / clock["sample_seconds"]
        seconds = pd.Index(np.arange(len(macs)) * clock["sample_seconds"], name="seconds")
        return pd.DataFrame(macs, seconds, [job.name for job in self.kept])

    @property
    def crew(self) -> Crew:
        """Every Mac that could work, on the plan's clock."""
        return self.lineup.crew(self.lineup.macs.are_eligible)

    def money(self, amount: float) -> str:
        return human.money(amount, self.lineup.currency)

    @property
    def _unmeasured(self) -> list[str]:
        """The jobs that fit, but have no rate."""
        return [
            name for name, s in self.scenarios.items() if not s.has_throughput and s.resolved.usable.any()
        ]

    @property
    def finding(self) -> str:
        """The decision, in a line."""
        kept, jobs = len(self.kept), len(self.rows)
        if len(self._unmeasured) == jobs:
            return f"Whether the Macs can take {'the job' if jobs == 1 else 'any job'} is not known yet"
        if jobs == 1:
            words = f"The Macs {'take' if kept else 'do not take'} the job"
        elif jobs == 2:
            words = f"The Macs take {('neither job', '1 of the 2 jobs', 'both jobs')[kept]}"
        else:
            share = {0: "none of the", jobs: "all"}.get(kept, f"{kept} of the")
            words = f"The Macs take {share} {jobs} jobs"
        savings = [self.rows[job.name].saving for job in self.kept]
        if (saving := np.nansum(savings)) > 0:
            words += f", and save {'at least ' if np.isnan(savings).any() else ''}{self.money(saving)}"
        return words

    @property
    def decision(self) -> list[str]:
        """The finding, where each job goes, and what it all costs: a sentence each."""
        sentences, table = [self.finding], self.table
        openings = {MACS: "On the Macs, in this order", "rent": "Rent GPUs for", "API": "Send to an API"}
        for where, opening in (openings | {"nowhere": "With nowhere to go"}).items():
            if len(names := table.index[table["where"] == where]):
                sentences.append(f"{opening}: {listed(names, MOST_JOBS)}")
        if unmeasured := self._unmeasured:
            sentences.append(f"The Macs might take {listed(unmeasured, MOST_JOBS)}, once a rate is measured")
        costs = table.loc[table["where"] != "nowhere", "cost"]
        if costs.notna().any():
            words = f"{'It costs' if len(costs) == 1 else 'In all, the jobs cost'} {self.money(costs.sum())}"
            if any(job.recurs for job in self.lineup.bookings):
                span = human.duration(self.lineup.span_seconds)
                words += f", with the rounds that start in the first {span}"
            sentences.append(words)
            if costs.isna().any():
                unpriced = listed(costs.index[costs.isna()])
                sentences.append(
                    f"That leaves out {unpriced}, for lack of watts_per_worker and price_per_kwh"
                )
        if not self.is_best:
            sentences.append(f"The search stopped after {MOST_TRIES} sets, so another may save a little more")
        return sentences

    def __repr__(self) -> str:
        return ".\n".join(self.decision) + "."


def plan(
    scenarios: Mapping[str, ScenarioLike],
    order: Sequence[str] | None = None,
    runs: int = RUNS,
    seed: int = 0,
    executor: Executor | None = None,
) -> Plan:
    """Share one fleet among `{name: Scenario}`, and say where each job should go.

    A free Mac takes a task of the first job in `order` that it can run; by default, the order is by deadline.
    The Macs keep the set that saves the most while each job is on time at 90% odds, or with no prices,
    the most jobs. The others go to the cheaper of renting and an API, or nowhere.
    """
    expect(scenarios, Mapping, "the jobs by name, such as {'backfill': s}")
    if not 0 < len(scenarios) <= MOST_JOBS:
        raise InputError(f"a plan takes 1 to {MOST_JOBS} jobs, not {len(scenarios):,}")
    runs, seed = checked_runs(runs), int(argument("seed", seed, units.COUNT))
    named, reasons, savings = {}, {}, {}
    for name, s in scenarios.items():
        with located(name):
            named[name] = as_scenario(s)
    lineup = line_up(named, order)
    for job in lineup.bookings:
        with located(job.name):
            if why := why_it_cannot_run(job.scenario):
                reasons[job] = why
            else:
                savings[job] = _elsewhere_cost(job, lineup) - _likely_electricity_cost(job, lineup)
    with Work("Planning", 3 * runs, executor) as work:
        judge = Judge(lineup, runs, seed, work)
        choice = choose(list(savings), np.array(list(savings.values())), judge)
        least_first = sorted(choice.kept, key=lambda job: np.nan_to_num(savings[job], nan=math.inf))
        for job in (job for job in savings if job not in choice.kept):
            reasons[job] = _why_it_costs_more(job, lineup, choice) or why_it_is_late(job, least_first, judge)
    rows = {
        job.name: _row_elsewhere(job, lineup, reasons[job])
        if job in reasons
        else _row_on_macs(job, lineup, choice)
        for job in lineup.bookings
    }
    return Plan(lineup, choice.kept, rows, choice.is_best, runs, seed)


def makes_every_round(s: Scenario) -> bool:
    """Whether a recurring job is on time at 90% odds with the Macs to itself, whatever it costs."""
    if why_it_cannot_run(s):
        return False
    lineup = line_up({"job": s.replace(**dict.fromkeys(PRICES))}, None)
    with Work("Planning", RUNS, None) as work:
        return Judge(lineup, RUNS, 0, work).run(lineup.bookings)[0] is None


def _elsewhere_cost(job: Booking, lineup: Lineup) -> float:
    return best_offer(job.scenario).price_per_record * lineup.records(job)


def _electricity_cost(job: Booking, lineup: Lineup, mac_seconds_per_record: float) -> float:
    return price_per_mac_second(job.scenario) * mac_seconds_per_record * lineup.records(job)


def _setup_cost(job: Booking, others: Sequence[Booking]) -> float:
    """Set-up is paid once, so a job adds only what its own is above the others'."""
    return max(0, job.scenario.setup_cost - max((other.scenario.setup_cost for other in others), default=0))


def _likely_electricity_cost(job: Booking, lineup: Lineup) -> float:
    """Before any run, with each Mac working whenever it is there. Unpriced electricity is left out."""
    s = job.scenario
    alone = Job(s, Crew(s), runs=1, seed=0)
    present_seconds = alone.crew.present_seconds(WEEK_SECONDS)
    seconds_per_record = present_seconds.sum() / (present_seconds @ alone.with_transfers(alone.rates))
    return float(np.nan_to_num(_electricity_cost(job, lineup, seconds_per_record)))


def _why_it_costs_more(job: Booking, lineup: Lineup, choice: Choice) -> str | None:
    setup_cost = _setup_cost(job, choice.kept)
    here = setup_cost + _likely_electricity_cost(job, lineup)
    if not _elsewhere_cost(job, lineup) < here:
        return None
    why = f"On the Macs it would cost about {human.money(here, lineup.currency)}"
    if setup_cost:
        why += f", of which {human.money(setup_cost, lineup.currency)} is set-up"
    offer, cost = best_offer(job.scenario).words, human.money(_elsewhere_cost(job, lineup), lineup.currency)
    return f"{why}, against {cost} for {offer}. They are worth trying only if that price passes theirs"


def _row(job: Booking, lineup: Lineup, where: str) -> Row:
    deadline_seconds = job.deadline_seconds if job.deadline_seconds < math.inf else math.nan
    return Row(where, deadline_seconds=deadline_seconds, rounds=lineup.rounds(job))


def _row_elsewhere(job: Booking, lineup: Lineup, reason: str) -> Row:
    where = best_offer(job.scenario).where
    if where == "nowhere":
        reason += ". It has no price for renting or an API"
    return _row(job, lineup, where)._replace(cost=_elsewhere_cost(job, lineup), reason=reason)


def _row_on_macs(job: Booking, lineup: Lineup, choice: Choice) -> Row:
    place = choice.kept.index(job)
    finishes = np.array([outcome.finish_seconds[place] for outcome in choice.outcomes])
    p50, p90 = quantile(finishes, 0.5), quantile(finishes, ON_TIME_ODDS)
    each_seconds = float(np.median([outcome.mac_seconds_per_record[place] for outcome in choice.outcomes]))
    setup_cost, odds = _setup_cost(job, choice.kept[:place]), float(np.mean(finishes <= job.deadline_seconds))
    cost = setup_cost + _electricity_cost(job, lineup, each_seconds)
    saving = _elsewhere_cost(job, lineup) - (setup_cost if math.isnan(cost) else cost)
    if job.deadline_seconds == math.inf:
        reason, odds = f"It has no deadline, and takes {human.duration(p90)} at P90", math.nan
    else:
        spare = human.duration(job.deadline_seconds - p90)
        reason = f"{'Every round is on time' if job.recurs else 'On time'}, with {spare} to spare at P90"
    if saving > 0:
        reason += (
            f". It saves {human.money(saving, lineup.currency)} against {best_offer(job.scenario).words}"
        )
        if math.isnan(cost):
            reason += ", before electricity, which has no price"
    if setup_cost:
        reason += f". It bears {human.money(setup_cost, lineup.currency)} of set-up, which is paid once"
    return _row(job, lineup, MACS)._replace(
        p50_seconds=p50, p90_seconds=p90, on_time_probability=odds, cost=cost, reason=reason, saving=saving
    )
