"""Why a control can change nothing in a chart, and what would. Each function gives None if it can."""

from collections.abc import Callable, Collection

import numpy as np

from .. import sweeps
from ..scenario.fields import COST_FIELDS, EARLIEST_FIELDS, FORECAST_FIELDS
from ..scenario.scenario import Scenario

# Takes the scenario, the field, and all the fields that can move.
WhyIdle = Callable[[Scenario, str, Collection[str]], str | None]
_MEMORY_FIELDS = ("available_memory_bytes", "workers", "model_resident_bytes", "extra_memory_bytes")


def in_forecast(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name == "start":  # it moves the calendar under the chart, even where no Mac ever leaves
        return None
    return _in_any_time(s, name, moving)


def in_budget(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in FORECAST_FIELDS and name not in EARLIEST_FIELDS:
        return "changes only the forecast; move it in explore.forecast"
    return _in_any_time(s, name, moving)


def in_headroom(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in _MEMORY_FIELDS:
        return None
    if name == "model_download_bytes" and np.isfinite(s.hosts.disk_free_bytes).any():
        return None
    return in_budget(s, name, moving) or "does not change what fits on a Mac; move it in explore.budget"


def _in_any_time(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in COST_FIELDS:
        return "changes only what the job costs, which this chart does not show; pass the scenario to cost()"
    has_throughput = s.has_throughput or "records_per_second" in moving
    return sweeps.why_idle(s, name, moving, has_throughput, odds=True)
