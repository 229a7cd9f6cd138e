"""The earliest finish: a time that no run at the given rates beats, for any number of scenarios at once.

Macs on one schedule, behind the same links, are pooled. A pool works at its Macs' rates, less the time for
their own transfers, whenever it is there. Its Macs that lack the model download it together, and only then
join in. All pools together move no more than the links carry. Every Mac is taken to come to all its
windows, unless its absence lets the others download sooner. Lost tasks and waits only make a run later.
"""

from math import prod

import numpy as np

from ..basics.arrays import Floats, along, first_places, floats
from ..basics.calendars import Calendar
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..scenario.resolved import Resolved
from .downloads import lost_seconds, one_download_seconds
from .pools import Pools, pools_of, rates_and_scale, sums_by_pool

_BLOCK_CELLS = 6_000_000  # scenarios times pools times stretches at once, which bounds the memory
_ROUNDS = 4  # a longer job loses more to downloads; each round gives a true bound, and a later one


def earliest_finish_seconds(resolved: Resolved) -> Floats:
    """Infinite if the job never ends, and NaN where a Mac that takes part has no rate."""
    calendar, pool_of_host = resolved.hosts.pools(resolved.start_seconds)
    if _is_too_large(resolved, calendar):
        return _in_halves(resolved)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pools = pools_of(resolved, calendar, pool_of_host)
        records = floats(resolved.records) + _arriving_records(resolved, pools)
        seconds = _compute_seconds(records, pools)
        if resolved.hosts.has_links or (resolved.hosts.attendance < 1).any():
            seconds = _with_downloads_in_turn(seconds, records, resolved, pools)
        if pools.may_fill_a_link:
            seconds = _with_a_full_link(seconds, records, pools)
    return np.where(pools.lacks_rate, np.nan, seconds)


def _is_too_large(resolved: Resolved, calendar: Calendar) -> bool:
    pools, stretches = calendar.is_there.shape
    cells = pools * max(pools, stretches, 16)
    if (rates := resolved.hosts.records_per_second).ndim > 1:  # each scenario then looks at every Mac
        cells = max(cells, rates.shape[-1])
    return prod(resolved.shape) > max(1, _BLOCK_CELLS // cells)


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


def _compute_seconds(records: Floats, pools: Pools) -> Floats:
    """When the pools have done the records, having made up for what their downloads cost them."""
    calendar, joining_per_second = pools.calendar, pools.joining_per_second
    # A pool's downloads count only if they end before the job does. So for each pool b, add up what every
    # pool a has done by the time that b's downloads end.
    present = calendar.present_seconds(pools.downloaded_seconds)
    joined = np.maximum(present - pools.download_seconds[:, np.newaxis], 0)
    done_by_then = np.einsum("a...,ab...->b...", pools.early_per_second, present)
    done_by_then = done_by_then + np.einsum("a...,ab...->b...", joining_per_second, joined)
    joining_per_second = joining_per_second * (done_by_then < records)
    missed_records = np.einsum("a...,a...->...", joining_per_second, pools.download_seconds)
    per_second = pools.early_per_second + joining_per_second
    return calendar.seconds_to_reach(records + missed_records, per_second, calendar.so_far_seconds)


def _with_downloads_in_turn(seconds: Floats, records: Floats, resolved: Resolved, pools: Pools) -> Floats:
    """A later time than `seconds`, where absences or Macs' own links leave it open who downloads together."""
    hosts, calendar, dimensions = resolved.hosts, pools.calendar, len(resolved.shape) + 1
    first_macs, joining_per_second = first_places(pools.of_host), pools.joining_per_second
    rates, scale = rates_and_scale(resolved)
    squares = sums_by_pool(resolved, [rates**2], pools.of_host)[0] * scale**2
    ramp_seconds = one_download_seconds(resolved, first_macs) * joining_per_second**2 / squares
    # A Mac that is always free and misses the first day may come on the second.
    in_step_seconds = np.minimum(calendar.first_windows[1] @ calendar.lengths_seconds, DAY_SECONDS)
    in_step_seconds[np.isfinite(hosts.link_bytes_per_second[first_macs])] = 0
    for _ in range(_ROUNDS):
        there_seconds = calendar.present_seconds(seconds)
        lost = lost_seconds(ramp_seconds, there_seconds, along(in_step_seconds, 0, dimensions))
        missed_records = np.nansum(joining_per_second * np.fmax(lost - pools.download_seconds, 0), axis=0)
        seconds = _compute_seconds(records + missed_records, pools)
    return seconds


def _with_a_full_link(seconds: Floats, records: Floats, pools: Pools) -> Floats:
    """A later time than `seconds`, if a link caps the pools that are there in some stretch of the week."""
    calendar = pools.calendar
    mixes, in_mix = calendar.mixes  # a mix is a set of pools that are there together
    asked, capped = pools.within_links(mixes)
    is_full = capped < asked
    # Macs that wait on a full link hold finished tasks. Those that stay return them once it has room.
    comes_next = in_mix @ np.roll(in_mix, -1, axis=1).T
    may_have_room = ~is_full | np.isfinite(pools.site_per_second).any()  # another link may be the full one
    eases = is_full & (np.tensordot(comes_next & mixes.any(axis=1), may_have_room * 1.0, 1) > 0)
    carried = eases * np.tensordot(mixes & (comes_next @ mixes), pools.held_records, 1)
    # Each mix gives its capped rate for all of its time, and what it carries over once for each stretch.
    weights = np.concatenate(np.broadcast_arrays(capped, carried))
    so_far = calendar.so_far(np.concatenate([in_mix * calendar.lengths_seconds, in_mix]))

    missed_records = _missed_at_first(seconds, pools, capped)
    return np.maximum(seconds, calendar.seconds_to_reach(records + missed_records, weights, so_far))


def _missed_at_first(seconds: Floats, pools: Pools, capped_per_second: Floats) -> Floats:
    """The records that the links could carry but do not, as only Macs that had the model work at first."""
    calendar = pools.calendar
    first = int(calendar.is_there.any(axis=0).argmax())  # the first stretch with a Mac
    there, mix = calendar.is_there[:, first], calendar.mixes[1][:, first].argmax()
    early_per_second, waits = pools.early_per_second[there], pools.download_seconds[there]
    wait_seconds = np.where(waits > 0, waits, np.inf).min(axis=0, initial=calendar.lengths_seconds[first])
    unused_records = (capped_per_second[mix] - early_per_second.sum(axis=0)) * wait_seconds
    held_records = (pools.held_records[there] * (early_per_second > 0)).sum(axis=0)
    lasts_that_long = seconds >= calendar.edges_seconds[first] + wait_seconds
    return np.asarray(np.maximum(unused_records - held_records, 0) * lasts_that_long)


def _arriving_records(resolved: Resolved, pools: Pools) -> Floats:
    """The new records that join the job before the Macs first catch up. Infinite if they fall behind."""
    arriving = floats(resolved.arriving_records_per_second)
    if not arriving.any():
        return np.zeros(())
    lengths = along(pools.calendar.lengths_seconds, 0, len(resolved.shape) + 1)
    asked, capped = pools.within_links(pools.calendar.is_there.T)
    keeps_up = (capped * lengths).sum(axis=0) > arriving * WEEK_SECONDS
    # The queue is empty a little before the work is done: some tasks are held, lost, or not yet whole.
    held_records = pools.held_records.sum(axis=0)
    backlog = floats(resolved.records) - 3 * held_records
    caught_up_seconds = _seconds_to_gain(backlog, asked - arriving, lengths)
    records = np.where(keeps_up, np.maximum(arriving * caught_up_seconds - held_records, 0), np.inf)
    return np.where(arriving > 0, records, 0)


def _seconds_to_gain(records: Floats, gain_per_second: Floats, lengths_seconds: Floats) -> Floats:
    """When the Macs are first so many records ahead of the arrivals. In some stretches they lose ground."""
    gains = gain_per_second * lengths_seconds
    gained = np.cumsum(gains, axis=0)
    weeks = np.maximum(np.ceil((records - gained.max(axis=0)) / gained[-1]), 0)
    still_to_gain = records - weeks * gained[-1] - (gained - gains)  # at the start of each stretch
    starts_seconds = np.cumsum(lengths_seconds, axis=0) - lengths_seconds
    reached_seconds = starts_seconds + lengths_seconds * np.maximum(still_to_gain, 0) / gains
    is_enough = (gains > 0) & (still_to_gain <= gains * (1 + 1e-9))
    in_week_seconds = np.where(is_enough, reached_seconds, WEEK_SECONDS).min(axis=0)
    return np.where(records > 0, weeks * WEEK_SECONDS + in_week_seconds, 0)
