"""The inverse questions: how far can one input go before the bound misses the deadline?"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..basics import human, units
from ..basics.arrays import Array, Flags, Floats
from ..basics.errors import InputError
from ..scenario.resolved import Resolved
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .census import usable_and_cached
from .formulas import Transfers, downloads, link_seconds, transfers
from .headroom import why_none
from .verdicts import bound

MOST = ("records", "vector_dimensions", "workers", "input_bytes_per_record")
LEAST = ("shared_bytes_per_second", "cached_workers")
NO_LIMIT = 2**62
_TRIALS = 64  # at a time: a budget of many scenarios costs little more than that of one


@dataclass(frozen=True, repr=False)
class Solution:
    """The limiting value of a field."""

    field: str
    value: float | None  # None where no value will do
    reason: str  # the answer in words
    hosts: tuple[str, ...] = ()  # which Macs, where the question was how few

    def __repr__(self) -> str:
        return self.reason


def last_true(holds: Callable[[Array], Flags], low: int, high: int = NO_LIMIT) -> int | None:
    """The largest whole number in the range for which `holds`, given that it holds up to a point."""
    best = None
    trials = [min(low + 2**power - 1, high) for power in range((high - low).bit_length() + 1)]
    while low <= high:
        for trial, held in zip(trials, np.broadcast_to(holds(np.array(trials)), len(trials)), strict=True):
            if not held:
                high = trial - 1
                break
            best, low = trial, trial + 1
        trials = [low + (high - low) * step // _TRIALS for step in range(_TRIALS + 1)]
    return best


def _moved(resolved: Resolved) -> Transfers:
    return transfers(resolved.demand, resolved.records, downloads(*usable_and_cached(resolved)))


def _seconds(resolved: Resolved) -> Floats:
    total_bytes = np.asarray(_moved(resolved).total_transfer_bytes, float)
    return np.asarray(link_seconds(total_bytes, np.asarray(resolved.shared_bytes_per_second, float)))


def solve(scenario: ScenarioLike, field: str) -> Solution:
    """The most records, dimensions, input or workers, or the least bandwidth or cached workers, that
    keeps the transfer bound within the deadline. That is a limit on what is possible, not a promise."""
    s = as_scenario(scenario)
    if field not in MOST + LEAST:
        raise InputError(f"cannot solve for {field!r}; choose from {', '.join(MOST + LEAST)}")
    if (deadline_seconds := s.deadline_seconds) is None:
        raise InputError("deadline_seconds: is needed to solve for anything")
    # Past the first n Macs of a list, there may be others that can take the model.
    now = bound(s.replace(workers=s.listed_macs or s.workers) if field == "workers" else s)
    if not now.usable_workers:
        cause, words = why_none(now.scenario)
        return Solution(field, None, f"The link does not matter, because {cause} binds: {words}")

    def in_time(values: Array) -> Flags:
        return _seconds(s.varied({field: values})) <= deadline_seconds

    value: float | None
    if field == "shared_bytes_per_second":
        value = best = now.results["total_transfer_bytes"] / deadline_seconds
        while not in_time(np.array(value)):
            value = math.nextafter(value, math.inf)
    elif field == "cached_workers":
        best = usable = now.usable_workers
        uncached = last_true(lambda counts: in_time(usable - counts), 0, usable)
        value = None if uncached is None else usable - uncached
    elif field == "workers":
        most = s.listed_macs or NO_LIMIT
        useless = last_true(lambda counts: usable_and_cached(s.varied({field: counts}))[0] == 0, 1, most)
        best = max((useless or 0) + 1, int(s.resolved.cached_workers or 0))
        value = last_true(in_time, best, most)
    else:
        best = int(Scenario.fields[field].positive)
        value = last_true(in_time, best)
    deadline = f"the {human.duration(deadline_seconds)} deadline"
    words = _why_not(s, field, best, deadline) if value is None else _limit(s, field, value, deadline)
    return Solution(field, value, f"{Scenario.fields[field].label}: {words}")


def _limit(s: Scenario, field: str, value: float, deadline: str) -> str:
    if field == "cached_workers" and not value:
        return f"none is needed for transfers to fit in {deadline}"
    if field == "workers" and value == s.listed_macs:
        return f"transfers fit in {deadline} with all {value:,} listed"
    kind = Scenario.fields[field].kind
    assert kind
    shown = f"{value:,}" if kind is units.COUNT else kind.limit(value, up=field in LEAST)
    return f"at {'most' if field in MOST else 'least'} {shown}, or transfers alone miss {deadline}"


def _why_not(s: Scenario, field: str, best: float, deadline: str) -> str:
    at_best = s.varied({field: np.array(best)})
    moved = _moved(at_best)
    mostly_models = moved.model_transfer_bytes > moved.dataset_transfer_bytes
    return (
        f"even {Scenario.fields[field].show(best)} needs {human.duration(_seconds(at_best).item())} on the "
        f"link, past {deadline}; {'model downloads bind' if mostly_models else 'the dataset binds'}"
    )
