"""The budget Mac by Mac: who can take the model, and why not the others."""

import numpy as np
import pandas as pd

from ..basics import human
from ..basics.arrays import largest
from ..scenario import hosts
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario

REASONS = pd.CategoricalDtype(list(hosts.REASONS))


def headroom(scenario: ScenarioLike) -> pd.DataFrame:
    """A row per worker: its spare memory and, if it cannot take the model, why and how much it lacks.

    The reason is the GPU limit only where raising that limit would be enough. Where they are known, the
    rows also state the installed memory, GPU limit and owner's reserve behind each figure.
    """
    resolved = as_scenario(scenario).resolved
    macs, demand = resolved.macs, resolved.demand
    for size_bytes in (macs.available_memory_bytes, demand.memory_bytes, demand.download_bytes):
        Scenario.available_memory_bytes.fixed_width(largest(size_bytes))
    reasons, lacks_bytes = hosts.why_not(macs, demand)
    cached = macs.has_model.copy()
    cached[resolved.usable] = resolved.usable_macs.has_model
    causes = {name: getattr(macs, name) for name in ("memory_bytes", "gpu_limit_bytes", "reserve_bytes")}
    return pd.DataFrame(
        {
            "host": macs.names(),
            "available_memory_bytes": macs.available_memory_bytes,
            "headroom_bytes": macs.available_memory_bytes - demand.memory_bytes,
            "fits": resolved.usable,
            "reason": pd.Categorical.from_codes(reasons, dtype=REASONS),
            "lacks_bytes": lacks_bytes,
            "cached": cached,
            **{name: pd.array(sizes, "Int64") for name, sizes in causes.items() if not np.isnan(sizes).all()},
        }
    )


def why_none(s: Scenario) -> tuple[str, str]:
    """For a model that no Mac can take: what binds on the Macs that come nearest, and that in words."""
    codes, _ = hosts.why_not(s.hosts, s.resolved.demand)
    reasons = {hosts.REASONS[code] for code in np.unique(codes)}
    if "disk" in reasons:
        download = human.size(s.model_download_bytes)
        return "disk", f"no Mac with the memory for the model has {download} of free disk"
    if reasons == {"not Apple silicon"}:
        return "the chip", "no Mac has Apple silicon"
    return "memory", f"no Mac can take a model that needs {human.memory(s.required_memory_bytes)}"
