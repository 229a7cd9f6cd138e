"""Axes as values. Limits move in coarse steps, so that a live figure can keep its background."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..basics import human, units
from .style import shorten

_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, *(3600 * h for h in (1, 2, 3, 6, 12, 24, 48, 168)))
_TIME_MARKS = {
    units.DURATION.parse(text): text
    for text in (
        *("1 ms", "0.1 s", "1 s", "10 s", "1 min", "10 min", "1 h", "6 h"),
        *("1 day", "1 week", "30 days", "1 year", "10 years", "100 years"),
    )
}


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]
    log: bool = False
    grid: bool = True


def round_up(value: float, steps: Sequence[int] = (1, 2, 5)) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (*steps, 10) if step * decade >= value * (1 - 1e-9))


def linear(label: str, most: float, show: Callable[[float], str] = human.count, steps: int = 5) -> Axis:
    """From zero to a round number at or above `most`."""
    most = most if 0 < most < math.inf else 1
    if show is human.memory:
        step = 2.0 ** math.ceil(math.log2(most / steps))
    elif show is human.duration and 1 < most / steps <= _TIME_STEPS[-1]:
        step = next(step for step in _TIME_STEPS if step >= most / steps)
    else:
        unit = 86400 if show is human.duration and most > 86400 else 1
        step = round_up(most / steps / unit) * unit
    count = math.ceil(most / step - 1e-9)
    return Axis(
        label, 0, count * step, tuple((i * step, show(i * step) if i else "0") for i in range(count + 1))
    )


def whole(label: str, most: float, steps: int = 5) -> Axis:
    """A linear axis for things that are counted."""
    return linear(label, max(most, steps), steps=steps)


def logarithmic(label: str, values: Iterable[float], show: Callable[[float], str] = human.count) -> Axis:
    """Whole decades, or round durations, around the positive finite values."""
    values = [value for value in values if 0 < value < math.inf] or [1]
    low, high = min(values), max(values)
    marks: dict[float, str]
    if show is human.duration and min(_TIME_MARKS) <= low and high <= max(_TIME_MARKS):
        marks = _TIME_MARKS
    else:
        unit = 1.25 if show is human.link else 1  # round in bits
        first, last = math.floor(math.log10(low / unit)), math.ceil(math.log10(high / unit))
        stride = 1 + (last - first) // 9
        marks = {
            unit * 10.0**power: show(unit * 10.0**power)
            for power in range(first - stride, last + 2 * stride, stride)
        }
    start = max((mark for mark in marks if mark <= low and mark < high), default=min(marks))
    end = min((mark for mark in marks if mark >= high and mark > start), default=max(marks))
    ticks = [start]
    for mark in marks:  # skip any whose label would touch the last
        if ticks[-1] * (end / start) ** 0.095 <= mark <= end and mark > start:
            ticks.append(mark)
    return Axis(label, start, end, tuple((mark, marks[mark]) for mark in ticks), log=True)


def rows(names: Sequence[object], at_least: int = 1, above: float = 0.07) -> Axis:
    """A named row for each item, from the top down, with room above for a label."""
    ticks = tuple((row, shorten(name, 36)) for row, name in enumerate(names))
    return Axis("", max(len(names), at_least) - 0.4, -0.6 - above * max(len(names), 6), ticks, grid=False)
