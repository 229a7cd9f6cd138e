"""How the simulator rounds amounts and counts."""

import numpy as np
from numpy.typing import NDArray

from ..basics.running import inner


@inner
def round_up(value: float) -> float:
    """The next whole number, but 3 for 3.0000000001, and never -0.0."""
    return float(np.ceil(value - 1e-9)) + 0.0


@inner
def to_unit(amount: float, rounder: float) -> float:
    """The nearest multiple of the unit that all amounts share: the last bit of the large `rounder`."""
    return amount + rounder - rounder


def as_counts(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Whole floats as integers. A runaway proposal is clipped, so that it does not wrap around."""
    return values.clip(-(2.0**62), 2.0**62).astype(np.int64)
