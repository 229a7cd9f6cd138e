"""A start or a deadline as people give it: a day of the week and a time, or a date."""

from contextlib import suppress
from datetime import datetime, timedelta

from .errors import InputError
from .schedules import DAY_SECONDS, DAYS, WEEK_SECONDS, week_seconds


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
            f"cannot read {text!r:.60}; expected such as 'Fri 19:00' or '2027-01-08 19:00'"
        ) from None
    return text


def seconds_from_monday(moment: str) -> int:
    """Where a moment falls in its week, on its own clock."""
    if (date := _date(moment)) is None:
        return week_seconds(moment)
    return date.weekday() * DAY_SECONDS + date.hour * 3600 + date.minute * 60 + date.second


def seconds_between(start: str, deadline: str) -> float:
    """A day of the week is the first such after the start. A date with no offset is on the start's clock."""
    first, last = _date(start), _date(deadline)
    if last is None:
        return (seconds_from_monday(deadline) - seconds_from_monday(start)) % WEEK_SECONDS or WEEK_SECONDS
    if first is None:
        raise InputError(f"{deadline} is a date, so start must be a date too, not {start!r}")
    if last.tzinfo and not first.tzinfo:
        raise InputError(f"{deadline} has an offset from UTC, so start needs one too")
    seconds = (last.replace(tzinfo=last.tzinfo or first.tzinfo) - first).total_seconds()
    if seconds <= 0:
        raise InputError(f"{deadline} is not after the start, {start}")
    return seconds


def day_and_time(seconds: float) -> str:
    """Seconds from Monday 00:00 as `Fri 19:00`."""
    day, minutes = divmod(round(seconds / 60), 24 * 60)
    return f"{DAYS[day % 7][:3]} {minutes // 60:02}:{minutes % 60:02}"


def after(start: str, seconds: float) -> str:
    """The moment so long after the start. Without a date, one past a week says which day of the job it is."""
    if (date := _date(start)) is not None:
        end = date + timedelta(minutes=round(seconds / 60))
        return f"{DAYS[end.weekday()][:3]} {end:%Y-%m-%d %H:%M}"
    start_seconds = week_seconds(start)
    words = day_and_time(start_seconds + seconds)
    day = 1 + round((start_seconds % DAY_SECONDS + seconds) / 60) // (24 * 60)
    return words if day <= 7 else f"{words} on day {day:,}"
