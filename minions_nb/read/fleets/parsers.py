"""An inventory's cells as values. PARSERS has an entry for each column that is not plain text."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from ...basics import units
from ...basics.arrays import Array, Floats
from ...basics.errors import InputError
from ...basics.fields import Field
from ...basics.schedules import checked_schedule
from ...basics.zones import checked_zone
from ..tables.cells import NO_VALUE, Table, matches
from ..tables.table import key
from .headings import COLUMNS, UNSTATED_UNITS
from .matching import Source, Sources
from .memory import GIB, filled

Values = Array | pd.api.extensions.ExtensionArray | list[tuple[str, ...]]
Parser = Callable[[Table, list[Source]], Values]

_SIZE = Field[int]("size", units.MEMORY, most=2**60)
_CORES = Field[int]("cores", units.COUNT, most=10_000)
_RATE = Field[float]("rate", units.RATE, positive=True)
_SECONDS = Field[float]("time", units.DURATION, positive=True)
_TOKEN_RATE = Field[float]("rate", units.TOKEN_RATE, positive=True)
_LINK = Field[float]("link", units.LINK, positive=True, most=1e18)
_LINK_UNIT = re.compile(
    r"(?i)(?<![a-z])([kmg]?i?(?:bit|byte|b))s?[ _]*(ps|/ ?s|(?:per)?[ _]s)(?:ec(?:ond)?)?\b"
)
_SHARE = Field[float]("share", units.FRACTION, most=1)
_MOST_DISK_GB = 16_384
_NOT_REPORTED = re.compile(
    rf"{NO_VALUE.pattern}|not (?:available|reported|collected)|pending|tb[cd]|-1(?:\.0+)?"
    r"|#(?:[a-z/0¡]+[!?]|nv)"  # a spreadsheet's errors, such as #REF!
)
# What may follow a size: `16 GB LPDDR4`, `120 GB free`, `120 GB (24%)`.
_REMARK = re.compile(
    r"(?i)(?<=[kmgt]b)\s*(?:\(.*\)|(?:\d+ ?mhz|(?:lp)?ddr\d|unified|ram|memory|free|available)(?:[^+]*))$"
)
_OCTETS = re.compile(r"(?i)(?<=[\d\s][kmgt])o\b")
_MODULES = re.compile(r"(?i)(\d+) ?[x×*] ?(\d+ ?[mg]i?b.*)")
_OF_THE_WHOLE = re.compile(
    r"(?i)^([\d.,]+) ?([kmgt]i?[bo])?(?: free| available)? ?(?:/|(?:out )?of) ?[\d.,]+ ?([kmgt]i?[bo])"
    r"(?: free| available| total)?$"
)


def _is_unreported(cell: object) -> bool:
    return bool(_NOT_REPORTED.fullmatch(str(cell)))


def _reported(table: Table, source: Source, parse: Callable[[object], float]) -> Floats:
    """Each cell as a number, and NaN where it is blank or says that nothing was reported."""
    return table.parsed(source.heading, lambda cell: np.nan if _is_unreported(cell) else parse(cell))


def _size_bytes(cell: object, unit: str | None, kind: units.Kind) -> float:
    if _is_unreported(cell):
        return np.nan
    if isinstance(cell, str) and (text := _REMARK.sub("", _OCTETS.sub("B", cell)))[-1].isalpha():
        if modules := _MODULES.fullmatch(text):  # 2 x 8 GB
            return _SIZE.number(int(modules[1]) * round(kind.exact(modules[2])))
        return _SIZE.number(round(kind.exact(text)))
    amount = float(units.AMOUNT.exact(cell))
    if unit is None:
        # No Mac has 2,048 GiB or under 2,048 MiB, so a bare amount of memory tells its own unit.
        unit = "GB" if amount < 2048 else "MB" if amount <= 2**21 else "B"
    return _SIZE.number(round(amount * float(kind.exact(f"1 {unit}"))))


def _merged(
    table: Table, sources: list[Source], name: str, read: Callable[[Table, Source], Floats]
) -> Floats:
    """Several headings for one column fill each other's blanks, and must agree."""
    first, merged = sources[0].heading, read(table, sources[0])
    for source in sources[1:]:
        other = read(table, source)
        if (differ := abs(merged - other) > 0.01 * merged).any():
            raise _disagreement(table.rows(differ), name, first, source.heading)
        merged = filled(merged, other)
    return merged


def _disagreement(rows: str, name: str, first: str, second: str) -> InputError:
    return InputError(
        f"{rows}: {first!r} and {second!r} disagree; say which is right with columns={{{name!r}: {first!r}}}"
    )


def _refuse_percentages(source: Source) -> None:
    if source.unit == "%":
        raise InputError(f"{source.heading!r} is a percentage, not a size")


def _memory(table: Table, source: Source) -> Floats:
    """Memory is binary, whatever its unit is called."""
    _refuse_percentages(source)
    return table.parsed(source.heading, partial(_size_bytes, unit=source.unit, kind=units.INSTALLED_MEMORY))


def _installed(table: Table, source: Source) -> Floats:
    def size_bytes(cell: object) -> float:
        size = _size_bytes(cell, source.unit, units.INSTALLED_MEMORY)
        if re.search(r"\d[eE]\+", str(cell)):  # a spreadsheet cut 17179869184 to 1.71799E+10
            size = round(size / GIB) * GIB
        return size or np.nan  # a host that has not reported has 0

    _refuse_percentages(source)
    return table.parsed(source.heading, size_bytes)


def _bare_numbers(table: Table, heading: str) -> Floats:
    """The cells that state no unit, and NaN for the rest."""
    return table.parsed(
        heading, lambda cell: units.AMOUNT.parse(cell) if units.is_numeral(str(cell)) else np.nan
    )


def _size_or_share(table: Table, source: Source) -> Floats:
    """A share of installed memory comes back negative, for `_part_of_memory` to work out."""
    if source.unit is None:
        bare = _bare_numbers(table, source.heading)
        if (doubtful := (bare > 0) & (bare < 1)).any() and not (bare > 1).any():
            amount = bare[doubtful][0]
            raise InputError(
                f"{table.rows(doubtful)}, {source.heading}: {amount:g} may be {amount:g} GiB or "
                f"{100 * amount:g}% of memory; write GiB or % in the cells or the heading"
            )
    plain = table.plain_numbers(source.heading) if source.unit == "%" else None
    # A workbook stores a cell that shows 25% as 0.25.
    are_fractions = plain is not None and not (plain > 1).any() and bool((plain % 1 > 0).any())

    def read(cell: object) -> float:
        if str(cell).endswith("%") or are_fractions:
            return -_SHARE.number(cell)
        if source.unit == "%" and not str(cell)[-1].isalpha():
            return -_SHARE.number(f"{cell}%")
        return _size_bytes(cell, source.unit, units.INSTALLED_MEMORY)

    return table.parsed(source.heading, read)


def _part_of_memory(table: Table, sources: list[Source], name: str, installed_bytes: Floats) -> Floats:
    def read(table: Table, source: Source) -> Floats:
        values = _size_or_share(table, source)
        return np.where(values < 0, np.round(-values * installed_bytes), values)

    return _merged(table, sources, name, read)


def _disk_unit(heading: str, amounts: Floats) -> str:
    """The unit of a column's bare numbers, where its heading states none."""
    amounts = amounts[amounts > 0]
    if not len(amounts) or (np.median(amounts) < 2048 and amounts.max() <= _MOST_DISK_GB):
        return "GB"
    if amounts.min() >= GIB or amounts.max() > _MOST_DISK_GB * 2**20:  # too large for kB
        return "B"
    if key(heading) in UNSTATED_UNITS:
        return UNSTATED_UNITS[key(heading)]
    raise InputError(
        f"{heading}: {amounts.max():.0f} has no evident unit; write it in the heading, "
        f"or state it as in columns={{'disk_free_mb': {heading!r}}}"
    )


def _disk(table: Table, source: Source) -> Floats:
    """Disks are decimal, as macOS counts them."""
    _refuse_percentages(source)
    heading, unit = source
    plain = table.plain_numbers(heading)
    unit = unit or _disk_unit(heading, _bare_numbers(table, heading) if plain is None else plain)
    if plain is not None and not (abs(plain) > 2**50).any():  # at once, as every host's differs
        return np.where(plain < 0, np.nan, np.round(plain * units.SIZE.parse(f"1 {unit}")))

    def free_bytes(cell: object) -> float:
        if isinstance(cell, str) and (part := _OF_THE_WHOLE.match(cell)):  # 3 GB of 256 GB
            cell = f"{part[1]} {part[2] or part[3]}"
        return _size_bytes(cell, unit, units.SIZE)

    return table.parsed(heading, free_bytes)


def _disks(table: Table, sources: list[Source]) -> Floats:
    free_bytes = _merged(table, sources, "disk_free_bytes", _disk)
    # A saved scenario holds no blanks, so it would lose a column that has nothing else.
    return np.full(len(free_bytes), -1.0) if np.isnan(free_bytes).all() else free_bytes


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def texts(
    table: Table, sources: list[Source], parse: Callable[[object], str | None] = _text
) -> pd.api.extensions.ExtensionArray:
    """The first heading's text. A blank hostname falls back on the computer name."""
    column = table.column(sources[0].heading)
    cells: pd.api.extensions.ExtensionArray = column.array
    if parse is not _text or column.dtype != "str":
        codes, distinct = pd.factorize(column.astype("str") if column.dtype == object else column)
        try:
            cells = pd.array([parse(cell) for cell in distinct.tolist()], "str").take(codes, allow_fill=True)
        except InputError:
            table.parsed(sources[0].heading, parse, numeric=False)  # raises, and names the rows
            raise
    if len(sources) > 1 and (blank := np.asarray(cells.isna())).any():
        cells = pd.Series(cells).mask(blank, pd.Series(texts(table, sources[1:], parse))).array
    return cells


def known_texts(table: Table, sources: list[Source]) -> "pd.Series[str]":
    """The same, where a cell such as `N/A` or 0 counts as blank."""
    cells = pd.Series(texts(table, sources[:1]))
    distinct = pd.Series(cells.unique())
    if (unknown := matches(distinct, f"^(?:{_NOT_REPORTED.pattern}|0)$")).any():
        cells = cells.mask(cells.isin(distinct[unknown]))
    return cells.fillna(known_texts(table, sources[1:])) if sources[1:] and cells.hasnans else cells


def _schedules(table: Table, sources: list[Source]) -> Values:
    schedules = texts(table, sources, checked_schedule)
    for source in sources[1:]:
        other = pd.Series(texts(table, [source], checked_schedule))
        if (differ := (other.notna() & (other != pd.Series(schedules))).to_numpy()).any():
            raise _disagreement(table.rows(differ), "schedule", sources[0].heading, source.heading)
    return schedules


def _cores(cell: object) -> float:
    return _CORES.number(re.sub(r"(?i)^(?:proc )?(\d+)(?::| \(|[ -]cores?).*", r"\1", _text(cell))) or np.nan


def _models(table: Table, sources: list[Source]) -> Values:
    def names(cell: object) -> tuple[str, ...]:
        items = cell if isinstance(cell, tuple) else re.split(r"[;,|\n]", str(cell))
        return tuple(name for item in items if (name := str(item).strip(" []()'\"")))

    return [models or () for models in table.parsed(sources[0].heading, names, numeric=False)]


def _is_time_per_record(words: list[str]) -> bool:
    """`sec per record` and `latency per doc` are, and `records per sec` is not."""
    if "per" not in words or any(word == "per" and after in units.SECONDS for word, after in pairwise(words)):
        return False
    return words[0] in ("time", "latency") or words[words.index("per") - 1] in units.SECONDS


def _rate(table: Table, source: Source) -> Floats:
    """A bare number is per second, unless its heading names another period, or the time for one record."""
    words = key(source.heading.replace("/", " per ")).split("_")
    stated_seconds = next((float(units.SECONDS[w]) for w in reversed(words) if w in units.SECONDS), None)
    is_time = _is_time_per_record(words)

    def per_second(cell: object) -> float:
        unit_seconds = stated_seconds if units.is_numeral(str(cell)) else 1
        if not is_time:
            return _RATE.number(cell) / (unit_seconds or 1)
        if unit_seconds is None:
            raise InputError(f"{cell} has no unit; write one such as ms in the cell or the heading")
        return 1 / (_SECONDS.number(cell) * unit_seconds)

    return _reported(table, source, per_second)


def _token_rate(table: Table, source: Source) -> Floats:
    return _reported(table, source, _TOKEN_RATE.number)


def _link(table: Table, source: Source) -> Floats:
    """A bare number takes the heading's unit. With none, it could be bits or bytes."""
    stated = _LINK_UNIT.search(source.heading)

    def bytes_per_second(cell: object) -> float:
        if not units.is_numeral(str(cell)):
            return _LINK.number(cell)
        if not stated:
            raise InputError(f"{cell} has no unit; write one such as Mbit/s in the cell or the heading")
        unit = stated[1] + ("ps" if stated[2].lower() == "ps" else "/s")
        return _LINK.number(units.AMOUNT.parse(cell) * units.LINK.parse(f"1 {unit}"))

    return _reported(table, source, bytes_per_second)


def _attendance(table: Table, source: Source) -> Floats:
    """Bare numbers are percentages if any is over 1."""
    sign = "%" if (_bare_numbers(table, source.heading) > 1).any() else ""
    return table.parsed(
        source.heading, lambda cell: _SHARE.number(f"{cell}{sign}" if units.is_numeral(str(cell)) else cell)
    )


def _zone(cell: object) -> str | None:
    return None if _is_unreported(cell) else checked_zone(cell)


def _first(parse: Callable[[object], float]) -> Parser:
    return lambda table, sources: _reported(table, sources[0], parse)


PARSERS: dict[str, Parser] = {
    **{name: partial(_merged, name=name, read=_memory) for name in COLUMNS if name.endswith("_bytes")},
    "memory_bytes": partial(_merged, name="memory_bytes", read=_installed),
    "disk_free_bytes": _disks,
    "chip": lambda table, sources: known_texts(table, sources).array,
    "cores": _first(_cores),
    "schedule": _schedules,
    "cached_models": _models,
    "records_per_second": partial(_merged, name="records_per_second", read=_rate),
    **{name: partial(_merged, name=name, read=_token_rate) for name in COLUMNS if "_tokens_" in name},
    "link_bytes_per_second": partial(_merged, name="link_bytes_per_second", read=_link),
    "attendance": partial(_merged, name="attendance", read=_attendance),
    "timezone": partial(texts, parse=_zone),
    "derived_gpu_fraction": _first(units.FRACTION.parse),
}


def parse_columns(table: Table, sources: Sources) -> dict[str, Values]:
    values: dict[str, Values] = {}
    for name, found in sources.items():
        if name in ("reserve_bytes", "gpu_limit_bytes"):
            installed_bytes = np.asarray(values.get("memory_bytes", np.nan), float)
            values[name] = _part_of_memory(table, found, name, installed_bytes)
        else:
            values[name] = PARSERS.get(name, texts)(table, found)
    return values
