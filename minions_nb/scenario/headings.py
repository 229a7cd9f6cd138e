"""Which column of a table of scenarios holds which field."""

import re
from collections.abc import Hashable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from ..basics import decimals, units
from ..basics.errors import InputError, listed, refuse
from ..read.tables.table import key
from .fields import FIELDS

# Besides a field's name and its label.
_ALSO = {
    "available_memory_bytes": "free memory, usable memory",
    "workers": "worker count, mac count, machines, hosts",
    "model_download_bytes": "download, download size, model download size",
    "model_resident_bytes": "model memory, resident memory",
    "extra_memory_bytes": "memory overhead, additional memory, scratch memory",
    "cached_workers": "cached, cached macs",
    "records": "record count, total records",
    "input_bytes_per_record": "input size, record size",
    "vector_dimensions": "dims, embedding dimensions",
    "bytes_per_component": "dtype, precision",
    "output_bytes_per_record": "output size",
    "input_tokens_per_record": "input tokens, prompt tokens",
    "output_tokens_per_record": "output tokens, completion tokens, generated tokens",
    "concurrent_records": "concurrency",
    "context_tokens": "context length, context size, context window",
    "shared_bytes_per_second": "link, link speed, bandwidth, shared bandwidth, network speed",
    "records_per_second": "rate, throughput, measured rate, records s, records sec",
    "arriving_records_per_second": "arrival rate, new records per second",
}
# A column that holds a field's values under one of these words is asked about, if the field has no column.
_TOPICS = {
    "available_memory_bytes": "memory ram",
    "extra_memory_bytes": "memory ram overhead extra working",
    "model_resident_bytes": "resident weights",
    "model_download_bytes": "download",
    "cached_workers": "cached cache warm",
    "vector_dimensions": "dimension dimensions dim dims",
    "vectors_per_record": "vectors chunks",
    "output_tokens_per_record": "tokens",
    "concurrent_records": "concurrent parallel",
    "context_tokens": "context ctx",
    "kv_bytes_per_token": "kv",
    "timezone": "zone tz",
    "attendance": "attendance",
    "shared_bytes_per_second": "link bandwidth network uplink",
    "deadline_seconds": "deadline due",
    "records_per_second": "throughput speed rps",
    "arriving_records_per_second": "arriving arrivals incoming",
    "schedule": "schedule idle availability window hours",
    "start": "start starts",
}
# Results, and the user's own remarks.
_HARMLESS = re.compile(
    r"(?<![^_])(required|headroom|usable|transfer|bound|finish|cold|results?|notes?|comments?|label|id)(?![^_])"
)
_NAMES = {"name", "plan", "scenario", "case", "option", "title", "description"}  # of a row
# 7B and 1m are more often counts than a size and a duration.
_SIZE_OR_DURATION = re.compile(
    r"(?i)[\d.,]+ ?([kmgt]i?b|bytes)"
    r"|([\d.,]+ ?(ms|s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?) ?)+(\d+m)?"
)
BETWEEN_SIZES = re.compile(r"\s*[;|]\s*|,\s+")  # in a cell that lists several
_FILLERS = {"of", "the", "a", "in", "with", "number", "num", "n", "no"}
_SYNONYMS = {"ram": "memory", "mem": "memory", "sec": "second", "macs": "workers"}
# Under a heading with no unit, a bare number below this could be in GB, Mbit/s or hours.
_LEAST_BARE = {units.MEMORY: 1e6, units.LINK: 1e5, units.DURATION: float("inf")}


class Place(NamedTuple):
    """field: what a column holds. unit: that of its bare numbers, or None if the heading does not say."""

    field: str
    unit: str | None


def _words(text: str) -> frozenset[str]:
    words = re.sub(r"_per_(mac|worker)(?![^_])", "", key(text)).split("_")
    return frozenset(_SYNONYMS.get(word, word) for word in words) - _FILLERS


@lru_cache(maxsize=1)
def _phrases() -> dict[frozenset[str], Place]:
    phrases = {}
    for name, field in FIELDS.items():
        short = re.sub(r"_(bytes(_per_second)?|seconds)(?![^_])", "", name)
        for phrase in filter(None, (short, field.label, *_ALSO.get(name, "").split(", "))):
            phrases[_words(phrase)] = Place(name, None)
    return phrases | {_words(name): Place(name, "") for name in FIELDS}


@lru_cache(maxsize=1024)
def place_of(heading: str) -> Place | None:
    """`extra_memory`, `Working memory` and `Working memory (GiB)` all hold `extra_memory_bytes`."""
    if key(heading) in FIELDS and "%" not in heading:
        return Place(key(heading), "")
    for split in reversed(list(re.finditer(r"[\s_(\[,]+|(?=/)", heading))):
        place = _phrases().get(_words(heading[: split.start()]))
        unit = re.sub(r"^in |(?<=illion)s|(?<=thousand)s", "", heading[split.end() :].strip(" )]"))
        unit = re.sub(r"(?<!per)_(?=s$|sec$)", "/", unit).replace("_", " ")
        if place and unit and (kind := FIELDS[place.field].kind):
            try:
                kind.exact(f"1 {unit}")
            except InputError:
                continue
            return Place(place.field, unit)
    return _phrases().get(_words(heading))


def places(frame: pd.DataFrame, needed: Sequence[str]) -> dict[Hashable, Place]:
    """The place of each heading that has one. Refuses a column that may hold a needed field."""
    found: dict[Hashable, Place] = {}
    headings: dict[str, list[str]] = {}
    others = []
    for heading, column in frame.items():
        place = place_of(heading) if isinstance(heading, str) else None
        if place is None:
            others.append(column)
        elif key(str(heading)) in FIELDS or not _is_label(column, place.field, frame):
            found[heading] = place
            headings.setdefault(place.field, []).append(str(heading))
    problems = [
        f"several columns are headed {name}, or mean it: {listed(map(repr, headings[name]))}; keep one"
        for name in needed
        if len(headings.get(name, ())) > 1
    ]
    absent = [name for name in needed if name not in headings]
    refuse(problems + [question for column in others if (question := _question(column, absent))])
    return found


def _question(column: pd.Series, absent: Sequence[str]) -> str | None:
    """What to ask about a column that holds no known field, if it may be meant for one that is absent."""
    heading = str(column.name)
    for name in get_close_matches(heading, absent, n=1, cutoff=0.9):
        if _holds_values_of(column, name):
            return f"unknown column {heading!r}; did you mean {name!r}?"
    if _HARMLESS.search(key(heading)):
        return None
    words = set(key(heading).split("_"))
    topical = [name for name in absent if words & set(_TOPICS.get(name, "").split())]
    if "fleet" not in absent:  # a fleet stands in for the memory
        topical = [name for name in topical if name != "available_memory_bytes"]
    as_label = "or add 'note' to its heading if it is only a label"
    if fields := [repr(name) for name in topical if _holds_values_of(column, name)]:
        choices = listed(fields, between=" or ")
        return f"unknown column {heading!r}; did you mean {choices}? Rename it so, {as_label}"
    if not words <= _NAMES and (amount := _amount_with_unit(column)):
        return (
            f"unknown column {heading!r} holds amounts such as {amount!r}; give it a field's name, "
            f"such as extra_memory_bytes or deadline_seconds, {as_label}"
        )
    return None


def _amount_with_unit(column: pd.Series) -> str | None:
    """The first size or duration, where most of a column's cells are such."""
    cells = [str(cell).strip() for cell in column.dropna().head(20).tolist()]
    amounts = [cell for cell in cells if _SIZE_OR_DURATION.fullmatch(cell[:100])]
    return amounts[0] if amounts and 2 * len(amounts) >= len(cells) else None


def _is_label(column: pd.Series, field: str, frame: pd.DataFrame) -> bool:
    """A column headed Link may hold web addresses, and one headed Cached, yes or no beside the count."""
    if _holds_values_of(column, field):
        return False
    cells = column.dropna().head(20).astype("str")
    if field in frame or cells.empty:
        return True
    return field not in ("deadline_seconds", "cached_workers") and not cells.str.match(r"[-\d.\[(]").any()


def _holds_values_of(column: pd.Series, field: str) -> bool:
    for cell in column.dropna().head(20).tolist():
        try:
            FIELDS[field].parse(cell)
        except InputError:
            if isinstance(cell, float):  # 1.5 is no count of bytes, but may be one of GB
                return FIELDS[field].kind is not None
        else:
            return True
    return False


def in_units(column: pd.Series, place: Place) -> pd.Series:
    """The column, with its heading's unit after each bare number."""
    kind = FIELDS[place.field].kind
    if place.field == "model_download_bytes":
        kind = units.MEMORY
    if place.unit == "" or (place.unit is None and kind not in _LEAST_BARE):
        return column

    def with_unit(cell: object) -> object:
        if isinstance(cell, list | tuple):
            return [with_unit(item) for item in cell]
        if isinstance(cell, str) and len(items := BETWEEN_SIZES.split(cell)) > 1:
            return "; ".join(str(with_unit(item)) for item in items) if kind is units.MEMORY else cell
        if not units.is_numeral(str(cell)):
            return cell
        if place.unit:
            return f"{cell if isinstance(cell, str) else decimals.respell(f'{cell:.12f}', '.')} {place.unit}"
        if kind and 0 < units.NUMBER.parse(cell) < _LEAST_BARE[kind]:
            raise InputError(
                f"column {column.name!r}: {cell} has no unit; write one in the cell or the heading, "
                f"or head the column {place.field}"
            )
        return cell

    if column.dtype == object:
        return column.map(with_unit, na_action="ignore")
    cells: Mapping[object, object] = {cell: with_unit(cell) for cell in column.dropna().unique().tolist()}
    return column.map(cells)
