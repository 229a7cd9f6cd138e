"""A load: a Series of records per step on an evenly spaced time index."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..basics import human, portable, units
from ..basics.errors import InputError, located
from ..basics.fields import Field

MOST_STEPS = 50_000_000
LONG_GAP_SECONDS = 600
STEP = Field[float]("Step", units.DURATION, positive=True, most=365 * 86400)


def step_length(step_seconds: object) -> pd.Timedelta:
    with located("step_seconds"):
        if (seconds := STEP.number(step_seconds)) < 1e-6:
            raise InputError("must be at least a microsecond")
    return pd.Timedelta(round(seconds * 1e9), "ns")


def check_steps(steps: float, step_seconds: float) -> None:
    if steps > MOST_STEPS:
        raise InputError(
            f"{human.duration(steps * step_seconds)} in steps of {human.duration(step_seconds)} is "
            f"{steps:,.0f} steps, over the limit of {MOST_STEPS:,}; use a larger step_seconds"
        )


class Steps(NamedTuple):
    """A load without its index.

    records: how many arrive in each step.
    step_seconds: the length of a step.
    """

    records: NDArray[np.float64]
    step_seconds: float


def as_load(
    records: ArrayLike, step: pd.Timedelta, start: pd.Timestamp | pd.Timedelta | None = None
) -> "pd.Series[float]":
    values = np.asarray(records, float)
    index: pd.Index
    if isinstance(start, pd.Timestamp):
        index = pd.date_range(start, periods=len(values), freq=step, unit="ns")
    else:
        index = pd.timedelta_range(start or pd.Timedelta(0), periods=len(values), freq=step, unit="ns")
    return pd.Series(values, index.rename("time"), name="records")


def unpack(load: object) -> Steps:
    """A load's records and its step in seconds, checked."""
    index = getattr(load, "index", None)
    if (
        not isinstance(load, pd.Series)
        or not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex)
        or load.empty
    ):
        raise InputError(
            "load: expected a Series of records per step on a time index; see loads and read_load"
        )
    if isinstance(index.freq, pd.offsets.Tick):
        step_seconds = index.freq.nanos / 1e9
    elif isinstance(index.freq, pd.offsets.Day) and len(index) == 1:
        step_seconds = index.freq.n * 86_400
    else:
        gaps = np.diff(index.values) / np.timedelta64(1, "s")
        step_seconds = gaps[0] if len(gaps) and (gaps == gaps[0]).all() else 0
    if not step_seconds > 0:
        raise InputError("load: its times must rise in even steps; resample it, or use read_load")
    if load.dtype.kind not in "iuf":
        raise InputError(f"load: holds {load.dtype}, not numbers")
    records = load.to_numpy(float, na_value=np.nan)
    if not 0 <= records.min() <= records.max() < np.inf:
        bad = int(np.argmin(np.isfinite(records) & (records >= 0)))
        if np.isnan(records[bad]):
            unknown = human.duration(np.isnan(records).sum() * step_seconds)
            raise InputError(
                f"load: nan at {index[bad]} is not a number of records: the trace has gaps, and {unknown} "
                "of its traffic is unknown. Slice the load to a part that is known, or give read_load "
                "gaps='interpolate' (traffic went on) or gaps='quiet' (nothing arrived)"
            )
        raise InputError(f"load: {records[bad]} at {index[bad]} is not a number of records")
    return Steps(records, float(step_seconds))


def longest_silence_seconds(records: NDArray[np.float64], step_seconds: float) -> float:
    busy = np.flatnonzero(np.r_[1, records, 1])
    return float(np.diff(busy).max() - 1) * step_seconds


def spread(
    starts_seconds: ArrayLike, ends_seconds: ArrayLike, records: ArrayLike, step_seconds: float
) -> NDArray[np.float64]:
    """Share each interval's records among the steps that it overlaps. The total is kept."""
    steps = int(np.ceil(np.asarray(ends_seconds)[-1] / step_seconds - 1e-9))
    check_steps(steps, step_seconds)
    total = np.cumsum(np.asarray(records))
    knots = np.column_stack([starts_seconds, ends_seconds]).ravel()
    levels = np.column_stack([np.r_[0, total[:-1]], total]).ravel()
    so_far = portable.interpolate(np.arange(steps + 1) * step_seconds, knots, levels)
    return np.diff(so_far).clip(0)
