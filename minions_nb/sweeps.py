"""What-if grids: a budget for every combination of the swept values."""

from collections.abc import Collection, Iterable, Mapping
from itertools import product
from math import prod
from pathlib import PurePath

import numpy as np
import pandas as pd

from .basics import human, units
from .basics.arrays import Array, Flags, along
from .basics.errors import InputError, refuse, unknown
from .basics.fields import argument, is_many
from .scenario.derive import BELONGS_TO
from .scenario.scenario import Scenario, ScenarioLike, as_scenario
from .sizing.budget import BOUND, Columns, as_frame, evaluate, joined

MOST_ROWS = 20_000_000


class _Grid:
    """The axes of a sweep. Numbers are worked out together, and other values one at a time."""

    def __init__(self, axes: Mapping[str, Collection[object]]) -> None:
        self.axes = axes
        self.shape = tuple(map(len, axes.values())) or (1,)
        self.position = {name: axis for axis, name in enumerate(axes)}
        self.numbers: Columns = {}  # shaped to broadcast
        self.cases: dict[str, list[object]] = {}  # models, fleets, schedules, lists of sizes
        problems = []
        for name, values in axes.items():
            field = Scenario.fields[name]
            if isinstance(values, Mapping):
                self.cases[name] = list(values.values())
            elif field.kind is None or is_many(first := next(iter(values))) or isinstance(first, Mapping):
                self.cases[name] = list(values)
            else:
                try:
                    self.numbers[name] = self._along(name, field.column(values, lambda _, name=name: name))  # type: ignore[misc]
                except InputError as error:
                    problems.append(str(error))
        refuse(problems)

    def _along(self, name: str, values: Array) -> Array:
        return along(values, self.position[name], len(self.shape))

    def name_row(self, mask: Flags) -> str:
        at = np.unravel_index(mask.argmax(), mask.shape) if mask.ndim else (0,) * len(self.shape)
        values = (f"{name}={values.flat[at[self.position[name]]]}" for name, values in self.numbers.items())
        return ", ".join(values) or "the scenario"

    def results(self, s: Scenario) -> Columns:
        parts: list[tuple[object, Columns]] = []
        for chosen in product(*(range(len(values)) for values in self.cases.values())):
            where, changes = [slice(None)] * len(self.shape), {}
            for name, number in zip(self.cases, chosen, strict=True):
                where[self.position[name]], changes[name] = (
                    slice(number, number + 1),
                    self.cases[name][number],
                )
            parts.append((tuple(where), evaluate(s.varied(self.numbers, **changes), self.name_row)))
        return joined(parts, self.shape) if self.cases else parts[0][1]

    def frame(self, results: Columns) -> pd.DataFrame:
        labels = {name: pd.factorize(np.array(_labels(name, self.axes[name]))) for name in self.cases}
        swept = {
            name: self._along(name, labels[name][0]) if name in labels else self.numbers[name].copy()
            for name in self.axes
        }
        columns: dict[str, Array | pd.Categorical] = {**_spread(swept | results, self.shape)}
        for name, (_, categories) in labels.items():
            columns[name] = pd.Categorical.from_codes(np.asarray(columns[name]), pd.Index(categories))
        return as_frame(columns)


def sweep(scenario: ScenarioLike, /, *, max_rows: int = MOST_ROWS, **axes: object) -> pd.DataFrame:
    """A budget for every combination, last axis fastest: the swept fields, then the results.

    `sweep(s, records=["1M", "40M"], vector_dimensions=[384, 768])` has four rows. A list is always an
    axis; a single value is an axis of one. Name fleets with a dict: `fleet={"office": a, "lab": b}`.
    Each row also has the scenario's `deadline_seconds`, and says what was `held`, for charts.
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
    grid = _Grid(listed)
    results = grid.results(s)
    if s.deadline_seconds is not None and "deadline_seconds" not in axes:
        results["deadline_seconds"] = np.array(float(s.deadline_seconds))
    frame = grid.frame(results)
    frame["held"] = pd.Categorical.from_codes(
        np.zeros(rows, np.int8), pd.Index([_held(s, axes)]), validate=False
    )
    return frame


def drivers(s: Scenario) -> tuple[str, ...]:
    """The inputs that the bound follows."""
    return (
        "records",
        "shared_bytes_per_second",
        *s.output_fields,
        "input_bytes_per_record",
        "model_download_bytes",
    )


def _held(s: Scenario, axes: Collection[str]) -> str:
    """The inputs that were not swept, in a sentence."""
    moving = {*axes, *(name for axis in axes for name in BELONGS_TO.get(axis, ()))}
    words = [
        f"{Scenario.fields[name].label.lower()} {s.shown(name)}" for name in drivers(s) if name not in moving
    ]
    return f"With {', '.join(words)}." if words else ""


def _listed(values: object) -> Collection[object]:
    if isinstance(values, str | pd.DataFrame) or getattr(values, "ndim", None) == 0:
        return [values]
    if isinstance(values, Collection) and (isinstance(values, Mapping) or is_many(values)):
        return values
    return list(values) if isinstance(values, Iterable) else [values]


def _length(values: Collection[object]) -> int:
    # len() of a range overflows past 2^63, and such a sweep must still be refused in words.
    if isinstance(values, range):
        return max(0, -((values.start - values.stop) // values.step))
    return len(values)


def _labels(name: str, values: Collection[object]) -> list[str]:
    def label(number: int, value: object) -> str:
        if isinstance(value, pd.DataFrame):
            return f"{name} {number}"
        return value.name if isinstance(value, PurePath) else str(value)

    labels = [label(number, value) for number, value in enumerate(values, 1)]
    if len(set(labels)) == len(labels):
        return labels
    # Two files of one name, from different folders, must not become one category.
    return [
        str(value) if isinstance(value, PurePath) else text
        for value, text in zip(values, labels, strict=True)
    ]


def _spread(arrays: Columns, shape: tuple[int, ...]) -> Columns:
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


def sensitivity(scenario: ScenarioLike, factor: float = 2) -> pd.DataFrame:
    """The bound with each input divided, then multiplied, by `factor`. The widest swing comes first."""
    s = as_scenario(scenario)
    if not factor > 1:
        raise InputError(f"factor: must be above 1, not {factor}")
    rows = {}
    for name in drivers(s):
        field, value = Scenario.fields[name], getattr(s, name)
        ends = np.array([value / factor, value * factor])
        ends = np.ceil(ends).astype(np.int64) if field.kind and field.kind.whole else ends
        rows[name] = (*ends, *np.broadcast_to(evaluate(s.varied({name: ends}))[BOUND], 2))
    table = pd.DataFrame.from_dict(rows, "index", columns=["low", "high", "low_seconds", "high_seconds"])
    table["swing_seconds"] = (table["high_seconds"] - table["low_seconds"]).abs()
    return table.sort_values("swing_seconds", ascending=False, kind="stable").rename_axis("field")
