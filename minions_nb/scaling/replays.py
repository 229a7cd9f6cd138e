"""Replay logged metrics through a policy, with the same compiled step that the simulator uses."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import units
from ..basics.errors import InputError, refuse
from ..basics.running import compiled
from ..read.cells import Table
from .limiter import check_minimums, compiled_settle, limit_names, pipeline_record
from .pipeline import NO_LIMIT, Limits
from .policies.base import DECIDE, STAGE, Policy, as_policy

_NEEDED = ("replicas", "queue_depth", "processing", "min_replicas", "max_replicas")
_OPTIONAL = (
    "replica_memory_bytes",
    "stage_memory_bytes",
    "target_queue_depth",
    "records_per_second",
    "arrivals",
)
_SIGNATURE = numba.void(
    *(numba.types.FunctionType(DECIDE),) * 2,
    *DECIDE.args,
    numba.int64[::1],
    numba.int64[::1],
    numba.float64[:, ::1],
    numba.float64,
)


def _replay(
    decide: Any,
    settle: Any,
    settings: Any,
    rows: Any,
    pipeline: Any,
    state: Any,
    starts: Any,
    stage_of: Any,
    whole: Any,
    tick_seconds: float,
) -> None:
    p = pipeline[0]
    last = np.full(len(state), -1)  # each stage's latest row
    for tick in range(len(starts) - 1):
        first, end = starts[tick], starts[tick + 1]
        for i in range(first, end):
            if last[stage_of[i]] >= 0:
                row, before = rows[i], rows[last[stage_of[i]]]
                row.proposed, row.final, row.limited_by = before.proposed, before.final, before.limited_by
            last[stage_of[i]] = i
        p.tick, p.elapsed_seconds, p.in_flight, p.total_memory_bytes = (
            tick,
            tick_seconds,
            whole[tick, 0],
            whole[tick, 1],
        )
        present = np.empty((end - first, state.shape[1]))  # a log may leave a stage out of some ticks
        for i in range(first, end):
            present[i - first] = state[stage_of[i]]
        stages = rows[first:end]
        decide(settings, stages, pipeline, present)
        settle(settings, stages, pipeline, present)
        for i in range(first, end):
            state[stage_of[i]] = present[i - first]
        whole[tick, 2] = p.breach


def _numbers(frame: pd.DataFrame, name: str, needed: bool) -> NDArray[np.float64]:
    if name not in frame:
        return np.full(len(frame), np.nan)
    if frame[name].dtype.kind in "iuf":
        values = frame[name].to_numpy(float, na_value=np.nan)
    else:
        kind = units.MEMORY if name.endswith("_bytes") else units.RATE if "per_" in name else units.AMOUNT
        values = Table(frame).parsed(name, kind.parse)
    bad = (values < 0) | (values > 2**53) | (np.isnan(values) & (needed | frame[name].notna().to_numpy()))
    if bad.any():
        row = int(bad.argmax())
        raise InputError(
            f"row {frame.index[row]}, {name}: must be a number from 0 to 2^53, not {frame[name].iloc[row]}"
        )
    return values


def replay(
    policy: Policy, observations: pd.DataFrame | Mapping[str, Any], limits: Limits | None = None
) -> pd.DataFrame:
    """The observations, with the `proposed`, `final`, `limited_by` and `breach` of each decision added.

    A row per `tick` and `stage` gives replicas, queue_depth, processing, min_replicas and max_replicas.
    Rows are independent readings: `replicas` need not follow the last decision.
    """
    try:
        frame = pd.DataFrame(observations)
    except ValueError as error:
        raise InputError(f"observations: expected a DataFrame, or columns by name ({error})") from None
    policy = as_policy(policy)
    needed = (*_NEEDED, *policy.reads)
    refuse([f"observations: no {name} column" for name in ("tick", "stage", *needed) if name not in frame])
    if (bad := frame.duplicated(["tick", "stage"]) | frame[["tick", "stage"]].isna().any(axis=1)).any():
        raise InputError(f"row {bad.idxmax()}: its tick and stage are blank or repeated")
    rows = np.zeros(len(frame), STAGE)
    for name in (*_NEEDED, *_OPTIONAL):
        rows[name] = _numbers(frame, name, name in needed)
    rows["ready"] = np.fmin(_numbers(frame, "ready", False), rows["replicas"])
    busy = np.minimum(1, rows["processing"] / np.maximum(rows["ready"], 1))
    rows["utilization"] = np.where(np.isnan(logged := _numbers(frame, "utilization", False)), busy, logged)
    rows["queue_limit"], rows["limited_by"] = np.inf, NO_LIMIT

    ticks = frame["tick"]
    if ticks.dtype.kind == "O" and not (numbered := pd.to_numeric(ticks, errors="coerce")).hasnans:
        ticks = numbered
    tick_of = pd.factorize(ticks, sort=ticks.dtype.kind != "O")[0]  # other text keeps the log's order
    stage_of, names = pd.factorize(frame["stage"])
    order = np.lexsort((stage_of, tick_of))
    rows, sizes = rows[order], np.bincount(tick_of)
    starts = np.r_[0, np.cumsum(sizes)]
    memory_bytes = np.where(
        np.isnan(rows["stage_memory_bytes"]),
        rows["replicas"] * rows["replica_memory_bytes"],
        rows["stage_memory_bytes"],
    )
    whole = np.zeros((len(sizes), 3))
    for column, (name, parts) in enumerate(
        (("in_flight", rows["queue_depth"] + rows["processing"]), ("total_memory_bytes", memory_bytes))
    ):
        logged = np.fmax.reduceat(_numbers(frame, name, False)[order], starts[:-1])
        whole[:, column] = np.where(
            np.isnan(logged), np.add.reduceat(np.nan_to_num(parts), starts[:-1]), logged
        )
    least = (rows["min_replicas"], np.nan_to_num(rows["min_replicas"] * rows["replica_memory_bytes"]))
    replicas, least_bytes = (np.add.reduceat(part, starts[:-1]).max(initial=0) for part in least)
    pipeline = pipeline_record(limits)
    check_minimums(policy, replicas, least_bytes, limits)
    pipeline["own_limits"] = policy.own_limits
    state = np.zeros((len(names), policy.state_size()))
    compiled(_replay, _SIGNATURE)(
        policy.compiled(),
        compiled_settle(),
        policy.settings(len(names)),
        rows,
        pipeline,
        state,
        starts,
        stage_of[order],
        whole,
        float(policy.tick_seconds),
    )
    rows = rows[np.argsort(order)]
    return frame.assign(
        proposed=rows["proposed"].clip(-(2.0**62), 2.0**62).astype(np.int64),
        final=rows["final"].astype(np.int64),
        limited_by=limit_names(rows["limited_by"]),
        breach=limit_names(whole[tick_of, 2]),
    )
