"""How many workers can take the model, for any number of scenarios at once."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..basics.errors import InputError
from ..scenario.tables import MemoryLists

_MOST_CELLS = 30_000_000


class Census(NamedTuple):
    usable: Any
    holding: Any  # usable workers that the fleet says have the model
    least_memory_bytes: Any


def census(v: Mapping[str, Any], required_bytes: Any) -> Census:
    memory, fleet, workers = v["available_memory_bytes"], v["fleet"], v["workers"]
    if isinstance(memory, MemoryLists):
        starts = np.cumsum(memory.lengths) - memory.lengths
        row = np.repeat(np.arange(len(starts)), memory.lengths)
        taken = np.arange(len(row)) - starts[row] < workers[row]
        fits = taken & (memory.sizes_bytes >= np.broadcast_to(required_bytes, len(starts))[row])
        least = np.minimum.reduceat(np.where(taken, memory.sizes_bytes, 2**63 - 1), starts)
        return Census(np.add.reduceat(fits, starts, dtype=np.int64), 0, least)
    if fleet is None and not isinstance(memory, tuple):
        return Census(workers * (memory >= required_bytes), 0, memory)

    sizes_bytes = np.array(memory, np.int64) if fleet is None else fleet.available_bytes
    if np.max(workers) > len(sizes_bytes):
        raise InputError(f"workers: {np.max(workers)} is more than the {len(sizes_bytes)} Macs listed")
    least = np.minimum.accumulate(sizes_bytes)[workers - 1]
    # "Among the first n" is one more threshold, on the negated position.
    have, need = [sizes_bytes, -np.arange(1, len(sizes_bytes) + 1)], [required_bytes, -workers]
    if fleet is None:
        return Census(_count_meeting(have, need, [np.ones(len(sizes_bytes), bool)])[0], 0, least)
    model = v["model"] and v["model"].name
    have.append(fleet.room_for_download_bytes(model))
    need.append(v["model_download_bytes"])
    usable, holding = _count_meeting(
        have, need, [fleet.apple_silicon, fleet.apple_silicon & fleet.holds(model)]
    )
    return Census(usable, holding, least)


def _count_meeting(have: Sequence[Any], need: Sequence[Any], among: Sequence[Any]) -> list[NDArray[np.int64]]:
    """For each scenario, the hosts of each `among` whose every `have` meets its `need`.

    A cumulative histogram over the thresholds that matter answers each scenario with one look-up,
    so the cost follows hosts plus scenarios, not their product.
    """
    host_ranks, need_ranks, shape = [], [], []
    for values, needs in zip(have, need, strict=True):
        steps = np.unique(values)
        level = np.searchsorted(steps, needs)
        asked = np.bincount(np.ravel(level), minlength=len(steps) + 1) > 0
        met = np.cumsum(asked)  # how many asked-for levels a host on each step meets
        host_ranks.append(met[-1] - met[np.searchsorted(steps, values)])
        need_ranks.append((met[-1] - met)[level])
        shape.append(int(met[-1]) + 1)
    if prod(shape) > _MOST_CELLS:
        full = np.broadcast_arrays(*need)
        order = np.argsort(full[int(np.argmax(shape))], axis=None)
        counts = np.empty((len(among), len(order)), np.int64)
        for half in np.array_split(order, 2):
            halves = _count_meeting(have, [needs.flat[half] for needs in full], among)
            for count, part in zip(counts, halves, strict=True):
                count[half] = part
        return [count.reshape(full[0].shape) for count in counts]
    host_cells = np.ravel_multi_index(host_ranks, shape)
    need_cells = sum(
        rank * prod(shape[axis + 1 :]) for axis, rank in enumerate(need_ranks) if shape[axis] > 2
    )
    tables = []
    for chosen in among:
        table = np.bincount(host_cells[chosen], minlength=prod(shape)).reshape(shape)
        for axis in range(len(shape)):
            np.cumsum(table, axis, out=table)
        tables.append(table.ravel()[need_cells] if chosen.any() else np.zeros((), np.int64))
    return tables
