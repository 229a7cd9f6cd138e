"""What-if grids: a budget, and if asked a forecast, for every combination of the swept values."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import PurePath

import numpy as np
import pandas as pd

from .basics import human, units
from .basics.arrays import Array, Flags, along
from .basics.errors import InputError, refuse, unknown
from .basics.fields import Field, argument, is_many
from .basics.schedules import windows
from .scenario.changes import BELONGS_TO
from .scenario.demand import RATES
from .scenario.fields import COST_FIELDS, EARLIEST_FIELDS, FORECAST_FIELDS
from .scenario.scenario import Scenario, ScenarioLike, as_scenario
from .sensitivity import drivers
from .sizing.budget import BOUND, EARLIEST, Columns, Where, as_frame, evaluate, joined
from .sizing.levers import (
    rate_fields,
)

MOST_ROWS = 20_000_000
MOST_FORECASTS = 10_000
ODDS = ["p50_seconds", "p90_seconds", "on_time_probability", "verdict"]


def _are_numbers(field: Field[object], values: Collection[object]) -> bool:
    """Some fields also take other things: a list of sizes, a rate per chip, or a moment."""
    if field.kind is None or field.convert is None or isinstance(values, range):
        return field.kind is not None
    return pd.api.types.is_numeric_dtype(getattr(values, "dtype", object)) or all(
        map(field.is_number, values)
    )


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
            elif not _are_numbers(field, values):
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
        parts: list[tuple[Where, Columns]] = []
        for chosen in product(*(range(len(values)) for values in self.cases.values())):
            where, changes = [slice(None)] * len(self.shape), {}
            for name, number in zip(self.cases, chosen, strict=True):
                where[self.position[name]] = slice(number, number + 1)
                changes[name] = self.cases[name][number]
            resolved = s.varied(self.numbers, **changes)
            results = evaluate(resolved, self.name_row)
            if resolved.deadline_seconds is not None:
                results["deadline_seconds"] = np.array(resolved.deadline_seconds, float)
            parts.append((tuple(where), results))
        return joined(parts, self.shape) if self.cases else parts[0][1]

    def odds(
        self, s: Scenario, runs: int, seed: int, executor: Executor | None, possible: Flags
    ) -> pd.DataFrame:
        """Each row's forecast."""
        from .basics.running import Work  # Numba loads only for a sweep that needs it
        from .deadline.forecasts import Forecast, run_forecast

        values = {name: self.cases.get(name) or self.numbers[name].ravel().tolist() for name in self.axes}
        # Rows that differ only in their deadline follow each other, and share their runs.
        names = sorted(values, key=lambda name: name == "deadline_seconds")
        forecasts = possible.sum() // len(values.get("deadline_seconds", [1]))
        rows = np.full((*self.shape, len(ODDS)), np.nan, object)
        last: tuple[list[int], Forecast] | None = None
        with Work("Forecasting", runs * forecasts, executor) as work:
            for chosen in product(*(range(len(values[name])) for name in names)):
                at = dict(zip(names, chosen, strict=True))
                where = tuple(at[name] for name in self.axes) or (0,)
                if not possible[where]:
                    continue
                row = s.replace(**{name: values[name][at[name]] for name in names})
                others = [at[name] for name in names if name != "deadline_seconds"]
                if last is None or last[0] != others or not row.has_throughput:
                    last = others, run_forecast(row, runs, seed, work)
                result = replace(last[1], scenario=row)
                rows[where] = *map(result.finish_seconds, (0.5, 0.9)), result.odds, result.verdict
        table = pd.DataFrame(rows.reshape(-1, len(ODDS)), columns=ODDS)
        return table.astype(dict.fromkeys(ODDS[:-1], float) | {"verdict": "str"})

    def frame(self, results: Columns) -> pd.DataFrame:
        labels = {
            name: pd.factorize(np.array(_labels(name, self.axes[name])))
            for name in self.cases
            if name not in results
        }
        known = results | self.numbers  # a deadline given as a moment is among the results, in seconds
        swept = {
            name: self._along(name, labels[name][0]) if name in labels else known[name].copy()
            for name in self.axes
        }
        others = {name: values for name, values in results.items() if name not in swept}
        columns: dict[str, Array | pd.Categorical] = {**_spread(swept | others, self.shape)}
        for name, (_, categories) in labels.items():
            columns[name] = pd.Categorical.from_codes(np.asarray(columns[name]), pd.Index(categories))
        return as_frame(columns)


def sweep(
    scenario: ScenarioLike,
    /,
    *,
    odds: bool = False,
    runs: int | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    max_rows: int | None = None,
    **axes: object,
) -> pd.DataFrame:
    """A budget for every combination, last axis fastest: the swept fields, then the results.

    `sweep(s, records=["1M", "40M"], vector_dimensions=[384, 768])` has four rows. A list is always an
    axis; a single value is an axis of one. Name fleets with a dict: `fleet={"office": a, "lab": b}`.
    Each row also has the scenario's `deadline_seconds`, and says what was `held`, for charts.

    With `odds=True`, each row also has what `forecast` gives with these `runs` (200), `seed` and `executor`.
    """
    s = as_scenario(scenario)
    refuse([unknown(name, Scenario.fields) for name in axes if name not in Scenario.fields])
    listed = {name: _listed(values) for name, values in axes.items()}
    refuse([f"{name}: has no values to sweep" for name, values in listed.items() if not _length(values)])
    rows = prod(map(_length, listed.values()))
    _check_size(rows, len(axes), odds, max_rows)
    if not odds and (runs, seed, executor) != (None, None, None):
        raise InputError("runs, seed and executor are the forecast's; pass odds=True to run one for each row")
    has_throughput = s.has_throughput or bool(axes.keys() & {*RATES, "fleet"})
    refuse([f"{name}: {why}" for name in axes if (why := why_idle(s, name, axes, has_throughput, odds))])
    grid = _Grid(listed)
    results = grid.results(s)
    if odds and EARLIEST not in results:
        raise InputError(f"odds=True needs a throughput: give {_rates_to_give(s)}")
    if "deadline_seconds" in axes and "deadline_seconds" in results:
        results["spare_seconds"] = results["deadline_seconds"] - results.get(EARLIEST, results[BOUND])
    frame = grid.frame(results)
    if odds:
        possible = (frame["problem"] != "cached_workers exceeds workers").to_numpy().reshape(grid.shape)
        runs = argument("runs", 200 if runs is None else runs, units.COUNT, positive=True)
        frame[ODDS] = grid.odds(s, runs, seed or 0, executor, possible)
    codes = np.zeros(rows, np.int8)
    frame["held"] = pd.Categorical.from_codes(codes, pd.Index([_held(s, axes, runs)]), validate=False)
    return frame


def _check_size(rows: int, axes: int, odds: bool, max_rows: int | None) -> None:
    most = MOST_FORECASTS if odds else MOST_ROWS
    if max_rows is not None:
        most = argument("max_rows", max_rows, units.COUNT)
    if rows > most:
        size = "a forecast each" if odds else f"about {human.size(rows * (91 + 8 * axes))}"
        raise InputError(
            f"the sweep has {rows:,} rows ({size}), over the limit of {most:,}; "
            f"pass max_rows={rows} to run it anyway"
        )


def _rates_to_give(s: Scenario) -> str:
    return f"{' and '.join(rate_fields(s))}, as you measured it"


def why_idle(s: Scenario, name: str, axes: Collection[str], has_throughput: bool, odds: bool) -> str | None:
    """Why an axis can change nothing or would mislead, and what to do; or None if it is fine."""
    moves_the_deadline = name in ("start", "timezone") and s.deadline_is_a_moment
    if name in COST_FIELDS:
        return "changes only what the job costs, which a sweep does not give; pass each scenario to cost()"
    if name == "every_seconds":
        return "matters only in a plan, as all else is about one round; pass each scenario to plan()"
    if name == "fleet" and "workers" in s.given and "workers" not in axes and s.listed_macs:
        return (
            f"the scenario takes only its first {s.workers:,} Macs; sweep workers too, or give workers=None"
        )
    if name not in FORECAST_FIELDS or moves_the_deadline:
        return None
    if not has_throughput:
        return f"can change nothing without a throughput; give {_rates_to_give(s)}"
    if name not in EARLIEST_FIELDS and not odds:
        return "takes a forecast to show its effect; pass odds=True to run one for each row"
    if name in ("start", "timezone", "task_timeout_seconds") and not _may_leave(s, name, axes):
        return "can change nothing while no Mac ever leaves; give a schedule"
    return None


def _may_leave(s: Scenario, name: str, axes: Collection[str]) -> bool:
    """Whether a Mac may leave in a way that this field bears on. Only a timeout follows those by chance."""
    if {"schedule", "fleet", "attendance"} & set(axes):
        return True
    if any(windows(schedule) not in (windows("always"), ()) for schedule in set(s.hosts.schedule)):
        return True
    is_interrupted = s.mean_seconds_between_interruptions or "mean_seconds_between_interruptions" in axes
    return name == "task_timeout_seconds" and bool(is_interrupted or (s.hosts.attendance < 1).any())


def _held(s: Scenario, axes: Collection[str], runs: int | None) -> str:
    """The inputs that were not swept, in a sentence."""
    moving = {*axes, *(name for axis in axes for name in BELONGS_TO.get(axis, ()))}
    if s.throughput_scale == 1:
        moving.add("throughput_scale")
    names = list(drivers(s))
    if runs:
        names.append("throughput_error")
    words = [f"{Scenario.fields[name].label.lower()} {s.shown(name)}" for name in names if name not in moving]
    if s.hosts.has_links and not moving & {"sites", "fleet"}:
        words.append("the links of the sites and Macs as given")
    if (s.hosts.attendance < 1).any() and "attendance" not in moving:
        words.append("absences counted only in a forecast" if runs else "no Mac ever absent")
    if runs:
        words.append(f"and {human.plural(runs, 'run')} of each case")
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
