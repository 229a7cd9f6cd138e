"""Sampled series as records in even steps, and the stretches that no sample covers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...basics import portable
from ...basics.errors import InputError
from ..steps import LONG_GAP_SECONDS, check_steps, spread
from .meanings import Meaning

_LONG_GAP_SAMPLES = 10
_ROUND_NANOSECONDS = 10**10  # times that all keep to a multiple of ten seconds or more do not by chance
Nanoseconds = NDArray[np.int64]


class Samples(NamedTuple):
    """One series, in order of time. A missing value is NaN. A label tells it from others in its column."""

    name: str
    nanoseconds: Nanoseconds
    numbers: NDArray[np.float64]
    meaning: Meaning
    label: str = ""


class Counted(NamedTuple):
    """A trace in even steps. Its times are in nanoseconds, as in `Times`.

    records: how many arrive in each step. A step inside a long gap is NaN.
    start: when the first step opens.
    gaps: when each stretch with no samples opens and closes.
    """

    records: NDArray[np.float64]
    start: int
    gaps: list[list[int]]


class _Intervals(NamedTuple):
    opens: Nanoseconds
    closes: Nanoseconds
    records: NDArray[np.float64]


def is_sampled(nanoseconds: Nanoseconds) -> bool:
    """A series keeps to a beat or to round times. The requests of a log do not."""
    distinct, repeats = np.unique(nanoseconds[:100_000], return_counts=True)
    spacings = np.diff(distinct)
    if not len(spacings):
        return False
    if repeats.max() == 1 and np.gcd.reduce(spacings) >= _ROUND_NANOSECONDS:
        return True
    return _keeps_a_beat(spacings) and bool(np.mean(repeats == np.median(repeats)) > 0.8)


def is_uneven(nanoseconds: Nanoseconds) -> bool:
    """Whether the times are too ragged for a series, even one that is sampled late or has gaps."""
    distinct = np.unique(nanoseconds[:100_000])
    if len(distinct) < 4 or is_sampled(distinct):
        return False
    spacings = np.diff(distinct)
    usual = np.quantile(spacings, 0.5, method="lower")
    return bool(np.mean(abs(spacings - usual) <= 0.25 * usual) <= 0.5)


def are_events(series: list[Samples]) -> bool:
    """Counts at uneven times are a log of requests, each with its number of records."""
    return all(
        one.meaning.kind == "count" and not one.meaning.looks_back and is_uneven(one.nanoseconds)
        for one in series
    )


def count_events(series: list[Samples], step: int) -> Counted:
    records = np.concatenate([np.nan_to_num(one.numbers) * one.meaning.scale for one in series])
    return count_requests(np.concatenate([one.nanoseconds for one in series]), step, records)


def count_requests(
    nanoseconds: Nanoseconds, step: int, records: NDArray[np.float64] | None = None
) -> Counted:
    start = int(nanoseconds.min())
    check_steps((int(nanoseconds.max()) - start) // step + 1, step / 1e9)
    steps = nanoseconds - start
    steps //= step
    return Counted(np.bincount(steps, records).astype(float), start, gaps=[])


def count_samples(series: list[Samples], step: int, on_grid: bool, gap_rule: str) -> Counted:
    """The sum of the series. Pods come and go, so a gap is a time that none of them covers."""
    beat = _beat(series, on_grid)
    parts = [part for one in series if len((part := _intervals(one, beat)).opens)]
    if not parts:
        raise InputError(
            f"{series[0].name!r} needs two values or more of one series, to show the time that each covers"
        )
    opens = np.sort(np.concatenate([part.opens for part in parts]))
    closes = np.sort(np.concatenate([part.closes for part in parts]))
    start, end = int(opens[0]), int(closes[-1])
    for one in series:  # blank rows at either end belong to the trace
        if one.meaning.kind != "counter":
            shift = beat if one.meaning.looks_back else 0
            start = min(start, int(one.nanoseconds[0]) - shift)
            end = max(end, int(one.nanoseconds[-1]) + beat - shift)
    check_steps(steps := -((start - end) // step), step / 1e9)
    records = np.zeros(steps)
    for part in parts:
        shares = spread((part.opens - start) / 1e9, (part.closes - start) / 1e9, part.records, step / 1e9)
        records[: len(shares)] += shares[:steps]
    between = np.column_stack([np.r_[start, closes], np.r_[opens, end]])
    gaps = between[between[:, 0] < between[:, 1]]
    if gap_rule == "interpolate" and len(gaps):
        records = _interpolated(records, (gaps - start) / 1e9, step / 1e9)
    elif gap_rule == "unknown":
        for gap_opens, gap_closes in (gaps[_is_long(gaps[:, 1] - gaps[:, 0], beat)] - start).tolist():
            # A step that is partly known keeps its records, and so the total is kept.
            records[-(-gap_opens // step) : gap_closes // step] = np.nan
    return Counted(records, start, gaps.tolist())


def _interpolated(
    records: NDArray[np.float64], gaps_seconds: NDArray[np.float64], step_seconds: float
) -> NDArray[np.float64]:
    """Each gap at a rate that runs straight from the rate before it to the rate after it."""
    opens, closes = gaps_seconds.T
    shares = spread(opens, closes, closes - opens, step_seconds)[: len(records)] / step_seconds
    missing = np.pad(shares, (0, len(records) - len(shares)))
    known = np.flatnonzero(missing < 1 - 1e-6)
    if not len(known):
        return records
    usual = portable.interpolate(np.arange(len(records)), known, records[known] / (1 - missing[known]))
    return np.asarray(records + usual * missing)


def _keeps_a_beat(spacings: Nanoseconds) -> bool:
    usual = np.median(spacings)
    return bool(np.mean(abs(spacings - usual) <= 0.05 * usual) > 0.6)


def _beat(series: list[Samples], on_grid: bool) -> int:
    """The time that one sample stands for. In a sparse series, that is the grid that they all lie on."""
    spacings = np.concatenate([np.diff(one.nanoseconds) for one in series])
    if not len(spacings):
        spacings = np.diff(np.unique(np.concatenate([one.nanoseconds for one in series])))
    if not len(spacings):
        raise InputError(f"{series[0].name!r} needs two values or more, to show how far apart they are")
    grid, shortest = int(np.gcd.reduce(spacings)), int(spacings.min())
    if on_grid and 10 * grid >= shortest:  # a finer grid is only jitter
        return grid
    if grid == shortest >= _ROUND_NANOSECONDS and not _keeps_a_beat(spacings):
        return grid
    return int(np.quantile(spacings, 0.5, method="lower"))


def _counter_intervals(times: Nanoseconds, numbers: NDArray[np.float64], beat: int) -> _Intervals:
    """A counter keeps counting through a gap, unless it was reset there: then it counts from zero."""
    rises, lengths = np.diff(numbers), np.diff(times)
    reset = rises < 0
    records = np.where(reset, numbers[1:], rises)
    if records[~reset].any():
        # What came since a reset is given the time that it takes at the usual rate. The rest is a gap.
        needed = np.maximum(records * lengths[~reset].sum() / records[~reset].sum(), beat)
        lengths = np.where(reset & _is_long(lengths, beat), np.minimum(needed, lengths), lengths).astype(
            np.int64
        )
    return _Intervals(times[1:] - lengths, times[1:], records)


def _is_long(lengths: Nanoseconds, beat: int) -> NDArray[np.bool_]:
    return lengths > min(LONG_GAP_SECONDS * 10**9, _LONG_GAP_SAMPLES * beat)


def _intervals(series: Samples, beat: int) -> _Intervals:
    known, meaning = ~np.isnan(series.numbers), series.meaning
    times, numbers = series.nanoseconds[known], series.numbers[known] * meaning.scale
    if meaning.kind == "counter":
        return _counter_intervals(times, numbers, beat)
    # A sample reaches to its neighbour, unless samples are missing between them.
    spacings = np.diff(times)
    reach = np.where(spacings > 1.5 * beat, beat, spacings)
    lengths = np.r_[beat, reach] if meaning.looks_back else np.r_[reach, beat]
    opens = times - lengths if meaning.looks_back else times
    if meaning.kind == "rate":
        numbers = numbers * (lengths / 1e9)
    elif meaning.window_seconds:  # windows that overlap would count a record several times
        numbers = numbers * (lengths / 1e9 / meaning.window_seconds)
    return _Intervals(opens, opens + lengths, numbers)
