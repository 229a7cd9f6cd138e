"""A scenario's link to its inventory: a `path` and the options of `read_fleet`."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..basics.errors import InputError
from ..read.fleets.headings import COLUMNS
from ..read.fleets.matching import NOT_USED, Columns, is_heading, unit_of
from ..read.inventory import MOST_BYTES
from ..read.readings import reading
from ..read.tables.sheets import read_sheets
from ..read.tables.table import key, read_table
from ..scenario import files
from ..scenario.demand import RATES
from ..scenario.fleet import Fleet

Link = Mapping[str, Any]  # as a scenario's file has it


def link_in(file: Path | None) -> Link:
    """The link in a scenario's file, or an empty one."""
    with suppress(InputError):
        fleet = files.read_fields(file).get("fleet") if file else None
        if isinstance(fleet, Path):
            return {"path": fleet}
        if isinstance(fleet, dict) and "path" in fleet:
            return fleet
    return {}


def link_to(fleet: Fleet, link: Link) -> tuple[Link, Fleet] | None:
    """The link if it gives this fleet, if need be by declining its rates; and the fleet as it then reads."""
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        if (whole := Fleet(link)) == fleet:
            return link, fleet
        rates = [heading for heading, name in reading(whole.as_read()).taken.items() if name in RATES]
        kept = {
            ours: theirs
            for ours, theirs in (link.get("columns") or {}).items()
            if key(_heading(ours, theirs)) not in map(key, rates)
        }
        link = {**link, "columns": kept | dict.fromkeys(rates)}
        if rates and fleet in (declined := Fleet(link), whole.without(RATES)):
            return link, declined
    return None


def _heading(ours: str, theirs: str | None) -> str:
    """The file's side of a pair in `columns`, which may be written either way round."""
    is_first = ours not in COLUMNS and (theirs in COLUMNS or not is_heading(ours))
    return ours if is_first or not theirs else theirs


def columns_of(fleet: Fleet) -> Columns:
    """What its reader must have been told, but for a size whose unit may have been told too."""
    named = {
        name: heading
        for heading, name in reading(fleet.as_read()).taken.items()
        if not is_heading(heading) and ("_bytes" not in name or unit_of(heading))
    }
    return named | {
        name.removesuffix(NOT_USED): None for name in map(str, fleet.frame) if name.endswith(NOT_USED)
    }


def options_for(path: Path, link: Link) -> dict[str, Any]:
    """The link's sheet and columns, as far as this other file has them."""
    options: dict[str, Any] = {}
    with suppress(InputError, OSError):
        if (sheet := link.get("sheet")) and read_sheets(path.read_bytes(), sheet):
            options["sheet"] = sheet
    if pairs := {key(_heading(*pair)): pair for pair in (link.get("columns") or {}).items()}:
        with suppress(InputError):  # read_fleet will say what is wrong
            table = read_table(
                path, lambda text: key(text) in pairs or is_heading(text), most_bytes=MOST_BYTES, **options
            )
            if columns := dict(pairs[name] for name in map(key, table.frame.columns) if name in pairs):
                options["columns"] = columns
    return options
