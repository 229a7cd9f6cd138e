"""The compiled simulator: amounts of records move through queues and delay lines, a step at a time.

Every amount is a multiple of one small power of two, so sums are exact and no record is ever lost.
"""

from collections.abc import Callable, MutableSequence, Sequence
from typing import TypeVar

import numba
import numpy as np

from ..basics.arrays import Floats
from ..basics.running import compiled, inlined, inner, seldom
from .flows import COHORT, FLOW, TRACE_ROW, Cohorts, Flow, Flows, Trace, TraceRow, busy_replicas
from .pipeline import CORES, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX
from .policies.readings import DECIDE, Decide, Pipeline, PipelineReading, StageReading, Stages
from .replicas import count_decision, resize, start_up
from .rounding import round_up, to_unit

T = TypeVar("T")
_STRIDE = 32  # steps that one stage may run ahead of the next, where nothing blocks it
_READ_ONLY = numba.types.Array(numba.float64, 1, "C", readonly=True)
_SIGNATURE = numba.types.Tuple((numba.float64, numba.int64, numba.boolean))(
    numba.types.FunctionType(DECIDE),  # decide
    numba.types.FunctionType(DECIDE),  # settle
    *DECIDE.args,
    numba.from_dtype(FLOW)[::1],
    numba.from_dtype(FLOW)[::1],  # at_end
    numba.from_dtype(COHORT)[:, ::1],
    numba.from_dtype(TRACE_ROW)[:, ::1],
    numba.types.Array(numba.float64, 2, "C", readonly=True),  # ceilings
    _READ_ONLY,  # load
    _READ_ONLY,  # ranks
    numba.float64[::1],  # waits
    numba.float64[::1],  # by_limit
    numba.float64,  # step_seconds
    numba.float64,  # tick_seconds
    numba.float64,  # rounder
    numba.int64,  # most_steps
)


def compiled_run() -> Callable[..., tuple[float, int, bool]]:
    return compiled(_run, _SIGNATURE)


def _run(
    decide: Decide,
    settle: Decide,
    settings: Floats,
    stages: Stages,
    pipeline: Pipeline,
    state: Floats,
    flows: Flows,
    at_end: MutableSequence[Flow],
    cohorts: Cohorts,
    trace: Trace,
    ceilings: Floats,
    load: Floats,
    ranks: Floats,
    waits: Floats,
    by_limit: Floats,
    step_seconds: float,
    tick_seconds: float,
    rounder: float,
    most_steps: int,
) -> tuple[float, int, bool]:
    """Run the load, and go on until its last record is served, or for `most_steps` in all.

    `at_end` gets the flows as the load ends, and `by_limit` each limit's breaches. Returns the records that
    finish with its last step, its decisions that breached any limit, and whether all records were served.
    """
    whole, steps, count = pipeline[0], len(load), len(stages)
    finishing, blocking = _delay_lines(flows), _can_block(flows)
    steps_per_row = steps // max(1, len(trace))
    # Given a literal 0, Numba would compile each helper for that, and again for any integer.
    now = next_tick = last_tick = breaches = stretch = int(np.int64(0))
    just_finished, served = 0.0, False
    while now < most_steps and not served:
        while now >= ceilings[stretch, 0]:
            _come_and_go(stages, flows, cohorts, ceilings, stretch)
            stretch += 1
        if now >= next_tick:
            _observe(stages, whole, flows, (now - last_tick) * step_seconds)
            decide(settings, stages, pipeline, state)
            settle(settings, stages, pipeline, state)
            if whole.breach != NO_LIMIT and now < steps:
                breaches += 1
                _count_breach(stages, whole, by_limit)
            _carry_out(stages, flows, cohorts)
            whole.tick += 1
            last_tick, next_tick = now, max(now + 1, int(round_up(whole.tick * tick_seconds / step_seconds)))

        end = steps if now < steps else int(min(most_steps, now + _steps_surely_left(flows)))
        end = int(min(end, next_tick, ceilings[stretch, 0]))
        end = _hold_replicas(flows, cohorts, now, end, step_seconds, rounder)
        tracing = len(trace) > 0 and now < steps
        stride = 1 if blocking or tracing else _STRIDE
        for first in range(now, end, stride):
            for turn in range(count):
                # Where queues block, the last stage goes first, so that each knows what blocks it.
                i = count - 1 - turn if blocking else turn
                flow, arrived, stop = flows[i], flows[i].arrived, min(first + stride, end)
                _move_records(flow, i, first, stop, load, finishing, ranks, waits, rounder)
                if blocking and i > 0:
                    flows[i - 1].blocked = max(0.0, flow.waiting - flow.queue_limit)
                if tracing:
                    row = trace[first // steps_per_row, i]
                    _note(row, flow, stages[i], whole, flow.arrived - arrived, first == last_tick)
        for i in range(count):
            if flows[i].cohorts:
                start_up(flows[i], cohorts, i, (end - now) * step_seconds)
        now = end
        if now >= steps:
            leaving = finishing[count - 1, now % finishing.shape[1]]
            served = _records_held(flows) == leaving
            if now == steps:
                just_finished = leaving
                copy_items(flows, at_end)

    for flow in flows:
        for rank in range(flow.start_rank, flow.arrival_rank):
            waits[rank] += now  # still queued: the wait so far
    return just_finished, breaches, served


@seldom
def copy_items(source: Sequence[T] | Floats, target: MutableSequence[T] | Floats) -> None:
    """`target[:] = source`, whose error message alone would take Numba two seconds to compile."""
    for i in range(len(source)):
        target[i] = source[i]  # type: ignore[assignment]


@inlined
def _come_and_go(stages: Stages, flows: Flows, cohorts: Cohorts, ceilings: Floats, stretch: int) -> None:
    """Hold each stage to the Macs that are now there. Those that leave do not wait for a tick."""
    for i in range(len(stages)):
        stage, flow, most = stages[i], flows[i], ceilings[stretch, 1 + i]
        stage.min_replicas, stage.max_replicas = min(flow.min_replicas, most), most
        if flow.ready + flow.starting > most:
            resize(flow, cohorts, i, most, stage.startup_seconds)


@inlined
def _count_breach(stages: Stages, whole: PipelineReading, by_limit: Floats) -> None:
    """A decision may pass several limits at once, though `breach` names only one."""
    replicas = 0.0
    for i in range(len(stages)):
        replicas += stages[i].final
    by_limit[MAX_REPLICAS] += replicas > whole.max_replicas
    by_limit[CORES] += replicas > whole.cores
    by_limit[MEMORY] += whole.breach == MEMORY


@inlined
def _carry_out(stages: Stages, flows: Flows, cohorts: Cohorts) -> None:
    for i in range(len(stages)):
        stage, flow = stages[i], flows[i]
        flow.most_replicas = max(flow.most_replicas, stage.final)
        flow.shared_cuts += stage.limited_by > STAGE_MAX
        if stage.final != stage.replicas:
            count_decision(flow, stage.final - stage.replicas)
            resize(flow, cohorts, i, stage.final, stage.startup_seconds)


@inlined
def _records_held(flows: Flows) -> float:
    held = 0.0
    for i in range(len(flows)):
        held += flows[i].waiting + flows[i].working
    return held


@inlined
def _steps_surely_left(flows: Flows) -> float:
    """A number of steps, at least one, that the replicas as they are need for what is queued."""
    steps = 1.0
    for i in range(len(flows)):
        flow = flows[i]
        if flow.waiting:
            steps = max(steps, (flow.waiting / (flow.ready * flow.per_replica) - 1) * flow.delay)
    return steps


@inner
def _delay_lines(flows: Flows) -> Floats:
    """For each stage, a ring of what finishes at each coming step. A mask wraps its power-of-two length."""
    length = 2
    for flow in flows:
        while length < np.int64(flow.delay) + _STRIDE + 1:
            length *= 2
    return np.zeros((len(flows), length))


@inner
def _can_block(flows: Flows) -> bool:
    """Whether a full queue can hold up the stage before it."""
    blocking = False
    for flow in flows[1:]:
        blocking |= flow.queue_limit < np.inf
    return blocking


@inlined
def _observe(stages: Stages, whole: PipelineReading, flows: Flows, elapsed_seconds: float) -> None:
    """Take the readings that the policy decides on."""
    whole.elapsed_seconds = elapsed_seconds
    whole.now_seconds += elapsed_seconds
    whole.in_flight = whole.total_memory_bytes = 0.0
    for i in range(len(stages)):
        stage, flow = stages[i], flows[i]
        stage.replicas = flow.ready + flow.starting
        stage.ready = flow.ready
        stage.processing = busy_replicas(flow)
        stage.queue_depth = min(flow.waiting * flow.pieces, stage.queue_limit)
        stage.held_back = flow.waiting * flow.pieces - stage.queue_depth
        stage.arrivals = (flow.arrived - flow.arrived_at_tick) * flow.pieces
        worked = (flow.worked - flow.worked_at_tick) / flow.per_replica
        stage.utilization = min(1.0, worked / flow.ready_since_tick) if flow.ready_since_tick else 0.0
        flow.arrived_at_tick, flow.worked_at_tick, flow.ready_since_tick = flow.arrived, flow.worked, 0.0
        whole.in_flight += (flow.waiting + flow.working) * flow.pieces
        if whole.tick == 0 and flow.ready:  # or a policy would take a warm start for an idle one, and undo it
            busy = min(flow.opening_busy, flow.ready)
            stage.processing, stage.utilization = round_up(busy), busy / flow.ready
            whole.in_flight += stage.processing
        whole.total_memory_bytes += max(stage.replicas, stage.processing) * stage.replica_memory_bytes


@inlined
def _hold_replicas(
    flows: Flows, cohorts: Cohorts, now: int, end: int, step_seconds: float, rounder: float
) -> int:
    """Count the replicas as they are until `end`, or until one starts if sooner. Returns that step."""
    for i in range(len(flows)):
        if flows[i].cohorts:
            soonest_steps = round_up(start_up(flows[i], cohorts, i, 0.0) / step_seconds)
            end = int(min(end, now + max(1.0, soonest_steps)))
    for i in range(len(flows)):
        flow = flows[i]
        # A third of the rounder is more than the whole load, and still rounds exactly.
        flow.slots = to_unit(min(flow.ready * flow.per_replica, rounder / 3), rounder)
        flow.alive += (flow.ready + flow.starting) * (end - now)
        flow.ready_since_tick += flow.ready * (end - now)
    return end


@inlined
def _move_records(
    flow: Flow,
    stage: int,
    first: int,
    end: int,
    load: Floats,
    finishing: Floats,
    ranks: Floats,
    waits: Floats,
    rounder: float,
) -> None:
    """Move a stage on from one step to another, with its replicas as they are.

    `waits[k]` gains the steps that the record at position `ranks[k]` of the load spends queueing.
    """
    # This is the hot loop: locals stay in registers, and unsigned indexes skip the test for a negative one.
    one, own, mask = np.uint64(1), np.uint64(stage), np.uint64(finishing.shape[1] - 1)
    waiting, working, late, arrived = flow.waiting, flow.working, flow.late, flow.arrived
    waited, worked, most_waiting = flow.waited, flow.worked, flow.most_waiting
    arrival_rank, start_rank = flow.arrival_rank, flow.start_rank
    slots, delay, late_share = flow.slots - flow.blocked, flow.delay, flow.late_share
    due, loading = finishing[own, np.uint64(first) & mask], first < len(load)
    for now in range(np.uint64(first), np.uint64(end)):
        arrivals = finishing[own - one, now & mask] if own else load[now] if loading else 0.0
        working -= due
        started = min(waiting + arrivals, max(0.0, slots - working))
        waiting, working, arrived = waiting + arrivals - started, working + started, arrived + arrivals
        if late_share:  # where a record takes 2.3 steps, three tenths finish a step late
            held_over = to_unit(started * late_share, rounder)
            started, late = started + late - held_over, held_over
        due = finishing[own, (now + one) & mask] if delay > one else started  # no wait on the store below
        finishing[own, (now + delay) & mask] = started
        waited, worked, most_waiting = waited + waiting, worked + working, max(most_waiting, waiting)
        if working > slots:  # some were told to stop, and are finishing a record
            flow.working = working
            flow.alive += max(0.0, busy_replicas(flow) - flow.ready)
        while arrived > ranks[arrival_rank]:
            waits[arrival_rank] -= now
            arrival_rank += one
        while arrived - waiting > ranks[start_rank]:
            waits[start_rank] += now
            start_rank += one
    flow.waiting, flow.working, flow.late, flow.arrived = waiting, working, late, arrived
    flow.waited, flow.worked, flow.most_waiting = waited, worked, most_waiting
    flow.arrival_rank, flow.start_rank = arrival_rank, start_rank


@inlined
def _note(
    row: TraceRow, flow: Flow, stage: StageReading, whole: PipelineReading, arrivals: float, decided: bool
) -> None:
    """Write a step into the trace."""
    row.arrivals += arrivals * flow.pieces
    row.waiting, row.processing, row.starting = flow.waiting * flow.pieces, busy_replicas(flow), flow.starting
    row.ready = max(flow.ready, row.processing)
    row.proposed, row.final = stage.proposed, stage.final
    row.feed_forward_replicas, row.p_replicas = stage.feed_forward_replicas, stage.p_replicas
    row.i_replicas, row.d_replicas = stage.i_replicas, stage.d_replicas
    row.usable_memory_bytes = whole.memory_bytes * (1 - whole.memory_buffer)
    # A long step holds several decisions, and keeps any cut or breach among them.
    row.limited_by = max(row.limited_by, np.int8(stage.limited_by))
    row.breach = max(row.breach, np.int8(whole.breach))
    row.decided |= decided
