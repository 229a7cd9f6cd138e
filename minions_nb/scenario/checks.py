"""What is missing from a scenario's fields, and what is wrong between fields that are each right alone.

Where a sweep or a table varies a field, its value here is an array.
"""

import numpy as np

from ..basics.arrays import largest
from ..basics.errors import refuse
from ..basics.fields import REQUIRED, Values
from ..read.chips import chip_name, misspelt
from ..read.model import Model
from . import sites
from .demand import EMBEDDING_FIELDS, OTHER_OUTPUT_FIELDS, RATES, TOKEN_RATES
from .derive import filled, listed_macs, rates_given

NEEDS_A_CACHE = "sizes a KV cache, so it needs output_tokens_per_record or context_tokens"
_HINTS = {
    "available_memory_bytes": "; give it or fleet",
    "workers": "; available_memory_bytes is one size, so say how many Macs have it",
    "kv_bytes_per_token": "; it is 2 x layers x KV heads x head size x 2, at 16 bits",
}


def check(given: Values) -> None:
    """Refuse fields that do not make a whole scenario."""
    values = filled(given)
    refuse(missing(values) or conflicts(values, given))


def missing(values: Values) -> list[str]:
    absent = [name for name, value in values.items() if value is REQUIRED]
    return [f"{name}: is missing{_hint(name, values['model'])}" for name in absent]


def _hint(name: str, model: Model | None) -> str:
    if name == "vector_dimensions" and model is not None:
        return (
            f"; {model} states no embedding width. "
            "For another kind of job, give output_bytes_per_record or output_tokens_per_record"
        )
    if name == "kv_bytes_per_token" and model is not None:
        return f"; the KV cache of {model} cannot be sized from its config"
    return _HINTS.get(name, "")


def conflicts(values: Values, given: Values) -> list[str]:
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


def _conflicts_in_the_job(values: Values, given: Values) -> list[str]:
    problems, rates = [], rates_given(values)
    if kinds := sorted(given.keys() & OTHER_OUTPUT_FIELDS):
        unused = [name for name in EMBEDDING_FIELDS if name in given]
        problems += [
            f"{name}: is for embeddings, and this job gives {kinds[0]}; give only one" for name in unused
        ]
    if "records_per_second" in rates and len(rates) > 1:
        problems.append(f"give records_per_second or {rates[1]}, not both, in the scenario and in its fleet")
    for name, tokens in TOKEN_RATES.items():
        if name in rates and values[tokens] is None:
            problems.append(f"{name}: needs {tokens}")
    return problems + _conflicts_in_the_cache(values, given)


def _conflicts_in_the_cache(values: Values, given: Values) -> list[str]:
    if values["context_tokens"] is None:
        unused = [name for name in ("concurrent_records", "kv_bytes_per_token") if name in given]
        return [f"{name}: {NEEDS_A_CACHE}" for name in unused]
    if "context_tokens" in given:
        needed = sum(values[name] for name in TOKEN_RATES.values() if values[name] is not None)
        if np.any(values["context_tokens"] < needed):
            return [f"context_tokens: is less than a record's own {largest(needed):,} tokens"]
    return []


def overruled(given: Values, passed: Values) -> list[str]:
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
    problems = overruled(given, passed)
    for name in RATES:
        if passed.get(name) is not None and isinstance(given[name], dict):
            in_fleet = {chip_name(chip) for chip in given["fleet"].frame["chip"].dropna().unique()}
            problems += [f"{name}: {words}" for chip in given[name] if (words := misspelt(chip, in_fleet))]
    return problems
