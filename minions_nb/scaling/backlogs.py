"""A backlog that outlasts the load: whether it was still growing, and what a vast one takes to clear."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Floats

_POINTS = 1024  # over which a vast backlog's waits are averaged


def keeps_growing(
    waits_seconds: Floats, eighths: list[int], records: float, load_seconds: float, capacity_per_second: float
) -> bool:
    """Whether more of the same load would make the waits longer without end.

    `eighths` says where among the waits each eighth of the load's time begins, and where the last ends.
    Each test allows for what chance does to arrivals: about the square root of their number.
    """
    middle = eighths[4]
    if middle == len(waits_seconds) or not waits_seconds[-1]:
        return False
    if math.isinf(waits_seconds[-1]):
        return True
    # Bursts may let the queue fall for a time, but too little capacity for the whole load tells in the end.
    if records - 2 * math.sqrt(records) > capacity_per_second * load_seconds:
        return bool(waits_seconds[middle:].max() > waits_seconds[:middle].max(initial=0))
    if any(first == end for first, end in pairwise(eighths[5:])):
        return False
    early, later, last = np.minimum.reduceat(waits_seconds, eighths[5:8]).tolist()
    last_quarter_records = records * (1 - eighths[6] / len(waits_seconds))
    chance_seconds = 3 * (load_seconds / 4) / math.sqrt(last_quarter_records)
    still_rising = waits_seconds[-1] - last > (last - early) / 10  # a past peak is not
    return bool(early < later < last and last - early > chance_seconds and still_rising)


class Remainder(NamedTuple):
    """Records that are still unserved when the simulator stops, at stages that keep a steady pace.

    Attributes:
        records: All of the load's records.
        started: How many of them each stage has begun.
        records_per_second: The pace of each stage, in the load's records.
    """

    records: float
    started: Floats
    records_per_second: Floats

    def waits_seconds(self, ranks: Floats) -> Floats:
        """What is left of the waits of the records at these positions: the slowest stage decides."""
        ahead = ranks[:, np.newaxis] - self.started
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.where(ahead > 0, ahead / self.records_per_second, 0).max(axis=1))

    @property
    def seconds(self) -> float:
        return float(self.waits_seconds(np.array([self.records]))[0])

    @property
    def waited_seconds(self) -> float:
        """What is left of all the waits together."""
        unserved = self.records - float(self.started.min())
        ranks = self.records - unserved * (np.arange(_POINTS) + 0.5) / _POINTS
        return unserved * float(self.waits_seconds(ranks).mean())
