"""Weekly schedules, such as `Mon-Fri 19:00-07:00; Sat-Sun`, as seconds from Monday 00:00."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain

from .errors import InputError

DAY_SECONDS = 86_400
WEEK_SECONDS = 7 * DAY_SECONDS
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
Windows = tuple[tuple[int, int], ...]

_CLOCK = r"\d{1,2}(?::\d\d){0,2}\s*[ap]m|\d{1,2}(?::\d\d){1,2}"
_HOURS = re.compile(rf"(?<![\d:])({_CLOCK}|\d{{1,2}}(?=-[\d:]+\s*[ap]m))-({_CLOCK})")
_EXAMPLE = "'Mon-Fri 19:00-07:00; Sat-Sun'"
_GROUPS = {"always": "mon-sun", "daily": "mon-sun"}
_GROUPS |= {"weekdays": "mon-fri", "weekday": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun"}
_DAYS = r"\b(?:mo|tu|we|th|fr|sa|su)[a-z-]*"  # a day, a range of days or a group
_WEEKEND = r"(?:sa[a-z]*-su[a-z]*|weekends?|sa[a-z]*[ ,]+su[a-z]*(?=, *(?:[a-z]+-|weekday)))"
_WHOLE = r"(?:always|all[ -]day|24 ?h(?:ours|rs)?)\b"
# Other ways to say a schedule, each with its plain form. They apply in this order.
_PHRASES = (
    (r"24[/x]7", "always"),
    (r"\b([ap])\.m\.?", r"\1m"),
    (r"\bnoon\b", "12pm"),
    (r"\bmidnight\b", "12am"),
    (r"(?<![\d:])0?0:00-23:59(?::59)?", "00:00-24:00"),
    (r"(?<=[a-z]):(?= )", ""),
    # Beside named days, "always" and "daily" speak of those days alone.
    (rf"({_DAYS}) +(?:always|daily),? +(?=\d)", r"\1 "),
    (rf"({_DAYS}) +(?:{_WHOLE}|daily)", r"\1 00:00-24:00"),
    (rf"({_DAYS}), *(?:{_WHOLE}|daily)(?= *(?:[;\n]|$))", r"\1 00:00-24:00"),
    (rf"(?:always|daily) +(?:on )?({_DAYS} +)(?=\d)", r"\1"),
    (rf"(?:{_WHOLE}|daily) +(?:on )?({_DAYS}(?:[ ,]+{_DAYS}(?=[,;\n]|$))*)", r"\1 00:00-24:00"),
    (r"(?<=[\dm]) +always\b", ""),
    (rf"{_WHOLE}", "always"),
    (rf"never +(?:on )?({_DAYS})", r"\1 never"),
    (r"never *,", "never;"),
    (rf"(?<=[\dm])[ ,]+(?={_DAYS}(?:[ ,]+{_DAYS})* never)", ";"),
    # Hours between a comma and days belong to those days.
    (rf", *((?:{_CLOCK})-(?:{_CLOCK})) (?:on )?(?!sa|su|weekend)({_DAYS})(?= *(?:[,;\n]|$))", r";\2 \1"),
    # A weekend that is set apart from the days with hours is whole.
    (rf"((?:^|[;\n]|[\dm],) *{_WEEKEND}) *(?:,| (?=[a-z]+-|weekday))(?= *(?:{_DAYS}|daily))", r"\1;"),
    # Working days on one line, and their hours on the next.
    (r"^(mo[a-z]*-fr[a-z]*|weekdays)\s*[;\n]\s*(?=\d[^;\n]*(?:[;\n]|$))", r"\1 "),
)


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


def _window(opening: str, closing: str) -> tuple[int, int]:
    """The start and the length. A time that lacks am or pm on a 12-hour clock gives the shorter window."""
    opens, closes = _clock_seconds(opening), _clock_seconds(closing)
    half_day = DAY_SECONDS // 2
    shorter = (closes - opens) % half_day or half_day
    if closing.endswith("m") and re.fullmatch(r"(0?[1-9]|1[0-2])(:\d\d)*", opening):
        return (closes - shorter) % DAY_SECONDS, shorter
    if opening.endswith("m") and re.fullmatch(r"([1-9]|1[0-2])(:\d\d)*", closing):
        return opens, shorter
    if re.fullmatch(r"[1-9](:\d\d)+", closing) and closes < opens < 13 * 3600:  # 9:00-5:00
        return opens, shorter
    return opens, (closes - opens) % DAY_SECONDS or DAY_SECONDS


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


def _two_readings(clause: str) -> tuple[str, str] | None:
    """Weekend days ahead of other days with hours may be whole or share those hours: a spelling of each."""
    hours = ", ".join(found[0] for found in _HOURS.finditer(clause))
    *ahead, last = re.split(r"[\s,]+", _HOURS.sub("", clause).strip(" ,").title())
    weekends = [days for word in ahead if max(days := _days(word.lower())) >= 5]
    if not hours or not weekends or max(map(len, [*weekends, _days(last.lower())])) == 1:
        return None
    return f"{', '.join(ahead)}; {last} {hours}", "; ".join(f"{days} {hours}" for days in (*ahead, last))


def _stretches(part: str) -> Iterator[tuple[int, int]]:
    """Each start, from Monday 00:00, with its length."""
    if across := re.fullmatch(rf"([a-z]+ (?:{_CLOCK}))-([a-z]+ (?:{_CLOCK}))", part):  # Fri 18:00-Mon 08:00
        start, end = map(week_seconds, across.groups())
        yield start, (end - start) % WEEK_SECONDS or WEEK_SECONDS
        return
    if bare := re.search(r"\d[\d:]*(?: ?[ap]m)?-\d[\d:]*", _HOURS.sub("", part)):
        raise InputError(f"{bare[0]!r} lacks an am or pm; write hours like '9am-5pm' or '22:00-06:00'")
    for clause in _clauses(part):
        if readings := _two_readings(clause):
            raise InputError(
                f"{clause!r} has two readings; write {readings[0]!r} if the first days are whole, "
                f"or {readings[1]!r} if they have those hours too"
            )
        for day in _days(_HOURS.sub("", clause)):
            for hours in _HOURS.findall(clause) or [("00:00", "24:00")]:
                opens, length = _window(*hours)
                yield day * DAY_SECONDS + opens, length


def _mornings(stretches: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """A Mac that is free on Monday night and all Sunday is not taken away between the two, at midnight."""
    for start, length in stretches:
        midnight = start - start % DAY_SECONDS
        morning_seconds = start + length - midnight - DAY_SECONDS
        day_before = (midnight - DAY_SECONDS) % WEEK_SECONDS
        if morning_seconds > 0 and length <= DAY_SECONDS and (day_before, DAY_SECONDS) in stretches:
            yield midnight, morning_seconds


def _parts(schedule: str) -> list[str]:
    text = _tidy(schedule)
    for phrase, plain in _PHRASES:
        text = re.sub(phrase, plain, text)
    return [part.strip(" ,\r") for part in re.split(r"[;\n]", text) if part.strip(" ,\r")]


@lru_cache(maxsize=1024)
def with_shared_hours(schedule: str) -> str:
    """The schedule, where any list of days that has two readings is spelled as sharing its hours."""
    parts = _parts(schedule)
    spelled = list(parts)
    for place, part in enumerate(parts):
        with suppress(InputError):  # a window across days is no list, and `windows` names any other fault
            readings = {clause: _two_readings(clause) for clause in _clauses(part)}
            if any(readings.values()):
                spelled[place] = "; ".join(two[1] if two else clause for clause, two in readings.items())
    return schedule if spelled == parts else "; ".join(spelled)


@lru_cache(maxsize=1024)
def windows(schedule: str) -> Windows:
    """The sorted, merged stretches of one week. A window belongs to the day on which it starts.

    After a whole free day, an overnight window's morning counts too.
    """
    parts = _parts(schedule)
    if parts == ["never"]:
        return ()
    if not parts:
        raise InputError(f"is empty; write 'always', 'never' or hours such as {_EXAMPLE}")
    if "never" in parts:
        raise InputError("'never' stands beside other hours; write its days too, as in 'Sun never'")
    barred = {day for part in parts if part.endswith(" never") for day in _days(part.removesuffix("never"))}
    stretches = list(chain.from_iterable(_stretches(part) for part in parts if not part.endswith(" never")))
    stretches = [stretch for stretch in stretches if stretch[0] // DAY_SECONDS not in barred]
    spans = [
        (max(start - week, day * DAY_SECONDS), min(start + length - week, (day + 1) * DAY_SECONDS))
        for start, length in (*stretches, *_mornings(stretches))
        for week in (0, WEEK_SECONDS)
        for day in set(range(7)) - barred
    ]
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


@lru_cache(maxsize=1024)
def week_seconds(moment: str) -> int:
    """`Fri 19:00` as seconds from Monday 00:00."""
    match = re.fullmatch(rf"([a-z]+)[\s,]*({_CLOCK})?", _tidy(moment))
    if not match:
        raise InputError(f"cannot read {moment!r}; expected a day and time such as 'Fri 19:00'")
    return (_day(match[1]) * DAY_SECONDS + _clock_seconds(match[2] or "00:00")) % WEEK_SECONDS
