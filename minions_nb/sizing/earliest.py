"""The earliest finish: a time that no run at the given rates beats, for any number of scenarios at once.

Macs on one schedule, behind the same links, are pooled. A pool works at its Macs' rates, less the time for
their own transfers, whenever it is there. Its Macs that lack the model download it together, and only then
join in. All pools together move no more than the links carry. Every Mac is taken to come to all its
windows, unless its absence lets the others download sooner. Lost tasks and waits only make a run later.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Flags, Floats, Integers, Numbers, along
from ..basics.calendars import Calendar
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.resolved import Resolved
from ..scenario.tasks import LONGEST_TASK_SECONDS
from .census import totals
from .downloads import download_times, lost_seconds, one_download_seconds

_BLOCK_CELLS = 6_000_000  # scenarios times schedules times stretches at once, which bounds the memory
_ROUNDS = 4  # a longer job loses more to downloads; each round gives a true bound, and a later one


class _Pools(NamedTuple):
    """Each array has an axis for the schedules, and then the scenarios' own."""

    early_per_second: Floats  # records, while only the Macs that had the model work
    full_per_second: Floats  # records, once the others have it too
    download_seconds: Floats  # of the pool's own time there
    downloaded_seconds: Floats  # from the start of the job
    held_records: Floats  # the most that its Macs hold at once, a task each
    site: Integers  # its place in `site_per_second`, with no axes for the scenarios
    site_per_second: Floats  # the records that each site's link carries, by site and not by pool


def pooled_per_second(summed_per_second: Floats, summed_links: Floats, link_per_second: Floats) -> Floats:
    """A Mac waits for its own transfers: 4 Macs of 100/s, each reaching 900/s on a link, do 360/s.

    Unlike Macs do no more than as many at their mean rate, and no pool does more than its link carries.
    """
    return np.minimum(1 / (1 / summed_per_second + 1 / summed_links), link_per_second)


def earliest_finish_seconds(resolved: Resolved) -> Floats:
    """Infinite if the job never ends, and NaN where a Mac that takes part has no rate."""
    calendar, schedules = resolved.hosts.pools(resolved.start_seconds)
    shape, (pool_count, stretches) = resolved.shape, calendar.is_there.shape
    # Where the rates differ by scenario and by Mac, each scenario looks at every Mac.
    rates = resolved.hosts.records_per_second
    cells = max(pool_count * max(pool_count, stretches, 16), rates.shape[-1] if rates.ndim > 1 else 0)
    if prod(shape) > max(1, _BLOCK_CELLS // cells):
        return _in_halves(resolved)
    link_per_second = _floats(resolved.shared_bytes_per_second) / _floats(resolved.demand.record_bytes)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pools, lacks_rate = _pools(resolved, calendar, schedules, link_per_second)
        records = _floats(resolved.records) + _arriving_records(resolved, pools, calendar, link_per_second)
        seconds = _compute_seconds(records, pools, calendar)
        if resolved.hosts.has_links or (resolved.hosts.attendance < 1).any():
            seconds = _with_downloads_in_turn(seconds, records, resolved, pools, calendar, schedules)
        if (
            pools.full_per_second.sum(axis=0) > np.minimum(link_per_second, pools.site_per_second.min(axis=0))
        ).any():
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


def _rates_and_scale(resolved: Resolved) -> tuple[Floats, Floats]:
    """Each Mac's rate, and the factor on them all. One rate for all, which a sweep varies, is a factor."""
    rates, scale = np.nan_to_num(resolved.hosts.records_per_second), _floats(resolved.throughput_scale)
    if rates.shape[-1] < len(resolved.hosts):
        return np.ones(len(resolved.hosts)), scale * rates[..., 0]
    return rates, scale


def _pools(
    resolved: Resolved, calendar: Calendar, schedules: Integers, link_per_second: Floats
) -> tuple[_Pools, Flags]:
    """The pools, and which scenarios have a Mac with no rate in one."""
    hosts, dimensions = resolved.hosts, len(resolved.shape)
    rates, scale = _rates_and_scale(resolved)
    is_one_rate = hosts.records_per_second.shape[-1] < len(hosts)
    unknown = np.zeros(len(hosts), bool) if is_one_rate else np.isnan(hosts.records_per_second)
    weights = [np.ones(len(hosts)), rates, hosts.has_model, rates * hosts.has_model, unknown]
    weights.append(np.minimum(hosts.link_bytes_per_second, 1e18) if hosts.has_links else hosts.has_model)
    is_ever_there = calendar.so_far_seconds[:, -1] > 0
    macs, summed, cached, cached_summed, unrated, own_links = (
        np.moveaxis(np.array(sums * is_ever_there, float, ndmin=dimensions + 1), -1, 0).copy()
        for sums in totals(resolved, weights, schedules)
    )
    if resolved.cached_workers is not None:  # a count does not say which Macs, so take the best case
        cached = np.minimum(macs, _floats(resolved.cached_workers))
        cached_summed = np.minimum(summed, cached * rates.max(axis=-1))
    if resolved.records_per_task is None:
        held_records = (
            macs * _floats(resolved.demand.concurrent_records) + summed * scale * LONGEST_TASK_SECONDS
        )
    else:
        held_records = macs * _floats(resolved.records_per_task)

    sites, first_macs = hosts.by_site_link()
    site = sites[np.unique(schedules, return_index=True)[1]]
    record_bytes = _floats(resolved.demand.record_bytes)
    site_per_second = along(hosts.site_bytes_per_second[first_macs], 0, dimensions + 1) / record_bytes
    link, own = link_per_second, np.inf
    if hosts.has_links:
        link, own = np.minimum(link, site_per_second[site]), own_links / record_bytes
    pools = _Pools(
        pooled_per_second(cached_summed * scale, np.minimum(cached * link, own), link),
        pooled_per_second(summed * scale, np.minimum(macs * link, own), link),
        *download_times(resolved, macs - cached, calendar, schedules),
        held_records=held_records,
        site=site,
        site_per_second=site_per_second,
    )
    return pools, unrated.sum(axis=0) > 0


def _within_links(pools: _Pools, there: Flags, link_per_second: Floats) -> tuple[Floats, Floats]:
    """For each row of the pools that are `there`: the rate that they ask of the links, and what they get."""
    asked = np.tensordot(there, pools.full_per_second, 1)
    passed = asked
    for site in np.flatnonzero(
        np.isfinite(pools.site_per_second).reshape(len(pools.site_per_second), -1).any(axis=1)
    ):
        at_site = np.tensordot(there[:, pools.site == site], pools.full_per_second[pools.site == site], 1)
        passed = passed - np.maximum(at_site - pools.site_per_second[site], 0)
    return asked, np.minimum(passed, link_per_second)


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


def _with_downloads_in_turn(
    seconds: Floats,
    records: Floats,
    resolved: Resolved,
    pools: _Pools,
    calendar: Calendar,
    schedules: Integers,
) -> Floats:
    """A later time than `seconds`, where absences or Macs' own links leave it open who downloads together."""
    hosts, dimensions = resolved.hosts, len(resolved.shape) + 1
    rates, scale = _rates_and_scale(resolved)
    (sums,) = totals(resolved, [rates**2], schedules)
    squares = np.moveaxis(np.array(sums, float, ndmin=dimensions), -1, 0) * scale**2
    first_macs = np.unique(schedules, return_index=True)[1]
    joining_per_second = pools.full_per_second - pools.early_per_second
    ramp_seconds = one_download_seconds(resolved, first_macs) * joining_per_second**2 / squares
    # A Mac that is always free and misses the first day may come on the second.
    in_step_seconds = np.minimum(calendar.first_windows[1] @ calendar.lengths_seconds, DAY_SECONDS)
    in_step_seconds[np.isfinite(hosts.link_bytes_per_second[first_macs])] = 0
    for _ in range(_ROUNDS):
        there_seconds = calendar.present_seconds(seconds)
        lost = lost_seconds(ramp_seconds, there_seconds, along(in_step_seconds, 0, dimensions))
        missed_records = np.nansum(joining_per_second * np.fmax(lost - pools.download_seconds, 0), axis=0)
        seconds = _compute_seconds(records + missed_records, pools, calendar)
    return seconds


def _with_a_full_link(
    seconds: Floats, records: Floats, pools: _Pools, calendar: Calendar, link_per_second: Floats
) -> Floats:
    """A later time than `seconds`, if a link caps the pools that are there in some stretch of the week."""
    mixes, in_mix = calendar.mixes
    asked, capped = _within_links(pools, mixes, link_per_second)
    is_full = capped < asked
    # Macs that wait on a full link hold finished tasks. Those that stay return them once it has room.
    comes_next = in_mix @ np.roll(in_mix, -1, axis=1).T
    may_have_room = ~is_full | np.isfinite(pools.site_per_second).any()  # another link may be the full one
    eases = is_full & (np.tensordot(comes_next & mixes.any(axis=1), may_have_room * 1.0, 1) > 0)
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
    asked, capped = _within_links(pools, calendar.is_there.T, link_per_second)
    keeps_up = (capped * lengths).sum(axis=0) > arriving * WEEK_SECONDS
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
