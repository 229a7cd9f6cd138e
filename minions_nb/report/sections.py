"""The review's sections. To add one, write a function here and list it in SECTIONS."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from .. import plot
from ..basics import human
from ..display import readable
from ..plot.chart import Chart
from ..scenario.fields import COST_FIELDS
from ..sizing.headroom import why_none
from ..sizing.solve import IN_MEMORY, solve
from .case import Case

_MOST_LISTED = 12


@dataclass
class Section:
    title: str
    kind: str  # Bound, Simulation or Forecast
    charts: Sequence[Chart] = ()
    text: str = ""
    table: pd.DataFrame | None = None
    data: pd.DataFrame | None = None  # to download, where the table only sums it up
    code: str = ""  # to copy into a file
    bears: bool = False  # on the decision; the others fold away


def memory(case: Case) -> Iterator[Section]:
    s = case.scenario
    limits = [solve(s, name) for name in IN_MEMORY if s.context_tokens]
    text = " ".join(f"{limit}." for limit in limits if limit.value is not None)
    binds = not case.bound.usable_workers and why_none(s)[0] == "memory"
    yield Section("Memory headroom", "Bound", [plot.headroom(s)], text, bears=binds)


def fleet(case: Case) -> Iterator[Section]:
    if not case.scenario.hosts.name.any():  # Macs that are only counted are all in the headroom chart
        return
    out = case.headroom[~case.headroom["fits"]]
    nearest = out.assign(other=out["lacks_bytes"] == 0).sort_values(["other", "lacks_bytes"], kind="stable")
    table = readable(nearest.head(_MOST_LISTED)[["host", "reason", "available_memory_bytes", "lacks_bytes"]])
    table.columns = pd.Index(["Mac", "Reason", "Available memory", "Lacks"])
    of_disk = nearest["lacks_bytes"].head(_MOST_LISTED).map(human.size)  # disks are decimal
    table["Lacks"] = table["Lacks"].mask(table["Reason"] == "disk", of_disk).replace("0 B", "")
    text = f"{human.plural(len(out), 'Mac')} cannot take the model." if len(out) else ""
    if len(out) > _MOST_LISTED:
        text += f" These {_MOST_LISTED} come nearest; the headroom chart's data lists them all."
    charts, bears = [plot.fleet(case.scenario)], not case.bound.usable_workers
    yield Section("The fleet", "Bound", charts, text, table if len(out) else None, bears=bears)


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
    yield Section(f"{time.capitalize()}{against}", "Bound", [plot.bound(s)], bears=case.forecast is None)
    yield Section(f"What matters most to {time}", "Bound", [plot.sensitivity(s)])


def finish(case: Case) -> Iterator[Section]:
    if (result := case.forecast) is not None and result.job is not None:
        lost_seconds = result.summary["lost_seconds"]
        lost = f"Tasks cut short waste {human.duration(lost_seconds)} of Mac time in a mean run."
        yield Section("When it finishes", "Forecast", [plot.burndown(result)], bears=True)
        yield Section("Where the time goes", "Forecast", [plot.times(result)], lost if lost_seconds else "")
        if case.scenario.hosts.has_links:
            yield Section(
                "Sites and links", "Forecast", [plot.sites(result)], bears=bool(result.binding_link)
            )
    if case.ranking is not None:
        yield Section("What to change first", "Forecast", [plot.actions(case.ranking)], bears=True)


def money(case: Case) -> Iterator[Section]:
    if not (set(COST_FIELDS) & set(case.scenario.given) and case.bound.usable_workers):
        return
    if case.forecast is None or case.what_cost_lacks:
        yield Section("Cost", "Forecast", text=f"{case.what_cost_lacks}.")
        return
    from ..deadline.costs import cost

    yield Section("Cost", "Forecast", text=f"{cost(case.forecast)}.", bears=True)


SECTIONS: tuple[Callable[[Case], Iterator[Section]], ...] = (money, finish, memory, fleet, transfers)
