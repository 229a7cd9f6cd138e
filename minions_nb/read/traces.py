"""Real traffic as a load: request logs, and series of counts, rates or counters."""

import re
import warnings
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human, units
from ..basics.errors import InputError, listed, located
from .cells import NO_VALUE, Table
from .files import PathLike, as_path
from .steps import as_load, check_steps, spread, step_length
from .table import from_frame, key, read_table
from .times import Times, is_time_heading, read_times, time_columns

KINDS = ("count", "rate", "counter", "requests")
_VALUE_WORDS = {"value", "values", "count", "counter", "total", "rate", "load", "per"}
_VALUE_WORDS |= {"rps", "rpm", "rph", "qps", "qpm", "qph"}
_VALUE_WORDS |= {
    "requests",
    "records",
    "arrivals",
    "documents",
    "docs",
    "items",
    "events",
    "jobs",
    "messages",
}
_NOT_RECORDS = ("tokens", "bytes", "time")  # total_tokens is a request's size, not a number of requests
_A_NUMBER = r"[-+(<>~]?[\d.,\s'\xa0]+([eE][-+]?\d+)?\s*[\w/ ]*"  # digits, and any unit
_ASK = (
    "pass values='count' (records in each interval), 'rate' (per second), 'counter' (a running total) "
    "or 'requests' (each row is one record)"
)


class _Counted(NamedTuple):
    """A trace in even steps. Its times are in nanoseconds, as in `Times`.

    records: how many arrive in each step.
    start: when the first step opens.
    gaps: when each stretch with no samples opens and closes.
    """

    records: NDArray[np.float64]
    start: int
    gaps: list[list[int]]


class _Meaning(NamedTuple):
    """What a file says that its values are.

    kind: one of `KINDS`, or None if it does not say.
    per_seconds: the period of a rate, such as 60 for requests per minute.
    """

    kind: str | None
    per_seconds: float = 1


def read_load(
    path: PathLike | pd.DataFrame | pd.Series,
    step_seconds: float | str = 1,
    values: str | None = None,
    time_unit: str | None = None,
    column: str | None = None,
    *,
    time_column: str | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
) -> "pd.Series[float]":
    """Read a trace (CSV, xlsx, JSON Lines, Parquet, a Prometheus reply) as records per step.

    Steps start at the first time, and totals are kept. Gaps in a series count as no load; they raise
    a warning and are listed in `.attrs["gaps"]`. What the file does not make evident must be passed:
    `values`, `time_unit` ("s", "ms", ...), `column` among several series, `day_first`, or the
    `timezone` of local times that cross a daylight-saving change.
    """
    step, column = step_length(step_seconds), None if column is None else str(column)
    path = path.to_frame() if isinstance(path, pd.Series) else path
    if values is not None and values not in KINDS:
        raise InputError(f"values: {values!r} is not known; {_ASK}")
    with located("the table" if isinstance(path, pd.DataFrame) else path):
        if isinstance(path, pd.DataFrame):
            table = from_frame(path.rename_axis("time") if path.index.dtype.kind in "mM" else path)
        else:
            table = read_table(as_path(path), is_time_heading, sheet=sheet, unwrap=_prometheus_rows)
        if table.frame.empty:
            raise InputError("holds no rows")
        names = time_columns(table, time_column)
        others = [name for name in table.frame.columns if name not in names]
        numeric = [name for name in others if _is_numeric(table, name)]
        if len(numeric) > 1 and numeric[0] in ("column_1", "Unnamed: 0"):  # pandas saves its index so
            numeric.pop(0)
        table, column = _one_series(table, names, numeric, column)
        if values == "requests" and column is not None:
            raise InputError(f"column: {column!r} names a column of values, which values='requests' ignores")
        times = read_times(table, names, time_unit, timezone, day_first)
        if values == "requests" or (values is None and column is None and _is_log(times, numeric)):
            counted = _count_requests(times, step)
        else:
            counted = _count_series(table, times, _value_column(numeric, others, column), values, step)
    load = as_load(counted.records, step, times.at(counted.start))
    load.attrs["gaps"] = [(times.at(opens), times.at(closes)) for opens, closes in counted.gaps]
    if counted.gaps:
        warnings.warn(_describe_gaps(counted.gaps, times), stacklevel=2)
    return load


def _describe_gaps(gaps: list[list[int]], times: Times) -> str:
    missing = human.duration(sum(closes - opens for opens, closes in gaps) / 1e9)
    return (
        f"{human.plural(len(gaps), 'gap')} in the trace ({missing}, first at {times.at(gaps[0][0])}); "
        "see .attrs['gaps']"
    )


def _prometheus_rows(document: object) -> object:
    """A range reply as a row per time and a column per series."""
    if not isinstance(document, dict) or document.get("status") not in ("success", "error"):
        return document
    if document["status"] == "error":
        raise InputError(f"Prometheus answered with an error: {document.get('error')}")
    rows: dict[float, dict[str, float]] = {}
    try:
        if document["data"]["resultType"] != "matrix":
            raise InputError("this is an instant reply; a trace needs a range query (query_range)")
        for series in document["data"]["result"]:
            name = _series_name(series.get("metric", {}))
            for time, value in series["values"]:
                rows.setdefault(time, {"timestamp": time})[name] = float(value)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(error if isinstance(error, InputError) else "not a Prometheus range reply") from None
    if not rows:
        raise InputError("the Prometheus reply holds no series; check the query and its time range")
    return list(rows.values())


def _series_name(metric: dict[str, str]) -> str:
    """As Prometheus writes it: `requests{job="api"}`."""
    name = metric.get("__name__", "value")
    labels = ",".join(f'{label}="{text}"' for label, text in metric.items() if label != "__name__")
    return f"{name}{{{labels}}}" if labels else name


def _is_value_heading(heading: str) -> bool:
    words = key(heading).replace("batch_size", "records").split("_")
    return any(
        word in _VALUE_WORDS and not following.startswith(_NOT_RECORDS)
        for word, following in pairwise([*words, ""])
    )


def _is_numeric(table: Table, name: str) -> bool:
    cells = table.column(name)
    if cells.dtype.kind in "bmM":
        return False
    sample = cells.dropna().iloc[:: 1 + len(cells) // 200].astype("str")
    numbers = sample[~sample.str.fullmatch(NO_VALUE)].str.fullmatch(_A_NUMBER)
    named = _is_value_heading(name)
    return bool(numbers.mean() > 0.5 or (named and (numbers.empty or numbers.any())))


def _one_series(
    table: Table, times: list[str], numeric: list[str], column: str | None
) -> tuple[Table, str | None]:
    """Where series are stacked under a label column, `column` may name a label."""
    if column is None or _matching(list(table.frame.columns), column):
        return table, column
    for name in table.frame.columns.drop([*times, *numeric]):
        if (chosen := table.column(name) == column).any():
            return Table(table.frame[chosen], table.delimiter), None
    raise InputError(f"column: {column!r} is not among {listed(table.frame.columns.drop(times), 20)}")


def _matching(names: list[str], column: str) -> list[str]:
    exact = [name for name in names if name.casefold() == column.casefold() or f'"{column}"' in name]
    return exact or [name for name in names if column in name]


def _value_column(numeric: list[str], others: list[str], column: str | None) -> str:
    found = numeric if column is None else _matching(others, column)
    if not found:
        raise InputError("has no column of numbers; for a log with a row per request, leave values out")
    if len(found) > 1:
        raise InputError(f"holds several series; pass column= one of {listed(found, 20)}")
    return found[0]


def _is_log(times: Times, numeric: list[str]) -> bool:
    """A series is sampled on a beat, or names its value. A log does neither."""
    if not numeric:
        return True
    if any(_is_value_heading(name) for name in numeric):
        return False
    distinct, repeats = np.unique(times.nanoseconds[:100_000], return_counts=True)
    gaps = np.diff(distinct)
    if not len(gaps):
        return True
    if repeats.max() == 1 and np.gcd.reduce(gaps) >= 10**10:  # requests would not all keep to round times
        return False
    on_beat = np.mean(abs(gaps - np.median(gaps)) <= 0.05 * np.median(gaps)) > 0.6
    return not (on_beat and np.mean(repeats == np.median(repeats)) > 0.8)


def _stated_meaning(table: Table, name: str) -> _Meaning:
    if re.search(r"/|ps$|\bper\b", str(table.column(name).dropna().iloc[0])):
        return _Meaning("rate")  # each cell's own unit converts it
    unlabelled = re.sub(r"\{.*?\}", "", name)
    if re.search(r"\w\(", name):  # a query: arithmetic on a rate changes its unit
        is_plain_rate = re.search(r"\bi?rate\(", name) and "*" not in unlabelled and "/" not in unlabelled
        return _Meaning("rate" if is_plain_rate else None)
    words = key(unlabelled.replace("/", " per "))
    # As in per_minute, per_5_min or rpm.
    period = re.search(r"(?:^|_)(?:per_(?P<times>\d*)_?|[rq]p(?=[smh]))(?P<unit>[a-z]+)(?:$|_)", words)
    if period and period["unit"] in units.SECONDS:
        return _Meaning("rate", float(units.SECONDS[period["unit"]]) * int(period["times"] or 1))
    return _Meaning("count" if re.fullmatch(r"((requests?|records?)_)?count", words) else None)


def _count_requests(times: Times, step: pd.Timedelta) -> _Counted:
    start = int(times.nanoseconds.min())
    steps = (times.nanoseconds - start) // step.value
    check_steps(int(steps.max()) + 1, step.total_seconds())
    return _Counted(np.bincount(steps).astype(float), start, gaps=[])


def _count_series(table: Table, times: Times, name: str, kind: str | None, step: pd.Timedelta) -> _Counted:
    if table.column(name).isna().all():
        raise InputError(f"{name!r} holds no values")
    stated, per_seconds = _stated_meaning(table, name)
    if (kind := kind or stated) is None:
        raise InputError(f"the file does not say what {name!r} holds; {_ASK}")
    whole = kind != "rate"
    numbers = table.plain_numbers(name, whole=whole)
    if numbers is None:
        numbers = table.parsed(name, units.RATE.parse, whole=whole)
    if (bad := (numbers < 0) | np.isinf(numbers)).any():
        raise InputError(f"{table.rows(bad)}, {name}: must be 0 or more, not {numbers[bad][0]}")
    order = np.argsort(times.nanoseconds, kind="stable")
    moments, numbers = times.nanoseconds[order], numbers[order]
    if (repeated := np.diff(moments) == 0).any():
        rows = table.rows(times.nanoseconds == moments[np.argmax(repeated)])
        raise InputError(
            f"{rows}: the same time is listed more than once. "
            "If the clocks went back, pass timezone=; if there are several series, pass column="
        )
    known = ~np.isnan(numbers)
    if known.sum() < 2:
        raise InputError(f"{name!r} needs two values or more, to show how far apart they are")
    start = int(moments[known][0] if kind == "counter" else moments[0])
    beat = int(np.quantile(np.diff(moments), 0.5, method="lower"))
    last_end = int(moments[-1]) + beat - start
    opens, numbers = moments[known] - start, numbers[known]
    following = np.r_[opens[1:], last_end]
    # A sample lasts until the next one, unless samples are missing between them.
    closes = np.where(following - opens > 1.5 * beat, opens + beat, following)
    between = start + np.column_stack([np.r_[0, closes], np.r_[opens, last_end]])
    gaps = between[between[:, 0] < between[:, 1]].tolist()
    if kind == "counter":
        rises = np.diff(numbers)
        numbers = np.where(rises < 0, numbers[1:], rises)  # after a reset it counts up from zero
        opens, closes = opens[:-1], opens[1:]  # a counter keeps counting through a gap
    elif kind == "rate":
        numbers = numbers * ((closes - opens) / 1e9 / per_seconds)
    return _Counted(spread(opens / 1e9, closes / 1e9, numbers, step.value / 1e9), start, gaps)
