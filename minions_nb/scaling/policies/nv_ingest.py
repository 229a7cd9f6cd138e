"""The autoscaler of nv-ingest 25.6.2, decision for decision. Its faults are kept: this predicts it."""

from typing import Any

import numpy as np

from ...basics import units
from ...basics.fields import Field
from ...basics.running import inner
from ..pipeline import CORES, MAX_REPLICAS, MEMORY, NO_LIMIT, STAGE_MAX, Stage
from .base import Policy

_MB = 2.0**20
# Columns of the state.
_INTEGRAL, _IDLE_TICKS, _COST_MB, _FLOOR, _MEAN_MB, _REPEATS, _SAMPLE_COUNT, _SAMPLES = range(8)


@inner
def _block_sum(values: Any, start: int, count: int) -> Any:
    total, whole = 0.0, start + count - count % 8
    if count >= 8:
        a = b = c = d = e = f = g = h = 0.0
        for i in range(start, whole, 8):
            a, b, c, d = a + values[i], b + values[i + 1], c + values[i + 2], d + values[i + 3]
            e, f, g, h = e + values[i + 4], f + values[i + 5], g + values[i + 6], h + values[i + 7]
        total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(whole, start + count):
        total += values[i]
    return total


@inner
def _long_sum(values: Any, start: int, count: int) -> Any:
    """A sum in NumPy's pairwise order. The last bit of a mean decides some roundings."""
    todo, sums = [(start, count, 0)], [(0.0, -1)]
    while todo:
        start, count, depth = todo.pop()
        if count > 128:
            half = count // 2 - count // 2 % 8
            todo += [(start + half, count - half, depth + 1), (start, half, depth + 1)]
            continue
        total = _block_sum(values, start, count)
        while sums[-1][1] == depth:
            total, depth = sums.pop()[0] + total, depth - 1
        sums.append((total, depth))
    return sums[-1][0]


@inner
def _window_mean(row: Any, sample_mb: float) -> Any:
    for i in range(_SAMPLES, len(row) - 1):
        row[i] = row[i + 1]
    row[-1] = sample_mb
    row[_SAMPLE_COUNT] = min(row[_SAMPLE_COUNT] + 1, len(row) - _SAMPLES)
    count = int(row[_SAMPLE_COUNT])
    first = len(row) - count
    return (_block_sum(row, first, count) if count <= 128 else _long_sum(row, first, count)) / count


@inner
def _cost_mb(stage: Any, state: Any, i: int) -> Any:
    """The mean of the latest readings per replica, and no less than the configured cost."""
    static = 5000.0 if np.isnan(stage.replica_memory_bytes) else max(stage.replica_memory_bytes / _MB, 1.0)
    measured = not np.isnan(stage.stage_memory_bytes)
    sample = stage.stage_memory_bytes / _MB / max(stage.replicas, 1.0) if measured else static
    state[i, _REPEATS] = state[i, _REPEATS] + 1 if sample == state[i, -1] else 0
    if state[i, _REPEATS] <= state.shape[1] - _SAMPLES:  # after that, the window is all this one reading
        state[i, _MEAN_MB] = _window_mean(state[i], sample)
    return max(state[i, _MEAN_MB], static)


@inner
def _cut(stage: Any, replicas: float, limit: int) -> None:
    if replicas < stage.final:
        stage.final, stage.limited_by = replicas, limit


@inner
def _constrain(stages: Any, p: Any, state: Any) -> None:
    used_mb, limit_mb, cap = p.total_memory_bytes / _MB, p.memory_bytes / _MB, min(p.max_replicas, p.cores)
    cap_name = MAX_REPLICAS if p.max_replicas <= p.cores else CORES
    floors = asked = asked_mb = 0.0
    for i, stage in enumerate(stages):
        floor = state[i, _FLOOR] = max(1.0, stage.min_replicas) if p.in_flight > 0 else stage.min_replicas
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


class NvIngestPID(Policy):
    """The published controller and its constraint manager, with the defaults that it ships with.

    Each tick adds `kp x e + ki x sum(e)` replicas, where e is the queue depth over its target.
    """

    kp = Field[float]("kp", units.NUMBER, default=0.1, span=(0.0005, 0.5))
    ki = Field[float]("ki", units.NUMBER, default=0.001, span=(1e-7, 0.02))
    target_queue_depth = Field[int]("Target queue depth", units.COUNT, default=0, span=(0.5, 4000))
    window_size = Field[int]("Memory window", units.COUNT, default=10, positive=True, most=10_000)
    penalty_factor = Field[float]("Idle penalty", units.NUMBER, default=0.1, span=(0.001, 10))
    error_boost_factor = Field[float]("Scale-up boost", units.NUMBER, default=1.5, span=(0.1, 10))

    own_limits = True

    @staticmethod
    def decide(settings: Any, stages: Any, pipeline: Any, state: Any) -> None:
        kp, ki, target, _, penalty_factor, boost, _ = settings
        for i, stage in enumerate(stages):
            state[i, _COST_MB] = _cost_mb(stage, state, i)
            idle = stage.queue_depth == 0 and stage.processing == 0
            idle_ticks = state[i, _IDLE_TICKS] = state[i, _IDLE_TICKS] + 1 if idle else 0
            own_target = target if np.isnan(stage.target_queue_depth) else stage.target_queue_depth
            error = (stage.queue_depth - own_target) - min(8.0, penalty_factor * idle_ticks**2)
            if stage.replicas < stage.max_replicas if error > 0 else stage.replicas > stage.min_replicas:
                state[i, _INTEGRAL] += error
            change = kp * error + ki * state[i, _INTEGRAL]
            stage.proposed = stage.replicas + np.rint(change * boost if error > 0 else change)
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

    @property
    def config(self) -> dict[str, float]:
        """These settings under the names of nv-ingest's `ScalingConfig`."""
        return {f"pid_{name}": value for name, value in self._values.items() if name != "tick_seconds"}
