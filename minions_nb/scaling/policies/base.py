"""The interface that every policy stands behind, and what a policy sees."""

from collections.abc import Callable
from typing import Any, ClassVar

import numba
import numpy as np
from numpy.typing import NDArray

from ...basics import units
from ...basics.errors import InputError
from ...basics.fields import Field, Record
from ...basics.running import compiled
from ..pipeline import Stage

STAGE = np.dtype(
    [
        (name, np.float64)
        for name in (
            # As configured. NaN stands for "not given".
            "records_per_second",
            "min_replicas",
            "max_replicas",
            "replica_memory_bytes",
            "startup_seconds",
            "queue_limit",
            "target_queue_depth",
            # As observed at this tick.
            "replicas",  # ready and starting
            "ready",
            "processing",  # replicas that hold a record
            "queue_depth",
            "held_back",  # records kept out by a full queue
            "arrivals",  # records since the last tick
            "utilization",  # share of the ready replicas' time spent working since the last tick
            "stage_memory_bytes",
            # The decision. Until it is made, these hold the last tick's.
            "proposed",
            "final",
            "limited_by",
        )
    ]
)
PIPELINE = np.dtype(
    [
        (name, np.float64)
        for name in (
            "tick",
            "elapsed_seconds",  # since the last tick
            "in_flight",
            "total_memory_bytes",
            "max_replicas",  # the three limits; infinite where there is none
            "cores",
            "memory_bytes",
            "memory_buffer",  # share of the memory limit to leave free
            "own_limits",
            "breach",
        )
    ]
)
_ARGUMENTS = (
    numba.float64[::1],
    numba.from_dtype(STAGE)[::1],
    numba.from_dtype(PIPELINE)[::1],
    numba.float64[:, ::1],
)
DECIDE = numba.void(*_ARGUMENTS)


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
    def decide(settings: Any, stages: Any, pipeline: Any, state: Any) -> None:
        """Set `stage.proposed` for each stage. It is then rounded up and cut to the limits.

        `settings` holds the fields in order, `pipeline[0]` what concerns all stages, and
        `state[i]` numbers for stage i that start at zero and last from tick to tick.
        """
        raise NotImplementedError

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        """The range over which `tune` tries a field."""
        assert field.span
        return field.span

    def state_size(self) -> int:
        return 8

    def standing_replicas(self, stages: int) -> list[int]:
        """The replicas that already run when a simulation starts, where a stage does not say."""
        return [0] * stages

    def settings(self, stages: int) -> NDArray[np.float64]:
        return np.array(list(self._values.values()), float)

    def compiled(self) -> Callable[..., None]:
        return compiled(type(self).decide, DECIDE)


def as_policy(value: object) -> Policy:
    if not isinstance(value, Policy) or type(value).decide is Policy.decide:
        raise InputError(f"policy: expected one such as PID() or Fixed(4), not {value!r}")
    return value
