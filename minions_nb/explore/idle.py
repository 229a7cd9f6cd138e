"""Why a control can change nothing in a chart, and what would. Each function gives None if it can."""

from collections.abc import Callable, Collection

import numpy as np

from .. import sweeps
from ..scenario.demand import EMBEDDING_FIELDS, RATES, TOKEN_RATES
from ..scenario.fields import COST_FIELDS, EARLIEST_FIELDS, FORECAST_FIELDS
from ..scenario.scenario import Scenario

# Takes the scenario, the field, and all the fields that can move.
WhyIdle = Callable[[Scenario, str, Collection[str]], str | None]
_MEMORY_FIELDS = ("available_memory_bytes", "workers", "model_resident_bytes", "extra_memory_bytes")
_CACHE_FIELDS = ("concurrent_records", "kv_bytes_per_token", "context_tokens")


def in_forecast(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name == "start":  # it moves the calendar under the chart, even where no Mac ever leaves
        return None
    return _in_any_time(s, name, moving)


def in_budget(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in FORECAST_FIELDS and name not in EARLIEST_FIELDS:
        return "takes a forecast to show its effect; move it in explore.forecast"
    return _in_any_time(s, name, moving)


def in_headroom(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in _MEMORY_FIELDS or (name in _CACHE_FIELDS and s.context_tokens):
        return None
    if name in TOKEN_RATES.values() and s.context_tokens and "context_tokens" not in s.given:
        return None
    if name == "model_download_bytes" and np.isfinite(s.hosts.disk_free_bytes).any():
        return None
    return in_budget(s, name, moving) or "does not change what fits on a Mac; move it in explore.budget"


def _in_any_time(s: Scenario, name: str, moving: Collection[str]) -> str | None:
    if name in COST_FIELDS:
        return "changes only what the job costs, which this chart does not show; pass the scenario to cost()"
    if name in EMBEDDING_FIELDS and s.vector_dimensions is None:
        return f"is for embeddings; this job's output is set by {s.output_fields[0]}"
    if name in _CACHE_FIELDS[:2] and s.context_tokens is None and "context_tokens" not in moving:
        return "sizes a KV cache, which this job does not have; give output_tokens_per_record"
    has_throughput = s.has_throughput or any(rate in moving for rate in RATES)
    return sweeps.why_idle(s, name, moving, has_throughput, odds=True)
