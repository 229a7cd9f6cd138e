"""Axes as values. Limits move in coarse steps, so that a live figure can keep its frame."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from matplotlib.ticker import LogLocator, MaxNLocator, MultipleLocator

from ..basics import human, units
from .style import shorten

Show = Callable[[float], str]

_DAY_SECONDS = 86_400
# matplotlib's locators count in tens, and its date locators need dates, so round durations are listed.
_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, *(3600 * h for h in (1, 2, 3, 6, 12, 24, 48, 168)))
_TIME_MARKS = {
    units.DURATION.parse(text): text
    for text in (
        *("1 ms", "0.1 s", "1 s", "10 s", "1 min", "10 min", "1 h", "6 h"),
        *("1 day", "1 week", "30 days", "1 year", "10 years", "100 years"),
    )
}
_LEAST_GAP = 0.095  # between two labels, as a share of the axis


class Axis(NamedTuple):
    """One axis of a panel.

    Attributes:
        label: What it measures.
        low: The value at its left or bottom end.
        high: The value at its other end.
        ticks: Each tick's value and text.
        log: Whether the scale is logarithmic.
        grid: Whether a line crosses the panel at each tick.
    """

    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    log: bool = False
    grid: bool = True


def _round_unit(show: Show) -> float:
    """Links are kept in bytes but read in bits, and 1.25 bytes are ten bits."""
    return 1.25 if show is human.link else 1


def _round_values(low: float, high: float, show: Show, steps: int) -> list[float]:
    """Evenly spaced values that `show` words as round numbers, from `low` or below to `high` or above."""
    least_step = (high - low) / steps
    if show is human.memory:
        step = 2.0 ** math.ceil(math.log2(least_step))
    elif show is human.duration and 1 < least_step <= _TIME_STEPS[-1]:
        step = next(step for step in _TIME_STEPS if step >= least_step)
    else:
        unit = _DAY_SECONDS if show is human.duration and least_step > 1 else _round_unit(show)
        locator = MaxNLocator(steps, steps=[1, 2, 5, 10])
        return [unit * float(value) for value in locator.tick_values(low / unit, high / unit)]
    values = MultipleLocator(step).tick_values(low, high)
    return [float(value) for value in values if low - step < value < high + step]


def linear(label: str, most: float, show: Show = human.count, steps: int = 5, least: float = 0) -> Axis:
    """From zero, or from a negative `least`, to a round number at or above `most`."""
    if not least < most < math.inf:
        most = 1
    values = _round_values(least, most, show, steps)
    return Axis(label, values[0], values[-1], tuple((at, show(at) if at else "0") for at in values))


def whole(label: str, most: float, steps: int = 5) -> Axis:
    """A linear axis for things that are counted."""
    return linear(label, max(most, steps), steps=steps)


def coarse(label: str, most: float, show: Show = human.count) -> Axis:
    """Three ticks and a few round heights only, for a low panel whose data moves with every slider."""
    if show is human.memory:
        top = _round_values(0, most, show, 1)[-1]
    else:
        locator = MaxNLocator(1, steps=[1, 2, 3, 4, 6, 8, 10], min_n_ticks=1)
        top = float(locator.tick_values(0, most)[-1])
    return Axis(label, 0, top * 1.04, ((0, "0"), (top / 2, show(top / 2)), (top, show(top))))


def logarithmic(label: str, values: Iterable[float], show: Show = human.count) -> Axis:
    """Whole decades, or round durations, around the positive finite values."""
    values = [value for value in values if 0 < value < math.inf] or [1]
    low, high = min(values), max(values)
    marks: dict[float, str]
    if show is human.duration and min(_TIME_MARKS) <= low and high <= max(_TIME_MARKS):
        marks = _TIME_MARKS
    else:
        unit = _round_unit(show)
        decades = LogLocator(numticks=12).tick_values(low / unit / 10, high / unit * 10)
        marks = {unit * float(decade): show(unit * decade) for decade in decades}
    start = max((mark for mark in marks if mark <= low and mark < high), default=min(marks))
    end = min((mark for mark in marks if mark >= high and mark > start), default=max(marks))
    ticks = [start]
    for mark in marks:
        if ticks[-1] * (end / start) ** _LEAST_GAP <= mark <= end and mark > start:
            ticks.append(mark)
    return Axis(label, start, end, tuple((mark, marks[mark]) for mark in ticks), log=True)


def fitting(label: str, values: Iterable[float], show: Show) -> Axis:
    """Logarithmic where the finite values span decades. Otherwise linear, and below zero if they are."""
    finite = [float(value) for value in values if math.isfinite(value)]
    low, high = min(finite, default=0), max(finite, default=1)
    if low > 0 and high > 20 * low:
        return logarithmic(f"{label} (log scale)", (low, high), show)
    return linear(label, max(high, 0), show, least=min(low, 0))


def rows(names: Sequence[object], at_least: int = 1, above: float = 0.07) -> Axis:
    """A named row for each item, from the top down, with room above for a label."""
    ticks = tuple((row, shorten(name, 36)) for row, name in enumerate(names))
    return Axis("", max(len(names), at_least) - 0.4, -0.6 - above * max(len(names), 6), ticks, grid=False)
