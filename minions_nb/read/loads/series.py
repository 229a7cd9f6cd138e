"""The series in a table: side by side in columns, or stacked under labels."""

import re
from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...basics import units
from ...basics.errors import InputError, listed
from ..tables.cells import Table
from ..tables.table import key
from ..tables.times import Times
from .meanings import (
    Meaning,
    holds_rates,
    is_delay,
    is_other_measure,
    is_query,
    is_value_heading,
    may_be_running_total,
    stated_meaning,
)
from .samples import Samples, is_sampled, is_uneven

ASK_REQUESTS = "values='requests' (each row is one record)"
_ASK_AMOUNTS = "values='count' (records in each interval), values='rate' (per second)"
ASK_VALUES = f"{_ASK_AMOUNTS}, values='counter' (a running total)"
_ASK_SUM = "sum_series=True to add them up"
_SERIES_WORDS = {"pod", "container", "instance", "host", "hostname", "node", "replica", "server", "service"}
_SERIES_WORDS |= {"job", "series", "metric"}
_SUM_OF_TIMES = re.compile(r"[\w:]+seconds_sum\b")  # a Prometheus histogram's
_TOTAL_WORDS = {"total", "totals", "sum", "all", "overall", "aggregated", "aggregate", "combined"}
_HOUR = 3600 * 10**9
Rows = NDArray[np.intp]


class Choices(NamedTuple):
    """What was passed to `read_load`, and so what an error can still offer.

    may_be_log: whether values="requests" would be taken.
    """

    values: str | None
    column: tuple[str, ...]
    sum_series: bool
    may_be_log: bool

    def ask_column(self, names: Iterable[str]) -> str:
        offers = (repr([*self.column, name] if self.column else name) for name in names)
        return f"column= one of {listed(offers, 20)}"


class Stacks(NamedTuple):
    """The rows of each series, in order of time.

    told_apart: whether each row's series is known, as a counter needs.
    labels: each series' labels, where it has any.
    """

    rows: list[Rows]
    told_apart: bool = True
    labels: tuple[str, ...] = ()


def choose_columns(names: list[str], times: Times, choices: Choices) -> list[str]:
    """The columns to read, of those that could be."""
    names = [name for name in names if not is_other_measure(name)] or names
    if len(names) == 1:
        return names
    if choices.sum_series:
        stated = [name for name in names if stated_meaning(name, pd.Series()).kind]
        others = [name for name in names if name not in stated and not is_value_heading(name)]
        if stated and others:
            raise InputError(
                f"{stated[0]!r} counts records and {others[0]!r} may not, so they are not added up; "
                "pass column= with text that only the headings to add hold"
            )
        return names
    offers = [choices.ask_column(names), _ASK_SUM]
    if choices.may_be_log:
        offers = [*offers, ASK_REQUESTS] if is_sampled(times.nanoseconds) else [ASK_REQUESTS, offers[0]]
    raise InputError(f"it holds several columns of numbers; pass {', or '.join(offers)}")


def unstack(table: Table, times: Times, labels: list[str], choices: Choices, are_counts: bool) -> Stacks:
    """The series that stand one under another, or the whole table as one."""
    order = np.argsort(times.nanoseconds, kind="stable")
    moments = pd.Series(times.nanoseconds[order])
    cells = table.frame[labels].iloc[order].astype("str").fillna("").reset_index(drop=True)
    varied = [name for name in labels if cells[name].nunique() > 1]
    named = [name for name in varied if _names_series(name, cells[name])]
    # Pods that are sampled at different moments repeat no time, but their rows take turns.
    take_turns = any((cells[name] != cells[name].shift()).sum() > cells[name].nunique() for name in named)
    if not (moments.duplicated().any() or take_turns or (named and choices.sum_series)):
        return Stacks([order])
    if are_counts and not named and is_uneven(times.nanoseconds):  # a log's requests may share a time
        return Stacks([order])
    # The labels that tell the series apart are the first of these under which no time is repeated.
    candidates = [named, *([name] for name in varied), varied]
    by = next((by for by in candidates if by and not cells[by].assign(_=moments).duplicated().any()), [])
    if not choices.sum_series:
        raise InputError(_ask_which_series(table, times, cells[by], choices))
    keys = [cells[name] for name in by] or [moments.groupby(moments).cumcount()]
    groups = moments.groupby(keys).indices
    names = tuple(str(group) for group in groups) if by else ()
    return Stacks([order[rows] for rows in groups.values()], bool(by), names)


def _names_series(heading: str, cells: pd.Series) -> bool:
    return not _SERIES_WORDS.isdisjoint(key(heading).split("_")) and not cells.is_unique


def _ask_which_series(table: Table, times: Times, labels: pd.DataFrame, choices: Choices) -> str:
    offers = [_ASK_SUM]
    if choices.may_be_log and not is_sampled(times.nanoseconds):
        offers.insert(0, ASK_REQUESTS)
    if len(labels.columns):
        offers.append(choices.ask_column(labels.iloc[:, 0].unique()))
        return f"it holds a series for each {listed(labels.columns)}; pass {', or '.join(offers)}"
    moments, uses = np.unique(times.nanoseconds, return_counts=True)
    repeated = moments[uses > 1]
    if times.absolute and times.zone is None and np.all(repeated // _HOUR % 24 < 4):
        offers.insert(0, "timezone= if the clocks went back")
    rows = table.rows(times.nanoseconds == repeated[0])
    return f"{rows}: the same time is listed more than once; pass {', or '.join(offers)}"


def read_series(
    table: Table, times: Times, name: str, stacks: Stacks, choices: Choices, looks_back: bool
) -> list[Samples]:
    """A column's series. Where `values` does not say what they hold, the cells and heading must agree."""
    cells, values = table.column(name), choices.values
    if cells.isna().all():
        return []
    if values == "counter" and not stacks.told_apart:
        raise InputError("several counters share a time, and no column of text tells them apart")
    meaning = stated_meaning(name, cells)
    if cells.dtype == "str" and cells.str.endswith(" B/s", na=False).any():  # which would read as billions
        raise InputError(f"{name!r} holds bytes per second, and not records")
    if values not in (None, "rate") and holds_rates(cells):
        raise InputError(f"the cells of {name!r} state a rate; pass values='rate'")
    if values is not None and meaning.kind not in (None, values):
        meaning = Meaning(values, looks_back=meaning.looks_back)
    meaning = meaning._replace(kind=values or meaning.kind, looks_back=meaning.looks_back or looks_back)
    if values is None and (meaning.kind is None or is_other_measure(name)):
        raise InputError(_ask(name, times, choices, stacks.told_apart))
    numbers = _numbers(table, name, whole=meaning.kind != "rate")
    series = [
        Samples(name, times.nanoseconds[rows], numbers[rows], meaning, label)
        for rows, label in zip(stacks.rows, stacks.labels or repeat(""), strict=False)
    ]
    series = [one for one in series if not np.isnan(one.numbers).all()]
    is_doubtful = values is None and meaning.kind == "count" and stacks.told_apart and not is_query(name)
    if is_doubtful and any(may_be_running_total(one.numbers[~np.isnan(one.numbers)]) for one in series):
        raise InputError(
            f"{name!r} keeps rising; pass values='counter' if it is a running total, "
            "or values='count' if it is the records in each interval"
        )
    return series


def without_their_total(series: list[Samples]) -> tuple[list[Samples], list[str]]:
    """The series less one that is named as their total and adds up to it, with a note."""
    names = [one.label or one.name for one in series]
    named = [at for at, name in enumerate(names) if not _TOTAL_WORDS.isdisjoint(key(name).split("_"))]
    if len(named) > 1:  # such as requests_total for each pod
        named = [at for at in named if key(names[at]) in _TOTAL_WORDS]
    if len(named) != 1 or len(series) == 1:
        return series, []
    [at] = named
    sums = [np.nansum(one.numbers) * one.meaning.scale for one in series]
    if np.isclose(2 * sums[at], sum(sums), rtol=0.005):
        return series[:at] + series[at + 1 :], [f"Left out {names[at]!r}, which is the total of the others."]
    if key(names[at]) in _TOTAL_WORDS:
        raise InputError(
            f"{names[at]!r} is named as a total, but the other series do not add up to it; "
            f"pass column={names[at]!r} to read it alone"
        )
    return series, []


def refuse_delays(names: list[str]) -> None:
    if delays := [name for name in names if is_delay(name) and (is_query(name) or _SUM_OF_TIMES.match(name))]:
        raise InputError(
            f"{delays[0]!r} measures time, such as latency, and not arrivals; "
            "export the rate of a counter of requests"
        )


def _ask(name: str, times: Times, choices: Choices, may_be_counter: bool) -> str:
    if is_delay(name):
        offer = f"for a log, pass {ASK_REQUESTS}" if choices.may_be_log else "export a count of requests"
        return f"{name!r} measures time, such as latency, and not arrivals; {offer}"
    offers = [ASK_VALUES if may_be_counter else _ASK_AMOUNTS]
    if choices.may_be_log:
        offers.insert(1 if is_sampled(times.nanoseconds) else 0, ASK_REQUESTS)
    return f"the file does not say how {name!r} counts records; pass {', or '.join(offers)}"


def _numbers(table: Table, name: str, whole: bool) -> NDArray[np.float64]:
    numbers = table.plain_numbers(name, whole=whole)
    if numbers is None:
        numbers = table.parsed(name, units.RATE.parse, whole=whole)
    if whole and (numbers > np.floor(numbers)).any():
        # Decimal points in other columns do not make a count of 1.500 one and a half: this asks.
        Table(table.frame[[name]], table.delimiter).unambiguous(name, whole=True)
    if (bad := (numbers < 0) | np.isinf(numbers)).any():
        raise InputError(f"{table.rows(bad)}, {name}: must be 0 or more, not {numbers[bad][0]}")
    return numbers
