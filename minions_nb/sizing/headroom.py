"""The budget Mac by Mac: who can take the model, and why not the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..basics import human
from ..read.memory import DEFAULT_RESERVE_BYTES, default_gpu_limit_bytes
from ..scenario.scenario import Scenario, as_scenario
from .exact import memory_per_worker_bytes

REASONS = pd.CategoricalDtype(["memory", "GPU limit", "disk", "not Apple silicon"])


def headroom(scenario: Scenario | Mapping[str, Any]) -> pd.DataFrame:
    """A row per worker: its spare memory and, if it cannot take the model, why and how much it lacks.

    The reason is the GPU limit only where raising that limit would be enough. With a fleet, the rows
    also state the installed memory, GPU limit and owner's reserve behind each figure.
    """
    s = as_scenario(scenario)
    field = Scenario.available_memory_bytes
    required_bytes = field.fixed_width(s.required_memory_bytes)
    sizes_bytes = memory_per_worker_bytes(s)
    field.fixed_width(max(sizes_bytes))
    available = np.array(sizes_bytes, np.int64)
    spare = available - required_bytes
    reason, lacks = np.where(spare < 0, 0, -1), np.maximum(-spare, 0)
    details: dict[str, Any] = {}
    if (fleet := s.hosts) is None:
        host: Any = [f"Mac {number}" for number in range(1, s.workers + 1)]
    else:
        first = slice(s.workers)
        host = fleet.frame["host"].array[first]
        installed = fleet.numbers("memory_bytes", np.nan)
        gpu_limit = fleet.numbers("gpu_limit_bytes", default_gpu_limit_bytes(installed))[first]
        installed, reserve = installed[first], fleet.numbers("reserve_bytes", DEFAULT_RESERVE_BYTES)[first]
        reason[(spare < 0) & (available == gpu_limit) & (installed - reserve >= required_bytes)] = 1
        disk_lacks = s.model_download_bytes - fleet.room_for_download_bytes(s.model)[first]
        short_of_disk = (spare >= 0) & (disk_lacks > 0)
        reason[short_of_disk], lacks[short_of_disk] = 2, disk_lacks[short_of_disk]
        reason[~fleet.apple_silicon[first]] = 3
        sizes: dict[str, Any] = {
            "memory_bytes": installed,
            "gpu_limit_bytes": gpu_limit,
            "reserve_bytes": reserve,
        }
        details = {"cached": fleet.holds(s.model)[first]}
        details |= {name: pd.array(size, dtype="Int64") for name, size in sizes.items()}
    return pd.DataFrame(
        {
            "host": host,
            "available_memory_bytes": available,
            "headroom_bytes": spare,
            "fits": reason < 0,
            "reason": pd.Categorical.from_codes(reason, dtype=REASONS),
            "lacks_bytes": lacks,
            **details,
        }
    )


def listed_schedules(s: Scenario) -> "pd.Series[str] | None":
    """Each worker's own schedule, where the fleet has them and the scenario does not override them."""
    if s.schedule is not None or s.hosts is None or "schedule" not in s.hosts.frame:
        return None
    return s.hosts.frame["schedule"].iloc[: s.workers].fillna("always")


def why_none(s: Scenario) -> tuple[str, str]:
    """For a model that no Mac can take: what binds on the Macs that come nearest, and that in words."""
    reasons = set(headroom(s)["reason"])
    if "disk" in reasons:
        return (
            "disk",
            f"no Mac with the memory for the model has {human.size(s.model_download_bytes)} of free disk",
        )
    if reasons == {"not Apple silicon"}:
        return "the chip", "no Mac has Apple silicon"
    return "memory", f"no Mac can take a model that needs {human.memory(s.required_memory_bytes)}"
