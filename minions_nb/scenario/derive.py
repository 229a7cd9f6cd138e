"""The rules for given and derived fields. `replace`, sweeps, tables and explorers all follow them.

Only what the user gave is kept. Everything else is derived from that each time, so it cannot go stale.
Where a sweep or a table varies a field, its value here is an array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..basics.arrays import Array, largest
from ..basics.errors import refuse
from ..basics.fields import REQUIRED, Values
from .fields import ScenarioFields

# The fields that a model fills in, each with the model's own name for it.
MODEL_SIZES = {
    "model_download_bytes": "download_bytes",
    "model_resident_bytes": "weight_bytes",
    "vector_dimensions": "vector_dimensions",
}
# What was true of one model or fleet says nothing of another.
BELONGS_TO = {
    "model": (*MODEL_SIZES, "cached_workers", "records_per_second", "rental_records_per_second"),
    "fleet": ("workers", "cached_workers"),
}
# With a fleet or a model these have defaults. The calculator's own ten fields never do.
PLANNING_DEFAULTS = {"extra_memory_bytes": 2 * 2**30, "bytes_per_component": 4, "cached_workers": 0}


@dataclass(frozen=True)
class MemoryLists:
    """A list of memory sizes for each row of a table, all of one length."""

    sizes_bytes: Array  # table row by Mac

    def __len__(self) -> int:
        return int(self.sizes_bytes.shape[1])


def listed_macs(values: Values) -> int | None:
    """How many Macs a fleet or a list of sizes names. One size names none: `workers` counts them."""
    listing = values.get("available_memory_bytes") if values.get("fleet") is None else values["fleet"]
    return None if listing is None or isinstance(listing, int | np.ndarray) else len(listing)


def filled(given: Values) -> dict[str, Any]:
    """Every field's value: as given, or else derived, or else its default."""
    derived: dict[str, object] = {}
    if "model" in given or "fleet" in given:
        derived |= PLANNING_DEFAULTS
    if "model" in given:
        # A model that could not be read is reported once, not as three missing sizes.
        sizes = {name: getattr(given["model"], size, 0) for name, size in MODEL_SIZES.items()}
        derived |= {name: size for name, size in sizes.items() if size is not None}
    if "fleet" in given:
        derived["available_memory_bytes"] = None
    if "fleet" in given or not isinstance(given.get("available_memory_bytes"), int | np.ndarray):
        derived["workers"] = listed_macs(given) or 0
    return ScenarioFields.filled(derived | dict(given))


def missing(values: Values) -> list[str]:
    hints = {
        "available_memory_bytes": "; give it or fleet",
        "workers": "; available_memory_bytes is one size, so say how many Macs have it",
    }
    if values["model"] is not None:
        hints["vector_dimensions"] = f"; {values['model']} states no embedding width"
    return [f"{name}: is missing{hints.get(name, '')}" for name in values if values[name] is REQUIRED]


def conflicts(values: Values) -> list[str]:
    """What is wrong between fields that are each right alone."""
    fleet, workers = values["fleet"], largest(values["workers"])
    if fleet is not None and values["available_memory_bytes"] is not None:
        return ["give available_memory_bytes or fleet, not both"]
    problems = []
    if (listed := listed_macs(values)) is not None and workers > listed:
        problems.append(f"workers: {workers} is more than the {listed} Macs listed")
    if isinstance(values["records_per_second"], dict) and (fleet is None or "chip" not in fleet.frame):
        problems.append("records_per_second: a rate per chip needs a fleet with a chip column")
    return problems


def changed(given: Values, changes: Values) -> dict[str, Any]:
    """The given fields after some changes, without what those outdate. A change to None drops a field."""
    kept = dict(given)
    if changes.get("fleet") is not None or changes.get("available_memory_bytes") is not None:
        kept = _for_other_macs(kept, changes)
    model, old_model = changes.get("model"), given.get("model")
    if model is not None and (old_model is None or not model.is_same(old_model)):
        kept = {name: value for name, value in kept.items() if name not in BELONGS_TO["model"]}
        if "fleet" in kept:
            kept["fleet"] = kept["fleet"].without_rates()
    after = {name: value for name, value in (kept | dict(changes)).items() if value is not None}
    refuse(_hidden(after, changes))
    return after


def _hidden(after: Values, changes: Values) -> list[str]:
    """The changes that something else would hide."""
    fleet = after.get("fleet")
    if changes.get("records_per_second") is not None and fleet is not None and fleet.has_every_rate:
        return [
            "records_per_second: the fleet's records_per_second column wins; give a fleet with the new rates"
        ]
    return []


def _for_other_macs(given: Values, changes: Values) -> dict[str, Any]:
    kept = {name: value for name, value in given.items() if name not in ("fleet", "available_memory_bytes")}
    before, after = listed_macs(given), listed_macs(changes)
    if after is None:  # as many Macs as before, now of one size
        kept["workers"] = given.get("workers", before)
    elif after != before:  # a count of the old Macs would hide some of the new
        kept.pop("workers", None)
    return kept
