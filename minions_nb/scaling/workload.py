"""A load and a pipeline, checked and laid out once, ready to run under any number of policies."""

import math
from collections.abc import Iterable
from operator import truediv
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..basics import human
from ..basics.errors import InputError, listed
from ..basics.running import copied
from ..read.steps import LONG_GAP_SECONDS, MOST_STEPS, longest_silence_seconds, unpack
from .engine import compiled_run
from .flows import COHORT, FLOW, TRACE_ROW
from .limiter import check_minimums, compiled_settle, pipeline_record
from .pipeline import Limits, Stage, as_stages
from .policies.base import Policy, as_policy
from .policies.readings import Floats, blank_stages

LONGEST_STEP_SECONDS = 5  # a longer step is cut up, or it would hide ticks and start-up
WAIT_SAMPLES = 4096
MOST_RECORDS = 1e13
_NO_TRACE = np.zeros((0, 0), TRACE_ROW)
_GOLDEN_RATIO = 0.6180339887498949


class Summary(NamedTuple):
    """The totals of one run, over all stages.

    Attributes:
        replica_hours: The time of all replicas, from being ordered until they stop.
        idle_replica_hours: The part of that with no record in hand. Starting counts as idle.
        mean_wait_seconds: A record's time queued or blocked. One still queued counts its wait so far.
        p95_wait_seconds: The 95th percentile of that, over records spread evenly through the load.
        max_queue_depth: The longest that any stage's queue got, without work in progress.
        scale_events: Decisions that changed a stage's replicas.
        reversals: Those that went the other way from the stage's last change.
        limit_breaches: Ticks at which the decision exceeded a limit.
        records_in: Records that arrived. It is exactly `records_out` plus `records_left`.
        records_out: Records that left the last stage.
        records_left: Records still queued or in progress when the load ends.
    """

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
    """A load on the simulator's steps, and its stages as records that each run copies.

    `scale` multiplies the load and `delay_seconds` shifts it against the ticks: `tune` stresses with both.
    """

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
        # Adding this and taking it away rounds an amount to a unit in which the whole load sums exactly.
        self._rounder = 1.5 * 2.0 ** max(20, math.ceil(math.log2(total + 1)) + 2)
        so_far = np.r_[0, np.cumsum(records) * scale]
        if parts > 1:
            so_far = np.interp(np.arange(self.rows * parts + 1) / parts, np.arange(self.rows + 1), so_far)
        delayed = np.r_[np.zeros(int(delay_seconds // self.step_seconds)), so_far]
        so_far = delayed + self._rounder - self._rounder
        self.records, self.total = np.diff(so_far), float(so_far[-1])
        self._ranks = _sampled_ranks(self.total)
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
        kind = "Simulation on synthetic load" if self._synthetic else "Simulation"
        setting = f"{kind}. {listed(each, 3, '; ')}."
        # Read from the records, so that it holds for a load that was sliced, scaled or saved.
        silence_seconds = 0 if self._synthetic else longest_silence_seconds(self.records, self.step_seconds)
        if silence_seconds > LONG_GAP_SECONDS:
            setting += f" A gap of {human.duration(silence_seconds)} with no records counts as quiet."
        return setting

    def _lay_out(self) -> tuple[NDArray[np.void], NDArray[np.void]]:
        stages, flows = blank_stages(len(self.stages)), np.zeros(len(self.stages), FLOW)
        for name in (
            "records_per_second",
            "min_replicas",
            "max_replicas",
            "replica_memory_bytes",
            "startup_seconds",
        ):
            stages[name] = [getattr(stage, name) for stage in self.stages]
        limits = [np.inf if stage.queue_limit is None else stage.queue_limit for stage in self.stages]
        stages["queue_limit"] = flows["queue_limit"] = limits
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
        policy.compiled()
        compiled_settle()
        compiled_run()
        return policy

    def run(self, policy: Policy, trace: NDArray[np.void] = _NO_TRACE) -> Summary:
        return self.run_with_waits(policy, trace)[0]

    def run_with_waits(self, policy: Policy, trace: NDArray[np.void] = _NO_TRACE) -> tuple[Summary, Floats]:
        """The summary, and the waits in seconds of records spread evenly through the load."""
        count = len(self.stages)
        stages, flows, pipeline = copied(self._stages), copied(self._flows), copied(self._pipeline)
        pipeline["own_limits"] = policy.own_limits
        for name, values in policy.stage_settings(count).items():
            stages[name] = values
        flows["ready"], flows["cached"] = zip(
            *map(_standing, self.stages, policy.standing_replicas(count)), strict=True
        )
        ticks = len(self.records) * self.step_seconds / policy.tick_seconds
        # A tick orders at most two cohorts, and each holds at least one replica.
        most_cohorts = 2 + int(min(2 * ticks, max(stage.max_replicas for stage in self.stages)))
        waits = np.zeros(len(self._ranks) - 1)
        just_finished, breaches = compiled_run()(
            policy.compiled(),
            compiled_settle(),
            policy.settings(count),
            stages,
            pipeline,
            np.zeros((count, policy.state_size())),
            flows,
            np.empty((count, most_cohorts), COHORT),
            trace,
            self.records,
            self._ranks,
            waits,
            self.step_seconds,
            float(policy.tick_seconds),
            self._rounder,
        )
        waits *= self.step_seconds
        return self._summary(flows, waits, just_finished, int(breaches)), waits

    def _summary(
        self, flows: NDArray[np.void], waits: Floats, just_finished: float, breaches: int
    ) -> Summary:
        # Plain tuples by field: on a few stages, they sum far faster than arrays do.
        by_stage = dict(zip(FLOW.names or (), zip(*flows.tolist(), strict=True), strict=True))
        waiting, working = by_stage["waiting"], by_stage["working"]
        step_hours = self.step_seconds / 3600
        alive_steps = sum(by_stage["alive"])
        busy_steps = sum(map(truediv, by_stage["worked"], by_stage["per_replica"]))
        waited_seconds = sum(by_stage["waited"]) * self.step_seconds
        return Summary(
            replica_hours=alive_steps * step_hours,
            idle_replica_hours=max(0.0, alive_steps - busy_steps) * step_hours,
            mean_wait_seconds=waited_seconds / self.total if self.total else 0.0,
            p95_wait_seconds=p95(waits),
            max_queue_depth=max(map(min, by_stage["most_waiting"], by_stage["queue_limit"])),
            scale_events=int(sum(by_stage["events"])),
            reversals=int(sum(by_stage["reversals"])),
            limit_breaches=breaches,
            records_in=self.total,
            records_out=by_stage["arrived"][-1] - waiting[-1] - working[-1] + just_finished,
            records_left=sum(waiting) + sum(working) - just_finished,
        )


def _sampled_ranks(total: float) -> Floats:
    """The positions in the load of the records whose waits are followed, and then infinity."""
    # One record from each equal share of the load; the golden ratio keeps them off any beat in it.
    samples = min(math.ceil(total), WAIT_SAMPLES)
    within = (0.5 + np.arange(samples) * _GOLDEN_RATIO) % 1
    return np.append((np.arange(samples) + within) * (total / max(samples, 1)), np.inf)


def p95(waits_seconds: Floats) -> float:
    rank = math.ceil(0.95 * len(waits_seconds)) - 1
    return float(np.partition(waits_seconds, rank)[rank]) if len(waits_seconds) else 0.0


def _standing(stage: Stage, replicas: int) -> tuple[float, float]:
    """The replicas that are ready at the start, and how many Macs have the model."""
    cached = stage.cached_replicas if stage.download_seconds else math.inf
    if stage.initial_replicas is not None:
        return stage.initial_replicas, max(cached, stage.initial_replicas)
    return min(max(replicas, stage.min_replicas), stage.max_replicas, cached), cached
