"""Would Ray place this group on these nodes? If not, why not, and what would?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.arrays import Array, Floats
from ..basics.errors import InputError
from ..basics.fields import argument
from ..read.chips import chip_name
from ..read.files import PathLike
from ..read.fleets.memory import numbers
from ..scenario.fleet import Fleet
from ..scenario.scenario import Scenario
from .config import DEVICES, PlacementGroupConfig, Strategy, as_config, check_creatable
from .scheduler import UNIT, Cluster, Request

Nodes = Sequence[Mapping[str, float]] | Scenario | Fleet | pd.DataFrame | PathLike

MOST_BUNDLES = 10_000
MOST_NODES = 100_000
MOST_DEVICES = 1024  # on one node
MOST_COUNTED_BUNDLES = 100_000
_MISNAMED = {"cpu": "CPU", "num_cpus": "CPU", "gpu": "GPU", "num_gpus": "GPU", "memory": "memory"}


@dataclass(frozen=True, repr=False, eq=False)
class Placement:
    """What Ray would do with a group. The answers that go past Ray are worked out when first asked for."""

    request: Request  # the bundles and the nodes, in Ray's own units
    node_names: list[str]
    assignment: list[int] | None  # a node index per bundle, or None if Ray leaves the group pending
    time_limit_seconds: float  # for the search behind `fit_exists`

    @property
    def placed(self) -> bool:
        return self.assignment is not None

    @cached_property
    def fit_exists(self) -> bool | None:
        """Whether any assignment obeys the strategy. None if that is still unknown at the time limit."""
        if self.placed or self._shortage:
            return self.placed
        from .packing import any_fit  # SciPy loads only when it is needed

        return any_fit(self.request, self.time_limit_seconds)

    @cached_property
    def copies(self) -> int:
        """How many such groups Ray would place, one after another."""
        if not self.placed:
            return 0
        asked, have = self.request.asked.sum(axis=0), self.request.capacity.sum(axis=1)
        room = min(have[asked > 0] // asked[asked > 0], default=np.inf)
        if room * len(self.request.asked) > MOST_COUNTED_BUNDLES:
            limit = f"counting is limited to {MOST_COUNTED_BUNDLES:,} bundles"
            raise InputError(f"the nodes' totals leave room for {room:,.0f} copies; {limit}")
        cluster, copies = Cluster(self.request), 0
        while cluster.place() is not None:
            copies += 1
        return copies

    @property
    def reason(self) -> str:
        return f"{self.verdict}. {self.remedy}" if self.remedy else self.verdict

    @cached_property
    def verdict(self) -> str:
        request = self.request
        if self.assignment is not None:
            where = human.plural(len(set(self.assignment)), "node")
            return (
                f"Ray places {human.plural(len(request.asked), 'bundle')} on {where} with {request.strategy}"
            )
        outlook = {
            True: "Ray leaves it pending although a fit exists",
            False: "No fit exists",
            None: "Ray leaves it pending, and whether a fit exists is unknown at the time limit",
        }[self.fit_exists]
        return f"{outlook}: {self._shortage or self._dead_end()}"

    def _show(self, column: int, amount: float) -> str:
        name = self.request.resources[column]
        return f"{human.memory(amount / UNIT)} of memory" if name == "memory" else f"{amount / UNIT:g} {name}"

    def _lacking(self, asked: Floats, free: Floats) -> str:
        for r, amount in enumerate(asked):
            if amount > (most := free[r].max()):
                return f"needs {self._show(r, amount)}, and no node has over {self._show(r, most)}"
        together = " and ".join(self._show(r, amount) for r, amount in enumerate(asked) if amount)
        return f"needs {together} on one node, which none has"

    @cached_property
    def _shortage(self) -> str | None:
        """A reason that rules out every assignment, where one is plain."""
        request = self.request
        asked, capacity = request.asked, request.capacity
        for column, name in enumerate(request.resources):
            if not np.isfinite(total := asked[:, column].sum()):
                return f"{name} is {'NaN' if np.isnan(total) else 'infinite'}, which no node can offer"
            if total and not capacity[column].any():
                meant = _MISNAMED.get(name.lower(), name)
                return f"no node has {name!r}" + (f"; Ray's name is {meant!r}" if meant != name else "")
        for bundle in np.unique(asked, axis=0, return_index=True)[1]:
            if not (asked[bundle] <= capacity.T).all(axis=1).any():
                return f"bundle {bundle} {self._lacking(asked[bundle], capacity)}"
        totals = asked.sum(axis=0)
        for r, (need, have) in enumerate(zip(totals, capacity.sum(axis=1), strict=True)):
            if need > have:
                return f"the group needs {self._show(r, need)}, and the nodes have {self._show(r, have)}"
        if request.strategy == "STRICT_PACK" and not (totals <= capacity.T).all(axis=1).any():
            return f"STRICT_PACK {self._lacking(totals, capacity)}"
        if request.strategy == "STRICT_SPREAD" and len(asked) > len(self.node_names):
            return f"STRICT_SPREAD needs {len(asked):,} nodes, and there are {len(self.node_names):,}"
        return None

    @cached_property
    def attempt(self) -> Cluster:
        """The nodes as Ray's one try leaves them."""
        cluster = Cluster(self.request)
        if np.isfinite(self.request.asked).all():
            cluster.place()
        else:
            cluster.stuck = int(np.isfinite(self.request.asked).all(axis=1).argmin()), None
        return cluster

    def _dead_end(self) -> str:
        cluster = self.attempt
        bundle, node = cluster.stuck
        asked = self.request.asked[bundle]
        if node is not None:
            share = " and ".join(
                self._show(column, asked[column]) for column in self.request.device_columns if asked[column]
            )
            name = self.node_names[node]
            return f"the total fits on {name}, but no one device there has {share} left for bundle {bundle}"
        if (asked <= cluster.free.T).all(axis=1).any():
            return f"every node with room for bundle {bundle} already holds another"
        return f"after the larger bundles, bundle {bundle} {self._lacking(asked, cluster.free)} left"

    @cached_property
    def remedy(self) -> str:
        """Another order or strategy that would place a pending group, if there is one."""
        request = self.request
        if self.placed or not np.isfinite(request.asked).all():
            return ""
        largest_first = request.asked[np.lexsort(-request.asked.T[::-1])]
        if Cluster(replace(request, asked=largest_first)).place() is not None:
            return "Listing the bundles in order, largest first, would place it"
        others = [
            name
            for name in get_args(Strategy)
            if Cluster(replace(request, strategy=name)).place() is not None
        ]
        return f"{' or '.join(others)} would place it" if others else ""

    def __repr__(self) -> str:
        return self.reason


def _offered(fleet: Fleet, resource: str) -> Array:
    """Apple silicon is one GPU. Memory is what is available, not what is installed."""
    if resource == "CPU":
        cores = numbers(fleet.frame, "cores")
        return np.where(np.isnan(cores) & ~fleet.hosts.are_eligible, 0, cores)
    if resource in ("GPU", "memory"):
        return fleet.hosts.are_eligible if resource == "GPU" else fleet.hosts.available_memory_bytes
    if resource.startswith("accelerator_type:") and "chip" in fleet.frame:
        chips = fleet.frame["chip"]
        labels = {
            chip: "accelerator_type:" + chip_name(chip).replace(" ", "-") for chip in chips.dropna().unique()
        }
        return (chips.map(labels) == resource).to_numpy()
    if resource in fleet.frame:  # a column can declare a custom resource
        return pd.to_numeric(fleet.frame[resource].fillna(0), errors="coerce").to_numpy(float)
    return np.zeros(len(fleet))


def as_nodes(nodes: Nodes) -> Fleet | Sequence[Mapping[str, float]]:
    if isinstance(nodes, Scenario):
        return nodes.offered_fleet()
    return nodes if isinstance(nodes, list | tuple | Fleet) else Fleet(nodes)


def _nodes(source: Fleet | Sequence[Mapping[str, float]], resources: list[str]) -> tuple[list[str], Floats]:
    """The nodes' names, and their capacity as an array of resource by node."""
    if isinstance(source, Fleet):
        return source.frame["host"].tolist(), np.array([_offered(source, name) for name in resources], float)
    for number, node in enumerate(source):
        amounts = node.values() if isinstance(node, Mapping) else [None]
        if not all(isinstance(amount, int | float | np.number) and 0 <= amount < 1e30 for amount in amounts):
            raise InputError(
                f"node {number}: expected amounts by name, such as {{'CPU': 8}}, not {node!r:.80}"
            )
    names = [f"node {number}" for number in range(len(source))]
    return names, np.array([[node.get(name, 0) for node in source] for name in resources], float)


def place(
    nodes: Nodes,
    config: PlacementGroupConfig | Mapping[str, object],
    tensor_parallel_size: int = 1,
    pipeline_parallel_size: int = 1,
    *,
    time_limit_seconds: float | str = 10,
) -> Placement:
    """Predict Ray's placement of a group on a scenario's Macs, a fleet, or a list of resource dicts."""
    group = as_config(config)
    workers = argument("tensor_parallel_size", tensor_parallel_size, units.COUNT)
    workers *= argument("pipeline_parallel_size", pipeline_parallel_size, units.COUNT)
    workers = argument("the number of workers", workers, units.COUNT, most=MOST_BUNDLES)
    limit_seconds = argument("time_limit_seconds", time_limit_seconds, units.DURATION)
    bundles = group.expanded(workers)
    if len(bundles) > MOST_BUNDLES:
        raise InputError(f"the group has {len(bundles):,} bundles, over the limit of {MOST_BUNDLES:,}")
    check_creatable(bundles)
    names = {name for bundle in bundles for name in bundle if bundle[name]}
    resources = sorted(names, key=lambda name: ({"GPU": 0, "memory": 2, "CPU": 3}.get(name, 1), name))
    source = as_nodes(nodes)
    if not 0 < len(source) <= MOST_NODES:
        raise InputError(f"nodes: there are {len(source):,}; a cluster has 1 to {MOST_NODES:,}")
    node_names, capacity = _nodes(source, resources)
    for name, amounts in zip(resources, capacity, strict=True):
        if np.isnan(amounts).any():
            column, host = "cores" if name == "CPU" else name, node_names[np.isnan(amounts).argmax()]
            raise InputError(f"the group asks for {name}, but the fleet gives no {column} for {host}")
        if name in DEVICES and amounts.max() > MOST_DEVICES:
            raise InputError(f"nodes: over {MOST_DEVICES:,} of {name} on one node")
    with np.errstate(over="ignore"):
        asked = np.array([[bundle.get(name, 0) for name in resources] for bundle in bundles], float) * UNIT
    request = Request(tuple(resources), np.trunc(asked), np.trunc(capacity * UNIT), group.strategy)
    assignment = Cluster(request).place() if np.isfinite(asked).all() else None
    return Placement(request, node_names, assignment, limit_seconds)
