"""A start or a deadline as people give it: a day of the week and a time, or a date."""

import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from .errors import InputError
from .schedules import DAY_SECONDS, DAYS, WEEK_SECONDS, week_seconds
from .zones import offset_seconds, zone


def _date(moment: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(moment)
    return None


def checked_moment(value: object) -> str:
    """`Fri 19:00` as it was typed, or a date in one spelling, with its offset from UTC if it has one."""
    text = str(value).strip()
    if date := _date(text):
        return date.isoformat(" ", "seconds" if date.second else "minutes")
    try:
        week_seconds(text)
    except InputError:
        raise InputError(
            f"cannot read {text!r:.60}; expected a moment such as 'Fri 19:00' or '2027-01-08 19:00'"
        ) from None
    return text


def _on_its_clock(moment: str, timezone: str | None) -> datetime | None:
    """A date in the scenario's zone, if it has one; a date with an offset of its own is converted."""
    if (date := _date(moment)) is None or timezone is None:
        return date
    return date.astimezone(zone(timezone)) if date.tzinfo else date.replace(tzinfo=zone(timezone))


def seconds_from_monday(moment: str, timezone: str | None = None) -> int:
    """Where a moment falls in its week."""
    if (date := _on_its_clock(moment, timezone)) is None:
        return week_seconds(moment)
    return date.weekday() * DAY_SECONDS + date.hour * 3600 + date.minute * 60 + date.second


def seconds_between(start: str, deadline: str, timezone: str | None) -> float:
    """A day of the week is the first such after the start. A date with no offset is on the start's clock."""
    first, last = _on_its_clock(start, timezone), _date(deadline)
    if last is None:
        ahead = (week_seconds(deadline) - seconds_from_monday(start, timezone)) % WEEK_SECONDS or WEEK_SECONDS
        if first is None:
            return ahead
        last = first + timedelta(seconds=ahead)  # by the wall clock, which may be put forward or back
    if first is None:
        raise InputError(f"{deadline} is a date, so start must be a date too, not {start!r}")
    if last.tzinfo and not first.tzinfo:
        raise InputError(f"{deadline} has an offset from UTC, so start needs one too, or a timezone")
    clock = first.tzinfo or UTC
    seconds = last.replace(tzinfo=last.tzinfo or clock).timestamp() - first.replace(tzinfo=clock).timestamp()
    if seconds <= 0:
        raise InputError(f"{deadline} is not after the start, {start}")
    return seconds


def from_the_first(starts: list[str], timezone: str | None) -> list[float]:
    """The seconds from the first of several starts to each.

    A day of the week is the first such after the earliest date. With no dates, the days are taken in
    the order that puts them closest together, so that Friday's job comes before Monday's.
    """
    dates = {start: date for start in starts if (date := _on_its_clock(start, timezone))}
    if len({date.tzinfo is None for date in dates.values()}) > 1:
        raise InputError("start: only some have an offset from UTC; give them all one, or a timezone")
    stamps = {start: date.replace(tzinfo=date.tzinfo or UTC).timestamp() for start, date in dates.items()}

    def since(first: str) -> list[float]:
        origin = seconds_from_monday(first, timezone)
        return [
            stamps[start] - stamps[first]
            if start in stamps
            else (week_seconds(start) - origin) % WEEK_SECONDS
            for start in starts
        ]

    return since(min(stamps, key=stamps.__getitem__)) if stamps else min(map(since, starts), key=max)


def is_dated(moment: str) -> bool:
    return _date(moment) is not None


def earlier(start: str, seconds: float, timezone: str | None) -> str:
    """The start that is so long before this one."""
    if (date := _on_its_clock(start, timezone)) is None:
        return day_and_time(week_seconds(start) - seconds)
    return checked_moment(date - timedelta(seconds=seconds))


def clocks_ahead_seconds(start: str, timezone: str | None, zones: set[str | None]) -> dict[str | None, float]:
    """How far each zone's clock is ahead of the start's: as on a dated start, or else in standard time.

    None stands for Macs with no zone, which are on the start's clock. A zone has NaN if the Macs are not
    all in it and nothing says which the start is in.
    """
    date = _on_its_clock(start, timezone)
    clock = zone(timezone) if timezone else (date.tzinfo if date else None)

    def ahead_seconds(name: str) -> float:
        if clock is None:
            return 0.0 if len(zones) == 1 else math.nan
        return offset_seconds(zone(name), date) - offset_seconds(clock, date)

    return {name: ahead_seconds(name) if name else 0.0 for name in zones}


def day_and_time(seconds: float) -> str:
    """Seconds from Monday 00:00 as `Fri 19:00`."""
    day, minutes = divmod(round(seconds / 60), 24 * 60)
    return f"{DAYS[day % 7][:3]} {minutes // 60:02}:{minutes % 60:02}"


def after(start: str, seconds: float, timezone: str | None = None) -> str:
    """The moment so long after the start. Without a date, one past a week says which day of the job it is."""
    if (date := _on_its_clock(start, timezone)) is not None:
        elapsed = timedelta(minutes=round(seconds / 60))
        end = (date.astimezone(UTC) + elapsed).astimezone(date.tzinfo) if date.tzinfo else date + elapsed
        return f"{DAYS[end.weekday()][:3]} {end:%Y-%m-%d %H:%M}"
    start_seconds = week_seconds(start)
    words = day_and_time(start_seconds + seconds)
    day = 1 + round((start_seconds % DAY_SECONDS + seconds) / 60) // (24 * 60)
    return words if day <= 7 else f"{words} on day {day:,}"
