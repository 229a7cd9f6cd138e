"""The inverse questions at 90% odds: how many records, how few Macs, and what size of task."""

import math
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.errors import InputError
from ..basics.running import Work
from ..basics.schedules import WEEK_SECONDS
from ..scenario.hosts import Hosts
from ..scenario.scenario import Scenario, as_scenario
from ..sizing.solve import Solution
from .forecasts import ON_TIME_ODDS, prepare, run_forecast
from .job import MOST_TASKS, Crew

_ODDS = f"at {human.percent(ON_TIME_ODDS)} odds"
# For each run, the most records that it has finished in time, and the fewest that it has not.
_Known = tuple[dict[int, int], dict[int, int]]


def _last_true(holds: Callable[[int], bool], low: int, high: int, precision: float = 0) -> int | None:
    if high < low or not holds(low):
        return None
    while high - low > precision * low:
        trial = (low + high + 1) // 2
        low, high = (trial, high) if holds(trial) else (low, trial - 1)
    return low


def _deadline_seconds(s: Scenario) -> float:
    s.resolved.check_throughput()
    Crew(s).macs.check_rates()
    if s.deadline_seconds is None:
        raise InputError("deadline_seconds: is needed for this question")
    return s.deadline_seconds


def _on_time(
    s: Scenario, runs: int, seed: int, work: Work, known: _Known | None = None, macs: Hosts | None = None
) -> bool:
    """The forecast's verdict, from no more runs than it takes to settle it."""
    _, job, numbers = prepare(s, runs, seed, s.deadline_seconds or 0, macs)
    if job is None:
        return False
    done, missed = known or ({}, {})
    met = sum(done.get(n, 0) >= s.records for n in numbers)
    open_runs = [n for n in numbers if done.get(n, 0) < s.records < missed.get(n, math.inf)]
    needed, results = math.ceil(ON_TIME_ODDS * len(numbers) - 1e-9), work.map(job.run, open_runs)
    for count, number in enumerate(open_runs):
        if met >= needed or met + len(open_runs) - count < needed:
            break
        in_time = next(results).finish_seconds < math.inf
        (done if in_time else missed)[number] = s.records
        met += in_time
    return met >= needed


def most_records(
    scenario: Scenario, runs: int = 200, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The most records that finish by the deadline at 90% odds, to within 0.5%."""
    s = as_scenario(scenario)
    deadline_seconds, crew = _deadline_seconds(s), Crew(s)
    nominal = float(crew.present_seconds(deadline_seconds) @ crew.macs.records_per_second)
    ceiling = int(min(nominal * (1 + 3 * s.throughput_spread) + 1, MOST_TASKS * s.records_per_task))
    with Work("Searching", 4 * runs, executor) as work:
        known: _Known = {}, {}
        value = _last_true(
            lambda n: _on_time(s.replace(records=n), runs, seed, work, known), 1, ceiling, 0.005
        )
        # The search took a run that finished more records to finish fewer too. That is only nearly so.
        while value and not _on_time(s.replace(records=value), runs, seed, work):
            value = int(value * 0.995) or None
    deadline = human.duration(deadline_seconds)
    if value is None:
        return Solution("records", None, f"Not even one record finishes in {deadline} {_ODDS}")
    most = units.COUNT.limit(value, up=False)
    return Solution("records", value, f"At most {most} records finish in {deadline} {_ODDS}")


def best_first(s: Scenario) -> Hosts:
    """The Macs that can take part, by the records that each could do in the time."""
    crew = Crew(s)
    records = crew.present_seconds(s.deadline_seconds or WEEK_SECONDS) * crew.macs.records_per_second
    return crew.macs[np.lexsort((~crew.macs.has_model, -records))]


def crew_sizes(most: int) -> list[int]:
    """Every size up to four, then evenly spaced on a log scale."""
    return sorted(
        {*range(1, min(most, 4) + 1), *np.geomspace(1, max(most, 1), 16).round().astype(int).tolist()}
    )[:most]


def fewest_macs(
    scenario: Scenario, runs: int = 200, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The fewest Macs that finish by the deadline at 90% odds, taking the most productive first.

    `.hosts` names them.
    """
    s = as_scenario(scenario)
    deadline, order = human.duration(_deadline_seconds(s)), best_first(s)
    with Work("Searching", 4 * runs, executor) as work:

        def late(count: int) -> bool:
            return not count or not _on_time(s, runs, seed, work, macs=order[:count])

        # More Macs can be slower, so find the first size that is enough before narrowing down.
        too_few = 0
        for enough in crew_sizes(len(order)):
            if not late(enough):
                count = (_last_true(late, too_few, enough - 1) or 0) + 1
                reason = (
                    f"{human.plural(count, 'Mac')} of the {len(order):,} can finish in {deadline} {_ODDS}"
                )
                return Solution("workers", count, reason, tuple(order[:count].names()))
            too_few = enough
    return Solution(
        "workers",
        None,
        f"No number of these {human.plural(len(order), 'Mac')} finishes in {deadline} {_ODDS}",
    )


def best_task_size(
    scenario: Scenario, runs: int = 50, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The `records_per_task` with the soonest P90 finish, among 100, 200, 500, 1,000 and so on.

    The model charges nothing per task, so of the sizes within 1% of the best it takes the scenario's
    own, or else the largest.
    """
    s = as_scenario(scenario)
    s.resolved.check_throughput()
    ladder = (step * 10**power for power in range(13) for step in (1, 2, 5))
    sizes = {size for size in ladder if s.records / 200_000 <= size <= s.records} | {s.records_per_task}
    with Work("Searching", len(sizes) * runs, executor) as work:
        p90: dict[int, float] = {}
        near_seconds = math.inf  # within 1% of the best so far
        for size in (s.records_per_task, *sorted(sizes - {s.records_per_task})):
            # Oversized tasks can drag on for years, so stop a run once it is out of contention.
            result = run_forecast(s.replace(records_per_task=size), runs, seed, work, near_seconds)
            p90[size] = result.summary["p90_seconds"]
            near_seconds = 1.01 * min(p90.values())
    if near_seconds == math.inf:
        return Solution("records_per_task", None, "The job never finishes, with any size of task")
    size = max(size for size in sizes if p90[size] <= near_seconds)
    now = f"{human.duration(p90[s.records_per_task])} with {s.records_per_task:,}"
    if p90[s.records_per_task] <= near_seconds:
        reason = f"Keep it: P90 is {now} records a task, and no size is over 1% sooner"
        return Solution("records_per_task", s.records_per_task, reason)
    reason = f"Tasks of {size:,} records: P90 {human.duration(p90[size])}, against {now}"
    return Solution("records_per_task", size, reason)


def finish_by_macs(
    s: Scenario, runs: int = 20, seed: int = 0, executor: Executor | None = None
) -> pd.DataFrame:
    """Finish time against the number of Macs, taking the most productive first."""
    s.resolved.check_throughput()
    order = best_first(s)
    columns, rows = ["p50_seconds", "p90_seconds"], {}
    counts = set(crew_sizes(len(order)))
    with Work("Forecasting", len(counts) * runs, executor) as work:
        while counts:
            for count in counts:
                rows[count] = run_forecast(s, runs, seed, work, macs=order[:count]).summary[columns].tolist()
            # Close in on the fastest size, until its neighbours are the next whole numbers.
            known = sorted(rows)
            best = known.index(min(known, key=lambda count: rows[count][0]))
            counts = {
                (known[best] + other) // 2 for other in known[max(0, best - 1) : best + 2]
            } - rows.keys()
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="workers"), columns, float).sort_index()
