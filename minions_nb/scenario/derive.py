"""The fields that follow from those that were given.

Only what the user gave is kept. Everything else is derived from that each time, so it cannot go stale.
Where a sweep or a table varies a field, its value here is an array.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..basics.arrays import Array, Numbers, plus, times
from ..basics.errors import located
from ..basics.fields import REQUIRED, Values
from ..basics.moments import seconds_between
from .demand import BYTES_PER_TOKEN, EMBEDDING_FIELDS, OTHER_OUTPUT_FIELDS, RATES, TOKEN_RATES
from .fields import ScenarioFields

# The fields that a model fills in, each with the model's own name for it.
MODEL_SIZES = {
    "model_download_bytes": "download_bytes",
    "model_resident_bytes": "weight_bytes",
    "vector_dimensions": "vector_dimensions",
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
    if given.keys() & OTHER_OUTPUT_FIELDS:
        derived |= dict.fromkeys(EMBEDDING_FIELDS)
    has_context = "context_tokens" in given or "context_tokens" in derived
    if has_context and getattr(given.get("model"), "kv_bytes_per_token", None) is None:
        derived["kv_bytes_per_token"] = REQUIRED
    return derived


def deadline_seconds(values: Values) -> Numbers | None:
    """The time allowed, where the deadline may be a moment."""
    deadline: Numbers | str | None = values["deadline_seconds"]
    if not isinstance(deadline, str):
        return deadline
    with located("deadline_seconds"):
        return seconds_between(values["start"], deadline, values["timezone"])


def rates_given(values: Values) -> list[str]:
    """The rates that the scenario gives, or that its fleet does for any Mac."""
    fleet = values.get("fleet")
    return [
        name for name in RATES if values.get(name) is not None or (fleet is not None and fleet.has_any(name))
    ]
