"""Budgets as tables: a row per scenario, however many there are."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from ..basics.arrays import PAST_INT64, Array, Flags, Numbers, largest
from ..basics.errors import InputError, located
from ..scenario.fields import FIELDS
from ..scenario.resolved import Resolved
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario, by_name
from ..scenario.tables import resolved_rows
from .census import least_memory_bytes, usable_and_cached
from .earliest import earliest_finish_seconds
from .formulas import Transfers
from .links import link_bound

BOUND = "shared_transfer_lower_bound_seconds"
EARLIEST = "earliest_finish_seconds"
PROBLEMS = pd.CategoricalDtype(
    [
        "some workers cannot hold the model",
        "no worker can hold the model",
        "cached_workers exceeds workers",
        "a usable worker has no rate",
    ]
)
_NO_PROBLEM, _SOME_LEFT_OUT, _NONE_USABLE, _TOO_MANY_CACHED, _NO_RATE = np.arange(-1, 4, dtype=np.int8)
RESULTS: dict[str, type] = {
    "usable_workers": np.int64,
    "fits": np.bool_,
    "required_memory_bytes_per_worker": np.int64,
    "min_headroom_bytes": np.int64,
    **dict.fromkeys(Transfers._fields, np.int64),
    BOUND: np.float64,
    "problem": np.int8,  # codes into PROBLEMS until the frame is made
}
Columns = dict[str, Array]
Where = int | slice | tuple[slice, ...] | Array  # some rows of a result
NameRow = Callable[[Flags], str]  # words the first row of a mask, for an error


def evaluate(resolved: Resolved, name_row: NameRow = lambda _: "the scenario") -> Columns:
    """The result columns. Each keeps the smallest shape that holds it."""
    int64 = partial(_int64, name_row)
    with located("shared_bytes_per_second"):
        FIELDS["shared_bytes_per_second"].fixed_width(largest(resolved.shared_bytes_per_second))
    workers = int64("workers", resolved.workers)
    required_bytes = int64("required_memory_bytes_per_worker", resolved.demand.memory_bytes)
    usable, cached = usable_and_cached(resolved)
    cached = int64("cached_workers", cached)
    links = link_bound(resolved, usable, cached)
    int64("total_transfer_bytes", links.moved.total_transfer_bytes)  # the first to name, if several overflow
    columns = {
        "usable_workers": usable,
        "fits": usable == workers,
        "required_memory_bytes_per_worker": required_bytes,
        "min_headroom_bytes": int64("available_memory_bytes", least_memory_bytes(resolved)) - required_bytes,
        **{name: int64(name, size_bytes) for name, size_bytes in links.moved._asdict().items()},
    }
    times = {BOUND: links.seconds}
    problems = {_TOO_MANY_CACHED: cached > workers, _NONE_USABLE: usable == 0}
    cannot_run = problems[_TOO_MANY_CACHED] | problems[_NONE_USABLE]
    if resolved.has_throughput:
        times[EARLIEST] = earliest_finish_seconds(resolved)
        if (lacks_rate := np.isnan(times[EARLIEST])).any():
            problems[_NO_RATE] = lacks_rate
    problems[_SOME_LEFT_OUT] = usable != workers
    if cannot_run.any():
        times = {name: np.where(cannot_run, np.nan, seconds) for name, seconds in times.items()}
    first_problem = np.select(np.broadcast_arrays(*problems.values()), list(problems), _NO_PROBLEM)
    return columns | times | {"problem": first_problem}


def _int64(name_row: NameRow, name: str, values: Numbers) -> Array:
    array = np.asarray(values)
    if array.dtype != np.int64 and largest(array) >= PAST_INT64:
        row = name_row(np.asarray(array >= PAST_INT64))
        raise InputError(f"{row}: {name} would overflow int64; calculate() is exact at any size")
    return array.astype(np.int64, copy=False)


def as_frame(columns: Mapping[str, Array | pd.Categorical], index: pd.Index | None = None) -> pd.DataFrame:
    problem = pd.Categorical.from_codes(np.asarray(columns["problem"]), dtype=PROBLEMS, validate=False)
    return pd.DataFrame({**columns, "problem": problem}, index=index, copy=False)


def joined(parts: list[tuple[Where, Columns]], shape: tuple[int, ...]) -> Columns:
    """Whole columns, from the results for some rows or slices of them."""
    dtypes = RESULTS | {name: np.float64 for _, results in parts for name in results if name not in RESULTS}
    columns: Columns = {name: np.empty(shape, dtypes[name]) for name in dtypes}
    for where, results in parts:
        for name, column in columns.items():
            column[where] = results.get(name, np.nan)
        if EARLIEST in columns and EARLIEST not in results:
            cannot_run = results["problem"] > _SOME_LEFT_OUT
            columns["problem"][where] = np.where(cannot_run, results["problem"], _NO_RATE)
    order = [*(name for name in RESULTS if name != "problem"), EARLIEST, "problem"]
    return {name: columns[name] for name in (*order, *columns) if name in columns}


def budget(scenarios: ScenarioLike | Mapping[str, Scenario] | pd.DataFrame) -> pd.DataFrame:
    """Memory and transfer, a row per scenario; with a throughput, the earliest finish too.

    Takes a Scenario, its fields, `{name: Scenario}`, or a DataFrame with a column per field, whose
    index and columns are kept. Workers that cannot hold the model are left out, and `problem` says so.
    """
    if isinstance(scenarios, pd.DataFrame):
        return _table(scenarios)
    named = by_name(scenarios)
    each = [as_scenario(scenarios)] if named is None else list(named.values())
    columns = joined([(row, evaluate(s.resolved)) for row, s in enumerate(each)], (len(each),))
    return as_frame(columns, None if named is None else pd.Index(list(named)))


def _table(frame: pd.DataFrame) -> pd.DataFrame:
    parts: list[tuple[Where, Columns]] = []
    for rows, resolved in resolved_rows(frame) if len(frame) else ():
        results = evaluate(resolved, partial(_first_row, frame.index, rows))
        parts.append((rows if len(rows) < len(frame) else slice(None), results))
    table = as_frame(joined(parts, (len(frame),)), frame.index)
    return pd.concat([frame.drop(columns=table.columns, errors="ignore"), table], axis=1)


def _first_row(labels: pd.Index, rows: Array, chosen: Flags) -> str:
    return f"row {labels[rows[chosen.argmax()]]}"
