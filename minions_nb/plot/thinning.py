"""A simulation, thinned to what a picture can show."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human
from ..read.steps import unpack
from ..scaling.pipeline import LIMITS, NO_LIMIT
from . import marks, scales

if TYPE_CHECKING:  # importing it would load Numba for every chart
    from ..scaling.runs import Simulation

_POINTS = 480  # along the time axis; each stands for the peak of its stretch


class Points(NamedTuple):
    """A run, thinned to what a picture can show. Each array has a row per stretch of time.

    Attributes:
        stages: The stages' names. Arrays with two dimensions have a column for each.
        seconds: When the stretch starts.
        end_seconds: When the run ends.
        records_per_second: The mean load.
        fewest_replicas: The fewest replicas, ready or starting.
        replicas: The most of them.
        total_replicas: The most that all stages had together.
        queue_depth: The longest queue.
        memory_bytes: The most memory that all stages held together.
        limited_by: The limit that cut a decision, as a position in LIMITS, or NO_LIMIT.
        breach: The limit that a decision broke, likewise.
        terms: For each of the controller's terms that it has, the value that is furthest from zero.
    """

    stages: list[str]
    seconds: marks.Floats
    end_seconds: float
    records_per_second: marks.Floats
    fewest_replicas: NDArray[np.integer]
    replicas: NDArray[np.integer]
    total_replicas: marks.Floats
    queue_depth: marks.Floats
    memory_bytes: marks.Floats
    limited_by: NDArray[np.integer]
    breach: NDArray[np.integer]
    terms: dict[str, marks.Floats]

    def time_axis(self) -> scales.Axis:
        x = scales.linear("Time from the start", self.end_seconds, human.duration, 8)
        ticks = tuple(tick for tick in x.ticks if tick[0] <= self.end_seconds)
        return x._replace(high=self.end_seconds, ticks=ticks)

    def table(self) -> pd.DataFrame:
        count = len(self.stages)
        stage = np.tile(np.arange(count), len(self.seconds))
        columns = {
            "seconds": self.seconds.repeat(count),
            "stage": pd.Categorical.from_codes(stage, pd.Index(self.stages)),
            "load_records_per_second": self.records_per_second.repeat(count),
            "replicas": self.replicas.ravel(),
            "queue_depth": self.queue_depth.ravel(),
            "total_memory_bytes": self.memory_bytes.repeat(count),
            "limited_by": pd.Categorical.from_codes(self.limited_by.ravel(), pd.Index(LIMITS)),
            "breach": pd.Categorical.from_codes(self.breach.ravel(), pd.Index(LIMITS)),
            **{name: values.ravel() for name, values in self.terms.items()},
        }
        return pd.DataFrame(columns, copy=False)


def _extremes(values: marks.Floats, starts: NDArray[np.integer]) -> marks.Floats:
    highest, lowest = np.fmax.reduceat(values, starts), np.fmin.reduceat(values, starts)
    return np.where(highest >= -lowest, highest, lowest)


def thinned(run: "Simulation") -> Points:
    from ..scaling.policies.readings import TERMS

    records, step_seconds = unpack(run.load)
    starts = np.arange(0, len(records), math.ceil(len(records) / _POINTS))
    steps = np.diff(starts, append=len(records))
    alive, decided = run.by_stage("ready") + run.by_stage("starting"), run.by_stage("decided")
    replica_bytes = [float(stage.replica_memory_bytes) for stage in run.stages]
    terms = {name: _extremes(run.by_stage(name), starts) for name in TERMS}
    return Points(
        stages=[stage.name for stage in run.stages],
        seconds=starts * step_seconds,
        end_seconds=len(records) * step_seconds,
        records_per_second=np.add.reduceat(records, starts) / steps / step_seconds,
        fewest_replicas=np.minimum.reduceat(alive, starts),
        replicas=np.maximum.reduceat(alive, starts),
        total_replicas=np.maximum.reduceat(alive.sum(axis=1), starts),
        queue_depth=np.maximum.reduceat(run.by_stage("queue_depth"), starts),
        memory_bytes=np.maximum.reduceat(alive @ replica_bytes, starts),
        limited_by=np.maximum.reduceat(np.where(decided, run.by_stage("limited_by"), NO_LIMIT), starts),
        breach=np.maximum.reduceat(np.where(decided, run.by_stage("breach"), NO_LIMIT), starts),
        terms={name: values for name, values in terms.items() if not np.isnan(values).all()},
    )
