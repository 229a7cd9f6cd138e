"""Which size of task finishes the job soonest?"""

import math
from concurrent.futures import Executor

from ..basics import human
from ..basics.running import Work
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from ..sizing.solve import Solution
from .forecasts import RUNS, checked_runs, run_forecast
from .inverse import AT_THE_ODDS, settle_on_time, why_no_macs
from .on_time import ON_TIME_ODDS

_FEW_RUNS = 10
_MOST_TASKS = 200_000  # with the smallest size that is tried
# P90s as multiples of the best.
_SAME, _NEAR, _IN_CONTENTION = 1.002, 1.01, 1.02

BySize = dict[int, float]  # P90 in seconds, by records a task


def best_task_size(
    scenario: ScenarioLike, runs: int = RUNS, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The `records_per_task` with the soonest P90 finish, among 100, 200, 500, 1,000 and so on.

    The model charges nothing per task, so of the sizes within 1% of the best it takes the scenario's
    own, or else the largest.
    """
    s, runs = as_scenario(scenario), checked_runs(runs)
    s.resolved.check_throughput()
    ladder = (step * 10**power for power in range(13) for step in (1, 2, 5))
    sizes = [size for size in ladder if s.records / _MOST_TASKS <= size <= s.records]
    with Work("Searching", len(sizes) * _FEW_RUNS + 3 * runs, executor) as work:
        p90 = _p90_by_size(s, sizes, min(runs, _FEW_RUNS), seed, work)
        if runs > _FEW_RUNS:  # few runs rank the sizes, and the figures given are whole forecasts' own
            p90 = _of_the_finalists(s, p90, runs, seed, work)
    return _in_words(s, p90)


def _p90_by_size(s: Scenario, sizes: list[int], runs: int, seed: int, work: Work) -> BySize:
    """Of the scenario's own size, and these."""
    p90 = {s.records_per_task: run_forecast(s, runs, seed, work).finish_seconds(ON_TIME_ODDS)}
    for size in (size for size in sizes if size not in p90):
        # Oversized tasks can drag on for years, so stop a run once it is out of contention.
        until_seconds = _IN_CONTENTION * min(p90.values())
        result = run_forecast(s.replace(records_per_task=size), runs, seed, work, until_seconds)
        p90[size] = result.finish_seconds(ON_TIME_ODDS)
    return p90


def _of_the_finalists(s: Scenario, rough: BySize, runs: int, seed: int, work: Work) -> BySize:
    """Small tasks take long to simulate, so they get a whole forecast only if they may change the answer."""
    best_seconds = min(rough.values())
    near = sorted(size for size in rough if rough[size] <= _IN_CONTENTION * best_seconds)
    best = max(size for size in rough if rough[size] <= _SAME * best_seconds)
    p90 = _p90_by_size(s, near[-1:], runs, seed, work)
    rivals = sorted({best, *near[-2:]} - p90.keys(), reverse=True)
    chosen = _chosen(s, p90)
    chosen_seconds = p90[chosen]
    to_beat_seconds = chosen_seconds / _NEAR
    if s.deadline_seconds and to_beat_seconds < s.deadline_seconds < chosen_seconds:
        to_beat_seconds = s.deadline_seconds

    def beats_it(size: int) -> bool:
        rival = s.replace(records_per_task=size, deadline_seconds=to_beat_seconds)
        return settle_on_time(rival, None, runs, seed, work)

    # A rival is ruled out by its slowest few runs, but it takes nearly all of them to show that it wins.
    seems_beaten = chosen_seconds == math.inf or rough[chosen] > _NEAR * best_seconds
    if seems_beaten or any(map(beats_it, rivals)):
        p90 |= _p90_by_size(s, rivals, runs, seed, work)
    return p90


def _chosen(s: Scenario, p90: BySize) -> int:
    best_seconds = min(p90.values())
    near_seconds = _NEAR * best_seconds
    if s.deadline_seconds and best_seconds <= s.deadline_seconds:  # nearly the best must not miss it
        near_seconds = min(near_seconds, s.deadline_seconds)
    near = [size for size in p90 if p90[size] <= near_seconds]
    if s.records_per_task in near:
        return s.records_per_task
    worth_it = [size for size in near if _NEAR * p90[size] <= p90[s.records_per_task]]
    return max(worth_it or near)


def _in_words(s: Scenario, p90: BySize) -> Solution:
    own, size = s.records_per_task, _chosen(s, p90)
    if p90[size] == math.inf:
        return Solution(
            "records_per_task", None, f"The job never finishes, with any size of task{why_no_macs(s)}"
        )
    show = human.durations_beside(s.deadline_seconds, p90[own], p90[size])
    now = f"{show(p90[own])} with {human.plural(own, 'record')} a task"
    if size == own:
        reason = f"Keep the size of a task: P90 is {now}, and no other size is over 1% sooner"
    else:
        reason = f"Use tasks of {human.plural(size, 'record')}: P90 is then {show(p90[size])}, against {now}"
    if s.deadline_seconds and p90[size] > s.deadline_seconds:
        reason += f". No size of task meets the {show(s.deadline_seconds)} deadline {AT_THE_ODDS}"
    return Solution("records_per_task", size, reason)
