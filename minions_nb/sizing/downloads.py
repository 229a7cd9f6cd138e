"""The least time that each pool of Macs spends downloading the model, for the earliest finish."""

import numpy as np

from ..basics.arrays import Flags, Floats, Integers, along, first_places, floats
from ..basics.calendars import Calendar
from ..scenario.resolved import Resolved


def download_times(
    resolved: Resolved, counts: Floats, calendar: Calendar, pools: Integers
) -> tuple[Floats, Floats]:
    """How much of its own time there each pool's downloads take, and when they end.

    `counts` has the Macs that lack the model: by pool, and then by scenario, like the results.
    """
    hosts, first_macs = resolved.hosts, first_places(pools)
    size_bytes = floats(resolved.demand.download_bytes)
    shared = floats(resolved.shared_bytes_per_second)
    sites = hosts.by_site_link()[0][first_macs]
    on_own_links = np.isfinite(hosts.link_bytes_per_second[first_macs])
    # Only Macs that all come, and that no link of their own sets apart, are sure to download in step.
    in_step = counts * (hosts.attendance.min(axis=-1) == 1)
    in_step[on_own_links] = 0
    opens = calendar.first_windows[0]
    taken, ended = np.zeros((2, *np.broadcast_shapes(in_step.shape, size_bytes.shape, shared.shape)))
    for pool in np.flatnonzero(counts.reshape(len(counts), -1).any(axis=1)).tolist():
        mac, at_site = first_macs[pool], sites == sites[pool]
        alone_seconds = size_bytes / np.minimum(shared, hosts.site_bytes_per_second[mac])
        if np.isnan(cache_per_second := hosts.cache_bytes_per_second[mac]):
            beside = at_site & (opens >= opens[pool]) & ~on_own_links[pool]
            seconds = _shared_seconds(in_step, alone_seconds, calendar, pool, beside)
        else:  # the cache fills when the site's first Mac asks, and then serves them all
            full_seconds = calendar.edges_seconds[opens[at_site].min()] + alone_seconds
            seconds = calendar.present_seconds(full_seconds, [pool])[0]
            seconds = seconds + np.maximum(in_step[pool], 1) * size_bytes / cache_per_second
        seconds = np.maximum(seconds, size_bytes / hosts.link_bytes_per_second[pools == pool].max())
        taken[pool] = seconds * (counts[pool] > 0)
        ended[pool] = calendar.seconds_to_reach(taken[pool], np.ones(1), calendar.so_far_seconds[[pool]])
    return taken, ended


def one_download_seconds(resolved: Resolved, first_macs: Integers) -> Floats:
    """For each of these Macs, the time that a download takes of the link or cache that its pool shares."""
    hosts, dimensions = resolved.hosts, len(resolved.shape) + 1
    site, cache = (
        along(column[first_macs], 0, dimensions)
        for column in (hosts.site_bytes_per_second, hosts.cache_bytes_per_second)
    )
    link = np.minimum(site, floats(resolved.shared_bytes_per_second))
    return floats(resolved.demand.download_bytes / np.where(np.isnan(cache), link, cache))


def lost_seconds(ramp_seconds: Floats, there_seconds: Floats, in_step_seconds: Floats) -> Floats:
    """The least of its time there that a pool loses to downloads, whichever of its Macs come.

    k downloads take k times as long as one, and no k Macs do more than sqrt(k * the sum of the squared
    rates). So those whose downloads fit in a time t have at most sqrt(t / `ramp_seconds`) of the pool's rate.
    At best they download one after another: 9 like Macs that need 1 h each lose 3 h.

    In the first `in_step_seconds`, those that came all finish together, and do most if that is a third of
    the way through. In 12 h that is 4 of the 9 Macs, with at most 2/3 of the rate for 8 h: 6.7 h are lost.
    """
    seconds = np.minimum(there_seconds, ramp_seconds)
    in_turn = seconds * (1 - 2 / 3 * np.sqrt(seconds / ramp_seconds))
    seconds = np.minimum(there_seconds, in_step_seconds)
    wait_seconds = np.minimum(seconds / 3, ramp_seconds)
    in_step = seconds - np.sqrt(wait_seconds / ramp_seconds) * (seconds - wait_seconds)
    return np.asarray(np.maximum(in_turn, in_step))


def _shared_seconds(
    counts: Floats, alone_seconds: Floats, calendar: Calendar, pool: int, beside: Flags
) -> Floats:
    """Downloads share a link: 4 that would take 40 s alone take 160 s.

    In its first window a pool also shares with the pools `beside` it, which came no sooner and so cannot
    be ahead of it.
    """
    opens, in_first = (by_pool[pool] for by_pool in calendar.first_windows)
    mixes, in_mix = calendar.mixes
    first = in_mix[:, in_first].any(axis=1)
    shares = 1 / np.maximum(np.tensordot(mixes[first] & beside, counts, 1), 1)
    so_far = calendar.so_far(in_mix[first] * in_first * calendar.lengths_seconds)
    in_window = np.minimum(alone_seconds, np.tensordot(so_far[:, -1], shares, 1))
    window_seconds = calendar.seconds_to_reach(in_window, shares, so_far) - calendar.edges_seconds[opens]
    return np.asarray(window_seconds + (alone_seconds - in_window) * np.maximum(counts[pool], 1))
