"""What is typed into an explorer and what it says back, in the terms of the screen."""

import re
from collections.abc import Mapping

from ..basics import units
from ..basics.errors import InputError
from ..display import as_html_text

# A bare number would be bytes or seconds, which nobody means. Each kind has a unit to suggest.
_USUAL_UNITS = {units.SIZE: "MB", units.MEMORY: "GiB", units.LINK: "Mbit/s", units.DURATION: "h"}
# What to type after a number so that it is not taken for thousands or millions.
_ONES = {units.COUNT: " records", units.TOKENS: " tokens", units.RATE: "/s", units.TOKEN_RATE: " tok/s"}
_BASE_UNITS = r"(?<=expected )(seconds|bytes per second), or "


def unit_of(shown: str) -> str:
    """All that follows the number, such as " Mbit/s" or "M"."""
    return re.sub(r"^[\d.,]+(e[+-]\d+)?", "", shown) if shown[:1].isdigit() else ""


def with_unit(typed: str, kind: units.Kind, unit: str) -> tuple[str, str]:
    """What was typed, with the unit on show if it has none; and a note if it could mean something else."""
    if not units.is_numeral(typed):
        return typed, ""
    amount = units.NUMBER.exact(typed)
    if amount <= 0:
        return typed, ""
    if kind is units.FRACTION:
        note = f"{typed} was read as {typed}%. If you meant {float(100 * amount):g}%, type that."
        return f"{typed}%", note if amount <= 1 else ""
    if kind in _USUAL_UNITS:
        if not unit or (kind is units.MEMORY and unit == " B"):
            raise InputError(f"{typed} needs a unit, such as '{typed} {_USUAL_UNITS[kind]}'")
        return typed + unit, ""
    # Over "40M", 50 is 50M, but nobody types 2000000 to mean millions.
    if kind in _ONES and unit[:1].isalpha() and amount < 1000:
        return (
            typed + unit,
            f"{typed} was read as {typed}{unit}. For just {typed}, type '{typed}{_ONES[kind]}'.",
        )
    return typed, ""


def labelled(message: str, labels: Mapping[str, str]) -> str:
    """A message with the controls' labels in place of their names."""

    def label(found: re.Match[str]) -> str:
        return labels.get(found[0], found[0])

    # A name such as "records" is also a word, so it counts only as the subject of a problem.
    names = (
        rf"(?<![\w']){re.escape(name)}(?![\w'=])"
        if "_" in name
        else rf"(?:^|(?<=: )|(?<=- )){re.escape(name)}(?=: )"
        for name in labels
    )
    message = re.sub("|".join(names), label, re.sub(_BASE_UNITS, "", message))
    return message.replace("a fraction such as 0.2 or", "a percentage such as")


def as_html(text: str, tag: str = "div") -> str:
    words = as_html_text(text)
    return f"<{tag} class='mn-words tex2jax_ignore mathjax_ignore'>{words}</{tag}>" if text else ""
