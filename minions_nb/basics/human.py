"""Numbers as a planner would say them. Every text here can be typed back into a control."""

import math
from collections.abc import Callable, Collection, Sequence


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


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "never"
    for unit, unit_seconds, below in (("s", 1, 100), ("min", 60, 60), ("h", 3600, 100), ("days", 86400, 730)):
        if abs(seconds) < below * unit_seconds:
            return f"{number(seconds / unit_seconds)} {unit}"
    return f"{number(seconds / (365 * 86400))} years"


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


def money(amount: float, currency: str | None) -> str:
    """A sign goes before the amount, and a code after it: `$12.50`, `1,200 EUR`."""
    digits = f"{abs(amount):,.{2 if abs(amount) < 1000 else 0}f}"
    if currency:
        digits = f"{digits} {currency}" if currency[-1].isalpha() else f"{currency}{digits}"
    return f"-{digits}" if amount < 0 else digits
