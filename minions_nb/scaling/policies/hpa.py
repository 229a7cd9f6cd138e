"""Kubernetes' Horizontal Pod Autoscaler, on the share of time that replicas are busy."""

import math

import numpy as np

from ...basics import units
from ...basics.fields import Field
from .base import Policy, tick_field
from .readings import Floats, Pipeline, Stages
from .settings import Settings, by_name, in_order


class HPA(Policy):
    """Wants `ceil(ready x utilization / target)` replicas, and never fewer than one.

    It goes down only to its highest wish of the last `stabilization_seconds`, and up by at most 100%
    or `scale_up_replicas` a tick. 4 is the documented `behavior`; 0 is a spec with no such block,
    which may grow to `max(2 x current, 4)`.
    """

    target_utilization = Field[float](
        "Target utilization", units.FRACTION, default=0.8, positive=True, most=1, span=(0.05, 1)
    )
    stabilization_seconds = Field[float](
        "Scale-down window", units.DURATION, default=300, most=3600, span=(5, 3600)
    )
    tolerance = Field[float]("Tolerance", units.FRACTION, default=0.1, most=1, span=(0, 0.3))
    scale_up_replicas = Field[int]("Scale-up step", units.COUNT, default=4, span=(1, 64))
    tick_seconds = tick_field(15)

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        settings = _by_name(settings)
        tick = int(pipeline[0].tick)
        for i, stage in enumerate(stages):
            current = wish = stage.replicas
            ratio = stage.utilization / settings.target_utilization
            # On the way up, replicas that are still starting count as unused.
            off_target = ratio * stage.ready / current - 1 if ratio > 1 else 1 - ratio
            if stage.ready > 0 and off_target > settings.tolerance + 1e-12:
                wish = np.ceil(ratio * stage.ready - 1e-9)
            # A stage's state is a ring of its wishes over the scale-down window.
            if tick == 0:
                state[i, :] = current
            state[i, tick % state.shape[1]] = wish
            if wish < current:
                wish = min(current, state[i].max())
            most = max(2 * current, current + settings.scale_up_replicas, 4)
            stage.proposed = max(1, min(wish, most))

    def state_size(self) -> int:
        return max(1, math.ceil(self.stabilization_seconds / self.tick_seconds))

    def standing_replicas(self, stages: int) -> list[int]:
        return [1] * stages


_by_name = by_name(in_order(HPA.fields))
