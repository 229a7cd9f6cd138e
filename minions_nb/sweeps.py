"""What-if grids: a budget for every combination of the swept values."""

from collections.abc import Iterable, Mapping, Sized
from itertools import product
from math import prod
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .basics import human, units
from .basics.errors import InputError, refuse, unknown
from .basics.fields import argument
from .scenario.scenario import MODEL_SIZES, Scenario, as_scenario, is_many
from .sizing.budget import BOUND, RESULTS, as_frame, evaluate

MOST_ROWS = 20_000_000
_DRIVERS = (
    "records",
    "shared_bytes_per_second",
    "vector_dimensions",
    "bytes_per_component",
    "input_bytes_per_record",
    "model_download_bytes",
)


def sweep(
    scenario: Scenario | Mapping[str, Any], /, *, max_rows: int = MOST_ROWS, **axes: object
) -> pd.DataFrame:
    """A budget for every combination, last axis fastest: the swept fields, then the results.

    `sweep(s, records=["1M", "40M"], vector_dimensions=[384, 768])` has four rows. A list is always an
    axis; a single value is an axis of one. Name fleets with a dict: `fleet={"office": a, "lab": b}`.
    """
    s = as_scenario(scenario)
    refuse([unknown(name, Scenario.fields) for name in axes if name not in Scenario.fields])
    listed = {name: _listed(values) for name, values in axes.items()}
    refuse([f"{name}: has no values to sweep" for name, values in listed.items() if not _length(values)])
    rows = prod(map(_length, listed.values()))
    max_rows = argument("max_rows", max_rows, units.COUNT)
    if rows > max_rows:
        raise InputError(
            f"the sweep has {rows:,} rows (about {human.size(rows * (74 + 8 * len(axes)))}), over the limit "
            f"of {max_rows:,}; pass max_rows={rows} to run it anyway"
        )
    shape = tuple(map(len, listed.values())) or (1,)
    numbers, cases = _parse(listed, shape)
    position = {name: axis for axis, name in enumerate(listed)}

    def name_row(mask: Any) -> str:
        at = np.unravel_index(np.argmax(mask), np.shape(mask)) if np.ndim(mask) else (0,) * len(shape)
        return (
            ", ".join(f"{name}={numbers[name].flat[at[position[name]]]}" for name in numbers)
            or "the scenario"
        )

    parts = []
    for chosen in product(*(enumerate(values) for values in cases.values())):
        changes = {name: value for name, (_, value) in zip(cases, chosen, strict=True)}
        at = {position[name]: slice(i, i + 1) for name, (i, _) in zip(cases, chosen, strict=True)}
        where = tuple(at.get(axis, slice(None)) for axis in range(len(shape)))
        parts.append((where, evaluate(_given(s, changes, numbers), name_row)))
    if cases:
        results = {name: np.empty(shape, dtype) for name, dtype in RESULTS.items()}
        for where, part in parts:
            for name, values in part.items():
                results[name][where] = values
    else:
        [(_, results)] = parts

    labels = {name: pd.factorize(np.array(_labels(name, listed[name]))) for name in cases}
    swept = {
        name: numbers[name].copy() if name in numbers else _along(labels[name][0], position[name], shape)
        for name in listed
    }
    columns = _spread(swept | results, shape)
    for name, (_, categories) in labels.items():
        columns[name] = pd.Categorical.from_codes(columns[name], pd.Index(categories))
    grid = as_frame(columns)
    # For charts: the deadline to draw, and the inputs that were not swept.
    held = [name for name in _DRIVERS if name not in axes and not (name in MODEL_SIZES and "model" in axes)]
    words = (
        f"{Scenario.fields[name].label.lower()} {Scenario.fields[name].show(getattr(s, name))}"
        for name in held
    )
    grid.attrs = {"deadline_seconds": s.deadline_seconds, "held": f"With {', '.join(words)}." * bool(held)}
    return grid


def _listed(values: object) -> Any:
    if isinstance(values, Mapping) or is_many(values):
        return values
    single = isinstance(values, str | pd.DataFrame) or getattr(values, "ndim", None) == 0
    return list(values) if isinstance(values, Iterable) and not single else [values]


def _length(values: Sized) -> int:
    # len() of a range overflows past 2^63, and such a sweep must still be refused in words.
    return (
        max(0, -((values.start - values.stop) // values.step)) if isinstance(values, range) else len(values)
    )


def _along(values: NDArray[Any], axis: int, shape: tuple[int, ...]) -> NDArray[Any]:
    return values.reshape([size if other == axis else 1 for other, size in enumerate(shape)])


def _parse(listed: dict[str, Any], shape: tuple[int, ...]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Numeric axes as arrays that broadcast, and the others (models, fleets, lists) as cases to loop over."""
    numbers, cases, problems = {}, {}, []
    for axis, (name, values) in enumerate(listed.items()):
        field = Scenario.fields[name]
        if field.kind is None or isinstance(values, Mapping) or is_many(next(iter(values))):
            cases[name] = list(values.values() if isinstance(values, Mapping) else values)
            continue
        try:
            numbers[name] = _along(field.column(values, lambda _, name=name: name), axis, shape)  # type: ignore[misc]
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    return numbers, cases


def _labels(name: str, values: Any) -> list[str]:
    def label(number: int, value: object) -> str:
        if isinstance(value, pd.DataFrame):
            return f"{name} {number}"
        return value.name if isinstance(value, PurePath) else str(value)

    labels = [label(number, value) for number, value in enumerate(values, 1)]
    # Two files of one name, from different folders, must not become one category.
    clash = len(set(labels)) < len(labels)
    return [
        str(v) if clash and isinstance(v, PurePath) else text for v, text in zip(values, labels, strict=True)
    ]


def _given(s: Scenario, changes: dict[str, Any], numbers: dict[str, Any]) -> dict[str, Any]:
    """The scenario's given fields with the axes in their place, by the same rules as `replace`."""
    changes = changes | {name: values.flat[0] for name, values in numbers.items() if name != "workers"}
    if "workers" in numbers:
        changes["workers"] = numbers["workers"].max()
    # More cached workers than workers is a row's problem here, not an error.
    given = s.replace(**changes | {"cached_workers": 0})._given | {
        "cached_workers": s._given.get("cached_workers")
    }
    if "cached_workers" in changes and "cached_workers" not in numbers:
        given["cached_workers"] = Scenario.cached_workers.parse(changes["cached_workers"])
    return {name: value for name, value in (given | numbers).items() if value is not None}


def _spread(arrays: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    """Each array as a whole column. Writing these is most of a large sweep's time."""
    columns = {name: np.asarray(values) for name, values in arrays.items()}
    short = [name for name, values in columns.items() if values.shape != shape]
    # One allocation for all the wide columns: it gets huge pages, which halves the time to fill them.
    wide = iter(np.empty((sum(columns[name].itemsize == 8 for name in short), *shape)))
    for name in short:
        values = columns[name]
        columns[name] = (
            next(wide).view(values.dtype) if values.itemsize == 8 else np.empty(shape, values.dtype)
        )
        columns[name][...] = values
    return {name: values.reshape(-1) for name, values in columns.items()}


def sensitivity(scenario: Scenario, factor: float = 2) -> pd.DataFrame:
    """The bound with each input divided, then multiplied, by `factor`. The widest swing comes first."""
    s = as_scenario(scenario)
    if not factor > 1:
        raise InputError(f"factor: must be above 1, not {factor}")
    rows = {}
    for name in _DRIVERS:
        field, value = Scenario.fields[name], getattr(s, name)
        ends = np.array([value / factor, value * factor])
        ends = np.ceil(ends).astype(np.int64) if field.kind and field.kind.whole else ends
        rows[name] = (*ends, *np.broadcast_to(evaluate(s._given | {name: ends})[BOUND], 2))
    table = pd.DataFrame.from_dict(rows, "index", columns=["low", "high", "low_seconds", "high_seconds"])
    table["swing_seconds"] = (table["high_seconds"] - table["low_seconds"]).abs()
    return table.sort_values("swing_seconds", ascending=False, kind="stable").rename_axis("field")
