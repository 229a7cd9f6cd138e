"""One run of the pull queue, event by event. Compiled; `job` prepares its state."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..basics.running import compiled, inlined
from . import events, links, queues
from .state import (
    BACKLOG_POINTS,
    CHANNEL,
    CLOCK,
    FINISHED,
    IDLE,
    JOB,
    LOST_TASK,
    MAC,
    NOBODY,
    NODE,
    OUT_OF_TIME,
    QUEUE,
    RUNNING,
    TRANSFER,
    WINDOW,
    State,
)
from .trees import ROOT, set_own

_EVENTS_AT_A_TIME = 2_000_000  # about a tenth of a second
_ARRAYS: tuple[Any, ...] = (
    *(JOB, CLOCK, QUEUE, MAC, WINDOW, NODE),
    *(CHANNEL, TRANSFER, NODE, NODE, np.dtype(np.int64)),
    *(LOST_TASK, np.dtype(float)),
)
_SIGNATURE = numba.void(numba.types.NamedTuple([numba.from_dtype(kind)[::1] for kind in _ARRAYS], State))


def compiled_run() -> Callable[[State], None]:
    return compiled(_run, _SIGNATURE)


def _run(state: State) -> None:
    """Go on for a while. It returns early, still RUNNING, if the ring of lost tasks is full."""
    clock, queue = state.clock[0], state.queue[0]
    if not clock.samples:
        for number in range(len(state.macs)):
            events.on_start(state, number)
    for _ in range(_EVENTS_AT_A_TIME):
        if clock.outcome != RUNNING or queue.lost_waiting == len(state.lost):
            break
        _step(state)
    if clock.outcome != RUNNING:
        for number in range(len(state.macs)):
            events.enter(state.macs[number], IDLE, clock.now)


@inlined
def _step(state: State) -> None:
    """Move to the next event, and handle it."""
    job, clock, queue = state.job[0], state.clock[0], state.queue[0]
    (transfer_ends, transfer), timer = links.next_end(state), state.timers[ROOT]
    requeue = np.inf if queue.first_in_line == NOBODY else queues.requeue_seconds(state)
    then = min(transfer_ends, timer.value, requeue, queue.next_arrival_seconds)
    _advance(state, min(then, job.horizon_seconds))

    number, is_free = NOBODY, False
    if then > job.horizon_seconds:
        clock.outcome = OUT_OF_TIME
        return
    if then == transfer_ends:
        number = transfer
        links.finish(state, number)
        is_free = events.on_transfer_end(state, number)
    elif then == timer.value:
        number = timer.owner
        is_free = events.on_timer(state, number)
    elif then == queue.next_arrival_seconds:
        queues.add_arrival(state)
    if is_free:
        events.on_free(state, number)

    while queue.first_in_line != NOBODY and queues.has_work(state):
        events.on_work(state, queue.first_in_line)
    if is_free and state.macs[number].phase == IDLE:  # set only now, as most Macs get work at once
        set_own(state.timers, number, state.macs[number].leaves_seconds)
    if queue.waiting_records == 0 and queue.tasks_done and job.can_catch_up:
        queue.next_arrival_seconds = np.inf  # caught up: what arrives from here on is no part of this job
        if queue.unfinished_records == 0:
            clock.outcome = FINISHED


@inlined
def _advance(state: State, then: float) -> None:
    """Move the clock and the links on, and note the backlog on the way."""
    clock, backlog = state.clock[0], state.backlog
    while clock.samples * clock.sample_seconds <= then:
        if clock.samples == BACKLOG_POINTS:  # the end is not known ahead, so thin the curve as it grows
            clock.samples, clock.sample_seconds = BACKLOG_POINTS // 2, 2 * clock.sample_seconds
            for point in range(clock.samples):
                backlog[point] = backlog[2 * point]
        else:
            backlog[clock.samples] = state.queue[0].unfinished_records
            clock.samples += 1
    links.advance(state, then - clock.now)
    clock.now = then
