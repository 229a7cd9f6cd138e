"""Synthetic load: records per step. Arrivals are Poisson and seeded, or exact with `poisson=False`.

Rates are records per second, and every quantity also takes text such as "1.5M/day" or "2h".
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..basics import portable, units
from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.fields import argument
from ..read.steps import as_load, check_steps, spread, step_length, unpack

__all__ = ["burst", "combine", "daily", "ramp", "steady", "step"]

Quantity = float | str


def _rates(**values: Quantity) -> list[float]:
    return [argument(name, value, units.RATE, most=1e10) for name, value in values.items()]


def _seconds(name: str, value: Quantity | None, default: float = 0) -> float:
    return default if value is None else float(argument(name, value, units.DURATION))


def _load(
    so_far: Callable[[Floats, float], Floats],
    duration_seconds: Quantity,
    step_seconds: Quantity,
    poisson: bool,
    seed: int,
) -> "pd.Series[float]":
    """`so_far(t, end)` is the records expected by time t, so a burst shorter than a step is not lost."""
    step = step_length(step_seconds)
    end = argument("duration_seconds", duration_seconds, units.DURATION, positive=True)
    length_seconds = step.value / 1e9
    check_steps(steps := max(1, np.ceil(end / length_seconds - 1e-9)), length_seconds)
    edges = np.minimum(np.arange(steps + 1) * length_seconds, end)
    expected = np.maximum(np.diff(so_far(edges, end)), 0)
    rng = np.random.default_rng(argument("seed", seed, units.COUNT))
    load = as_load(rng.poisson(expected) if poisson else expected, step)
    load.attrs["synthetic"] = True  # charts say so
    return load


def steady(
    records_per_second: Quantity,
    duration_seconds: Quantity = 3600,
    *,
    step_seconds: Quantity = 1,
    poisson: bool = True,
    seed: int = 0,
) -> "pd.Series[float]":
    """One rate throughout."""
    [rate] = _rates(records_per_second=records_per_second)
    return _load(lambda t, _: rate * t, duration_seconds, step_seconds, poisson, seed)


def step(
    before_per_second: Quantity,
    after_per_second: Quantity,
    duration_seconds: Quantity = 3600,
    *,
    at_seconds: Quantity | None = None,
    step_seconds: Quantity = 1,
    poisson: bool = True,
    seed: int = 0,
) -> "pd.Series[float]":
    """One rate, then another from `at_seconds` (by default, a third of the way)."""
    before, after = _rates(before_per_second=before_per_second, after_per_second=after_per_second)

    def so_far(t: Floats, end: float) -> Floats:
        early = np.minimum(t, _seconds("at_seconds", at_seconds, end / 3))
        return before * early + after * (t - early)

    return _load(so_far, duration_seconds, step_seconds, poisson, seed)


def ramp(
    first_per_second: Quantity,
    last_per_second: Quantity,
    duration_seconds: Quantity = 3600,
    *,
    step_seconds: Quantity = 1,
    poisson: bool = True,
    seed: int = 0,
) -> "pd.Series[float]":
    """A straight line from one rate to another."""
    first, last = _rates(first_per_second=first_per_second, last_per_second=last_per_second)
    return _load(
        lambda t, end: first * t + (last - first) * t**2 / (2 * end),
        duration_seconds,
        step_seconds,
        poisson,
        seed,
    )


def burst(
    base_per_second: Quantity,
    peak_per_second: Quantity,
    duration_seconds: Quantity = 3600,
    *,
    every_seconds: Quantity | None = None,
    lasting_seconds: Quantity | None = None,
    step_seconds: Quantity = 1,
    poisson: bool = True,
    seed: int = 0,
) -> "pd.Series[float]":
    """A base rate, with a burst at the peak rate in the middle of every period.

    By default a period is 30 min, or half of a shorter load, and its burst lasts a sixth of it.
    """
    base, peak = _rates(base_per_second=base_per_second, peak_per_second=peak_per_second)

    def so_far(t: Floats, end: float) -> Floats:
        every = _seconds("every_seconds", every_seconds, min(1800, end / 2))
        lasting = _seconds("lasting_seconds", lasting_seconds, every / 6)
        if not 0 < lasting <= every:
            raise InputError("lasting_seconds: must be above 0, and at most every_seconds")
        periods, into = np.divmod(t, every)
        at_peak = periods * lasting + np.clip(into - (every - lasting) / 2, 0, lasting)
        return np.asarray(peak * at_peak + base * (t - at_peak))

    return _load(so_far, duration_seconds, step_seconds, poisson, seed)


def daily(
    low_per_second: Quantity,
    peak_per_second: Quantity,
    duration_seconds: Quantity = 86_400,
    *,
    peak_at_seconds: Quantity = "14h",
    step_seconds: Quantity = 1,
    poisson: bool = True,
    seed: int = 0,
) -> "pd.Series[float]":
    """A smooth wave with one peak a day."""
    low, peak = _rates(low_per_second=low_per_second, peak_per_second=peak_per_second)
    peak_at = _seconds("peak_at_seconds", peak_at_seconds)

    def so_far(t: Floats, _: float) -> Floats:
        wave_seconds = portable.sine((t - peak_at) / 86_400) * 86_400 / (2 * np.pi)
        return (peak + low) / 2 * t + (peak - low) / 2 * wave_seconds

    return _load(so_far, duration_seconds, step_seconds, poisson, seed)


def combine(*loads: "pd.Series[float]") -> "pd.Series[float]":
    """Add loads of any lengths. They start together, at the first one's time, on the finest step."""
    if not loads:
        raise InputError("combine needs at least one load")
    parts = [unpack(load) for load in loads]
    finest_seconds = min(seconds for _, seconds in parts)
    columns = []
    for records, seconds in parts:
        edges = np.arange(len(records) + 1) * seconds
        columns.append(
            records if seconds == finest_seconds else spread(edges[:-1], edges[1:], records, finest_seconds)
        )
    total = np.zeros(max(map(len, columns)))
    for records in columns:
        total[: len(records)] += records
    combined = as_load(total, step_length(finest_seconds), loads[0].index[0])
    combined.attrs["synthetic"] = any(load.attrs.get("synthetic") for load in loads)
    return combined
