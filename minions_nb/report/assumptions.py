"""The inputs, in enough detail to check a review by hand."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.errors import listed
from ..plot import footers
from ..read.readings import reading
from ..scenario.demand import RATES
from ..scenario.fields import COST_FIELDS, FIELDS, FORECAST_FIELDS
from ..scenario.scenario import Scenario
from ..scenario.sites import Site
from .sections import Section

_MOST_RATES = 40  # beyond so many, a row has a chip's range
_DIGITS = 12  # all that anyone types, and none of a float's noise
_BASE_UNITS = {
    units.SIZE: " B",
    units.MEMORY: " B",
    units.LINK: " B/s",
    units.RATE: "/s",
    units.TOKEN_RATE: " tok/s",
    units.DURATION: " s",
    units.WATTS: " W",
}


def _unrounded(value: object, kind: units.Kind | None) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_unrounded(item, kind)}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(f"{count:,} × {_unrounded(item, kind)}" for item, count in Counter(value).items())
    if kind is None or not isinstance(value, int | float):
        return str(value)
    short, full = kind.show(value), human.number(value, _DIGITS)
    if human.number(float(kind.exact(short)), _DIGITS) == full:
        return short
    if kind is units.DURATION:
        longer = human.duration(value, 6)
        return longer if kind.parse(longer) == value else f"{full} s ({short})"
    unit = _BASE_UNITS.get(kind, "")
    return f"{full}{unit} ({short})" if "B" in unit else full + unit


def in_full(s: Scenario, name: str) -> str | None:
    """A field's value, unrounded."""
    if name == "sites" and s.sites:
        return "; ".join(f"{site}: {_site(values)}" for site, values in s.sites.items())
    kind = FIELDS[name].kind
    if kind in (None, units.PRICE) or (name == "deadline_seconds" and s.deadline_is_a_moment):
        return s.shown(name)
    return None if getattr(s, name) is None else _unrounded(getattr(s, name), kind)


def _site(values: Mapping[str, object]) -> str:
    return ", ".join(
        f"{Site.fields[name].label.lower()} {_unrounded(value, Site.fields[name].kind)}"
        for name, value in values.items()
    )


def _value_and_source(s: Scenario, name: str) -> tuple[str | None, str]:
    """Also where each Mac has its own."""
    value, source, fleet = in_full(s, name), s.source(name), s.as_given.get("fleet")
    if name == "schedule" and name not in s.given:
        differ = len(set(s.resolved.usable_macs.schedule)) > 1
        return "each Mac's own, as listed below" if differ else footers.schedules(s), source
    if name == "concurrent_records" and s.context_tokens is None:
        return None, source
    if name in (*RATES, "attendance") and fleet is not None and fleet.has_any(name):
        own = fleet.column(name)[: s.workers]
        if len(own := own[~np.isnan(own)]):
            span = human.span(own.tolist(), lambda rate: _unrounded(rate, FIELDS[name].kind))
            column = f"{span}, as listed for {human.plural(len(own), 'Mac')}"
            if value is None or fleet.has_every(name):
                return column, "the fleet"
            return (
                f"{column}; for the others, {value}",
                f"the fleet, and {'given' if name in s.given else 'default'}",
            )
    if name == "attendance" and s.attendance == 1:
        return "every window", source
    return value, source


def _fleet_rows(s: Scenario) -> Iterator[tuple[str, str, str, str]]:
    """Each site, and what the Macs have that no one field holds."""
    hosts = s.hosts
    for name, site in (s.sites or {}).items():
        macs = human.plural(int((hosts.site == name).sum()), "Mac")
        yield f"Site {name}", f"{macs}; {_site(site)}".removesuffix("; "), "given", "sites"
    if own := footers.own_links(s):
        yield "Macs' own links", own, "the fleet", "link_bytes_per_second"
    if hosts.timezone.any():
        zones = Counter(zone or s.timezone or "the start's" for zone in hosts.timezone).most_common()
        words = ", ".join(f"{zone} ({count:,})" for zone, count in zones)
        yield "Schedules are local to", words, "the fleet and its sites", "timezone"


def _inputs(name: str, s: Scenario) -> Section:
    rows: list[tuple[str, str, str, str]] = []
    unused: tuple[str, ...] = () if s.has_throughput else FORECAST_FIELDS
    if not set(COST_FIELDS) & set(s.given):
        unused += COST_FIELDS
    for field in FIELDS.values():
        if field.name == "sites":
            rows += _fleet_rows(s)
            continue
        value, source = _value_and_source(s, field.name)
        if value and (field.name in s.given or field.name not in unused):
            rows.append((field.label, value, source, field.name))
    table = pd.DataFrame(rows, columns=["Assumption", "Value", "Source", "Field"])
    return Section(f"Inputs of {name}" if name else "Inputs", "", text=footers.memory_rule(s), table=table)


def _macs(s: Scenario) -> Iterator[Section]:
    """Every schedule, and the rates as the runs use them."""
    macs = s.resolved.usable_macs
    used = pd.DataFrame({"host": macs.names(), "chip": macs.chip, "schedule": macs.schedule})
    used["records_per_second"] = macs.records_per_second * s.throughput_scale
    if used["schedule"].nunique() > 1 or used["schedule"].str.len().max() > 60:
        table = (
            used["schedule"]
            .value_counts()
            .map("{:,}".format)
            .rename_axis("Schedule")
            .reset_index(name="Macs")
        )
        yield Section("Schedules of the Macs that fit", "", table=table)
    rated = used.dropna(subset="records_per_second").fillna({"chip": "Any"})
    if rated.empty:
        return
    keys = ["chip", "records_per_second"]
    groups = rated.groupby(keys if len(rated.drop_duplicates(keys)) <= _MOST_RATES else keys[:1])
    rows = [
        (key[0], f"{len(rates):,}", human.span(rates.tolist(), _rate), _rate(rates.sum()))
        for key, rates in groups["records_per_second"]
    ]
    table = pd.DataFrame(rows, columns=["Chip", "Macs", "Records per Mac", "Together"])
    text = "These are the rates of the Macs that fit, with the rate multiplier applied."
    yield Section("Rates that were used", "", text=text, table=table, data=used)


def _rate(per_second: float) -> str:
    return f"{human.number(per_second, 7)}/s"


def _inventory(s: Scenario) -> Iterator[Section]:
    """Which column was taken for what."""
    if "fleet" not in s.given:
        return
    read = reading(s)
    unused = [f"Not used: {listed(read.unused, 40)}."] if read.unused else []
    table = pd.DataFrame(list(read.taken.items()), columns=["Column", "Read as"])
    yield Section("How the inventory was read", "", text=" ".join([*unused, *read.notes]), table=table)


def assumptions(name: str, s: Scenario) -> list[Section]:
    return [_inputs(name, s), *_macs(s), *_inventory(s)]
