"""What a scenario resolves to. Every answer reads this, and none asks how the user wrote it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..basics.arrays import Array, Flags, Numbers, largest, per_host, whole_numbers
from ..basics.errors import InputError
from ..basics.fields import Values
from ..basics.moments import seconds_from_monday
from . import derive, sites, tasks
from .demand import TOKEN_RATES, Demand, demand_of
from .hosts import Hosts, can_take


@dataclass(frozen=True, eq=False)
class Resolved:
    """One scenario or many. Each quantity is a number, or an array with a value for each scenario."""

    hosts: Hosts
    demand: Demand
    workers: Numbers  # so many of the hosts are offered the job, from the first on
    cached_workers: Numbers | None  # so many usable Macs have the model; None leaves that to the hosts
    records: Numbers
    shared_bytes_per_second: Numbers
    deadline_seconds: Numbers | None
    rate_fields: tuple[str, ...]  # that the Macs' rates come from; none without a throughput
    throughput_scale: Numbers
    start_seconds: int  # from Monday 00:00
    arriving_records_per_second: Numbers
    records_per_task: Numbers | None  # None leaves it to `task_records`

    @property
    def has_throughput(self) -> bool:
        return bool(self.rate_fields)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Of the scenarios: empty for one."""
        values = (*vars(self.demand).values(), *(getattr(self, field.name) for field in fields(self)))
        shapes = [value.shape for value in values if isinstance(value, np.ndarray)]
        columns = (self.hosts.available_memory_bytes, self.hosts.records_per_second, self.hosts.attendance)
        return np.broadcast_shapes(*shapes, *(column.shape[:-1] for column in columns))

    def part(self, where: tuple[slice, ...]) -> "Resolved":
        """Some of the scenarios."""
        hosts, demand = _part(self.hosts, where, own_axes=1), _part(self.demand, where)
        return replace(_part(self, where), hosts=hosts, demand=demand)

    def offered(self) -> Array:
        """How many of each row's Macs are among the first `workers`."""
        before = np.cumsum(self.hosts.count) - self.hosts.count
        return np.asarray(np.minimum(np.maximum(per_host(self.workers) - before, 0), self.hosts.count))

    @cached_property
    def macs(self) -> Hosts:
        """For one scenario, a row for each Mac that is offered the job."""
        return self.hosts.one_by_one()

    @cached_property
    def usable(self) -> Flags:
        """Which of `macs` can take the model."""
        return can_take(self.macs, self.demand)

    @cached_property
    def usable_macs(self) -> Hosts:
        """For one scenario, a row for each Mac that can take the model."""
        macs = self.macs[self.usable]
        if self.cached_workers is None:
            return macs
        # A count does not say which: take those that the inventory names, and then the first.
        turn = np.argsort(np.argsort(~macs.has_model, kind="stable"))
        return replace(macs, has_model=turn < self.cached_workers)

    def on(self, macs: Hosts) -> "Resolved":
        """The same job on just these rows of `usable_macs`."""
        return replace(self, hosts=macs, workers=len(macs), cached_workers=None)

    def with_macs_times(self, factor: float) -> "Resolved":
        """For one scenario, the same mix of Macs with so many times as many of each."""
        count = self.hosts.count * factor
        return replace(self, hosts=replace(self.hosts, count=count), workers=count.sum())

    def task_records(self) -> int:
        """For one scenario, the records in a task: as given, or a number that suits the job."""
        if self.records_per_task is not None:
            return int(self.records_per_task)
        if not self.has_throughput:
            return tasks.MOST_RECORDS
        hosts = self.hosts
        working = can_take(hosts, self.demand) & hosts.are_ever_free() & ~np.isnan(hosts.records_per_second)
        if not working.any():
            return tasks.MOST_RECORDS
        slowest_per_second = float(hosts.records_per_second[working].min() * self.throughput_scale)
        macs = int(hosts.count[working].sum())
        suits = tasks.default_records_per_task(int(self.records), macs, slowest_per_second)
        together = int(self.demand.concurrent_records)  # the rates were measured on so many at once
        return max(1, suits // together) * together

    def check_throughput(self) -> None:
        """For one scenario: each Mac that would take part must have a rate."""
        if not self.has_throughput:
            raise InputError(
                "records_per_second: is missing; measure it on one Mac, as the kit never assumes one"
            )
        self.usable_macs[self.usable_macs.are_ever_free()].check_rates(" and ".join(self.rate_fields))


_Parts = TypeVar("_Parts", Resolved, Hosts, Demand)


def _part(whole: _Parts, where: tuple[slice, ...], own_axes: int = 0) -> _Parts:
    arrays = {}
    for field in fields(whole):
        values = getattr(whole, field.name)
        if isinstance(values, np.ndarray) and values.ndim > own_axes:
            # An axis of one stands for all the scenarios along it.
            cuts = (cut if size > 1 else slice(None) for cut, size in zip(where, values.shape, strict=False))
            arrays[field.name] = values[tuple(cuts)]
    return replace(whole, **arrays)  # type: ignore[arg-type]


def resolve(given: Values) -> Resolved:
    """What some fields mean, once they have passed their checks."""
    values = derive.filled(given)
    work = _work_per_record(values)
    return Resolved(
        hosts=_hosts(values, work),
        demand=demand_of(values),
        workers=values["workers"],
        cached_workers=given.get("cached_workers"),
        records=values["records"],
        shared_bytes_per_second=values["shared_bytes_per_second"],
        deadline_seconds=derive.deadline_seconds(values),
        throughput_scale=values["throughput_scale"],
        start_seconds=seconds_from_monday(values["start"], values["timezone"]),
        arriving_records_per_second=values["arriving_records_per_second"],
        records_per_task=values["records_per_task"],
        rate_fields=tuple(work),
    )


def _hosts(values: Values, work: dict[str, Numbers]) -> Hosts:
    """The Macs that are offered the job, with the scenario's sites, schedule, attendance and rates."""
    hosts = _listed_hosts(values)
    if values["sites"]:
        hosts = sites.at_sites(hosts, values["sites"])
    hosts = sites.on_local_clocks(hosts, values["start"], values["timezone"])
    schedule = np.where(hosts.attendance == 0, "never", hosts.schedule)
    if values["schedule"] is not None:
        # A Mac that the inventory marks as never free is not the planner's to schedule.
        schedule = np.where(hosts.are_ever_free() & (hosts.attendance != 0), values["schedule"], schedule)
    hosts = replace(
        hosts,
        schedule=schedule,
        attendance=for_each_host(hosts, values, "attendance"),
        records_per_second=_rates(hosts, values, work),
    )
    most_offered = int(largest(values["workers"]))
    return hosts[:most_offered] if most_offered < len(hosts) else hosts


def _listed_hosts(values: Values) -> Hosts:
    """The table for a fleet, for one memory size, or for a list of sizes."""
    fleet, memory = values["fleet"], values["available_memory_bytes"]
    if fleet is not None:
        hosts: Hosts = fleet.hosts
        return replace(hosts, has_model=fleet.holds(values["model"] and values["model"].name))
    if derive.listed_macs(values) is None:
        size_bytes = per_host(memory) if isinstance(memory, np.ndarray) else whole_numbers([memory])
        return Hosts.of_sizes(size_bytes, count=whole_numbers([largest(values["workers"])]))
    sizes_bytes = memory.sizes_bytes if isinstance(memory, derive.MemoryLists) else whole_numbers(memory)
    return Hosts.of_sizes(sizes_bytes, count=np.ones(len(memory), np.int64))


def _work_per_record(values: Values) -> dict[str, Numbers]:
    """For each rate that the job needs, how much of it one record takes."""
    rates = derive.rates_given(values)
    if not rates or rates == ["records_per_second"]:
        return dict.fromkeys(rates, 1)
    return {name: values[tokens] for name, tokens in TOKEN_RATES.items() if np.any(values[tokens])}


def _rates(hosts: Hosts, values: Values, work: dict[str, Numbers]) -> Array:
    """4,096 tokens in at 2,669/s and 32 out at 427/s take 1.61 s, which is 0.62 records a second."""
    if work.keys() <= {"records_per_second"}:
        return for_each_host(hosts, values, "records_per_second")
    seconds = sum(
        per_host(amount).astype(float) / for_each_host(hosts, values, name) for name, amount in work.items()
    )
    return np.asarray(1 / seconds)


def for_each_host(hosts: Hosts, values: Values, name: str) -> Array:
    """A Mac's own figure wins over its chip's, or the one for all Macs."""
    fleet, value = values["fleet"], values[name]
    if isinstance(value, dict):
        otherwise: Array = fleet.by_chip(value)
    else:
        otherwise = per_host(np.nan if value is None else value).astype(float)
    if fleet is not None and fleet.has_any(name):
        return np.where(np.isnan(own := fleet.column(name)), otherwise, own)
    # One value for all Macs stays so if a sweep varies it, or it would multiply the sweep's size.
    return otherwise if otherwise.ndim > 1 else np.full(len(hosts), otherwise)
