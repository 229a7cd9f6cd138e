"""The compiled simulator: amounts of records move through queues and delay lines, a step at a time.

Every amount is a multiple of one small power of two, so sums are exact and no record is ever lost.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..running import compiled, inner
from .pipeline import NO_LIMIT
from .policies.base import DECIDE

_REALS = (
    # Fixed for a run.
    "per_replica late_share limit download_seconds "
    # The state.
    "slots waiting working blocked arrived ready starting cached next_arrival next_start direction "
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
    """Returns the records that finish with the last step, and the decisions that breached a limit.

    `waits[k]` gains the steps that the record at position `ranks[k]` of the load spends queueing.
    `x + rounder - rounder` rounds x to the unit that all amounts share.
    """
    p, steps, count, one = pipeline[0], len(load), len(stages), np.uint64(1)
    length = np.uint64(2)
    for f in flows:
        while length < f.delay + np.uint64(2):
            length += length
        f.next_arrival = f.next_start = ranks[0]
    mask = length - one
    finishing = np.zeros((count, np.int64(length)))  # per stage, what finishes at each coming step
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

        for now in range(np.uint64(t), np.uint64(end)):
            blocked = 0.0
            slot = now & mask
            # Last stage first, so that each knows what the next one has no room for.
            for back in range(np.uint64(count)):
                i = np.uint64(count) - one - back
                f = flows[i]
                arrivals = finishing[i - one, slot] if i else load[now]
                working = f.working - finishing[i, slot]
                waiting = f.waiting + arrivals
                started = min(waiting, max(0.0, f.slots - blocked - working))
                waiting -= started
                working += started
                late = started * f.late_share + rounder - rounder
                finishing[i, slot] = 0.0
                finishing[i, (now + f.delay) & mask] += started - late
                finishing[i, (now + f.delay + one) & mask] = late
                arrived = f.arrived + arrivals
                f.working, f.waiting, f.blocked, f.arrived = working, waiting, blocked, arrived
                f.waited += waiting
                f.worked += working
                f.most_waiting = max(f.most_waiting, waiting)
                if working + blocked > f.slots:
                    f.alive += max(0.0, _busy(f) - f.ready)  # told to stop, and finishing a record
                while arrived > f.next_arrival:
                    waits[f.arrival_rank] -= now
                    f.arrival_rank += one
                    f.next_arrival = ranks[f.arrival_rank]
                while arrived - waiting > f.next_start:
                    waits[f.start_rank] += now
                    f.start_rank += one
                    f.next_start = ranks[f.start_rank]
                blocked = max(0.0, waiting - f.limit)
                if len(trace):
                    _note(
                        trace[np.int64(now) // steps_per_row, i], f, stages[i], arrivals, p, now == last_tick
                    )
        t = end

    for f in flows:
        waits[f.start_rank : f.arrival_rank] += steps  # still queued: the wait so far
    return finishing[count - 1, np.uint64(steps) & mask], breaches


@inner
def _note(row: Any, f: Any, stage: Any, arrivals: float, p: Any, decided: bool) -> None:
    row.arrivals += arrivals
    row.waiting, row.processing, row.starting = f.waiting, _busy(f), f.starting
    row.ready = max(f.ready, row.processing)
    row.proposed, row.final = stage.proposed, stage.final
    # A long step holds several decisions, and keeps any cut or breach among them.
    row.limited_by, row.breach = max(row.limited_by, stage.limited_by), max(row.breach, p.breach)
    row.decided |= decided
