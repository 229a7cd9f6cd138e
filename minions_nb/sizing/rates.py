"""Each usable Mac's throughput, as the user measured it. There is no default."""

import numpy as np
from numpy.typing import NDArray

from ..basics.errors import InputError, listed
from ..read.chips import chip_name
from ..scenario.scenario import Scenario
from .headroom import headroom


def measured_rates(s: Scenario, positions: NDArray[np.intp] | None = None) -> NDArray[np.float64]:
    """Records per second of the workers at these positions (by default, all that are usable)."""
    if not s.has_throughput:
        raise InputError(
            "records_per_second: is missing; measure it on one Mac, as the kit never assumes one"
        )
    if positions is None:
        positions = np.flatnonzero(headroom(s)["fits"])
    given = s.records_per_second
    if s.hosts is None:
        return np.full(len(positions), given, float)
    frame = s.hosts.frame
    if isinstance(given, dict):
        by_chip = {chip_name(chip): rate for chip, rate in given.items()}
        blank = frame["chip"].map(
            {chip: by_chip.get(chip_name(chip)) for chip in frame["chip"].dropna().unique()}
        )
        rates = s.hosts.numbers("records_per_second", blank.to_numpy(float, na_value=np.nan))[positions]
    else:
        rates = s.hosts.numbers("records_per_second", np.nan if given is None else given)[positions]
    if np.isnan(rates).any():
        without = frame.iloc[positions[np.isnan(rates)]]
        names = without["chip"].fillna(without["host"]) if isinstance(given, dict) else without["host"]
        raise InputError(f"records_per_second: no rate for {listed(names.unique())}")
    return rates
