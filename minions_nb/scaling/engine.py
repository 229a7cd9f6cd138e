"""The compiled simulator: amounts of records move through queues and delay lines, a step at a time.

Every amount is a multiple of one small power of two, so sums are exact and no record is ever lost.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..basics.running import compiled, inner
from .pipeline import NO_LIMIT
from .policies.base import DECIDE

_REALS = (
    # Fixed for a run.
    "per_replica late_share limit download_seconds "
    # The state.
    "slots waiting working late blocked arrived ready starting cached direction "
    # Totals, and what they were at the last tick.
    "waited worked alive most_waiting events reversals tick_arrived tick_worked tick_ready"
)
FLOW = np.dtype(
    [(name, np.float64) for name in _REALS.split()]
    + [(name, np.uint64) for name in ("delay", "arrival_rank", "start_rank")]
    + [("groups", np.int64)]
)
GROUP = np.dtype([(name, np.float64) for name in ("count", "download_seconds", "startup_seconds")])
ROW = np.dtype(
    [
        (name, np.float64)
        for name in ("arrivals", "waiting", "processing", "ready", "starting", "proposed", "final")
    ]
    + [(name, np.int8) for name in ("limited_by", "breach", "decided")],
    align=True,
)
_STRIDE = 32  # steps that one stage may run ahead of the next, where nothing blocks it
_REAL = numba.float64
_SIGNATURE = numba.types.UniTuple(_REAL, 2)(
    *(numba.types.FunctionType(DECIDE),) * 2,
    *DECIDE.args,
    numba.from_dtype(FLOW)[::1],
    numba.from_dtype(GROUP)[:, ::1],
    numba.from_dtype(ROW)[:, ::1],
    *(numba.types.Array(_REAL, 1, "C", readonly=True),) * 2,
    _REAL[::1],
    *(_REAL,) * 3,
)


def compiled_run() -> Callable[..., tuple[float, float]]:
    return compiled(_run, _SIGNATURE)


@inner
def _busy(f: Any) -> Any:
    return np.ceil((f.working + f.blocked) / f.per_replica - 1e-9) + 0.0 if f.working + f.blocked else 0.0


@inner
def _resize(f: Any, groups: Any, s: int, target: float, startup_seconds: float) -> None:
    """Order or stop replicas. Those that start together are one group, oldest first."""
    change = target - f.ready - f.starting
    f.events += 1
    f.reversals += change * f.direction < 0
    f.direction = np.sign(change)
    while change < 0 and f.groups:
        newest = groups[s, f.groups - 1]
        cancelled = min(newest.count, -change)
        newest.count, f.starting, change = (
            newest.count - cancelled,
            f.starting - cancelled,
            change + cancelled,
        )
        f.groups -= newest.count == 0
    # A replica that was told to stop, but still works, just stays.
    at_once = min(change, max(0.0, _busy(f) - f.ready))
    f.ready, change = f.ready + at_once, change - at_once
    warm = min(change, max(0.0, f.cached - f.ready - f.starting))
    for count, download_seconds in ((warm, 0.0), (change - warm, f.download_seconds)):
        if count > 0:
            group = groups[s, f.groups]
            group.count, group.download_seconds, group.startup_seconds = (
                count,
                download_seconds,
                startup_seconds,
            )
            f.groups, f.starting = f.groups + 1, f.starting + count


@inner
def _start(f: Any, groups: Any, s: int, seconds: float) -> Any:
    """Let the starting replicas get on for so long. Returns the time until one next changes."""
    while True:
        downloading, soonest_seconds = 0.0, np.inf
        for g in range(f.groups):
            downloading += groups[s, g].count * (groups[s, g].download_seconds > 0)
        for g in range(f.groups):
            group = groups[s, g]
            left_seconds = (
                group.download_seconds * downloading if group.download_seconds else group.startup_seconds
            )
            soonest_seconds = min(soonest_seconds, left_seconds)
        if not f.groups or (seconds <= 0 and soonest_seconds > 0):
            return soonest_seconds
        passed = min(seconds, soonest_seconds)
        seconds -= passed
        kept = 0
        for g in range(f.groups):
            group = groups[s, g]
            if group.download_seconds:
                group.download_seconds -= passed / downloading  # downloads share the link equally
                if group.download_seconds < 1e-9:
                    group.download_seconds, f.cached = 0.0, f.cached + group.count
            else:
                group.startup_seconds -= passed
            if group.download_seconds == 0 and group.startup_seconds < 1e-9:
                f.ready, f.starting = f.ready + group.count, f.starting - group.count
            else:
                groups[s, kept] = group
                kept += 1
        f.groups = kept


@inner
def _observe(stage: Any, f: Any) -> None:
    stage.replicas, stage.ready, stage.processing = f.ready + f.starting, f.ready, _busy(f)
    stage.queue_depth = min(f.waiting, f.limit)
    stage.held_back = f.waiting - stage.queue_depth
    stage.arrivals = f.arrived - f.tick_arrived
    worked = (f.worked - f.tick_worked) / f.per_replica
    stage.utilization = min(1.0, worked / f.tick_ready) if f.tick_ready else 0.0
    f.tick_arrived, f.tick_worked, f.tick_ready = f.arrived, f.worked, 0.0


@inner
def _flow(
    f: Any, s: int, first: int, end: int, load: Any, finishing: Any, ranks: Any, waits: Any, rounder: float
) -> None:
    """Move stage s on from one step to another, with its replicas as they are.

    `waits[k]` gains the steps that the record at position `ranks[k]` of the load spends queueing.
    `x + rounder - rounder` rounds x to the unit that all amounts share.
    """
    one, own, mask = np.uint64(1), np.uint64(s), np.uint64(finishing.shape[1] - 1)
    waiting, working, late, arrived = f.waiting, f.working, f.late, f.arrived
    waited, worked, most_waiting = f.waited, f.worked, f.most_waiting
    arrival_rank, start_rank = f.arrival_rank, f.start_rank
    slots, delay, late_share = f.slots - f.blocked, f.delay, f.late_share
    due = finishing[own, np.uint64(first) & mask]
    for now in range(np.uint64(first), np.uint64(end)):
        arrivals = finishing[own - one, now & mask] if own else load[now]
        working -= due
        started = min(waiting + arrivals, max(0.0, slots - working))
        waiting, working, arrived = waiting + arrivals - started, working + started, arrived + arrivals
        if late_share:  # where a record takes 2.3 steps, three tenths finish a step late
            held_over = started * late_share + rounder - rounder
            started, late = started + late - held_over, held_over
        due = finishing[own, (now + one) & mask] if delay > one else started  # no wait on the store below
        finishing[own, (now + delay) & mask] = started
        waited, worked, most_waiting = waited + waiting, worked + working, max(most_waiting, waiting)
        if working > slots:  # some were told to stop, and are finishing a record
            f.working = working
            f.alive += max(0.0, _busy(f) - f.ready)
        while arrived > ranks[arrival_rank]:
            waits[arrival_rank] -= now
            arrival_rank += one
        while arrived - waiting > ranks[start_rank]:
            waits[start_rank] += now
            start_rank += one
    f.waiting, f.working, f.late, f.arrived = waiting, working, late, arrived
    f.waited, f.worked, f.most_waiting = waited, worked, most_waiting
    f.arrival_rank, f.start_rank = arrival_rank, start_rank


def _run(
    decide: Any,
    settle: Any,
    settings: Any,
    stages: Any,
    pipeline: Any,
    state: Any,
    flows: Any,
    groups: Any,
    trace: Any,
    load: Any,
    ranks: Any,
    waits: Any,
    step_seconds: float,
    tick_seconds: float,
    rounder: float,
) -> tuple[float, float]:
    """Returns the records that finish with the last step, and the decisions that breached a limit."""
    p, steps, count = pipeline[0], len(load), len(stages)
    length, bounded = 2, False
    for s, f in enumerate(flows):
        while length < np.int64(f.delay) + _STRIDE + 1:
            length *= 2
        bounded |= s > 0 and f.limit < np.inf
    finishing = np.zeros((count, length))  # per stage, a ring of what finishes at each coming step
    stride = 1 if bounded or len(trace) else _STRIDE
    steps_per_row = steps // max(1, len(trace))
    t = next_tick = last_tick = passed_steps = 0
    breaches = 0.0
    while t < steps:
        for s in range(count):
            if flows[s].groups:
                _start(flows[s], groups, s, passed_steps * step_seconds)
        if t >= next_tick:
            p.elapsed_seconds, p.in_flight, p.total_memory_bytes = (t - last_tick) * step_seconds, 0.0, 0.0
            for s in range(count):
                stage, f = stages[s], flows[s]
                _observe(stage, f)
                p.in_flight += f.waiting + f.working
                p.total_memory_bytes += max(stage.replicas, stage.processing) * stage.replica_memory_bytes
            decide(settings, stages, pipeline, state)
            settle(settings, stages, pipeline, state)
            breaches += p.breach != NO_LIMIT
            for s in range(count):
                if stages[s].final != stages[s].replicas:
                    _resize(flows[s], groups, s, stages[s].final, stages[s].startup_seconds)
            p.tick += 1
            last_tick, next_tick = t, max(t + 1, int(np.ceil(p.tick * tick_seconds / step_seconds - 1e-9)))

        # Until the next tick or start, the replicas stay as they are.
        end = min(next_tick, steps)
        for s in range(count):
            if flows[s].groups:
                soonest_steps = np.ceil(_start(flows[s], groups, s, 0.0) / step_seconds - 1e-9)
                end = int(min(end, t + max(1.0, soonest_steps)))
        passed_steps = end - t
        for s in range(count):
            f = flows[s]
            f.slots = min(f.ready * f.per_replica, rounder / 3) + rounder - rounder
            f.alive += (f.ready + f.starting) * passed_steps
            f.tick_ready += f.ready * passed_steps

        for first in range(t, end, stride):
            for turn in range(count):
                # With bounded queues the last stage goes first, so that each knows what blocks it.
                s = count - 1 - turn if bounded else turn
                f, arrived = flows[s], flows[s].arrived
                _flow(f, s, first, min(first + stride, end), load, finishing, ranks, waits, rounder)
                if bounded and s:
                    flows[s - 1].blocked = max(0.0, f.waiting - f.limit)
                if len(trace):
                    row = trace[first // steps_per_row, s]
                    _note(row, f, stages[s], f.arrived - arrived, p, first == last_tick)
        t = end

    for f in flows:
        waits[f.start_rank : f.arrival_rank] += steps  # still queued: the wait so far
    return finishing[count - 1, steps % length], breaches


@inner
def _note(row: Any, f: Any, stage: Any, arrivals: float, p: Any, decided: bool) -> None:
    row.arrivals += arrivals
    row.waiting, row.processing, row.starting = f.waiting, _busy(f), f.starting
    row.ready = max(f.ready, row.processing)
    row.proposed, row.final = stage.proposed, stage.final
    # A long step holds several decisions, and keeps any cut or breach among them.
    row.limited_by, row.breach = max(row.limited_by, stage.limited_by), max(row.breach, p.breach)
    row.decided |= decided
