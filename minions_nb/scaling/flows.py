"""The simulator's state. Compiled code gets NumPy records; these classes list their fields."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np

from ..basics.running import inner, record_type
from .rounding import round_up


class Flow(Protocol):
    """The records and replicas of one stage. Time is counted in steps, and amounts in the load's records."""

    # Fixed for a run.
    pieces: float  # records that this stage gets for each one of the load
    per_replica: float  # records that a replica holds at once
    delay: np.uint64  # whole steps that a record takes
    late_share: float  # the share of records that take one step more
    queue_limit: float
    download_seconds: float
    min_replicas: float  # while that many Macs are there
    opening_busy: float  # replicas that the first tick finds at work
    rounding_error: float  # the most by which an amount is rounded
    # Records.
    slots: float  # how many the ready replicas can hold
    waiting: float  # queued, or kept out by a full queue
    working: float
    late: float  # started last step, and due a step late
    blocked: float  # finished, but held because the next queue is full
    arrived: float  # since the start
    arrival_rank: np.uint64  # the next sampled record to arrive
    start_rank: np.uint64  # the next sampled record to start
    # Replicas.
    ready: float
    starting: float
    cohorts: int  # how many cohorts the starting ones make up
    cached: float  # Macs that have the model
    direction: float  # the sign of the last change
    # Totals.
    waited: float  # record-steps queued
    worked: float  # record-steps in progress
    alive: float  # replica-steps, ready or starting
    most_waiting: float
    most_replicas: float
    events: float
    reversals: float
    shared_cuts: float  # decisions that a limit over all stages cut
    # For the next tick's reading.
    arrived_at_tick: float
    worked_at_tick: float
    ready_since_tick: float  # replica-steps


class Cohort(Protocol):
    """Replicas that were ordered together, and the time that they still need."""

    count: float
    download_seconds: float  # for one of them, alone on the link
    startup_seconds: float


class TraceRow(Protocol):
    """One stage at the end of one step of the load."""

    arrivals: float
    waiting: float
    processing: float
    ready: float
    starting: float
    proposed: float
    final: float
    feed_forward_replicas: float
    p_replicas: float
    i_replicas: float
    d_replicas: float
    usable_memory_bytes: float  # the limit, less the policy's buffer
    limited_by: np.int8
    breach: np.int8
    decided: np.int8


class Cohorts(Protocol):
    """An array of stage by cohort, oldest first."""

    def __getitem__(self, at: tuple[int, int]) -> Cohort: ...
    def __setitem__(self, at: tuple[int, int], cohort: Cohort) -> None: ...


class Trace(Protocol):
    """An array of time by stage. It is empty where no trace is kept."""

    def __getitem__(self, at: tuple[int, int]) -> TraceRow: ...
    def __len__(self) -> int: ...


Flows: TypeAlias = Sequence[Flow]

FLOW = record_type(Flow)
COHORT = record_type(Cohort)
TRACE_ROW = record_type(TraceRow)


@inner
def busy_replicas(flow: Flow) -> float:
    held = flow.working + flow.blocked
    return round_up((held - flow.rounding_error) / flow.per_replica) if held else 0.0
