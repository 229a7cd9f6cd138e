"""Weekly schedules, such as `Mon-Fri 19:00-07:00; Sat-Sun`, as seconds from Monday 00:00."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from .errors import InputError

DAY_SECONDS = 86_400
WEEK_SECONDS = 7 * DAY_SECONDS
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
Windows = tuple[tuple[int, int], ...]

_CLOCK = r"\d{1,2}(?::\d\d){0,2}\s*[ap]m|\d{1,2}(?::\d\d){1,2}"
_HOURS = re.compile(rf"({_CLOCK})-({_CLOCK})")
_EXAMPLE = "'Mon-Fri 19:00-07:00; Sat-Sun'"
_GROUPS = {"always": "mon-sun", "daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}


def _tidy(text: str) -> str:
    return re.sub(r"\s*(?:[-–—−~]|\bto\b)\s*", "-", unicodedata.normalize("NFKC", text).lower().strip())


def _day(word: str) -> int:
    for index, day in enumerate(DAYS):
        if len(word) >= 2 and day.lower().startswith(word):
            return index
    raise InputError(f"{word!r} is not a day or a time range; write it like {_EXAMPLE}")


def _clock_seconds(text: str) -> int:
    hours, minutes, seconds = [*map(int, re.findall(r"\d+", text)), 0, 0][:3]
    twelve_hour = text.endswith("m")
    if (
        minutes > 59
        or seconds > 59
        or (hours, minutes, seconds) > ((12, 59, 59) if twelve_hour else (24, 0, 0))
    ):
        raise InputError(f"{text!r} is not a time of day")
    if twelve_hour:
        hours = hours % 12 + 12 * text.endswith("pm")
    return hours * 3600 + minutes * 60 + seconds


def _days(text: str) -> list[int]:
    days = []
    for word in re.split(r"[\s,]+", text.strip(" ,") or "daily"):
        first, dash, last = _GROUPS.get(word, word).partition("-")
        start, end = _day(first), _day(last if dash else first)
        days += [(start + offset) % 7 for offset in range((end - start) % 7 + 1)]
    return days


def _clauses(part: str) -> list[str]:
    """Days that follow a time range start a new clause, unless the two are all there is."""
    clauses = re.split(r"(?<=[\dm])[\s,]+(?=[a-z])(?![ap]m\b)", part)
    if len(clauses) == 1 or (part[0].isalpha() and "daily" not in clauses[1:]):
        return clauses
    if re.fullmatch(rf"{_HOURS.pattern} (?:on )?[a-z-]+", part):
        return [part.replace(" on ", " ")]
    raise InputError(f"{part!r} is ambiguous; write it like {_EXAMPLE}")


def _stretches(part: str) -> Iterator[tuple[int, int]]:
    """Each start, from Monday 00:00, with its length."""
    if across := re.fullmatch(rf"([a-z]+ (?:{_CLOCK}))-([a-z]+ (?:{_CLOCK}))", part):  # Fri 18:00-Mon 08:00
        start, end = map(week_seconds, across.groups())
        yield start, (end - start) % WEEK_SECONDS or WEEK_SECONDS
        return
    for clause in _clauses(part):
        for day in _days(_HOURS.sub("", clause)):
            for hours in _HOURS.findall(clause) or [("00:00", "24:00")]:
                opens, closes = map(_clock_seconds, hours)
                yield day * DAY_SECONDS + opens, (closes - opens) % DAY_SECONDS or DAY_SECONDS


def _mornings(stretches: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """A Mac that is free on Monday night and all Sunday is not taken away between the two, at midnight."""
    for start, length in stretches:
        midnight = start - start % DAY_SECONDS
        morning_seconds = start + length - midnight - DAY_SECONDS
        day_before = (midnight - DAY_SECONDS) % WEEK_SECONDS
        if morning_seconds > 0 and length <= DAY_SECONDS and (day_before, DAY_SECONDS) in stretches:
            yield midnight, morning_seconds


@lru_cache(maxsize=1024)
def windows(schedule: str) -> Windows:
    """The sorted, merged stretches of one week. A window belongs to the day on which it starts.

    After a whole free day, an overnight window's morning counts too.
    """
    text = _tidy(schedule).replace("24/7", "always")
    if text == "never":
        return ()
    parts = [part.strip(" ,\r") for part in re.split(r"[;\n]", text) if part.strip(" ,\r")]
    if not parts:
        raise InputError(f"is empty; write 'always', 'never' or such as {_EXAMPLE}")
    spans = []
    stretches = list(chain.from_iterable(map(_stretches, parts)))
    for start, length in (*stretches, *_mornings(stretches)):
        spans += [(start, min(start + length, WEEK_SECONDS)), (0, start + length - WEEK_SECONDS)]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(span for span in spans if span[1] > span[0]):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def checked_schedule(value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"expected text such as {_EXAMPLE}, not {value!r}")
    windows(value)
    return value.strip()


def week_seconds(moment: str) -> int:
    """`Fri 19:00` as seconds from Monday 00:00."""
    match = re.fullmatch(rf"([a-z]+)[\s,]*({_CLOCK})?", _tidy(moment))
    if not match:
        raise InputError(f"cannot read {moment!r}; expected a day and time such as 'Fri 19:00'")
    return (_day(match[1]) * DAY_SECONDS + _clock_seconds(match[2] or "00:00")) % WEEK_SECONDS
