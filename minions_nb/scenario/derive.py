"""The rules for given and derived fields. `replace`, sweeps, tables and explorers all follow them.

Only what the user gave is kept. Everything else is derived from that each time, so it cannot go stale.
Where a sweep or a table varies a field, its value here is an array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..basics.arrays import Array, Numbers, largest, plus, times
from ..basics.errors import located, refuse
from ..basics.fields import REQUIRED, Values
from ..basics.moments import seconds_between
from ..read.chips import chip_name, misspelt
from . import sites
from .demand import BYTES_PER_TOKEN, EMBEDDING_FIELDS, RATES, TOKEN_RATES
from .fields import ScenarioFields

# The fields that a model fills in, each with the model's own name for it.
MODEL_SIZES = {
    "model_download_bytes": "download_bytes",
    "model_resident_bytes": "weight_bytes",
    "vector_dimensions": "vector_dimensions",
}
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
_NOT_EMBEDDINGS = {"output_bytes_per_record", "output_tokens_per_record"}
# A job has one kind of output and one kind of rate, so giving any of the first drops the second.
_REPLACES = (
    (_NOT_EMBEDDINGS, EMBEDDING_FIELDS),
    (TOKEN_RATES, ("records_per_second",)),
    (("records_per_second",), TOKEN_RATES),
)
_OTHER_JOBS = ". For another kind of job, give output_bytes_per_record or output_tokens_per_record"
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
    return ScenarioFields.filled(derived | _for_the_kind_of_job(given) | dict(given))


def _for_the_kind_of_job(given: Values) -> dict[str, object]:
    derived: dict[str, object] = {}
    tokens_in, tokens_out = (given.get(name) for name in TOKEN_RATES.values())
    if "input_tokens_per_record" in given:
        derived["input_bytes_per_record"] = times(0 if tokens_in is None else tokens_in, BYTES_PER_TOKEN)
    if "output_tokens_per_record" in given:
        derived["input_tokens_per_record"] = REQUIRED
    if tokens_in is not None and tokens_out is not None:
        derived["output_bytes_per_record"] = times(tokens_out, BYTES_PER_TOKEN)
        derived["context_tokens"] = plus(tokens_in, tokens_out)
    if given.keys() & _NOT_EMBEDDINGS:
        derived |= dict.fromkeys(EMBEDDING_FIELDS)
    has_context = "context_tokens" in given or "context_tokens" in derived
    if has_context and getattr(given.get("model"), "kv_bytes_per_token", None) is None:
        derived["kv_bytes_per_token"] = REQUIRED
    return derived


def deadline_seconds(values: Values) -> Numbers | None:
    """The time allowed, where the deadline may be a moment."""
    deadline: Numbers | str | None = values["deadline_seconds"]
    with located("deadline_seconds"):
        return (
            seconds_between(values["start"], deadline, values["timezone"])
            if isinstance(deadline, str)
            else deadline
        )


def missing(values: Values) -> list[str]:
    hints = {
        "available_memory_bytes": "; give it or fleet",
        "workers": "; available_memory_bytes is one size, so say how many Macs have it",
        "kv_bytes_per_token": "; it is 2 x layers x KV heads x head size x 2, at 16 bits",
    }
    if values["model"] is not None:
        hints["vector_dimensions"] = f"; {values['model']} states no embedding width{_OTHER_JOBS}"
        hints["kv_bytes_per_token"] = f"; the KV cache of {values['model']} cannot be sized from its config"
    return [f"{name}: is missing{hints.get(name, '')}" for name in values if values[name] is REQUIRED]


def conflicts(values: Values, given: Values) -> list[str]:
    """What is wrong between fields that are each right alone."""
    fleet, workers = values["fleet"], largest(values["workers"])
    if fleet is not None and values["available_memory_bytes"] is not None:
        return ["give available_memory_bytes or fleet, not both"]
    problems = []
    if (listed := listed_macs(values)) is not None and workers > listed:
        problems.append(f"workers: {workers} is more than the {listed} Macs listed")
    for name in RATES:
        if isinstance(values[name], dict) and (fleet is None or "chip" not in fleet.frame):
            problems.append(f"{name}: a rate per chip needs a fleet with a chip column")
    if values["sites"]:
        problems += sites.problems(values["sites"], np.zeros(0) if fleet is None else fleet.hosts.site)
    return problems + _conflicts_in_the_job(values, given)


def rates_given(values: Values) -> list[str]:
    """The rates that the scenario gives, or that its fleet does for any Mac."""
    fleet = values.get("fleet")
    return [
        name for name in RATES if values.get(name) is not None or (fleet is not None and fleet.has_any(name))
    ]


def _conflicts_in_the_job(values: Values, given: Values) -> list[str]:
    problems, rates = [], rates_given(values)
    if kinds := sorted(given.keys() & _NOT_EMBEDDINGS):
        unused = [name for name in EMBEDDING_FIELDS if name in given]
        problems += [
            f"{name}: is for embeddings, and this job gives {kinds[0]}; give only one" for name in unused
        ]
    if "records_per_second" in rates and len(rates) > 1:
        problems.append(f"give records_per_second or {rates[1]}, not both, in the scenario and in its fleet")
    for name, tokens in TOKEN_RATES.items():
        if name in rates and values[tokens] is None:
            problems.append(f"{name}: needs {tokens}")
    if values["context_tokens"] is None:
        unused = [name for name in ("concurrent_records", "kv_bytes_per_token") if name in given]
        problems += [
            f"{name}: sizes a KV cache, so it needs output_tokens_per_record or context_tokens"
            for name in unused
        ]
    elif "context_tokens" in given:
        needed = sum(values[name] for name in TOKEN_RATES.values() if values[name] is not None)
        if np.any(values["context_tokens"] < needed):
            problems.append(f"context_tokens: is less than a record's own {largest(needed):,} tokens")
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
            kept["fleet"] = kept["fleet"].without(RATES)
    new = {name for name, value in changes.items() if value is not None}
    for replacing, replaced in _REPLACES:
        if new.intersection(replacing):
            kept = {name: value for name, value in kept.items() if name not in replaced}
    after = {name: value for name, value in (kept | dict(changes)).items() if value is not None}
    refuse(_hidden(given, after, changes))
    return after


def _overruled(given: Values, passed: Values) -> list[str]:
    """The fields just passed for which each Mac of the fleet has its own figure."""
    instead = dict.fromkeys(RATES, "change throughput_scale, or give a fleet with the new rates")
    return [
        f"{name}: the fleet's {name} column wins; {advice}"
        for name, advice in (instead | {"attendance": "edit or drop it"}).items()
        if passed.get(name) is not None and given["fleet"].has_every(name)
    ]


def without_effect(given: Values, passed: Values) -> list[str]:
    """What to warn of among the fields just passed. Saved files may hold the same, so none is refused."""
    if "fleet" not in given:
        return []
    problems = _overruled(given, passed)
    for name in RATES:
        if passed.get(name) is not None and isinstance(given[name], dict):
            in_fleet = {chip_name(chip) for chip in given["fleet"].frame["chip"].dropna().unique()}
            problems += [f"{name}: {words}" for chip in given[name] if (words := misspelt(chip, in_fleet))]
    return problems


def _hidden(before: Values, after: Values, changes: Values) -> list[str]:
    """The changes that something else would hide."""
    fleet, problems = after.get("fleet"), []
    if fleet is None:
        return []
    if "fleet" not in changes:
        problems += _overruled(after, changes)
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
