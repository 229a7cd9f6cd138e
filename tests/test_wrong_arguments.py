"""The wrong kind of argument gets an InputError, not a traceback from inside the library."""

import numpy as np
import pandas as pd
import pytest

import minions_nb as mn
from tests.common import FOUR

LOAD, STAGE = mn.loads.steady(1, 60), mn.Stage("a", 1)
CALLS = [
    lambda: mn.loads.steady(5, seed=-1),
    lambda: mn.tune(LOAD, STAGE, mn.PID, 60, seed="x"),
    lambda: mn.sweep(FOUR, max_rows="all"),
    lambda: mn.read_fleet(None),
    lambda: mn.read_fleet(pd.DataFrame({"a": [1]}), ["host"]),
    lambda: mn.read_scenario(None),
    lambda: mn.read_model(None),
    lambda: mn.read_load(None),
    lambda: mn.replay(mn.PID(), "log.csv"),
    lambda: mn.compare(LOAD, STAGE, [mn.PID()], executor=4),
    lambda: mn.budget(FOUR.replace(bytes_per_component=1e19)),
    lambda: mn.budget(FOUR.replace(shared_bytes_per_second=10**400)),
    lambda: FOUR.replace(start=pd.NaT),
    lambda: FOUR.replace(deadline_seconds=np.timedelta64(1, "M")),
    lambda: mn.plot.sensitivity(FOUR, "much"),
    *(lambda name=name: getattr(mn.plot, name)(LOAD) for name in mn.plot.__all__),
]


@pytest.mark.parametrize("call", CALLS, ids=range(len(CALLS)))
def test_it_is_refused(call):
    with pytest.raises(mn.InputError):
        call()
