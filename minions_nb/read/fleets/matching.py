"""Which heading of an inventory fills which column, by its words and then by its cells."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from ...basics.errors import InputError, listed, refuse, unknown
from ..tables.cells import Table
from ..tables.table import key
from .headings import COLUMNS, DOUBTS, FILLERS, SECTIONS, VAGUE_FIELDS, WHOLE_DISKS, Column, Doubt

NOT_USED = " (not used)"
Columns = Mapping[str, str | None]

_SAMPLE = 200  # of a column's distinct cells
_UNIT = re.compile(
    r"(?:^|_)(bytes|b$|[kmgt]i?_?b|(?:kilo|mega|giga|tera)bytes|gigs|percent(?:age)?|pct)(?=_|$)"
)
_KNOWN = {
    heading: (name, rank)
    for name, column in COLUMNS.items()
    for rank, heading in enumerate([name, *column.headings.split()])
}
_BY_WORDS = 100  # the rank of a heading that is known only by its words
# A Mac with a blank in these is left out, even where no other Mac has a value.
_UNKNOWN_IF_BLANK = ("chip", "architecture", "apple_silicon", "disk_free_bytes")
_DOUBTS = (
    *(
        Doubt(name, c.near, c.near_cells or c.cells, c.unless, settled_by="" if c.asks_anyway else name)
        for name, c in COLUMNS.items()
        if c.near
    ),
    *DOUBTS,
)


class Source(NamedTuple):
    """A heading, and the unit that it or the user states: such as `GB` or `%`."""

    heading: str
    unit: str | None


Sources = dict[str, list[Source]]  # for each of our columns, its headings with the best first


class _Reading(NamedTuple):
    """What a heading's words allow: the columns that it fills with their ranks, and the doubts it raises."""

    fills: tuple[tuple[str, int], ...]
    doubts: tuple[Doubt, ...]


def _spelled(heading: str) -> str:
    heading = re.sub(r"(?<=[(\[][KMGT])o(?=[)\]])", "B", heading)  # French has octets for bytes
    return key(re.sub(r"(?<=[a-z])(?=[A-Z]{2})|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", heading))


@lru_cache(maxsize=4096)
def unit_of(heading: str) -> str | None:
    found = _UNIT.search(_spelled(heading))
    if "%" in heading or (found and found[1][0] == "p"):
        return "%"
    if not found:
        return None
    if found[1][0] == "b":
        return "B"
    return found[1][0].upper() + ("iB" if re.match(".i_?b", found[1]) else "B")


def _has_words(column: Column, words: set[str]) -> bool:
    groups = [set(group.split()) for group in column.needs]
    known = set(column.allows.split()).union(*groups)
    return bool(groups) and all(words & group for group in groups) and words <= known


def _fills(heading: str) -> list[tuple[str, int]]:
    spelled, unit = _spelled(heading), unit_of(heading)
    if unit != "%" and (found := _KNOWN.get(key(heading)) or _KNOWN.get(spelled)):
        return [found]
    words = [word for word in _UNIT.sub("", spelled).split("_") if word and word not in FILLERS]
    found = _KNOWN.get("_".join(words))
    fills = [found] if found else []
    fills += [(name, _BY_WORDS) for name, column in COLUMNS.items() if _has_words(column, set(words))]
    if unit == "%":  # only these can be a share
        return [fill for fill in fills if fill[0] in ("reserve_bytes", "gpu_limit_bytes", "attendance")]
    return [fill for fill in fills if unit is None or "_bytes" in fill[0]]


@lru_cache(maxsize=4096)
def _reading(heading: str) -> _Reading:
    if NOT_USED in heading:
        return _Reading((), ())
    *sections, field = heading.split(".")
    whole = " ".join([*(section for section in sections if key(section) not in SECTIONS), field])
    fills = _fills(whole)
    if not fills and sections and key(field) not in VAGUE_FIELDS:
        fills = _fills(field)
    words = _UNIT.sub("", _spelled(whole.replace("/", " per "))).replace("_", " ").strip()
    is_sized = unit_of(whole) not in (None, "%")
    doubts = [
        doubt
        for doubt in _DOUBTS
        if re.search(doubt.heading, words)
        and doubt.sized in (None, is_sized)
        and set(words.split()).isdisjoint(doubt.unless.split())
    ]
    return _Reading(tuple(fills), tuple(doubts))


def is_heading(heading: str) -> bool:
    return bool(_reading(heading).fills)


def _sample(frame: pd.DataFrame, heading: str) -> list[str]:
    cells = frame[heading]
    if isinstance(cells, pd.DataFrame):  # several columns have this heading
        cells = cells.iloc[:, 0]
    distinct = (cells.dropna().astype("str") if cells.dtype == object else cells).unique()[:_SAMPLE]
    return [str(cell).lower()[:200] for cell in distinct.tolist() if not pd.isna(cell)]


def _fits(pattern: str, cells: list[str]) -> bool:
    return any(map(re.compile(pattern).search, cells))


def meaning(frame: pd.DataFrame, heading: str) -> tuple[str, int] | None:
    """The column that a heading fills, and its rank among the headings that could."""
    for name, rank in _reading(heading).fills:
        if rank < _BY_WORDS:
            return name, rank
        cells = _sample(frame, heading)
        if _fits(COLUMNS[name].cells, cells) or (not cells and name in _UNKNOWN_IF_BLANK):
            return name, rank
    return None


def _chosen(headings: list[str], columns: Columns) -> tuple[Sources, set[str]]:
    """What the user said: the source of some of our columns, and the headings not to use."""
    by_key = {key(heading): heading for heading in headings}

    def find(text: str) -> str | None:
        return text if text in headings else by_key.get(key(text))

    chosen, declined = {}, set()
    for ours, theirs in columns.items():
        if theirs is None:
            if (heading := find(ours)) is None:
                raise InputError(f"columns: {ours!r} is not among {listed(headings, 20)}")
            declined.add(heading)
            continue
        # A pair may also be written the other way round, as for DataFrame.rename.
        is_theirs_first = find(ours) and ours not in COLUMNS and (theirs in COLUMNS or not is_heading(ours))
        if is_theirs_first or not find(theirs):
            ours, theirs = theirs, ours
        if (heading := find(theirs)) is None:
            raise InputError(f"columns: neither {ours!r} nor {theirs!r} is among {listed(headings, 20)}")
        if not is_heading(ours):
            raise InputError(f"columns: {unknown(ours, COLUMNS, 'column')}")
        unit = unit_of(heading) or (None if ours in COLUMNS else unit_of(ours))
        chosen[_reading(ours).fills[0][0]] = [Source(heading, unit)]
    return chosen, declined


def _question(table: Table, heading: str, filled: set[str]) -> str | None:
    """What to ask about a heading that fills no column, if it may bear on the answer."""
    sample = _sample(table.frame, heading)
    decline = f"pass columns={{{heading!r}: None}} to go without it"
    for doubt in _reading(heading).doubts:
        name, cells = doubt.column, sample
        if not filled.isdisjoint(doubt.settled_by.split()):
            continue
        if name == "disk_free_bytes":
            cells = [
                cell for cell in cells if re.match(r"[\d.]", cell) and not re.fullmatch(WHOLE_DISKS, cell)
            ]
        if not _fits(doubt.cells, cells):
            continue
        if doubt.problem:
            shown = [bool(re.search(doubt.cells, str(cell).lower())) for cell in table.column(heading)]
            return f"{heading!r} {doubt.problem.format(rows=table.rows(shown))}, or {decline}"
        if name == "disk_free_bytes" and (unit_of(heading) == "%" or cells[0].endswith("%")):
            return f"{heading!r} is a percentage, not a size; add a column of free disk in GB, or {decline}"
        question = (
            f"cannot tell whether {heading!r} is {name}; "
            f"pass columns={{{name!r}: {heading!r}}} if it is, or {decline}"
        )
        return f"{question}. {COLUMNS[name].advice}" if COLUMNS[name].advice else question
    return None


def match(table: Table, columns: Columns) -> tuple[Sources, set[str]]:
    """For each of our columns, its sources, best first; and the headings that `columns` passes over."""
    frame, headings = table.frame, list(dict.fromkeys(table.frame.columns))
    chosen, passed_over = _chosen(headings, columns)
    spoken_for = passed_over | {source.heading for [source] in chosen.values()}
    meanings = {heading: meaning(frame, heading) for heading in headings if heading not in spoken_for}
    sources = dict(chosen)
    for (name, _), heading in sorted((found, heading) for heading, found in meanings.items() if found):
        if name in chosen:
            passed_over.add(heading)
        else:
            sources.setdefault(name, []).append(Source(heading, unit_of(heading)))
    unplaced = [heading for heading, found in meanings.items() if found is None]
    filled = {
        name
        for name, found in sources.items()
        if unplaced and any(frame[source.heading].notna().to_numpy().any() for source in found)
    }
    refuse([question for heading in unplaced if (question := _question(table, heading, filled))])
    if "quantity" in filled:  # a fleet keeps no quantity, so a later read would ask what it settles now
        passed_over.update(
            heading for heading in unplaced if _question(table, heading, filled - {"quantity"})
        )
    return {name: sources[name] for name in COLUMNS if name in sources}, passed_over
