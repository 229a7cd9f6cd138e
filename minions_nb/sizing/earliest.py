"""The earliest finish: a time that no run at the given rates beats, for any number of scenarios at once.

Macs on one schedule are pooled. A pool works at its Macs' rates, less the time for their own transfers,
whenever it is there. Its Macs that lack the model download it together, and only then join in. All pools
together move no more than the link carries. Lost tasks and waits for the link only make a run later.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Flags, Floats, Integers, Numbers
from ..basics.calendars import Calendar, on_one_calendar
from ..basics.schedules import WEEK_SECONDS
from ..scenario.resolved import Resolved
from ..scenario.tasks import LONGEST_TASK_SECONDS
from .census import totals

_BLOCK_CELLS = 6_000_000  # scenarios times schedules times stretches at once, which bounds the memory


class _Pools(NamedTuple):
    """Each array has an axis for the schedules, and then the scenarios' own."""

    early_per_second: Floats  # records, while only the Macs that had the model work
    full_per_second: Floats  # records, once the others have it too
    download_seconds: Floats  # of the pool's own time there
    downloaded_seconds: Floats  # from the start of the job
    held_records: Floats  # the most that its Macs hold at once, a task each


def pooled_per_second(macs: Floats, summed_per_second: Floats, link_per_second: Floats) -> Floats:
    """A Mac waits for its own transfers: 4 Macs of 100/s, on a link that carries 900/s, do 360/s.

    Unlike Macs do no more than as many at their mean rate, and no pool does more than the link carries.
    """
    seconds_each = 1 / summed_per_second + 1 / (macs * link_per_second)
    return np.minimum(1 / seconds_each, link_per_second)


def earliest_finish_seconds(resolved: Resolved) -> Floats:
    """Infinite if the job never ends, and NaN where a Mac that takes part has no rate."""
    calendar, schedules = on_one_calendar(resolved.hosts.schedule, resolved.start_seconds)
    shape, (pool_count, stretches) = resolved.shape, calendar.is_there.shape
    if prod(shape) > max(1, _BLOCK_CELLS // (pool_count * max(pool_count, stretches, 16))):
        return _in_halves(resolved)
    link_per_second = _floats(resolved.shared_bytes_per_second) / _floats(resolved.demand.record_bytes)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pools, lacks_rate = _pools(resolved, calendar, schedules, link_per_second)
        records = _floats(resolved.records) + _arriving_records(resolved, pools, calendar, link_per_second)
        seconds = _compute_seconds(records, pools, calendar)
        if (pools.full_per_second.sum(axis=0) > link_per_second).any():
            seconds = _with_a_full_link(seconds, records, pools, calendar, link_per_second)
    return np.where(lacks_rate, np.nan, seconds)


def _in_halves(resolved: Resolved) -> Floats:
    """The pools are the same for any number of records, so that axis is halved last."""
    shape = resolved.shape
    others = np.array(shape) // np.broadcast_shapes(np.shape(resolved.records), (1,) * len(shape))
    axis = int(np.argmax(others if others.max() > 1 else shape))
    seconds = np.empty(shape)
    for half in (slice(shape[axis] // 2), slice(shape[axis] // 2, None)):
        where = (slice(None),) * axis + (half,)
        seconds[where] = earliest_finish_seconds(resolved.part(where))
    return seconds


def _floats(values: Numbers) -> Floats:
    return np.asarray(values, float)


def _pools(
    resolved: Resolved, calendar: Calendar, schedules: Integers, link_per_second: Floats
) -> tuple[_Pools, Flags]:
    """The pools, and which scenarios have a Mac with no rate in one."""
    hosts, dimensions = resolved.hosts, len(resolved.shape)
    rates, unknown = np.nan_to_num(hosts.records_per_second), np.isnan(hosts.records_per_second)
    scale = _floats(resolved.throughput_scale)
    if rates.shape[-1] < len(hosts):  # one rate for all Macs, which a sweep varies
        scale, rates, unknown = scale * rates[..., 0], np.ones(len(hosts)), np.zeros(len(hosts), bool)
    weights = [np.ones(len(hosts)), rates, hosts.has_model, rates * hosts.has_model, unknown]
    is_ever_there = calendar.so_far_seconds[:, -1] > 0
    macs, summed, cached, cached_summed, unrated = (
        np.moveaxis(np.array(sums * is_ever_there, float, ndmin=dimensions + 1), -1, 0).copy()
        for sums in totals(resolved, weights, schedules)
    )
    if resolved.cached_workers is not None:  # a count does not say which Macs, so take the best case
        cached = np.minimum(macs, _floats(resolved.cached_workers))
        cached_summed = np.minimum(summed, cached * rates.max(axis=-1))
    if resolved.records_per_task is None:
        held_records = macs + summed * scale * LONGEST_TASK_SECONDS
    else:
        held_records = macs * _floats(resolved.records_per_task)
    alone_seconds = _floats(resolved.demand.download_bytes) / _floats(resolved.shared_bytes_per_second)
    download_seconds, downloaded_seconds = _downloads(macs - cached, alone_seconds, calendar)
    pools = _Pools(
        early_per_second=pooled_per_second(cached, cached_summed * scale, link_per_second),
        full_per_second=pooled_per_second(macs, summed * scale, link_per_second),
        download_seconds=download_seconds,
        downloaded_seconds=downloaded_seconds,
        held_records=held_records,
    )
    return pools, unrated.sum(axis=0) > 0


def _downloads(counts: Floats, alone_seconds: Floats, calendar: Calendar) -> tuple[Floats, Floats]:
    """How long each pool's downloads take, and when they end. 4 that would take 40 s alone take 160 s.

    In its first window a pool also shares the link with any that came no sooner: those cannot be ahead of it.
    """
    opens, in_first = calendar.first_windows()
    mixes, in_mix = calendar.mixes
    taken, ended = np.zeros((2, *np.broadcast_shapes(counts.shape, np.shape(alone_seconds))))
    for pool in np.flatnonzero(counts.reshape(len(counts), -1).any(axis=1)):
        first = mixes[:, pool] & (in_mix & in_first[pool]).any(axis=1)
        shares = 1 / np.maximum(np.tensordot(mixes[first] & (opens >= opens[pool]), counts, 1), 1)
        so_far = calendar.so_far(in_mix[first] * in_first[pool] * calendar.lengths_seconds)
        in_window = np.minimum(alone_seconds, np.tensordot(so_far[:, -1], shares, 1))
        window_seconds = (
            calendar.seconds_to_reach(in_window, shares, so_far) - calendar.edges_seconds[opens[pool]]
        )
        taken[pool] = (window_seconds + (alone_seconds - in_window) * counts[pool]) * (counts[pool] > 0)
        ended[pool] = calendar.seconds_to_reach(taken[pool], np.ones(1), calendar.so_far_seconds[[pool]])
    return taken, ended


def _compute_seconds(records: Floats, pools: _Pools, calendar: Calendar) -> Floats:
    """When the pools have done the records, having made up for what their downloads cost them."""
    joining_per_second = pools.full_per_second - pools.early_per_second
    # A pool's downloads count only if they end before the job does.
    present = calendar.present_seconds(pools.downloaded_seconds)
    joined = np.maximum(present - pools.download_seconds[:, np.newaxis], 0)
    done_by_then = np.einsum("a...,ab...->b...", pools.early_per_second, present)
    done_by_then = done_by_then + np.einsum("a...,ab...->b...", joining_per_second, joined)
    joining_per_second = joining_per_second * (done_by_then < records)
    missed_records = np.einsum("a...,a...->...", joining_per_second, pools.download_seconds)
    per_second = pools.early_per_second + joining_per_second
    return calendar.seconds_to_reach(records + missed_records, per_second, calendar.so_far_seconds)


def _with_a_full_link(
    seconds: Floats, records: Floats, pools: _Pools, calendar: Calendar, link_per_second: Floats
) -> Floats:
    """A later time than `seconds`, if the link caps the pools that are there in some stretch of the week."""
    mixes, in_mix = calendar.mixes
    asked = np.tensordot(mixes, pools.full_per_second, 1)
    capped, is_full = np.minimum(asked, link_per_second), asked > link_per_second
    # Macs that wait on a full link hold finished tasks. Those that stay return them once it has room.
    comes_next = in_mix @ np.roll(in_mix, -1, axis=1).T
    eases = is_full & (np.tensordot(comes_next & mixes.any(axis=1), ~is_full * 1.0, 1) > 0)
    carried = eases * np.tensordot(mixes & (comes_next @ mixes), pools.held_records, 1)
    weights = np.concatenate(np.broadcast_arrays(capped, carried))
    so_far = calendar.so_far(np.concatenate([in_mix * calendar.lengths_seconds, in_mix]))

    # Until the first download ends, only the Macs that had the model move any records.
    first = int(calendar.is_there.any(axis=0).argmax())
    there = calendar.is_there[:, first]
    early, waits = pools.early_per_second[there], pools.download_seconds[there]
    wait_seconds = np.where(waits > 0, waits, np.inf).min(axis=0, initial=calendar.lengths_seconds[first])
    unused = (capped[in_mix[:, first].argmax()] - early.sum(axis=0)) * wait_seconds
    unused = np.maximum(unused - (pools.held_records[there] * (early > 0)).sum(axis=0), 0)
    missed_records = unused * (seconds >= calendar.edges_seconds[first] + wait_seconds)
    return np.maximum(seconds, calendar.seconds_to_reach(records + missed_records, weights, so_far))


def _arriving_records(
    resolved: Resolved, pools: _Pools, calendar: Calendar, link_per_second: Floats
) -> Floats:
    """The new records that join the job before the Macs first catch up. Infinite if they fall behind."""
    arriving = _floats(resolved.arriving_records_per_second)
    if not arriving.any():
        return np.zeros(())
    lengths = calendar.lengths_seconds.reshape(-1, *[1] * len(resolved.shape))
    asked = np.tensordot(calendar.is_there.T, pools.full_per_second, 1)
    keeps_up = (np.minimum(asked, link_per_second) * lengths).sum(axis=0) > arriving * WEEK_SECONDS
    # The queue is empty a little before the work is done: some tasks are held, lost, or not yet whole.
    held_records = pools.held_records.sum(axis=0)
    backlog = _floats(resolved.records) - 3 * held_records
    gains = (asked - arriving) * lengths
    gained = np.cumsum(gains, axis=0)
    weeks = np.maximum(np.ceil((backlog - gained.max(axis=0)) / gained[-1]), 0)
    still_to_gain = backlog - weeks * gained[-1] - (gained - gains)  # at the start of each stretch
    starts = np.cumsum(lengths, axis=0) - lengths
    is_enough = (gains > 0) & (still_to_gain <= gains * (1 + 1e-9))
    within = np.where(is_enough, starts + lengths * np.maximum(still_to_gain, 0) / gains, WEEK_SECONDS)
    caught_up_seconds = np.where(backlog > 0, weeks * WEEK_SECONDS + within.min(axis=0), 0)
    records = np.where(keeps_up, np.maximum(arriving * caught_up_seconds - held_records, 0), np.inf)
    return np.where(arriving > 0, records, 0)
