"""The inverse questions: how far can one input go before the job must miss the deadline?"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..basics import human, units
from ..basics.arrays import Array, Flags, Floats
from ..basics.errors import InputError
from ..scenario.checks import NEEDS_A_CACHE
from ..scenario.resolved import Resolved
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .census import usable_and_cached
from .earliest import earliest_finish_seconds
from .headroom import why_none
from .levers import record_tokens
from .links import LinkBound, binding_link, link_bound
from .verdicts import bound

# The fields that can be solved for: by the deadline, for their most or least, or by memory alone.
MOST = (
    "records",
    "vector_dimensions",
    "workers",
    "input_bytes_per_record",
    "output_bytes_per_record",
    "input_tokens_per_record",
    "output_tokens_per_record",
)
IN_MEMORY = ("context_tokens", "concurrent_records")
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


def _last_true(holds: Callable[[Array], Flags], low: int, high: int = NO_LIMIT) -> int | None:
    """The largest whole number in the range for which `holds`, given that it holds up to a point.

    The first trials double in size, and each later round divides the gap that is left.
    """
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


def _usable(resolved: Resolved) -> Array:
    return usable_and_cached(resolved)[0]


def _links(resolved: Resolved) -> LinkBound:
    return link_bound(resolved, *usable_and_cached(resolved))


def _seconds(resolved: Resolved) -> Floats:
    """The earliest finish or, without a throughput, the transfer bound. With no usable Mac it is infinite."""
    if resolved.has_throughput:
        return earliest_finish_seconds(resolved)
    usable, cached = usable_and_cached(resolved)
    return np.where(usable > 0, link_bound(resolved, usable, cached).seconds, np.inf)


class _Found(NamedTuple):
    limit: float | None  # None where no value is in time
    nearest: float  # the value that then comes nearest


class _Question:
    """One field of a scenario, tried against its deadline."""

    def __init__(self, s: Scenario, field: str, deadline_seconds: float) -> None:
        self.s, self.field, self.deadline_seconds = s, field, deadline_seconds
        # More Macs only add downloads to the transfer bound, but they bring a finish forward.
        self.is_least = field in LEAST or (field == "workers" and s.has_throughput)

    def search(self, usable_workers: int) -> _Found:
        if self.field == "workers":
            return self.fewest_workers() if self.is_least else self.most_workers()
        if self.field == "cached_workers":
            return self.fewest_cached(usable_workers)
        if self.is_least:
            return self.least_rate()
        least = 1 if Scenario.fields[self.field].positive else 0
        return self.most(least, _most_allowed(self.s, self.field))

    def at(self, values: Array) -> Resolved:
        return self.s.varied({self.field: values})

    def in_time(self, values: Array) -> Flags:
        return _seconds(self.at(values)) <= self.deadline_seconds

    def most(self, low: int, high: int) -> _Found:
        return _Found(_last_true(self.in_time, low, high), nearest=low)

    def least_rate(self) -> _Found:
        """Positive floats are in the same order as their bits, so the search is exact to the last one."""
        low, high = np.array([1e-12, 1e18]).view(np.int64).tolist()
        too_slow = _last_true(lambda bits: ~self.in_time(bits.view(float)), low, high)
        rate = float(np.array((too_slow or low) + 1).view(float))
        return _Found(None if too_slow == high else rate, nearest=rate)

    def fewest_cached(self, usable: int) -> _Found:
        uncached = _last_true(lambda counts: self.in_time(usable - counts), 0, usable)
        return _Found(None if uncached is None else usable - uncached, nearest=usable)

    def fewest_workers(self) -> _Found:
        """Past some number more Macs are slower, so each number is tried."""
        least = max(int(self.s.resolved.cached_workers or 0), 1)
        counts = np.arange(least, max(self.s.listed_macs or _MOST_MACS, least) + 1)
        seconds = np.broadcast_to(_seconds(self.at(counts)), counts.shape)
        enough = counts[seconds <= self.deadline_seconds]
        fastest = counts[np.where(np.isnan(seconds), np.inf, seconds).argmin()]
        return _Found(int(enough[0]) if len(enough) else None, nearest=int(fastest))

    def most_workers(self) -> _Found:
        """The first Macs of a list may be unable to take the model, so the search starts after them."""
        most = self.s.listed_macs or NO_LIMIT
        unable = _last_true(lambda counts: _usable(self.at(counts)) == 0, 1, most) or 0
        return self.most(max(unable + 1, int(self.s.resolved.cached_workers or 0)), most)

    def limit_words(self, value: float) -> str:
        s, field = self.s, self.field
        deadline = f"the {human.duration(self.deadline_seconds)} deadline"
        if field == "cached_workers" and not value:
            needs = "the earliest finish" if s.has_throughput else "transfers"
            return f"none is needed for {needs} to fit in {deadline}"
        if field == "workers" and value == s.listed_macs and not self.is_least:
            return f"transfers fit in {deadline} with all {value:,} listed"
        kind = Scenario.fields[field].kind
        assert kind
        shown = f"{value:,}" if kind in (units.COUNT, units.TOKENS) else kind.limit(value, up=self.is_least)
        if field == "workers" and self.is_least and s.listed_macs:
            shown = f"the first {shown}"
        limit = f"at least {shown}" if self.is_least else f"at most {shown}"
        if s.has_throughput:
            return f"{limit}, or even the earliest finish at the given rates misses {deadline}"
        return f"{limit}, or transfers alone miss {deadline}"

    def failure_words(self, best: float) -> str:
        at_best = self.at(np.array(best))
        links = _links(at_best)
        seconds = (earliest_finish_seconds(at_best) if self.s.has_throughput else links.seconds).item()
        cause = "the dataset binds"
        if links.moved.model_transfer_bytes > links.moved.dataset_transfer_bytes:
            cause = "model downloads bind"
        if at_best.hosts.has_links:
            cause += f", on {binding_link(at_best, links)}"
        show = human.durations_beside(self.deadline_seconds, seconds)
        shown, time = Scenario.fields[self.field].show(best), show(seconds)
        deadline = f"the {show(self.deadline_seconds)} deadline"
        if not self.s.has_throughput:
            return f"even {shown} needs {time} on the link, past {deadline}; {cause}"
        if links.seconds < seconds / 2:
            cause = "the Macs' rates and schedules bind"
        return f"no value is enough. At best the earliest finish is {time}, past {deadline}; {cause}"


def _most_allowed(s: Scenario, field: str) -> int:
    """A record's tokens cannot pass a context that was given."""
    if not (field.endswith("tokens_per_record") and s.context_tokens and "context_tokens" in s.given):
        return NO_LIMIT
    return s.context_tokens - record_tokens(s) + int(getattr(s, field))


def _most_in_memory(s: Scenario, field: str) -> Solution:
    """The most that keeps every Mac that can take the model now or, if none can, that any Mac fits."""
    if s.context_tokens is None:
        raise InputError(f"{field}: {NEEDS_A_CACHE}")
    least = max(1, record_tokens(s)) if field == "context_tokens" else 1

    def usable(values: Array) -> Array:
        return _usable(s.varied({field: values}))

    macs = max(1, int(usable(np.array(getattr(s, field)))))
    value, label = _last_true(lambda values: usable(values) >= macs, least), Scenario.fields[field].label
    if value is None:
        why = why_none(s.replace(**{field: least}))[1]
        return Solution(field, None, f"{label}: even {least:,} does not fit; {why}")
    if value == NO_LIMIT:
        words = f"{label}: memory sets no limit, as this model's cache stops growing"
        return Solution(field, math.inf, words)
    words = f"{label}: at most {value:,} to fit on {human.plural(int(usable(np.array(value))), 'Mac')}"
    on_any = _last_true(lambda values: usable(values) > 0, value)
    if on_any is not None and value < on_any < NO_LIMIT:
        words += f", or {on_any:,} on the roomiest {int(usable(np.array(on_any))):,}"
    return Solution(field, value, words)


def solve(scenario: ScenarioLike, field: str) -> Solution:
    """How far one input can go before the job must miss its deadline: a limit on what is possible.

    It finds the most records, dimensions or input, or the least bandwidth, cached workers or
    `throughput_scale`. With a throughput it judges the earliest finish, and finds the fewest workers.
    Without one it judges the transfer bound, and finds the most. The longest `context_tokens` and the
    most `concurrent_records` are those that fit in memory, and need no deadline.
    """
    s = as_scenario(scenario)
    if field not in MOST + LEAST + IN_MEMORY:
        raise InputError(f"cannot solve for {field!r}; choose from {', '.join(MOST + LEAST + IN_MEMORY)}")
    if field in IN_MEMORY:
        return _most_in_memory(s, field)
    if getattr(s, field) is None:
        raise InputError(f"cannot solve for {field}, which this job does not have")
    if s.deadline_seconds is None:
        raise InputError("deadline_seconds: is needed to solve for anything but the KV cache; give one")
    # Past the first n Macs of a list, there may be others that can take the model.
    now = bound(s.replace(workers=s.listed_macs or s.workers) if field == "workers" else s)
    if not now.usable_workers:
        cause, words = why_none(now.scenario)
        label = Scenario.fields[field].label
        return Solution(field, None, f"{label}: no value is enough, because {cause} binds: {words}")
    if field == "throughput_scale" or (s.has_throughput and not now.has_rates):
        now.scenario.resolved.check_throughput()

    question = _Question(s, field, s.deadline_seconds)
    value, nearest = question.search(now.usable_workers)
    words = question.failure_words(nearest) if value is None else question.limit_words(value)
    return Solution(field, value, f"{Scenario.fields[field].label}: {words}")
