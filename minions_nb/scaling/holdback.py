"""Split a load in two parts of like traffic: one to tune on, and one to score on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..basics import human
from ..basics.arrays import Floats
from ..basics.schedules import DAY_SECONDS, WEEK_SECONDS
from ..read.steps import unpack

_SHORTEST_BLOCK_SECONDS = 300
_BLOCK_COUNTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_ALIKE = 0.15  # how far the two parts may differ, as a share
_SHORT_LOAD_SECONDS = 12 * 3600  # in less, the replicas that a part opens with weigh on its score


class Split(NamedTuple):
    seen: "pd.Series[float]"
    held_back: "pd.Series[float] | None"  # None where no part will do, and all of the load is seen
    how: str  # in whole sentences


def hold_back(load: "pd.Series[float]", settle_seconds: float, scheduled: bool = False) -> Split:
    """Deal blocks of the load to the two parts in turn, using the longest blocks that leave them alike.

    `settle_seconds` is how long a policy takes to answer a change. A block lasts at least three times that.
    In a short load, blocks that also make the parts open alike are preferred.
    Where replicas are `scheduled`, only whole weeks keep the traffic in step with their hours.
    """
    records, step_seconds = unpack(load)
    shortest_seconds = max(_SHORTEST_BLOCK_SECONDS, 3 * settle_seconds, step_seconds)
    load_seconds, per_minute = len(records) * step_seconds, max(1, round(60 / step_seconds))
    whole, splits = _rates(records, per_minute), []
    misses: list[list[str]] = []
    for block_seconds in _block_lengths(load_seconds, scheduled):
        if block_seconds < shortest_seconds:
            continue
        block = round(block_seconds / step_seconds)
        held = np.arange(len(records)) // block % 2 == 1
        first, second = _rates(records[~held], per_minute), _rates(records[held], per_minute)
        if differences := _differences(whole, first, second):
            misses.append(differences)
        else:
            seen, held_back = (load[part].set_axis(load.index[: part.sum()]) for part in (~held, held))
            how = (
                f"Every second block of {human.duration(block * step_seconds)} was held back for the scores."
            )
            splits.append(Split(seen, held_back, how))
            if load_seconds >= _SHORT_LOAD_SECONDS or abs(first[0] - second[0]) <= _ALIKE * whole.max():
                return splits[-1]
    if splits:
        return splits[0]
    return Split(load, None, _why_not(misses, load_seconds, shortest_seconds, scheduled))


def _why_not(misses: list[list[str]], load_seconds: float, shortest_seconds: float, scheduled: bool) -> str:
    """Why nothing is held back. `misses` says how the parts differed in each split that was tried."""
    risk = "so no setting was tested on traffic that it had not seen, and the scores may flatter"
    if misses:
        nearest = min(misses, key=len)
        blocks = "by whole weeks, which Macs on a schedule need, " if scheduled else ""
        return (
            f"No split of these {human.duration(load_seconds)} {blocks}gives two like parts, {risk}. "
            f"In the nearest, {' and '.join(nearest)}. "
            "Check the settings on another trace, or give a load in which the same pattern recurs."
        )
    least_seconds = _BLOCK_COUNTS[0] * shortest_seconds
    advice = f"With this wait target, start-up and step, give {human.duration(least_seconds)} or more."
    if scheduled:
        advice = "With Macs on a schedule, give two like weeks or more."
    return f"There is too little traffic to hold back a part of it, {risk}. {advice}"


def _block_lengths(load_seconds: float, scheduled: bool) -> Iterator[float]:
    """Whole weeks and days first, since traffic repeats by them. Never just a morning and an afternoon."""
    if load_seconds >= 1.99 * WEEK_SECONDS:
        yield WEEK_SECONDS
    if scheduled:
        return
    if load_seconds >= 1.99 * DAY_SECONDS:
        yield DAY_SECONDS
    yield from (load_seconds / count for count in _BLOCK_COUNTS)


def _rates(records: Floats, steps: int) -> Floats:
    """The mean records a step, over every run of this many steps."""
    so_far = np.r_[0, np.cumsum(records)]
    return np.asarray((so_far[steps:] - so_far[:-steps])[:: max(1, steps // 4)] / steps)


def _differences(whole: Floats, seen: Floats, held: Floats) -> list[str]:
    """How the parts are unlike, in words. Like parts share a mean and busy times, and add no surge."""
    peak = whole.max()
    shares = (0.1, 0.9, 0.99)
    gap = np.abs(np.quantile(seen, shares) - np.quantile(held, shares)).max()
    lower_peak = min(seen.max(), held.max())
    found = []
    if abs(seen.mean() - held.mean()) > _ALIKE * whole.mean():
        found.append("one part has much more traffic than the other")
    if lower_peak < (1 - 2 * _ALIKE) * peak:
        found.append(f"one part reaches only {human.percent(round(lower_peak / peak, 2))} of the load's peak")
    elif gap > _ALIKE * peak:
        found.append("the parts differ in their busy or quiet times")
    if max(_surge(seen), _surge(held)) > _surge(whole) + _ALIKE * peak / 2:
        found.append("joining the blocks makes a surge that the load does not have")
    return found


def _surge(rates: Floats) -> float:
    """The steepest rise over four readings, which is a minute where steps are short."""
    return float(np.max(rates[4:] - rates[:-4], initial=0))
