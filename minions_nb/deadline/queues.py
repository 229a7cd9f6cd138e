"""The pull queue: tasks that wait for a Mac, lost tasks that come back, and Macs that wait for a task."""

import numpy as np

from ..basics.running import inlined
from ..basics.schedules import WEEK_SECONDS
from .state import FALLING_BEHIND, NOBODY, State


@inlined
def join_line(state: State, number: int) -> None:
    queue, mac = state.queue[0], state.macs[number]
    mac.ahead, mac.behind = queue.last_in_line, NOBODY
    if mac.ahead == NOBODY:
        queue.first_in_line = number
    else:
        state.macs[mac.ahead].behind = number
    queue.last_in_line = number


@inlined
def leave_line(state: State, number: int) -> None:
    queue, mac = state.queue[0], state.macs[number]
    if mac.ahead == NOBODY:
        queue.first_in_line = mac.behind
    else:
        state.macs[mac.ahead].behind = mac.behind
    if mac.behind == NOBODY:
        queue.last_in_line = mac.ahead
    else:
        state.macs[mac.behind].ahead = mac.ahead


@inlined
def requeue_seconds(state: State) -> float:
    """When the oldest lost task is queued again."""
    queue = state.queue[0]
    return state.lost[queue.oldest_lost].requeued_seconds if queue.lost_waiting else np.inf


@inlined
def has_work(state: State) -> bool:
    return state.queue[0].waiting_records > 0 or requeue_seconds(state) <= state.clock[0].now


@inlined
def take_task(state: State) -> float:
    """The records of the next task. A lost one that is due goes first."""
    queue = state.queue[0]
    if requeue_seconds(state) <= state.clock[0].now:
        records = state.lost[queue.oldest_lost].records
        queue.oldest_lost = (queue.oldest_lost + 1) % len(state.lost)
        queue.lost_waiting -= 1
        return records
    records = min(queue.waiting_records, state.job[0].task_records)
    queue.waiting_records -= records
    return records


@inlined
def lose_task(state: State, records: float) -> None:
    queue = state.queue[0]
    task = state.lost[(queue.oldest_lost + queue.lost_waiting) % len(state.lost)]
    task.requeued_seconds, task.records = state.clock[0].now + state.job[0].timeout_seconds, records
    queue.lost_waiting += 1
    queue.lost_tasks += 1
    queue.lost_records += records


@inlined
def add_arrival(state: State) -> None:
    """A new task joins the job. The run ends if the backlog is seen to grow for good."""
    job, clock, queue = state.job[0], state.clock[0], state.queue[0]
    queue.waiting_records += job.task_records
    queue.unfinished_records += job.task_records
    queue.arrived_records += job.task_records
    queue.next_arrival_seconds = clock.now + job.arrival_seconds
    if queue.arrived_records > job.most_arriving_records:
        clock.outcome = FALLING_BEHIND
    if clock.now >= queue.next_week_seconds:
        if queue.unfinished_records >= queue.last_week_records:
            clock.outcome = FALLING_BEHIND
        queue.next_week_seconds += WEEK_SECONDS
        queue.last_week_records = queue.unfinished_records
