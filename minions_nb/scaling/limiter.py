"""From proposals to decisions: share the limits fairly among stages, and name any that is exceeded."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.running import compiled, inlined, seldom
from .pipeline import CORES, LIMITS, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX, Limits
from .policies.base import Policy
from .policies.readings import DECIDE, PIPELINE, Decide, Pipeline, PipelineReading, StageReading, Stages
from .rounding import round_up

_LIMIT_NAMES = pd.CategoricalDtype(list(LIMITS))


def limit_names(codes: NDArray[np.int8] | Floats) -> pd.Categorical:
    return pd.Categorical.from_codes(codes.astype(np.int8), dtype=_LIMIT_NAMES)


def pipeline_record(limits: Limits | None) -> NDArray[np.void]:
    """A policy's `pipeline` argument before the first tick."""
    if not isinstance(limits, Limits | None):
        raise InputError(f"limits: expected Limits(...), not {limits!r}")
    pipeline = np.zeros(1, PIPELINE)
    for name in Limits.fields:
        pipeline[name] = getattr(limits, name, None) or np.inf
    pipeline["cores"] = np.floor(pipeline["cores"])
    return pipeline


def excess(replicas: float, memory_bytes: float, limits: Limits | None) -> str | None:
    """The amount that is over a limit, and that limit, in words. None if both amounts fit."""
    for name, need in (("max_replicas", replicas), ("cores", replicas), ("memory_bytes", memory_bytes)):
        limit = getattr(limits, name, None)
        if limit is not None and need > limit:
            show = Limits.fields[name].show
            return f"{show(need)}, but {name} is {show(limit)}"
    return None


def check_minimums(
    policy_class: type[Policy], replicas: float, memory_bytes: float, limits: Limits | None
) -> None:
    """Refuse minimums that cannot fit, unless the policy has its own way with limits."""
    if not policy_class.own_limits and (too_much := excess(replicas, memory_bytes, limits)):
        raise InputError(f"The stages' min_replicas need {too_much}. Lower them, or raise that limit.")


def compiled_settle() -> Decide:
    return compiled(_settle, DECIDE)


def _settle(settings: Floats, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
    """Follows every `decide`: sets each stage's `final` and `limited_by`, and the pipeline's `breach`."""
    whole = pipeline[0]
    if not whole.own_limits:
        _apply_limits(stages, whole)
    replicas, memory_bytes = _granted(stages)
    whole.breach = _exceeded(replicas, memory_bytes, whole, whole.memory_bytes)


@inlined
def _apply_limits(stages: Stages, whole: PipelineReading) -> None:
    """Give each stage what it wants if all of that fits, and otherwise share what there is."""
    other_bytes = whole.total_memory_bytes  # in use, but not by a replica
    for stage in stages:
        other_bytes -= max(stage.replicas, stage.processing) * _cost_bytes(stage)
        stage.proposed = stage.replicas if np.isnan(stage.proposed) else round_up(stage.proposed)
        stage.final = _wanted(stage)
        stage.limited_by = STAGE_MAX if stage.proposed > stage.max_replicas else NO_LIMIT
    hard_bytes = whole.memory_bytes - max(other_bytes, 0.0)
    soft_bytes = whole.memory_bytes * (1 - whole.memory_buffer) - max(other_bytes, 0.0)
    replicas, memory_bytes = _held(stages)
    if _exceeded(replicas, memory_bytes, whole, soft_bytes) != NO_LIMIT:
        _share(stages, whole, hard_bytes, soft_bytes)


@seldom
def _share(stages: Stages, whole: PipelineReading, hard_bytes: float, soft_bytes: float) -> None:
    """From an equal share up, keep serving the neediest stage until each has its wish or meets a limit."""
    _grant_largest_equal_share(stages, whole, soft_bytes)
    granted, granted_bytes = _granted(stages)
    held, held_bytes = _held(stages)
    while True:
        neediest = _neediest(stages)
        if neediest < 0:
            return
        stage = stages[neediest]
        cost_bytes, wanted = _cost_bytes(stage), _wanted(stage)
        if stage.final == 0:  # the buffer never denies a stage its only replica
            more, limit_bytes = 1.0, hard_bytes
        else:  # a hundredth of a large wish at a time, so that millions of replicas take few turns
            more, limit_bytes = min(max(1.0, wanted // 100), wanted - stage.final), soft_bytes
        if cost_bytes == 0 and limit_bytes >= 0:  # other stages' memory cannot stop one that takes none
            limit_bytes = np.inf
        while True:
            new = max(stage.final + more, stage.processing) - max(stage.final, stage.processing)
            limit = _exceeded(granted + more, granted_bytes + more * cost_bytes, whole, limit_bytes)
            if limit == NO_LIMIT and new > 0:
                limit = _exceeded(held + new, held_bytes + new * cost_bytes, whole, limit_bytes)
            if limit == NO_LIMIT or more == 1:
                break
            more = np.ceil(more / 2)
        if limit == NO_LIMIT:
            stage.final += more
            granted, granted_bytes = granted + more, granted_bytes + more * cost_bytes
            held, held_bytes = held + new, held_bytes + new * cost_bytes
        else:
            stage.limited_by = limit


@inlined
def _grant_largest_equal_share(stages: Stages, whole: PipelineReading, limit_bytes: float) -> None:
    """Find by halving what serving the neediest in turn would reach before any limit is met."""
    wanted, _ = _granted(stages)
    share, step = 0.0, 0.5
    while step * wanted >= 2:
        _grant(stages, share + step)
        replicas, memory_bytes = _held(stages)
        if _exceeded(replicas, memory_bytes, whole, limit_bytes) == NO_LIMIT:
            share += step
        step /= 2
    _grant(stages, share)


@inlined
def _grant(stages: Stages, share: float) -> None:
    for stage in stages:
        stage.final = max(min(stage.min_replicas, stage.max_replicas), np.ceil(share * _wanted(stage)))


@inlined
def _neediest(stages: Stages) -> int:
    """The stage with the smallest share of what it wants, and then the longest queue; -1 if none can grow."""
    neediest, least = -1, (np.inf, 0.0)
    for i, stage in enumerate(stages):
        if stage.final < _wanted(stage) and stage.limited_by <= STAGE_MAX:
            share = (stage.final / _wanted(stage), -stage.queue_depth - stage.held_back)
            if share < least:
                neediest, least = i, share
    return neediest


@inlined
def _wanted(stage: StageReading) -> float:
    return min(max(stage.proposed, stage.min_replicas), stage.max_replicas)


@inlined
def _cost_bytes(stage: StageReading) -> float:
    """One replica's memory: as configured, or as measured if that is more."""
    cost = stage.replica_memory_bytes if stage.replica_memory_bytes > 0 else 0.0
    if stage.replicas > 0 and stage.stage_memory_bytes > cost * stage.replicas:
        return stage.stage_memory_bytes / stage.replicas
    return cost


@inlined
def _granted(stages: Stages) -> tuple[float, float]:
    """The replicas that the stages are granted, and their memory."""
    replicas = memory_bytes = 0.0
    for stage in stages:
        replicas += stage.final
        memory_bytes += stage.final * _cost_bytes(stage)
    return replicas, memory_bytes


@inlined
def _held(stages: Stages) -> tuple[float, float]:
    """The same, with the replicas that are told to stop but must first finish a record."""
    replicas = memory_bytes = 0.0
    for stage in stages:
        count = max(stage.final, stage.processing)
        replicas += count
        memory_bytes += count * _cost_bytes(stage)
    return replicas, memory_bytes


@inlined
def _exceeded(replicas: float, memory_bytes: float, whole: PipelineReading, memory_limit_bytes: float) -> int:
    """The code of the limit that these totals pass, or NO_LIMIT."""
    if memory_bytes > memory_limit_bytes:
        return MEMORY
    if replicas > min(whole.max_replicas, whole.cores):
        return MAX_REPLICAS if whole.max_replicas <= whole.cores else CORES
    return NO_LIMIT
