"""The burn-down: the records left over time, summed up over many runs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from . import state
from .on_time import ON_TIME_ODDS, runs_in
from .runs import Run

_SHARES = {"p10_records": 0.1, "p50_records": 0.5, "p90_records": ON_TIME_ODDS}


def records_left(runs: Sequence[Run]) -> pd.DataFrame:
    """The P10, P50 and P90, by seconds from the runs' start."""
    runs = [run for run in runs if len(run.backlog)]
    if not runs:
        return pd.DataFrame(index=pd.Index([], float, name="seconds"), columns=list(_SHARES), dtype=float)
    # A few runs that drag on for months must not coarsen the curve of the rest.
    step_seconds = float(
        np.quantile([run.backlog_step_seconds for run in runs], ON_TIME_ODDS, method="higher")
    )
    ends = [math.ceil(len(run.backlog) * run.backlog_step_seconds / step_seconds) + 1 for run in runs]
    points = min(int(np.quantile(ends, ON_TIME_ODDS, method="higher")), state.BACKLOG_POINTS + 1)
    seconds = np.arange(points) * step_seconds
    curves = []
    for run in runs:
        samples = np.append(run.backlog, 0 if run.outcome == state.FINISHED else run.backlog[-1])
        curves.append(samples.take((seconds / run.backlog_step_seconds).astype(int), mode="clip"))
    # Whole runs and not blends of two, so that each line ends when the summary says.
    least_first = np.sort(curves, axis=0)
    lines = {name: least_first[runs_in(share, len(runs)) - 1] for name, share in _SHARES.items()}
    return pd.DataFrame(lines, pd.Index(seconds, name="seconds"))
