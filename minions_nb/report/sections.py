"""The review's sections. To add one, write a function here and list it in SECTIONS."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import plot
from ..basics import human
from ..basics.errors import InputError, listed
from ..display import readable
from ..plot import footers
from ..plot.chart import Chart
from ..plot.style import shorten
from ..read.readings import reading
from ..scenario.demand import RATES, TOKEN_RATES
from ..scenario.fields import COST_FIELDS, FIELDS, FORECAST_FIELDS, PRICES
from ..scenario.scenario import Scenario
from ..scenario.sites import Site
from .case import Case

_MOST_LISTED = 12


@dataclass
class Section:
    title: str
    kind: str  # Bound, Simulation or Forecast
    charts: Sequence[Chart] = ()
    text: str = ""
    table: pd.DataFrame | None = None


def memory(case: Case) -> Iterator[Section]:
    yield Section("Memory headroom", "Bound", [plot.headroom(case.scenario)])


def fleet(case: Case) -> Iterator[Section]:
    if not case.scenario.hosts.name.any():  # Macs that are only counted are all in the headroom chart
        return
    out = case.headroom[~case.headroom["fits"]]
    nearest = out.assign(other=out["lacks_bytes"] == 0).sort_values(["other", "lacks_bytes"], kind="stable")
    table = readable(nearest.head(_MOST_LISTED)[["host", "reason", "available_memory_bytes", "lacks_bytes"]])
    table.columns = pd.Index(["Mac", "Reason", "Available memory", "Lacks"])
    table["Lacks"] = table["Lacks"].replace("0 B", "")
    text = f"{human.plural(len(out), 'Mac')} cannot take the model." if len(out) else ""
    if len(out) > _MOST_LISTED:
        text += f" These {_MOST_LISTED} come nearest; the headroom chart's data lists them all."
    yield Section("The fleet", "Bound", [plot.fleet(case.scenario)], text, table if len(out) else None)


def transfers(case: Case) -> Iterator[Section]:
    s = case.scenario
    if not case.bound.usable_workers:
        return
    if case.counts_every_download:
        yield Section("Where the bytes go", "Bound", [plot.transfer(s)])
    else:
        text = "The job can finish before every Mac has the model, so not every download need cross the link."
        yield Section("Where the bytes go", "Bound", text=text)
    time = "the earliest finish" if s.has_throughput else "transfer time"
    against = " against the deadline" if s.deadline_seconds else ""
    yield Section(f"{time.capitalize()}{against}", "Bound", [plot.bound(s)])
    yield Section(f"What matters most to {time}", "Bound", [plot.sensitivity(s)])


def finish(case: Case) -> Iterator[Section]:
    if (result := case.forecast) is not None and result.job is not None:
        lost_seconds, charts = result.summary["lost_seconds"], [plot.burndown(result), plot.times(result)]
        lost = f"Tasks cut short waste {human.duration(lost_seconds)} of Mac time in a mean run."
        yield Section("When it finishes", "Forecast", charts, lost if lost_seconds else "")
        if case.scenario.hosts.has_links:
            yield Section("Sites and links", "Forecast", [plot.sites(result)])
    if case.ranking is not None:
        yield Section("What to change first", "Forecast", [plot.actions(case.ranking)])


def money(case: Case) -> Iterator[Section]:
    if not (set(PRICES) & set(case.scenario.given) and case.bound.usable_workers):
        return
    if case.forecast is None or case.missing_for_cost:
        absent = listed(f"{FIELDS[name].label} ({name})" for name in case.missing_for_cost)
        yield Section("Cost", "Forecast", text=f"Cost is not known, because this is missing: {absent}.")
        return
    from ..deadline.costs import cost

    yield Section(
        "Cost", "Forecast", text=f"{cost(case.forecast)}. Amounts are in the currency of the prices given."
    )


SECTIONS: tuple[Callable[[Case], Iterator[Section]], ...] = (finish, money, memory, fleet, transfers)


def scaling(simulation: object) -> Section:
    """One run, a comparison, a tuning, or a list of them."""
    from ..scaling.runs import Simulation
    from ..scaling.tuning import Tuning

    given = list(simulation) if isinstance(simulation, list | tuple) else [simulation]
    charts = (
        [plot.frontier(*tunings)] if (tunings := [item for item in given if isinstance(item, Tuning)]) else []
    )
    for item in given:
        if isinstance(item, Simulation):
            charts.append(plot.trace(item))
        elif isinstance(item, pd.DataFrame) and "idle_replica_hours" in item:
            charts.append(plot.policies(item, tunings[0].p95_wait_seconds if tunings else None))
        elif not isinstance(item, Tuning):
            raise InputError(
                f"simulation: expected a result of simulate, compare or tune, not {type(item).__name__}"
            )
    return Section("Autoscaling", "Simulation", charts)


def _value(s: Scenario, name: str) -> str | None:
    """A field in words, also where each Mac has its own."""
    if name == "schedule" and name not in s.given:
        return footers.schedules(s)
    if name == "attendance":
        return footers.attendance(s) or "every window"
    if name in RATES and s.source(name) == "the fleet":
        return "as listed for each Mac"
    if name == "concurrent_records" and s.context_tokens is None:
        return None
    return s.shown(name)


def _fleet_rows(s: Scenario) -> Iterator[tuple[str, str, str, str]]:
    """Each site, and what the Macs have that no one field holds."""
    hosts = s.hosts
    for name, site in (s.sites or {}).items():
        macs = human.plural(int((hosts.site == name).sum()), "Mac")
        yield f"Site {shorten(name)}", f"{macs}; {Site(**site)}".removesuffix("; "), "given", "sites"
    if own := footers.own_links(s):
        yield "Macs' own links", own, "the fleet", "link_bytes_per_second"
    if hosts.timezone.any():
        zones = Counter(zone or s.timezone or "the start's" for zone in hosts.timezone).most_common()
        words = listed(f"{zone} ({count:,})" for zone, count in zones)
        yield "Schedules are local to", words, "the fleet and its sites", "timezone"
    rates = s.resolved.usable_macs.records_per_second
    if set(s.resolved.rate_fields) & set(TOKEN_RATES) and len(rates := rates[~np.isnan(rates)]):
        yield "Records per Mac", human.span(rates, human.rate), "the tokens and their rates", ""


def assumptions(case: Case) -> Section:
    s = case.scenario
    rows: list[tuple[str, str, str, str]] = []
    unused: tuple[str, ...] = () if case.forecast else FORECAST_FIELDS
    if case.missing_for_cost:
        unused += COST_FIELDS
    for name, field in FIELDS.items():
        if name == "sites":
            rows += _fleet_rows(s)
        elif (shown := _value(s, name)) and (name in s.given or name not in unused):
            rows.append((field.label, shown, s.source(name), name))
    table = pd.DataFrame(rows, columns=["Assumption", "Value", "Source", "Field"])
    return Section(
        f"Inputs of {case.name}" if case.name else "Inputs",
        "",
        text=footers.memory_rule(s),
        table=table,
    )


def inventory(case: Case) -> Iterator[Section]:
    """Which column was taken for what."""
    if "fleet" not in case.scenario.given:
        return
    read = reading(case.scenario)
    unused = [f"Not used: {listed(read.unused, 40)}."] if read.unused else []
    table = pd.DataFrame(list(read.taken.items()), columns=["Column", "Read as"])
    yield Section("How the inventory was read", "", text=" ".join([*unused, *read.notes]), table=table)
