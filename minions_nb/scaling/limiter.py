"""From proposals to decisions: share the limits fairly among stages, and name any that is exceeded."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics.errors import InputError
from ..basics.running import compiled, inner
from .pipeline import CORES, LIMITS, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX, Limits
from .policies.base import DECIDE, PIPELINE, Policy

_LIMIT_NAMES = pd.CategoricalDtype(list(LIMITS))


def limit_names(codes: NDArray[Any]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.astype(np.int8), dtype=_LIMIT_NAMES)


def pipeline_record(limits: Limits | None) -> NDArray[np.void]:
    if not isinstance(limits, Limits | None):
        raise InputError(f"limits: expected Limits(...), not {limits!r}")
    pipeline = np.zeros(1, PIPELINE)
    for name in Limits.fields:
        pipeline[name] = getattr(limits, name, None) or np.inf
    pipeline["cores"] = np.floor(pipeline["cores"])
    return pipeline


def check_minimums(policy: Policy, replicas: float, memory_bytes: float, limits: Limits | None) -> None:
    for name, need in (("max_replicas", replicas), ("cores", replicas), ("memory_bytes", memory_bytes)):
        if not policy.own_limits and need > (limit := getattr(limits, name, None) or np.inf):
            show = Limits.fields[name].show
            raise InputError(
                f"the stages' min_replicas need {show(need)}, over the limit {name} of {show(limit)}"
            )


def compiled_settle() -> Callable[..., None]:
    return compiled(_settle, DECIDE)


@inner
def _cost_bytes(stage: Any) -> Any:
    """One replica's memory: as configured, or as measured if that is more."""
    cost = stage.replica_memory_bytes if stage.replica_memory_bytes > 0 else 0.0
    if stage.replicas > 0 and stage.stage_memory_bytes > cost * stage.replicas:
        return stage.stage_memory_bytes / stage.replicas
    return cost


@inner
def _wanted(stage: Any) -> Any:
    return min(max(stage.proposed, stage.min_replicas), stage.max_replicas)


@inner
def _exceeded(replicas: float, memory_bytes: float, p: Any, memory_limit_bytes: float) -> int:
    if memory_bytes > memory_limit_bytes:
        return MEMORY
    if replicas > min(p.max_replicas, p.cores):
        return MAX_REPLICAS if p.max_replicas <= p.cores else CORES
    return NO_LIMIT


@inner
def _held(stages: Any) -> tuple[float, float]:
    """Replicas and memory under the present grants. One that is told to stop first finishes its record."""
    replicas = memory_bytes = 0.0
    for stage in stages:
        count = max(stage.final, stage.processing)
        replicas += count
        memory_bytes += count * _cost_bytes(stage)
    return replicas, memory_bytes


@inner
def _share(stages: Any, p: Any) -> None:
    other_bytes = p.total_memory_bytes  # in use, but not by a replica
    for stage in stages:
        other_bytes -= max(stage.replicas, stage.processing) * _cost_bytes(stage)
        stage.proposed = (
            np.ceil(stage.proposed - 1e-9) + 0.0 if stage.proposed == stage.proposed else stage.replicas
        )
        stage.final = _wanted(stage)
        stage.limited_by = STAGE_MAX if stage.proposed > stage.max_replicas else NO_LIMIT
    hard_bytes = p.memory_bytes - max(other_bytes, 0.0)
    soft_bytes = p.memory_bytes * (1 - p.memory_buffer) - max(other_bytes, 0.0)
    replicas, memory_bytes = _held(stages)
    if _exceeded(replicas, memory_bytes, p, soft_bytes) == NO_LIMIT:
        return

    # From the minimums up, always serve the stage that has the smallest share of what it wants.
    for stage in stages:
        stage.final = min(stage.min_replicas, stage.max_replicas)
    granted = granted_bytes = 0.0
    for stage in stages:
        granted += stage.final
        granted_bytes += stage.final * _cost_bytes(stage)
    replicas, memory_bytes = _held(stages)
    while True:
        neediest, least = -1, (np.inf, 0.0)
        for i, stage in enumerate(stages):
            if stage.final < _wanted(stage) and stage.limited_by <= STAGE_MAX:
                share = (stage.final / _wanted(stage), -stage.queue_depth - stage.held_back)
                if share < least:
                    neediest, least = i, share
        if neediest < 0:
            return
        stage = stages[neediest]
        cost_bytes = _cost_bytes(stage)
        # The buffer never denies a stage its only replica.
        limit_bytes = hard_bytes if stage.final == 0 else soft_bytes
        more = 1.0 if stage.final == 0 else min(max(1.0, _wanted(stage) // 100), _wanted(stage) - stage.final)
        while True:
            new = max(stage.final + more, stage.processing) - max(stage.final, stage.processing)
            limit = _exceeded(
                granted + more, (granted_bytes + more * cost_bytes) * (cost_bytes > 0), p, limit_bytes
            )
            if limit == NO_LIMIT and new:
                limit = _exceeded(
                    replicas + new, (memory_bytes + new * cost_bytes) * (cost_bytes > 0), p, limit_bytes
                )
            if limit == NO_LIMIT or more == 1:
                break
            more = np.ceil(more / 2)
        if limit == NO_LIMIT:
            stage.final += more
            granted, granted_bytes = granted + more, granted_bytes + more * cost_bytes
            replicas, memory_bytes = replicas + new, memory_bytes + new * cost_bytes
        else:
            stage.limited_by = limit


def _settle(settings: Any, stages: Any, pipeline: Any, state: Any) -> None:
    p = pipeline[0]
    if not p.own_limits:
        _share(stages, p)
    replicas = memory_bytes = 0.0
    for stage in stages:
        replicas += stage.final
        memory_bytes += stage.final * _cost_bytes(stage)
    p.breach = _exceeded(replicas, memory_bytes, p, p.memory_bytes)
