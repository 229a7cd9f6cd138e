"""Device-management exports and typed sheets, read into one shape: a row per Mac."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..basics import human, units
from ..basics.errors import InputError, expect, listed, located, refuse
from ..basics.fields import argument
from .files import PathLike, as_path, decode, parse_json, read_bytes
from .fleets.headings import COLUMNS
from .fleets.machines import Machines
from .fleets.matching import NOT_USED, Columns, Sources, is_heading, match
from .fleets.memory import DERIVED_COLUMNS, GIB, numbers, with_available_memory
from .fleets.parsers import parse_columns
from .fleets.rows import check_hosts, one_mac_each
from .readings import noted
from .tables.cells import Table
from .tables.table import from_frame, from_records, key, read_table

MOST_BYTES = 200_000_000

_SETTINGS: dict[str, dict[str, Any]] = {
    "reserve_bytes": {"kind": units.INSTALLED_MEMORY, "most": 2**60},
    "gpu_limit_bytes": {"kind": units.INSTALLED_MEMORY, "most": 2**60},
    "gpu_fraction": {"kind": units.FRACTION, "positive": True, "most": 1},
}


def read_fleet(
    path: PathLike | pd.DataFrame | list[dict[str, Any]],
    columns: Mapping[str, str | bool | None] | None = None,
    *,
    reserve_bytes: int | str | None = None,
    gpu_limit_bytes: int | str | None = None,
    gpu_fraction: float | str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read an inventory: CSV, TSV, xlsx, JSON, or a folder of `system_profiler -json` files.

    `columns` names the headings that are not recognised: `{"host": "Asset", "memory_bytes": "Size"}`.
    `{"Heading": None}` says not to use one. `reading(fleet)` shows what was taken for what.

    Available memory is the smaller of the GPU limit (by default 2/3 of memory up to 32 GiB, 3/4 above,
    and more for some sizes on macOS 26) and installed memory less the owner's reserve (by default 4 GiB).
    The arguments set these for the fleet; columns named `reserve` and `gpu_limit` set them per host.
    """
    given = {"reserve_bytes": reserve_bytes, "gpu_limit_bytes": gpu_limit_bytes, "gpu_fraction": gpu_fraction}
    settings = {name: argument(name, v, **_SETTINGS[name]) for name, v in given.items() if v is not None}
    with located("columns"):
        expect(columns, Mapping | None, "a dict such as {'host': 'Asset'}")
    named = {  # TOML has no null, so a scenario's file says false
        str(ours): None if theirs is None or theirs is False else str(theirs)
        for ours, theirs in (columns or {}).items()
    }
    if isinstance(path, pd.DataFrame):
        bare = path.copy(deep=False)
        bare.attrs = {}  # pandas would copy them at every step
        return _as_fleet(from_frame(bare), named, settings, earlier=path)
    if isinstance(path, list):
        return _as_fleet(from_records(path), named, settings)
    with located(path):
        return _as_fleet(_read(as_path(path), named, sheet), named, settings)


def _read(path: Path, columns: Columns, sheet: str | None) -> Table:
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
        is_profile = isinstance(document, dict) and "SPHardwareDataType" in document
        return [_profile(path, document)] if is_profile else document

    named = {key(name) for pair in columns.items() for name in pair if name}
    return read_table(
        path,
        lambda heading: key(heading) in named or is_heading(heading),
        sheet=sheet,
        unwrap=unwrap,
        most_bytes=MOST_BYTES,
    )


def _profile(file: Path, document: Any) -> dict[str, Any]:
    try:
        return {"host": file.stem, **document["SPHardwareDataType"][0]}
    except (KeyError, IndexError, TypeError):
        raise InputError("this is not the output of `system_profiler -json SPHardwareDataType`") from None


def _boot_volume(volumes: object) -> dict[str, object]:
    """The startup volume if it has its usual name, or else the only one."""
    found = [volume for volume in volumes if isinstance(volume, dict)] if isinstance(volumes, list) else []
    usual = [volume for volume in found if str(volume.get("name")).startswith("Macintosh HD")]
    return found[0] if len(found) == 1 else next(iter(usual), {"available": "unknown"})


def _with_boot_volumes(table: Table) -> Table:
    """Kandji lists each Mac's volumes in one cell."""
    if "volumes" not in table.frame or not any(isinstance(cell, list) for cell in table.column("volumes")):
        return table
    volumes = pd.DataFrame([_boot_volume(cell) for cell in table.column("volumes")], table.frame.index)
    frame = pd.concat([table.frame.drop(columns="volumes"), volumes.add_prefix("volumes.")], axis=1)
    return replace(table, frame=frame)


def _with_host(table: Table, sources: Sources) -> Sources:
    """With no names, a serial number names a Mac, and a model or a chip names a row of like Macs."""
    naming = ("host", "serial", "model", "chip") if "quantity" in sources else ("host", "serial")
    host = next((sources[name] for name in naming if name in sources), [])
    has_memory = "memory_bytes" in sources or "available_memory_bytes" in sources
    headings = listed(table.frame.columns, 20)
    refuse(
        [
            f"there is no {name} column among {headings}; name it with columns={{{name!r}: ...}}"
            for name, is_there in (("host", host), ("memory_bytes", has_memory))
            if not is_there
        ]
    )
    return sources | {"host": host}


def _clear_odd_memory(table: Table, fleet: pd.DataFrame, machines: Machines) -> list[str]:
    """Blank the sizes that no Mac has, with a note. Where most are such, the column's unit is wrong."""
    installed_bytes = numbers(fleet, "memory_bytes")
    odd = (installed_bytes < GIB) | (installed_bytes > 2**42)
    if not odd.any() or not (odd := odd & ~machines.are_others).any():
        return []
    problem = f"memory reads as {human.memory(installed_bytes[odd][0])}, which no Mac has"
    if 2 * odd.sum() > (~np.isnan(installed_bytes) & ~machines.are_others).sum():
        raise InputError(f"{table.rows(odd)}: {problem}; check its unit")
    fleet["memory_bytes"] = np.where(odd, np.nan, installed_bytes)
    return [f"In {table.rows(odd)}, {problem}, so it counts as not reported."]


def _others(table: Table, consumed: set[str], passed_over: set[str]) -> dict[str, object]:
    """The other columns. One that was passed over is marked, so that no later read takes it."""
    kept: dict[str, object] = {}
    for position, heading in enumerate(table.frame.columns):
        if heading not in consumed:
            mark = NOT_USED if heading in passed_over else ""
            name, repeat = heading + mark, 0
            while name in kept:
                repeat += 1
                name = f"{heading}.{repeat}{mark}"
            kept[name] = table.frame.iloc[:, position].array
    return kept


def _left_out_notes(fleet: pd.DataFrame, machines: Machines) -> list[str]:
    reasons = {f"Left out ({reason})": rows for reason, rows in machines.left_out().items()}
    unknown_disks = np.isnan(machines.disk_free_bytes()) & ~np.any(list(reasons.values()), axis=0)
    reasons["Left out unless they have the model (unknown disk)"] = unknown_disks
    notes = []
    for words, rows in reasons.items():
        if rows.any():
            notes.append(f"{words}: {listed(fleet['host'][rows].tolist())}.")
    return notes


def _own_columns(sources: Sources, columns: Columns) -> Sources:
    """The columns that get our headings. Evidence keeps its own, unless the user had to say what it is."""
    named = {key(text) for pair in columns.items() for text in pair if text}
    return {
        name: found
        for name, found in sources.items()
        if name not in ("host", "quantity")
        and (not COLUMNS[name].describes or key(found[0].heading) in named)
    }


def _consumed(sources: Sources, names: Collection[str]) -> set[str]:
    """The headings that these columns take the place of."""
    return {
        source.heading
        for name in names
        for source in (sources[name][:1] if COLUMNS[name].keeps_spares else sources[name])
    }


def _as_fleet(
    table: Table, columns: Columns, settings: Mapping[str, float], earlier: pd.DataFrame | None = None
) -> pd.DataFrame:
    check_hosts(len(table.frame))
    table = _with_boot_volumes(table)
    sources, passed_over = match(table, columns)
    table, names, notes = one_mac_each(table, _with_host(table, sources))
    ours = _own_columns(sources, columns)
    others = _others(table, _consumed(sources, sources.keys() & {"host", "quantity", *ours}), passed_over)
    fleet = pd.DataFrame({"host": names.array, **parse_columns(table, ours), **others})
    machines = Machines(fleet)
    if machines.have_unknown_chips.all() or ("chip" in fleet and fleet["chip"].isna().all()):
        fleet["chip"] = "unknown"  # a saved scenario would lose columns that have only blanks
    notes += _clear_odd_memory(table, fleet, machines)
    values = with_available_memory(fleet, settings, machines.macos_version, table.rows)
    fleet = _in_order(values, list(others))
    if earlier is not None and "reading" in earlier.attrs and fleet.equals(earlier):
        return noted(fleet, **earlier.attrs["reading"])
    taken = {source.heading: name for name in sources for source in sources[name]}
    unused = [heading for heading in table.frame.columns if heading not in taken]
    taken = {heading: name for heading, name in taken.items() if name not in DERIVED_COLUMNS}
    return noted(fleet, taken, unused, [*table.notes, *notes, *_left_out_notes(fleet, machines)])


def _in_order(values: Mapping[str, object], others: list[str]) -> pd.DataFrame:
    """Our columns first, with sizes and cores as whole numbers."""
    ours = {name: values[name] for name in COLUMNS if name in values and name not in others}
    for name, cells in ours.items():
        if name.endswith(("_bytes", "cores")):
            amounts = np.asarray(cells, float)
            ours[name] = pd.array(amounts, "Int64") if np.isnan(amounts).any() else amounts.astype(np.int64)
    return pd.DataFrame(ours | {name: values[name] for name in others})
