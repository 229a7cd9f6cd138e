"""What a Mac does when its transfer ends, when its timer rings, and when there is work for it."""

import numpy as np

from ..basics import portable
from ..basics.running import inlined, seldom
from ..basics.schedules import WEEK_SECONDS
from . import links, queues
from .state import (
    AWAY,
    COMPUTING,
    DOWNLOADING,
    FETCHING,
    IDLE,
    INTERRUPTED,
    NOBODY,
    RETURNING,
    STALLED,
    STOPPED,
    Mac,
    Pace,
    State,
)
from .trees import set_own

_GRACE_SECONDS = 1e-6  # a task that ends just as its window closes is done, whatever the rounding
_rounded = inlined(portable.rounded)


@inlined
def _next_uniform(stream: int) -> tuple[int, float]:
    """One step of SplitMix64. Each Mac has its own streams, so a change elsewhere leaves its draws alone."""
    start = np.uint64(stream) + np.uint64(0x9E3779B97F4A7C15)
    bits = (start ^ (start >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    uniform = float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) + 0.5) * 2.0**-53
    return np.int64(start), uniform  # type: ignore[return-value]


@inlined
def _seconds_to_interruption(state: State, mac: Mac) -> float:
    mac.random, uniform = _next_uniform(mac.random)
    return float(-state.world[0].interruption_seconds * _rounded(np.log(uniform), portable.DRAW_BITS))


@inlined
def task_seconds(mac: Mac, pace: Pace) -> float:
    """Real tasks vary in length, so like Macs do not all reach for the link at the same instant.

    After each task a Mac is a random lag behind its steady pace, and it makes that up on the next. So its
    rate is exactly as given. The lag is at most a quarter of a task, and none where the link is never shared.
    """
    steady_seconds = mac.task_records / pace.records_per_second
    mac.drift, uniform = _next_uniform(mac.drift)
    lag_seconds = uniform * min(steady_seconds / 4, mac.task_records * pace.drift_seconds)
    seconds = max(0.0, steady_seconds + lag_seconds - mac.lag_seconds)
    mac.lag_seconds += seconds - steady_seconds
    return seconds


@inlined
def _attends(mac: Mac) -> bool:
    """Whether the Mac comes to its next window. The draw is that window's own, so it can be asked twice."""
    if mac.attendance == 1:
        return True
    _, draw = _next_uniform(mac.absences + mac.week * mac.window_count + mac.next_window)
    return draw < mac.attendance


@inlined
def _opens_seconds(state: State, mac: Mac) -> float:
    return state.windows[mac.first_window + mac.next_window].opens_seconds + mac.week * WEEK_SECONDS


@inlined
def _pass_window(state: State, mac: Mac) -> None:
    window = state.windows[mac.first_window + mac.next_window]
    mac.leaves_seconds = window.closes_seconds + mac.week * WEEK_SECONDS
    mac.next_window += 1
    if mac.next_window == mac.window_count:
        mac.next_window, mac.week = 0, mac.week + 1


@seldom
def _next_window(state: State, mac: Mac) -> float:
    """Move on to the next window that the Mac comes to. Returns when it opens."""
    while not _attends(mac) and _opens_seconds(state, mac) <= state.world[0].horizon_seconds:
        _pass_window(state, mac)
    opens_seconds = _opens_seconds(state, mac)
    _pass_window(state, mac)
    # A Mac that is always free has a window for each day, and stays through those that it comes to.
    while _opens_seconds(state, mac) == mac.leaves_seconds < state.world[0].horizon_seconds and _attends(mac):
        _pass_window(state, mac)
    return opens_seconds


@inlined
def enter(mac: Mac, phase: int, now: float) -> None:
    spent_seconds = now - mac.since_seconds
    if mac.phase == COMPUTING:
        mac.compute_seconds += spent_seconds
    elif mac.phase == AWAY:
        mac.away_seconds += spent_seconds
    elif mac.phase == IDLE:
        mac.idle_seconds += spent_seconds
    else:
        mac.link_seconds += spent_seconds
        if mac.phase == DOWNLOADING:
            mac.download_seconds += spent_seconds
    mac.phase, mac.since_seconds = phase, now


@inlined
def _cut_short_seconds(mac: Mac) -> float:
    return min(mac.leaves_seconds + _GRACE_SECONDS, mac.interrupted_seconds)


@inlined
def on_start(state: State, number: int) -> None:
    mac = state.macs[number]
    mac.week = -1  # a window of the week before may still be open
    opens_seconds = _next_window(state, mac)
    while mac.leaves_seconds <= mac.ready_seconds:
        opens_seconds = _next_window(state, mac)
    mac.interrupted_seconds = _seconds_to_interruption(state, mac)
    set_own(state.timers, number, max(opens_seconds, mac.ready_seconds))


@inlined
def _its_download(state: State, number: int) -> int:
    """The place in `downloads_bytes` of the model that the Mac's job needs."""
    return number * state.world[0].models + state.jobs[state.macs[number].job].model


@seldom
def _download(state: State, number: int) -> None:
    """From the site's cache, if it has one. The first Mac to ask sets it filling, and all wait for that."""
    mac, left_bytes = state.macs[number], state.downloads_bytes[_its_download(state, number)]
    if mac.cache_channel == NOBODY:
        links.start(state, number, mac.channel, left_bytes)
        return
    job = state.jobs[mac.job]
    channel = mac.cache_channel + job.model * state.world[0].caches
    cache = state.channels[channel]
    if not cache.bytes_per_second and state.transfers[cache.fill].status == STOPPED:
        cache.fetched_bytes = job.download_bytes
        links.start(state, cache.fill, mac.channel, job.download_bytes)
    links.start(state, number, channel, left_bytes)


@seldom
def _pause_download(state: State, number: int) -> None:
    """It resumes where it stopped."""
    state.downloads_bytes[_its_download(state, number)] = max(links.stop(state, number), 1e-9)


@seldom
def on_end(state: State) -> None:
    """Close each Mac's accounts, and stop the downloads so that their bytes are counted."""
    for number in range(len(state.macs)):
        if state.macs[number].phase == DOWNLOADING and state.transfers[number].status != STOPPED:
            _pause_download(state, number)
        enter(state.macs[number], IDLE, state.clock[0].now)
    for number in range(state.world[0].shared_channels, len(state.channels)):
        cache = state.channels[number]
        if state.transfers[cache.fill].status != STOPPED:
            cache.fetched_bytes -= links.stop(state, cache.fill)


@inlined
def _open_cache(state: State, fill: int) -> None:
    cache = state.channels[state.world[0].shared_channels + fill - len(state.macs)]
    cache.bytes_per_second = cache.full_per_second
    links.share_out(cache)
    state.clock[0].progress_seconds = state.clock[0].now


@inlined
def on_transfer_end(state: State, number: int) -> bool:
    """Returns whether a Mac is now free."""
    if number >= len(state.macs):
        _open_cache(state, number)
        return False
    mac, clock = state.macs[number], state.clock[0]
    if mac.phase == FETCHING:
        enter(mac, COMPUTING, clock.now)
        mac.computed_seconds = clock.now + task_seconds(mac, queues.pace(state, number, mac.job))
        set_own(state.timers, number, min(mac.computed_seconds, _cut_short_seconds(mac)))
        return False
    if mac.phase == RETURNING:
        queues.finish_task(state, mac)
    else:
        state.downloads_bytes[_its_download(state, number)] = 0.0
    clock.progress_seconds = clock.now
    return True


@inlined
def on_timer(state: State, number: int) -> bool:
    """The Mac has computed its task, or it comes, goes or is interrupted. Returns whether it is now free."""
    mac, clock = state.macs[number], state.clock[0]
    if mac.phase == COMPUTING and clock.now >= mac.computed_seconds:
        enter(mac, RETURNING, clock.now)
        links.start(state, number, mac.channel, mac.task_records * state.jobs[mac.job].output_bytes)
        set_own(state.timers, number, _cut_short_seconds(mac))
        return False
    if mac.phase == IDLE:
        queues.leave_line(state, number)
    elif mac.phase == DOWNLOADING:
        _pause_download(state, number)
        clock.progress_seconds = clock.now
    elif mac.phase != AWAY:
        _lose_task(state, number)
    return True


@seldom
def _lose_task(state: State, number: int) -> None:
    mac, clock = state.macs[number], state.clock[0]
    if mac.phase != COMPUTING:
        links.stop(state, number)
    queues.lose_task(state, mac)
    mac.lag_seconds = 0.0
    mac.lost_seconds += clock.now - mac.task_started_seconds
    clock.interruptions += clock.now >= mac.interrupted_seconds
    if clock.now - clock.progress_seconds > state.world[0].patience_seconds:
        clock.outcome = STALLED
    elif clock.interruptions > 20_000 + 1000 * clock.tasks_done:
        clock.outcome = INTERRUPTED


@inlined
def _count_busy(state: State, mac: Mac, change: int) -> None:
    queue = state.queues[mac.job]
    queue.busy_macs += change
    queue.busy_since_seconds += change * state.clock[0].now


@inlined
def on_free(state: State, number: int) -> None:
    """The Mac leaves if its window has closed. If not, it works for the first job that it can, or waits."""
    mac, now = state.macs[number], state.clock[0].now
    if mac.phase >= DOWNLOADING:
        _count_busy(state, mac, -1)
    if now >= mac.leaves_seconds:
        enter(mac, AWAY, now)
        set_own(state.timers, number, _next_window(state, mac))
        return
    job_number = queues.first_job_for(state, number)
    if job_number != NOBODY:
        _work(state, number, job_number)
    else:
        enter(mac, IDLE, now)
        queues.join_line(state, number)
        set_own(state.timers, number, mac.leaves_seconds)


@seldom
def on_new_work(state: State) -> None:
    """A round starts, a task arrives, or a lost one is queued again."""
    clock = state.clock[0]
    clock.next_work_seconds = np.inf
    for job_number in range(len(state.jobs)):
        queue = state.queues[job_number]
        # If the job had work already, no Mac that can take it is in the line.
        number = NOBODY if queues.has_work(queue) else clock.first_in_line
        clock.next_work_seconds = min(clock.next_work_seconds, queues.add_work(state, job_number))
        while number != NOBODY and queues.has_work(queue):
            mac = state.macs[number]
            if queues.pace(state, number, job_number).records_per_second and clock.now < mac.leaves_seconds:
                queues.leave_line(state, number)
                _work(state, number, job_number)
            number = mac.behind


@inlined
def _work(state: State, number: int, job_number: int) -> None:
    """The Mac takes a task or, if it lacks the model, downloads that."""
    mac, now = state.macs[number], state.clock[0].now
    if mac.job != job_number:
        mac.job, mac.lag_seconds = job_number, 0.0  # one job's lag must not speed up another
    _count_busy(state, mac, 1)
    if state.downloads_bytes[_its_download(state, number)]:
        enter(mac, DOWNLOADING, now)
        _download(state, number)
        set_own(state.timers, number, mac.leaves_seconds)
        return
    # Interruptions that came while it held no task cost nothing. After a long gap, skip drawing them.
    if now - mac.interrupted_seconds > 50 * state.world[0].interruption_seconds:
        mac.interrupted_seconds = now
    while mac.interrupted_seconds <= now:
        mac.interrupted_seconds += _seconds_to_interruption(state, mac)
    queues.take_task(state, mac)
    mac.task_started_seconds = now
    enter(mac, FETCHING, now)
    links.start(state, number, mac.channel, mac.task_records * state.jobs[job_number].input_bytes)
    set_own(state.timers, number, _cut_short_seconds(mac))
