"""Kubernetes' Horizontal Pod Autoscaler, on the share of time that replicas are busy or on their queue."""

import math
from typing import Any

import numpy as np

from ...basics import units
from ...basics.arrays import Floats
from ...basics.fields import Field, Values
from ...basics.running import inlined
from ..pipeline import Stage
from .base import Policy, StageField, tick_field
from .readings import Pipeline, StageReading, Stages
from .settings import Settings, by_name, in_order

_Each = float | tuple[float, ...]


@inlined
def _own_or_shared(own: float, shared: float) -> float:
    return shared if np.isnan(own) else own


@inlined
def _wish_by_utilization(stage: StageReading, target: float, tolerance: float) -> float:
    ratio = stage.utilization / target
    # On the way up, replicas that are still starting count as unused.
    off_target = ratio * stage.ready / stage.replicas - 1 if ratio > 1 else 1 - ratio
    if stage.ready > 0 and off_target > tolerance + 1e-12:
        return float(np.ceil(ratio * stage.ready - 1e-9))
    return stage.replicas


@inlined
def _wish_by_queue(stage: StageReading, tolerance: float) -> float:
    needed = (stage.queue_depth + stage.processing) / stage.target_queue_per_replica
    if abs(needed - stage.replicas) > (tolerance + 1e-12) * stage.replicas:
        return float(np.ceil(needed - 1e-9))
    return stage.replicas


@inlined
def _highest_wish(state: Floats, i: int, slot: int, since_seconds: float) -> float:
    """The highest wish since then, now that a new one is at `slot`.

    A stage's state is pairs of a wish and when it was made: first the highest, and then a ring of all.
    """
    if state[i, slot] >= state[i, 0]:
        state[i, 0], state[i, 1] = state[i, slot], state[i, slot + 1]
    if state[i, 1] <= since_seconds + 1e-6:  # it has left the window, so find the next
        state[i, 0] = 0.0
        for at in range(2, state.shape[1] - 1, 2):
            wish, made_seconds = state[i, at], state[i, at + 1]
            if made_seconds > since_seconds + 1e-6 and wish >= state[i, 0]:
                state[i, 0], state[i, 1] = wish, made_seconds
    return float(state[i, 0])


class HPA(Policy):
    """Wants `ceil(ready x utilization / target_utilization)` replicas, and never fewer than one.

    Given `target_queue_per_replica`, it wants `ceil((queued + in progress) / that)`, as KEDA and
    Ray Serve do. Given both targets, it takes the higher wish. The targets and the window each take
    one value, or a list with one for each stage.

    It goes down only to its highest wish of the last `stabilization_seconds`, and up by at most 100%
    or `scale_up_replicas` a tick. 4 is the documented `behavior`; 0 is a spec with no such block,
    which follows that highest wish upwards too, as far as `max(2 x current, 4)` a tick.
    """

    target_utilization = StageField[_Each | None](
        "Target utilization", units.FRACTION, default=0.8, positive=True, most=1, span=(0.05, 1)
    )
    stabilization_seconds = StageField[_Each](
        "Scale-down window", units.DURATION, default=300, most=3600, span=(5, 3600)
    )
    tolerance = Field[float]("Tolerance", units.FRACTION, default=0.1, most=1, span=(0, 0.3))
    scale_up_replicas = Field[int]("Scale-up step", units.COUNT, default=4, span=(1, 64))
    tick_seconds = tick_field(15)
    target_queue_per_replica = StageField[_Each | None](
        "Target queue per replica", units.NUMBER, default=None, positive=True, most=1e15
    )

    on_stages = ("target_queue_per_replica",)

    @classmethod
    def filled(cls, given: Values) -> dict[str, Any]:
        if "target_queue_per_replica" in given:  # it takes the place of the default target
            given = {"target_utilization": None, **given}
        return super().filled(given)

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        settings = _by_name(settings)
        tick, now_seconds = int(pipeline[0].tick), pipeline[0].now_seconds
        slot = 2 + 2 * (tick % (state.shape[1] // 2 - 1))
        for i, stage in enumerate(stages):
            current, wish = stage.replicas, 0.0
            target = _own_or_shared(stage.target_utilization, settings.target_utilization)
            if not np.isnan(target):
                wish = _wish_by_utilization(stage, target, settings.tolerance)
            if not np.isnan(stage.target_queue_per_replica):
                wish = max(wish, _wish_by_queue(stage, settings.tolerance))
            state[i, slot] = max(wish, current) if tick == 0 else wish
            state[i, slot + 1] = now_seconds
            window_seconds = _own_or_shared(stage.stabilization_seconds, settings.stabilization_seconds)
            highest = _highest_wish(state, i, slot, now_seconds - window_seconds)
            has_behavior = settings.scale_up_replicas > 0
            wish = max(wish, min(highest, current) if has_behavior else highest)
            most = max(2 * current, current + settings.scale_up_replicas, 4)
            stage.proposed = max(1, min(wish, most))

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        if field.name == "target_queue_per_replica":  # up to ten minutes of one replica's work
            return 0.25, max(4, 600 * max(stage.records_per_second for stage in stages))
        return super().search_span(field, stages)

    def state_size(self) -> int:
        longest_seconds = float(np.max(self.stabilization_seconds))
        return 2 * (2 + math.ceil(longest_seconds / self.tick_seconds))

    def standing_replicas(self, stages: int) -> list[int]:
        return [1] * stages


_by_name = by_name(in_order(HPA.array_fields()))
