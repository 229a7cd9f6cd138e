"""The earliest finish: a time that no run at the given rates beats, for any number of scenarios at once.

Macs on one schedule are pooled. A pool works at its Macs' rates, less the time for their own transfers,
whenever it is there. Its Macs that lack the model download it together, and only then join in. All pools
together move no more than the link carries. Lost tasks and waits for the link only make a run later.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Flags, Floats, Integers, Numbers, per_host
from ..basics.calendars import Calendar, on_one_calendar
from ..basics.schedules import WEEK_SECONDS
from ..scenario.resolved import Resolved
from ..scenario.tasks import LONGEST_TASK_SECONDS
from .census import totals

_BLOCK_CELLS = (
    2_500_000  # scenarios times schedules times stretches worked out at once, which bounds the memory
)


class _Pools(NamedTuple):
    """Each array has the scenarios' axes, then one for the schedules."""

    early_per_second: Floats  # records, while only the Macs that had the model work
    full_per_second: Floats  # records, once the others have it too
    download_seconds: Floats  # of the pool's own time there
    held_records: Floats  # the most that its Macs hold at once, a task each


def pooled_per_second(macs: Floats, summed_per_second: Floats, link_per_second: Floats) -> Floats:
    """A Mac waits for its own transfers: 4 Macs of 100/s, on a link that carries 900/s, do 360/s.

    Unlike Macs do no more than as many at their mean rate, and no pool does more than the link carries.
    """
    each_waits = macs * link_per_second / np.maximum(macs * link_per_second + summed_per_second, 1e-300)
    return np.minimum(summed_per_second * each_waits, link_per_second)


def earliest_finish_seconds(resolved: Resolved) -> Floats:
    """Infinite if the job never ends, and NaN where a Mac that takes part has no rate."""
    calendar, schedules = on_one_calendar(resolved.hosts.schedule, resolved.start_seconds)
    shape = resolved.shape
    if prod(shape) > max(1, _BLOCK_CELLS // calendar.is_there.size):
        axis = int(np.argmax(shape))
        seconds = np.empty(shape)
        for half in (slice(shape[axis] // 2), slice(shape[axis] // 2, None)):
            where = (slice(None),) * axis + (half,)
            seconds[where] = earliest_finish_seconds(resolved.part(where))
        return seconds
    link_per_second = _floats(resolved.shared_bytes_per_second) / _floats(resolved.demand.record_bytes)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pools, lacks_rate = _pools(resolved, calendar, schedules, link_per_second)
        records = _floats(resolved.records) + _arriving_records(resolved, pools, calendar, link_per_second)
        seconds = _compute_seconds(records, pools, calendar)
        if (pools.full_per_second.sum(axis=-1) > link_per_second).any():
            seconds = _with_a_full_link(seconds, records, pools, calendar, link_per_second)
    return np.where(lacks_rate, np.nan, seconds)


def _floats(values: Numbers) -> Floats:
    return np.asarray(values, float)


def _pools(
    resolved: Resolved, calendar: Calendar, schedules: Integers, link_per_second: Floats
) -> tuple[_Pools, Flags]:
    """The pools, and which scenarios have a Mac with no rate in one."""
    hosts, is_ever_there = resolved.hosts, calendar.is_there.any(axis=1)
    rates, unknown = np.nan_to_num(hosts.records_per_second), np.isnan(hosts.records_per_second)
    if rates.shape[-1] < len(hosts):  # one rate for all Macs, which a sweep varies
        scale, rates = per_host(resolved.throughput_scale) * rates, np.ones(len(hosts))
        unknown = np.zeros(len(hosts), bool)
    else:
        scale = per_host(resolved.throughput_scale)
    weights = [np.ones(len(hosts)), rates, hosts.has_model, rates * hosts.has_model, unknown]
    macs, summed, cached, cached_summed, unrated = map(_floats, totals(resolved, weights, schedules))
    if resolved.cached_workers is not None:  # a count does not say which Macs, so take the best case
        cached = np.minimum(macs, per_host(_floats(resolved.cached_workers)))
        cached_summed = np.minimum(summed, cached * rates.max(axis=-1, keepdims=True))
    link, summed = per_host(link_per_second), summed * scale
    one_download_seconds = _floats(resolved.demand.download_bytes) / _floats(resolved.shared_bytes_per_second)
    if resolved.records_per_task is None:
        held_records = macs + summed * LONGEST_TASK_SECONDS
    else:
        held_records = macs * per_host(_floats(resolved.records_per_task))
    pools = _Pools(
        early_per_second=pooled_per_second(cached, cached_summed * scale, link),
        full_per_second=pooled_per_second(macs, summed, link),
        download_seconds=_download_seconds(macs - cached, per_host(one_download_seconds), calendar),
        held_records=held_records,
    )
    return pools, unrated @ is_ever_there > 0


def _download_seconds(downloads: Floats, alone_seconds: Floats, calendar: Calendar) -> Floats:
    """Downloads share the link: 4 that would take 40 s alone take 160 s.

    In its first window a pool also shares it with any that came no sooner, as those cannot be ahead of it.
    """
    opens, in_first = calendar.first_windows()
    order = np.argsort(-opens, kind="stable")
    later_so_far = np.cumsum(downloads[..., order, np.newaxis] * calendar.is_there[order], axis=-2)
    sharing = later_so_far[..., np.searchsorted(-opens[order], -opens, side="right") - 1, :]
    got_seconds = np.cumsum(in_first * calendar.lengths_seconds / np.maximum(sharing, 1), axis=-1)
    in_window = np.minimum(alone_seconds, got_seconds[..., -1])
    window_seconds = calendar.seconds_to_reach(in_window, got_seconds) - calendar.edges_seconds[opens]
    return np.maximum(window_seconds, 0) + (alone_seconds - in_window) * downloads


def _compute_seconds(records: Floats, pools: _Pools, calendar: Calendar) -> Floats:
    """When the pools have done the records, having made up for what their downloads cost them."""
    joining_per_second = pools.full_per_second - pools.early_per_second
    missed_records = np.einsum("...p,...p", joining_per_second, pools.download_seconds)
    seconds = calendar.seconds_to_reach(
        records + missed_records, pools.full_per_second @ calendar.so_far_seconds
    )
    # A pool that is still downloading at that time has missed less. Work those cases out without its help.
    is_too_late = (calendar.present_seconds(seconds) < pools.download_seconds) & (joining_per_second > 0)
    again = is_too_late.any(axis=-1)
    if again.any():
        rest = _Pools(*(np.broadcast_to(values, is_too_late.shape)[again] for values in pools))
        rest = rest._replace(
            full_per_second=np.where(is_too_late[again], rest.early_per_second, rest.full_per_second)
        )
        seconds[again] = _compute_seconds(np.broadcast_to(records, again.shape)[again], rest, calendar)
    return seconds


def _with_a_full_link(
    seconds: Floats, records: Floats, pools: _Pools, calendar: Calendar, link_per_second: Floats
) -> Floats:
    """A later time than `seconds`, if the link caps the pools that are there in some stretch of the week."""
    link, asked = per_host(link_per_second), pools.full_per_second @ calendar.is_there
    is_full = asked > link
    # Macs that wait on a full link hold finished tasks, and return those once it has room.
    eases = is_full & ~np.roll(is_full, -1, axis=-1)
    stays = calendar.is_there & np.roll(calendar.is_there, -1, axis=1)
    capped = np.minimum(asked, link)
    by_stretch = capped * calendar.lengths_seconds + eases * (pools.held_records @ stays)
    # Until the first download ends, only the Macs that had the model move any records.
    first = int(calendar.is_there.any(axis=0).argmax())
    there, is_joining = calendar.is_there[:, first], pools.full_per_second > pools.early_per_second
    soonest = np.where(there & is_joining, pools.download_seconds, np.inf).min(axis=-1)
    wait_seconds = np.minimum(soonest, calendar.lengths_seconds[first])
    unused = (capped[..., first] - pools.early_per_second @ there) * wait_seconds
    held_early = (pools.held_records * (pools.early_per_second > 0)) @ there
    is_past = seconds >= calendar.edges_seconds[first] + wait_seconds
    missed_records = is_past * np.maximum(unused - held_early, 0)
    return np.maximum(
        seconds, calendar.seconds_to_reach(records + missed_records, np.cumsum(by_stretch, axis=-1))
    )


def _arriving_records(
    resolved: Resolved, pools: _Pools, calendar: Calendar, link_per_second: Floats
) -> Floats:
    """The new records that join the job before the Macs first catch up. Infinite if they fall behind."""
    arriving = _floats(resolved.arriving_records_per_second)
    if not arriving.any():
        return np.zeros(())
    arrived = per_host(arriving) * calendar.edges_seconds[1:]
    # The queue is empty a little before the work is done: some tasks are held, lost, or not yet whole.
    held_records = pools.held_records.sum(axis=-1)
    gained = pools.full_per_second @ calendar.so_far_seconds - arrived
    caught_up_seconds = calendar.seconds_to_reach(_floats(resolved.records) - 3 * held_records, gained)
    per_second = np.minimum(pools.full_per_second @ calendar.is_there, per_host(link_per_second))
    keeps_up = per_second @ calendar.lengths_seconds > arriving * WEEK_SECONDS
    records = np.where(keeps_up, np.maximum(arriving * caught_up_seconds - held_records, 0), np.inf)
    return np.where(arriving > 0, records, 0)
