"""Pools: the Macs that come and go together behind the same links, and how fast each pool works."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..basics.arrays import Array, Flags, Floats, Integers, along, first_places, floats
from ..basics.calendars import Calendar
from ..scenario.resolved import Resolved
from ..scenario.tasks import LONGEST_TASK_SECONDS
from .census import totals
from .downloads import download_times


@dataclass(frozen=True)
class Pools:
    """Unless it says otherwise, an array has an axis for the pools and then the scenarios' own axes."""

    calendar: Calendar  # a row for each pool
    of_host: Integers  # the pool of each row of the hosts
    early_per_second: Floats  # records, while only the Macs that had the model work
    full_per_second: Floats  # records, once the others have it too
    download_seconds: Floats  # of the pool's own time there
    downloaded_seconds: Floats  # from the start of the job
    held_records: Floats  # the most that its Macs hold at once, a task each
    site: Integers  # each pool's place in `site_per_second`, with no axes for the scenarios
    site_per_second: Floats  # the records that each site's link carries, by site and not by pool
    shared_per_second: Floats  # the records that the shared link carries, by scenario alone
    lacks_rate: Flags  # whether a Mac that takes part has no rate, by scenario alone

    @property
    def joining_per_second(self) -> Floats:
        """What a pool gains when its downloads end."""
        return self.full_per_second - self.early_per_second

    @property
    def may_fill_a_link(self) -> bool:
        slowest_per_second = np.minimum(self.shared_per_second, self.site_per_second.min(axis=0))
        return bool((self.full_per_second.sum(axis=0) > slowest_per_second).any())

    def within_links(self, there: Flags) -> tuple[Floats, Floats]:
        """For each row of the pools that are `there`: the rate that they ask for, and what they get."""
        asked = passed = np.tensordot(there, self.full_per_second, 1)
        for site, site_per_second in enumerate(self.site_per_second):
            if np.isfinite(site_per_second).any():
                at_site = self.site == site
                asked_at_site = np.tensordot(there[:, at_site], self.full_per_second[at_site], 1)
                passed = passed - np.maximum(asked_at_site - site_per_second, 0)
        return asked, np.minimum(passed, self.shared_per_second)


def pooled_per_second(summed_per_second: Floats, summed_links: Floats, link_per_second: Floats) -> Floats:
    """A Mac waits for its own transfers: 4 Macs of 100/s, each reaching 900/s on a link, do 360/s.

    Unlike Macs do no more than as many at their mean rate, and no pool does more than its link carries.
    """
    return np.minimum(1 / (1 / summed_per_second + 1 / summed_links), link_per_second)


def rates_and_scale(resolved: Resolved) -> tuple[Floats, Floats]:
    """Each Mac's rate, or 0 where it has none, and the factor on them all.

    One rate for all Macs, which a sweep varies, is part of the factor.
    """
    rates, scale = np.nan_to_num(resolved.hosts.records_per_second), floats(resolved.throughput_scale)
    if rates.shape[-1] < len(resolved.hosts):
        return np.ones(len(resolved.hosts)), scale * rates[..., 0]
    return rates, scale


def sums_by_pool(resolved: Resolved, weights: Sequence[Array], of_host: Integers) -> list[Floats]:
    """Each column of `weights`, summed over each pool's usable Macs, with the pools' axis first."""
    dimensions = len(resolved.shape) + 1
    sums = (np.array(by_pool, float, ndmin=dimensions) for by_pool in totals(resolved, weights, of_host))
    return [np.moveaxis(by_pool, -1, 0).copy() for by_pool in sums]


def pools_of(resolved: Resolved, calendar: Calendar, of_host: Integers) -> Pools:
    hosts, demand = resolved.hosts, resolved.demand
    rates, scale = rates_and_scale(resolved)
    is_ever_there = (calendar.so_far_seconds[:, -1] > 0)[of_host]
    weights = (
        np.ones(len(hosts)),
        rates,
        hosts.has_model,
        rates * hosts.has_model,
        rates == 0,
        np.minimum(hosts.link_bytes_per_second, 1e18) * hosts.has_links,  # finite, so that it can be summed
    )
    macs, summed_rates, cached, cached_rates, unrated, own_bytes_per_second = sums_by_pool(
        resolved, [weight * is_ever_there for weight in weights], of_host
    )
    if resolved.cached_workers is not None:  # a count does not say which Macs, so take the best case
        cached = np.minimum(macs, floats(resolved.cached_workers))
        cached_rates = np.minimum(summed_rates, cached * rates.max(axis=-1))
    if resolved.records_per_task is None:
        held_records = macs * floats(demand.concurrent_records) + summed_rates * scale * LONGEST_TASK_SECONDS
    else:
        held_records = macs * floats(resolved.records_per_task)

    # From here on, a link's speed is in records a second.
    record_bytes = floats(demand.record_bytes)
    site_of_host, first_at_site = hosts.by_site_link()
    site = site_of_host[first_places(of_host)]
    site_links = along(hosts.site_bytes_per_second[first_at_site], 0, macs.ndim) / record_bytes
    shared_link = floats(resolved.shared_bytes_per_second) / record_bytes
    link, own_links = shared_link, floats(np.inf)
    if hosts.has_links:
        link, own_links = np.minimum(shared_link, site_links[site]), own_bytes_per_second / record_bytes

    download_seconds, downloaded_seconds = download_times(resolved, macs - cached, calendar, of_host)
    return Pools(
        calendar=calendar,
        of_host=of_host,
        early_per_second=pooled_per_second(cached_rates * scale, np.minimum(cached * link, own_links), link),
        full_per_second=pooled_per_second(summed_rates * scale, np.minimum(macs * link, own_links), link),
        download_seconds=download_seconds,
        downloaded_seconds=downloaded_seconds,
        held_records=held_records,
        site=site,
        site_per_second=site_links,
        shared_per_second=shared_link,
        lacks_rate=unrated.sum(axis=0) > 0,
    )
