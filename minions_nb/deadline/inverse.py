"""The inverse questions at 90% odds: how many records, and how few Macs."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.arrays import Floats
from ..basics.errors import InputError, listed
from ..basics.running import Work
from ..basics.schedules import WEEK_SECONDS
from ..scenario.hosts import Hosts
from ..scenario.resolved import Resolved
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from ..sizing.earliest import earliest_finish_seconds
from ..sizing.formulas import rate_factor
from ..sizing.headroom import why_none
from ..sizing.solve import Solution
from .crew import Crew
from .forecasts import RUNS, checked_runs, forecast, prepare, run_forecast
from .job import MOST_TASKS
from .on_time import ON_TIME_ODDS, runs_in
from .runs import Alone

AT_THE_ODDS = f"at {human.percent(ON_TIME_ODDS)} odds"
_STEP = 1.005  # between the numbers of records that are tried
_NEAR_RUNS = 2  # on each side of the P90 run, which give a first idea of the verdict
_MOST_NAMED = 6

Candidate = Callable[[int], tuple[Scenario, Hosts | None]]


def _deadline_seconds(s: Scenario) -> float:
    s.resolved.check_throughput()
    if s.deadline_seconds is None:
        raise InputError("deadline_seconds: is missing, and this question is about what finishes by it")
    return s.deadline_seconds


def settle_on_time(
    s: Scenario,
    macs: Hosts | None,
    runs: int,
    seed: int,
    work: Work,
    roughly: bool = False,
    slowest_first: list[int] | None = None,
) -> bool:
    """The forecast's verdict, from no more runs than it takes to settle it; or a guess from a few.

    It starts from the order that the runs are likely to come in, which by default is that of their rates.
    """
    _, job = prepare(s, runs, seed, macs)
    if job is None:
        return False
    run = Alone(job, s.deadline_seconds or 0).result
    if slowest_first is None or len(slowest_first) != job.runs:
        present_seconds = job.crew.present_seconds(s.deadline_seconds or 0)
        slowest_first = sorted(range(job.runs), key=lambda run: float(job.rates_in(run) @ present_seconds))
    spare = job.runs - runs_in(ON_TIME_ODDS, job.runs)  # so many runs may miss
    first = max(0, spare - _NEAR_RUNS)
    near = slowest_first[first : spare + _NEAR_RUNS + 1]
    slower, faster = slowest_first[:first][::-1], slowest_first[spare + _NEAR_RUNS + 1 :]
    missed = sum(result.finish_seconds == math.inf for result in work.map(run, near))
    seems_on_time = missed <= spare - first
    if roughly:
        return seems_on_time
    # Those that should confirm the guess go first, so that the others are seldom needed.
    groups, unknown = ((faster, slower) if seems_on_time else (slower, faster)), job.runs - len(near)
    for numbers in groups:
        results = work.map(run, numbers)
        for _ in numbers:
            if missed > spare or missed + unknown <= spare:
                break
            missed, unknown = missed + (next(results).finish_seconds == math.inf), unknown - 1
    return missed <= spare


def _as_they_came(s: Scenario, macs: Hosts | None, runs: int, seed: int, work: Work) -> list[int]:
    """The runs' numbers, from the one that was furthest behind at the deadline to the soonest done."""
    results = run_forecast(s, runs, seed, work, s.deadline_seconds or 0, macs).results
    return sorted(range(len(results)), key=lambda n: (-results[n].finish_seconds, results[n].records_done))


def is_on_time(s: Scenario, roughly: bool = False) -> bool:
    """Whether `forecast(s)` would say so; or, `roughly`, a guess from a few runs."""
    with Work("Checking", RUNS, None) as work:
        return settle_on_time(s, None, RUNS, 0, work, roughly)


def _last_that_holds(holds: Callable[[int], bool], guess: int, count: int, stride: int) -> int:
    """The last of `count` candidates that holds, or -1. Strides from the guess grow, and are then halved."""
    low, high, trial = -1, count, guess  # `low` holds, and `high` does not
    while high - low > 1:
        if holds(trial := min(max(trial, low + 1), high - 1)):
            low, trial = trial, trial + stride
        else:
            high, trial = trial, trial - stride
        stride *= 2
        if low >= 0 and high < count:
            trial = (low + high) // 2
    return low


def _hardest_on_time(
    s: Scenario, every: Resolved, candidate: Candidate, runs: int, seed: int, executor: Executor | None
) -> int:
    """The last candidate that is on time, or -1. They run from the easiest to the hardest, as in `every`."""
    # The earliest finish at the P90 run's rates is where the search starts.
    scale = s.throughput_scale * rate_factor(s.throughput_error, ON_TIME_ODDS)
    in_time = earliest_finish_seconds(replace(every, throughput_scale=scale)) <= _deadline_seconds(s)
    count = len(in_time)
    guess = int(np.flatnonzero(in_time).max(initial=0))
    has_absences = bool((s.resolved.usable_macs.attendance < 1).any())
    slowest_first = None
    with Work("Searching", (3 if has_absences else 2) * checked_runs(runs), executor) as work:

        def holds(number: int, roughly: bool = False) -> bool:
            return settle_on_time(*candidate(number), runs, seed, work, roughly, slowest_first)

        guess = _last_that_holds(partial(holds, roughly=True), guess, count, stride=4)
        if has_absences:  # a run's rates then say little of its finish, and each bad guess costs a forecast
            slowest_first = _as_they_came(*candidate(max(guess, 0)), runs, seed, work)
            guess = _last_that_holds(partial(holds, roughly=True), guess, count, stride=2)
        return _last_that_holds(holds, guess, count, stride=1)


def most_records(
    scenario: ScenarioLike, runs: int = RUNS, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The most records that finish by the deadline at 90% odds, to within 0.5%."""
    s = as_scenario(scenario)
    deadline_seconds, crew = _deadline_seconds(s), Crew(s)
    computed = (
        float(crew.present_seconds(deadline_seconds) @ crew.macs.records_per_second) * s.throughput_scale
    )
    most = 2 * computed + 1  # even the luckiest of a single run's rates are not twice those given
    sizes = np.unique((_STEP ** np.arange(math.log(most, _STEP) + 1)).astype(np.int64))
    if 0 < s.records < sizes[-1]:  # so that the answer agrees with the job's own forecast
        sizes = np.union1d(sizes, [s.records])
    # A default task grows with the job, so the largest job says how many records the limit allows.
    sizes = sizes[sizes <= MOST_TASKS * s.replace(records=int(sizes[-1])).records_per_task]
    every = s.varied({"records": sizes})
    found = _hardest_on_time(
        s, every, lambda i: (s.replace(records=int(sizes[i])), None), runs, seed, executor
    )
    deadline = human.duration(deadline_seconds)
    if found < 0:
        return Solution(
            "records", None, f"Not even one record finishes in {deadline} {AT_THE_ODDS}{why_no_macs(s)}"
        )
    value = int(sizes[found])
    reason = f"At most {units.COUNT.limit(value, up=False)} records finish in {deadline} {AT_THE_ODDS}"
    if value < s.records:
        reason += f", which is fewer than the job's {units.COUNT.limit(s.records, up=True)}"
    return Solution("records", value, reason)


def why_no_macs(s: Scenario) -> str:
    """The end of a sentence, if no Mac can take part."""
    if len(Crew(s)):
        return ""
    return f": {'no Mac is ever free' if len(s.resolved.usable_macs) else why_none(s)[1]}"


def best_first(s: Scenario) -> Hosts:
    """The Macs that can take part, by the records that each could do in the time."""
    crew = Crew(s)
    macs, seconds = crew.macs, crew.present_seconds(s.deadline_seconds or WEEK_SECONDS)
    rates = macs.records_per_second * macs.attendance
    if macs.has_links:
        rates = _within_links(
            macs, rates * s.throughput_scale, seconds, float(s.resolved.demand.record_bytes)
        )
    return macs[np.lexsort((~macs.has_model, -seconds * rates))]


def _within_links(macs: Hosts, rates: Floats, seconds: Floats, record_bytes: float) -> Floats:
    """What each Mac adds once the better ones at its site have had their share of its link."""
    rates = np.minimum(rates, macs.link_bytes_per_second / record_bytes)
    each = pd.Series(rates).iloc[np.argsort(-seconds * rates, kind="stable")]
    taken = (each.groupby(macs.by_site_link()[0][each.index]).cumsum() - each).sort_index().to_numpy()
    return np.asarray(np.clip(macs.site_bytes_per_second / record_bytes - taken, 0, rates))


def fewest_macs(
    scenario: ScenarioLike, runs: int = RUNS, seed: int = 0, executor: Executor | None = None
) -> Solution:
    """The fewest Macs that finish by the deadline at 90% odds, taking the most productive first.

    `.hosts` names them.
    """
    s = as_scenario(scenario)
    deadline_seconds, order = _deadline_seconds(s), best_first(s)
    deadline, found, counts = human.duration(deadline_seconds), -1, np.arange(len(order), 0, -1)
    if len(order):
        # More Macs can be slower, so leave out each number that cannot be in time.
        best = s.resolved.on(order)
        counts = counts[earliest_finish_seconds(replace(best, workers=counts)) <= deadline_seconds]
    if len(counts):
        every = replace(best, workers=counts)
        found = _hardest_on_time(s, every, lambda i: (s, order[: counts[i]]), runs, seed, executor)
    if not len(order):
        return Solution("workers", None, f"No number of Macs finishes in {deadline}{why_no_macs(s)}")
    if found < 0:
        whole = forecast(s, runs, seed, executor)
        everyone = "With it" if len(order) == 1 else f"With all {len(order):,} that fit and have free hours"
        reason = (
            f"No number of these Macs finishes in {deadline} {AT_THE_ODDS}. {everyone}, the odds are "
            f"{human.odds(whole.odds)} and P90 is {human.duration(whole.finish_seconds(ON_TIME_ODDS))}"
        )
        return Solution("workers", None, reason)
    chosen = order[: counts[found]]
    in_time = f"finish in {deadline} {AT_THE_ODDS}"
    reason = (
        f"{human.plural(len(chosen), 'Mac')} of the {len(order):,} that fit and have free hours can {in_time}"
    )
    if len(chosen) == len(order):
        reason = f"It needs every Mac that fits and has free hours ({len(order):,}) to {in_time}"
    return Solution("workers", len(chosen), reason + _which(chosen, order), tuple(chosen.names()))


def _which(chosen: Hosts, among: Hosts) -> str:
    """The end of a sentence that says which Macs: a few by name, and many by their chips too."""
    if not among.name.any():  # Macs that are only counted differ in nothing else that a run sees
        return ", starting with those that have the model" if len(set(among.has_model)) > 1 else ""
    names = listed(chosen.names(), _MOST_NAMED)
    if len(chosen) <= _MOST_NAMED:
        return f": {names}"
    if not chosen.chip.all():
        return f": {names}; .hosts names them all"
    kinds = ", ".join(f"{count:,} × {chip}" for chip, count in Counter(chosen.chip).most_common())
    return f": {kinds}. They are {names}; .hosts names them all"


def finish_by_macs(s: Scenario, runs: int, seed: int = 0, executor: Executor | None = None) -> pd.DataFrame:
    """Finish time against the number of Macs, taking the most productive first."""
    s.resolved.check_throughput()
    order = best_first(s)
    rows: dict[int, Floats] = {}
    # Every number up to four, then evenly spaced on a log scale.
    spaced = np.geomspace(1, max(len(order), 1), 16).round().astype(int).tolist()
    counts = {count for count in (1, 2, 3, 4, *spaced) if count <= len(order)}
    with Work("Forecasting", len(counts) * runs, executor) as work:
        while counts:
            for count in counts:
                result = run_forecast(s, runs, seed, work, macs=order[:count])
                rows[count] = np.array([result.finish_seconds(0.5), result.finish_seconds(ON_TIME_ODDS)])
            # Close in on the fastest number, until its neighbours are the next whole numbers or within 3%.
            known = sorted(rows)
            best = min(known, key=lambda count: rows[count][0])
            neighbours = known[max(0, known.index(best) - 1) : known.index(best) + 2]
            halfway = {(best + other) // 2 for other in neighbours if abs(other - best) > 0.03 * best}
            counts = halfway - rows.keys()
    index = pd.Index(list(rows), name="workers")
    return pd.DataFrame(list(rows.values()), index, ["p50_seconds", "p90_seconds"], float).sort_index()
