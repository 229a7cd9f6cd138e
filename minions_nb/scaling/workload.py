"""A load and a pipeline, checked and laid out once, ready to run under any number of policies."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..basics import human
from ..basics.errors import InputError, listed
from ..read.steps import MOST_STEPS, unpack
from .engine import FLOW, GROUP, ROW, compiled_run
from .limiter import check_minimums, compiled_settle, pipeline_record
from .pipeline import NO_LIMIT, Limits, Stage, as_stages
from .policies.base import STAGE, Policy, as_policy

LONGEST_STEP_SECONDS = 5  # a longer step is cut up, or it would hide ticks and start-up
WAIT_SAMPLES = 4096
MOST_RECORDS = 1e13
_NO_TRACE = np.zeros((0, 0), ROW)


class Summary(NamedTuple):
    replica_hours: float
    idle_replica_hours: float
    mean_wait_seconds: float
    p95_wait_seconds: float
    max_queue_depth: float
    scale_events: int
    reversals: int
    limit_breaches: int
    records_in: float
    records_out: float
    records_left: float


class Workload:
    def __init__(
        self,
        load: object,
        stages: Stage | Iterable[Stage],
        limits: Limits | None,
        scale: float = 1,
        delay_seconds: float = 0,
    ) -> None:
        records, load_step_seconds = unpack(load)
        self.stages, self.limits = as_stages(stages), limits
        self.rows, self._synthetic = len(records), bool(getattr(load, "attrs", {}).get("synthetic"))
        parts = math.ceil(load_step_seconds / LONGEST_STEP_SECONDS)
        self.step_seconds = load_step_seconds / parts
        if self.rows * parts > MOST_STEPS:
            raise InputError(
                f"load: needs {self.rows * parts:,} steps, over the limit of {MOST_STEPS:,}; slice it"
            )
        if (total := records.sum() * scale) > MOST_RECORDS:
            raise InputError(f"load: holds {total:.3g} records, over the limit of {MOST_RECORDS:.0e}")
        self._rounder = 1.5 * 2.0 ** max(20, math.ceil(math.log2(total + 1)) + 2)
        so_far = np.r_[0, np.cumsum(records) * scale]
        if parts > 1:
            so_far = np.interp(np.arange(self.rows * parts + 1) / parts, np.arange(self.rows + 1), so_far)
        so_far = (
            np.r_[np.zeros(int(delay_seconds // self.step_seconds)), so_far] + self._rounder - self._rounder
        )
        self.records, self.total = np.diff(so_far), float(so_far[-1])
        # One record from each equal share of the load; the golden ratio keeps them off any beat in it.
        samples = min(math.ceil(self.total), WAIT_SAMPLES)
        within = (0.5 + np.arange(samples) * 0.6180339887498949) % 1
        self._ranks = np.r_[(np.arange(samples) + within) * (self.total / max(samples, 1)), np.inf]
        self._pipeline = pipeline_record(limits)
        self._stages, self._flows = self._lay_out()

    @property
    def setting(self) -> str:
        """The assumptions in words, for a chart's footer."""
        each = (
            f"{stage.name} {human.rate(stage.records_per_second)} a replica, "
            f"start-up {human.duration(stage.startup_seconds)}"
            for stage in self.stages
        )
        return f"Simulation{' on synthetic load' * self._synthetic}. {listed(each, 3, '; ')}."

    def _lay_out(self) -> tuple[NDArray[np.void], NDArray[np.void]]:
        stages, flows = np.zeros(len(self.stages), STAGE), np.zeros(len(self.stages), FLOW)
        for name in (
            "records_per_second",
            "min_replicas",
            "max_replicas",
            "replica_memory_bytes",
            "startup_seconds",
        ):
            stages[name] = [getattr(stage, name) for stage in self.stages]
        stages["target_queue_depth"] = stages["stage_memory_bytes"] = np.nan
        stages["limited_by"] = NO_LIMIT
        limits = [np.inf if stage.queue_limit is None else stage.queue_limit for stage in self.stages]
        stages["queue_limit"] = flows["limit"] = limits
        per_step = stages["records_per_second"] * self.step_seconds
        # A replica takes several records in a step, or holds one for several steps.
        flows["per_replica"] = np.maximum(per_step, 1)
        steps = np.clip(np.round(1 / per_step, 12), 1, len(self.records) + 1)
        flows["late_share"], flows["delay"] = np.modf(steps)
        flows["download_seconds"] = [stage.download_seconds for stage in self.stages]
        return stages, flows

    def prepare(self, policy: object) -> Policy:
        """Check the policy and compile it here, where a wait for that can be shown."""
        policy = as_policy(policy)
        least = [stage.min_replicas for stage in self.stages]
        least_bytes = sum(stage.min_replicas * stage.replica_memory_bytes for stage in self.stages)
        check_minimums(policy, sum(least), least_bytes, self.limits)
        if policy.tick_seconds < self.step_seconds:
            raise InputError(
                f"tick_seconds: {policy.tick_seconds} is shorter than the step of {self.step_seconds:g} s"
            )
        policy.compiled(), compiled_settle(), compiled_run()
        return policy

    def run(self, policy: Policy, trace: NDArray[np.void] = _NO_TRACE) -> Summary:
        return self.run_with_waits(policy, trace)[0]

    def run_with_waits(
        self, policy: Policy, trace: NDArray[np.void] = _NO_TRACE
    ) -> tuple[Summary, NDArray[Any]]:
        """The summary, and the waits in seconds of records spread evenly through the load."""
        count = len(self.stages)
        # Copied as bytes: NumPy copies a structured array a field at a time.
        stages, flows, pipeline = (
            a.view(np.uint8).copy().view(a.dtype) for a in (self._stages, self._flows, self._pipeline)
        )
        pipeline["own_limits"] = policy.own_limits
        flows["ready"], flows["cached"] = zip(
            *map(_standing, self.stages, policy.standing_replicas(count)), strict=True
        )
        ticks = len(self.records) * self.step_seconds / policy.tick_seconds
        groups = np.empty(
            (count, 2 + int(min(2 * ticks, max(stage.max_replicas for stage in self.stages)))), GROUP
        )
        waits = np.zeros(len(self._ranks) - 1)
        just_finished, breaches = compiled_run()(
            policy.compiled(),
            compiled_settle(),
            policy.settings(count),
            stages,
            pipeline,
            np.zeros((count, policy.state_size())),
            flows,
            groups,
            trace,
            self.records,
            self._ranks,
            waits,
            self.step_seconds,
            float(policy.tick_seconds),
            self._rounder,
        )
        waits *= self.step_seconds
        f = dict(zip(FLOW.names or (), zip(*flows.tolist(), strict=True), strict=True))
        step_hours = self.step_seconds / 3600
        worked = sum(steps / each for steps, each in zip(f["worked"], f["per_replica"], strict=True))
        summary = Summary(
            replica_hours=sum(f["alive"]) * step_hours,
            idle_replica_hours=max(0.0, sum(f["alive"]) - worked) * step_hours,
            mean_wait_seconds=sum(f["waited"]) * self.step_seconds / self.total if self.total else 0.0,
            p95_wait_seconds=p95(waits),
            max_queue_depth=max(map(min, f["most_waiting"], f["limit"])),
            scale_events=int(sum(f["events"])),
            reversals=int(sum(f["reversals"])),
            limit_breaches=int(breaches),
            records_in=self.total,
            records_out=f["arrived"][-1] - f["waiting"][-1] - f["working"][-1] + just_finished,
            records_left=sum(f["waiting"]) + sum(f["working"]) - just_finished,
        )
        return summary, waits


def p95(waits_seconds: NDArray[Any]) -> float:
    rank = math.ceil(0.95 * len(waits_seconds)) - 1
    return float(np.partition(waits_seconds, rank)[rank]) if len(waits_seconds) else 0.0


def _standing(stage: Stage, replicas: int) -> tuple[float, float]:
    """The replicas that are ready at the start, and how many Macs have the model."""
    cached = stage.cached_replicas if stage.download_seconds else math.inf
    if stage.initial_replicas is not None:
        return stage.initial_replicas, max(cached, stage.initial_replicas)
    return min(max(replicas, stage.min_replicas), stage.max_replicas, cached), cached
