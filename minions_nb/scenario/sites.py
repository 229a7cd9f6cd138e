"""Sites: what a scenario says of each place where it has Macs, and what that makes of each Mac."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..basics import units
from ..basics.arrays import Array, numbered
from ..basics.errors import InputError, expect, located, unknown
from ..basics.fields import Field, HashableDict, Record
from ..basics.moments import clocks_ahead_seconds
from ..basics.zones import checked_zone
from .hosts import Hosts


class Site(Record):
    """With a cache, the model crosses the site's link once, and then its own network at this rate."""

    link_bytes_per_second = Field[float | None]("link", units.LINK, default=None, positive=True, most=1e18)
    timezone = Field[str | None]("time zone", None, default=None, convert=checked_zone)
    model_cache_bytes_per_second = Field[float | None](
        "model cache", units.LINK, default=None, positive=True, most=1e18
    )

    def __str__(self) -> str:
        return ", ".join(
            f"{self.fields[name].label} {self.fields[name].show(getattr(self, name))}" for name in self.given
        )


_UNDESCRIBED = Site()


class Sites(HashableDict[Site]):
    def plain(self) -> dict[str, dict[str, object]]:
        return {name: {field: getattr(site, field) for field in site.given} for name, site in self.items()}


def as_sites(value: Any) -> Sites:
    expect(value, Mapping, "each site by name, such as {'north': {'link_bytes_per_second': '1 Gbit/s'}}")
    sites = Sites()
    for name, site in value.items():
        with located(name):
            expect(site, Site | Mapping, f"any of {', '.join(Site.fields)} by name")
            if _key(name) in map(_key, sites):
                raise InputError("this site is given twice; keep one")
            sites[str(name)] = (
                site if isinstance(site, Site) else Site(**{str(k): v for k, v in site.items()})
            )
    return sites


def _key(name: object) -> str:
    """`New York`, `new-york` and `New York.` are one site."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(re.findall(r"[^\W_]+", text)) or text


def problems(sites: Sites, listed: Array) -> list[str]:
    """The sites that no Mac has."""
    known = {_key(name) for name in set(listed) if name is not None}
    if sites and not known:
        return ["sites: needs a fleet with a site column"]
    return [
        f"sites: no Mac has it: {unknown(name, sorted(known), 'site')}"
        for name in sites
        if _key(name) not in known
    ]


def at_sites(hosts: Hosts, sites: Sites) -> Hosts:
    """The hosts with their sites' links and caches, and their zones where they have none of their own."""
    spelling_of, first_rows = numbered(hosts.site.tolist())
    by_key = {_key(name): name for name in sites}
    # For each spelling in the fleet, the scenario's own name for that site, and what it says of it.
    names = [by_key.get(_key(listed), listed) if listed else listed for listed in hosts.site[first_rows]]
    described = [sites.get(name, _UNDESCRIBED) for name in names]

    def column(field: str, otherwise: float | None) -> Array:
        values = [getattr(site, field) or otherwise for site in described]
        return np.array(values, object if otherwise is None else float)[spelling_of]

    return replace(
        hosts,
        site=np.array(names, object)[spelling_of],
        site_bytes_per_second=column("link_bytes_per_second", np.inf),
        cache_bytes_per_second=column("model_cache_bytes_per_second", np.nan),
        timezone=np.where(hosts.timezone.astype(bool), hosts.timezone, column("timezone", None)),
    )


def on_local_clocks(hosts: Hosts, start: str, timezone: str | None) -> Hosts:
    """The hosts, with how far each one's clock is ahead of the start's."""
    if not hosts.timezone.any():
        return hosts
    zones = set(hosts.timezone[hosts.timezone.astype(bool) | (hosts.are_eligible & hosts.are_ever_free())])
    ahead_seconds = clocks_ahead_seconds(start, timezone, zones) | {None: 0.0}
    return replace(hosts, clock_ahead_seconds=np.array([ahead_seconds[name] for name in hosts.timezone]))
