"""What a bound lets us say about one scenario."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..basics import human
from ..scenario.scenario import Scenario
from .budget import BOUND, EARLIEST, evaluate
from .census import usable_and_cached
from .earliest import earliest_finish_seconds
from .formulas import downloads, rate_factor, transfers
from .headroom import why_none
from .links import binding_link, link_bound


@dataclass(frozen=True)
class Bound:
    """One scenario's bound. It can rule a job out; it never promises one."""

    scenario: Scenario
    results: dict[str, float]  # a row of `budget`
    floor_seconds: float  # the dataset and at most one download: no choice of Macs beats it
    binding_link: str  # in words, such as `the shared link`

    @property
    def seconds(self) -> float:
        return float(self.results[BOUND])

    @property
    def earliest_seconds(self) -> float:
        """The earliest finish at the given rates, or NaN without them."""
        return self.results.get(EARLIEST, math.nan)

    @property
    def has_rates(self) -> bool:
        return not math.isnan(self.earliest_seconds)

    @property
    def usable_workers(self) -> int:
        return int(self.results["usable_workers"])

    @property
    def verdict(self) -> str:
        deadline_seconds = self.scenario.deadline_seconds
        if not self.usable_workers or (deadline_seconds and self.floor_seconds > deadline_seconds):
            return "ruled out"
        if self.earliest_seconds == math.inf or self.earliest_seconds > (deadline_seconds or math.inf):
            return "too slow"
        if deadline_seconds is None:
            return "fits"
        if self.scenario.has_throughput:  # a run need not wait for every Mac's download
            return "not ruled out"
        return "use fewer Macs" if self.seconds > deadline_seconds else "not ruled out"

    @property
    def show_time(self) -> Callable[[float], str]:
        times_seconds = (self.floor_seconds, self.earliest_seconds if self.has_rates else self.seconds)
        return human.durations_beside(self.scenario.deadline_seconds, *times_seconds)

    @property
    def finding(self) -> str:
        s = self.scenario
        if not self.usable_workers:
            return f"Ruled out: {why_none(s)[1]}"
        where = f". What binds is {self.binding_link}" if s.hosts.has_links else ""
        show = self.show_time
        floor = f"at least {show(self.floor_seconds)}"
        least = floor if s.has_throughput else f"at least {show(self.seconds)}"
        deadline = f"the {show(s.deadline_seconds or 0)} deadline"
        if self.has_rates and self.verdict != "ruled out":
            return self._finding_at_rates(deadline) + self._hope_in_the_error()
        everyone = f"with all {self.usable_workers:,}"
        words = {
            "fits": f"Moving the data takes {least}; compute time is unknown",
            "not ruled out": f"Not ruled out: moving the data takes {least} of {deadline}",
            "use fewer Macs": f"Use fewer Macs: {everyone}, transfers take {least}, past {deadline}",
            "ruled out": f"Ruled out: transfers alone take {floor}, past {deadline}",
        }[self.verdict]
        return words + where

    def _finding_at_rates(self, deadline: str) -> str:
        if self.earliest_seconds == math.inf:
            if self.scenario.resolved.usable_macs.are_ever_free().any():
                return "Too slow at the given rates: new records arrive faster than the Macs can do them"
            return "Never finishes: the schedule leaves no Mac available"
        earliest = f"the earliest finish is {self.show_time(self.earliest_seconds)}"
        return {
            "fits": f"At the given rates, {earliest}",
            "not ruled out": f"Not ruled out: at the given rates {earliest}, within {deadline}",
            "too slow": f"Too slow at the given rates: {earliest}, past {deadline}",
        }[self.verdict]

    def _hope_in_the_error(self) -> str:
        """A forecast draws rates around those given, so a job that is a little too slow has odds."""
        s = self.scenario
        if self.verdict != "too slow" or s.deadline_seconds is None or not s.throughput_error:
            return ""
        factor = rate_factor(s.throughput_error, slower_than=0.1)
        faster = replace(s.resolved, throughput_scale=s.throughput_scale * factor)
        if earliest_finish_seconds(faster) > s.deadline_seconds:
            return ""
        return f". Rates may be off by {human.percent(s.throughput_error)}, so it could still be on time"


def bound(s: Scenario) -> Bound:
    results = {name: value.item() for name, value in evaluate(s.resolved).items()}
    least = transfers(s.resolved.demand, s.records, downloads(1, s.cached_workers))
    links = link_bound(s.resolved, *usable_and_cached(s.resolved))
    floor_seconds = links._replace(moved=least, site_seconds=np.zeros(0)).seconds
    return Bound(s, results, float(floor_seconds), binding_link(s.resolved, links))
