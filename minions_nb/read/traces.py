"""Real traffic as a load: request logs, and series of counts, rates or counters."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..basics import human
from ..basics.errors import InputError, listed, located
from .files import PathLike, as_path
from .loads.meanings import (
    holds_rates,
    is_numeric,
    is_query,
    is_value_heading,
    may_count_records,
    stated_meaning,
)
from .loads.samples import (
    Counted,
    Samples,
    are_events,
    count_events,
    count_requests,
    count_samples,
    is_sampled,
)
from .loads.series import (
    ASK_REQUESTS,
    ASK_VALUES,
    Choices,
    choose_columns,
    read_series,
    refuse_delays,
    unstack,
    without_their_total,
)
from .loads.sources import Source, as_its_tool_means, read_source
from .readings import noted
from .steps import as_load, step_length
from .tables.cells import Table
from .tables.table import from_frame
from .tables.times import Times, read_times, time_columns

KINDS = ("count", "rate", "counter", "requests")
_SYNTHETIC = b"# synthetic"
_GAPS = {
    "unknown": "A short gap counts as no load. A long one is NaN, and cannot be simulated without gaps=.",
    "quiet": "Gaps count as no load.",
    "interpolate": "Gaps are filled from the traffic on either side.",
}


def read_load(
    path: PathLike | pd.DataFrame | pd.Series,
    step_seconds: float | str = 1,
    values: str | None = None,
    time_unit: str | None = None,
    column: str | Sequence[str] | None = None,
    *,
    time_column: str | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    sum_series: bool = False,
    gaps: str = "unknown",
) -> "pd.Series[float]":
    """Read a trace (a table, a monitor's reply, a load test or an access log) as records per step.

    Totals are kept. What the file does not make evident must be passed: `values`, `time_unit` ("s",
    "ms", ...), `column` or `sum_series` among several series, `day_first`, or the `timezone` of local
    times that cross a daylight-saving change. The steps of a long gap in a series are NaN, which a
    simulation refuses, unless `gaps` is "quiet" or "interpolate".
    """
    step = step_length(step_seconds)
    wanted = _as_names(column)
    path = path.to_frame() if isinstance(path, pd.Series) else path
    if values is not None and values not in KINDS:
        raise InputError(f"values: {values!r} is not known; pass {ASK_REQUESTS}, {ASK_VALUES}")
    if gaps not in tuple(_GAPS):
        raise InputError(f"gaps: {gaps!r} is not one of {listed(map(repr, _GAPS))}")
    with located("the table" if isinstance(path, pd.DataFrame) else path):
        source = as_its_tool_means(_source(path, sheet), wanted)
        clock = time_columns(source.table, time_column or source.time_column)
        table, taken, columns = _narrowed(source.table, clock, wanted)
        times = read_times(table, clock, time_unit, timezone, day_first)
        values = values or source.values
        may_be_log = values is None and not columns and not source.on_grid
        choices = Choices(values, wanted, bool(sum_series), may_be_log)
        series = _series(replace(source, table=table), times, clock, columns, choices)
        series, left_out = without_their_total(series)
        notes = [*table.notes, *left_out, *_describe(series)]
        if not series:
            counted = count_requests(times.nanoseconds, step.value)
        elif not source.on_grid and are_events(series):
            counted = count_events(series, step.value)
            notes.append("The times are uneven, so each row's records arrive at its time.")
        else:
            counted = count_samples(series, step.value, source.on_grid or is_query(series[0].name), gaps)
    taken = dict.fromkeys(clock, "time") | taken | {one.name: str(one.meaning.kind) for one in series}
    if counted.gaps:
        notes.append(f"{_describe_gaps(counted, times)} {_GAPS[gaps]}")
        if gaps == "unknown":
            warnings.warn(notes[-1], stacklevel=2)
    load = as_load(counted.records, step, times.at(counted.start))
    load.attrs["synthetic"] = not isinstance(path, pd.DataFrame) and _says_it_is_synthetic(as_path(path))
    load.attrs["gaps"] = [(times.at(opens), times.at(closes)) for opens, closes in counted.gaps]
    return noted(load, taken, table.frame.columns.drop(list(taken)), notes)


def _says_it_is_synthetic(path: Path) -> bool:
    """Charts pass that on."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(len(_SYNTHETIC)).lower() == _SYNTHETIC


def _as_names(column: object) -> tuple[str, ...]:
    if column is None:
        return ()
    return tuple(map(str, column)) if isinstance(column, list | tuple) else (str(column),)


def _source(path: PathLike | pd.DataFrame, sheet: str | None) -> Source:
    if isinstance(path, pd.DataFrame):
        source = Source(from_frame(path.rename_axis("time") if path.index.dtype.kind in "mM" else path))
    else:
        source = read_source(as_path(path), sheet)
    if source.table.frame.empty:
        raise InputError("it holds no rows")
    return source


def _narrowed(
    table: Table, clock: list[str], wanted: tuple[str, ...]
) -> tuple[Table, dict[str, str], list[str]]:
    """Each wanted name is in a heading or is a label's value. Gives the rows, the labels and the headings."""
    names = list(table.frame.columns.drop(clock))
    labels: dict[str, str] = {}
    columns: list[str] = []
    for text in wanted:
        among = columns or names
        found = [name for name in among if name.casefold() == text.casefold() or f'"{text}"' in name]
        holding = (name for name in names if (table.column(name).astype("str") == text).any())
        if not found and (label := next(holding, None)):
            table = replace(table, frame=table.frame[table.column(label).astype("str") == text])
            labels[label] = f"label ({text})"
        elif not (columns := found or [name for name in among if text in name]):
            raise InputError(f"column: {text!r} is not among {listed(among, 20)}")
    return table, labels, columns


def _series(
    source: Source, times: Times, clock: list[str], columns: list[str], choices: Choices
) -> list[Samples]:
    """The series to add up, or none if each row is a request."""
    table, values, sum_series = source.table, choices.values, choices.sum_series
    if values == "requests":
        if columns:
            raise InputError(
                f"column: {columns[0]!r} names a column of values, which values='requests' ignores"
            )
        return []
    others = list(table.frame.columns.drop(clock))
    numeric = [name for name in others if is_numeric(name, table.column(name))]
    labels = [name for name in others if name not in numeric]
    if len(numeric) > 1 and numeric[0] in ("column_1", "Unnamed: 0"):  # pandas saves its index so
        numeric.pop(0)
    if choices.may_be_log and not sum_series and _is_log(table, times, numeric):
        return []
    names = columns or ([source.column] if source.column else numeric)
    if not names:
        raise InputError(f"it has no column of numbers; pass {ASK_REQUESTS}")
    if sum_series and not columns:  # a numbered pod or a status code is not added to the values
        is_stacked = pd.Index(times.nanoseconds).has_duplicates
        names = [name for name in names if not is_stacked or is_value_heading(name)] or names
    names = choose_columns(names, times, choices)
    if not (columns and values):
        refuse_delays(names)
    kinds = {values or stated_meaning(name, table.column(name)).kind for name in names}
    stacks = unstack(table, times, labels, choices, are_counts=kinds == {"count"} and not source.on_grid)
    series = [
        one for name in names for one in read_series(table, times, name, stacks, choices, source.looks_back)
    ]
    if not series:
        raise InputError(f"{names[0]!r} holds no values")
    return series


def _is_log(table: Table, times: Times, numeric: list[str]) -> bool:
    """Whether each row is surely one record. A series keeps a beat, or has a column that may hold values."""
    columns = {name: table.column(name) for name in numeric}
    if any(is_value_heading(name) or is_query(name) or holds_rates(columns[name]) for name in numeric):
        return False
    if numeric and is_sampled(times.nanoseconds):
        return False
    return not any(may_count_records(name, columns[name]) for name in numeric)


def _describe(series: list[Samples]) -> list[str]:
    if not series:
        return ["Each row is one record."]
    notes = [f"Added up {len(series):,} series."] if len(series) > 1 else []
    if any(one.meaning.looks_back and one.meaning.kind != "counter" for one in series):
        notes.append("Each value describes the interval before its time.")
    if any(one.meaning.kind == "counter" for one in series):
        notes.append("A counter's rise is spread evenly between its samples, however far apart they are.")
    return notes


def _describe_gaps(counted: Counted, times: Times) -> str:
    missing = human.duration(sum(closes - opens for opens, closes in counted.gaps) / 1e9)
    first = times.at(counted.gaps[0][0])
    return f"{human.plural(len(counted.gaps), 'gap')} in the trace ({missing}, first at {first})."
