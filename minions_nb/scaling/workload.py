"""A load and a pipeline, checked and laid out once, ready to run under any number of policies."""

import math
from collections.abc import Iterable
from operator import mul, truediv
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human, portable
from ..basics.arrays import Floats
from ..basics.errors import InputError, listed
from ..basics.running import copied
from ..basics.schedules import WEEK_SECONDS
from ..read.steps import LONG_GAP_SECONDS, MOST_STEPS, longest_silence_seconds, unpack
from .backlogs import Remainder, is_starved, keeps_growing
from .engine import compiled_run
from .flows import COHORT, FLOW, TRACE_ROW
from .layout import ceilings, lay_out, opening_replicas
from .limiter import check_minimums, compiled_settle, excess, pipeline_record
from .pipeline import CORES, LIMITS, MAX_REPLICAS, MEMORY, Limits, Stage, as_stages
from .policies.base import Policy

LONGEST_STEP_SECONDS = 5  # a longer step is cut up, or it would hide ticks and start-up
OPENING_SECONDS = 60  # autoscalers start with what this much of the load needs
# After the load, a backlog is simulated for as long again, and then arithmetic does the rest.
_CLEARING_STEPS = 100_000  # at least
_SCHEDULED_CLEARING_SECONDS = 4 * WEEK_SECONDS  # more, where Macs come and go
_MOST_SLOW_STEPS = 5_000_000
WAIT_SAMPLES = 4096
MOST_RECORDS = 1e13
_NO_TRACE = np.zeros((0, 0), TRACE_ROW)
_Columns = dict[str, tuple[float, ...]]
_GOLDEN_RATIO = 0.6180339887498949


class Summary(NamedTuple):
    """The totals of one run, over all stages.

    Hours and waits run until the last record is served. The other totals stop when the load ends.

    Attributes:
        replica_hours: The time of all replicas, from being ordered until they stop or all is served.
        idle_replica_hours: The part of that with no record in hand. Starting counts as idle.
        mean_wait_seconds: A record's time queued or blocked, until it is served. Infinite if it never is.
        p95_wait_seconds: The 95th percentile of that, over records spread evenly through the load.
        max_queue_depth: The longest that any stage's queue got, without work in progress.
        scale_events: Decisions that changed a stage's replicas.
        reversals: Those that went the other way from the stage's last change.
        limit_breaches: Ticks at which the decision exceeded a limit.
        records_in: Records that arrived. It is exactly `records_out` plus `records_left`.
        records_out: Records that left the last stage.
        records_left: Records still queued or in progress when the load ends.
        least_replica_hours: What the work itself takes, with no replica ever idle.
        reversals_per_hour: The reversals of the stage that has the most, for each hour of the load.
        backlog_grows: 1 if the waits were still growing when the load ended, and otherwise 0.
        replica_breaches: Ticks at which the decision exceeded `max_replicas`, whatever else it exceeded.
        core_breaches: The same for `cores`.
        memory_breaches: The same for `memory_bytes`.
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
    least_replica_hours: float
    reversals_per_hour: float
    backlog_grows: int
    replica_breaches: int
    core_breaches: int
    memory_breaches: int

    def breaches_by_limit(self) -> dict[int, int]:
        """For the code of each limit that was exceeded, how many decisions did so."""
        counts = {
            MAX_REPLICAS: self.replica_breaches,
            CORES: self.core_breaches,
            MEMORY: self.memory_breaches,
        }
        return {limit: count for limit, count in counts.items() if count}


class Outcome(NamedTuple):
    """One run: its totals, the waits of evenly spread records, and each stage's reversals."""

    summary: Summary
    waits_seconds: Floats
    reversals_per_hour: list[float]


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
                f"load: needs {self.rows * parts:,} steps, over the limit of {MOST_STEPS:,}; "
                "simulate a shorter part of it (in a notebook, give a load_file that covers "
                f"{human.duration(MOST_STEPS * self.step_seconds)} or less)"
            )
        if (total := records.sum() * scale) > MOST_RECORDS:
            raise InputError(
                f"load: holds {total:.3g} records, over the limit of {MOST_RECORDS:.0e}; check the values= "
                "and column= that it was read with (in a notebook, load_options)"
            )
        # Adding this and taking it away rounds an amount to a unit in which the whole load sums exactly.
        self._rounder = 1.5 * 2.0 ** max(20, math.ceil(math.log2(total + 1)) + 2)
        so_far = np.r_[0, np.cumsum(records) * scale]
        if parts > 1:
            so_far = portable.interpolate(
                np.arange(self.rows * parts + 1) / parts, np.arange(self.rows + 1), so_far
            )
        delayed = np.r_[np.zeros(int(delay_seconds // self.step_seconds)), so_far]
        so_far = delayed + self._rounder - self._rounder
        self.records, self.total = np.diff(so_far), float(so_far[-1])
        self._ranks = _sampled_ranks(self.total)
        self._pipeline = pipeline_record(limits)
        self._lay_out(so_far, opening=cast("pd.Series[float]", load).index[0])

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

    def _lay_out(self, so_far: Floats, opening: object) -> None:
        """`so_far` is the records that have arrived before each step, and `opening` the load's first time."""
        steps = len(self.records)
        self.seconds = steps * self.step_seconds
        self._most_steps = steps + max(steps, _CLEARING_STEPS) + self._slow_steps()
        self._stages, self._flows = lay_out(self.stages, self.step_seconds, self._most_steps, self._rounder)
        self._ceilings = ceilings(self.stages, opening, self.step_seconds, self._most_steps)
        # One replica's time on each of the load's records, by stage.
        self._work_seconds = self._flows["pieces"] / self._stages["records_per_second"]
        self._least_hours = self.total * float(self._work_seconds.sum()) / 3600
        opening_steps = min(steps, math.ceil(OPENING_SECONDS / self.step_seconds))
        opening_per_second = so_far[opening_steps] / (opening_steps * self.step_seconds)
        self._opening_needs = (opening_per_second * self._work_seconds).tolist()
        self._eighths = np.searchsorted(self._ranks, so_far[np.arange(9) * steps // 8]).tolist()
        arrival_steps = np.searchsorted(so_far, self._ranks[:-1], "right") - 1
        self._arrivals_seconds = arrival_steps.astype(np.float64) * self.step_seconds

    def _slow_steps(self) -> int:
        """The steps that it can take until every stage has settled to a steady pace."""
        seconds = sum(
            stage.download_seconds * stage.max_replicas + stage.startup_seconds + 1 / stage.records_per_second
            for stage in self.stages
        )
        if any(stage.presence for stage in self.stages):
            seconds += _SCHEDULED_CLEARING_SECONDS
        return int(min(_MOST_SLOW_STEPS, seconds / self.step_seconds))

    def _cost(self, replicas: Floats) -> tuple[int, int]:
        """So many replicas of each stage, as a total and as bytes of memory."""
        return math.ceil(replicas.sum()), math.ceil(replicas @ self._stages["replica_memory_bytes"])

    def check_minimums(self, policy_class: type[Policy]) -> None:
        check_minimums(policy_class, *self._cost(self._stages["min_replicas"]), self.limits)

    def obstacle(self) -> str | None:
        """Why no policy can hold, where the stages, the limits and the mean load alone show it."""
        if too_much := excess(*self._cost(self._stages["min_replicas"]), self.limits):
            return f"The stages' min_replicas need {too_much}."
        needs = self.total / self.seconds * self._work_seconds
        allowed = self._mean_replicas(self._stages["max_replicas"])
        for stage, need, most in zip(self.stages, needs, allowed, strict=True):
            if need > most:
                return (
                    f"On average the load needs {human.number(need)} replicas of {stage.name}, "
                    f"which can have {human.number(most)}."
                )
        if too_much := excess(*self._cost(needs), self.limits):
            return f"On average the replicas that the load needs come to {too_much}."
        return None

    def prepare(self, policy: Policy) -> Policy:
        """Check the policy's tick, and compile it here, where a wait for that can be shown."""
        if policy.tick_seconds < self.step_seconds:
            raise InputError(
                f"tick_seconds: {policy.tick_seconds} is shorter than the step of {self.step_seconds:g} s; "
                "give a longer tick, or a load with a smaller step_seconds"
            )
        policy.compiled()
        compiled_settle()
        compiled_run()
        return policy

    def table(self, names: Iterable[str], summaries: Iterable[Summary]) -> pd.DataFrame:
        """A row for each named run, with the assumptions that a chart of it prints."""
        table = pd.DataFrame(list(summaries), pd.Index(list(names), name="policy"), list(Summary._fields))
        table.attrs["setting"] = self.setting
        return table

    def run(self, policy: Policy) -> Summary:
        return self.outcome(policy).summary

    def outcome(self, policy: Policy, trace: NDArray[np.void] = _NO_TRACE) -> Outcome:
        count = len(self.stages)
        stages, flows, pipeline = copied(self._stages), copied(self._flows), copied(self._pipeline)
        pipeline["own_limits"] = policy.own_limits
        for name, values in policy.stage_settings(count).items():
            stages[name] = values
        opening = opening_replicas(self.stages, self._opening_needs, policy, self.limits)
        flows["ready"], flows["opening_busy"], flows["cached"] = zip(*opening, strict=True)
        ticks = self._most_steps * self.step_seconds / policy.tick_seconds
        # A tick orders at most two cohorts, and each holds at least one replica.
        most_cohorts = 2 + int(min(2 * ticks, max(stage.max_replicas for stage in self.stages)))
        waits, at_end = np.zeros(len(self._ranks) - 1), np.empty(count, FLOW)
        by_limit = np.zeros(len(LIMITS))
        just_finished, breaches, served = compiled_run()(
            policy.compiled(),
            compiled_settle(),
            policy.settings(count),
            stages,
            pipeline,
            np.zeros((count, policy.state_size())),
            flows,
            at_end,
            np.empty((count, most_cohorts), COHORT),
            trace,
            self._ceilings,
            self.records,
            self._ranks,
            waits,
            by_limit,
            self.step_seconds,
            float(policy.tick_seconds),
            self._rounder,
            self._most_steps,
        )
        waits *= self.step_seconds
        if not served:
            waits += self._finish_by_arithmetic(flows)
        return self._totals(_columns(flows), _columns(at_end), waits, just_finished, breaches, by_limit)

    def _mean_replicas(self, most: Iterable[float]) -> list[float]:
        """What so many replicas come to over a week, where Macs come and go."""
        pairs = zip(self.stages, most, strict=True)
        return [stage.presence.mean_replicas(count) if stage.presence else count for stage, count in pairs]

    def _finish_by_arithmetic(self, flows: NDArray[np.void]) -> Floats:
        """Add the rest of a vast backlog to the totals, with the replicas as they are. Returns its waits."""
        scheduled = [stage.presence is not None for stage in self.stages]
        standing = np.where(scheduled, flows["most_replicas"], flows["ready"] + flows["starting"])
        replicas = np.array(self._mean_replicas(standing))
        started = flows["arrived"] - flows["waiting"]
        rest = Remainder(self.total, started, replicas / self._work_seconds)
        flows["alive"][replicas > 0] += replicas[replicas > 0] * rest.seconds / self.step_seconds
        flows["waited"][-1] += rest.waited_seconds / self.step_seconds
        if math.isfinite(rest.seconds):
            busy_steps = (self.total - started) * self._work_seconds / self.step_seconds
            flows["worked"] += busy_steps * flows["per_replica"]
        return rest.waits_seconds(self._ranks[:-1])

    def _totals(
        self,
        served: _Columns,
        at_end: _Columns,
        waits: Floats,
        just_finished: float,
        breaches: int,
        by_limit: Floats,
    ) -> Outcome:
        """From the flows when the last record is served, and when the load ends."""
        waiting, working = at_end["waiting"], at_end["working"]
        step_hours = self.step_seconds / 3600
        alive_steps = sum(served["alive"])
        busy_steps = sum(map(truediv, served["worked"], served["per_replica"]))
        waited_seconds = sum(served["waited"]) * self.step_seconds
        longest = map(mul, at_end["most_waiting"], at_end["pieces"])
        reversals_per_hour = [count * 3600 / self.seconds for count in at_end["reversals"]]
        summary = Summary(
            replica_hours=alive_steps * step_hours,
            idle_replica_hours=max(0.0, alive_steps - busy_steps) * step_hours,
            mean_wait_seconds=waited_seconds / self.total if self.total else 0.0,
            p95_wait_seconds=p95(waits),
            max_queue_depth=max(map(min, longest, self._stages["queue_limit"].tolist())),
            scale_events=int(sum(at_end["events"])),
            reversals=int(sum(at_end["reversals"])),
            limit_breaches=breaches,
            records_in=self.total,
            records_out=at_end["arrived"][-1] - waiting[-1] - working[-1] + just_finished,
            records_left=sum(waiting) + sum(working) - just_finished,
            least_replica_hours=self._least_hours,
            reversals_per_hour=max(reversals_per_hour),
            backlog_grows=int(self._backlog_grows(served, at_end, waits)),
            replica_breaches=int(by_limit[MAX_REPLICAS]),
            core_breaches=int(by_limit[CORES]),
            memory_breaches=int(by_limit[MEMORY]),
        )
        return Outcome(summary, waits, reversals_per_hour)

    def _backlog_grows(self, served: _Columns, at_end: _Columns, waits: Floats) -> bool:
        most_replicas = list(served["most_replicas"])
        if any(at_end["shared_cuts"]) and any(at_end["waiting"]):
            if is_starved(self._arrivals_seconds, waits, self.total, self.seconds):
                return True
            for i, stage in enumerate(self.stages):
                if not stage.presence:  # what the others free after the load is no capacity for it
                    most_replicas[i] = at_end["most_replicas"][i]
        capacity = min(map(truediv, self._mean_replicas(most_replicas), self._work_seconds))
        return keeps_growing(waits, self._eighths, self.total, self.seconds, capacity)


def _columns(flows: NDArray[np.void]) -> _Columns:
    """Plain tuples by field: on a few stages, they sum far faster than arrays do."""
    return dict(zip(FLOW.names or (), zip(*flows.tolist(), strict=True), strict=True))


def _sampled_ranks(total: float) -> Floats:
    """The positions in the load of the records whose waits are followed, and then infinity."""
    # One record from each equal share of the load; the golden ratio keeps them off any beat in it.
    samples = min(math.ceil(total), WAIT_SAMPLES)
    within = (0.5 + np.arange(samples) * _GOLDEN_RATIO) % 1
    return np.append((np.arange(samples) + within) * (total / max(samples, 1)), np.inf)


def p95(waits_seconds: Floats) -> float:
    rank = math.ceil(0.95 * len(waits_seconds)) - 1
    return float(np.partition(waits_seconds, rank)[rank]) if len(waits_seconds) else 0.0
