"""Budgets as tables: a row per scenario, however many there are."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..basics.errors import InputError, located
from ..scenario.scenario import BUDGET_FIELDS, Scenario, as_scenario, required_memory_bytes
from ..scenario.tables import groups
from .census import census
from .formulas import link_seconds, transfer_bytes

BOUND = "shared_transfer_lower_bound_seconds"
PROBLEMS = pd.CategoricalDtype(
    ["some workers cannot hold the model", "no worker can hold the model", "cached_workers exceeds workers"]
)
RESULTS: dict[str, Any] = {
    "usable_workers": np.int64,
    "fits": np.bool_,
    "required_memory_bytes_per_worker": np.int64,
    "min_headroom_bytes": np.int64,
    "model_transfer_bytes": np.int64,
    "input_bytes": np.int64,
    "raw_output_bytes": np.int64,
    "dataset_transfer_bytes": np.int64,
    "total_transfer_bytes": np.int64,
    BOUND: np.float64,
    "problem": np.int8,  # codes into PROBLEMS until the frame is made
}


def evaluate(
    given: Mapping[str, Any], name_row: Callable[[Any], str] = lambda _: "the scenario"
) -> dict[str, Any]:
    """The result columns for given fields, which are numbers or arrays that broadcast together.

    Each result keeps the smallest shape that holds it. `name_row` words a mask's first row for an error.
    """
    v = {
        name: _as_array(name, value)
        for name, value in Scenario.filled(given).items()
        if name in BUDGET_FIELDS
    }
    with np.errstate(over="ignore", invalid="ignore"):
        required = required_memory_bytes(v)
        usable, holding, least_memory = census(v, required)
        cached = v["cached_workers"] if "cached_workers" in given else holding
        moved = transfer_bytes(v, usable, cached)
        _refuse_overflow(v, usable, cached, required, moved["total_transfer_bytes"], name_row)
        fits, unusable, overcached = usable == v["workers"], usable == 0, cached > v["workers"]
        problem = np.maximum(np.int8(3) * overcached, np.add(~fits, unusable, dtype=np.int8)) - np.int8(1)
        rate = v["shared_bytes_per_second"].astype(float)
        seconds = np.asarray(link_seconds(moved["total_transfer_bytes"], rate))
    if (impossible := problem > 0).any():
        np.copyto(seconds, np.nan, where=impossible)
    return {
        "usable_workers": usable,
        "fits": fits,
        "required_memory_bytes_per_worker": required,
        "min_headroom_bytes": least_memory - required,
        **moved,
        BOUND: seconds,
        "problem": problem,
    }


def _as_array(name: str, value: Any) -> Any:
    field = Scenario.fields[name]
    with located(name):
        if isinstance(value, tuple):
            field.fixed_width(max(value))
        return np.asarray(field.fixed_width(value)) if isinstance(value, int | float) else value


def _refuse_overflow(
    v: Mapping[str, Any], usable: Any, cached: Any, required: Any, total: Any, name_row: Callable[[Any], str]
) -> None:
    floats = {name: value for name, value in v.items() if isinstance(value, np.ndarray)}
    # Every result grows with every input, so the largest of each clears most tables at once.
    largest = {name: np.asarray(value.max(), float) for name, value in floats.items()}
    ceiling = transfer_bytes(largest, largest["workers"], 0)["total_transfer_bytes"] + required_memory_bytes(
        largest
    )
    if ceiling < 2.0**62:
        return
    # int64 wraps to a negative below 2^64; floats show anything larger.
    rough = transfer_bytes({name: value.astype(float) for name, value in floats.items()}, usable, cached)
    for name, over in (
        ("required_memory_bytes_per_worker", required < 0),
        ("total_transfer_bytes", (total < 0) | ~(rough["total_transfer_bytes"] < 1.5 * 2.0**63)),
    ):
        if over.any():
            raise InputError(
                f"{name_row(over)}: {name} would overflow int64; calculate() is exact at any size"
            )


def as_frame(columns: dict[str, Any], index: pd.Index | None = None) -> pd.DataFrame:
    problem = pd.Categorical.from_codes(columns["problem"], dtype=PROBLEMS, validate=False)
    return pd.DataFrame(columns | {"problem": problem}, index=index, copy=False)


def budget(scenarios: Scenario | Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
    """Memory and transfer, a row per scenario.

    Takes a Scenario, its fields, `{name: Scenario}`, or a DataFrame with a column per field, whose
    index and columns are kept. Workers that cannot hold the model are left out, and `problem` says so.
    """
    if isinstance(scenarios, pd.DataFrame):
        return _table(scenarios)
    if isinstance(scenarios, Mapping) and {type(s) for s in scenarios.values()} == {Scenario}:
        named, index = list(scenarios.values()), pd.Index(list(scenarios))
    else:
        named, index = [as_scenario(scenarios)], None
    rows = [evaluate(s._given) for s in named]
    return as_frame(
        {name: np.array([row[name] for row in rows], dtype) for name, dtype in RESULTS.items()}, index
    )


def _table(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {name: np.empty(len(frame), dtype) for name, dtype in RESULTS.items()}
    for rows, given in groups(frame) if len(frame) else ():
        results = evaluate(given, lambda mask, rows=rows: f"row {frame.index[rows[mask.argmax()]]}")  # type: ignore[misc]
        for name, values in results.items():
            columns[name][rows if len(rows) < len(frame) else slice(None)] = values
    return pd.concat(
        [frame.drop(columns=list(RESULTS), errors="ignore"), as_frame(columns, frame.index)], axis=1
    )
