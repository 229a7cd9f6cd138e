"""The transfer bound over every link: the one that all share, each site's, and each Mac's own."""

import math
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Floats, Numbers, floats, per_host
from ..scenario.resolved import Resolved
from .census import totals
from .formulas import Transfers, downloads, link_seconds, transfers


class LinkBound(NamedTuple):
    """What must move if every usable Mac takes part, and how long each kind of link would take."""

    moved: Transfers
    shared_bytes_per_second: Numbers
    outer_bytes_per_second: Numbers = math.inf  # the links of the sites and the Macs, all full at once
    site_seconds: Floats = np.zeros(0)  # each site's own downloads, on a last axis
    cache_seconds: Floats = np.zeros(0)  # the part of that on its model cache's network

    @property
    def reach_bytes_per_second(self) -> Floats:
        """The most that can move at once."""
        return np.minimum(floats(self.shared_bytes_per_second), self.outer_bytes_per_second)

    @property
    def seconds(self) -> Floats:
        total_bytes = np.asarray(self.moved.total_transfer_bytes)
        with np.errstate(divide="ignore"):  # with no usable Mac, nothing is reached
            seconds = floats(link_seconds(total_bytes, self.reach_bytes_per_second))
        return np.maximum(seconds, self.site_seconds.max(axis=-1)) if self.site_seconds.size else seconds


def link_bound(resolved: Resolved, usable: Numbers, cached: Numbers) -> LinkBound:
    """`usable` Macs can take the model, and `cached` of them have it already."""
    hosts, demand = resolved.hosts, resolved.demand
    shared = resolved.shared_bytes_per_second
    if not hosts.has_links:
        return LinkBound(transfers(demand, resolved.records, downloads(usable, cached)), shared)

    sites, first_macs = hosts.by_site_link()
    weights = [np.ones(len(hosts), bool), hosts.has_model, np.minimum(hosts.link_bytes_per_second, 1e18)]
    macs, holding, own_links = totals(resolved, weights, sites)
    # A count of cached Macs does not say where they are, so each site takes the best case.
    lacking = downloads(macs, holding if resolved.cached_workers is None else per_host(cached))
    has_cache = ~np.isnan(hosts.cache_bytes_per_second[first_macs])
    crossing = np.where(has_cache, np.minimum(lacking, 1), lacking)  # a cache takes one copy
    count = crossing.sum(axis=-1)
    if resolved.cached_workers is not None:  # but the same cached Macs cannot be at every site
        count = np.maximum(count, downloads(macs @ ~has_cache, cached))
    moved = transfers(demand, resolved.records, count)
    site_links = hosts.site_bytes_per_second[first_macs]
    outer = np.minimum(own_links, site_links).sum(axis=-1)
    download_bytes = per_host(floats(demand.download_bytes))
    cache_seconds = np.nan_to_num(lacking * download_bytes / hosts.cache_bytes_per_second[first_macs])
    return LinkBound(
        moved, shared, outer, crossing * download_bytes / site_links + cache_seconds, cache_seconds
    )


def binding_link(resolved: Resolved, bound: LinkBound) -> str:
    """For one scenario, the link that sets its bound."""
    hosts = resolved.hosts
    sites = hosts.site[hosts.by_site_link()[1]]
    if bound.site_seconds.size and bound.seconds == bound.site_seconds.max():
        slowest = bound.site_seconds.argmax()
        is_cache = bound.cache_seconds[slowest] > bound.site_seconds[slowest] / 2
        return f"the {'model cache' if is_cache else 'link'} of {sites[slowest]}"
    if bound.shared_bytes_per_second <= bound.outer_bytes_per_second:
        return "the shared link"
    if np.isinf(hosts.site_bytes_per_second).all():
        return "the Macs' own links"
    return f"the link of {sites[0]}" if len(sites) == 1 else "the sites' links"
