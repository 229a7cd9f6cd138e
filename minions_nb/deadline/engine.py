"""One run of the pull queues, event by event. Compiled; `simulation` prepares its state."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..basics.running import compiled, inlined, seldom
from . import events, links
from .state import (
    BACKLOG_POINTS,
    CHANNEL,
    CLOCK,
    JOB,
    LOST_TASK,
    MAC,
    NODE,
    OUT_OF_TIME,
    PACE,
    QUEUE,
    ROUND,
    RUNNING,
    SAMPLE,
    TRANSFER,
    WINDOW,
    WORLD,
    State,
)
from .trees import ROOT

_EVENTS_AT_A_TIME = 2_000_000  # about a tenth of a second
_ARRAYS: tuple[Any, ...] = (
    *(WORLD, CLOCK, JOB, QUEUE, ROUND, MAC, PACE, np.dtype(float), WINDOW, NODE),
    *(CHANNEL, TRANSFER, NODE, NODE, np.dtype(np.int64)),
    *(LOST_TASK, SAMPLE),
)
_SIGNATURE = numba.void(numba.types.NamedTuple([numba.from_dtype(kind)[::1] for kind in _ARRAYS], State))


def compiled_run() -> Callable[[State], None]:
    return compiled(_run, _SIGNATURE)


def _run(state: State) -> None:
    """Go on for a while. It returns early, still RUNNING, if a ring of lost tasks is full."""
    clock = state.clock[0]
    if not clock.samples:
        for number in range(len(state.macs)):
            events.on_start(state, number)
        events.on_new_work(state)
    for _ in range(_EVENTS_AT_A_TIME):
        if clock.outcome != RUNNING or clock.needs_lost_slots:
            break
        _step(state)
    if clock.outcome != RUNNING:
        events.on_end(state)


@inlined
def _step(state: State) -> None:
    """Move to the next event, and handle it. New work goes first, so that Macs see it as they arrive."""
    clock, horizon_seconds = state.clock[0], state.world[0].horizon_seconds
    (transfer_ends, number), timer = links.next_end(state), state.timers[ROOT]
    then = min(transfer_ends, timer.value, clock.next_work_seconds)
    _advance(state, min(then, horizon_seconds))

    is_free = False
    if then > horizon_seconds:
        clock.outcome = OUT_OF_TIME
    elif then == clock.next_work_seconds:
        events.on_new_work(state)
    elif then == transfer_ends:
        links.finish(state, number)
        is_free = events.on_transfer_end(state, number)
    else:
        number = timer.owner
        is_free = events.on_timer(state, number)
    if is_free:
        events.on_free(state, number)


@inlined
def _advance(state: State, then: float) -> None:
    """Move the clock and the links on, and take samples on the way."""
    clock = state.clock[0]
    while clock.samples * clock.sample_seconds <= then:
        _sample(state)
    links.advance(state, then - clock.now)
    clock.now = then


@seldom
def _sample(state: State) -> None:
    clock, jobs = state.clock[0], len(state.jobs)
    if clock.samples == BACKLOG_POINTS:  # the end is not known ahead, so thin the curves as they grow
        clock.samples, clock.sample_seconds = BACKLOG_POINTS // 2, 2 * clock.sample_seconds
        for place in range(clock.samples * jobs):
            sample, kept = state.samples[place], state.samples[2 * place - place % jobs]
            sample.unfinished_records, sample.busy_seconds = kept.unfinished_records, kept.busy_seconds
        return
    for job_number in range(jobs):
        sample, queue = state.samples[clock.samples * jobs + job_number], state.queues[job_number]
        sample.unfinished_records = queue.unfinished_records
        sample.busy_seconds = (
            queue.busy_macs * clock.samples * clock.sample_seconds - queue.busy_since_seconds
        )
    clock.samples += 1
