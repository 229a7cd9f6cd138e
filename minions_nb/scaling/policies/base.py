"""The interface that every policy stands behind."""

from typing import Any, ClassVar

import numpy as np

from ...basics import units
from ...basics.errors import InputError
from ...basics.fields import Field, Record
from ...basics.running import compiled
from ..pipeline import Stage
from .readings import DECIDE, Decide, Floats, Pipeline, Stages
from .settings import Positions, Settings, compiled_with_names, in_order


def tick_field(default_seconds: float) -> Field[float]:
    return Field("Tick", units.DURATION, default=default_seconds, positive=True, most=1e9)


class Policy(Record):
    """A rule that sets each stage's replicas at every tick.

    A subclass declares its settings as fields and writes `decide`, which Numba compiles.
    `tune` searches the fields that have a span.
    """

    tick_seconds = tick_field(30)

    reads: ClassVar[tuple[str, ...]] = ()  # optional observations that `replay` must be given
    own_limits: ClassVar[bool] = False  # whether `decide` applies the limits and sets `final` itself

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        """Set `stage.proposed` for each stage. It is then rounded up and cut to the limits.

        `settings` holds the fields, by name and in order; `pipeline[0]` what concerns all stages; and
        `state[i]` numbers for stage i that start at zero and last from tick to tick.
        """
        raise NotImplementedError

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        """The range over which `tune` tries a field."""
        assert field.span
        return field.span

    def state_size(self) -> int:
        """How many numbers `decide` keeps for each stage."""
        return 8

    def standing_replicas(self, stages: int) -> list[int]:
        """The replicas that already run when a simulation starts, where a stage does not say."""
        return [0] * stages

    def exported(self) -> dict[str, float]:
        """The settings, under the names that the system which runs this policy gives them."""
        return {name: getattr(self, name) for name in self.fields}

    def settings(self, stages: int) -> Floats:
        """The array that `decide` is given. A built-in `decide` gets its own class's fields."""
        names = (_built_in_decider(type(self)) or self).fields
        return np.array([getattr(self, name) for name in names], float)

    def setting_positions(self) -> Positions:
        """Where a user's `decide` finds each name in that array."""
        return in_order(self.fields)

    def compiled(self) -> Decide:
        if _built_in_decider(type(self)):
            return compiled(type(self).decide, DECIDE)
        return compiled_with_names(type(self).decide, self.setting_positions())


def _built_in_decider(policy_class: type[Policy]) -> type[Policy] | None:
    """The built-in policy whose `decide` this class runs, or None if a user wrote it."""
    owner = next(parent for parent in policy_class.__mro__ if "decide" in vars(parent))
    return owner if owner.__module__.startswith(f"{__package__}.") else None


def as_policy(value: object) -> Policy:
    if not isinstance(value, Policy) or type(value).decide is Policy.decide:
        raise InputError(f"policy: expected one such as PID() or Fixed(4), not {value!r}")
    return value
