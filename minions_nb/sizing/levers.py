"""What can be changed of this job and its sites. Sliders, what-ifs and actions all offer the same."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from ..basics import units
from ..basics.errors import InputError, unknown
from ..basics.fields import argument
from ..scenario.demand import TOKEN_RATES
from ..scenario.scenario import Scenario

LINK_OF = "link of "  # with a site's name, it names that site's link wherever a field would be named
OWN_LINKS = f"{LINK_OF}each Mac"
MOST_SITE_LINKS = 3  # that get a row or a slider of their own


def rate_fields(s: Scenario) -> tuple[str, ...]:
    """The fields in which this kind of job gives its throughput."""
    return tuple(TOKEN_RATES) if s.output_tokens_per_record else ("records_per_second",)


def cache_fields(s: Scenario) -> tuple[str, ...]:
    """The fields that size this job's KV cache. A context that was not given follows the tokens."""
    if s.context_tokens is None:
        return ()
    if "context_tokens" in s.given:
        return "concurrent_records", "context_tokens"
    return ("concurrent_records",)


def around(s: Scenario, name: str, factors: Iterable[float] = (0.1, 0.25, 0.5, 1, 2, 4, 10)) -> list[float]:
    """The scenario's own value of a field, times each factor: an axis for `sweep` that suits any job.

    The values stop at the most that the field can be, such as the number of Macs that are listed.
    """
    if name not in Scenario.fields:
        raise InputError(unknown(name, Scenario.fields))
    kind, value = Scenario.fields[name].kind, getattr(s, name)
    if kind is None or not isinstance(value, int | float) or not value:
        raise InputError(
            f"{name}: this scenario has no single number above 0 for it; list the values instead"
        )
    values = [value * argument("factors", factor, units.NUMBER, positive=True) for factor in factors]
    most = (s.listed_macs if name == "workers" else Scenario.fields[name].most) or math.inf
    most = s.workers if name == "cached_workers" else most
    return sorted({min(most, max(1, round(value)) if kind.whole else value) for value in values})


def record_tokens(s: Scenario) -> int:
    return (s.input_tokens_per_record or 0) + (s.output_tokens_per_record or 0)


def site_links(s: Scenario) -> dict[str, float]:
    """The bytes a second of each site that has a link of its own."""
    speeds = {name: site.get("link_bytes_per_second") for name, site in (s.sites or {}).items()}
    return {name: speed for name, speed in speeds.items() if isinstance(speed, int | float)}


def sites_with(s: Scenario, field: str, values: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """The scenario's `sites`, with one field changed at some of them."""
    return {
        name: site | ({field: values[name]} if name in values else {})
        for name, site in (s.sites or {}).items()
    }


def tightest_sites(s: Scenario) -> list[str]:
    """The few sites whose links are slowest for what their Macs ask of them."""
    macs, speeds = s.resolved.usable_macs, site_links(s)
    asked = np.nan_to_num(macs.records_per_second, nan=1)
    loads = {site: asked[macs.site == site].sum() / speed for site, speed in speeds.items()}
    return sorted(loads, key=lambda site: -loads[site])[:MOST_SITE_LINKS]
