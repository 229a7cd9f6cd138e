"""The interface that every policy stands behind."""

from typing import Any, ClassVar, TypeVar

import numpy as np

from ...basics import units
from ...basics.arrays import Floats
from ...basics.errors import InputError
from ...basics.fields import Field, Record, is_many
from ...basics.running import compiled
from ..pipeline import Stage
from .readings import DECIDE, OWN_SETTINGS, Decide, Pipeline, Stages
from .settings import Positions, Settings, compiled_with_names, in_order

T = TypeVar("T")


class StageField(Field[T]):
    """A setting that takes one value for every stage, or a list with one each."""

    def parse(self, value: Any) -> Any:
        if not is_many(value):
            return self.number(value)
        if not len(value):
            raise InputError("is an empty list; give one value, or one for each stage")
        return tuple(map(self.number, value))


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
    follows_load: ClassVar[bool] = True  # whether it starts with what the opening load needs
    on_stages: ClassVar[tuple[str, ...]] = ()  # fields that `decide` finds on each stage, not in `settings`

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
        """The fewest replicas that already run when a simulation starts, where a stage does not say."""
        return [0] * stages

    def exported(self) -> dict[str, float]:
        """The settings, under the names that the system which runs this policy gives them."""
        return {name: getattr(self, name) for name in self.fields}

    def for_each_stage(self, name: str, stages: int) -> list[Any]:
        """A field's value for each stage, whether it was given once or as a list."""
        value = getattr(self, name)
        values = list(value) if isinstance(value, tuple) else [value] * stages
        if len(values) != stages:
            raise InputError(
                f"{name}: lists {len(values)} values for {stages} stages; give one value, or one for each"
            )
        return values

    def stage_settings(self, stages: int) -> dict[str, Floats]:
        """The settings that `decide` reads from each stage."""
        lists = [name for name in self.fields if isinstance(getattr(self, name), tuple)]
        names = [name for name in (*self.on_stages, *lists) if name in OWN_SETTINGS]
        return {name: np.array(self.for_each_stage(name, stages), float) for name in names}

    @classmethod
    def array_fields(cls) -> list[str]:
        return [name for name in cls.fields if name not in cls.on_stages]

    def settings(self, stages: int) -> Floats:
        """The array that `decide` is given. A built-in `decide` gets its own class's fields."""
        values = [getattr(self, name) for name in (_built_in_decider(type(self)) or self).array_fields()]
        return np.array([np.nan if isinstance(value, tuple) else value for value in values], float)

    def setting_positions(self) -> Positions:
        """Where a user's `decide` finds each name in that array."""
        return in_order(self.array_fields())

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
