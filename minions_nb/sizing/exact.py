"""One scenario's budget in exact integers, with no table and no limit on size."""

from decimal import Decimal
from typing import Any

from ..basics import units
from ..basics.errors import InputError, listed
from ..scenario.hosts import REASONS, why_not
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario
from .links import link_bound

# Programs that read the calculator's output get this text, so it is part of the format.
ASSUMPTIONS = (
    "One model replica per worker; each record processed once; all counted bytes traverse one shared "
    "bottleneck; payload only; no timing or speedup prediction."
)
_ON_SEVERAL_LINKS = ASSUMPTIONS.replace(
    "traverse one shared bottleneck",
    "traverse the shared link and any link of their site or Mac, and the tightest of these sets the bound",
)


def calculate(scenario: ScenarioLike) -> dict[str, Any]:
    """The budget as a dict of exact integers; the bound is a decimal string.

    Every worker must hold the model. `budget` leaves out those that cannot.
    """
    s = as_scenario(scenario)
    resolved, required_bytes = s.resolved, s.required_memory_bytes
    headroom_bytes = [size - required_bytes for size in resolved.macs.available_memory_bytes.tolist()]
    if not resolved.usable.all():
        raise InputError(f"{_who_cannot(s)}. To leave such Macs out, use mn.budget or `minions-nb review`")
    links = link_bound(resolved, s.workers, s.cached_workers)
    moved = {name: int(size_bytes) for name, size_bytes in links.moved._asdict().items()}
    if resolved.hosts.has_links:
        seconds = Decimal(str(float(links.seconds)))
    else:
        # The rate as it was written, so that no digit of it is lost to a float.
        written = scenario.as_given if isinstance(scenario, Scenario) else scenario
        seconds = moved["total_transfer_bytes"] / units.LINK.exact(written["shared_bytes_per_second"])
    return {
        "workers": s.workers,
        "replicas_per_worker": 1,
        "required_memory_bytes_per_worker": required_bytes,
        "memory_headroom_bytes_per_worker": headroom_bytes,
        "model_cache_bytes_per_worker": s.model_download_bytes,
        **moved,
        "shared_transfer_lower_bound_seconds": str(seconds),
        "assumptions": _ON_SEVERAL_LINKS if resolved.hosts.has_links else ASSUMPTIONS,
    }


def _who_cannot(s: Scenario) -> str:
    macs = s.resolved.macs
    codes = why_not(macs, s.resolved.demand)[0].tolist()
    reasons = {number: REASONS[code] for number, code in enumerate(codes, 1) if code >= 0}
    if short := [number for number in reasons if reasons[number] in ("memory", "GPU limit")]:
        return f"insufficient memory on workers {listed(short)}; each needs {s.required_memory_bytes} bytes"
    names = macs.names()
    whom = listed(f"{names[number - 1]} ({reason})" for number, reason in reasons.items())
    return f"{whom} cannot take the model"
