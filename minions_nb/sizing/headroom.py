"""The budget Mac by Mac: who can take the model, and why not the others."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..basics import human
from ..basics.arrays import largest
from ..scenario import hosts
from ..scenario.scenario import Scenario, ScenarioLike, as_scenario

REASONS = pd.CategoricalDtype(list(hosts.REASONS))


def headroom(scenario: ScenarioLike) -> pd.DataFrame:
    """A row per worker: its spare memory and, if it cannot take the model, why and how much it lacks.

    The reason is the GPU limit only where raising that limit would be enough. Where they are known, the
    rows also state the installed memory, GPU limit and owner's reserve behind each figure. For a job with
    a KV cache, they state the weights, the cache and the working memory apart.
    """
    resolved = as_scenario(scenario).resolved
    macs, demand = resolved.macs, resolved.demand
    for size_bytes in (macs.available_memory_bytes, demand.memory_bytes, demand.download_bytes):
        Scenario.available_memory_bytes.fixed_width(largest(size_bytes))
    reasons, lacks_bytes = hosts.why_not(macs, demand)
    cached = macs.has_model.copy()
    cached[resolved.usable] = resolved.usable_macs.has_model
    parts = {
        "weights_memory_bytes": demand.weights_bytes,
        "kv_cache_memory_bytes": demand.cache_bytes,
        "working_memory_bytes": demand.working_bytes,
    }
    causes = {name: getattr(macs, name) for name in ("memory_bytes", "gpu_limit_bytes", "reserve_bytes")}
    return pd.DataFrame(
        {
            "host": macs.names(),
            "available_memory_bytes": macs.available_memory_bytes,
            "headroom_bytes": macs.available_memory_bytes - demand.memory_bytes,
            "fits": resolved.usable,
            "reason": pd.Categorical.from_codes(reasons, dtype=REASONS),
            "lacks_bytes": lacks_bytes,
            "cached": cached,
            **(parts if demand.cache_bytes else {}),
            **{name: pd.array(sizes, "Int64") for name, sizes in causes.items() if not np.isnan(sizes).all()},
        }
    )


def macos_26_note(s: Scenario) -> str:
    """A sentence if Macs whose version is not known could take the model on macOS 26, or else nothing."""
    macs, demand = s.hosts, s.resolved.demand
    on_26 = replace(macs, available_memory_bytes=np.nan_to_num(macs.macos_26_memory_bytes))
    gained = hosts.can_take(on_26, demand) & ~hosts.can_take(macs, demand)
    if not gained.any():
        return ""
    return (
        f"The higher GPU limit of macOS 26 would admit {human.plural(int(gained.sum()), 'Mac')} "
        "whose os_version the inventory does not give."
    )


def why_none(s: Scenario) -> tuple[str, str]:
    """For a model that no Mac can take: what binds on the Macs that come nearest, and that in words."""
    codes, _ = hosts.why_not(s.hosts, s.resolved.demand)
    reasons = {hosts.REASONS[code] for code in np.unique(codes)}
    download = human.size(s.model_download_bytes)
    if reasons & {"disk", "unknown disk"}:
        has = "is known to have" if "unknown disk" in reasons else "has"
        cause, words = "disk", f"no Mac with the memory for the model {has} {download} of free disk"
    elif reasons & {"memory", "GPU limit"}:
        cause, words = "memory", f"no Mac can take a model that needs {human.memory(s.required_memory_bytes)}"
    elif "memory not reported" in reasons:
        cause, words = "memory", "no Mac with Apple silicon has reported its memory"
    else:
        has = "is known to have" if "unknown chip" in reasons else "has"
        cause, words = "the chip", f"no Mac {has} Apple silicon"
    note = macos_26_note(s)
    return cause, f"{words}. {note.removesuffix('.')}" if note else words
