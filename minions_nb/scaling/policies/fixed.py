"""The baseline: no scaling at all."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...basics import units
from ...basics.errors import InputError
from ...basics.fields import Field
from ...scenario.scenario import is_many
from ..pipeline import MOST_REPLICAS, Stage
from .base import Policy


def _counts(value: Any) -> float | tuple[float, ...]:
    return tuple(map(Fixed.replicas.number, value)) if is_many(value) else Fixed.replicas.number(value)


class Fixed(Policy):
    """The same replicas throughout: one count for every stage, or a list with one each."""

    replicas = Field[int | tuple[int, ...]](
        "Replicas", units.COUNT, most=MOST_REPLICAS, span=(1, 1000), convert=_counts
    )

    @staticmethod
    def decide(settings: Any, stages: Any, pipeline: Any, state: Any) -> None:
        for i, stage in enumerate(stages):
            stage.proposed = settings[i]

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        return 1, max(stage.max_replicas for stage in stages)

    def standing_replicas(self, stages: int) -> list[int]:
        counts = list(self.replicas) if isinstance(self.replicas, tuple) else [self.replicas] * stages
        if len(counts) != stages:
            raise InputError(f"replicas: lists {len(counts)} counts for {stages} stages")
        return counts

    def settings(self, stages: int) -> NDArray[np.float64]:
        return np.array(self.standing_replicas(stages), float)
