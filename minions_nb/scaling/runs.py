"""Run one policy and keep its trace, or many and keep their summaries."""

import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human
from ..basics.errors import InputError
from ..basics.running import Work
from .flows import TRACE_ROW
from .limiter import limit_names
from .pipeline import CORES, MAX_REPLICAS, MEMORY, NO_LIMIT, Limits, Stage
from .policies.base import Policy, as_policy
from .policies.readings import TERMS
from .rounding import as_counts
from .workload import Summary, Workload

MOST_TRACE_ROWS = 20_000_000
_LIMIT_WORDS = {MAX_REPLICAS: "replica", CORES: "core", MEMORY: "memory"}


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """What a policy did with a load. Read `.summary` for the totals and `.trace` for each step.

    Attributes:
        load: The records that arrived in each step.
        stages: The stages, in the order that records pass through them.
        policy: The policy that set their replicas.
        limits: The limits over all stages.
        setting: The assumptions in words, for a chart's footer.
        totals: The summary, as a named tuple.
        rows: The raw trace, as records of time by stage; `by_stage` reads it.
        reversals_per_hour: For each stage by name, how often its scaling changed direction.
    """

    load: "pd.Series[float]"
    stages: list[Stage]
    policy: Policy
    limits: Limits
    setting: str
    totals: Summary
    rows: NDArray[np.void]
    reversals_per_hour: dict[str, float]

    @cached_property
    def summary(self) -> "pd.Series[float]":
        return pd.Series(self.totals._asdict(), dtype=float, name=repr(self.policy))

    def by_stage(self, column: str) -> NDArray[np.float64]:
        """A numeric column of the trace, as an array of time by stage."""
        if column == "queue_depth":
            limits = [np.inf if stage.queue_limit is None else stage.queue_limit for stage in self.stages]
            return self.rows["waiting"].clip(max=limits)
        if column == "memory_bytes":
            costs_bytes = np.array([stage.replica_memory_bytes for stage in self.stages], float)
            return (self.rows["ready"] + self.rows["starting"]) * costs_bytes  # type: ignore[no-any-return]
        return self.rows[column]

    @cached_property
    def trace(self) -> pd.DataFrame:
        """A row per time and stage, as things stand at the end of that step.

        `proposed`, `final`, `limited_by` and `breach` hold the latest decision; `decided` marks the
        steps in which one was made. `waiting` also counts records that a full queue keeps out.
        `feed_forward_replicas`, `p_replicas`, `i_replicas` and `d_replicas` are that decision's terms,
        and `usable_memory_bytes` is the memory limit less the buffer that the policy leaves free.
        """
        stage = np.tile(np.arange(len(self.stages)), len(self.load))
        whole = ("ready", "starting", "proposed", "final", "memory_bytes")
        return pd.DataFrame(
            {
                "time": self.load.index.repeat(len(self.stages)),
                "stage": pd.Categorical.from_codes(stage, pd.Index([stage.name for stage in self.stages])),
                **{name: self.by_stage(name).flatten() for name in ("arrivals", "queue_depth")},
                **{name: as_counts(self.by_stage(name)).ravel() for name in whole},
                **{name: limit_names(self.rows[name].ravel()) for name in ("limited_by", "breach")},
                "decided": self.rows["decided"].astype(bool).ravel(),
                "processing": self.rows["processing"].astype(np.int64).ravel(),
                "waiting": self.rows["waiting"].flatten(),
                **{name: self.rows[name].flatten() for name in (*TERMS, "usable_memory_bytes")},
            },
            copy=False,
        )

    def __repr__(self) -> str:
        totals = self.totals
        idle_share = totals.idle_replica_hours / (totals.replica_hours or 1)
        if math.isinf(totals.mean_wait_seconds):
            parts = ["some records are never served"]
        else:
            parts = [
                f"p95 wait {human.duration(totals.p95_wait_seconds)}",
                f"{human.number(totals.replica_hours)} replica-hours",
                f"{human.percent(round(idle_share, 2))} idle",
            ]
        for limit, count in totals.breaches_by_limit().items():
            parts.append(f"{human.plural(count, 'decision')} over the {_LIMIT_WORDS[limit]} limit")
        return f"{type(self.policy).__name__}: {', '.join(parts)}"


def simulate(
    load: "pd.Series[float]", stages: Stage | Iterable[Stage], policy: Policy, limits: Limits | None = None
) -> Simulation:
    """Run a load through a chain of stages under a policy. The result has `.trace` and `.summary`."""
    workload = Workload(load, stages, limits)
    if (size := workload.rows * len(workload.stages)) > MOST_TRACE_ROWS:
        enough_seconds = math.ceil(workload.seconds / (MOST_TRACE_ROWS // len(workload.stages)))
        raise InputError(
            f"the trace would have {size:,} rows, over the limit of {MOST_TRACE_ROWS:,}; "
            f"use a larger step_seconds ({enough_seconds:,} or more), or compare(), which keeps no trace"
        )
    rows = np.zeros((workload.rows, len(workload.stages)), TRACE_ROW)
    rows["limited_by"] = rows["breach"] = NO_LIMIT
    totals, _, reversals = workload.outcome(_checked(policy, workload), rows)
    by_name = {stage.name: count for stage, count in zip(workload.stages, reversals, strict=True)}
    return Simulation(
        load.copy(deep=False),
        workload.stages,
        policy,
        limits or Limits(),
        workload.setting,
        totals,
        rows,
        by_name,
    )


def compare(
    load: "pd.Series[float]",
    stages: Stage | Iterable[Stage],
    policies: Iterable[Policy] | Mapping[str, Policy],
    limits: Limits | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """A summary row per policy, in order. Give a dict to name the rows."""
    workload = Workload(load, stages, limits)
    listed = policies.values() if isinstance(policies, Mapping) else policies
    checked = [
        _checked(policy, workload) for policy in (listed if isinstance(listed, Iterable) else [listed])
    ]
    with Work("Comparing", len(checked), executor) as work:
        summaries = list(work.map(workload.run, checked))
    names = list(policies) if isinstance(policies, Mapping) else [repr(policy) for policy in checked]
    return workload.table(names, summaries)


def _checked(given: object, workload: Workload) -> Policy:
    policy = as_policy(given)
    workload.check_minimums(type(policy))
    return workload.prepare(policy)
