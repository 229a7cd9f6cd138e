"""Available memory: the smaller of the GPU limit, and installed memory less the owner's reserve."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..basics.errors import InputError

GIB = 2**30
DEFAULT_RESERVE_BYTES = 4 * GIB
Settings = Mapping[str, float]


def default_gpu_limit_bytes(installed_bytes: Any) -> Any:
    """What macOS 15 lets the GPU wire: 2/3 of memory up to 32 GiB, 3/4 above. Later releases allow more."""
    return np.floor(np.where(installed_bytes <= 32 * GIB, installed_bytes * 2 / 3, installed_bytes * 3 / 4))


def _fleet_wide(installed: Any, settings: Settings) -> dict[str, Any]:
    by_fraction = np.floor(installed * settings.get("gpu_fraction", np.nan))
    return {
        "gpu_limit_bytes": settings.get("gpu_limit_bytes") or by_fraction,
        "reserve_bytes": settings.get("reserve_bytes", np.nan),
    }


def _or(values: Any, otherwise: Any) -> Any:
    return np.where(np.isnan(values), otherwise, values)


def _derived(installed: Any, gpu_limit_bytes: Any, reserve_bytes: Any) -> Any:
    unreserved = np.maximum(installed - _or(reserve_bytes, DEFAULT_RESERVE_BYTES), 0)
    return np.minimum(_or(gpu_limit_bytes, default_gpu_limit_bytes(installed)), unreserved)


def with_available_memory(
    fleet: pd.DataFrame, settings: Settings, earlier: Settings, rows: Callable[[Any], str]
) -> pd.DataFrame:
    """A host's own figures win over `settings`, which replace any that the frame was read with `earlier`.

    Settings are written into their columns, so that results can state them.
    """
    installed, stated, gpu_limit, reserve = (
        fleet[name].to_numpy(float) if name in fleet else np.full(len(fleet), np.nan)
        for name in ("memory_bytes", "available_memory_bytes", "gpu_limit_bytes", "reserve_bytes")
    )
    # A limit of 0 asks macOS for its default.
    limits = {"gpu_limit_bytes": np.where(gpu_limit == 0, np.nan, gpu_limit), "reserve_bytes": reserve}
    own = ~np.isnan(stated) & (stated != _derived(installed, **limits))
    if (differ := own & ~np.isnan(installed) & ~np.isnan(np.fmax(*limits.values()))).any():
        raise InputError(
            f"{rows(differ)}: available memory disagrees with the reserve and GPU limit; "
            "drop available_memory_bytes to derive it again"
        )
    if (over := stated > installed).any():
        raise InputError(f"{rows(over)}: available memory is more than installed memory")

    before, now = _fleet_wide(installed, earlier), _fleet_wide(installed, settings)
    for name, column in limits.items():
        open_to_it = ~own & (np.isnan(column) | (column == before[name])) & ~np.isnan(now[name])
        limits[name] = np.where(open_to_it, now[name], column)
    shown = {name: column for name, column in limits.items() if name in fleet or not np.isnan(column).all()}
    available = np.where(own, stated, _derived(installed, **limits))
    fleet = fleet.assign(**shown, memory_bytes=installed, available_memory_bytes=available)
    gpu_is_set = any(name.startswith("gpu") for name in settings)
    kept = {name: value for name, value in earlier.items() if not (gpu_is_set and name.startswith("gpu"))}
    fleet.attrs = {"settings": kept | dict(settings)} if kept or settings else {}
    return fleet
