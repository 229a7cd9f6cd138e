"""The settings that `tune` may try, as points in a unit cube."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..basics.errors import InputError, refuse, unknown
from .pipeline import Stage
from .policies.base import Policy, StageField
from .policies.hpa import HPA

HPA_TARGETS = {"target_utilization": "utilization", "target_queue_per_replica": "queue"}
# The decimals that Kubernetes takes, so that the setting which is tried is the one which is deployed.
_HPA_DECIMALS = {
    "target_utilization": 2,
    "target_queue_per_replica": 2,
    "tolerance": 2,
    "stabilization_seconds": 0,
}
_LEAST_STEP = 3  # below this, the simulated HPA grows to 4 replicas faster than its manifest would


class Axis(NamedTuple):
    """A field that is searched, for one stage or for all, and its range."""

    field: str
    stage: str | None
    low: float
    high: float
    whole: bool
    decimals: int | None

    @property
    def column(self) -> str:
        return self.field if self.stage is None else f"{self.field}[{self.stage}]"

    def at(self, share: float) -> float:
        """The value at this share of the range, on a log scale where the range allows one."""
        value = self.low * (self.high / self.low) ** share if self.low > 0 else self.high * share
        if self.whole:
            return round(value)
        value = float(f"{value:.3g}")
        return value if self.decimals is None else round(value, self.decimals)

    def share(self, value: float) -> float:
        """The inverse of `at`, for a value within the range."""
        return math.log(value / self.low, self.high / self.low) if self.low > 0 else value / self.high


class Space:
    """An axis for each field that is searched, or for each stage where the field takes a list.

    Where HPA may use either of its targets, a point has one more coordinate, which picks the target.
    """

    def __init__(self, policy_class: type[Policy], stages: list[Stage], fixed: Mapping[str, object]) -> None:
        fields = policy_class.fields
        refuse([f"fixed: {unknown(name, fields)}" for name in fixed if name not in fields])
        self.policy_class, self._fixed = policy_class, dict(fixed)
        searched = [name for name, field in fields.items() if field.span and name not in fixed]
        self._targets: list[str] = []
        if issubclass(policy_class, HPA):
            if all(fixed.get(name) is None for name in HPA_TARGETS):
                self._targets = [name for name in HPA_TARGETS if name not in fixed]
            searched = self._targets + [name for name in searched if name not in HPA_TARGETS]
        self.axes = [axis for name in searched for axis in _axes(policy_class, name, stages)]
        if not self.axes:
            raise InputError(
                f"{policy_class.__name__} has no field with a span left to search; "
                "give one of its fields a span, or hold fewer of them fixed"
            )
        self.size = len(self.axes) + (len(self._targets) > 1)
        # Coordinates of one field share a group.
        self.groups = [searched.index(axis.field) for axis in self.axes]
        self.groups += [len(searched)] * (self.size - len(self.axes))

    def values(self, point: list[float]) -> list[float]:
        """A value for each axis, which is NaN for the target that is not used."""
        unused = self._targets[point[-1] < 0.5] if len(self._targets) > 1 else None
        shares = zip(self.axes, point, strict=False)
        return [math.nan if axis.field == unused else axis.at(share) for axis, share in shares]

    def one_fewer(self, point: list[float]) -> list[list[float]]:
        """The points at which one stage's whole number is one lower."""
        return [
            [*point[:i], axis.share(fewer), *point[i + 1 :]]
            for i, axis in enumerate(self.axes)
            if axis.whole and axis.stage is not None and (fewer := axis.at(point[i]) - 1) >= axis.low
        ]

    def policy(self, values: list[float]) -> Policy:
        lists: dict[str, list[float]] = {}
        for axis, value in zip(self.axes, values, strict=True):
            if not math.isnan(value):
                lists.setdefault(axis.field, []).append(value)
        fields = {name: each if len(each) > 1 else each[0] for name, each in lists.items()}
        return self.policy_class(**fields, **self._fixed)


def _axes(policy_class: type[Policy], name: str, stages: list[Stage]) -> list[Axis]:
    field = policy_class.fields[name]
    whole = bool(field.kind and field.kind.whole)
    is_hpa = issubclass(policy_class, HPA)
    decimals = _HPA_DECIMALS.get(name) if is_hpa else None
    if is_hpa and name == "scale_up_replicas":
        return [Axis(name, None, _LEAST_STEP, policy_class.search_span(field, stages)[1], whole, decimals)]
    # A user's own rule reads one value of a field, unless it is a subclass of Fixed.
    has_own_rule = is_hpa and policy_class.decide is not HPA.decide
    if isinstance(field, StageField) and len(stages) > 1 and not (has_own_rule and name in _HPA_DECIMALS):
        return [Axis(name, s.name, *policy_class.search_span(field, [s]), whole, decimals) for s in stages]
    return [Axis(name, None, *policy_class.search_span(field, stages), whole, decimals)]
