"""Scenario files of earlier formats, brought up to this one. Every stored value is kept."""

from typing import Any

import numpy as np
import pandas as pd

from ..read.memory import available_bytes, numbers

Rows = list[dict[str, Any]]
_SIZES = ["memory_bytes", "available_memory_bytes", "gpu_limit_bytes", "reserve_bytes"]


def fleet_from_format_1(rows: Rows) -> Rows:
    """Format 1 stored derived memory as if the user had stated it. Mark what its rule would give."""
    if not rows or not all(map(_was_saved, rows)):
        return rows  # typed by hand, so every figure is the user's own
    sizes = pd.DataFrame(rows, columns=_SIZES)
    installed, available, limit, reserve = (numbers(sizes, name) for name in _SIZES)
    by_rule = available == available_bytes(installed, limit, reserve)
    if not by_rule.any():
        return rows
    derived, for_all = ["available_memory_bytes"], {}
    # A setting for the whole fleet was written into each of these rows.
    if np.ptp(reserve[by_rule]) == 0:
        derived.append("reserve_bytes")
    fraction = round(float((limit / installed)[by_rule][0]), 3)
    if (limit == np.floor(installed * fraction))[by_rule].all():
        for_all["derived_gpu_fraction"] = fraction
    if for_all or np.ptp(limit[by_rule]) == 0:
        derived.append("gpu_limit_bytes")
    return [
        row | {f"derived_{name}": row[name] for name in derived} | for_all if marked else row
        for row, marked in zip(rows, by_rule, strict=True)
    ]


def _was_saved(row: object) -> bool:
    if not isinstance(row, dict) or "available_memory_bytes" not in row:
        return False
    return all(type(row.get(name, 0)) is int and row.get(name, 0) < 2**63 for name in _SIZES)
