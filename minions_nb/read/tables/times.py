"""Which column holds the time, and its cells as nanoseconds, with no guess at their unit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...basics import units
from ...basics.errors import InputError, listed
from .cells import Table
from .dates import from_text, in_layout, is_date, is_time_of_day, only_reading
from .table import key

_TIME_WORDS = {"timestamp", "datetime", "time", "date", "ts", "epoch", "时间", "日期"}
_TIME_HEADINGS = {"t", "arrival", "arrivals", "minute", "minutes", "second", "seconds"}
_PLAIN_HEADINGS = ("timestamp", "time_stamp", "time", "datetime")
_NOT_A_MOMENT = ["response", "latency", "duration", "service", "processing", "wait", "taken", "zone"]
_NOT_A_MOMENT += ["exec", "elapsed"]
_SAMPLE_ROWS = 200
_EPOCH_SECONDS = (9e8, 4.2e9)  # 1998 to 2103: a number in here, at some scale, is a Unix time
_SPREADSHEET_DAYS = (36_000, 73_000)  # the same years, as a spreadsheet numbers its days
_DIGITS_ONLY = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their length


class Times(NamedTuple):
    """A time for each row of a table.

    nanoseconds: since 1970 if the times are absolute, or else since the trace's own zero.
    zone: the zone to show them in, or None for times as they were written.
    absolute: whether they are dates, not offsets.
    """

    nanoseconds: NDArray[np.int64]
    zone: str | None
    absolute: bool

    def at(self, nanoseconds: int) -> pd.Timestamp | pd.Timedelta:
        return pd.Timestamp(nanoseconds, tz=self.zone) if self.absolute else pd.Timedelta(nanoseconds, "ns")


def is_time_heading(heading: str) -> bool:
    name = key(heading)
    if any(word in name for word in _NOT_A_MOMENT):
        return False
    words = name.split("_")
    return name in _TIME_HEADINGS or "at" in words[1:] or not _TIME_WORDS.isdisjoint(words)


def time_columns(table: Table, named: str | None) -> list[str]:
    """The time column, or a date column and a time-of-day column."""
    headings = list(table.frame.columns)
    if named is not None:
        if named not in headings:
            raise InputError(f"time_column: {named!r} is not among {listed(headings, 20)}")
        return [named]
    sample = Table(table.frame.iloc[:_SAMPLE_ROWS], table.delimiter)
    filled = {name: cells for name in headings if len(cells := sample.column(name).dropna())}
    by_key = {key(name): name for name in filled}
    if "date" in by_key:
        clocks = [by_key[name] for name in ("time", "hour") if name in by_key]
        clocks = [name for name in clocks if key(name) == "hour" or is_time_of_day(_first(filled[name]))]
        if clocks and ":" not in _first(filled[by_key["date"]]).removesuffix(" 00:00:00"):
            return [by_key["date"], clocks[0]]
    found = _likeliest(filled)
    if len(found) != 1:
        choices = listed(map(repr, found or headings), 20)
        raise InputError(f"cannot tell which column holds the time; pass time_column= one of {choices}")
    return found


def _likeliest(columns: dict[str, pd.Series]) -> list[str]:
    """Cells outrank headings: a date is a time under any heading, and a bare number needs evidence."""
    headed = [name for name in columns if is_time_heading(name)]
    numbers = {name: _as_numbers(cells) for name, cells in columns.items()}
    numbers = {name: values for name, values in numbers.items() if len(values)}
    in_order = [name for name, values in numbers.items() if _is_in_order(values)]
    dates = [
        name
        for name, cells in columns.items()
        if cells.dtype.kind == "M" or (name not in numbers and is_date(_first(cells)))
    ]
    unix = [name for name, values in numbers.items() if _is_unix_time(values)]
    dates += [name for name in unix if name in headed]
    # Offsets keep their order, and durations do not.
    offsets = [name for name in headed if name in in_order and name not in dates]
    if dates:
        if not any(name in headed and columns[name].nunique() > 1 for name in dates):
            return _plainest(dates) + offsets
        return _plainest([name for name in dates if name in headed])
    offsets += [name for name in headed if name not in numbers]
    unsorted = [name for name in headed if {"timestamp", "ts", "at", "arrival"} & set(key(name).split("_"))]
    # Large sizes can look like Unix times, but they keep no order.
    return _plainest(offsets) or unsorted or (unix if set(unix) & set(in_order) else [])


def _plainest(names: list[str]) -> list[str]:
    return [name for name in names if key(name) in _PLAIN_HEADINGS] or names


def _as_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Roughly, to judge a column by. It is empty unless the column starts with a number."""
    if cells.dtype.kind in "bmM" or not units.is_numeral(_first(cells)):
        return np.zeros(0)
    text = cells.astype("str").str.replace(r"[\s'\xa0]|[.,](?=.*[.,])", "", regex=True).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").dropna().to_numpy(float)


def _is_in_order(values: NDArray[np.float64]) -> bool:
    changes = np.diff(values)
    rises, falls = np.sum(changes > 0), np.sum(changes < 0)
    return bool(min(rises, falls) <= 0.2 * (rises + falls))


def _is_unix_time(values: NDArray[np.float64]) -> bool:
    low, high = _EPOCH_SECONDS
    return any(low < values.min() / scale <= values.max() / scale < high for scale in (1, 1e3, 1e6, 1e9))


def read_times(
    table: Table, names: list[str], unit: str | None, zone: str | None, day_first: bool | None
) -> Times:
    """The times in the columns that `time_columns` chose: dates, durations or plain numbers."""
    cells = table.column(names[0])
    if len(names) == 2:
        clock = table.column(names[1]).astype("str")
        clock = clock.mask(clock.str.isdigit(), clock + ":00")
        cells = cells.astype("str").str.removesuffix(" 00:00:00") + " " + clock
    if cells.hasnans:
        raise InputError(f"{table.rows(cells.isna())}: no time is given")
    if cells.dtype.kind == "M":
        return _placed(pd.DatetimeIndex(cells), zone)
    first = _first(cells)
    if cells.dtype.kind == "m" or " day" in first:  # pandas saves a synthetic load as "0 days 00:00:01"
        offsets = pd.to_timedelta(cells, errors="coerce")
        if offsets.hasnans:
            raise InputError(f"{table.rows(offsets.isna())}: cannot read the time")
        return Times(offsets.to_numpy("timedelta64[ns]").view(np.int64), None, absolute=False)
    if unit is None and first.isdigit() and first.startswith("20") and len(first) in _DIGITS_ONLY:
        moments = in_layout(cells.astype("str"), _DIGITS_ONLY[len(first)])
        if pd.notna(moments[0]):  # 2026031323 is a date and an hour, not a Unix time in 2034
            return _placed(only_reading(table, cells, [moments]), zone)
    if units.is_numeral(first):
        return _from_numbers(table, names[0], unit, zone)
    return _placed(from_text(table, cells.astype("str"), day_first), zone)


def _first(cells: pd.Series) -> str:
    return str(cells.iloc[0])


def _placed(moments: pd.DatetimeIndex, zone: str | None) -> Times:
    try:
        if zone is not None and moments.tz is None:
            moments = moments.tz_localize(zone, ambiguous="infer")
        nanoseconds = moments.as_unit("ns").to_numpy("datetime64[ns]").view(np.int64)
    except (ValueError, KeyError) as error:
        raise InputError(f"cannot place the times in {zone or 'the calendar'}: {error}") from None
    return Times(nanoseconds, _zone(zone) if moments.tz else None, absolute=True)


def _zone(zone: str | None) -> str:
    try:
        pd.Timestamp(0, tz=zone)
    except (ValueError, KeyError):
        raise InputError(f"timezone: {zone!r} is not a name such as 'Europe/Berlin'") from None
    return zone or "UTC"


def _from_numbers(table: Table, name: str, unit: str | None, zone: str | None) -> Times:
    cells = table.column(name)
    if cells.dtype == "str" and (cut := cells.str.contains(r"^\d[.,]\d{1,8}[eE]\+(?:09|1\d)")).any():
        raise InputError(
            f"{table.rows(cut)}: a spreadsheet has rounded the times, as in {_first(cells[cut])}"
        )
    values = table.plain_numbers(name)
    if values is None:
        values = table.parsed(name, units.NUMBER.parse)
    if not np.isfinite(values).all():
        raise InputError(f"{table.rows(~np.isfinite(values))}: no time is given")
    low, high = values.min(), values.max()
    stated = key(name).rpartition("_")[2].replace("millis", "ms").replace("mseconds", "ms")
    if unit is None and stated in units.SECONDS:
        unit = stated
    if unit is not None and unit not in units.SECONDS:
        raise InputError(f"time_unit: {unit!r} is not one of s, ms, us, ns, min, h, d")
    for scale in ("s", "ms", "us", "ns") if unit is None else (unit,):
        unit_seconds = float(units.SECONDS[scale])
        absolute = bool(_EPOCH_SECONDS[0] < low * unit_seconds <= high * unit_seconds < _EPOCH_SECONDS[1])
        if absolute or unit is not None:
            if max(-low, high) * unit_seconds > _EPOCH_SECONDS[1]:
                raise InputError(f"time_unit: {high:.0f} {scale} is over a century; is the unit smaller?")
            # Rounded to the microsecond, which is all that a float holds of a Unix time.
            nanoseconds = np.rint(values * (unit_seconds * 1e6)).astype(np.int64) * 1000
            return Times(nanoseconds, _zone(zone) if absolute else None, absolute)
    may_be_days = _SPREADSHEET_DAYS[0] < low <= high < _SPREADSHEET_DAYS[1]
    hint = "'d' for a spreadsheet's day numbers" if may_be_days else "'s' or 'ms'"
    raise InputError(f"{name!r} runs from {low:g} to {high:g} and states no unit; pass time_unit={hint}")
