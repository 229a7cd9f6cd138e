"""A small parser per kind of quantity. It reads what planners type, and refuses to guess."""

import numbers
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import numpy as np

from . import decimals, human
from .errors import InputError

# Digits with any separators (a space only before a group of three), or a bare fraction; then an exponent.
_DIGITS = r"\d(?:[\d,._']|[ ](?=\d{3}(?!\d)))*"
_EXPONENT = r"[eE][+-]?\d{1,3}(?!\d)"
_NUMBER = rf"[+-]?(?:{_DIGITS}|[.,]\d+)(?:{_EXPONENT})?"
_TOKENS = re.compile(r"(?i)\s*(tokens?|toks?|t(?=/|ps$))")
_PREFIXES = "kmgtp"
_MULTIPLES = {"": 1, "k": 10**3, "thousand": 10**3, "万": 10**4, "m": 10**6, "million": 10**6, "亿": 10**8}
_MULTIPLES |= dict.fromkeys(("g", "b", "bn", "billion"), 10**9) | {"t": 10**12}
_MULTIPLES |= {"mil": 10**6, "bil": 10**9, "tri": 10**12}  # as Grafana shortens them
_RECORDS = r"(?:records?|recs?|requests?|reqs?|docs?|documents?|ops)"
# What else a rate may count, mostly as Grafana abbreviates it.
_EVENTS = rf"(?:{_RECORDS}|events?|evt|messages?|msgs?|rows?|counts?|queries|c|rd|wr|io)"
SECONDS = {
    name: Decimal(seconds)
    for seconds, names in {
        "1e-9": "ns",
        "1e-6": "us μs",
        "0.001": "ms",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
        "604800": "w wk week weeks",
        "31536000": "year years",
    }.items()
    for name in names.split()
}
# base64 spends 4 characters on 3 bytes; json is the measured mean of a float32's shortest digits.
COMPONENT_BYTES = {"float64": 8, "float32": 4, "float16": 2, "bfloat16": 2, "int8": 1, "binary": 1 / 8}
COMPONENT_BYTES |= {"base64": 16 / 3, "json": 12.4}


class _UnreadableError(Exception):
    """The text is not of this kind; the caller says what would be."""


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'").strip()


def is_numeral(text: str) -> bool:
    """Whether the text is a bare number, in any locale. `13.03.2026` is not."""
    text = _normalized(text)
    return bool(re.fullmatch(_NUMBER, text) and decimals.readings(text))


def _decimal(numeral: str) -> Decimal:
    if (value := decimals.read(numeral)) is None:
        raise _UnreadableError
    return value


def _split(text: str) -> tuple[Decimal, str]:
    match = re.fullmatch(rf"({_NUMBER})\s*(.*)", text)
    if not match:
        raise _UnreadableError
    return _decimal(match[1]), match[2]


def _split_period(unit: str) -> tuple[str, Decimal]:
    """`GB/h` is `GB` and 3,600."""
    match = re.fullmatch(r"(.*?)\s*(?:/|\bper\b)\s*(\w+)", unit)
    if not match or match[2].lower() not in SECONDS:
        raise _UnreadableError
    return match[1], SECONDS[match[2].lower()]


def _bytes_in(unit: str, binary: bool = False) -> int:
    match = re.fullmatch(r"(?:([kmgtp])(i?))?(?:b|bytes?)?", unit.lower())
    if not match:
        raise _UnreadableError
    prefix, is_binary = match[1], binary or bool(match[2])
    if not prefix:
        return 1
    return int((1024 if is_binary else 1000) ** (_PREFIXES.index(prefix) + 1))


def _size(text: str, binary: bool = False) -> Decimal:
    amount, unit = _split(text)
    if re.fullmatch(r"[KMGTP]i?b", unit) and not binary:
        raise InputError(f"{text!r} may mean bits; write {text[:-1] + 'B'!r} for bytes")
    scale = _bytes_in(unit, binary)
    return amount if scale == 1 else (amount * scale).to_integral_value("ROUND_CEILING")


def _link(text: str) -> Decimal:
    amount, unit = _split(text)
    if not unit:
        return amount
    if re.fullmatch(r"[kmgt]bps", unit):
        unit = f"{unit[0]}bit/s"
    unit, seconds = _split_period(re.sub(r"(?i)ps$", "/s", unit))
    bits = re.fullmatch(r"((?i:[kmgt]i?)?)(?i:bits?)|([KMGT]i?)b", unit)
    if bits:
        return amount * _bytes_in(bits[1] or bits[2] or "") / 8 / seconds
    if not re.search(r"B$|(?i:bytes?)$", unit) or text.endswith("BPS"):
        stem = f"{amount} {unit.rstrip('bB').upper()}"
        raise InputError(f"{text!r} is ambiguous; write '{stem}bit/s' ('{stem}bps') or '{stem}B/s'")
    return amount * _bytes_in(unit) / seconds


def _multiplied(amount: Decimal, unit: str) -> Decimal:
    multiple = re.sub(rf"\s*{_RECORDS}$", "", unit.lower())
    if multiple not in _MULTIPLES:
        raise _UnreadableError
    return amount * _MULTIPLES[multiple] if multiple else amount


def _rate(text: str) -> Decimal:
    amount, unit = _split(text)
    unit = re.sub(r"(?i)(?:req|[rqcw])p([smh])$|op(m)$", r"req/\1\2", unit)  # as in rps, qpm or opm
    unit, seconds = _split_period(unit) if re.search(r"/|\bper\b", unit) else (unit, Decimal(1))
    if re.fullmatch(rf"m{_EVENTS}", unit):  # an SI prefix, as in mreq/s, and not a million
        return amount / 1000 / seconds
    return _multiplied(amount, re.sub(rf"(?i)\s*{_EVENTS}$", "", unit)) / seconds


def _token_rate(text: str) -> Decimal:
    """Also as benchmarks print it: `21.3 ± 0.2`, or `21.3 tokens-per-sec`."""
    text = re.sub(rf"\s*(?:±|\+/-)\s*{_NUMBER}", "", text).replace("-per-", " per ")
    return _rate(re.sub("(?i)ps$", "/s", _TOKENS.sub("", text)))


def _duration(text: str) -> Decimal:
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", text):
        return Decimal(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]))
    if re.fullmatch(_NUMBER, text):
        return _decimal(text)
    part = re.compile(rf"((?>{_NUMBER}))\s*([^\W\d]+)\s*")
    parts = part.findall(text)
    # A capital M may be months, and a minus sign may mark a range.
    units_are_known = all(unit != "M" and unit.lower() in SECONDS for _, unit in parts)
    may_be_range = "-" in text[1:] or (len(parts) > 1 and text.startswith("-"))
    if not parts or part.sub("", text) or not units_are_known or may_be_range:
        raise _UnreadableError
    return sum((_decimal(amount) * SECONDS[unit.lower()] for amount, unit in parts), Decimal(0))


def _ratio(text: str) -> Decimal:
    amount, unit = _split(text)
    if unit.startswith("/") and (divisor := _ratio(unit[1:].strip())):
        return amount / divisor
    if unit not in ("", "%"):
        raise _UnreadableError
    return amount / 100 if unit else amount


def _component(text: str) -> Decimal:
    name = text.lower()
    return Decimal(str(COMPONENT_BYTES[name])) if name in COMPONENT_BYTES else _ratio(text.removesuffix(" B"))


def _show_component(value: float) -> str:
    return next((name for name, size in COMPONENT_BYTES.items() if size == value), human.number(value))


def _as_written(number: numbers.Real | Decimal) -> Decimal:
    if isinstance(number, numbers.Integral):
        return Decimal(int(number))
    return Decimal(str(number if isinstance(number, np.floating) else float(number)))


@dataclass(frozen=True)
class Kind:
    """How one kind of quantity is read and shown.

    read: text to an exact value in base units.
    show: a value to text that `read` takes back.
    example: what a message says was expected.
    whole: whether a fraction is refused.
    """

    read: Callable[[str], Decimal]
    show: Callable[[float], str]
    example: str
    whole: bool = False

    def exact(self, value: object) -> Decimal:
        try:
            if isinstance(value, str) and len(value) <= 100:
                text = _normalized(value)
                if self.whole:
                    decimals.check_count(text)
                return self.read(text)
            if isinstance(value, timedelta | np.timedelta64):
                if self.read is _duration and np.isfinite(seconds := value / np.timedelta64(1, "s")):
                    return Decimal(str(seconds))
            elif isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
                exact = _as_written(value)
                if exact.is_finite():
                    return exact
        except (_UnreadableError, TypeError):  # NumPy has durations in months
            pass
        raise InputError(f"cannot read {value!r:.60}; expected {self.example}")

    def parse(self, value: object) -> float:
        """The value in base units: an int when it is whole."""
        if type(value) is int:
            return value
        exact = self.exact(value)
        if exact and abs(exact.adjusted()) > 300:
            raise InputError(f"{value!r} is out of range: it is too large or too small to work with")
        if exact == exact.to_integral_value():
            return int(exact)
        if self.whole:
            raise InputError(f"must be a whole number, not {value!r}")
        return float(exact)

    def limit(self, value: float, up: bool) -> str:
        """Show a limit, rounded to its safe side: what is shown can be typed in, and still holds."""
        nudged = value
        while True:
            text = self.show(nudged)
            shown = float(self.exact(text))
            is_safe = shown >= value if up else shown <= value
            if is_safe:
                return text
            nudged *= 1.001 if up else 0.999


SIZE = Kind(_size, human.size, "a size such as '2 kB' or '8 GiB'", whole=True)
MEMORY = Kind(_size, human.memory, SIZE.example, whole=True)
INSTALLED_MEMORY = Kind(lambda text: _size(text, binary=True), human.memory, "a size such as '16 GB'")
LINK = Kind(_link, human.link, "bytes per second, or a rate such as '1 Gbit/s' or '100 MB/s'")
COUNT = Kind(lambda text: _multiplied(*_split(text)), human.count, "a count such as 768 or '40M'", whole=True)
AMOUNT = Kind(COUNT.read, human.count, "a number such as 12.5 or '3k'")
RATE = Kind(_rate, human.rate, "a number per second, or a rate such as '1.5M/day'")
TOKENS = Kind(
    lambda text: COUNT.read(_TOKENS.sub("", text)), human.count, "a count such as '4k tokens'", whole=True
)
TOKEN_RATE = Kind(
    _token_rate,
    lambda rate: f"{human.count(rate)} tok/s",
    "a rate such as '21 tok/s'",
)
DURATION = Kind(_duration, human.duration, "seconds, or a duration such as '90 min' or '1d 12h'")
NUMBER = Kind(_ratio, human.number, "a number")
FRACTION = Kind(_ratio, human.percent, "a fraction such as 0.2 or '20%'")
COMPONENT = Kind(_component, _show_component, f"a number or one of {', '.join(COMPONENT_BYTES)}")
WATTS = Kind(lambda text: _ratio(text.rstrip("Ww ")), lambda w: f"{human.number(w)} W", "watts, such as 30")
PRICE = Kind(lambda text: _ratio(text.strip("$€£¥ ")), human.number, "a price such as 0.30")
