"""Arithmetic that serves one scenario or millions: a quantity is a number, or an array of them."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]
# A number, or an array with a value for each scenario. The arrays of one sweep broadcast together.
Numbers = float | Array

PAST_INT64 = 2**63


def whole_numbers(values: Sequence[float] | Array) -> Array:
    """An int64 array or, where that would overflow, an array of Python's exact integers."""
    if (values.max() if isinstance(values, np.ndarray) else max(values)) < PAST_INT64:
        return np.asarray(values).astype(np.int64, copy=False)
    return np.asarray(np.frompyfunc(int, 1, 1)(np.asarray(values, object)), object)


def floats(values: Numbers) -> Floats:
    return np.asarray(values, float)


def largest(values: Numbers) -> float:
    """The largest value, as one of Python's own numbers."""
    most: float = np.asarray(values.max()).item() if isinstance(values, np.ndarray | np.generic) else values
    return most


def _exactly(combine: Callable[[Numbers, Numbers], Numbers], one: Numbers, other: Numbers) -> Numbers:
    most, other_most = largest(one), largest(other)
    if max(most, other_most, combine(most, other_most)) < PAST_INT64:
        return combine(one, other)
    return combine(np.asarray(one).astype(object), np.asarray(other).astype(object))


def plus(one: Numbers, other: Numbers) -> Numbers:
    """A sum of quantities that never wraps round, as int64 would."""
    return _exactly(operator.add, one, other)


def times(one: Numbers, other: Numbers) -> Numbers:
    """A product of quantities that never wraps round, as int64 would."""
    return _exactly(operator.mul, one, other)


def per_host(values: Numbers) -> Array:
    """Scenarios' values with a last axis added, so that they broadcast against a column of hosts."""
    return np.asarray(values)[..., np.newaxis]


def along(values: Array, axis: int, dimensions: int) -> Array:
    """One axis of a grid, shaped to broadcast against the others."""
    return values.reshape([-1 if other == axis else 1 for other in range(dimensions)])


def numbered(keys: Sequence[Hashable]) -> tuple[Integers, Integers]:
    """A number for each key, from 0 in the order that they first come, and where each number first comes."""
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    each = np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys))
    return each, first_places(each)


def first_places(numbers: Integers) -> Integers:
    """Where each number first comes, given that they first come in order from 0."""
    so_far = np.maximum.accumulate(numbers)
    return np.searchsorted(so_far, np.arange(numbers.max(initial=-1) + 1))
