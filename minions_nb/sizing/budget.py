"""Budgets as tables: a row per scenario, however many there are."""

from collections.abc import Callable, Mapping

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

    def int64(name: str, values: Numbers) -> Array:
        array = np.asarray(values)
        if array.dtype != np.int64 and largest(array) >= PAST_INT64:
            raise InputError(
                f"{name_row(np.asarray(array >= PAST_INT64))}: {name} would overflow int64; "
                "calculate() is exact at any size"
            )
        return array.astype(np.int64, copy=False)

    with located("shared_bytes_per_second"):
        FIELDS["shared_bytes_per_second"].fixed_width(largest(resolved.shared_bytes_per_second))
    workers = int64("workers", resolved.workers)
    required = int64("required_memory_bytes_per_worker", resolved.demand.memory_bytes)
    usable, cached = usable_and_cached(resolved)
    cached = int64("cached_workers", cached)
    links = link_bound(resolved, usable, cached)
    exact, seconds = links.moved, links.seconds
    int64("total_transfer_bytes", exact.total_transfer_bytes)
    fits = usable == workers
    problem = np.select(
        np.broadcast_arrays(cached > workers, usable == 0, ~fits),
        [_TOO_MANY_CACHED, _NONE_USABLE, _SOME_LEFT_OUT],
        _NO_PROBLEM,
    )
    if (impossible := problem > _SOME_LEFT_OUT).any():
        seconds = np.where(impossible, np.nan, seconds)
    earliest = {}
    if resolved.has_throughput:
        earliest[EARLIEST] = finish = earliest_finish_seconds(resolved)
        if (unrated := np.isnan(finish)).any():
            problem = np.where(unrated & ~impossible, _NO_RATE, problem)
        if impossible.any():
            earliest[EARLIEST] = np.where(impossible, np.nan, finish)
    return {
        "usable_workers": usable,
        "fits": fits,
        "required_memory_bytes_per_worker": required,
        "min_headroom_bytes": int64("available_memory_bytes", least_memory_bytes(resolved)) - required,
        **{name: int64(name, values) for name, values in exact._asdict().items()},
        BOUND: seconds,
        **earliest,
        "problem": problem,
    }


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
            columns["problem"][where] = np.where(
                results["problem"] > _SOME_LEFT_OUT, results["problem"], _NO_RATE
            )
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
        results = evaluate(resolved, lambda mask, rows=rows: f"row {frame.index[rows[mask.argmax()]]}")  # type: ignore[misc]
        parts.append((rows if len(rows) < len(frame) else slice(None), results))
    table = as_frame(joined(parts, (len(frame),)), frame.index)
    return pd.concat([frame.drop(columns=table.columns, errors="ignore"), table], axis=1)
