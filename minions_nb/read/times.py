"""A trace's time column as nanoseconds, with no guess at its unit or its order of day and month."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from ..basics import units
from ..basics.errors import InputError, listed
from .cells import Table
from .table import key

_HEADING = re.compile(
    r"(^|_)(time_?stamp|date_?time|time|date|ts|epoch|时间|日期)(_|$)|_at(_|$)|^(t|arrival|minute|second)s?$"
)
_NOT_A_MOMENT = re.compile(r"response|latency|duration|service|processing|wait|taken|zone")
_COMPACT = r"20[0-4]\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d\d){0,3}"  # 2026031323 is a date and an hour
_EPOCH_SECONDS = (9e8, 4.2e9)  # 1998 to 2103: a number in here, at some scale, is a Unix time


class Times(NamedTuple):
    nanoseconds: NDArray[np.int64]
    zone: str | None  # None for times as they were written
    absolute: bool

    def at(self, nanoseconds: int) -> pd.Timestamp | pd.Timedelta:
        return pd.Timestamp(nanoseconds, tz=self.zone) if self.absolute else pd.Timedelta(nanoseconds, "ns")


def is_time_heading(heading: str) -> bool:
    return bool(_HEADING.search(key(heading))) and not _NOT_A_MOMENT.search(key(heading))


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
        return [date, time] if re.match(r"\d\d?:\d\d", str(table.column(time).iloc[0])) else [time]
    if list(map(key, found)) == ["date"] and (hour := [h for h in headings if key(h) == "hour"]):
        return [found[0], hour[0]]
    found = [heading for heading in found if key(heading) in ("timestamp", "time", "datetime")] or found
    found = found or [h for h in headings if re.match(r"\d{4}-\d\d-\d\d", str(table.column(h).iloc[0]))]
    if len(found) != 1:
        raise InputError(
            f"cannot tell which of {listed(found or headings, 20)} holds the time; pass time_column="
        )
    return found


def read_times(
    table: Table, names: list[str], unit: str | None, zone: str | None, day_first: bool | None
) -> Times:
    cells = table.column(names[0])
    if len(names) == 2:
        clock = table.column(names[1]).astype("str").str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
        cells = cells.astype("str").str.removesuffix(" 00:00:00") + " " + clock
    if cells.hasnans:
        raise InputError(f"{table.rows(cells.isna().to_numpy())}: no time")
    if re.match(r"\d+ days? \d", str(cells.iloc[0])):  # as pandas saves a synthetic load
        cells = pd.to_timedelta(cells, errors="coerce")
        if cells.hasnans:
            raise InputError(f"{table.rows(cells.isna().to_numpy())}: cannot read the time")
    elif unit is None and re.fullmatch(_COMPACT, str(cells.iloc[0])):
        digits = cells.astype("str").str.pad(14, "right", "0")
        cells = digits.str.replace(r"^(\d{4})(..)(..)(..)(..)(..)$", r"\1-\2-\3 \4:\5:\6", regex=True)
    if cells.dtype.kind == "m":
        return Times(cells.to_numpy("timedelta64[ns]").view(np.int64), None, absolute=False)
    if re.fullmatch(r"[-+]?[\d.,\s']+([eE][-+]?\d+)?", str(cells.iloc[0])) and not re.fullmatch(
        r"\d\d?\.\d\d?\.\d{4}", str(cells.iloc[0])
    ):
        return _from_numbers(table, names[0], unit, zone)
    moments = pd.DatetimeIndex(
        cells if cells.dtype.kind == "M" else _from_text(table, cells.astype("str"), day_first)
    )
    try:
        if zone is not None and moments.tz is None:
            moments = moments.tz_localize(zone, ambiguous="infer")
        nanoseconds = moments.as_unit("ns").to_numpy("datetime64[ns]").view(np.int64)
        return Times(nanoseconds, _zone(zone) if moments.tz else None, absolute=True)
    except (ValueError, KeyError) as error:
        raise InputError(f"cannot place the times{f' in {zone}' if zone else ''}: {error}") from None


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
            f"{table.rows(cut.to_numpy())}: a spreadsheet has rounded the times, as in {cells[cut].iloc[0]}"
        )
    values = table.plain_numbers(name)
    values = table.parsed(name, units.NUMBER.parse) if values is None else values
    if not np.isfinite(values).all():
        raise InputError(f"{table.rows(~np.isfinite(values))}: no time")
    low, high = values.min(), values.max()
    stated = key(name).rpartition("_")[2].replace("millis", "ms").replace("mseconds", "ms")
    if unit is None and stated in units.SECONDS:
        unit = stated
    scales = ("s", "ms", "us", "ns") if unit is None else (unit,)
    if scales[0] not in units.SECONDS:
        raise InputError(f"time_unit: {unit!r} is not one of s, ms, us, ns, min, h, d")
    for scale in scales:
        unit_seconds = float(units.SECONDS[scale])
        absolute = bool(_EPOCH_SECONDS[0] < low * unit_seconds <= high * unit_seconds < _EPOCH_SECONDS[1])
        if absolute or unit is not None:
            if max(-low, high) * unit_seconds > _EPOCH_SECONDS[1]:
                raise InputError(f"time_unit: {high:.0f} {scale} is over a century; is the unit smaller?")
            # Rounded to the microsecond, which is all that a float holds of a Unix time.
            nanoseconds = np.rint(values * (unit_seconds * 1e6)).astype(np.int64) * 1000
            return Times(nanoseconds, _zone(zone) if absolute else None, absolute)
    hint = "'d' for a spreadsheet's day numbers" if 36_000 < low <= high < 73_000 else "'s' or 'ms'"
    raise InputError(f"{name!r} runs from {low:g} to {high:g} and states no unit; pass time_unit={hint}")


def _from_text(table: Table, cells: "pd.Series[str]", day_first: bool | None) -> Any:
    first = cells.iloc[0]
    zoned = bool(re.search(r":\d\d(\.\d+)?\s*(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$", first))
    try:
        return pa.array(cells).cast(pa.timestamp("ns", "UTC" if zoned else None)).to_pandas()
    except pa.ArrowInvalid:
        pass  # not plain ISO 8601
    cells = cells.str.normalize("NFKC").str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    cells = cells.str.replace(r"^(\d{4})年(\d+)月(\d+)日\s*", r"\1-\2-\3 ", regex=True)
    first = cells.iloc[0]
    if re.match(r"\d\d?:\d\d", first):
        raise InputError(f"{first!r} has no date; save the times with their dates")
    if re.search(r" (?!UTC|GMT)[A-Z]{3,4}$", first):
        raise InputError(f"{first!r} names its zone ambiguously; drop the abbreviation and pass timezone=")
    if re.match(r"\d\d?[./-]\d\d?[./-]\d", first):
        orders = [day_first] if day_first is not None else [True] if "." in first[:3] else [False, True]
    else:
        orders = [False]
    readings = [_parsed(cells, order, zoned) for order in orders]
    whole = [reading for reading in readings if not reading.hasnans]
    if not whole:
        bad = min((reading.isna().to_numpy() for reading in readings), key=np.sum)
        raise InputError(f"{table.rows(bad)}: cannot read {cells[bad].iloc[0]!r} as a time like {first!r}")
    if len(whole) == 2 and not whole[0].equals(whole[1]):
        raise InputError(f"{first!r} may be day first or month first; pass day_first=True or False")
    return whole[0]


def _parsed(cells: "pd.Series[str]", day_first: bool, zoned: bool) -> "pd.Series[pd.Timestamp]":
    """Row by row in effect, but once per layout: a spreadsheet drops zero seconds and fractions."""
    moments = pd.Series(pd.NaT, cells.index, dtype="datetime64[ns, UTC]" if zoned else "datetime64[ns]")
    for _ in range(6):
        if (left := cells[moments.isna()]).empty:
            break
        with warnings.catch_warnings(action="ignore"):
            layout = guess_datetime_format(left.iloc[0], dayfirst=day_first) or _short_layout(
                left.iloc[0], day_first
            )
        if (
            layout is None
            or zoned != ("%z" in layout.lower())
            or layout.startswith("%m" if day_first else ("%d/%m", "%d-%m"))
        ):
            break
        found = pd.to_datetime(left, format=layout, errors="coerce", utc=zoned)
        moments = moments.fillna(found.where(found.dt.year.between(1700, 2200)))
    return moments


def _short_layout(text: str, day_first: bool) -> str | None:
    """Layouts that pandas does not guess: two-digit years, and twelve-hour clocks."""
    match = re.fullmatch(r"\d\d?([./-])\d\d?\1(\d{4}|\d\d)(,? )\d\d?:\d\d(:\d\d)?(\.\d+)?( [AP]M)?", text)
    if not match:
        return None
    date = match[1].join(
        [*(("%d", "%m") if day_first else ("%m", "%d")), "%Y" if len(match[2]) == 4 else "%y"]
    )
    clock = ("%I:%M" if match[6] else "%H:%M") + (":%S" if match[4] else "") + (".%f" if match[5] else "")
    return date + match[3] + clock + (" %p" if match[6] else "")
