"""The scaling explorer: gains, load shape and limits against one trace."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

import pandas as pd

from .. import plot
from ..basics import units
from ..basics.errors import InputError, located
from ..basics.fields import Field
from ..plot.chart import Chart
from ..read.steps import unpack
from ..scaling import loads
from ..scaling.pipeline import Limits, Stage, as_stages
from .controls import Choice, Control, Entry
from .live import Explorer

if TYPE_CHECKING:
    from ..scaling.policies.base import Policy
    from ..scaling.runs import Simulation

_SCALE = Field[float]("Load, times", units.NUMBER, positive=True, most=1e6, span=(0.1, 10))
_SHAPES = {
    "steady": lambda peak: loads.steady(peak, "2h"),
    "step": lambda peak: loads.step(peak / 5, peak, "2h"),
    "ramp": lambda peak: loads.ramp(0, peak, "2h"),
    "burst": lambda peak: loads.burst(peak / 5, peak, "2h"),
    "daily": lambda peak: loads.daily(peak / 10, peak, step_seconds=5),
}


class ScalingExplorer(Explorer):
    """`.policy`, `.limits` and `.load` are the inputs on show, and `.simulation` is their result."""

    def __init__(
        self, load: "pd.Series[float]", stages: list[Stage], policy: "Policy", limits: Limits
    ) -> None:
        from ..scaling.policies.nv_ingest import NvIngestPID
        from ..scaling.policies.pid import PID

        self.stages, self._policy, self._limits = stages, policy, limits
        records, step_seconds = unpack(load)
        # The other shapes peak where the given load's busiest minute does.
        minute = max(1, min(len(records), round(60 / step_seconds)))
        peak = pd.Series(records).rolling(minute).mean().max() / step_seconds
        self._shaped = lru_cache(lambda shape: load if shape == "given" else _SHAPES[shape](peak))
        controls: dict[str, Control] = {
            "shape": Choice("Load shape", {name: name for name in ("given", *_SHAPES)}, "given"),
            "load_scale": Entry(_SCALE, 1),
        }
        for name, field in policy.fields.items():
            is_tunable = field.span or name == "target_queue_per_replica"  # its span depends on the stages
            if is_tunable and isinstance(value := getattr(policy, name), int | float):
                controls[name] = Entry(field, value, policy.search_span(field, stages))
        controls |= {name: Entry(field, getattr(limits, name)) for name, field in Limits.fields.items()}
        if len(stages) > 1 and isinstance(policy, PID | NvIngestPID):
            names = {"the largest stage": None} | {stage.name: stage.name for stage in stages}
            controls["stage"] = Choice("Terms of", names, None)
        super().__init__(controls)

    @property
    def policy(self) -> "Policy":
        return self._policy.replace(
            **{name: value for name, value in self.changes.items() if name in self._policy.fields}
        )

    @property
    def limits(self) -> Limits:
        return self._limits.replace(
            **{name: value for name, value in self.changes.items() if name in Limits.fields}
        )

    @property
    def load(self) -> "pd.Series[float]":
        if (shape := self.controls["shape"].value) not in ("given", *_SHAPES):
            raise InputError(f"shape: {shape!r} is not one of given, {', '.join(_SHAPES)}")
        with located("load_scale"):
            scale = _SCALE.number(self.controls["load_scale"].value)
        return self._shaped(shape) if scale == 1 else self._shaped(shape) * scale

    @property
    def simulation(self) -> "Simulation":
        from ..scaling.runs import simulate

        return simulate(self.load, self.stages, self.policy, self.limits)

    def make_chart(self) -> Chart:
        policy = self.policy
        self.follow({name: getattr(policy, name) for name in policy.fields if name in self.controls})
        return plot.trace(self.simulation, self.changes.get("stage"))


def scaling(
    load: "pd.Series[float] | None" = None,
    stages: Stage | Iterable[Stage] | None = None,
    policy: "Policy | None" = None,
    limits: Limits | None = None,
) -> ScalingExplorer:
    """A policy (by default `PID()`) on a load, with sliders for its gains, the load and the limits.

    Without `stages` it shows a made-up example; without `load`, synthetic bursts.
    """
    from ..scaling.policies.base import as_policy
    from ..scaling.policies.pid import PID

    example = Stage("made-up example", 0.5, 1, 64, replica_memory_bytes="2 GiB", startup_seconds=20)
    pipeline = as_stages(example if stages is None else stages)
    if load is None:
        load = _SHAPES["burst"](
            0.7 * min(stage.records_per_second * min(stage.max_replicas, 64) for stage in pipeline)
        )
    return ScalingExplorer(load, pipeline, as_policy(PID() if policy is None else policy), limits or Limits())
