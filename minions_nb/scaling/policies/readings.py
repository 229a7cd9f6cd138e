"""What a policy sees at a tick. Compiled code gets NumPy records; these classes list their fields."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numba
import numpy as np
from numpy.typing import NDArray

from ...basics.arrays import Floats
from ...basics.running import record_type
from ..pipeline import NO_LIMIT


class StageReading(Protocol):
    """One stage: how it is configured, how it stands, and what is decided for it."""

    # As configured. NaN stands for "not given".
    records_per_second: float
    min_replicas: float
    max_replicas: float
    replica_memory_bytes: float
    startup_seconds: float
    queue_limit: float
    outputs_per_record: float
    target_queue_depth: float
    # The policy's settings for this stage alone, or NaN.
    target_utilization: float
    target_queue_per_replica: float
    stabilization_seconds: float
    stage_costs: float
    # As observed at this tick.
    replicas: float  # ready and starting
    ready: float
    processing: float  # replicas that hold a record
    queue_depth: float
    held_back: float  # records kept out by a full queue
    arrivals: float  # records since the last tick
    utilization: float  # share of the ready replicas' time spent working since the last tick
    stage_memory_bytes: float
    # The decision. Until it is made, these hold the last tick's.
    proposed: float
    final: float
    limited_by: float  # the code of the limit that cut it
    # The terms behind it, for the trace. They are NaN where the policy has none.
    feed_forward_replicas: float
    p_replicas: float
    i_replicas: float
    d_replicas: float


class PipelineReading(Protocol):
    """What concerns all stages."""

    tick: float
    now_seconds: float  # since the first tick
    elapsed_seconds: float  # since the last tick
    in_flight: float  # records queued or in progress
    total_memory_bytes: float
    max_replicas: float  # this and the next two are the limits; infinite where there is none
    cores: float
    memory_bytes: float
    memory_buffer: float  # share of the memory limit to leave free
    own_limits: float  # 1 where the policy applies the limits itself
    breach: float  # the code of the limit that the decision exceeds


Stages: TypeAlias = Sequence[StageReading]
Pipeline: TypeAlias = Sequence[PipelineReading]  # of length one: Numba passes only arrays by reference


OWN_SETTINGS = ("target_utilization", "target_queue_per_replica", "stabilization_seconds", "stage_costs")
TERMS = ("feed_forward_replicas", "p_replicas", "i_replicas", "d_replicas")
STAGE = record_type(StageReading)
PIPELINE = record_type(PipelineReading)
# Every policy compiles to this one signature, so the simulator is compiled only once.
DECIDE = numba.void(
    numba.float64[::1],  # settings
    numba.from_dtype(STAGE)[::1],
    numba.from_dtype(PIPELINE)[::1],
    numba.float64[:, ::1],  # state
)


def blank_stages(count: int) -> NDArray[np.void]:
    """Stages before anything is given, read or decided."""
    stages = np.zeros(count, STAGE)
    for name in ("target_queue_depth", "stage_memory_bytes", *OWN_SETTINGS, *TERMS):
        stages[name] = np.nan
    stages["queue_limit"], stages["limited_by"] = np.inf, NO_LIMIT
    stages["outputs_per_record"] = 1
    return stages


class Decide(Protocol):
    """A compiled step with the signature `DECIDE`."""

    def __call__(self, settings: Floats, stages: Stages, pipeline: Pipeline, state: Floats, /) -> None: ...
