"""The autoscaler of nv-ingest 25.6.2, decision for decision. Its faults are kept: this predicts it."""

from typing import Any

import numpy as np

from ...basics import units
from ...basics.arrays import Floats
from ...basics.errors import InputError
from ...basics.fields import Field
from ...basics.running import inlined, seldom
from ..pipeline import CORES, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX, Stage
from .base import Policy, tick_field
from .readings import Pipeline, PipelineReading, StageReading, Stages
from .settings import Settings, by_name, in_order

_MB = 2.0**20
_SHIPPED_COST_MB = 100.0  # what nv-ingest's pipeline tells the controller that any replica takes
# Columns of the state. The window of memory samples runs from _SAMPLES to the end, newest last.
_INTEGRAL, _IDLE_TICKS, _COST_MB, _FLOOR, _MEAN_MB, _REPEATS, _SAMPLE_COUNT, _SAMPLES = range(8)


@seldom
def _window_mean(row: Floats, sample_mb: float) -> float:
    """Add a sample to a stage's window, and give the mean of those that it holds."""
    for i in range(_SAMPLES, len(row) - 1):
        row[i] = row[i + 1]
    row[-1] = sample_mb
    row[_SAMPLE_COUNT] = min(row[_SAMPLE_COUNT] + 1, len(row) - _SAMPLES)
    count = int(row[_SAMPLE_COUNT])
    return float(row[len(row) - count :].sum()) / count


@inlined
def _cost_mb(stage: StageReading, state: Floats, i: int) -> float:
    """The mean of the latest readings per replica, and no less than the configured cost."""
    static = 5000.0 if np.isnan(stage.replica_memory_bytes) else max(stage.replica_memory_bytes / _MB, 1.0)
    measured = not np.isnan(stage.stage_memory_bytes)
    sample = stage.stage_memory_bytes / _MB / max(stage.replicas, 1.0) if measured else static
    state[i, _REPEATS] = state[i, _REPEATS] + 1 if sample == state[i, -1] else 0
    if state[i, _REPEATS] <= state.shape[1] - _SAMPLES:  # after that, the window is all this one reading
        state[i, _MEAN_MB] = _window_mean(state[i], sample)
    return max(float(state[i, _MEAN_MB]), static)


@inlined
def _propose(settings: Settings, stages: Stages, state: Floats) -> None:
    """nv-ingest's PID controller: what each stage asks for."""
    for i, stage in enumerate(stages):
        state[i, _COST_MB] = _cost_mb(stage, state, i) if stage.stage_costs == 1 else _SHIPPED_COST_MB
        idle = stage.queue_depth == 0 and stage.processing == 0
        idle_ticks = state[i, _IDLE_TICKS] = state[i, _IDLE_TICKS] + 1 if idle else 0
        target = stage.target_queue_depth
        if np.isnan(target):
            target = settings.target_queue_depth
        error = (stage.queue_depth - target) - min(8.0, settings.penalty_factor * idle_ticks**2)
        room = stage.max_replicas - stage.replicas if error > 0 else stage.replicas - stage.min_replicas
        if room > 0:
            state[i, _INTEGRAL] += error
        proportional, integral = settings.kp * error, settings.ki * state[i, _INTEGRAL]
        boost = settings.error_boost_factor if error > 0 else 1.0
        stage.proposed = stage.replicas + np.rint((proportional + integral) * boost)
        stage.p_replicas, stage.i_replicas = proportional * boost, integral * boost
        stage.feed_forward_replicas = stage.d_replicas = 0.0


@inlined
def _cut(stage: StageReading, replicas: float, limit: int) -> None:
    if replicas < stage.final:
        stage.final, stage.limited_by = replicas, limit


@inlined
def _constrain(stages: Stages, pipeline: PipelineReading, state: Floats) -> None:
    """nv-ingest's constraint manager: scale back what the stages ask for above their floors."""
    used_mb, limit_mb = pipeline.total_memory_bytes / _MB, pipeline.memory_bytes / _MB
    cap = min(pipeline.max_replicas, pipeline.cores)
    cap_name = MAX_REPLICAS if pipeline.max_replicas <= pipeline.cores else CORES
    floors = asked = asked_mb = 0.0
    for i, stage in enumerate(stages):
        floor = max(1.0, stage.min_replicas) if pipeline.in_flight > 0 else stage.min_replicas
        state[i, _FLOOR] = floor
        stage.final, stage.limited_by = stage.proposed, NO_LIMIT
        if used_mb > limit_mb and stage.final > 1:
            _cut(stage, max(floor, stage.final - max(1.0, stage.final // 4)), MEMORY)
        floors += floor
        asked += max(0.0, stage.final - floor)
        asked_mb += max(0.0, stage.final - floor) * state[i, _COST_MB]

    share, limit = 1.0, NO_LIMIT
    if asked > 0 and floors + asked > cap:
        share, limit = (cap - floors) / asked, cap_name
    if asked > 0 and used_mb + asked_mb > limit_mb and max(0.0, limit_mb - used_mb) / asked_mb < share:
        share, limit = max(0.0, limit_mb - used_mb) / asked_mb, MEMORY
    waking = False
    for i, stage in enumerate(stages):
        floor = state[i, _FLOOR]
        if floors >= cap:
            _cut(stage, stage.replicas, cap_name)
        elif 0.001 < share < 1 and stage.final > floor:  # with no room at all, it cuts nothing
            _cut(stage, floor + np.floor((stage.final - floor) * share), limit)
        stage.final = max(stage.final, floor)
        _cut(stage, stage.max_replicas, STAGE_MAX)
        waking |= stage.replicas == 0 and stage.final > 0
    for stage in stages:
        if waking and stage.replicas == 0 and stage.final == 0:
            stage.final = min(max(1.0, stage.min_replicas), stage.max_replicas)
        if stage.final >= stage.proposed:
            stage.limited_by = NO_LIMIT


def _true_or_false(value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"expected True or False, not {value!r}")
    return bool(value)


class NvIngestPID(Policy):
    """The published controller and its constraint manager, with the defaults that it ships with.

    Each tick adds `kp x e + ki x sum(e)` replicas, where e is the queue depth over its target.
    As shipped, it takes every replica to cost 100 MiB. `stage_costs=True` is the bare controller, told
    each stage's configured and measured memory.
    """

    kp = Field[float]("kp", units.NUMBER, default=0.1, span=(0.0005, 0.5))
    ki = Field[float]("ki", units.NUMBER, default=0.001, span=(1e-7, 0.02))
    target_queue_depth = Field[int]("Target queue depth", units.COUNT, default=0, span=(0.5, 4000))
    window_size = Field[int]("Memory window", units.COUNT, default=10, positive=True, most=10_000)
    penalty_factor = Field[float]("Idle penalty", units.NUMBER, default=0.1, span=(0.001, 10))
    error_boost_factor = Field[float]("Scale-up boost", units.NUMBER, default=1.5, span=(0.1, 10))
    tick_seconds = tick_field(30)
    stage_costs = Field[bool]("Knows each stage's memory", None, default=False, convert=_true_or_false)

    own_limits = True
    on_stages = ("stage_costs",)

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        _propose(_by_name(settings), stages, state)
        _constrain(stages, pipeline[0], state)

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        # Its gains are per record, so the useful ones shrink as replicas get faster.
        low, high = super().search_span(field, stages)
        rate = min(stage.records_per_second for stage in stages)
        scale = {"kp": 1 / rate, "ki": 1 / rate, "target_queue_depth": rate}.get(field.name, 1)
        return low * scale, high * scale

    def state_size(self) -> int:
        return _SAMPLES + self.window_size

    def exported(self) -> dict[str, float]:
        names = [name for name in self.array_fields() if name != "tick_seconds"]
        return {f"pid_{name}": getattr(self, name) for name in names}

    @property
    def config(self) -> dict[str, float]:
        """These settings under the names of nv-ingest's `ScalingConfig`."""
        return self.exported()


_by_name = by_name(in_order(NvIngestPID.fields))
