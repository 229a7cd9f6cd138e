"""Logs of what Macs did: the tasks that they ran, and when they were free."""

import os
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..basics import units
from ..basics.arrays import Flags, Floats, Integers
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..basics.zones import checked_zone
from .files import PathLike, as_path
from .fleets.headings import COLUMNS
from .tables.cells import NO_VALUE, Table
from .tables.table import from_frame, key, read_table
from .tables.times import Times, read_times

LogLike = PathLike | pd.DataFrame | Mapping[str, object]
LOCAL = "local"  # as a log's zone: each Mac wrote the time on its own clock

_BEFORE = "(?:(?:task|job|free|idle|available|time)_)?"
_AFTER = "(?:_(?:at|on|time|date|datetime|timestamp|ts))*"
_UNIT = f"(?:_(?:unix|epoch|utc))?(?:_in)?(?:_(?:{'|'.join(units.SECONDS)}|millis))?"
_HEADINGS = {
    "host": f"(?:{'|'.join(COLUMNS['host'].headings.split())}|host|worker|executor|node)(?:_name|_id)?",
    "start": f"{_BEFORE}(?:start(?:ed|time)?|begin|began|launch(?:ed)?|from|since){_AFTER}{_UNIT}",
    "end": f"{_BEFORE}(?:end(?:ed|time)?|finish(?:ed)?|stop(?:ped)?|completed|completion|to|until)"
    f"{_AFTER}{_UNIT}",
    "records": "(?:(?:n|num|number_of|no_of|input)_)?(?:records?|rows|items|docs|documents|count|batch_size)"
    "(?:_(?:count|done|read|processed))?",
    "status": "(?:task_)?(?:status|state|outcome|result|success|succeeded|ok)",
    "failed": "failed|error|exit_code|return_code|returncode",
}
_STATES = {
    "done": "ok|done|succe(ss(ful)?|eded)|completed?|finished|pass(ed)?|true|yes|1|200|free|idle|available",
    "open": "running|started|active|in_progress|pending|queued|unfinished",
    "failed": "fail(ed|ure)?|error(ed)?|lost|killed|cancell?ed|aborted|timed?_?out|interrupted|preempted|"
    "requeued|false|no|0|busy|away|offline|asleep",
}


@dataclass(frozen=True, eq=False)
class Log:
    """A row for each task, or each spell of being free, in order of host and then of start."""

    names: list[str]
    host: Integers  # its place in `names`
    start_seconds: Floats  # from the first start
    end_seconds: Floats  # the same as the start, where a row has no end
    records: Floats
    is_done: Flags  # it neither failed nor is still running
    first: pd.Timestamp | pd.Timedelta  # the first start, as a date or from the log's own zero
    written_zone: tzinfo | str | None  # that its times show or were said to be in, or LOCAL

    @cached_property
    def first_rows(self) -> Integers:
        return np.searchsorted(self.host, np.arange(len(self.names)))

    def by_host(self, amounts: Floats | Flags) -> Floats:
        return np.add.reduceat(amounts, self.first_rows, dtype=float)

    @cached_property
    def fresh_seconds(self) -> Floats:
        """The part of each row that no earlier row of its host covers."""
        apart_seconds = self.host * (self.end_seconds.max() + 1)
        return uncovered_seconds(self.start_seconds + apart_seconds, self.end_seconds + apart_seconds)


def uncovered_seconds(start_seconds: Floats, end_seconds: Floats) -> Floats:
    """For spans in order of start, the end of each that no earlier one covers. They add up to the union."""
    covered_seconds = np.r_[-np.inf, np.maximum.accumulate(end_seconds)[:-1]]
    return np.maximum(end_seconds - np.maximum(start_seconds, covered_seconds), 0)


class _Options(NamedTuple):
    """What a user may say of a log, in a dict."""

    path: LogLike
    columns: Mapping[str, str | None] | None = None
    time_unit: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    sheet: str | None = None


def read_log(source: LogLike, needs: tuple[str, ...]) -> Log:
    """`source` is a path, a frame, a file from a FileUpload's value, or a dict of `_Options`."""
    options = source if isinstance(source, Mapping) and "content" not in source else {"path": source}
    refuse([unknown(name, _Options._fields, "option") for name in options if name not in _Options._fields])
    if "path" not in options:
        raise InputError("path: is missing; a log's options go beside its path, as in {'path': 'tasks.csv'}")
    try:
        return _read(_Options(**options), needs)  # type: ignore[arg-type]
    except InputError as error:
        # The table's reader advises an argument, which here goes in the dict.
        option = re.search(r"pass (\w+)=", str(error))
        how = f", as in {{'path': ..., {option[1]!r}: ...}}" if option else ""
        raise InputError(f"{error}{how}") from None


def _read(options: _Options, needs: tuple[str, ...]) -> Log:
    path, named, time_unit = options.path, dict(options.columns or {}), options.time_unit
    zone = None if options.timezone in (None, LOCAL) else checked_zone(options.timezone)
    expect(path, str | os.PathLike | pd.DataFrame | Mapping, "a path or a frame")
    where = path.get("name") if isinstance(path, Mapping) else path
    with located("the table" if isinstance(path, pd.DataFrame) else where):
        table = _table(path, named, options.sheet)
        if table.frame.empty:
            raise InputError("the log holds no rows")
        found = _columns(table, needs, named)
        if time_unit is None and isinstance(path, pd.DataFrame):
            time_unit = _unit_of_a_frame(table, found["start"])
        table, states = _begun(table, found)
        starts, ends = _times(table, found, time_unit, zone, options.day_first)
        log = _in_order(table, found, states, starts, ends)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return replace(log, written_zone=zone or options.timezone or _written_zone(table.column(found["start"])))


def _table(source: LogLike, named: dict[str, str | None], sheet: str | None) -> Table:
    if isinstance(source, pd.DataFrame):
        return from_frame(source)
    if not isinstance(source, Mapping):
        return read_table(as_path(source), lambda h: h in named.values() or bool(_meaning(h)), sheet=sheet)
    if not isinstance(content := source.get("content"), bytes | memoryview):
        raise InputError("expected an upload's name and content")
    with TemporaryDirectory() as folder:
        file = Path(folder, "upload").with_suffix(Path(str(source.get("name"))).suffix)
        file.write_bytes(content)
        return _table(file, named, sheet)


@lru_cache(maxsize=4096)
def _meaning(heading: str) -> str | None:
    return next((name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, key(heading))), None)


def _columns(table: Table, needs: tuple[str, ...], named: dict[str, str | None]) -> dict[str, str]:
    """The heading of each column that is used."""
    headings, found = list(table.frame.columns), {}
    problems = [f"columns: {unknown(name, _HEADINGS, 'column')}" for name in named if name not in _HEADINGS]
    for name in (*needs, "status", "failed"):
        fitting = [h for h in headings if (h == named[name] if name in named else _meaning(h) == name)]
        plain = [h for h in fitting if key(h) in (name, f"{name}name", f"{name}_name")]
        fitting = plain or fitting
        if len(fitting) == 1:
            found[name] = fitting[0]
        elif fitting or name in needs or named.get(name):
            among = listed(map(repr, fitting or headings), 20)
            problems.append(f"cannot tell which of {among} is the {name}; pass columns={{{name!r}: ...}}")
    refuse(problems)
    return found


def _unit_of_a_frame(table: Table, name: str) -> str | None:
    """In a program, a bare duration is seconds, as everywhere in the kit. A file must say."""
    cells = table.column(name)
    if cells.dtype.kind not in "iuf" or not cells.max() < 2e7 or key(name).split("_")[-1] in units.SECONDS:
        return None
    warnings.warn(
        f"{name!r} states no unit, and is taken as seconds; if not, head it start_ms.", stacklevel=2
    )
    return "s"


def _is_blank(cells: pd.Series) -> Flags:
    blank = cells.isna().to_numpy()
    if cells.dtype == "str" and (short := (cells.str.len() < 8).to_numpy()).any():
        words = [cell for cell in cells[short].unique() if NO_VALUE.fullmatch(cell) or cell == "NaT"]
        return blank | cells.isin(words).to_numpy()
    return blank


def _state(cell: object) -> str:
    word = key(str(cell).removesuffix(".0"))
    for state, pattern in _STATES.items():
        if re.fullmatch(pattern, word):
            return state
    raise InputError(f"{cell!r} is not such as done, failed or running; or pass columns={{'status': None}}")


def _has_failed(cell: object) -> bool:
    return key(str(cell).removesuffix(".0")) not in ("", "0", "false", "no", "none", "null", "n_a")


def _begun(table: Table, found: dict[str, str]) -> tuple[Table, Flags]:
    """The rows that have begun, and which of those are done. The table notes the others."""
    no_end = _is_blank(table.column(found["end"]))
    is_open, failed = no_end, np.zeros(len(no_end), bool)
    if "status" in found:
        states = table.parsed(found["status"], _state, numeric=False)
        is_open, failed = is_open | (states == "open"), states == "failed"
    if "failed" in found:
        failed = failed | table.parsed(found["failed"], _has_failed, numeric=False).astype(bool)
    kinds = (("failed", failed), ("unfinished", is_open & ~failed))
    notes = [f"Not counted, as {why}: {table.rows(rows)}." for why, rows in kinds if rows.any()]
    is_done, frame = ~(is_open | failed), table.frame
    if not is_done.any():
        raise InputError("no row is finished, so there is nothing to measure")
    if not is_done.all():
        begun = is_done | ~(_is_blank(frame[found["start"]]) | frame[found["host"]].isna().to_numpy())
        frame, is_done = frame[begun], is_done[begun]
    return Table(frame, table.delimiter, [*table.notes, *notes]), is_done


def _times(
    table: Table, found: dict[str, str], unit: str | None, zone: str | None, day_first: bool | None
) -> tuple[Times, Integers]:
    """The starts, and the ends in nanoseconds. Both are read as one column, so that they are read alike."""
    starts, ends = table.column(found["start"]), table.column(found["end"])
    has_end = ~_is_blank(ends)
    stated = [units.SECONDS.get(key(found[name]).split("_")[-1]) for name in ("start", "end")]
    if all(stated) and stated[0] != stated[1]:
        raise InputError(f"{found['start']!r} and {found['end']!r} are in different units")
    heading = found["end" if stated[1] and not stated[0] else "start"]
    zone = zone or ("UTC" if "utc" in key(heading).split("_") else None)
    cells = pd.concat([starts, ends if has_end.all() else ends[has_end]])
    if cells.dtype == object:
        cells = cells.infer_objects()
    both = Table(cells.to_frame(heading), table.delimiter)
    # pandas writes a fixed offset with no UTC before it.
    times = read_times(both, [heading], unit, zone and re.sub("^UTC(?=.)", "", zone), day_first)
    end_nanoseconds = times.nanoseconds[: len(starts)].copy()
    end_nanoseconds[has_end] = times.nanoseconds[len(starts) :]
    times = times._replace(nanoseconds=times.nanoseconds[: len(starts)])
    if (backward := end_nanoseconds < times.nanoseconds).any():
        raise InputError(f"{table.rows(backward)}: ends before it starts; are the two columns swapped?")
    return times, end_nanoseconds


def _written_zone(cells: pd.Series) -> tzinfo | None:
    first = cells.iloc[0]
    with suppress(ValueError):
        if isinstance(first, pd.Timestamp) or re.search(r":\d\d(\.\d+)? ?[+-]\d\d", str(first)):
            clock: tzinfo | None = pd.Timestamp(first).tzinfo
            return clock
    return None


def _records(table: Table, name: str | None, is_done: Flags) -> Floats:
    if name is None:
        return np.zeros(len(is_done))
    records = table.plain_numbers(name, whole=True)
    if records is None:
        records = table.parsed(name, units.COUNT.parse, whole=True)
    records = np.where(is_done, records, 0)
    if (wrong := ~(np.isfinite(records) & (records >= 0))).any():
        raise InputError(f"{table.rows(wrong)}, {name}: expected the number of records done")
    return records


def _in_order(table: Table, found: dict[str, str], is_done: Flags, starts: Times, ends: Integers) -> Log:
    codes, distinct = pd.factorize(table.column(found["host"]))
    if (codes < 0).any():
        raise InputError(f"{table.rows(codes < 0)}: no host is named")
    spellings = pd.Series(distinct).astype("str").str.strip()
    same, _ = pd.factorize(spellings.str.casefold())
    host = same.astype(np.min_scalar_type(len(same)))[codes]  # small integers sort fastest
    records, first = _records(table, found.get("records"), is_done), int(starts.nanoseconds.min())
    order = np.argsort(host, kind="stable")
    if ((np.diff(starts.nanoseconds[order]) < 0) & (np.diff(host[order]) == 0)).any():
        order = np.argsort(starts.nanoseconds, kind="stable")
        order = order[np.argsort(host[order], kind="stable")]
    order = _without_repeats(table, order, starts.nanoseconds)
    return Log(
        names=spellings.groupby(same).first().tolist(),
        host=host[order].astype(np.int64),
        start_seconds=(starts.nanoseconds[order] - first) / 1e9,
        end_seconds=(ends[order] - first) / 1e9,
        records=records[order],
        is_done=is_done[order],
        first=starts.at(first),
        written_zone=None,
    )


def _without_repeats(table: Table, order: Integers, starts: Integers) -> Integers:
    """A few rows that repeat others were logged twice. Where most do, they are slots that work in step."""
    tied = np.diff(starts[order]) == 0
    suspects = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
    repeats = suspects[table.frame.iloc[order[suspects]].astype("str").duplicated().to_numpy()]
    if not 0 < len(repeats) < 0.4 * len(order):
        return order
    table.notes.append(f"Not counted, as repeats of other rows: {table.rows(np.sort(order[repeats]))}.")
    return np.delete(order, repeats)
