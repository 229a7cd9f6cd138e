"""A trace's time column as nanoseconds, with no guess at its unit or its order of day and month."""

import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..basics import units
from ..basics.errors import InputError, listed
from .cells import Table
from .table import key

_TIME_WORDS = {"timestamp", "datetime", "time", "date", "ts", "epoch", "时间", "日期"}
_TIME_HEADINGS = {"t", "arrival", "arrivals", "minute", "minutes", "second", "seconds"}
_NOT_A_MOMENT = ("response", "latency", "duration", "service", "processing", "wait", "taken", "zone")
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
    found = [heading for heading in headings if is_time_heading(heading)]
    if sorted(map(key, found)) == ["date", "time"]:
        date, time = sorted(found, key=key)
        return [date, time] if _is_time_of_day(_first(table.column(time))) else [time]
    if list(map(key, found)) == ["date"] and (hour := [h for h in headings if key(h) == "hour"]):
        return [found[0], hour[0]]
    found = [heading for heading in found if key(heading) in ("timestamp", "time", "datetime")] or found
    found = found or [h for h in headings if re.match(r"\d{4}-\d\d-\d\d", _first(table.column(h)))]
    if len(found) != 1:
        raise InputError(
            f"cannot tell which of {listed(found or headings, 20)} holds the time; pass time_column="
        )
    return found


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
        raise InputError(f"{table.rows(cells.isna())}: no time")
    if cells.dtype.kind == "M":
        return _placed(pd.DatetimeIndex(cells), zone)
    first = _first(cells)
    if cells.dtype.kind == "m" or " day" in first:  # pandas saves a synthetic load as "0 days 00:00:01"
        offsets = pd.to_timedelta(cells, errors="coerce")
        if offsets.hasnans:
            raise InputError(f"{table.rows(offsets.isna())}: cannot read the time")
        return Times(offsets.to_numpy("timedelta64[ns]").view(np.int64), None, absolute=False)
    if unit is None and first.isdigit() and first.startswith("20") and len(first) in _DIGITS_ONLY:
        moments = _dates(cells.astype("str"), layout=_DIGITS_ONLY[len(first)])
        if pd.notna(moments[0]):  # 2026031323 is a date and an hour, not a Unix time in 2034
            return _placed(_only_reading(table, cells, [moments]), zone)
    if units.is_numeral(first):
        return _from_numbers(table, names[0], unit, zone)
    return _placed(_from_text(table, cells.astype("str"), day_first), zone)


def _first(cells: pd.Series) -> str:
    return str(cells.iloc[0])


def _is_time_of_day(text: str) -> bool:
    return ":" in text[:3]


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
        raise InputError(f"{table.rows(~np.isfinite(values))}: no time")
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


def _from_text(table: Table, cells: "pd.Series[str]", day_first: bool | None) -> pd.DatetimeIndex:
    if "年" in _first(cells):
        cells = cells.str.translate(str.maketrans("年月日", "-- "))
    first = _first(cells)
    _refuse_unclear(first, day_first)
    zoned = _dates(cells.iloc[:1]).tz is not None
    # Arrow reads ISO 8601 several times faster than pandas does, and refuses anything else.
    with suppress(pa.ArrowInvalid):
        return pd.DatetimeIndex(
            pa.array(cells).cast(pa.timestamp("ns", "UTC" if zoned else None)).to_pandas()
        )
    if first[:4].isdigit():  # after a year comes the month
        return _only_reading(table, cells, [_dates(cells, zoned=zoned)])
    orders = [False, True] if day_first is None else [day_first]
    return _only_reading(table, cells, [_dates_in_order(cells, order, zoned) for order in orders])


def _refuse_unclear(text: str, day_first: bool | None) -> None:
    """Refuse what pandas would guess at: it gives a bare time today's date, and puts GMT+2 in the west."""
    if _is_time_of_day(text):
        raise InputError(f"{text!r} has no date; save the times with their dates")
    date = text.partition(" ")[0]
    if day_first is None and [len(part) for part in date.split("-")] == [2, 2, 2]:
        raise InputError(f"{text!r} may start with its year; save four-digit years, or else pass day_first=")
    last_word = text.rpartition(" ")[2]
    abbreviated = last_word.isalpha() and last_word.isupper() and len(last_word) in (3, 4) and ":" in text
    named_offset = any(name + sign in text for name in ("UTC", "GMT") for sign in "+-")
    if named_offset or (abbreviated and last_word not in ("UTC", "GMT")):
        raise InputError(f"{text!r} names its zone ambiguously; drop the abbreviation and pass timezone=")


def _dates(
    cells: "pd.Series[str]", *, layout: str | None = None, day_first: bool = False, zoned: bool = False
) -> pd.DatetimeIndex:
    """The cells in the layout of the first. One that does not fit it, or has no year, is NaT."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # advice to pass a format
        moments = pd.to_datetime(cells, format=layout, dayfirst=day_first, utc=zoned, errors="coerce")
    is_date = moments.dt.year.between(1901, 2200) & ~cells.isin(["now", "today"])
    return pd.DatetimeIndex(moments.where(is_date))


def _dates_in_order(cells: "pd.Series[str]", day_first: bool, zoned: bool) -> pd.DatetimeIndex:
    """pandas takes the order as a hint, and swaps it to fit a cell. Here such a cell is NaT."""
    moments = _dates(cells, day_first=day_first, zoned=zoned)
    names_its_month = any(letter.isalpha() for letter in _first(cells)[:5])
    if names_its_month or zoned:  # in UTC, the day may not be the one that was written
        return moments
    leading = cells.str[:2].str.rstrip("./- ")
    written = leading.where(leading.str.isdecimal(), "0").astype("int8[pyarrow]").to_numpy(int)
    return pd.DatetimeIndex(moments.where(written == (moments.day if day_first else moments.month)))


def _only_reading(table: Table, cells: pd.Series, readings: list[pd.DatetimeIndex]) -> pd.DatetimeIndex:
    """The reading that fits every row. If two do, and differ, the user must choose."""
    complete = [reading for reading in readings if not reading.hasnans]
    if not complete:
        unread = min((np.isnat(reading.values) for reading in readings), key=np.count_nonzero)
        example = "2026-03-13 23:59:30" if unread[0] else _first(cells)
        raise InputError(
            f"{table.rows(unread)}: cannot read {_first(cells[unread])!r} as a time like {example!r}"
        )
    if (differ := complete[0] != complete[-1]).any():
        raise InputError(
            f"{_first(cells[differ])!r} may be day first or month first; pass day_first=True or False"
        )
    return complete[0]
