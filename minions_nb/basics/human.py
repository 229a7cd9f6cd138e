"""Numbers as a planner would say them. Every text here can be typed back into a control."""

import math
from collections.abc import Callable, Collection, Sequence
from decimal import Decimal
from functools import partial


def number(value: float, digits: int = 3) -> str:
    if value == 0 or not math.isfinite(value) or not 1e-6 <= abs(value) < 1e18:
        return f"{value + 0:.{digits}g}"  # adding 0 drops the sign of -0.0
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _scaled(value: float, base: int, units: Sequence[str]) -> str:
    for unit in units[:-1]:
        if abs(value) < base - 0.5:
            return number(value) + unit
        value /= base
    return number(value) + units[-1]


def size(value_bytes: float) -> str:
    """Decimal units, as for files and transfers."""
    return _scaled(value_bytes, 1000, (" B", " kB", " MB", " GB", " TB", " PB"))


def memory(value_bytes: float) -> str:
    """Binary units, as for a Mac's memory."""
    return _scaled(value_bytes, 1024, (" B", " KiB", " MiB", " GiB", " TiB"))


def link(bytes_per_second: float) -> str:
    return _scaled(bytes_per_second * 8, 1000, (" bit/s", " kbit/s", " Mbit/s", " Gbit/s", " Tbit/s"))


def count(value: float) -> str:
    return number(value) if abs(value) < 100_000 else _scaled(value, 1000, ("", "k", "M", "bn", "T"))


def rate(per_second: float) -> str:
    return f"{count(per_second)}/s"


def _time_unit(seconds: float) -> tuple[str, int]:
    for unit, unit_seconds, below in (("s", 1, 100), ("min", 60, 60), ("h", 3600, 100), ("days", 86400, 730)):
        if abs(seconds) < below * unit_seconds:
            return unit, unit_seconds
    return "years", 365 * 86400


def duration(seconds: float, digits: int = 3) -> str:
    if math.isinf(seconds):
        return "never"
    unit, unit_seconds = _time_unit(seconds)
    return f"{number(seconds / unit_seconds, digits)} {unit}"


def durations_beside(limit_seconds: float | None, *times_seconds: float) -> Callable[[float], str]:
    """`duration`, with enough digits that each time reads as on its own side of the limit."""

    def as_read(seconds: float, digits: int) -> float:
        unit_seconds = _time_unit(seconds)[1]
        return float(number(seconds / unit_seconds, digits).replace(",", "")) * unit_seconds

    def is_clear(seconds: float, digits: int) -> bool:
        if limit_seconds is None or not math.isfinite(seconds) or seconds == limit_seconds:
            return True
        return (as_read(seconds, digits) - as_read(limit_seconds, digits)) * (seconds - limit_seconds) > 0

    enough = (digits for digits in range(3, 17) if all(is_clear(time, digits) for time in times_seconds))
    return partial(duration, digits=next(enough, 17))


def percent(fraction: float) -> str:
    return f"{number(100 * fraction)}%"


def odds(share: float) -> str:
    """A share of runs. However many there were, they do not show that nothing can go wrong."""
    return "every run" if share == 1 else percent(math.floor(share * 1000 + 1e-9) / 1000)


def span(values: Collection[float], show: Callable[[float], str]) -> str:
    """`8 GiB to 16 GiB`, or one figure where the ends read the same."""
    return " to ".join(dict.fromkeys([show(min(values)), show(max(values))]))


def plural(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}{'' if amount == 1 else 's'}"


def money(amount: float, currency: str | None, digits: int = 2) -> str:
    """A sign goes before the amount, and a code after it: `$12.50`, `1,200 EUR`.

    An amount under a cent keeps so many significant `digits`, and so does any amount if they are over 2.
    """
    text = f"{abs(amount):,.{2 if abs(amount) < 1000 else 0}f}"
    significant = float(f"{abs(amount):.{digits}g}")
    if 0 < significant < 0.01 or (digits > 2 and float(text.replace(",", "")) != significant):
        text = f"{Decimal(str(significant)):,f}"
    if currency:
        text = f"{text} {currency}" if currency[-1].isalpha() else f"{currency}{text}"
    return f"-{text}" if amount < 0 else text
