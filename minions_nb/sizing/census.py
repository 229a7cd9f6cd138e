"""Totals over the Macs that can take the model, for any number of scenarios at once."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ..basics.arrays import Array, Integers, Numbers
from ..scenario.hosts import Requirement, can_take, requirements
from ..scenario.resolved import Resolved

_MOST_CELLS = 30_000_000


def totals(resolved: Resolved, weights: Sequence[Array], pools: Integers) -> list[Array]:
    """For each scenario, the sum of each column of `weights` over its usable Macs.

    `pools` gives each row of the hosts a number from 0 up, and the sums have a last axis for those.
    """
    hosts = resolved.hosts
    if (hosts.count != 1).any() or any(
        column.ndim > 1 for column in (hosts.available_memory_bytes, *weights)
    ):
        # The rows are groups, or differ between scenarios, so each scenario looks at its own.
        usable = resolved.offered() * can_take(hosts, resolved.demand)
        in_pool = np.eye(pools.max() + 1, dtype=np.int64)[pools]
        return [(usable * weight) @ in_pool for weight in weights]
    # "Among the first n" is one more requirement, on the negated position.
    among_first = Requirement("not offered the job", -np.arange(1, len(hosts) + 1), -resolved.workers)
    varying, able = [], np.ones(len(hosts), bool)
    for requirement in (*requirements(hosts, resolved.demand), among_first):
        if np.ndim(requirement.needs):
            varying.append(requirement)
        else:
            able &= requirement.is_met
    return _totals_meeting(varying, [weight * able for weight in weights], pools)


def _totals_meeting(varying: Sequence[Requirement], weights: Sequence[Array], pools: Integers) -> list[Array]:
    """A cumulative histogram over the thresholds that matter answers each scenario with one look-up.

    So the cost follows hosts plus scenarios, not their product.
    """
    host_ranks, need_ranks, shape = [], [], []
    for _, has, needs in varying:
        steps = np.unique(has)
        level = np.searchsorted(steps, needs)
        asked = np.bincount(np.ravel(level), minlength=len(steps) + 1) > 0
        met = np.cumsum(asked)  # how many asked-for levels a host on each step meets
        host_ranks.append(met[-1] - met[np.searchsorted(steps, has)])
        need_ranks.append((met[-1] - met)[level])
        shape.append(int(met[-1]) + 1)
    count = int(pools.max()) + 1
    if prod(shape) * count > _MOST_CELLS and max(shape, default=0) > 2:
        return _in_halves(varying, weights, pools, int(np.argmax(shape)))
    host_cells = np.ravel_multi_index([*host_ranks, pools], [*shape, count])
    # A requirement with one level is the same for all scenarios, so it does not widen the results.
    need_cells = sum(
        rank * prod(shape[axis + 1 :]) for axis, rank in enumerate(need_ranks) if shape[axis] > 2
    )
    sums = []
    for weight in weights:
        table = np.bincount(host_cells, weight, prod(shape) * count).reshape(*shape, count)
        table = table.astype(np.result_type(weight, int), copy=False)
        for axis in range(len(shape)):
            np.cumsum(table, axis, out=table)
        sums.append(np.asarray(table.reshape(-1, count).take(need_cells if weight.any() else 0, axis=0)))
    return sums


def _in_halves(
    varying: Sequence[Requirement], weights: Sequence[Array], pools: Integers, widest: int
) -> list[Array]:
    """Halve the scenarios along the requirement with the most levels, which halves the histogram."""
    needs = np.broadcast_arrays(*(requirement.needs for requirement in varying))
    sums = [np.empty((needs[0].size, pools.max() + 1), np.result_type(weight, int)) for weight in weights]
    for half in np.array_split(np.argsort(needs[widest], axis=None), 2):
        part = [one._replace(needs=values.flat[half]) for one, values in zip(varying, needs, strict=True)]
        for whole, values in zip(sums, _totals_meeting(part, weights, pools), strict=True):
            whole[half] = values
    return [whole.reshape(*needs[0].shape, -1) for whole in sums]


def usable_and_cached(resolved: Resolved) -> tuple[Array, Numbers]:
    """How many Macs can take the model, and how many of those have it already."""
    rows = len(resolved.hosts)
    usable, listed = totals(
        resolved, [np.ones(rows, bool), resolved.hosts.has_model], np.zeros(rows, np.int64)
    )
    return usable[..., 0], listed[..., 0] if resolved.cached_workers is None else resolved.cached_workers


def least_memory_bytes(resolved: Resolved) -> Array:
    """The available memory of the smallest Mac that is offered the job."""
    sizes_bytes = resolved.hosts.available_memory_bytes
    if len(resolved.hosts) == 1:
        return sizes_bytes[..., 0]
    so_far = np.minimum.accumulate(sizes_bytes, axis=-1)
    last = np.asarray(resolved.workers) - 1
    return np.asarray(so_far[last] if so_far.ndim == 1 else so_far[np.arange(len(so_far)), last])
