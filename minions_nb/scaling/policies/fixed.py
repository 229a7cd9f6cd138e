"""The baseline: no scaling at all."""

from typing import Any

import numpy as np

from ...basics import units
from ...basics.arrays import Floats
from ...basics.fields import Field
from ..pipeline import MOST_REPLICAS, Stage
from .base import Policy, StageField
from .readings import Pipeline, Stages
from .settings import Positions, Settings, in_order


class Fixed(Policy):
    """The same replicas throughout: one count for every stage, or a list with one each."""

    replicas = StageField[int | tuple[int, ...]]("Replicas", units.COUNT, most=MOST_REPLICAS, span=(1, 1000))

    follows_load = False

    @staticmethod
    def decide(settings: Settings, stages: Stages, pipeline: Pipeline, state: Floats) -> None:
        for i, stage in enumerate(stages):
            stage.proposed = settings[i]

    @classmethod
    def search_span(cls, field: Field[Any], stages: list[Stage]) -> tuple[float, float]:
        return 1, max(stage.max_replicas for stage in stages)

    def standing_replicas(self, stages: int) -> list[int]:
        return self.for_each_stage("replicas", stages)

    def settings(self, stages: int) -> Floats:
        """A count for each stage, then any numbers that a subclass adds."""
        added = [getattr(self, name) for name in self._added_fields()]
        return np.array(self.standing_replicas(stages) + added, float)

    def setting_positions(self) -> Positions:
        added = self._added_fields()
        return in_order(added, first=-len(added))  # from the end, since the number of stages varies

    def _added_fields(self) -> list[str]:
        added = [name for name in self.fields if name not in Fixed.fields]
        return [name for name in added if isinstance(getattr(self, name), int | float)]
