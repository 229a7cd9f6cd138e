"""What a scenario resolves to. Every answer reads this, and none asks how the user wrote it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..basics.arrays import Array, Flags, Numbers, largest, per_host, whole_numbers
from ..basics.errors import InputError, refuse
from ..basics.fields import Values
from . import derive
from .demand import Demand, demand_of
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
    has_throughput: bool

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

    def check_throughput(self) -> None:
        if not self.has_throughput:
            raise InputError(
                "records_per_second: is missing; measure it on one Mac, as the kit never assumes one"
            )


def resolve(given: Values) -> Resolved:
    values = derive.filled(given)
    refuse(derive.missing(values) or derive.conflicts(values))
    hosts = _listed_hosts(values)
    if values["schedule"] is not None:
        hosts = replace(hosts, schedule=np.full(len(hosts), values["schedule"], object))
    rates = _rates(hosts, values)
    return Resolved(
        hosts=replace(hosts, records_per_second=rates)[: int(largest(values["workers"]))],
        demand=demand_of(values),
        workers=values["workers"],
        cached_workers=given.get("cached_workers"),
        records=values["records"],
        shared_bytes_per_second=values["shared_bytes_per_second"],
        has_throughput=values["records_per_second"] is not None or not np.isnan(rates).all(),
    )


def _listed_hosts(values: Values) -> Hosts:
    fleet, memory = values["fleet"], values["available_memory_bytes"]
    if fleet is not None:
        hosts: Hosts = fleet.hosts
        return replace(hosts, has_model=fleet.holds(values["model"] and values["model"].name))
    if derive.listed_macs(values) is None:
        size_bytes = per_host(memory) if isinstance(memory, np.ndarray) else whole_numbers([memory])
        return Hosts.of_sizes(size_bytes, count=whole_numbers([largest(values["workers"])]))
    sizes_bytes = memory.sizes_bytes if isinstance(memory, derive.MemoryLists) else whole_numbers(memory)
    return Hosts.of_sizes(sizes_bytes, count=np.ones(len(memory), np.int64))


def _rates(hosts: Hosts, values: Values) -> Array:
    """A Mac's own rate wins over its chip's, or the one for all Macs."""
    own, rate = hosts.records_per_second, values["records_per_second"]
    if rate is None:
        return own
    otherwise = values["fleet"].by_chip(rate) if isinstance(rate, dict) else per_host(rate).astype(float)
    if otherwise.ndim > 1 and np.isnan(own).all():
        return otherwise  # not spread over the hosts, which would multiply a sweep's size
    return np.where(np.isnan(own), otherwise, own)
