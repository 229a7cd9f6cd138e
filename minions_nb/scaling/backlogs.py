"""A backlog that outlasts the load: whether it was still growing, and what a vast one takes to clear."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..basics.arrays import Floats

_POINTS = 1024  # over which a vast backlog's waits are averaged
_TIMES = 256  # at which the age of the queue is read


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
    last_quarter_records = records * (1 - eighths[6] / len(waits_seconds))
    return _rises_to_the_end(waits_seconds, eighths[5:8], last_quarter_records, load_seconds)


def is_starved(arrivals_seconds: Floats, waits_seconds: Floats, records: float, load_seconds: float) -> bool:
    """Whether the queue grew ever older, and no shorter, for as long as the load lasted.

    When a load ends, the first stages free their share of a limit, and a starved stage catches up. The
    last records then wait less than the first, so this looks only at what had happened by each time.
    """
    times_seconds = np.linspace(0, load_seconds, _TIMES + 1)[1:]
    started = np.searchsorted(np.maximum.accumulate(arrivals_seconds + waits_seconds), times_seconds, "right")
    queued = np.searchsorted(arrivals_seconds, times_seconds, "right") - started
    if queued[-1] < max(1, queued[: _TIMES // 2].max()):
        return False
    ages_seconds = (times_seconds - np.append(arrivals_seconds, np.inf)[started]).clip(min=0)
    last_eighths = [_TIMES * eighth // 8 for eighth in (5, 6, 7)]
    return _rises_to_the_end(ages_seconds, last_eighths, records / 4, load_seconds)


def _rises_to_the_end(
    waits_seconds: Floats, last_eighths: list[int], last_quarter_records: float, load_seconds: float
) -> bool:
    """Whether the least wait rises through the last three eighths, by more than chance explains."""
    early, later, last = np.minimum.reduceat(waits_seconds, last_eighths).tolist()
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
