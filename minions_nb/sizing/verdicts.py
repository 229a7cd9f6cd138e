"""What a bound lets us say about one scenario."""

from dataclasses import dataclass

from ..basics import human
from ..scenario.scenario import Scenario
from .budget import BOUND, evaluate
from .formulas import downloads, link_seconds, transfers
from .headroom import why_none


@dataclass(frozen=True)
class Bound:
    """One scenario's bound. It can rule a job out; it never promises one."""

    scenario: Scenario
    results: dict[str, float]  # a row of `budget`
    floor_seconds: float  # the dataset and at most one download: no choice of Macs beats it

    @property
    def seconds(self) -> float:
        return float(self.results[BOUND])

    @property
    def usable_workers(self) -> int:
        return int(self.results["usable_workers"])

    @property
    def verdict(self) -> str:
        deadline_seconds = self.scenario.deadline_seconds
        if not self.usable_workers or (deadline_seconds and self.floor_seconds > deadline_seconds):
            return "ruled out"
        if deadline_seconds is None:
            return "fits"
        return "use fewer Macs" if self.seconds > deadline_seconds else "not ruled out"

    @property
    def finding(self) -> str:
        s = self.scenario
        if not self.usable_workers:
            return f"Ruled out: {why_none(s)[1]}"
        least, floor = (f"at least {human.duration(t)}" for t in (self.seconds, self.floor_seconds))
        deadline = f"the {human.duration(s.deadline_seconds or 0)} deadline"
        everyone = f"with all {self.usable_workers:,}"
        return {
            "fits": f"Moving the data takes {least}; compute time is unknown",
            "not ruled out": f"Not ruled out: moving the data takes {least} of {deadline}",
            "use fewer Macs": f"Use fewer Macs: {everyone}, transfers take {least}, past {deadline}",
            "ruled out": f"Ruled out: transfers alone take {floor}, past {deadline}",
        }[self.verdict]


def bound(s: Scenario) -> Bound:
    results = {name: value.item() for name, value in evaluate(s.resolved).items()}
    least = transfers(s.resolved.demand, s.records, downloads(1, s.cached_workers))
    floor_seconds = link_seconds(least.total_transfer_bytes, s.shared_bytes_per_second)
    return Bound(s, results, float(floor_seconds))
