"""What a change to some fields does to the others. `replace`, sweeps and explorers all follow these rules."""

from collections.abc import Collection
from typing import Any

from ..basics.errors import refuse
from ..basics.fields import Values
from .checks import overruled
from .demand import EMBEDDING_FIELDS, OTHER_OUTPUT_FIELDS, RATES, TOKEN_RATES
from .derive import MODEL_SIZES, listed_macs

# What was true of one model or fleet says nothing of another.
BELONGS_TO = {
    "model": (
        *MODEL_SIZES,
        *RATES,
        "kv_bytes_per_token",
        "cached_workers",
        "rental_records_per_second",
        "api_price_per_record",
    ),
    "fleet": ("workers", "cached_workers"),
}
# A job has one kind of output and one kind of rate, so giving any of the first drops the second.
_REPLACES = (
    (OTHER_OUTPUT_FIELDS, EMBEDDING_FIELDS),
    (TOKEN_RATES, ("records_per_second",)),
    (("records_per_second",), TOKEN_RATES),
)


def changed(given: Values, changes: Values) -> dict[str, Any]:
    """The given fields after some changes, without what those outdate. A change to None drops a field."""
    kept = dict(given)
    if changes.get("fleet") is not None or changes.get("available_memory_bytes") is not None:
        kept = _for_other_macs(kept, changes)
    model, old_model = changes.get("model"), given.get("model")
    if model is not None and (old_model is None or not model.is_same(old_model)):
        kept = _without(kept, BELONGS_TO["model"])
        if "fleet" in kept:
            kept["fleet"] = kept["fleet"].without(RATES)
    new = {name for name, value in changes.items() if value is not None}
    for replacing, replaced in _REPLACES:
        if new.intersection(replacing):
            kept = _without(kept, replaced)
    after = {name: value for name, value in (kept | dict(changes)).items() if value is not None}
    refuse(_hidden(given, after, changes))
    return after


def _without(given: Values, names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in names}


def _for_other_macs(given: Values, changes: Values) -> dict[str, Any]:
    """The fields that still hold when a fleet or a memory size takes the place of the old Macs."""
    kept = _without(given, ("fleet", "available_memory_bytes"))
    before, after = listed_macs(given), listed_macs(changes)
    if after is None:  # as many Macs as before, now of one size
        kept["workers"] = given.get("workers", before)
    elif after != before:  # counts of the old Macs say nothing of the new, and could hide some
        outdated = BELONGS_TO["fleet"] if "fleet" in given and "fleet" in changes else ("workers",)
        return _without(kept, outdated)
    return kept


def _hidden(before: Values, after: Values, changes: Values) -> list[str]:
    """The changes that something else would hide."""
    fleet, problems = after.get("fleet"), []
    if fleet is None:
        return []
    if "fleet" not in changes:
        problems += overruled(after, changes)
    for name, column in (("schedule", "schedule"), ("cached_workers", "cached_models")):
        overrides = name in after and name not in changes
        if overrides and "fleet" in before and fleet.has_edited(column, before["fleet"]):
            problems.append(
                f"fleet: the scenario's {name} hides the change to the {column} column; "
                f"give {name}=None to use the column, or the same {name} again to keep it"
            )
    return problems
