"""Replay logged metrics through a policy, with the same compiled step that the simulator uses."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import units
from ..basics.arrays import Floats
from ..basics.errors import InputError, located, refuse
from ..basics.running import compiled, record_type
from ..read.tables.cells import Table
from ..read.tables.times import read_times
from .engine import copy_items
from .limiter import check_minimums, compiled_settle, limit_names, pipeline_record
from .pipeline import Limits
from .policies.base import Policy, as_policy
from .policies.readings import DECIDE, Decide, Pipeline, Stages, blank_stages
from .rounding import as_counts

_NEEDED = ("replicas", "queue_depth", "processing", "min_replicas", "max_replicas")
_OPTIONAL = (
    "replica_memory_bytes",
    "stage_memory_bytes",
    "target_queue_depth",
    "records_per_second",
    "arrivals",
)
_EARLIEST_UNIX_SECONDS = 1e9
_KINDS = {
    "replica_memory_bytes": units.MEMORY,
    "stage_memory_bytes": units.MEMORY,
    "total_memory_bytes": units.MEMORY,
    "records_per_second": units.RATE,
}


class _Tick(Protocol):
    """One tick of a log whose rows are sorted by tick."""

    first_row: int
    end_row: int
    elapsed_seconds: float
    in_flight: float
    total_memory_bytes: float
    breach: float  # filled in by the replay


_TICK = record_type(_Tick)
_SIGNATURE = numba.void(
    numba.types.FunctionType(DECIDE),  # decide
    numba.types.FunctionType(DECIDE),  # settle
    *DECIDE.args,
    numba.from_dtype(_TICK)[::1],
    numba.int64[::1],  # stage_of
)


def _replay(
    decide: Decide,
    settle: Decide,
    settings: Floats,
    rows: Stages,
    pipeline: Pipeline,
    state: Floats,
    ticks: Sequence[_Tick],
    stage_of: NDArray[np.int64],
) -> None:
    """Write each tick's decision into its rows. `stage_of` gives each row's stage."""
    whole = pipeline[0]
    latest_row = np.full(len(state), -1)  # by stage
    for number, tick in enumerate(ticks):
        first, end = tick.first_row, tick.end_row
        present = np.empty((end - first, state.shape[1]))  # a log may leave a stage out of some ticks
        for i in range(first, end):
            copy_items(state[stage_of[i]], present[i - first])
            if latest_row[stage_of[i]] >= 0:
                row, before = rows[i], rows[latest_row[stage_of[i]]]
                row.proposed, row.final, row.limited_by = before.proposed, before.final, before.limited_by
            latest_row[stage_of[i]] = i
        whole.tick, whole.elapsed_seconds = number, tick.elapsed_seconds
        whole.now_seconds += tick.elapsed_seconds if number else 0.0
        whole.in_flight, whole.total_memory_bytes = tick.in_flight, tick.total_memory_bytes
        stages = rows[first:end]
        decide(settings, stages, pipeline, present)
        settle(settings, stages, pipeline, present)
        for i in range(first, end):
            copy_items(present[i - first], state[stage_of[i]])
        tick.breach = whole.breach


def _numbers(frame: pd.DataFrame, name: str, needed: bool = False) -> Floats:
    """A checked column. It is NaN where an optional reading is blank or missing."""
    if name not in frame:
        return np.full(len(frame), np.nan)
    if frame[name].dtype.kind in "iuf":
        values = frame[name].to_numpy(float, na_value=np.nan)
    else:
        values = Table(frame).parsed(name, _KINDS.get(name, units.AMOUNT).parse)
    bad = (values < 0) | (values > 2**53) | (np.isnan(values) & (needed | frame[name].notna().to_numpy()))
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"row {frame.index[row]}, {name}: must be a number from 0 to 2^53, not {frame[name].iloc[row]}"
        )
    return values


def replay(
    policy: Policy,
    observations: pd.DataFrame | Mapping[str, object],
    limits: Limits | None = None,
    *,
    day_first: bool | None = None,
) -> pd.DataFrame:
    """The observations, with the `proposed`, `final`, `limited_by` and `breach` of each decision added.

    A row per `tick` and `stage` gives replicas, queue_depth, processing, min_replicas and max_replicas.
    Rows are independent readings: `replicas` need not follow the last decision. Ticks that are times
    keep their own spacing, and others are the policy's `tick_seconds` apart. `day_first` is for 01/05.
    """
    try:
        frame = pd.DataFrame(observations)
    except ValueError as error:
        raise InputError(f"observations: expected a DataFrame, or columns by name ({error})") from None
    policy = as_policy(policy)
    rows = _readings(frame, needed=(*_NEEDED, *policy.reads))
    tick_of, gaps_seconds = _tick_numbers(frame["tick"], day_first)
    stage_of, names = pd.factorize(frame["stage"])
    for name, values in policy.stage_settings(len(names)).items():
        rows[name] = values[stage_of]
    order = np.lexsort((stage_of, tick_of))
    rows = rows[order]
    ticks = _ticks(frame, order, rows, np.bincount(tick_of))
    ticks["elapsed_seconds"] = policy.tick_seconds
    if len(gaps_seconds):  # the first tick is taken to be as long as the second
        ticks["elapsed_seconds"] = np.r_[gaps_seconds[0], gaps_seconds]
        policy = policy.replace(tick_seconds=float(np.clip(np.median(gaps_seconds), 1e-3, 1e9)))
    # A policy's window must have room for the closest ticks.
    closest_seconds = max(gaps_seconds.min(initial=policy.tick_seconds), min(1, policy.tick_seconds))
    state_size = policy.replace(tick_seconds=closest_seconds).state_size()

    pipeline = pipeline_record(limits)
    pipeline["own_limits"] = policy.own_limits
    least_replicas = _sum_by_tick(rows["min_replicas"], ticks).max(initial=0)
    least_bytes = _sum_by_tick(rows["min_replicas"] * rows["replica_memory_bytes"], ticks).max(initial=0)
    check_minimums(type(policy), least_replicas, least_bytes, limits)
    settings, state = policy.settings(len(names)), np.zeros((len(names), state_size))
    run = compiled(_replay, _SIGNATURE)
    run(policy.compiled(), compiled_settle(), settings, rows, pipeline, state, ticks, stage_of[order])

    rows = rows[np.argsort(order)]
    return frame.assign(
        proposed=as_counts(rows["proposed"]),
        final=rows["final"].astype(np.int64),
        limited_by=limit_names(rows["limited_by"]),
        breach=limit_names(ticks["breach"][tick_of]),
    )


def _readings(frame: pd.DataFrame, needed: tuple[str, ...]) -> NDArray[np.void]:
    """The log's rows, as a policy sees stages."""
    missing = [name for name in ("tick", "stage", *needed) if name not in frame]
    refuse([f"observations: no {name} column" for name in missing])
    if (bad := frame.duplicated(["tick", "stage"]) | frame[["tick", "stage"]].isna().any(axis=1)).any():
        raise InputError(
            f"row {bad.idxmax()}: its tick and stage are blank or repeated; each stage has one row a tick"
        )
    rows = blank_stages(len(frame))
    for name in (*_NEEDED, *_OPTIONAL):
        rows[name] = _numbers(frame, name, needed=name in needed)
    rows["ready"] = np.fmin(_numbers(frame, "ready"), rows["replicas"])
    rows["outputs_per_record"] = np.nan_to_num(_numbers(frame, "outputs_per_record"), nan=1)
    busy_share = np.minimum(1, rows["processing"] / np.maximum(rows["ready"], 1))
    rows["utilization"] = _fill_blanks(_numbers(frame, "utilization"), busy_share)
    return rows


def _tick_numbers(ticks: pd.Series, day_first: bool | None) -> tuple[NDArray[np.intp], Floats]:
    """Each row's tick, counted from 0, and the seconds between the ticks if they are times.

    Numbers and times are sorted; other text keeps the log's order.
    """
    if ticks.dtype.kind == "O" and not (numbered := pd.to_numeric(ticks, errors="coerce")).hasnans:
        ticks = numbered
    if not _are_times(ticks):
        return pd.factorize(ticks, sort=ticks.dtype.kind != "O")[0], np.empty(0)
    if re.fullmatch(r"\d\d?:[\d:.]+ ?([ap]m)?", str(ticks.iloc[0]), re.IGNORECASE):
        ticks = _dated(ticks)
    with located("tick"):
        times = read_times(Table(ticks.to_frame("tick")), ["tick"], unit=None, zone=None, day_first=day_first)
    nanoseconds, tick_of = np.unique(times.nanoseconds, return_inverse=True)
    return tick_of, np.diff(nanoseconds) / 1e9


def _dated(clocks: pd.Series) -> pd.Series:
    """Times of day on dates. A clock that falls back by over 12 hours has passed midnight."""
    times = pd.to_datetime("2000-01-01 " + clocks.astype(str), format="mixed", errors="coerce")
    midnights = (times.diff() < pd.Timedelta(hours=-12)).cumsum()
    return times + pd.to_timedelta(midnights, "D")


def _are_times(ticks: pd.Series) -> bool:
    """Dates, durations and Unix times are. Smaller numbers only count the ticks."""
    if ticks.empty:
        return False
    if ticks.dtype.kind in "iuf":
        return bool(ticks.min() >= _EARLIEST_UNIX_SECONDS)
    return ticks.dtype.kind in "mM" or bool(re.search(r"\d:\d\d|\d[-/.]\d+[-/.]\d", str(ticks.iloc[0])))


def _ticks(
    frame: pd.DataFrame, order: NDArray[np.intp], rows: NDArray[np.void], sizes: NDArray[np.intp]
) -> NDArray[np.void]:
    """Each tick's rows, and its totals: as logged, or else summed over its stages.

    `rows` are the frame's rows in `order`, and `sizes` says how many each tick has.
    """
    ticks = np.zeros(len(sizes), _TICK)
    ticks["end_row"] = np.cumsum(sizes)
    ticks["first_row"] = ticks["end_row"] - sizes
    configured_bytes = rows["replicas"] * rows["replica_memory_bytes"]
    by_stage = {
        "in_flight": rows["queue_depth"] + rows["processing"],
        "total_memory_bytes": _fill_blanks(rows["stage_memory_bytes"], configured_bytes),
    }
    for name, parts in by_stage.items():
        logged = np.fmax.reduceat(_numbers(frame, name)[order], ticks["first_row"])
        ticks[name] = _fill_blanks(logged, _sum_by_tick(parts, ticks))
    return ticks


def _sum_by_tick(values: Floats, ticks: NDArray[np.void]) -> Floats:
    return np.add.reduceat(np.nan_to_num(values), ticks["first_row"])


def _fill_blanks(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)
