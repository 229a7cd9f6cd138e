"""The inverse questions: how far can one input go before the job must miss the deadline?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..basics import human, units
from ..basics.arrays import Array, Flags, Floats
from ..basics.errors import InputError
from ..scenario.resolved import Resolved
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .census import usable_and_cached
from .earliest import earliest_finish_seconds
from .formulas import Transfers, downloads, link_seconds, transfers
from .headroom import why_none
from .verdicts import bound

MOST = ("records", "vector_dimensions", "workers", "input_bytes_per_record")
LEAST = ("shared_bytes_per_second", "cached_workers", "throughput_scale")
_MOST_MACS = 100_000  # that are tried, where there can be any number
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
    """The earliest finish or, without a throughput, the transfer bound."""
    if resolved.has_throughput:
        return earliest_finish_seconds(resolved)
    total_bytes = np.asarray(_moved(resolved).total_transfer_bytes, float)
    return np.asarray(link_seconds(total_bytes, np.asarray(resolved.shared_bytes_per_second, float)))


class _Question:
    """One field of a scenario, tried against its deadline."""

    def __init__(self, s: Scenario, field: str, deadline_seconds: float) -> None:
        self.s, self.field, self.deadline_seconds = s, field, deadline_seconds
        self.deadline = f"the {human.duration(deadline_seconds)} deadline"
        # More Macs only add downloads to the transfer bound, but they bring a finish forward.
        self.is_least = field in LEAST or (field == "workers" and s.has_throughput)

    def seconds(self, values: Array) -> Floats:
        return np.broadcast_to(_seconds(self.s.varied({self.field: values})), values.shape)

    def in_time(self, values: Array) -> Flags:
        return self.seconds(values) <= self.deadline_seconds

    def most(self, low: int, high: int = NO_LIMIT) -> tuple[float | None, float]:
        """Like each search here, it returns the answer, and the value that comes nearest if there is none."""
        return last_true(self.in_time, low, high), low

    def least_rate(self) -> tuple[float | None, float]:
        """Positive floats are in the same order as their bits, so the search is exact to the last one."""
        low, high = np.array([1e-12, 1e18]).view(np.int64).tolist()
        too_slow = last_true(lambda bits: ~self.in_time(bits.view(float)), low, high)
        value = float(np.array((too_slow or low) + 1).view(float))
        return (None if too_slow == high else value), value

    def least_cached(self, usable: int) -> tuple[float | None, float]:
        uncached = last_true(lambda counts: self.in_time(usable - counts), 0, usable)
        return (None if uncached is None else usable - uncached), usable

    def workers(self) -> tuple[float | None, float]:
        s, cached = self.s, int(self.s.resolved.cached_workers or 0)
        if self.is_least:  # past some number more Macs are slower, so try each
            counts = np.arange(max(cached, 1), max(s.listed_macs or _MOST_MACS, cached) + 1)
            seconds = np.nan_to_num(self.seconds(counts), nan=np.inf, posinf=np.inf)
            enough = counts[seconds <= self.deadline_seconds]
            return (int(enough[0]) if len(enough) else None), int(counts[seconds.argmin()])
        most = s.listed_macs or NO_LIMIT
        useless = last_true(lambda counts: usable_and_cached(s.varied({"workers": counts}))[0] == 0, 1, most)
        return self.most(max((useless or 0) + 1, cached), most)

    def limit_words(self, value: float) -> str:
        s, field = self.s, self.field
        if field == "cached_workers" and not value:
            needs = "the earliest finish" if s.has_throughput else "transfers"
            return f"none is needed for {needs} to fit in {self.deadline}"
        if field == "workers" and value == s.listed_macs and not self.is_least:
            return f"transfers fit in {self.deadline} with all {value:,} listed"
        kind = Scenario.fields[field].kind
        assert kind
        shown = f"{value:,}" if kind is units.COUNT else kind.limit(value, up=self.is_least)
        if field == "workers" and self.is_least and s.listed_macs:
            shown = f"the first {shown}"
        misses = (
            "even the earliest finish at the given rates misses"
            if s.has_throughput
            else "transfers alone miss"
        )
        return f"at {'least' if self.is_least else 'most'} {shown}, or {misses} {self.deadline}"

    def failure_words(self, best: float) -> str:
        at_best = self.s.varied({self.field: np.array(best)})
        moved, seconds = _moved(at_best), _seconds(at_best).item()
        cause = (
            "model downloads bind"
            if moved.model_transfer_bytes > moved.dataset_transfer_bytes
            else "the dataset binds"
        )
        shown, time = Scenario.fields[self.field].show(best), human.duration(seconds)
        if not self.s.has_throughput:
            return f"even {shown} needs {time} on the link, past {self.deadline}; {cause}"
        if link_seconds(moved.total_transfer_bytes, at_best.shared_bytes_per_second) < seconds / 2:
            cause = "the Macs' rates and schedules bind"
        return f"no value is enough. At best the earliest finish is {time}, past {self.deadline}; {cause}"


def solve(scenario: ScenarioLike, field: str) -> Solution:
    """How far one input can go before the job must miss its deadline: a limit on what is possible.

    It finds the most records, dimensions or input, or the least bandwidth, cached workers or
    `throughput_scale`. With a throughput it judges the earliest finish, and finds the fewest workers.
    Without one it judges the transfer bound, and finds the most.
    """
    s = as_scenario(scenario)
    if field not in MOST + LEAST:
        raise InputError(f"cannot solve for {field!r}; choose from {', '.join(MOST + LEAST)}")
    if s.deadline_seconds is None:
        raise InputError("deadline_seconds: is needed to solve for anything")
    # Past the first n Macs of a list, there may be others that can take the model.
    now = bound(s.replace(workers=s.listed_macs or s.workers) if field == "workers" else s)
    if not now.usable_workers:
        cause, words = why_none(now.scenario)
        return Solution(field, None, f"The link does not matter, because {cause} binds: {words}")
    if field == "throughput_scale" or (s.has_throughput and not now.has_rates):
        s.resolved.check_throughput()
        macs = now.scenario.resolved.usable_macs
        macs[macs.are_ever_free()].check_rates()

    question = _Question(s, field, s.deadline_seconds)
    if field == "workers":
        value, best = question.workers()
    elif field == "cached_workers":
        value, best = question.least_cached(now.usable_workers)
    elif field in LEAST:
        value, best = question.least_rate()
    else:
        value, best = question.most(int(Scenario.fields[field].positive))
    words = question.failure_words(best) if value is None else question.limit_words(value)
    return Solution(field, value, f"{Scenario.fields[field].label}: {words}")
