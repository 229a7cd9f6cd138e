"""Scenario files of earlier formats, brought up to this one. Every value that was in use is kept."""

from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from ..basics.arrays import Floats
from ..basics.errors import InputError
from ..basics.schedules import with_shared_hours
from ..read.chips import chip_name
from ..read.fleets.matching import NOT_USED, meaning
from ..read.fleets.memory import DERIVED_COLUMNS, available_bytes, numbers
from ..read.inventory import read_fleet

Rows = list[dict[str, Any]]
_SIZES = ["memory_bytes", "available_memory_bytes", "gpu_limit_bytes", "reserve_bytes"]
_READ_BY_FORMAT_1 = {
    *_SIZES,
    *["host", "disk_free_bytes", "chip", "cores", "site", "schedule", "cached_models", "records_per_second"],
}


def from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a file that lists its fleet."""
    if not fields["fleet"] or not all(map(_was_saved, fields["fleet"])):
        return fields  # typed by hand, so every figure is the user's own
    fields = fields | {"fleet": _fleet(fields["fleet"])}
    if isinstance(rates := fields.get("records_per_second"), dict):
        # Where one chip had two spellings, format 1 used the last one's rate.
        used = {chip_name(chip): rate for chip, rate in rates.items()}
        fields["records_per_second"] = {chip: used[chip_name(chip)] for chip in rates}
    return fields


def _fleet(rows: Rows) -> Rows:
    rows = [
        row | {"schedule": with_shared_hours(row["schedule"])}
        if isinstance(row.get("schedule"), str)
        else row
        for row in _with_derived_marks(rows)
    ]
    unusable = _unusable(pd.DataFrame(rows))
    return [
        {name + NOT_USED if name in unusable else name: cell for name, cell in row.items()} for row in rows
    ]


def _unusable(fleet: pd.DataFrame) -> set[str]:
    """Format 1 carried other columns unread. None may now refuse the file, or change the number of Macs."""
    carried = [name for name in fleet.columns if name not in {*_READ_BY_FORMAT_1, *DERIVED_COLUMNS}]
    unusable = {name for name in carried if (meaning(fleet, name) or [None])[0] == "quantity"}
    if not carried or _reads(fleet.drop(columns=list(unusable))):
        return unusable
    # Those that fill a column go first, as they may settle what the others leave in doubt.
    untried = sorted(set(carried) - unusable, key=lambda name: (meaning(fleet, name) is None, name))
    for tried, name in enumerate(untried, 1):
        if not _reads(fleet.drop(columns=[*unusable, *untried[tried:]])):
            unusable.add(name)
    return unusable


def _reads(fleet: pd.DataFrame) -> bool:
    """Whether the fleet is read with a Mac for each row."""
    try:
        return len(read_fleet(fleet)) == len(fleet)
    except InputError:
        return False


def _with_derived_marks(rows: Rows) -> Rows:
    """Format 1 stored derived memory as if the user had stated it. Mark what its rule would give."""
    sizes = pd.DataFrame(rows, columns=_SIZES)
    installed, available, limit, reserve = (numbers(sizes, name) for name in _SIZES)
    by_rule = available == available_bytes(installed, limit, reserve)
    if not by_rule.any():
        return rows
    marks = {"derived_available_memory_bytes": available}
    # A setting for the whole fleet was written into every row that had no figure of its own.
    if (usual_bytes := _usual(reserve[by_rule])) is not None:
        marks["derived_reserve_bytes"] = np.where(reserve == usual_bytes, reserve, np.nan)
    if (share := _usual((limit / installed)[by_rule].round(7))) is not None:
        fraction = float(Fraction(share).limit_denominator(1000))
        follows = limit == np.floor(installed * fraction)
        marks["derived_gpu_fraction"] = np.where(follows, fraction, np.nan)
        marks["derived_gpu_limit_bytes"] = np.where(follows, limit, np.nan)
    elif (usual_bytes := _usual(limit[by_rule])) is not None:
        marks["derived_gpu_limit_bytes"] = np.where(limit == usual_bytes, limit, np.nan)
    added = pd.DataFrame(marks).to_dict("records")
    return [row | more if marked else row for row, more, marked in zip(rows, added, by_rule, strict=True)]  # type: ignore[misc]


def _usual(values: Floats) -> float | None:
    """The value that most rows have, if no row is blank."""
    distinct, counts = np.unique(values, return_counts=True)
    is_usual = 2 * counts.max() > len(values) and not np.isnan(values).any()
    return float(distinct[counts.argmax()]) if is_usual else None


def _was_saved(row: object) -> bool:
    if not isinstance(row, dict) or "available_memory_bytes" not in row:
        return False
    return all(type(row.get(name, 0)) is int and row.get(name, 0) < 2**63 for name in _SIZES)
