"""One scenario's budget in exact integers, with no table and no limit on size."""

from collections.abc import Mapping
from typing import Any

from ..basics import units
from ..basics.errors import InputError, listed
from ..scenario.scenario import Scenario, as_scenario
from .formulas import link_seconds, transfer_bytes

MOST_WORKERS = 10_000_000  # in results that list every worker

# Programs that read the calculator's output get this text, so it is part of the format.
ASSUMPTIONS = (
    "One model replica per worker; each record processed once; all counted bytes traverse one shared "
    "bottleneck; payload only; no timing or speedup prediction."
)
_LEAVING_OUT = "To leave such Macs out, use mn.budget or `minions-nb review`"


def memory_per_worker_bytes(s: Scenario) -> list[int]:
    memory = s.available_memory_bytes
    if s.hosts is not None:
        return s.hosts.available_bytes[: s.workers].tolist()  # type: ignore[no-any-return]
    if isinstance(memory, tuple):
        return list(memory[: s.workers])
    if s.workers > MOST_WORKERS:
        raise InputError(f"workers: {s.workers:,} is over the {MOST_WORKERS:,} that can be listed one by one")
    return [memory or 0] * s.workers


def calculate(scenario: Mapping[str, Any] | Scenario) -> dict[str, Any]:
    """The budget as a dict of exact integers; the bound is a decimal string.

    Every worker must hold the model. `budget` leaves out those that cannot.
    """
    s = as_scenario(scenario)
    required_bytes = s.required_memory_bytes
    headroom_bytes = [size - required_bytes for size in memory_per_worker_bytes(s)]
    if short := [number for number, spare in enumerate(headroom_bytes, 1) if spare < 0]:
        problem = f"insufficient memory on workers {listed(short)}; each needs {required_bytes} bytes"
        raise InputError(f"{problem}. {_LEAVING_OUT}")
    if s.hosts is not None and (unfit := ~s.hosts.usable(s)[: s.workers]).any():
        hosts = listed(s.hosts.frame["host"][: s.workers][unfit])
        raise InputError(f"{hosts}: short of disk, or not Apple silicon. {_LEAVING_OUT}")
    moved = transfer_bytes(s._values, s.workers, s.cached_workers)
    # The rate as it was written, so that no digit of it is lost to a float.
    rate = (
        s.shared_bytes_per_second if isinstance(scenario, Scenario) else scenario["shared_bytes_per_second"]
    )
    return {
        "workers": s.workers,
        "replicas_per_worker": 1,
        "required_memory_bytes_per_worker": required_bytes,
        "memory_headroom_bytes_per_worker": headroom_bytes,
        "model_cache_bytes_per_worker": s.model_download_bytes,
        **moved,
        "shared_transfer_lower_bound_seconds": str(
            link_seconds(moved["total_transfer_bytes"], units.LINK.exact(rate))
        ),
        "assumptions": ASSUMPTIONS,
    }
