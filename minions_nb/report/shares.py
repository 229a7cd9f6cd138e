"""Share a change in some figures among the inputs that changed, so that the parts add up."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from ..basics.errors import InputError

Made = frozenset[int]  # the changes that have been made, by number
_MOST_FOR_EVERY_ORDER = 4


def shares(count: int, measure: Callable[[Made], dict[str, float]]) -> tuple[list[Made], pd.DataFrame]:
    """The changes, and a row for each with its mean effect over the orders in which they could be made.

    Changes that make no sense apart share a row. A figure has a column if it is finite before and after.
    """
    everything, measure = frozenset(range(count)), cache(measure)
    before, after = measure(frozenset()), measure(everything)
    names = [name for name in before if math.isfinite(before[name] - after.get(name, math.nan))]

    @cache
    def figures(made: Made) -> list[float] | None:
        with suppress(InputError):
            values = [measure(made).get(name, math.nan) for name in names]
            if all(map(math.isfinite, values)):
                return values
        return None

    groups = _groups(everything, lambda made: figures(made) is not None)
    places = range(len(groups))
    orders: Sequence[Sequence[int]] = [places, places[::-1]]
    if len(groups) <= _MOST_FOR_EVERY_ORDER:
        orders = list(permutations(places))
    effects = []
    for order in orders:
        steps = [figures(frozenset().union(*(groups[i] for i in order[:n]))) for n in range(len(order) + 1)]
        if None not in steps:
            effects.append(np.diff(np.array(steps), axis=0)[np.argsort(order)])
    return groups, pd.DataFrame(np.mean(effects, axis=0), columns=names)


def _groups(everything: Made, can_measure: Callable[[Made], bool]) -> list[Made]:
    """An order that works: one change at a time where it can be, or else two, or else all the rest."""
    groups: list[Made] = []
    made: Made = frozenset()
    while left := everything - made:
        trials = (frozenset(some) for size in (1, 2) for some in combinations(sorted(left), size))
        groups.append(next((some for some in trials if can_measure(made | some)), left))
        made |= groups[-1]
    return groups
