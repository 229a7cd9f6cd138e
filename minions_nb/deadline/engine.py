"""One run of the pull queue, event by event. Compiled; `job` prepares its inputs."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..basics.running import compiled, inner
from ..basics.schedules import WEEK_SECONDS

FINISHED, STALLED, INTERRUPTED, FALLING_BEHIND, OUT_OF_TIME = range(5)
AWAY, IDLE, DOWNLOADING, FETCHING, COMPUTING, RETURNING = range(6)
BACKLOG_POINTS = 512


def _record(reals: str, integers: str) -> np.dtype[np.void]:
    return np.dtype(
        [(name, np.float64) for name in reals.split()] + [(name, np.int64) for name in integers.split()]
    )


JOB = _record(
    "records task_records input_bytes output_bytes bytes_per_second timeout_seconds arriving_per_second "
    "interruption_seconds start_seconds patience_seconds hopeless_records watch_seconds horizon_seconds "
    # Results.
    "now backlog_step_seconds done arrived lost_seconds lost_records",
    "outcome lost_tasks backlog_count",
)
MAC = _record(
    "rate download_bytes "  # the download counts down
    "since task_started task leaves interrupted done "
    "compute_seconds link_seconds away_seconds lost_seconds",
    "first_window windows window week phase random queued",
)
_SIGNATURE = numba.void(
    numba.from_dtype(JOB)[::1],
    numba.from_dtype(MAC)[::1],
    numba.types.Array(numba.float64, 2, "C", readonly=True),
    numba.float64[::1],
)


def compiled_run() -> Callable[..., None]:
    return compiled(_run, _SIGNATURE)


@inner
def _set(times: Any, owners: Any, leaf: int, time: float) -> None:
    """Set one leaf of a tournament tree, whose node 1 holds the earliest time and its owner."""
    one = np.uint64(1)
    node, owner = np.uint64(len(times) // 2 + leaf), leaf
    if times[node] == time:
        return
    times[node] = time
    while node > one:
        rival_time, rival = times[node ^ one], owners[node ^ one]
        owner = rival if rival_time < time else owner
        time = min(time, rival_time)
        node >>= one
        times[node], owners[node] = time, owner


@inner
def _exponential(mac: Any, mean: float) -> Any:
    """From the Mac's own SplitMix64 stream, so that a change elsewhere leaves its draws alone."""
    z = np.uint64(mac.random) + np.uint64(0x9E3779B97F4A7C15)
    mac.random = np.int64(z)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return -mean * np.log((((z ^ (z >> np.uint64(31))) >> np.uint64(11)) + 0.5) * 2.0**-53)


@inner
def _next_window(mac: Any, windows: Any, start_seconds: float) -> Any:
    """Move on to the Mac's next window. Returns when it opens."""
    opens, closes = windows[mac.first_window + mac.window, 0], windows[mac.first_window + mac.window, 1]
    offset = mac.week * WEEK_SECONDS - start_seconds
    mac.window += 1
    if mac.window == mac.windows:
        mac.window, mac.week = 0, mac.week + 1
    mac.leaves = closes + offset
    return opens + offset


@inner
def _enter(mac: Any, phase: int, now: float) -> None:
    spent_seconds = now - mac.since
    if mac.phase == COMPUTING:
        mac.compute_seconds += spent_seconds
    elif mac.phase == AWAY:
        mac.away_seconds += spent_seconds
    elif mac.phase != IDLE:
        mac.link_seconds += spent_seconds
    mac.phase, mac.since = phase, now


@inner
def _link(before: Any, after: Any, first: int, second: int) -> None:
    after[first], before[second] = second, first


def _run(jobs: Any, macs: Any, windows: Any, backlog: Any) -> None:
    job, count = jobs[0], len(macs)
    leaves = 1
    while leaves < count:
        leaves *= 2
    # Two trees: each Mac's next timer, and each transfer's end. The link's clock is `served`, the
    # bytes that a transfer running since time 0 would have had, so sharing never reorders the ends.
    timers, ends = np.full(2 * leaves, np.inf), np.full(2 * leaves, np.inf)
    timer_owners, end_owners = np.arange(2 * leaves) % leaves, np.arange(2 * leaves) % leaves
    now = served = progress_seconds = 0.0
    transfers = lost_first = lost_count = interruptions = tasks_done = 0
    # The Macs that wait for work, longest first. It is linked, with `count` at both ends, so any can leave.
    before, after = np.full(count + 1, count), np.full(count + 1, count)
    lost = np.zeros((64, 2))  # a ring of lost tasks: when each is requeued, and its records
    waiting = unfinished = job.records
    arrival_seconds = job.task_records / job.arriving_per_second
    next_arrival, next_week, week_backlog = arrival_seconds, float(WEEK_SECONDS), np.inf
    sample_seconds, samples = 2.0**-10, 0
    for m, mac in enumerate(macs):
        mac.week = -1
        opens = _next_window(mac, windows, job.start_seconds)
        while mac.leaves <= 0:
            opens = _next_window(mac, windows, job.start_seconds)
        mac.interrupted = _exponential(mac, job.interruption_seconds)
        _set(timers, timer_owners, m, max(opens, 0.0))

    while unfinished > 0:
        transfer_end = (
            now + max(0.0, ends[1] - served) * transfers / job.bytes_per_second if transfers else np.inf
        )
        requeue = lost[lost_first, 0] if lost_count and after[count] != count else np.inf
        then = min(transfer_end, timers[1], requeue, next_arrival)
        if then > job.horizon_seconds:
            job.outcome, then = OUT_OF_TIME, job.horizon_seconds
        while samples * sample_seconds <= then:
            if samples == BACKLOG_POINTS:  # the end is not known ahead, so thin the curve as it grows
                backlog[: samples // 2] = backlog[::2].copy()
                samples, sample_seconds = samples // 2, sample_seconds * 2
            else:
                backlog[samples] = unfinished
                samples += 1
        if transfers:
            served += (then - now) * job.bytes_per_second / transfers
        now = then
        if job.outcome != FINISHED:
            break

        m, mac = -1, macs[0]
        if now == transfer_end:
            m = end_owners[1]
            mac, transfers = macs[m], transfers - 1
            served = max(served, ends[1]) if transfers else 0.0
            _set(ends, end_owners, m, np.inf)
            if mac.phase == FETCHING:
                _enter(mac, COMPUTING, now)
                _set(
                    timers,
                    timer_owners,
                    m,
                    min(now + mac.task / mac.rate, mac.leaves + 1e-6, mac.interrupted),
                )
                continue
            if mac.phase == RETURNING:
                mac.done, unfinished, tasks_done = mac.done + mac.task, unfinished - mac.task, tasks_done + 1
            mac.download_bytes, progress_seconds = 0.0, now
        elif now == timers[1]:
            m = timer_owners[1]
            mac = macs[m]
            if mac.phase == COMPUTING and now >= mac.since + mac.task / mac.rate:
                _enter(mac, RETURNING, now)
                _set(ends, end_owners, m, served + mac.task * job.output_bytes)
                _set(timers, timer_owners, m, min(mac.leaves + 1e-6, mac.interrupted))
                transfers += 1
                continue
            if mac.phase in (DOWNLOADING, FETCHING, RETURNING):
                if mac.phase == DOWNLOADING:  # it resumes where it stopped
                    mac.download_bytes, progress_seconds = max(ends[leaves + m] - served, 1e-9), now
                transfers -= 1
                _set(ends, end_owners, m, np.inf)
            if mac.phase >= FETCHING:
                if lost_count == len(lost):
                    lost, lost_first = np.concatenate((lost[lost_first:], lost[:lost_first], lost)), 0
                last = (lost_first + lost_count) % len(lost)
                lost[last, 0], lost[last, 1], lost_count = now + job.timeout_seconds, mac.task, lost_count + 1
                job.lost_tasks, job.lost_records = job.lost_tasks + 1, job.lost_records + mac.task
                mac.lost_seconds += now - mac.task_started
                interruptions += now >= mac.interrupted
                if now - progress_seconds > job.patience_seconds:
                    job.outcome = STALLED
                elif interruptions > 20_000 + 1000 * tasks_done:
                    job.outcome = INTERRUPTED
        elif now == next_arrival:
            waiting, unfinished = waiting + job.task_records, unfinished + job.task_records
            job.arrived, next_arrival = job.arrived + job.task_records, now + arrival_seconds
            watched = now > job.watch_seconds or job.arrived > job.records + 1000 * job.task_records
            if waiting > job.hopeless_records and watched:
                job.outcome = FALLING_BEHIND
            if now >= next_week:
                if unfinished >= week_backlog:
                    job.outcome = FALLING_BEHIND
                next_week, week_backlog = next_week + WEEK_SECONDS, unfinished

        if m >= 0:  # this Mac is free: it leaves, or joins the line for work
            if now >= mac.leaves:
                _enter(mac, AWAY, now)
                _set(timers, timer_owners, m, _next_window(mac, windows, job.start_seconds))
                if mac.queued:
                    _link(before, after, before[m], after[m])
                    mac.queued = 0
            else:
                _enter(mac, IDLE, now)
                _link(before, after, before[count], m)
                _link(before, after, m, count)
                mac.queued = 1

        while after[count] != count and (waiting > 0 or (lost_count and lost[lost_first, 0] <= now)):
            taker = after[count]
            _link(before, after, count, after[taker])
            worker, transfers = macs[taker], transfers + 1
            worker.queued = 0
            if worker.download_bytes:
                _enter(worker, DOWNLOADING, now)
                _set(ends, end_owners, taker, served + worker.download_bytes)
                _set(timers, timer_owners, taker, worker.leaves)
                continue
            if lost_count and lost[lost_first, 0] <= now:
                worker.task = lost[lost_first, 1]
                lost_first, lost_count = (lost_first + 1) % len(lost), lost_count - 1
            else:
                worker.task = min(waiting, job.task_records)
                waiting -= worker.task
            if now - worker.interrupted > 50 * job.interruption_seconds:
                worker.interrupted = now
            while worker.interrupted <= now:
                worker.interrupted += _exponential(worker, job.interruption_seconds)
            worker.task_started = now
            _enter(worker, FETCHING, now)
            _set(ends, end_owners, taker, served + worker.task * job.input_bytes)
            # A task that ends just as its window closes is done, whatever the rounding.
            _set(timers, timer_owners, taker, min(worker.leaves + 1e-6, worker.interrupted))
        if waiting == 0 and tasks_done:
            next_arrival = np.inf  # caught up: what arrives from here on is no part of this job
        if m >= 0 and mac.queued:
            _set(timers, timer_owners, m, mac.leaves)

    for mac in macs:
        _enter(mac, mac.phase, now)
        job.done, job.lost_seconds = job.done + mac.done, job.lost_seconds + mac.lost_seconds
    job.now, job.backlog_step_seconds, job.backlog_count = now, sample_seconds, samples
