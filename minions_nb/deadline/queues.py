"""The pull queues: tasks that wait for a Mac, lost tasks that come back, and Macs that wait for a task."""

import numpy as np

from ..basics.running import inlined, seldom
from ..basics.schedules import WEEK_SECONDS
from .state import FALLING_BEHIND, FINISHED, NOBODY, LostTask, Mac, Pace, Queue, State


@inlined
def join_line(state: State, number: int) -> None:
    clock, mac = state.clock[0], state.macs[number]
    mac.ahead, mac.behind = clock.last_in_line, NOBODY
    if mac.ahead == NOBODY:
        clock.first_in_line = number
    else:
        state.macs[mac.ahead].behind = number
    clock.last_in_line = number


@inlined
def leave_line(state: State, number: int) -> None:
    clock, mac = state.clock[0], state.macs[number]
    if mac.ahead == NOBODY:
        clock.first_in_line = mac.behind
    else:
        state.macs[mac.ahead].behind = mac.behind
    if mac.behind == NOBODY:
        clock.last_in_line = mac.ahead
    else:
        state.macs[mac.behind].ahead = mac.ahead


@inlined
def has_work(queue: Queue) -> bool:
    return queue.waiting_records > 0 or queue.lost_due > 0


@inlined
def pace(state: State, number: int, job_number: int) -> Pace:
    return state.paces[number * len(state.jobs) + job_number]


@inlined
def first_job_for(state: State, number: int) -> int:
    """The first job that this Mac can take and that has work, or NOBODY."""
    for job_number in range(len(state.jobs)):
        if has_work(state.queues[job_number]) and pace(state, number, job_number).records_per_second > 0:
            return job_number
    return NOBODY


@inlined
def _lost(state: State, job_number: int, position: int) -> LostTask:
    slots = state.world[0].lost_slots
    return state.lost[job_number * slots + (state.queues[job_number].oldest_lost + position) % slots]


@inlined
def take_task(state: State, mac: Mac) -> None:
    """Give the Mac its job's next task. A lost one that is due goes first."""
    job, queue = state.jobs[mac.job], state.queues[mac.job]
    if queue.lost_due:
        task = _lost(state, mac.job, 0)
        mac.task_records, mac.round = task.records, task.round
        queue.oldest_lost = (queue.oldest_lost + 1) % state.world[0].lost_slots
        queue.lost_waiting -= 1
        queue.lost_due -= 1
        return
    while not state.rounds[job.first_round + queue.oldest_round].waiting_records:
        queue.oldest_round = (queue.oldest_round + 1) % job.round_slots
    mac.round = job.first_round + queue.oldest_round
    mac.task_records = min(state.rounds[mac.round].waiting_records, job.task_records)
    state.rounds[mac.round].waiting_records -= mac.task_records
    queue.waiting_records -= mac.task_records
    _note_catching_up(state, mac.job)


@inlined
def finish_task(state: State, mac: Mac) -> None:
    queue, its_round = state.queues[mac.job], state.rounds[mac.round]
    mac.done_records += mac.task_records
    queue.unfinished_records -= mac.task_records
    its_round.unfinished_records -= mac.task_records
    queue.done_records += mac.task_records
    state.clock[0].tasks_done += 1
    _note_catching_up(state, mac.job)
    if its_round.unfinished_records == 0 and its_round.awaited and queue.is_caught_up:
        _finish_round(state, mac)


@inlined
def _note_catching_up(state: State, job_number: int) -> None:
    queue = state.queues[job_number]
    if queue.waiting_records > 0 or queue.is_caught_up:
        return
    if queue.done_records and state.jobs[job_number].can_catch_up:
        queue.is_caught_up, queue.newest_round = True, 1
        if len(state.jobs) == 1:  # beside other jobs, later arrivals still take Macs
            queue.next_arrival_seconds = np.inf


@seldom
def _finish_round(state: State, mac: Mac) -> None:
    clock, queue, done = state.clock[0], state.queues[mac.job], state.rounds[mac.round]
    queue.slowest_round_seconds = max(queue.slowest_round_seconds, clock.now - done.started_seconds)
    clock.awaited_rounds -= done.awaited
    clock.open_jobs -= state.jobs[mac.job].every_seconds == np.inf
    done.awaited = 0
    if not clock.awaited_rounds:
        clock.outcome = FINISHED


@inlined
def lose_task(state: State, mac: Mac) -> None:
    clock, queue = state.clock[0], state.queues[mac.job]
    task = _lost(state, mac.job, queue.lost_waiting)
    task.requeued_seconds = clock.now + state.jobs[mac.job].timeout_seconds
    task.records, task.round = mac.task_records, mac.round
    queue.lost_waiting += 1
    queue.lost_tasks += 1
    queue.lost_records += mac.task_records
    clock.next_work_seconds = min(clock.next_work_seconds, task.requeued_seconds)
    clock.needs_lost_slots = queue.lost_waiting == state.world[0].lost_slots


@inlined
def _requeue_seconds(state: State, job_number: int) -> float:
    """When the next lost task is queued again."""
    queue = state.queues[job_number]
    if queue.lost_due == queue.lost_waiting:
        return np.inf
    return _lost(state, job_number, queue.lost_due).requeued_seconds


@inlined
def add_work(state: State, job_number: int) -> float:
    """Queue all of a job's work that is due. Returns when there is more."""
    queue, now = state.queues[job_number], state.clock[0].now
    if queue.next_round_seconds <= now:
        _start_round(state, job_number)
    if queue.next_arrival_seconds <= now:
        _add_arrival(state, job_number)
    while _requeue_seconds(state, job_number) <= now:
        queue.lost_due += 1
    return min(queue.next_round_seconds, queue.next_arrival_seconds, _requeue_seconds(state, job_number))


@inlined
def _add_records(state: State, job_number: int, records: float) -> None:
    queue = state.queues[job_number]
    newest = state.rounds[state.jobs[job_number].first_round + queue.newest_round]
    newest.waiting_records += records
    newest.unfinished_records += records
    queue.waiting_records += records
    queue.unfinished_records += records


@seldom
def _start_round(state: State, job_number: int) -> None:
    job, clock, queue = state.jobs[job_number], state.clock[0], state.queues[job_number]
    queue.newest_round = (queue.newest_round + 1) % job.round_slots
    started = state.rounds[job.first_round + queue.newest_round]
    if not started.unfinished_records:
        started.started_seconds = clock.now
    if job.every_seconds == np.inf or clock.now < state.world[0].watch_seconds:
        started.awaited += 1  # the clock has counted these from the start
    elif clock.open_jobs:
        started.awaited += 1
        clock.awaited_rounds += 1
    _add_records(state, job_number, job.records)
    queue.next_round_seconds += job.every_seconds
    queue.next_arrival_seconds = clock.now + job.arrival_seconds


@inlined
def _add_arrival(state: State, job_number: int) -> None:
    """A new task joins the job. If that is the only job, a backlog that grows for good ends the run."""
    job, clock, queue = state.jobs[job_number], state.clock[0], state.queues[job_number]
    _add_records(state, job_number, job.task_records)
    queue.arrived_records += job.task_records
    queue.next_arrival_seconds = clock.now + job.arrival_seconds
    if len(state.jobs) > 1:
        return
    if queue.arrived_records > job.most_arriving_records:
        clock.outcome = FALLING_BEHIND
    if clock.now >= queue.next_week_seconds:
        if queue.unfinished_records >= queue.last_week_records:
            clock.outcome = FALLING_BEHIND
        queue.next_week_seconds += WEEK_SECONDS
        queue.last_week_records = queue.unfinished_records
