"""What a bound lets us say about one scenario, and a gate that holds it in CI."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..basics import human, units
from ..basics.errors import InputError, located
from ..scenario.scenario import Scenario, as_scenario
from .budget import BOUND, evaluate
from .formulas import link_seconds, transfer_bytes
from .headroom import headroom, why_none


@dataclass(frozen=True)
class Bound:
    """One scenario's bound. It can rule a job out; it never promises one."""

    scenario: Scenario
    results: dict[str, Any]  # a row of `budget`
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
    results = {name: value.item() for name, value in evaluate(s._given).items()}
    floor_bytes = transfer_bytes(s._values, 1, s.cached_workers)["total_transfer_bytes"]
    return Bound(s, results, link_seconds(float(floor_bytes), s.shared_bytes_per_second))


def _short(what: str, has: float, wanted: float, show: Callable[[float], str]) -> str:
    return f"{what} is {show(has)}, {show(wanted - has)} short of the {show(wanted)} required"


def gate(
    scenario: Scenario | Mapping[str, Any],
    *,
    headroom_bytes: int | str = 0,
    spare_seconds: float | str | None = None,
    usable_workers: int | None = None,
) -> str:
    """Fail a notebook cell when capacity falls below a threshold, saying by how much.

    Every Mac must take the model with `headroom_bytes` to spare, or `usable_workers` of them if that
    is given. With a deadline, the transfer bound must leave `spare_seconds` (by default, any) of it.
    """
    s = as_scenario(scenario)
    with located("headroom_bytes"):
        wanted_bytes = units.MEMORY.parse(headroom_bytes)
    with located("spare_seconds"):
        wanted_seconds = units.DURATION.parse(spare_seconds or 0)
        if spare_seconds is not None and s.deadline_seconds is None:
            raise InputError("needs the scenario's deadline_seconds")
    with located("usable_workers"):
        wanted_workers = int(Scenario.workers.parse(s.workers if usable_workers is None else usable_workers))
    hosts = headroom(s)
    able = hosts[hosts["fits"] | hosts["reason"].isin(["memory", "GPU limit"])]
    failures, passed = [], []
    if len(able) < wanted_workers:
        failures.append(
            f"at most {human.plural(len(able), 'Mac')} can take the model, "
            f"{wanted_workers - len(able):,} short of the {wanted_workers:,} required"
        )
    else:
        tightest = able.nlargest(wanted_workers, "headroom_bytes").iloc[-1]
        spare_bytes = tightest["headroom_bytes"]
        passed.append(f"{human.memory(spare_bytes)} of headroom on {human.plural(wanted_workers, 'Mac')}")
        if spare_bytes < wanted_bytes:
            failures.append(
                _short(f"headroom on {tightest['host']}", spare_bytes, wanted_bytes, human.memory)
            )
    if s.deadline_seconds is not None:
        left_seconds = s.deadline_seconds - bound(s).seconds
        passed.append(f"the transfer bound leaves {human.duration(left_seconds)} for compute")
        if left_seconds < wanted_seconds:
            failures.append(
                _short("time to spare after transfers", left_seconds, wanted_seconds, human.duration)
            )
    if failures:
        raise AssertionError("Capacity gate failed: " + "; ".join(failures))
    return "Capacity gate passed: " + "; ".join(passed)
