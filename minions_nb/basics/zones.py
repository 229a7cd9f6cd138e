"""Time zones: how far one clock is ahead of another when a job starts."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from .errors import InputError


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def checked_zone(value: object) -> str:
    """A name such as `Europe/Berlin`, or a fixed offset such as `UTC+05:30`, in one spelling."""
    text = str(value).strip()
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT)? ?([+-])(0?\d|1[0-4]):?([0-5]\d)?", text):
        return f"UTC{offset[1]}{int(offset[2]):02}:{offset[3] or '00'}"
    name = text.lower().replace(" ", "_")
    if name in _names() and ("/" in name or name in ("utc", "gmt")):  # EST and its kin have no summer time
        return _names()[name]
    if re.fullmatch(r"[a-z]{1,3}t|msk|[a-z]st\d[a-z]dt", name):
        raise InputError(
            f"time zone {text!r} is an abbreviation, which does not say where or whether clocks change; "
            "write a name such as 'America/New_York', or an offset such as 'UTC-05:00'"
        )
    by_city = {known.rpartition("/")[2]: full for known, full in sorted(_names().items()) if "/" in known}
    nearest = get_close_matches(name.rpartition("/")[2], by_city, n=1, cutoff=0.8)
    hint = f"did you mean {by_city[nearest[0]]!r}?" if nearest else "write a name such as 'Europe/Berlin'"
    raise InputError(f"unknown time zone {text!r:.60}; {hint}")


def zone(name: str) -> tzinfo:
    if name.startswith(("UTC+", "UTC-")):
        hours, minutes = map(int, name[4:].split(":"))
        return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if name[3] == "-" else 1))
    return ZoneInfo(name)


def offset_seconds(clock: tzinfo, at: datetime | None) -> float:
    """A clock's offset from UTC at an instant or, with none, its standard one: the lesser of a year's two."""
    instants = [at] if at else [datetime(2026, month, 15, tzinfo=UTC) for month in (1, 7)]
    return min((instant.astimezone(clock).utcoffset() or timedelta()).total_seconds() for instant in instants)
