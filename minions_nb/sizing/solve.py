"""The inverse questions: how far can one input go before the bound misses the deadline?"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..basics import human, units
from ..basics.errors import InputError
from ..scenario.scenario import Scenario, as_scenario
from .formulas import link_seconds, transfer_bytes
from .headroom import headroom, why_none
from .verdicts import bound

MOST = ("records", "vector_dimensions", "workers", "input_bytes_per_record")
LEAST = ("shared_bytes_per_second", "cached_workers")


@dataclass(frozen=True, repr=False)
class Solution:
    """The limiting value of a field, or None where there is none. `reason` says it in words."""

    field: str
    value: float | None
    reason: str
    hosts: tuple[str, ...] = ()  # which Macs, where the question was how few

    def __repr__(self) -> str:
        return self.reason


def last_true(
    holds: Callable[[int], bool], low: int, high: float = math.inf, precision: float = 0
) -> int | None:
    """The largest whole number in the range for which `holds`, given that it holds up to a point."""
    if high < low or not holds(low):
        return None
    while high - low > precision * low:
        trial = 2 * low + 1 if high == math.inf else (low + int(high) + 1) // 2
        low, high = (trial, high) if holds(trial) else (low, trial - 1)
    return low


def solve(scenario: Scenario | Mapping[str, Any], field: str) -> Solution:
    """The most records, dimensions, input or workers, or the least bandwidth or cached workers, that
    keeps the transfer bound within the deadline. That is a limit on what is possible, not a promise."""
    s = as_scenario(scenario)
    if field not in MOST + LEAST:
        raise InputError(f"cannot solve for {field!r}; choose from {', '.join(MOST + LEAST)}")
    if (deadline_seconds := s.deadline_seconds) is None:
        raise InputError("deadline_seconds: is needed to solve for anything")
    # Past the first n Macs of a list, there may be others that can take the model.
    listing = field == "workers" and not isinstance(s.available_memory_bytes, int)
    now = bound(s.replace(workers=None) if listing else s)
    if not now.usable_workers:
        return Solution(
            field, None, "The link does not matter, because {} binds: {}".format(*why_none(now.scenario))
        )
    workers = _usable_among_first(s) if field == "workers" else None

    def moved(value: float) -> dict[str, int]:
        v = s._values | {field: value}
        counts = workers(int(value)) if workers else (now.usable_workers, v["cached_workers"])
        return transfer_bytes(v, *counts)

    def in_time(value: float) -> bool:
        rate = value if field == "shared_bytes_per_second" else s.shared_bytes_per_second
        return bool(
            link_seconds(float(moved(value)["total_transfer_bytes"]), float(rate)) <= deadline_seconds
        )

    value: float | None
    if field == "shared_bytes_per_second":
        value = best = now.results["total_transfer_bytes"] / deadline_seconds
        while not in_time(value):
            value = math.nextafter(value, math.inf)
    elif field == "cached_workers":
        best = now.usable_workers
        uncached = last_true(lambda count: in_time(best - count), 0, best)
        value = None if uncached is None else best - uncached
    elif workers:
        listed = now.scenario.workers if listing else math.inf
        useless = last_true(lambda count: not workers(count)[0], 1, listed) or 0
        best = max(useless + 1, s._given.get("cached_workers", 0))
        value = last_true(in_time, best, listed)
    else:
        best = int(Scenario.fields[field].positive)
        value = last_true(in_time, best)

    label, show = Scenario.fields[field].label, Scenario.fields[field].show
    deadline = f"the {human.duration(deadline_seconds)} deadline"
    if value is not None:
        if field == "cached_workers" and not value:
            return Solution(field, value, f"{label}: none is needed for transfers to fit in {deadline}")
        if field == "workers" and value == listed:
            return Solution(field, value, f"{label}: transfers fit in {deadline} with all {value:,} listed")
        limit = "at most " if field in MOST else "at least "
        kind = Scenario.fields[field].kind
        assert kind
        limit += f"{value:,}" if kind is units.COUNT else kind.limit(value, up=field in LEAST)
        return Solution(field, value, f"{label}: {limit}, or transfers alone miss {deadline}")
    parts = moved(best)
    binds = (
        "model downloads bind"
        if parts["model_transfer_bytes"] > parts["dataset_transfer_bytes"]
        else "the dataset binds"
    )
    least = human.duration(link_seconds(parts["total_transfer_bytes"], s.shared_bytes_per_second))
    return Solution(
        field, None, f"{label}: even {show(best)} needs {least} on the link, past {deadline}; {binds}"
    )


def _usable_among_first(s: Scenario) -> Callable[[int], tuple[int, int]]:
    """Usable and cached workers as a function of how many workers are taken."""
    if isinstance(s.available_memory_bytes, int):
        return lambda count: (count, s.cached_workers)
    hosts = headroom(s.replace(workers=None))
    usable = np.cumsum(hosts["fits"].to_numpy())
    if "cached_workers" in s.given or s.hosts is None:
        return lambda count: (int(usable[count - 1]), s.cached_workers)
    cached = np.cumsum((hosts["fits"] & hosts["cached"]).to_numpy())
    return lambda count: (int(usable[count - 1]), int(cached[count - 1]))
