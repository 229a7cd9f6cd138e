"""Available memory: the smaller of the GPU limit, and installed memory less the owner's reserve.

A fleet is a plain frame that users edit, save and read again. So beside each figure that the kit fills
in, a `derived_` column holds a copy. A cell that still equals its copy is worked out again from its
causes, and any other cell is the host's own figure.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ...basics.arrays import Flags, Floats
from ...basics.errors import InputError

GIB = 2**30
DEFAULT_RESERVE_BYTES = 4 * GIB
MACOS_26_LIMITS_GIB = {16: 11.84, 32: 24.96, 128: 107.52}  # by installed GiB; only these are reported
DERIVED_COLUMNS = (
    "derived_available_memory_bytes",
    "derived_reserve_bytes",
    "derived_gpu_limit_bytes",
    "derived_gpu_fraction",
)


def numbers(fleet: pd.DataFrame, column: str) -> Floats:
    """A column as floats, with NaN wherever the inventory does not say."""
    if column not in fleet:
        return np.broadcast_to(np.nan, len(fleet))  # read-only, and takes no memory
    return fleet[column].to_numpy(float, na_value=np.nan)


def filled(values: Floats, otherwise: Floats | float) -> Floats:
    return np.where(np.isnan(values), otherwise, values)


def default_gpu_limit_bytes(installed_bytes: Floats, macos_version: Floats | float = np.nan) -> Floats:
    """What macOS lets the GPU wire. Up to macOS 15, that is 2/3 of memory up to 32 GiB and 3/4 above.

    A Mac keeps that lower limit unless both its version and its size are known to have a higher one.
    """
    limit_bytes = np.where(installed_bytes <= 32 * GIB, installed_bytes * 2 / 3, installed_bytes * 3 / 4)
    for installed_gib, limit_gib in MACOS_26_LIMITS_GIB.items():
        limit_bytes[(installed_bytes == installed_gib * GIB) & (macos_version >= 26)] = limit_gib * GIB
    return np.floor(limit_bytes)


def available_bytes(
    installed_bytes: Floats,
    gpu_limit_bytes: Floats,
    reserve_bytes: Floats,
    macos_version: Floats | float = np.nan,
) -> Floats:
    """A limit or reserve that is NaN takes its default: a 16 GiB Mac then offers 10.67 GiB."""
    unreserved_bytes = np.maximum(installed_bytes - filled(reserve_bytes, DEFAULT_RESERVE_BYTES), 0)
    default_bytes = default_gpu_limit_bytes(installed_bytes, macos_version)
    return np.minimum(filled(gpu_limit_bytes, default_bytes), unreserved_bytes)


def _stated(fleet: pd.DataFrame, column: str) -> Floats:
    """The hosts' own figures in a column, without those that the kit filled in."""
    values = numbers(fleet, column)
    return np.where(values == numbers(fleet, f"derived_{column}"), np.nan, values)


def _fleet_wide(fleet: pd.DataFrame, settings: Mapping[str, float]) -> tuple[Floats, Floats, Floats]:
    """The reserve, GPU limit and GPU fraction: as set now, or else as the fleet was last read."""

    def setting(name: str) -> Floats:
        return np.full(len(fleet), settings.get(name, np.nan), float)

    def earlier(name: str, column: str) -> Floats:
        """A cell that the user has cleared returns to the default."""
        return np.where(np.isnan(numbers(fleet, column)), np.nan, numbers(fleet, f"derived_{name}"))

    reserve_bytes = filled(setting("reserve_bytes"), earlier("reserve_bytes", "reserve_bytes"))
    if "gpu_limit_bytes" in settings or "gpu_fraction" in settings:
        limit_bytes, fraction = setting("gpu_limit_bytes"), setting("gpu_fraction")
    else:
        limit_bytes = earlier("gpu_limit_bytes", "gpu_limit_bytes")
        fraction = earlier("gpu_fraction", "gpu_limit_bytes")
    by_fraction = np.floor(numbers(fleet, "memory_bytes") * fraction)
    return reserve_bytes, filled(by_fraction, np.where(limit_bytes > 0, limit_bytes, np.nan)), fraction


def _check_settings(settings: Mapping[str, float], takes_reserve: Flags, takes_limit: Flags) -> None:
    if settings.get("gpu_limit_bytes") and "gpu_fraction" in settings:
        raise InputError("give gpu_limit_bytes or gpu_fraction, not both")
    for name in settings:
        if not (takes_reserve if name == "reserve_bytes" else takes_limit).any():
            raise InputError(
                f"{name} would change nothing, because every host has its own figure for it or for "
                "available memory; change or drop that column"
            )


def with_available_memory(
    fleet: pd.DataFrame,
    settings: Mapping[str, float],
    macos_version: Floats,
    name_rows: Callable[[Flags], str],
) -> dict[str, object]:
    """The fleet's columns, with available memory filled in. A host's own figures win over `settings`."""
    installed = numbers(fleet, "memory_bytes")
    own_available, own_reserve, own_limit = (
        _stated(fleet, name) for name in ("available_memory_bytes", "reserve_bytes", "gpu_limit_bytes")
    )
    own_limit[own_limit == 0] = np.nan  # 0 asks macOS for its default
    states_available = ~np.isnan(own_available)
    has_limits = ~np.isnan(installed) & ~(np.isnan(own_reserve) & np.isnan(own_limit))
    by_rule = available_bytes(installed, own_limit, own_reserve, macos_version)
    differs = states_available & has_limits & (own_available != by_rule)
    if differs.any():
        raise InputError(
            f"{name_rows(differs)}: available memory disagrees with the reserve and GPU limit; "
            "drop available_memory_bytes to derive it again"
        )
    if (over := own_available > installed).any():
        raise InputError(f"{name_rows(over)}: available memory is more than installed memory")

    takes_reserve = ~states_available & np.isnan(own_reserve)
    takes_limit = ~states_available & np.isnan(own_limit)
    _check_settings(settings, takes_reserve, takes_limit)
    reserve, limit, fraction = _fleet_wide(fleet, settings)
    reserve = np.where(takes_reserve, reserve, np.nan)
    limit = np.where(takes_limit, limit, np.nan)
    available = available_bytes(
        installed, filled(own_limit, limit), filled(own_reserve, reserve), macos_version
    )
    optional = {
        "gpu_limit_bytes": filled(own_limit, limit),
        "reserve_bytes": filled(own_reserve, reserve),
        "derived_available_memory_bytes": np.where(states_available, np.nan, available),
        "derived_reserve_bytes": reserve,
        "derived_gpu_limit_bytes": limit,
        "derived_gpu_fraction": np.where(takes_limit, fraction, np.nan),
    }
    kept = {str(name): cells.array for name, cells in fleet.items() if name not in DERIVED_COLUMNS}
    shown = {name: cells for name, cells in optional.items() if name in kept or not np.isnan(cells).all()}
    return {
        **kept,
        **shown,
        "memory_bytes": installed,
        "available_memory_bytes": filled(own_available, available),
    }
