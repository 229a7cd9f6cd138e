"""The one rule for decimal marks, for a typed value and for a table's column alike.

Most numerals can be read in only one way: `1,5`, `0.125`, `1,000,000`, `1.234,5`. One such as `1.500`
has two readings, and takes the decimal mark of the numerals around it. If they do not show one, the user
is asked. A value typed alone is read as the kit writes numbers, with a decimal point, unless it counts
things: `1.500` records is asked about.
"""

import re
from decimal import Decimal

from .errors import InputError

# How a numeral is written with each decimal mark. Groups of two are Indian: 1,00,000.
WRITTEN_WITH = {
    ".": r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?",
    ",": r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?",
}
TWO_READINGS = r"[1-9]\d{0,2}[.,]\d{3}"


def readings(numeral: str) -> dict[str, Decimal]:
    """The numeral's value under each decimal mark that it can have been written with."""
    digits, e, exponent = re.sub(r"[ _']", "", numeral.lower()).partition("e")
    found = {}
    for mark, thousands in (".,", ",."):
        if e and thousands in digits:  # nobody groups the digits before an exponent
            continue
        if re.fullmatch("[+-]?" + WRITTEN_WITH[mark], digits):
            found[mark] = Decimal(digits.replace(thousands, "").replace(mark, ".") + e + exponent)
    return found


def read(numeral: str) -> Decimal | None:
    """The value of a numeral that stands alone, or None if no locale writes it so."""
    return next(iter(readings(numeral).values()), None)


def check_count(text: str) -> None:
    """Refuse a count whose point is more likely to group its digits than to start a fraction."""
    if "." in text and re.fullmatch(TWO_READINGS, text):
        raise ambiguous(text)


def respell(numeral: str, mark: str) -> str:
    """A numeral with two readings, written so that only the one with this decimal mark is left."""
    return numeral.replace(mark, ".") + "0" if mark in numeral else re.sub("[.,]", "", numeral)


def ambiguous(numeral: str) -> InputError:
    """The question to ask about a numeral with two readings."""
    mark, other = ".," if "." in numeral else ",."
    return InputError(
        f"{numeral!r} is ambiguous; write {respell(numeral, other)} if it has a thousands separator, "
        f"or {respell(numeral, mark)} if it has a decimal mark"
    )
