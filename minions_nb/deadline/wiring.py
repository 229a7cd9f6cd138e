"""Which links each Mac's bytes cross, laid out for the pull-queue simulator."""

from typing import NamedTuple

import numpy as np

from ..basics.arrays import Array, Integers
from ..scenario.hosts import Hosts
from . import state
from .trees import empty_trees, leaves_for


class Wiring(NamedTuple):
    """A run's starting state for its links, and where each Mac is in it."""

    channels: Array
    transfers: Array
    ends: Array
    capped_ends: Array
    on_own_links: Integers
    mac_channels: Integers  # that each Mac's tasks cross
    cache_channels: Integers  # that each Mac's first model comes through from its site's cache, or NOBODY
    shared_channels: int  # the first so many cross the shared link. The rest are the caches' own networks


def wire(macs: Hosts, models: int) -> Wiring:
    """A transfer for each Mac, and after those, one for each cache to fill itself with each model."""
    mac_channels, first_macs = macs.by_site_link()
    shared = len(first_macs)
    with_cache = np.flatnonzero(~np.isnan(macs.cache_bytes_per_second[first_macs]))
    cached = np.tile(with_cache, models)
    site_of = np.r_[np.arange(shared), cached]  # of each channel

    transfers = np.zeros(len(macs) + len(cached), state.TRANSFER)
    transfers["status"], transfers["channel"] = state.STOPPED, np.r_[mac_channels, cached]
    transfers["own_per_second"] = np.r_[macs.link_bytes_per_second, np.full(len(cached), np.inf)]
    counts = np.bincount(transfers["channel"])
    leaves = np.array([leaves_for(count) for count in counts.tolist()])
    by_channel = np.argsort(transfers["channel"], kind="stable")
    transfers["leaf"][by_channel] = np.arange(len(transfers)) + np.repeat(
        leaves - np.cumsum(counts) + counts, counts
    )
    on_own_links = by_channel[np.isfinite(transfers["own_per_second"][by_channel])]

    channels = np.zeros(len(site_of), state.CHANNEL)
    channels["bytes_per_second"][:shared] = macs.site_bytes_per_second[first_macs]
    channels["own_level"] = channels["level"] = channels["slowest_sharing"] = np.inf
    channels["first_node"] = 2 * (np.cumsum(leaves[site_of]) - leaves[site_of])
    for name, side in (("first_own", "left"), ("end_own", "right")):
        channels[name] = np.searchsorted(transfers["channel"][on_own_links], site_of, side)  # type: ignore[call-overload]
    # A cache serves nothing until it is full.
    channels["full_per_second"][shared:] = macs.cache_bytes_per_second[first_macs[cached]]
    channels["fill"][shared:] = len(macs) + np.arange(len(cached))
    cache_channels = np.full(shared, state.NOBODY)
    cache_channels[with_cache] = shared + np.arange(len(with_cache))
    return Wiring(
        channels,
        transfers,
        ends=empty_trees(leaves[site_of].sum()),
        capped_ends=empty_trees(leaves_for(len(transfers) if len(on_own_links) else 1)),
        on_own_links=on_own_links,
        mac_channels=mac_channels,
        cache_channels=cache_channels[mac_channels],
        shared_channels=shared,
    )
