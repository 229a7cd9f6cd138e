"""Device-management exports and typed sheets, read into one shape: a row per Mac."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located, refuse, unknown
from ..basics.fields import Field, argument
from ..basics.schedules import checked_schedule
from .cells import Table
from .files import PathLike, as_path, decode, parse_json, read_bytes
from .memory import DERIVED_COLUMNS, GIB, with_available_memory
from .table import from_frame, from_records, key, read_table

MOST_HOSTS = 1_000_000
MOST_BYTES = 200_000_000

# The headings that each column goes by, best first. A size's heading may also end in its unit.
_HEADINGS = {
    "host": "host hostname host_name computer_name device_name name display_name machine computer device mac "
    "主机名 主机 设备名称 名称",
    "memory_bytes": "memory physical_memory total_ram ram total_memory installed_memory installed_ram "
    "total_physical_memory memory_size mem 内存",
    "available_memory_bytes": "available_memory",
    "gpu_limit_bytes": "gpu_limit iogpu_wired_limit wired_limit",
    "reserve_bytes": "reserve owner_reserve",
    "disk_free_bytes": "disk_free free_disk free_disk_space disk_space_available gigs_disk_space_available "
    "boot_drive_available free_space",
    "chip": "chip chip_type cpu_brand processor_type processor cpu cpu_type 芯片",
    "cores": "cores cpu_physical_cores cpu_cores total_number_of_cores core_count number_processors",
    "site": "site location office building",
    "schedule": "schedule idle_schedule idle_hours available_hours availability",
    "cached_models": "cached_models cached_model",
    "records_per_second": "records_per_second records_s",
    **{name: name for name in DERIVED_COLUMNS},
}
_ALIASES = {alias: (name, rank) for name in _HEADINGS for rank, alias in enumerate(_HEADINGS[name].split())}
_UNIT = re.compile(r"(?:_in)?_(bytes|b|[kmgt]i?b|[kmgt]i_b|(?:kilo|mega|giga)bytes)$")
_SIZE = Field[int]("size", units.MEMORY, most=2**60)
_CORES = Field[int]("cores", units.COUNT, positive=True, most=10_000)
_QUANTITY = Field[int]("quantity", units.COUNT, most=MOST_HOSTS)
_SETTINGS: dict[str, dict[str, Any]] = {
    "reserve_bytes": {"kind": units.INSTALLED_MEMORY, "most": 2**60},
    "gpu_limit_bytes": {"kind": units.INSTALLED_MEMORY, "most": 2**60},
    "gpu_fraction": {"kind": units.FRACTION, "positive": True, "most": 1},
}
_RATE = Field[float]("rate", units.RATE, positive=True)


def read_fleet(
    path: PathLike | pd.DataFrame | list[dict[str, Any]],
    columns: Mapping[str, str] | None = None,
    *,
    reserve_bytes: int | str | None = None,
    gpu_limit_bytes: int | str | None = None,
    gpu_fraction: float | str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read an inventory: CSV, TSV, xlsx, JSON, or a folder of `system_profiler -json` files.

    `columns` names the headings that are not recognised: `{"host": "Asset", "memory_bytes": "Size"}`.

    Available memory is the smaller of the GPU limit (by default 2/3 of memory up to 32 GiB, 3/4 above)
    and installed memory less the owner's reserve (by default 4 GiB). The arguments set these for the
    fleet; columns named `reserve` and `gpu_limit` (or `iogpu.wired_limit_mb`) set them per host.
    """
    given = {"reserve_bytes": reserve_bytes, "gpu_limit_bytes": gpu_limit_bytes, "gpu_fraction": gpu_fraction}
    settings = {name: argument(name, v, **_SETTINGS[name]) for name, v in given.items() if v is not None}
    with located("columns"):
        expect(columns, Mapping | None, "a dict such as {'host': 'Asset'}")
    named = {str(ours): str(theirs) for ours, theirs in (columns or {}).items()}
    if isinstance(path, pd.DataFrame):
        return _as_fleet(from_frame(path), named, settings)
    if isinstance(path, list):
        return _as_fleet(from_records(path), named, settings)
    with located(path):
        return _as_fleet(_read(as_path(path), named, sheet), named, settings)


def _read(path: Path, columns: Mapping[str, str], sheet: str | None) -> Table:
    if path.is_dir():
        files = sorted(
            file for file in path.iterdir() if file.suffix.lower() == ".json" and file.name[0] != "."
        )
        rows = []
        for file in files:
            with located(file.name):
                rows.append(_profile(file, parse_json(decode(read_bytes(file, MOST_BYTES)))))
        return Table(from_records(rows).frame.set_axis([file.name for file in files]))

    def unwrap(document: Any) -> Any:
        return (
            [_profile(path, document)]
            if isinstance(document, dict) and "SPHardwareDataType" in document
            else document
        )

    named = {key(name) for pair in columns.items() for name in pair}
    return read_table(
        path,
        lambda heading: key(heading) in named or _meaning(heading) is not None,
        sheet=sheet,
        unwrap=unwrap,
        most_bytes=MOST_BYTES,
    )


def _profile(file: Path, document: Any) -> dict[str, Any]:
    try:
        return {"host": file.stem, **document["SPHardwareDataType"][0]}
    except (KeyError, IndexError, TypeError):
        raise InputError("not the output of `system_profiler -json SPHardwareDataType`") from None


def _meaning(heading: str) -> tuple[str, int] | None:
    for text in (key(heading), key(heading.rpartition(".")[2])):
        if found := _ALIASES.get(text):
            return found
        if (found := _ALIASES.get(_UNIT.sub("", text))) and found[0].endswith("_bytes"):
            return found
    return None


def _holds_schedules(cells: "pd.Series[Any]") -> bool:
    """A column headed Availability may also hold "99.9%" or "Online"."""
    return bool(cells.astype("str").str.contains(r"(?i)\d:\d\d|\b(?:always|never|mon|sat|week)").any())


def _sources(table: Table, columns: Mapping[str, str]) -> dict[str, list[str]]:
    """For each of our columns, the headings that could fill it, best first."""
    headings = list(table.frame.columns)
    by_key = {key(heading): heading for heading in headings}
    chosen = {}
    for ours, theirs in columns.items():
        if key(theirs) not in by_key or (key(ours) in by_key and _meaning(ours) is None):
            ours, theirs = theirs, ours  # written as for DataFrame.rename
        if key(theirs) not in by_key:
            raise InputError(f"columns: neither {ours!r} nor {theirs!r} is among {listed(headings, 20)}")
        if (meaning := _meaning(ours)) is None:
            raise InputError(f"columns: {unknown(ours, _HEADINGS, 'column')}")
        chosen[meaning[0]] = [by_key[key(theirs)]]
    found: dict[str, list[str]] = {}
    for (name, _), heading in sorted(
        (m, h) for h in headings if (m := _meaning(h)) and [h] not in chosen.values()
    ):
        if name != "schedule" or key(heading) == name or _holds_schedules(table.column(heading)):
            found.setdefault(name, []).append(heading)
    return found | chosen


def _unit(heading: str) -> str | None:
    if key(heading).startswith("gigs_"):
        return "GB"
    match = _UNIT.search(key(heading))
    if not match:
        return None
    return "B" if match[1][0] == "b" else match[1][0].upper() + ("iB" if re.match(".i_?b", match[1]) else "B")


def _size_bytes(cell: object, unit: str | None, name: str) -> float:
    """Memory is binary whatever its unit is called; disks are decimal, as macOS counts them."""
    kind = units.SIZE if name == "disk_free_bytes" else units.INSTALLED_MEMORY
    if isinstance(cell, str) and cell[-1].isalpha():
        size = float(kind.exact(cell))
    else:
        amount = float(units.AMOUNT.exact(cell))
        # No Mac has 2,048 GiB or under 2,048 MiB, so a bare amount of memory tells its own unit.
        if unit is None and amount < 2048:
            unit = "GB"
        elif unit is None and amount <= 2**21 and name != "disk_free_bytes":
            unit = "MB"
        elif unit is None and amount < GIB:
            raise InputError(f"{cell} has no evident unit; write it in the cell or the heading")
        size = amount * float(kind.exact(f"1 {unit or 'B'}"))
    if name == "memory_bytes":
        if not GIB <= size <= 2**42:
            raise InputError(f"{cell} reads as {human.memory(size)}, which no Mac has; check its unit")
        if re.search(r"\d[eE]\+", str(cell)):  # a spreadsheet cut 17179869184 to 1.71799E+10
            size = round(size / GIB) * GIB
    return _SIZE.number(round(size))


def _sizes(table: Table, headings: list[str], name: str) -> NDArray[np.float64]:
    columns = []
    for heading in headings:
        plain, unit = table.plain_numbers(heading), _unit(heading)
        if (
            name == "disk_free_bytes"
            and unit
            and plain is not None
            and not (np.isinf(plain) | (plain < 0)).any()
        ):
            columns.append(np.round(plain * units.SIZE.parse(f"1 {unit}")))  # every host's differs
        else:
            columns.append(table.parsed(heading, partial(_size_bytes, unit=unit, name=name)))
    merged = columns[0]
    for heading, other in zip(headings[1:], columns[1:], strict=True):
        if (differ := abs(merged - other) > 0.01 * merged).any():
            raise InputError(
                f"{table.rows(differ)}: {headings[0]!r} and {heading!r} disagree; "
                f"say which is right with columns={{{name!r}: {headings[0]!r}}}"
            )
        merged = np.where(np.isnan(merged), other, merged)
    return merged


def _text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def _cores(cell: object) -> float:
    return _CORES.number(re.sub(r"^(?:proc )?(\d+)(?::| \(| cores?).*", r"\1", _text(cell)))


def _models(cell: object) -> tuple[str, ...]:
    names = cell if isinstance(cell, tuple) else re.split(r"[;,|\n]", str(cell))
    return tuple(name for item in names if (name := str(item).strip(" []()'\"")))


def _column(table: Table, name: str, headings: list[str]) -> Any:
    if name.endswith("_bytes"):
        return _sizes(table, headings, name)
    numbers = {
        "cores": _cores,
        "records_per_second": _RATE.number,
        "derived_gpu_fraction": units.FRACTION.parse,
    }
    if name in numbers:
        return table.parsed(headings[0], numbers[name])
    if name == "cached_models":
        return [models or () for models in table.parsed(headings[0], _models, numeric=False)]
    parse: Callable[[object], str] = checked_schedule if name == "schedule" else _text
    merged = None
    for heading in headings:  # a blank hostname falls back on the computer name
        cells = table.column(heading)
        if name == "schedule" or cells.dtype != "str":
            cells = pd.Series(table.parsed(heading, parse, numeric=False), cells.index, dtype="str")
        merged = cells if merged is None else merged.mask(merged.isna().to_numpy(), cells.array)
    return None if merged is None else merged.array


def _as_fleet(table: Table, columns: Mapping[str, str], settings: Mapping[str, float]) -> pd.DataFrame:
    _check_hosts(len(table.frame))
    sources = _sources(table, columns)
    needed = ["host"] if "available_memory_bytes" in sources else ["host", "memory_bytes"]
    absent = "no {0} column among {1}; name it with columns={{{0!r}: ...}}"
    refuse([absent.format(name, listed(table.frame.columns, 20)) for name in needed if name not in sources])
    table = _repeated(table, sources["host"][0])
    fleet = pd.DataFrame({name: _column(table, name, sources[name]) for name in _HEADINGS if name in sources})
    fleet = with_available_memory(fleet, settings, table.rows)
    hosts = fleet["host"]
    problems = [f"{table.rows(hosts.isna().to_numpy())}: no host name"] if hosts.isna().any() else []
    for position in np.flatnonzero(fleet["available_memory_bytes"].isna())[:100]:
        problems.append(f"{table.rows([position])}: {hosts[position]!r} has no memory figure")
    for host in () if hosts.is_unique else hosts[hosts.duplicated()].dropna().unique()[:30]:
        problems.append(f"{table.rows((hosts == host).to_numpy())}: the name {host!r} is repeated")
    refuse(problems)
    for name in fleet:
        if str(name).endswith(("_bytes", "cores")):
            fleet[name] = fleet[name].astype("Int64" if fleet[name].hasnans else "int64")
    used = {h for name in sources for h in (sources[name] if name.endswith("_bytes") else sources[name][:1])}
    others = table.frame.loc[:, ~table.frame.columns.isin([*used, *_HEADINGS])].reset_index(drop=True)
    repeats = pd.Series(others.columns).groupby(others.columns.to_numpy()).cumcount()
    others.columns = pd.Index(
        [
            _kept_as(f"{name}.{n}" if n else name, sources, columns)
            for name, n in zip(map(str, others), repeats, strict=True)
        ],
        dtype="str",
    )
    return pd.concat([fleet[[name for name in _HEADINGS if name in fleet]], others], axis=1)


def _kept_as(heading: str, sources: Mapping[str, list[str]], columns: Mapping[str, str]) -> str:
    """A heading that `columns` passed over is marked, so that it is not taken on a second read."""
    meaning = _meaning(heading)
    passed_over = bool(columns) and meaning is not None and heading not in sources.get(meaning[0], [heading])
    return f"{heading} (not used)" if passed_over else heading


def _repeated(table: Table, host: str) -> Table:
    """A row with a quantity stands for so many Macs, numbered."""
    heading = next((name for name in table.frame.columns if key(name) in ("qty", "quantity")), None)
    if heading is None:
        return table
    counts = np.nan_to_num(table.parsed(heading, _QUANTITY.number, whole=True), nan=1).astype(int)
    _check_hosts(counts.sum())
    frame = table.frame.drop(columns=heading).iloc[np.repeat(np.arange(len(counts)), counts)]
    numbers = [f" {n + 1}" if count > 1 else "" for count in counts for n in range(count)]
    return Table(frame.assign(**{host: frame[host].astype("str") + numbers}), table.delimiter)


def _check_hosts(count: int) -> None:
    if not 0 < count <= MOST_HOSTS:
        raise InputError(f"lists {count:,} hosts; a fleet has 1 to {MOST_HOSTS:,}")
