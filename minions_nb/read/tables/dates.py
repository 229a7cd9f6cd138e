"""Dates that are written as text, with no guess at their zone or their order of day and month."""

import re
import warnings
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from ...basics.errors import InputError
from .cells import Table

# pandas names no layout for a two-digit year or for most 12-hour clocks, and is 20 times slower without one.
_SHORT_DATES = ("%m/%d/%y", "%m-%d-%y", "%m.%d.%y", "%d/%m/%y", "%d-%m-%y", "%d.%m.%y", "%d-%b-%y")
_CLOCKS = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M")
_CLOCKS_OF_12 = ("%I:%M:%S %p", "%I:%M:%S.%f %p", "%I:%M %p", "%I:%M:%S%p", "%I:%M%p", "%I %p")
_LOG_DATE = r"^(\d\d)/([A-Za-z]{3})/(\d{4})[: ]"


def is_time_of_day(text: str) -> bool:
    return ":" in text[:3]


def is_date(text: str) -> bool:
    """Whether the text names a day of a year, in any order."""
    text = _in_western_marks(pd.Series([text])).iloc[0]
    if is_time_of_day(text) or sum(map(str.isdigit, text)) < 4 or len(text) > 60:
        return False
    if _layouts(text, day_first=False) or _layouts(text, day_first=True):
        return True
    return ":" in text and not in_layout(pd.Series([text]), "mixed").hasnans


def from_text(table: Table, cells: "pd.Series[str]", day_first: bool | None) -> pd.DatetimeIndex:
    cells = _in_western_marks(cells)
    first = cells.iloc[0]
    _refuse_unclear(first, day_first)
    # Arrow reads ISO 8601 several times faster than pandas does, and refuses anything else.
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text, kind = pa.array(cells), pa.timestamp("ns", zone)
            text[:1].cast(kind)  # the wrong kind fails here, not after a million cells
            return pd.DatetimeIndex(text.cast(kind).to_pandas())
    codes, distinct = pd.factorize(cells)
    orders = [False, True] if day_first is None else [day_first]
    # Where both orders give the same layouts, as after a year, one reading is enough.
    choices = dict.fromkeys(_layouts(first, order) for order in orders)
    readings = [_in_layouts(pd.Series(distinct), layouts) for layouts in choices if layouts]
    if not readings:
        names_its_month = any(word.isalpha() and len(word) > 2 for word in first.replace(",", " ").split())
        readings = [in_layout(pd.Series(distinct), "mixed" if names_its_month else "ISO8601")]
    return only_reading(table, cells, [reading[codes] for reading in readings])


def in_layout(cells: "pd.Series[str]", layout: str) -> pd.DatetimeIndex:
    """A cell that does not fit the layout, or has no year, is NaT."""
    with warnings.catch_warnings(action="ignore"):
        try:
            zoned = pd.to_datetime(cells.iloc[:1], format=layout, errors="coerce").dt.tz is not None
            moments = pd.to_datetime(cells, format=layout, utc=zoned, errors="coerce", cache=False)
        except ValueError:  # some have a zone and some have none, or the zone is unknown
            return pd.DatetimeIndex([pd.NaT] * len(cells))
    has_year = moments.dt.year.between(1901, 2200) & ~cells.isin(["now", "today"])
    return pd.DatetimeIndex(moments.where(has_year)).as_unit("ns")


def only_reading(table: Table, cells: pd.Series, readings: list[pd.DatetimeIndex]) -> pd.DatetimeIndex:
    """The reading that fits every row. If two do, and differ, the user must choose."""
    complete = [reading for reading in readings if not reading.hasnans]
    if not complete:
        unread = min((np.asarray(reading.isna()) for reading in readings), key=np.count_nonzero)
        example = "2026-03-13 23:59:30" if unread[0] else cells.iloc[0]
        raise InputError(
            f"{table.rows(unread)}: cannot read {str(cells[unread].iloc[0])!r} as a time like {example!r}"
        )
    if (differ := complete[0] != complete[-1]).any():
        raise InputError(
            f"{cells[differ].iloc[0]!r} may be day first or month first; pass day_first=True or False"
        )
    return complete[0]


def _in_western_marks(cells: "pd.Series[str]") -> "pd.Series[str]":
    if re.match(_LOG_DATE, cells.iloc[0]):  # a web server joins the date to the time with a colon
        codes, distinct = pd.factorize(cells)
        spaced = distinct.str.replace(_LOG_DATE, r"\1-\2-\3 ", regex=True)
        return pd.Series(spaced[codes], cells.index)
    if "年" in cells.iloc[0]:
        return cells.str.replace("日", " ").str.replace("[年月]", "-", regex=True).str.strip()
    return cells


def _refuse_unclear(text: str, day_first: bool | None) -> None:
    """Refuse what pandas would guess at: it gives a bare time today's date, and puts GMT+2 in the west."""
    if is_time_of_day(text):
        raise InputError(f"{text!r} has no date; save the times with their dates")
    date = text.partition(" ")[0]
    if day_first is None and [len(part) for part in date.split("-")] == [2, 2, 2]:
        raise InputError(f"{text!r} may start with its year; save four-digit years, or else pass day_first=")
    last_word = text.rpartition(" ")[2]
    abbreviated = last_word.isalpha() and last_word.isupper() and len(last_word) in (3, 4) and ":" in text
    named_offset = any(name + sign in text for name in ("UTC", "GMT") for sign in "+-")
    if named_offset or (abbreviated and last_word not in ("UTC", "GMT")):
        raise InputError(f"{text!r} names its zone ambiguously; drop the abbreviation and pass timezone=")


def _fits(text: str, layout: str) -> bool:
    try:
        datetime.strptime(re.sub(r"(?<=[.,]\d{6})\d+", "", text), layout)  # it stops at microseconds
    except ValueError:
        return False
    return True


def _layouts(first: str, day_first: bool) -> tuple[str, ...]:
    """The layouts of a column that starts so: one way to write the date and the zone, with any clock."""
    day_first &= not first[:4].isdigit()  # after a year comes the month
    date = first.partition(":")[0].replace("T", " ") if first[:1].isdigit() else first.partition(":")[0]
    date = date.rpartition(" ")[0].rstrip(", ") if ":" in first else first
    with warnings.catch_warnings(action="ignore"):  # that the order was swapped, which is checked below
        whole, stem = (guess_datetime_format(text, dayfirst=day_first) or "" for text in (first, date))

    def is_in_order(layout: str) -> bool:
        if "%d" not in layout or "%y" not in layout.lower():
            return False
        return "%m" not in layout or (layout.index("%d") < layout.index("%m")) == day_first

    guessed = (whole,) if is_in_order(whole) else ()
    stems = [layout for layout in (stem, *_SHORT_DATES) if is_in_order(layout) and _fits(date, layout)]
    for stem, between, zone in product(stems, (" ", ", ", "T"), ("", "%z", " %z", " %Z")):
        layouts = [stem + between + clock + zone for clock in (*_CLOCKS, *_CLOCKS_OF_12)]
        if not zone:
            layouts.append(stem)  # a spreadsheet drops midnight
        if any(_fits(first, layout) for layout in layouts):
            return tuple(layouts)
    return guessed


def _in_layouts(cells: "pd.Series[str]", layouts: tuple[str, ...]) -> pd.DatetimeIndex:
    """Each cell in the layout that fits it, as a spreadsheet drops seconds and fractions that are zero."""
    parts: list[pd.Series] = []
    unread, untried = cells, list(layouts)
    while untried and len(unread):
        layout = next((layout for layout in untried if _fits(unread.iloc[0], layout)), untried[0])
        untried.remove(layout)
        moments = pd.Series(in_layout(unread, layout), unread.index)
        if moments.notna().any() or not parts:
            parts.append(moments.dropna())
        unread = unread[moments.isna()]
        if len(unread) > 1000 and not any(_fits(unread.iloc[0], layout) for layout in untried):
            break  # the reading has failed, and more passes would only shorten its message
    return pd.DatetimeIndex(pd.concat(parts).reindex(cells.index))
