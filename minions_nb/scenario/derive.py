"""The rules for given and derived fields. `replace`, sweeps, tables and explorers all follow them.

Only what the user gave is kept. Everything else is derived from that each time, so it cannot go stale.
Where a sweep or a table varies a field, its value here is an array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..basics.arrays import Array, Numbers, largest
from ..basics.errors import located, refuse
from ..basics.fields import REQUIRED, Values
from ..basics.moments import seconds_between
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


def deadline_seconds(values: Values) -> Numbers | None:
    """The time allowed, where the deadline may be a moment."""
    deadline: Numbers | str | None = values["deadline_seconds"]
    with located("deadline_seconds"):
        return seconds_between(values["start"], deadline) if isinstance(deadline, str) else deadline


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
    refuse(_hidden(given, after, changes))
    return after


def _hidden(before: Values, after: Values, changes: Values) -> list[str]:
    """The changes that something else would hide."""
    fleet, problems = after.get("fleet"), []
    if fleet is None:
        return []
    if changes.get("records_per_second") is not None and fleet.has_every_rate and "fleet" not in changes:
        problems.append(
            "records_per_second: the fleet's records_per_second column wins; "
            "change throughput_scale, or give a fleet with the new rates"
        )
    for name, column in (("schedule", "schedule"), ("cached_workers", "cached_models")):
        overrides = name in after and name not in changes
        if overrides and "fleet" in before and fleet.has_edited(column, before["fleet"]):
            problems.append(
                f"fleet: the scenario's {name} hides the change to the {column} column; "
                f"give {name}=None to use the column, or the same {name} again to keep it"
            )
    return problems


def _for_other_macs(given: Values, changes: Values) -> dict[str, Any]:
    kept = {name: value for name, value in given.items() if name not in ("fleet", "available_memory_bytes")}
    before, after = listed_macs(given), listed_macs(changes)
    if after is None:  # as many Macs as before, now of one size
        kept["workers"] = given.get("workers", before)
    elif after != before:  # counts of the old Macs say nothing of the new, and could hide some
        outdated = BELONGS_TO["fleet"] if "fleet" in given and "fleet" in changes else ("workers",)
        return {name: value for name, value in kept.items() if name not in outdated}
    return kept
