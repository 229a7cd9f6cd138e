"""Stages as the records that the compiled simulator starts from.

It counts every amount in the load's records. Where one of those becomes 30, a record of the next
stage is a thirtieth of one, so no amount is multiplied on its way and sums stay exact.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..basics.arrays import Floats
from .flows import FLOW
from .pipeline import Limits, Stage
from .policies.base import Policy
from .policies.readings import blank_stages

_CONFIGURED = (
    "records_per_second",
    "min_replicas",
    "max_replicas",
    "replica_memory_bytes",
    "startup_seconds",
    "outputs_per_record",
)


def lay_out(
    chain: list[Stage], step_seconds: float, most_steps: int, rounder: float
) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """What the policy reads of each stage, and each stage's flow."""
    stages, flows = blank_stages(len(chain)), np.zeros(len(chain), FLOW)
    for name in _CONFIGURED:
        stages[name] = [getattr(stage, name) for stage in chain]
    stages["queue_limit"] = [np.inf if stage.queue_limit is None else stage.queue_limit for stage in chain]
    flows["pieces"] = np.cumprod(np.r_[1, stages["outputs_per_record"][:-1]])
    flows["queue_limit"] = stages["queue_limit"] / flows["pieces"]
    per_step = stages["records_per_second"] * step_seconds
    # A replica takes several records in a step, or holds one for several steps.
    flows["per_replica"] = np.maximum(per_step, 1) / flows["pieces"]
    flows["late_share"], flows["delay"] = np.modf(np.clip(np.round(1 / per_step, 12), 1, most_steps + 1))
    flows["download_seconds"] = [stage.download_seconds for stage in chain]
    flows["min_replicas"], flows["rounding_error"] = stages["min_replicas"], np.spacing(rounder) / 2
    return stages, flows


def ceilings(chain: list[Stage], opening: object, step_seconds: float, most_steps: int) -> Floats:
    """A row whenever Macs come or go: the step, and each stage's most replicas. The last never comes."""
    changes = [
        stage.presence.changes(opening, most_steps * step_seconds)
        if stage.presence
        else (np.zeros(1), np.full(1, np.inf))
        for stage in chain
    ]
    times_seconds = np.unique(np.concatenate([seconds.clip(min=0) for seconds, _ in changes]))
    columns = [
        np.minimum(macs[np.searchsorted(seconds, times_seconds, "right") - 1], stage.max_replicas)
        for stage, (seconds, macs) in zip(chain, changes, strict=True)
    ]
    rows = np.column_stack([np.ceil(times_seconds / step_seconds), *columns])
    return np.vstack([rows, np.full(len(chain) + 1, np.inf)])


def opening_replicas(
    chain: list[Stage], needs: list[float], policy: Policy, limits: Limits | None
) -> list[tuple[float, float, float]]:
    """For each stage: the replicas ready at the start, the busy ones among them, and Macs with the model.

    `needs` are the replicas that the opening load keeps busy. A stage's `initial_replicas` wins.
    """
    standing = map(float, policy.standing_replicas(len(chain)))
    cached = [stage.cached_replicas if stage.download_seconds else math.inf for stage in chain]
    ready: list[float] = []
    extra: list[float] = []
    for stage, count, need, warm in zip(chain, standing, needs, cached, strict=True):
        given, most = stage.initial_replicas, min(stage.max_replicas, warm)
        ready.append(min(max(count, stage.min_replicas), most) if given is None else given)
        follows = given is None and policy.follows_load
        extra.append(max(0, min(math.ceil(need - 1e-6), most) - ready[-1]) if follows else 0)
    share = _share_that_fits(chain, ready, extra, policy, limits) if limits else 1
    opening = []
    for stage, count, more, need, warm in zip(chain, ready, extra, needs, cached, strict=True):
        replicas = count + math.floor(more * share + 1e-9)
        busy = min(need, replicas) if stage.initial_replicas is None else 0
        opening.append((replicas, busy, max(warm, replicas)))
    return opening


def _share_that_fits(
    chain: list[Stage], ready: list[float], extra: list[float], policy: Policy, limits: Limits
) -> float:
    """How much of the extra replicas the limits leave room for."""
    usable_bytes = (limits.memory_bytes or math.inf) * (1 - getattr(policy, "memory_safety_buffer", 0))
    most_replicas = min(limits.max_replicas or math.inf, limits.cores or math.inf)
    share = 1.0
    for limit, costs in (
        (most_replicas, [1] * len(chain)),
        (usable_bytes, [stage.replica_memory_bytes for stage in chain]),
    ):
        taken, asked = np.array([ready, extra], float) @ costs
        if asked:
            share = min(share, max(0.0, limit - taken) / asked)
    return share
