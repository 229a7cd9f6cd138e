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
from .controls import Choice, Control, Entry, refuse_unread
from .live import Explorer
from .wording import as_html

if TYPE_CHECKING:
    from ..scaling.policies.base import Policy
    from ..scaling.runs import Simulation

_SCALE = Field[float]("Load, times", units.NUMBER, positive=True, most=1e6, span=(0.1, 10))
# Each function of `loads`, with its rates as shares of the peak, and its other arguments.
_SHAPES: dict[str, tuple[tuple[float, ...], dict[str, object]]] = {
    "steady": ((1,), {"duration_seconds": "2h"}),
    "step": ((0.2, 1), {"duration_seconds": "2h"}),
    "ramp": ((0, 1), {"duration_seconds": "2h"}),
    "burst": ((0.2, 1), {"duration_seconds": "2h"}),
    "daily": ((0.1, 1), {"step_seconds": 5}),
}


def _rates(shape: str, peak: float) -> list[float]:
    """Rounded, so that they are short enough to paste."""
    return [float(f"{share * peak:.6g}") for share in _SHAPES[shape][0]]


def _shaped(shape: str, peak: float) -> "pd.Series[float]":
    load: pd.Series[float] = getattr(loads, shape)(*_rates(shape, peak), **_SHAPES[shape][1])
    return load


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
        self._peak = pd.Series(records).rolling(minute).mean().max() / step_seconds
        self._shaped = lru_cache(lambda shape: load if shape == "given" else _shaped(shape, self._peak))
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
        super().__init__(controls, sheet=("Python code", lambda: as_html(self.code, "pre")))

    @property
    def policy(self) -> "Policy":
        refuse_unread(self.changes)
        return self._policy.replace(
            **{name: value for name, value in self.changes.items() if name in self._policy.fields}
        )

    @property
    def limits(self) -> Limits:
        refuse_unread(self.changes)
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

    @property
    def code(self) -> str:
        """The inputs on show as Python, to paste into a cell. `load` is the one that was given."""
        policy, shape, scale = self.policy, self.controls["shape"].value, self.controls["load_scale"].value
        package = "mn." if type(policy).__module__.startswith("minions_nb.") else ""
        lines = [f"policy = {package}{policy!r}", f"limits = mn.{self.limits!r}"]
        if shape != "given":
            named = (f"{name}={value!r}" for name, value in _SHAPES[shape][1].items())
            arguments = ", ".join([*map(str, _rates(shape, self._peak)), *named])
            lines.append(f"load = mn.loads.{shape}({arguments})")
        if scale != 1:
            lines.append(f"load = load * {scale}")
        return "\n".join(lines)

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
        load = _shaped(
            "burst", 0.7 * min(stage.records_per_second * min(stage.max_replicas, 64) for stage in pipeline)
        )
    return ScalingExplorer(load, pipeline, as_policy(PID() if policy is None else policy), limits or Limits())
